"""Ranges, chained comparisons and division mean what they mean in Python. C++ is not Python."""

import tegula.triton.language as tl
from faults.launching import launch, zeros
from tegula import cute, triton


def test_cute_counts_down_chains_comparisons_and_floors(device):
    def body(out, step, five, minus_seven):
        total = 0
        for i in range(10, 0, step):
            total += i
        out[0] = total
        out[1] = 2
        if 1 < five < 3:
            out[1] = 1
        out[2], out[3] = minus_seven // 3, minus_seven % 3
        out[4], out[5] = cute.Int32(-7) // 3, cute.Int32(-7) % 3

    out = zeros(device, 6)
    launch(body, out, -2, 5, -7)
    assert device.numpy(out).tolist() == [30, 2, -3, 2, -3, 2]


def test_triton_counts_down_chains_comparisons_and_truncates_as_it_documents(device):
    @triton.jit
    def kernel(out, step, five, minus_seven):
        total = 0
        for i in range(10, 0, step):
            total += i
        tl.store(out, total)
        tl.store(out + 1, 1 if 1 < five < 3 else 2)
        tl.store(out + 2, minus_seven // 3)
        tl.store(out + 3, minus_seven % 3)

    out = zeros(device, 4)
    kernel[(1,)](out, -2, 5, -7)
    assert device.numpy(out).tolist() == [30, 2, -2, -1]
