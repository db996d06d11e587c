"""CUTLASS's tile iterators, under their own names, in a kernel."""


def test_a_move_across_the_advance_axis_is_the_same_as_starting_there(run):
    printed = run("tests/device/programs/iterators.cu", "--", "-std=c++17")
    # Each row of the tile takes two accesses, and the tile holds rows 8 to 15 of 12.
    assert printed.splitlines() == ["8064 8128", "1" * 8 + "0" * 8, "8064 16064", str(19 * 200)]
