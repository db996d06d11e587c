"""Each operation meets its law at every point, or refuses; where it must succeed, it does."""

import itertools

from hypothesis import given, strategies as st

from layout.reference import (
    at,
    attempt,
    bijections,
    count,
    digits,
    flat,
    layouts,
    nest,
    quick,
    shapes,
    spaced_layouts,
    values,
)
from tegula import cute

small = shapes(limit=24)
binary = shapes(extents=(1, 2, 4, 8), limit=64)
any_layouts = layouts() | spaced_layouts()


def modes(shape):
    return shape if isinstance(shape, tuple) else (shape,)


def refines(fine, coarse):
    """Whether every coordinate of the shape `coarse` is one of `fine`."""
    if not isinstance(coarse, tuple):
        return count(fine) == coarse
    return len(fine) == len(coarse) and all(map(refines, fine, coarse))


@quick
@given(layouts(strides=(-3, 0, 1, 2, 4, 7)), st.integers(0, 600))
def test_every_kind_of_coordinate_names_the_same_element(layout, index):
    natural = nest(iter(digits(index, layout.shape)), layout.shape)
    assert cute.idx2crd(index, layout.shape) == natural
    assert cute.crd2idx(natural, layout.shape) == index
    assert cute.make_identity_layout(layout.shape)(index) == natural
    assert layout(index) == layout(natural) == at(layout, index)
    if isinstance(layout.shape, tuple):
        by_mode = tuple(digits(index, tuple(map(count, layout.shape))))
        assert layout(by_mode) == at(layout, index)


@quick
@given(layouts(strides=(-3, 0, 1, 2, 4, 7)))
def test_size_and_cosize_measure_the_domain_and_the_values(layout):
    image = values(layout)
    assert cute.size(layout) == len(image)
    assert cute.cosize(layout) == max(image) - min(image) + 1


@quick
@given(layouts(), st.data())
def test_a_slice_and_its_offset_make_up_the_layout(layout, data):
    extents = flat(layout.shape)
    fixed = [data.draw(st.none() | st.integers(0, extent - 1)) for extent in extents]
    part, offset = cute.slice_and_offset(nest(iter(fixed), layout.shape), layout)
    choices = [range(n) if c is None else [c] for n, c in zip(extents, fixed, strict=True)]
    whole = [at(layout, nest(reversed(c), layout.shape)) for c in itertools.product(*choices[::-1])]
    assert [offset + part(i) for i in range(cute.size(part))] == whole


@quick
@given(any_layouts)
def test_coalescing_keeps_the_values_with_the_fewest_leaves(layout):
    result = cute.coalesce(layout)
    assert values(result) == values(layout)
    assert cute.depth(result) <= 1
    pairs = list(zip(flat(result.shape), flat(result.stride), strict=True))
    assert all(n > 1 for n, _ in pairs) or pairs == [(1, 0)]
    assert all(n * d != following for (n, d), (_, following) in itertools.pairwise(pairs))
    assert set(values(cute.filter(layout))) == set(values(layout))
    assert 0 not in flat(cute.filter(layout).stride) or cute.size(cute.filter(layout)) == 1


@quick
@given(any_layouts)
def test_coalescing_by_a_profile_keeps_each_mode(layout):
    result = cute.coalesce(layout, target_profile=(1,) * cute.rank(layout))
    assert list(map(values, result)) == list(map(values, layout))


@quick
@given(any_layouts, layouts(small) | spaced_layouts(small))
def test_composition_applies_one_layout_after_the_other_or_refuses(outer, inner):
    result = attempt(cute.composition, outer, inner)
    if result is not None:
        assert values(result) == [at(outer, value) for value in values(inner)]
        assert refines(result.shape, inner.shape)


def test_composition_is_right_for_all_small_operands_that_it_accepts():
    accepted = 0
    for first, middle in itertools.product((2, 3, 4, 6), (1, 2, 3)):
        outer = cute.make_layout((first, middle, 1), stride=(1, 10, 100))
        for n, m, d, e in itertools.product((1, 2, 3, 4), (2, 3, 6), (1, 2, 3, 5), (1, 2, 4, 6)):
            inner = cute.make_layout((n, m), stride=(d, e))
            result = attempt(cute.composition, outer, inner)
            if result is not None:
                accepted += 1
                assert values(result) == [at(outer, value) for value in values(inner)]
    assert accepted > 300


