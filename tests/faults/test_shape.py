"""A copy of 4 by 3 elements into 2 by 3 does not compile, and so meets no device."""

import numpy as np
import pytest

import tegula
import tegula.triton.language as tl
from one_block import run
from tegula import cute, triton

COPIES = {
    "autovec_copy": cute.autovec_copy,
    "basic_copy": cute.basic_copy,
    "an atom": lambda source, out: cute.copy(
        cute.make_copy_atom(cute.nvgpu.CopyUniversalOp(), cute.Float64), source, out
    ),
    "load and store": lambda source, out: out.store(source.load()),
}


@pytest.mark.parametrize("copy", COPIES.values(), ids=COPIES)
def test_cute_refuses_it(copy):
    with pytest.raises(tegula.CompileError, match=r"\(4,3\).*\(2,3\)|12.* 6"):
        run(lambda source, out: copy(source, out), np.ones((4, 3)), np.zeros((2, 3)))


def test_triton_refuses_it():
    @triton.jit
    def kernel(source, out):
        values = tl.load(source + tl.arange(0, 4)[:, None] * 3 + tl.arange(0, 3))
        tl.store(out + tl.arange(0, 2)[:, None] * 3 + tl.arange(0, 3), values)

    with pytest.raises(tegula.CompileError, match=r"\[2, 3\].*\[4, 3\]|\[4, 3\].*\[2, 3\]"):
        kernel[(1,)](np.ones((4, 3)), np.zeros((2, 3)))


def test_cpp_refuses_it(cpp_errors):
    assert "of (4,3):(1,4) and (2,3):(1,2): the sizes 12 and 6 differ" in cpp_errors
