"""Making and rearranging blocks, whose sizes need not be powers of two."""

import numpy as np
import pytest

import tegula
import tegula.triton.language as tl
from block_checks import check, numbers
from tegula import triton


def counting(*shape):
    return np.arange(np.prod(shape), dtype=np.int32).reshape(shape)


def test_creation(device):
    check(
        device,
        lambda x: (
            tl.arange(-2, 5),
            tl.full((3, 2), x, tl.float16),
            tl.zeros([4], tl.int8),
            tl.zeros_like(x),
            tl.broadcast_to(tl.arange(0, 3)[None, :], 2, 3),
        ),
        [np.int32(7)],
        [
            counting(7) - 2,
            np.full((3, 2), 7, np.float16),
            np.zeros(4, np.int8),
            np.int32(0),
            np.tile(counting(3), (2, 1)),
        ],
    )


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ((8, 16), (2, 64)),
        ((6, 4), (24,)),
        ((4, 6), (24,)),
        ((24,), (2, 4, 3)),
        ((5, 7), (7, 5)),
        ((2, 3, 5), (6, 1, 5)),
        ((1, 1), ()),
    ],
)
def test_reshape_keeps_row_major_order(device, source, target):
    check(device, lambda x: tl.reshape(x, target), [counting(*source)], counting(*target))


@pytest.mark.parametrize("shape", [(2, 8, 16), (3, 5, 6)])
def test_rearrangements(device, shape):
    x = counting(*shape)
    check(
        device,
        lambda x: (
            x.permute(2, 0, 1),
            x.T,
            tl.flip(x, 1),
            tl.ravel(x),
            tl.expand_dims(x, (0, -1)),
            tl.join(x, -x),
            tl.split(tl.join(x, -x))[1],
            tl.interleave(x, -x),
            tl.cat(x, -x),
        ),
        [x],
        [
            x.transpose(2, 0, 1),
            x.swapaxes(1, 2),
            x[:, ::-1],
            x.ravel(),
            x[None, ..., None],
            np.stack([x, -x], -1),
            -x,
            np.stack([x, -x], -1).reshape(*shape[:2], -1),
            np.concatenate([x, -x]),
        ],
    )


def test_cat_of_unequal_blocks(device):
    x, y = counting(5), -counting(16)
    check(device, lambda x, y: (tl.cat(x, y), tl.cat(y, x)), [x, y], [np.r_[x, y], np.r_[y, x]])


@pytest.mark.parametrize("shape", [(8, 16), (7, 12)])
def test_constant_indices_and_slices(device, shape):
    s = np.s_
    keys = (
        s[3],
        s[-1, 2],
        s[:, 5],
        s[..., 8:],
        s[1:6, 3:9],
        s[::2],
        s[:, 1::4],
        s[::-1, None, 9:2:-3],
        s[4:7],
    )
    x = counting(*shape)
    check(device, lambda x: [x[key] for key in keys], [x], [x[key] for key in keys])


def test_a_block_unpacks_and_iterates_along_its_first_axis(device):
    def rows(x):
        first, second, third = x
        return first + third, sum(row for row in x)

    x = numbers((3, 8))
    check(device, rows, [x], [x[0] + x[2], x.sum(0)])


@pytest.mark.parametrize(("shape", "picks", "axis"), [((8, 16), (8, 4), 1), ((5, 3), (9, 3), 0)])
def test_gather(device, shape, picks, axis):
    x, index = numbers(shape), numbers(picks, np.int32, 0, shape[axis])
    check(
        device, lambda x, i: tl.gather(x, i, axis), [x, index], np.take_along_axis(x, index, axis)
    )


def test_swizzle2d_walks_groups_of_rows_by_columns(device):
    def order():
        i, j = tl.swizzle2d(tl.arange(0, 5)[:, None], tl.arange(0, 3)[None, :], 5, 3, 2)
        return i * 3 + j

    walk = np.concatenate([counting(5, 3)[row : row + 2].T.ravel() for row in (0, 2, 4)])
    check(device, order, [], walk.reshape(5, 3))


@pytest.mark.parametrize("index", [5, -1, 2**32])
def test_gather_cannot_reach_padding_or_wrap(index):
    @triton.jit
    def kernel(data):
        tl.store(data + tl.arange(0, 1), tl.gather(tl.arange(0, 5), tl.load(data)[None], 0))

    with pytest.raises(tegula.KernelFault, match=f"index {index} for an axis of size 5"):
        kernel[(1,)](np.int64([index]))
