"""Static, dynamic and mixed operands give the same functions, and the same refusals."""

import itertools
import random

import numpy as np
import pytest

from layout.reference import at, attempt, count, values
from tegula import LayoutError, cute
from tegula.cute import Int32, Int64, Uint8, Uint32

L = cute.make_layout

# An expression over four integers, and the values that each may take. Outer strides never make
# one leaf continue another, which only the static algebra could notice.
EXPRESSIONS = {
    "composition": (
        lambda a, b, c, d: cute.composition(L((a, b, 3), (1, 101, 10007)), L(c, d)),
        [(2, 4, 6), (1, 2, 3), (1, 2, 3, 4, 8, 12), (0, 1, 2, 3, 4, 8)],
    ),
    "carry": (
        lambda a, b, c, d: cute.composition(L((a, 5), (1, 101)), L((b, 2), (c, d))),
        [(4, 6, 8), (1, 2, 3, 4), (1, 2, 3), (1, 2, 3, 4, 8)],
    ),
    "matrix_divide": (
        lambda a, b, c, d: cute.zipped_divide(L((a, b), (c, 1)), (4, d)),
        [(0, 1, 3, 4, 9), (1, 5), (5, 2**30), (1, 2, 8)],
    ),
    "flat_divide": (
        lambda a, b, c, d: cute.logical_divide(L((a, b), (c, 101)), d),
        [(1, 2, 4, 5, 8), (1, 2, 3), (1, 3), (1, 2, 4, 16)],
    ),
    "complement": (
        lambda a, b, c, d: cute.complement(L((a, b), (1, 8 * c)), d),
        [(2, 3, 4, 9), (2, 3), (1, 2), (1, 16, 31, 100)],
    ),
    "product": (
        lambda a, b, c, d: cute.blocked_product(
            L((a, b)), cute.make_ordered_layout((c, d), (1, 0))
        ),
        [(1, 2, 3), (1, 4), (1, 2), (1, 3)],
    ),
    "inverses": (
        lambda a, b, c, d: L((cute.right_inverse(L((a, b), (b, 1))), cute.left_inverse(L((c, d))))),
        [(1, 2, 3), (1, 4), (1, 2), (1, 3)],
    ),
    "recast": (
        lambda a, b, c, d: cute.recast_layout(32, 8, L((4 * a + b, c), (1, d))),
        [(1, 2), (0, 2), (1, 3), (12, 14)],
    ),
    "tile_to_shape": (
        lambda a, b, c, d: cute.tile_to_shape(L((2, a), (a, 1)), (2 * b, a * c, d), (1, 0, 2)),
        [(1, 4), (1, 3), (1, 2), (1, 2)],
    ),
}


def compiled(expression, constants):
    """A function of (four integers, index) that takes those that are None in `constants`."""

    @cute.jit
    def evaluate(a: Int32, b: Int32, c: Int32, d: Int32, index: Int32):
        given = zip(constants, (a, b, c, d), strict=True)
        layout = expression(*[value if constant is None else constant for constant, value in given])
        size = Int64(cute.size(layout))
        return size, Int64(layout(index)) if size > 0 else size

    return cute.compile(evaluate, 1, 1, 1, 1, 0)


def check(function, expression, numbers):
    expected = attempt(expression, *numbers)
    if expected is None:
        with pytest.raises(LayoutError):
            function(*numbers, 0)
        return
    assert function(*numbers, 0)[0] == count(expected.shape), numbers
    for index, value in enumerate(values(expected)):
        assert function(*numbers, index)[1] == value, (numbers, index)


@pytest.mark.parametrize("name", EXPRESSIONS)
def test_dynamic_operands_agree_with_static_ones(name):
    expression, choices = EXPRESSIONS[name]
    function = compiled(expression, [None] * 4)
    for numbers in itertools.product(*choices):
        check(function, expression, numbers)


