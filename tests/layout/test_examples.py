"""Particular results: their nesting, which programs index into, and the refusals."""

import pytest

from layout.reference import parse, values
from tegula import LayoutError, cute


@pytest.mark.parametrize(
    ("operation", "left", "right", "expected"),
    [
        (cute.composition, "(6,2):(8,2)", "(4,3):(3,1)", "((2,2),3):((24,2),8)"),
        (cute.composition, "20:2", "(5,4):(4,1)", "(5,4):(8,2)"),
        (cute.composition, "(10,2):(16,4)", "(5,4):(1,5)", "(5,(2,2)):(16,(80,4))"),
        (cute.composition, "(12,(4,8)):(59,(13,1))", (3, 8), "(3,(4,2)):(59,(13,1))"),
        (cute.composition, "(4,6,8):(1,4,24)", (None, 3), "(4,3):(1,4)"),
        (cute.composition, "(4,1):(1,9)", "8:1", "(4,2):(1,9)"),
        (cute.complement, "4:1", 24, "6:4"),
        (cute.complement, "(4,6):(1,4)", 24, "1:0"),
        (cute.complement, "(2,2):(1,6)", 24, "(3,2):(2,12)"),
        (cute.logical_divide, "(4,2,3):(2,1,8)", "4:2", "((2,2),(2,3)):((4,1),(2,8))"),
        (cute.logical_divide, "192:3", 768, "(768,1):(3,2304)"),
        (cute.logical_divide, "(8,6):(6,1)", (None, 2), "(8,(2,3)):(6,(1,2))"),
        (cute.zipped_divide, "(8,8):(8,1)", (1, 4), "((1,4),(8,2)):((0,1),(8,4))"),
        (cute.zipped_divide, "(1,9):(9,1)", (128, 64), "((128,64),(1,1)):((9,1),(1152,64))"),
        (cute.zipped_divide, "(8,6,5):(1,8,48)", (4, 3), "((4,3),(2,2,5)):((1,8),(4,24,48))"),
        (cute.tiled_divide, "(8,6,5):(1,8,48)", (4, 3), "((4,3),2,2,5):((1,8),4,24,48)"),
        (cute.flat_divide, "(8,6,5):(1,8,48)", (4, 3), "(4,3,2,2,5):(1,8,4,24,48)"),
        (cute.logical_product, "(2,2):(4,1)", "6:1", "((2,2),(2,3)):((4,1),(2,8))"),
        (cute.zipped_product, "(2,5):(1,1)", (3, 4), "((2,5),(3,4)):((1,1),(2,5))"),
        (cute.tiled_product, "2:1", "(3,4):(1,3)", "(2,3,4):(1,2,6)"),
        (cute.flat_product, "(2,5):(5,1)", "(3,4):(1,3)", "(2,5,3,4):(5,1,10,30)"),
        (cute.blocked_product, "(2,5):(5,1)", "(3,4):(1,3)", "((2,3),(5,4)):((5,10),(1,30))"),
        (cute.raked_product, "(2,5):(5,1)", "(3,4):(1,3)", "((3,2),(4,5)):((10,5),(30,1))"),
        (
            cute.tile_to_shape,
            "(8,4):(4,1)",
            (16, 4, 3),
            "((8,2),(4,1),(1,3)):((4,32),(1,0),(0,64))",
        ),
        (cute.slice_, "(4,(2,3)):(1,(4,8))", (None, (1, None)), "(4,3):(1,8)"),
        (cute.dice, "(4,(2,3)):(1,(4,8))", (1, (None, 1)), "(4,3):(1,8)"),
        (cute.select, "(4,(2,3)):(1,(4,8))", [1, 0], "((2,3),4):((4,8),1)"),
        (cute.get, "(4,(2,3)):(1,(4,8))", [1, 1], "3:8"),
        (cute.group_modes, "(2,3,4):(1,2,6)", 1, "(2,(3,4)):(1,(2,6))"),
        (cute.append_ones, "4:1", 3, "(4,1,1):(1,0,0)"),
        (cute.prepend, "4:1", "2:4", "(2,4):(4,1)"),
    ],
)
def test_results_are_nested_as_in_cute(operation, left, right, expected):
    right = parse(right) if isinstance(right, str) else right
    assert str(operation(parse(left), right)) == expected


@pytest.mark.parametrize(
    ("operation", "left", "right", "reason"),
    [
        (cute.composition, "(4,6):(1,5)", "6:1", "4 steps .* the 6 steps"),
        (cute.composition, "(4,6):(1,5)", "2:-1", "stride -1 is negative"),
        (cute.composition, f"4:{2**62}", "2:2", "overflows 64 bits"),
        (cute.complement, "(4,4):(1,2)", 64, "span 4 .* stride 2"),
        (cute.complement, "(4,10):(1,10)", 100, "100 elements .* reach of 98"),
        (cute.logical_divide, "24:1", "(4,2):(1,6)", "4 does not divide the next stride, 6"),
        (cute.logical_divide, "(5,3):(1,8)", 4, "reach 8, .* extent 5"),
        (cute.logical_divide, "8:1", 0, "divided by zero"),
        (cute.zipped_divide, "(8,8):(1,8)", (2, 2, 2), "3 modes are given for rank 2"),
        (cute.tile_to_shape, "(8,4):(4,1)", (12, 4), "8 does not divide 12"),
        (cute.slice_, "(8,8):(1,8)", (None, 0, 0), "rank 3 .* rank 2"),
    ],
)
def test_a_refusal_shows_the_operands_and_the_numbers(operation, left, right, reason):
    with pytest.raises(LayoutError, match=reason) as refusal:
        operation(parse(left), parse(right) if isinstance(right, str) else right)
    assert left in str(refusal.value)
    assert cute.pretty_str(right) in str(refusal.value)