@quick
@given(layouts(binary), spaced_layouts(binary, gaps=(1, 2, 4)))
def test_composition_never_refuses_disjoint_powers_of_two(outer, inner):
    assert values(cute.composition(outer, inner)) == [at(outer, value) for value in values(inner)]


@quick
@given(binary, spaced_layouts(binary, gaps=(1, 2)))
def test_composition_carries_coordinates_through_basis_strides(shape, inner):
    result = cute.composition(cute.make_identity_layout(shape), inner)
    placed = cute.make_composed_layout(lambda c: c, cute.repeat_like(0, shape), result)
    for i, value in enumerate(values(inner)):
        assert placed(i) == nest(iter(digits(value, shape)), shape)


@quick
@given(layouts(binary), st.data())
def test_an_inner_layout_of_coordinates_picks_modes_of_the_outer(outer, data):
    inner = data.draw(bijections(st.just(outer.shape)))
    coordinates = cute.composition(cute.make_identity_layout(outer.shape), inner)
    assert values(cute.composition(outer, coordinates)) == [at(outer, v) for v in values(inner)]


@quick
@given(layouts(small) | spaced_layouts(small), st.integers(1, 200))
def test_a_complement_places_disjoint_copies_or_refuses(layout, target):
    result = attempt(cute.complement, layout, target)
    if result is not None:
        starts = values(result)
        together = [start + value for start in starts for value in set(values(layout))]
        assert starts == sorted(starts)
        assert len(set(together)) == len(together)
        assert max(together) + 1 >= target


@quick
@given(spaced_layouts(small), st.integers(1, 200))
def test_a_complement_fills_every_gap_with_no_copy_to_spare(layout, target):
    starts = values(cute.complement(layout, target))
    together = sorted(start + value for start in starts for value in values(layout))
    assert together == list(range(len(together)))
    period = cute.size(layout) * cute.size(cute.complement(layout))
    assert len(together) - period < target <= len(together)


@quick
@given(any_layouts, spaced_layouts(small, gaps=(1, 1, 2)))
def test_a_divide_visits_every_element_tile_by_tile_or_refuses(layout, tile):
    result = attempt(cute.logical_divide, layout, tile)
    if result is not None:
        total = count(result.shape)
        order = cute.make_layout((tile, cute.complement(tile, total)))
        assert total >= count(layout.shape)
        assert sorted(values(order)) == list(range(total))
        assert values(result) == [at(layout, index) for index in values(order)]


