"""A tile that has moved has the addresses and the mask of one that started there.

Tiles of 8 rows and 64 columns move through a matrix of pitch 1000. Only C++ has tile iterators: the
others move a view, or a block pointer.
"""

import numpy as np

import tegula.triton.language as tl
from faults.launching import launch, zeros
from one_block import counting
from tegula import cute, triton

# In rows and columns of tiles.
WALKS = ((1, 1),), ((0, 1), (1, 1)), ((1, 0), (1, 1))
STARTS = [8064, 8128, 16064]
# The first column of the tile at (1, 1), of whose rows 8 to 15 the matrix has those below 12.
EDGE = [8064, 9064, 10064, 11064, 0, 0, 0, 0]


def test_cute_moves_a_view_diagonally(device):
    def moved(tensor, walk):
        for down, across in walk:
            tensor = cute.domain_offset((8 * down, 64 * across), tensor)
        return cute.local_tile(tensor, (8, 64), (0, 0))

    def body(matrix, starts, edge, rows):
        for i, walk in enumerate(WALKS):
            starts[i] = moved(matrix, walk)[0]
        places = moved(cute.make_identity_tensor((rows, 256)), WALKS[0])
        for row in range(8):
            if cute.elem_less(places[row, 0], (rows, 256)):
                edge[row] = moved(matrix, WALKS[0])[row, 0]

    starts, edge = zeros(device, 3), zeros(device, 8)
    launch(body, device.array(counting(24, 1000)), starts, edge, 12)
    assert (device.numpy(starts).tolist(), device.numpy(edge).tolist()) == (STARTS, EDGE)


def test_triton_moves_a_block_pointer_diagonally(device):
    @triton.jit
    def kernel(matrix, out, rows, WALK: tl.constexpr):
        tile = tl.make_block_ptr(matrix, [rows, 256], [1000, 1], [0, 0], [8, 64], [1, 0])
        for down, across in WALK:
            tile = tl.advance(tile, [8 * down, 64 * across])
        values = tl.load(tile, boundary_check=(0, 1), padding_option="zero")
        tl.store(out + tl.arange(0, 8), values[:, 0])

    def first_column(rows, walk):
        out = device.array(np.full(8, -1, np.int32))
        kernel[(1,)](device.array(counting(rows, 1000)), out, rows, walk)
        return device.numpy(out).tolist()

    assert [first_column(24, walk)[0] for walk in WALKS] == STARTS
    assert first_column(12, WALKS[0]) == EDGE


def test_cpp_moves_an_iterator_across_its_advance_axis(cpp):
    # Each row of the tile takes two accesses. Last comes a zigzag through 19 by 200 elements.
    assert cpp("iterator") == ["8064 8128", "1" * 8 + "0" * 8, "8064 16064", str(19 * 200)]
