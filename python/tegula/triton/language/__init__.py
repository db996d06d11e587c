"""The block-level language: the names of `triton.language`."""

from . import (
    core as core,
    extra as extra,
    math as math,
    random as random,
    standard as standard,
    target_info as target_info,
)
from ._casts import cast as cast
from ._constants import const as const, constexpr as constexpr, tuple as tuple
from ._control import (
    condition as condition,
    debug_barrier as debug_barrier,
    num_programs as num_programs,
    program_id as program_id,
    range as range,
    static_range as static_range,
)
from ._debugging import (
    device_assert as device_assert,
    device_print as device_print,
    static_assert as static_assert,
    static_print as static_print,
)
from ._dot import dot as dot, dot_scaled as dot_scaled
from ._elementwise import (
    inline_asm_elementwise as inline_asm_elementwise,
    map_elementwise as map_elementwise,
)
from ._hints import (
    assume as assume,
    max_constancy as max_constancy,
    max_contiguous as max_contiguous,
    multiple_of as multiple_of,
)
from ._memory import (
    atomic_add as atomic_add,
    atomic_and as atomic_and,
    atomic_cas as atomic_cas,
    atomic_max as atomic_max,
    atomic_min as atomic_min,
    atomic_or as atomic_or,
    atomic_xchg as atomic_xchg,
    atomic_xor as atomic_xor,
    load as load,
    store as store,
)
from ._operators import (
    PropagateNan as PropagateNan,
    add as add,
    cdiv as cdiv,
    clamp as clamp,
    maximum as maximum,
    minimum as minimum,
    mul as mul,
    sub as sub,
    where as where,
)
from ._reductions import (
    argmax as argmax,
    argmin as argmin,
    associative_scan as associative_scan,
    cumprod as cumprod,
    cumsum as cumsum,
    histogram as histogram,
    max as max,
    min as min,
    reduce as reduce,
    reduce_or as reduce_or,
    sum as sum,
    xor_sum as xor_sum,
)
from ._shapes import (
    arange as arange,
    broadcast as broadcast,
    broadcast_to as broadcast_to,
    cat as cat,
    expand_dims as expand_dims,
    flip as flip,
    full as full,
    gather as gather,
    interleave as interleave,
    join as join,
    permute as permute,
    ravel as ravel,
    reshape as reshape,
    split as split,
    swizzle2d as swizzle2d,
    trans as trans,
    view as view,
    zeros as zeros,
    zeros_like as zeros_like,
)
from ._sorting import bitonic_merge as bitonic_merge, sort as sort, topk as topk
from ._tensor import TRITON_MAX_TENSOR_NUMEL as TRITON_MAX_TENSOR_NUMEL, tensor as tensor
from ._types import (
    bfloat16 as bfloat16,
    block_type as block_type,
    dtype as dtype,
    float8e4b8 as float8e4b8,
    float8e4b15 as float8e4b15,
    float8e4nv as float8e4nv,
    float8e5 as float8e5,
    float8e5b16 as float8e5b16,
    float16 as float16,
    float32 as float32,
    float64 as float64,
    int1 as int1,
    int8 as int8,
    int16 as int16,
    int32 as int32,
    int64 as int64,
    pi32_t as pi32_t,
    pointer_type as pointer_type,
    uint8 as uint8,
    uint16 as uint16,
    uint32 as uint32,
    uint64 as uint64,
    void as void,
)
from ._windows import (
    advance as advance,
    load_tensor_descriptor as load_tensor_descriptor,
    make_block_ptr as make_block_ptr,
    make_tensor_descriptor as make_tensor_descriptor,
    store_tensor_descriptor as store_tensor_descriptor,
    tensor_descriptor as tensor_descriptor,
)
from .math import (
    abs as abs,
    ceil as ceil,
    cos as cos,
    div_rn as div_rn,
    erf as erf,
    exp as exp,
    exp2 as exp2,
    fdiv as fdiv,
    floor as floor,
    fma as fma,
    log as log,
    log2 as log2,
    rsqrt as rsqrt,
    sigmoid as sigmoid,
    sin as sin,
    softmax as softmax,
    sqrt as sqrt,
    sqrt_rn as sqrt_rn,
    umulhi as umulhi,
)
from .random import (
    pair_uniform_to_normal as pair_uniform_to_normal,
    philox as philox,
    philox_impl as philox_impl,
    rand as rand,
    rand4x as rand4x,
    randint as randint,
    randint4x as randint4x,
    randn as randn,
    randn4x as randn4x,
    uint_to_uniform_float as uint_to_uniform_float,
)