@quick
@given(st.lists(st.tuples(*[st.integers(1, 7)] * 3), min_size=2, max_size=2), st.data())
def test_the_divides_extend_a_matrix_by_its_own_strides(axes, data):
    shape, stride, tile = zip(*axes, strict=True)
    layout = cute.make_layout(shape, stride=stride)
    counts = tuple(-(-n // t) for n, t in zip(shape, tile, strict=True))
    i, j = (data.draw(st.integers(0, t - 1)) for t in tile)
    m, n = (data.draw(st.integers(0, c)) for c in counts)
    element = (m * tile[0] + i, n * tile[1] + j)
    for source, expected in (
        (layout, at(layout, element)),
        (cute.make_identity_layout(shape), element),
    ):
        assert cute.zipped_divide(source, tile).shape == (tile, counts)
        assert cute.logical_divide(source, tile)((i, m), (j, n)) == expected
        assert cute.zipped_divide(source, tile)((i, j), (m, n)) == expected
        assert cute.tiled_divide(source, tile)((i, j), m, n) == expected
        assert cute.flat_divide(source, tile)(i, j, m, n) == expected


@quick
@given(layouts(small) | spaced_layouts(small), layouts(small) | spaced_layouts(small))
def test_a_product_places_copies_as_the_tiler_says_or_refuses(block, tiler):
    result = attempt(cute.logical_product, block, tiler)
    if result is not None:
        assert result[0] == block
        assert refines(result[1].shape, tiler.shape)
        starts = dict(sorted(zip(values(tiler), values(result[1]), strict=True)))
        assert list(starts.values()) == sorted(starts.values())
        assert len(set(values(result))) == len(set(values(block))) * len(starts)


@quick
@given(bijections(small), bijections(small))
def test_blocked_and_raked_products_regroup_the_logical_one(block, tiler):
    blocked, raked = cute.blocked_product(block, tiler), cute.raked_product(block, tiler)
    rank = max(cute.rank(block), cute.rank(tiler))
    assert len(blocked.shape) == len(raked.shape) == rank
    for mode in range(rank):
        within = values(block[mode]) if mode < cute.rank(block) else [0]
        copies = values(tiler[mode]) if mode < cute.rank(tiler) else [0]
        step = count(block.shape)
        assert values(blocked[mode]) == [w + c * step for c in copies for w in within]
        assert values(raked[mode]) == [w + c * step for w in within for c in copies]


@quick
@given(any_layouts | bijections())
def test_a_right_inverse_finds_the_first_values(layout):
    inverse = values(cute.right_inverse(layout))
    assert [at(layout, index) for index in inverse] == list(range(len(inverse)))
    assert max(inverse) < count(layout.shape)
    if sorted(values(layout)) == list(range(count(layout.shape))):
        assert len(inverse) == count(layout.shape)


@quick
@given(layouts())
def test_a_left_inverse_finds_a_coordinate_of_each_value_or_refuses(layout):
    inverse = attempt(cute.left_inverse, layout)
    if inverse is not None:
        assert [at(layout, at(inverse, value)) for value in values(layout)] == values(layout)


@quick
@given(spaced_layouts(small))
def test_an_injective_layout_can_be_undone(layout):
    inverse = cute.left_inverse(layout)
    for index, value in enumerate(values(layout)):
        assert at(inverse, value) == index
        assert layout.get_hier_coord(value) == cute.idx2crd(index, layout.shape)
        assert at(layout, layout.get_flat_coord(value)) == value


@quick
@given(shapes(limit=64), st.data())
def test_the_common_layout_counts_up_in_both(shape, data):
    a, b = (data.draw(spaced_layouts(st.just(shape), gaps=(1, 1, 1, 2))) for _ in range(2))
    common = values(cute.max_common_layout(a, b))
    assert [at(a, i) for i in common] == [at(b, i) for i in common] == list(range(len(common)))
    assert cute.max_common_vector(a, a) == cute.size(cute.right_inverse(a))


@quick
@given(spaced_layouts(binary, gaps=(1, 1, 2, 3)), st.sampled_from([2, 4, 8]))
def test_recasting_covers_the_same_memory_or_refuses(layout, factor):
    narrow = attempt(cute.recast_layout, 1, factor, layout)
    if narrow is not None:
        parts = [value * factor + j for value in values(layout) for j in range(factor)]
        assert sorted(values(narrow)) == sorted(parts)
        assert values(cute.recast_layout(factor, 1, narrow)) == values(layout)
    wide = attempt(cute.recast_layout, factor, 1, layout)
    if wide is not None:
        assert sorted(values(wide)) == sorted({value // factor for value in values(layout)})
        assert cute.is_congruent(wide, layout)


@quick
@given(shapes(), st.data())
def test_an_ordered_layout_is_a_bijection_in_that_order(shape, data):
    order = data.draw(st.permutations(range(len(modes(shape)))))
    layout = cute.make_ordered_layout(modes(shape), order=tuple(order))
    in_order = cute.select(layout, mode=sorted(range(len(order)), key=order.__getitem__))
    assert values(in_order) == list(range(count(shape)))


@quick
@given(spaced_layouts())
def test_a_like_layout_closes_the_gaps_and_keeps_the_order(layout):
    ranks = {value: rank for rank, value in enumerate(sorted(values(layout)))}
    assert values(cute.make_layout_like(layout)) == [ranks[value] for value in values(layout)]


@quick
@given(st.integers(0, 3), st.integers(0, 3), st.integers(3, 4), st.booleans(), st.integers(0, 4095))
def test_a_swizzle_xors_one_field_into_another(bits, base, distance, downwards, offset):
    swizzle = cute.make_swizzle(bits, base, distance if downwards else -distance)
    source, target = (base + distance, base) if downwards else (base, base + distance)
    assert swizzle(offset) == offset ^ (offset >> source) % 2**bits << target
    assert swizzle(swizzle(offset)) == offset


@quick
@given(st.integers(0, 63), st.integers(0, 7), st.integers(0, 7))
def test_operations_on_a_swizzled_layout_keep_its_values(start, row, column):
    swizzle = cute.make_swizzle(2, 1, 3)
    whole = cute.make_composed_layout(swizzle, start, cute.make_layout((8, 8), stride=(8, 1)))
    expected = swizzle(start + 8 * row + column)
    assert whole(row, column) == cute.slice_(whole, (row, None))(column) == expected
    tile = cute.zipped_divide(whole, (2, 4))(None, (row // 2, column // 4))
    assert tile(((row % 2, column % 4),)) == expected
    assert cute.recast_layout(8, 16, whole)(row, 2 * column + 1) == 2 * expected + 1