@pytest.mark.parametrize(
    "misuse",
    [
        lambda: cute.make_layout((4, 2), stride=(1, (4, 8))),
        lambda: cute.make_layout((4, None)),
        lambda: cute.make_layout(-4),
        lambda: cute.make_layout((4, 2.0)),
        lambda: cute.make_layout(2**64),
        lambda: cute.size((2**32, 2**31)),
        lambda: cute.size((4, 2), mode=[2]),
        lambda: cute.group_modes(parse("(4,2):(1,4)"), 1, 3),
        lambda: cute.make_layout((4, 2), stride=(1, cute.E(0)))(5),
        lambda: cute.right_inverse((4, 2)),
        lambda: cute.left_inverse(cute.make_identity_layout((4, 2))),
        lambda: cute.shape_div((6, 2), 4),
        lambda: cute.make_swizzle(3, 4, 2),
        lambda: cute.recast_layout(32, 8, parse("6:1")),
        lambda: cute.recast_layout(32, 8, parse("(2,4):(1,8)")),
        lambda: cute.recast_layout(8, 32, parse("4:2")),
        lambda: cute.recast_layout(32, 8, cute.composition(cute.Swizzle(1, 1, 1), parse("8:1"))),
        lambda: cute.make_layout_tv(parse("4:2"), parse("2:1")),
    ],
)
def test_misuse_is_a_layout_error(misuse):
    with pytest.raises(LayoutError):
        misuse()


def test_endless_nesting_is_refused():
    shape = []
    shape.append(shape)
    with pytest.raises(LayoutError, match="nested"):
        cute.make_layout(shape)


def test_basis_strides_print_innermost_index_first():
    identity = cute.make_identity_layout((4, (2, 3)))
    assert str(identity) == "(4,(2,3)):(1@0,(1@0@1,1@1@1))"
    assert identity.stride[1][0] == cute.E([1, 0])
    assert cute.make_layout(4, stride=8 * cute.E(1))(3) == (0, 24)


def test_layouts_compare_and_hash_by_value():
    assert {cute.make_layout([4, 2]): "found"}[parse("(4,2):(1,4)")] == "found"
    assert parse("(4):(1)") != parse("4:1")
    assert isinstance(parse("4:1"), cute.Layout | cute.ComposedLayout)
    assert cute.size(parse("4:1"), loc=None, ip=None) == 4


def test_thread_and_value_layouts_make_a_tile():
    tiler, layout = cute.make_layout_tv(parse("(4,32):(32,1)"), parse("(4,8):(8,1)"))
    assert (tiler, str(layout)) == ((16, 256), "((32,4),(8,4)):((128,4),(16,1))")
    tiler, layout = cute.make_layout_tv(thr_layout=parse("96:1"), val_layout=parse("8:1"))
    assert (tiler, values(layout[0])[:2], values(layout[1])) == ((768,), [0, 8], list(range(8)))


def test_tuple_arithmetic():
    assert cute.ceil_div((10, 6, 5), (3, 4)) == (4, 2, 5)
    assert cute.shape_div((3, 6, 2, 8), 72) == (1, 1, 1, 4)
    assert cute.round_up((10, 6, 5), (3, 4)) == (12, 8, 5)
    assert cute.product_each(((4, 8), 3)) == (32, 3)
    assert cute.product_like(((2, 3), (4, 5)), (1, (1, 1))) == (6, (4, 5))
    assert cute.elem_less((1, (2, 3)), (2, (3, 4))) and not cute.elem_less((1, 3), (2, 3))


def test_tuple_queries():
    assert cute.find((4, (2, 1)), 1) == (1, 1)
    assert cute.leading_dim((1, 8), (1, 1)) == 1
    assert cute.is_major(1, (8, (1, 4))) and not cute.is_major(0, (8, (1, 4)))
    assert cute.is_weakly_congruent((1, 1), (2, (3, 4)))
    assert not cute.is_congruent((1, 1), (2, (3, 4)))
    assert cute.slice_((128, "n", 64), (None, None, 0)) == (128, "n")
    assert cute.unflatten([1, 2, 3], (0, (0, 0))) == (1, (2, 3))


def test_an_image_mask_marks_a_line_of_a_cluster():
    cluster = cute.make_layout((2, 4))
    assert cute.make_layout_image_mask(cluster, (1, 2), mode=0) == 0b00110000
    assert cute.make_layout_image_mask(cluster, (1, 2), mode=1) == 0b10101010


def test_a_swizzle_limits_the_common_vector():
    plain = cute.make_layout(64)
    assert cute.max_common_vector(cute.composition(cute.Swizzle(2, 3, 3), plain), plain) == 8
