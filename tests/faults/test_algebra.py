"""A layout operation meets its defining equation, or refuses. Triton has no layouts."""

import signal

import pytest

import tegula
from faults.launching import launch, zeros
from tegula import cute

# The outer layout, the inner one, and why no layout of the inner's shape is their composition.
IMPOSSIBLE = [
    (
        ((4, 6, 8), (2, 3, 5)),
        (6, 3),
        "the steps reach 6, and so miss the end of a mode of extent 4",
    ),
    (
        ((6, 2), (1, 7)),
        ((3, 2), (2, 3)),
        "the inner modes together reach position 7 of a mode whose last is 5",
    ),
]


@pytest.mark.parametrize(("outer", "inner", "reason"), IMPOSSIBLE, ids=["steps", "carry"])
class TestAnImpossibleComposition:
    def test_cute_refuses_it(self, outer, inner, reason):
        layouts = cute.make_layout(*outer), cute.make_layout(*inner)
        with pytest.raises(tegula.LayoutError, match=reason) as refusal:
            cute.composition(*layouts)
        assert all(str(layout) in str(refusal.value) for layout in layouts)

    def test_cute_refuses_it_for_run_time_operands(self, device, outer, inner, reason):
        def body(out, outer, inner):
            out[0] = 1 + cute.composition(cute.make_layout(*outer), cute.make_layout(*inner))(1)

        out = zeros(device, 1)
        with pytest.raises(tegula.Error, match="composition"):
            launch(body, out, outer, inner)
        assert not device.numpy(out).any()

    def test_cpp_refuses_it(self, cpp_errors, outer, inner, reason):
        assert reason in cpp_errors


def test_cpp_refuses_a_composition_for_run_time_operands(cpp):
    assert IMPOSSIBLE[0][2] in cpp("composition", status=-signal.SIGABRT)[0]


def test_cute_coalesces_a_layout_and_its_complement():
    tile = cute.make_layout(4)
    assert str(cute.coalesce(cute.make_layout((tile, cute.complement(tile, 24))))) == "24:1"


def test_cute_slices_a_swizzled_layout_of_odd_size(device):
    whole = cute.make_composed_layout(
        cute.make_swizzle(3, 4, 3), 0, cute.make_layout((10, 2), stride=(2, 1))
    )

    def body(out, column):
        row = cute.arch.thread_idx()[0]
        out[row] = cute.slice_(whole, (None, column))(row)

    out = zeros(device, 10)
    launch(body, out, 0, threads=10)
    assert device.numpy(out).tolist() == list(range(0, 20, 2))
    assert str(cute.slice_(whole, (None, 1))) == "S<3,4,3> o 1 o (10):(2)"


def test_cute_inverts_a_layout_with_a_run_time_extent(device):
    def body(out, n):
        inverse = cute.right_inverse(cute.make_layout((16, n), stride=(1, 16)))
        assert str(inverse) == "?:1"
        out[0] = cute.Int32(inverse.shape)

    out = zeros(device, 1)
    launch(body, out, 5)
    assert device.numpy(out)[0] == 80


def test_cpp_coalesces_slices_and_inverts(cpp):
    assert cpp("algebra") == ["_24:_1", "0 2 4 6 8 10 12 14 16 18 ", "80:_1"]
