"""The cells of each kind of picture are those of a reference that does not use the algebra."""

import collections
import math
import random

import pytest

from drawings import cells, grids, output, refusal, table


def offset(index, extents, strides):
    total = 0
    for extent, stride in zip(extents, strides, strict=True):
        index, digit = divmod(index, extent)
        total += digit * stride
    return total


@pytest.mark.parametrize("seed", range(20))
def test_offsets(seed):
    chance = random.Random(seed)
    shape = [[chance.randint(1, 3) for _ in range(chance.randint(1, 3))] for _ in range(2)]
    stride = [[chance.randint(-20, 200) for _ in mode] for mode in shape]
    expected = table(
        *map(math.prod, shape),
        lambda r, c: offset(r, shape[0], stride[0]) + offset(c, shape[1], stride[1]),
    )
    assert cells(f"{shape}:{stride}".replace("[", "(").replace("]", ")")) == expected


def test_further_modes_give_a_grid_each():
    text = "(2,3,2,5):(1,2,100,1000)"
    expected = [table(2, 3, lambda r, c, at=at: at + r + 2 * c) for at in (0, 100, 1000, 1100)]
    assert [grid.cells for grid in grids(text)] == expected
    assert "4 of 10 slices" in output(text)


def test_coordinates():
    expected = table(2, 3, lambda r, c: f"({5 + 2 * c},{7 + r})")
    assert cells("ArithTuple(5,7) o (2,3):(_1@1,_2@0)") == expected


def test_a_swizzle_shows_where_each_run_goes():
    assert cells("S<2,3,3>") == table(4, 8, lambda r, c: 64 * r + 8 * (c ^ r))
    assert cells("Sw<2,0,-2>") == table(4, 4, lambda r, c: 4 * (r ^ c) + c)


def test_unknown_strides_are_letters():
    assert cells("(3,(2,2)):(?,(-1,?))") == [
        ["0", "-1", "b", "b-1"],
        ["a", "a-1", "a+b", "a+b-1"],
        ["2a", "2a-1", "2a+b", "2a+b-1"],
    ]