@pytest.mark.parametrize("name", EXPRESSIONS)
def test_mixed_operands_agree_with_static_ones(name):
    expression, choices = EXPRESSIONS[name]
    generator = random.Random(name)
    for _ in range(12):
        constants = [generator.choice([None, generator.choice(each)]) for each in choices]
        function = attempt(compiled, expression, constants)
        open_choices = [
            each if c is None else [c] for c, each in zip(constants, choices, strict=True)
        ]
        for numbers in itertools.product(*open_choices):
            if function is None:
                assert attempt(expression, *numbers) is None, (constants, numbers)
            else:
                check(function, expression, numbers)


def test_a_false_condition_shows_the_layouts_and_the_values():
    @cute.jit
    def compose(n: Int32):
        return cute.composition(L((n, 6, 8), (2, 3, 5)), L(6, 3))(5)

    assert compose(9) == at(L((9, 6, 8), (2, 3, 5)), 15)
    with pytest.raises(LayoutError, match=r"\(\?,6,8\):\(2,3,5\), 6:3.* reach 6.* extent 4"):
        compose(4)


@pytest.mark.parametrize(("dtype", "row"), [(Uint8, 255), (Int32, 2**29), (Uint32, 2**32 - 1)])
def test_offsets_are_exact_whatever_the_type_of_a_coordinate(dtype, row):
    @cute.jit
    def offset(row: dtype):
        return L((2**32, 4), (4, 1))(row, 3)

    assert offset(row) == 4 * row + 3


def test_a_swizzle_agrees_at_run_time():
    whole = cute.make_composed_layout(cute.make_swizzle(3, 3, 3), 0, L((8, 64), (64, 1)))

    @cute.jit
    def offset(row: Int32, column: Int32):
        return cute.slice_(whole, (row, None))(column)

    for row, column in itertools.product(range(8), range(0, 64, 5)):
        assert offset(row, column) == 64 * row + (column ^ 8 * row)


def test_a_layout_is_carried_through_a_loop():
    @cute.jit
    def grow(n: Int64, turns: Int32):
        layout = L((4, n), (n, 1))
        for _ in range(turns):
            layout = L((4, layout.shape[1] + 1), (layout.stride[0] * 2, 1))
        return cute.size(layout), layout(1, 0)

    assert grow(5, 3) == (32, 40)


def test_a_false_condition_in_a_kernel_stops_its_launch(device):
    @cute.kernel
    def mark(matrix):
        matrix[0] = 1
        cute.logical_divide(matrix, 4)[cute.arch.thread_idx()[0], 1] = 2

    @cute.jit
    def launch(matrix):
        mark(matrix).launch(grid=[1, 1, 1], block=[4, 1, 1])

    def dynamic(array):
        return cute.runtime.from_dlpack(array).mark_layout_dynamic(leading_dim=1)

    good, bad = (device.array(np.zeros((rows, 4), np.int32)) for rows in (2, 5))
    launch(dynamic(good))
    assert device.numpy(good).tolist() == [[1, 0, 2, 2], [0, 0, 2, 2]]
    with pytest.raises(LayoutError, match=r"logical_divide\(.*extent 5"):
        launch(dynamic(bad))
    assert not device.numpy(bad).any()


def test_operations_on_modes_apply_to_tensors(device):
    @cute.kernel
    def mark(cube):
        cute.select(cube, mode=[2, 0])[3, 1] = 1
        cute.group_modes(cube, 0, 2)[5, 0] = 2
        cute.slice_(cube, (0, 1, 2))[0] = 3
        cute.coalesce(cute.slice_(cube, (1, None, None)))[4] = 4

    @cute.jit
    def launch(cube):
        mark(cube).launch(grid=[1, 1, 1], block=[1, 1, 1])

    expected = np.zeros((2, 3, 4), np.int32)
    cube = device.array(expected)
    launch(cube)
    expected[1, 0, 3], expected[1, 2, 0], expected[0, 1, 2], expected[1, 1, 1] = 1, 2, 3, 4
    np.testing.assert_array_equal(device.numpy(cube), expected)
