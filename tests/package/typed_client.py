"""A user's program, which `make package` checks with `mypy --strict` against the installed wheel.

Each `type: ignore` marks a mistake that the package's types must catch: mypy refuses an unused one.
"""

import numpy

import tegula
import tegula.triton.language as tl
from tegula import cute, ops, triton


@triton.jit
def double(x: tl.tensor, count: tl.tensor, BLOCK: tl.constexpr) -> None:
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + at, tl.load(x + at, mask=at < count) * 2, mask=at < count)


@cute.kernel
def clear_kernel(x: cute.Tensor) -> None:
    x[cute.arch.thread_idx()[0]] = 0


@cute.jit
def clear(x: cute.Tensor) -> None:
    clear_kernel(x).launch(grid=1, block=cute.size(x))


def use() -> None:
    x = numpy.ones(100, numpy.float32)
    with tegula.checking(seed=1):
        double[(triton.cdiv(100, 32),)](x, 100, BLOCK=32)
        clear(x)
    ops.softmax(x)


def misuse() -> None:
    tegula.checking(seed="one")  # type: ignore[arg-type]
    ops.attention()  # type: ignore[call-arg]
    cute.make_layout((4, 2), strides=(1, 4))  # type: ignore[call-arg]
    tl.program_id(0, 1)  # type: ignore[call-arg]