def test_an_unknown_extent_is_drawn_only_where_it_moves_nothing():
    assert cells("(2,(2,?)):(1,(2,9))") == table(2, 16, lambda r, c: r + c % 2 * 2 + c // 2 * 9)
    assert "16 of ? columns" in output("(2,(2,?)):(1,(2,9))")
    assert "depends on a `?`" in refusal("(2,(?,2)):(1,(2,9))")


def test_a_huge_layout_is_cropped():
    text = "(1000000000,1000000000):(1000000000,1)"
    assert cells(text, "--crop", "2x3") == table(2, 3, lambda r, c: r * 10**9 + c)
    assert "64 of 1,000,000,000 rows and 64 of 1,000,000,000 columns" in output(text)
    assert "not counted" in output(text, "--banks")
    assert "cannot be drawn" in refusal(text, "--tile", "(8,8)")


def turns(byte_addresses, size):
    asked = collections.defaultdict(set)
    for address in byte_addresses:
        for byte in range(address, address + size):
            asked[byte // 4 % 32].add(byte // 4)
    return max(map(len, asked.values()))


@pytest.mark.parametrize(("size", "lanes"), [(1, 32), (2, 32), (4, 32), (8, 16), (16, 8)])
@pytest.mark.parametrize("pitch", [0, 1, 8, 32, 33, 34])
def test_banks_and_the_conflicts_of_a_column(size, lanes, pitch):
    def banks(row, column):
        first = (row * pitch + column) * size // 4 % 32
        return first if size <= 4 else f"{first}-{first + size // 4 - 1}"

    def ways(column):
        addresses = [(row * pitch + column) * size for row in range(32)]
        return str(max(turns(addresses[at : at + lanes], size) for at in range(0, 32, lanes)))

    (grid,) = grids(f"(32,4):({pitch},1)", "--banks", "--bits", str(8 * size))
    assert grid.cells == table(32, 4, banks)
    assert grid.ways == [ways(column) for column in range(4)]


def test_rows_that_are_cropped_still_count_in_their_access():
    assert grids("(32,2):(32,1)", "--banks", "--crop", "2x2")[0].ways == ["32", "32"]


@pytest.mark.parametrize(
    ("text", "ways"),
    [
        ("(8,64):(64,1)", "8"),
        ("(64,8):(1,64)", "8"),
        ("(16,64):(72,1)", "1"),
        ("S<2,3,3> o 0 o (8,64):(64,1)", "2"),
        ("S<3,4,3> o 0 o (8,64):(64,1)", "2"),
        ("Sw<3,4,3> o smem_ptr[16b](unset) o (8,64):(64,1)", "1"),
        ("Layout_MN_SW128_Atom<half_t>", "1"),
        ("(8,64):(68,1)", "-"),
        ("S<3,2,4> o 0 o (8,64):(64,1)", "-"),
    ],
)
def test_the_conflicts_of_ldmatrix(text, ways):
    assert grids(text, "--ldmatrix")[0].ways == [ways] * 8


def held(rows, columns, threads, values, place):
    """`place` gives the row and column of a thread's value."""
    owners = {place(t, v): f"T{t}V{v}" for t in reversed(range(threads)) for v in range(values)}
    return table(rows, columns, lambda row, column: owners.get((row, column), "."))


# The fragments, as the PTX manual gives them.
def a_fragment(thread, value):
    row = thread // 32 * 16 + thread % 32 // 4 + value // 2 % 2 * 8
    return row, thread % 4 * 2 + value % 2 + value // 4 * 8


def b_fragment(thread, value):
    return thread % 4 * 2 + value % 2 + value // 2 * 8, thread // 4


@pytest.mark.parametrize(
    "name", ["SM80_16x8x16_F32F16F16F32_TN{}", "warp.MmaF16BF16Op(BFloat16, Float32, (16,8,16))"]
)
def test_an_mma_is_laid_out_as_its_product(name):
    b, a, c = (grid.cells for grid in grids(name))
    assert a == held(16, 16, 32, 8, a_fragment)
    assert b == held(16, 8, 32, 4, b_fragment)
    assert c == held(16, 8, 32, 4, a_fragment)


def test_wgmma_has_threads_only_for_what_is_in_registers():
    name = "SM90_64x24x16_F32F16F16_RS<GMMA::Major::K, GMMA::Major::MN>"
    b, a, c = (grid.cells for grid in grids(name))
    assert a == held(64, 16, 128, 8, a_fragment)
    assert c == held(64, 24, 128, 12, a_fragment)
    assert not any("T" in cell for row in b for cell in row)
    assert "B (K x N): all 128 threads see every element" in output(name)


def test_a_tiled_mma_says_what_its_warps_share():
    text = "make_tiled_mma(SM80_16x8x16_F32F16F16F32_TN, (2,1,1))"
    assert grids(text)[2].cells == held(32, 8, 64, 4, a_fragment)
    assert "B (K x N): an element is held up to 2 times" in output(text)


def test_ldmatrix_shows_both_its_sides():
    source, destination = (grid.cells for grid in grids("SM75_U32x4_LDSM_N"))
    assert source == held(32, 8, 32, 8, lambda t, v: (t, v))
    assert destination == held(32, 8, 32, 8, lambda t, v: (v // 2 * 8 + t // 4, t % 4 * 2 + v % 2))


def test_thread_value_maps():
    expected = held(4, 8, 8, 4, lambda t, v: (t // 4 * 2 + v // 2, t % 4 * 2 + v % 2))
    assert cells("make_layout_tv((2,4):(4,1), (2,2):(2,1))") == expected
    assert cells("((4,2),(2,2)):((8,2),(4,1))", "--tile", "(4,8)") == expected
    alone = [[cell if cell.startswith("T5") else "." for cell in row] for row in expected]
    assert cells("make_layout_tv((2,4):(4,1), (2,2):(2,1))", "--thread", "5") == alone
    assert cells("(2,2):(1,4)", "--tile", "(2,3)") == held(2, 3, 2, 2, lambda t, v: (t, 2 * v))
    assert "reaches from 0 to 31, in a tile of 16" in refusal("(8,4):(4,1)", "--tile", "(4,4)")
