"""The block-level language: the names of `triton.language`."""

# ruff: noqa: F401
from . import core, extra, math, random, standard, target_info
from ._casts import cast
from ._constants import const, constexpr, tuple
from ._control import condition, debug_barrier, num_programs, program_id, range, static_range
from ._debugging import device_assert, device_print, static_assert, static_print
from ._dot import dot, dot_scaled
from ._elementwise import inline_asm_elementwise, map_elementwise
from ._hints import assume, max_constancy, max_contiguous, multiple_of
from ._memory import (
    atomic_add,
    atomic_and,
    atomic_cas,
    atomic_max,
    atomic_min,
    atomic_or,
    atomic_xchg,
    atomic_xor,
    load,
    store,
)
from ._missing import missing as _missing
from ._operators import PropagateNan, add, cdiv, clamp, maximum, minimum, mul, sub, where
from ._reductions import (
    argmax,
    argmin,
    associative_scan,
    cumprod,
    cumsum,
    histogram,
    max,
    min,
    reduce,
    reduce_or,
    sum,
    xor_sum,
)
from ._shapes import (
    arange,
    broadcast,
    broadcast_to,
    cat,
    expand_dims,
    flip,
    full,
    gather,
    interleave,
    join,
    permute,
    ravel,
    reshape,
    split,
    swizzle2d,
    trans,
    view,
    zeros,
    zeros_like,
)
from ._sorting import bitonic_merge, sort, topk
from ._tensor import TRITON_MAX_TENSOR_NUMEL, tensor
from ._types import (
    bfloat16,
    block_type,
    dtype,
    float8e4b8,
    float8e4b15,
    float8e4nv,
    float8e5,
    float8e5b16,
    float16,
    float32,
    float64,
    int1,
    int8,
    int16,
    int32,
    int64,
    pi32_t,
    pointer_type,
    uint8,
    uint16,
    uint32,
    uint64,
    void,
)
from ._windows import (
    advance,
    load_tensor_descriptor,
    make_block_ptr,
    make_tensor_descriptor,
    store_tensor_descriptor,
    tensor_descriptor,
)
from .math import (
    abs,
    ceil,
    cos,
    div_rn,
    erf,
    exp,
    exp2,
    fdiv,
    floor,
    fma,
    log,
    log2,
    rsqrt,
    sigmoid,
    sin,
    softmax,
    sqrt,
    sqrt_rn,
    umulhi,
)
from .random import (
    pair_uniform_to_normal,
    philox,
    philox_impl,
    rand,
    rand4x,
    randint,
    randint4x,
    randn,
    randn4x,
    uint_to_uniform_float,
)


def __getattr__(name: str) -> object:
    raise _missing(name, globals())
