"""Attention that never stores its scores, and its gradients.

Tensors are dense, of the shape (batch, heads, length, head size). Scores are kept in units of
log 2, so that each weight costs one `exp2`. With `causal`, query i sees the keys up to i.
"""

import triton
import triton.language as tl
from example_support import compare, random

LOG2_E = tl.constexpr(1.4426950408889634)


def configs(*settings):
    return [
        triton.Config({"BLOCK_M": m, "BLOCK_N": n}, num_warps=warps, num_stages=stages)
        for m, n, warps, stages in settings
    ]


# BLOCK_M counts queries, and BLOCK_N keys.
FORWARD_CONFIGS = configs(
    (128, 64, 8, 3), (128, 128, 8, 2), (128, 128, 8, 3), (128, 64, 4, 3), (64, 64, 4, 3),
    (64, 128, 4, 2),
)  # fmt: skip
KEY_CONFIGS = configs((64, 128, 8, 2), (64, 128, 8, 3), (32, 128, 8, 3), (64, 64, 4, 2))
QUERY_CONFIGS = configs((128, 64, 8, 2), (128, 64, 8, 3), (128, 128, 8, 2), (64, 64, 4, 2))
KEY = ["queries", "keys", "HEAD", "CAUSAL"]


@triton.jit
def load_rows(matrix, rows, length, HEAD: tl.constexpr, MASKED: tl.constexpr = True):
    at = matrix + rows[:, None] * HEAD + tl.arange(0, HEAD)[None, :]
    if MASKED:
        values = tl.load(at, mask=rows[:, None] < length, other=0.0)
    else:
        values = tl.load(at)
    return values


@triton.jit
def store_rows(matrix, rows, length, values, HEAD: tl.constexpr):
    at = matrix + rows[:, None] * HEAD + tl.arange(0, HEAD)[None, :]
    tl.store(at, values.to(matrix.dtype.element_ty), mask=rows[:, None] < length)


@triton.jit
def key_ranges(top, keys, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, CAUSAL: tl.constexpr):
    """Where the blocks that all these queries see whole end, and where the rest do."""
    if CAUSAL:
        whole, end = tl.minimum(top, keys), tl.minimum(top + BLOCK_M, keys)
    else:
        whole, end = keys, keys
    return whole // BLOCK_N * BLOCK_N, end


@triton.jit
def hide(scores, rows, columns, keys, CAUSAL: tl.constexpr):
    seen = columns[None, :] < keys
    if CAUSAL:
        seen = seen & (columns[None, :] <= rows[:, None])
    return tl.where(seen, scores, float("-inf"))


@triton.jit
def attend(
    sums, totals, peaks, query, k, v, rows, first, end, keys, scale,
    HEAD: tl.constexpr, BLOCK_N: tl.constexpr, CAUSAL: tl.constexpr, MASKED: tl.constexpr,
):  # fmt: skip
    for start in range(first, end, BLOCK_N):
        columns = start + tl.arange(0, BLOCK_N)
        scores = tl.dot(query, tl.trans(load_rows(k, columns, keys, HEAD, MASKED)))
        if MASKED:
            scores = hide(scores, rows, columns, keys, CAUSAL)
        higher = tl.maximum(peaks, tl.max(scores, axis=1) * scale)
        weights = tl.exp2(scores * scale - higher[:, None])
        decay = tl.exp2(peaks - higher)
        totals = totals * decay + tl.sum(weights, axis=1)
        values = load_rows(v, columns, keys, HEAD, MASKED)
        sums = tl.dot(weights.to(values.dtype), values, sums * decay[:, None])
        peaks = higher
    return sums, totals, peaks


@triton.autotune(FORWARD_CONFIGS, key=KEY)
@triton.jit
def forward_kernel(
    q, k, v, out, log_totals, queries, keys, scale,
    HEAD: tl.constexpr, CAUSAL: tl.constexpr, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr,
):  # fmt: skip
    # The last queries go first, since with `causal` they take longest.
    top = (tl.num_programs(0) - 1 - tl.program_id(0)) * BLOCK_M
    head = tl.program_id(1).to(tl.int64)
    k += head * keys * HEAD
    v += head * keys * HEAD
    rows = top + tl.arange(0, BLOCK_M)
    query = load_rows(q + head * queries * HEAD, rows, queries, HEAD)
    sums = tl.zeros((BLOCK_M, HEAD), dtype=tl.float32)
    totals = tl.zeros((BLOCK_M,), dtype=tl.float32)
    peaks = tl.full((BLOCK_M,), float("-inf"), dtype=tl.float32)
    whole, end = key_ranges(top, keys, BLOCK_M, BLOCK_N, CAUSAL)
    scale *= LOG2_E
    sums, totals, peaks = attend(
        sums, totals, peaks, query, k, v, rows, 0, whole, keys, scale, HEAD, BLOCK_N, CAUSAL, False
    )
    sums, totals, peaks = attend(
        sums, totals, peaks, query, k, v, rows, whole, end, keys, scale, HEAD, BLOCK_N, CAUSAL, True
    )
    totals = tl.where(totals > 0, totals, 1.0)  # with no keys, the result is zero
    store_rows(out + head * queries * HEAD, rows, queries, sums * (1 / totals)[:, None], HEAD)
    tl.store(log_totals + head * queries + rows, peaks + tl.log2(totals), mask=rows < queries)


def forward(q, k, v, out, log_totals, causal=False):
    """Leaves a float32 for each query in `log_totals`, for `backward`."""
    batch, heads, queries, size = q.shape

    def grid(meta):
        return triton.cdiv(queries, meta["BLOCK_M"]), batch * heads

    forward_kernel[grid](q, k, v, out, log_totals, queries, k.shape[2], size**-0.5, size, causal)
    return out


@triton.jit
def projection_kernel(out, d_out, projections, count, HEAD: tl.constexpr, BLOCK: tl.constexpr):
    rows = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    x, y = load_rows(out, rows, count, HEAD), load_rows(d_out, rows, count, HEAD)
    products = x.to(tl.float32) * y.to(tl.float32)
    tl.store(projections + rows, tl.sum(products, axis=1), mask=rows < count)


@triton.jit
def gather_for_keys(
    d_key, d_value, key, value, q, d_out, log_totals, projections, columns, first, end, queries,
    scale, HEAD: tl.constexpr, BLOCK_M: tl.constexpr, DIAGONAL: tl.constexpr,
):  # fmt: skip
    """Works on transposed scores. Queries past the end are zeros, and add nothing."""
    for start in range(first, end, BLOCK_M):
        rows = start + tl.arange(0, BLOCK_M)
        query = load_rows(q, rows, queries, HEAD)
        log_total = tl.load(log_totals + rows, mask=rows < queries, other=0.0)
        weights = tl.exp2(tl.dot(key, tl.trans(query)) * scale - log_total[None, :])
        if DIAGONAL:
            weights = tl.where(columns[:, None] <= rows[None, :], weights, 0.0)
        gradient = load_rows(d_out, rows, queries, HEAD)
        d_value = tl.dot(weights.to(gradient.dtype), gradient, d_value)
        projection = tl.load(projections + rows, mask=rows < queries, other=0.0)
        d_scores = weights * (tl.dot(value, tl.trans(gradient)) - projection[None, :])
        d_key = tl.dot(d_scores.to(query.dtype), query, d_key)
    return d_key, d_value


@triton.autotune(KEY_CONFIGS, key=KEY)
@triton.jit
def key_gradient_kernel(
    q, k, v, d_out, log_totals, projections, d_k, d_v, queries, keys, scale,
    HEAD: tl.constexpr, CAUSAL: tl.constexpr, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr,
):  # fmt: skip
    tl.static_assert(BLOCK_N % BLOCK_M == 0)
    left = tl.program_id(0) * BLOCK_N
    head = tl.program_id(1).to(tl.int64)
    q += head * queries * HEAD
    d_out += head * queries * HEAD
    log_totals += head * queries
    projections += head * queries
    columns = left + tl.arange(0, BLOCK_N)
    key = load_rows(k + head * keys * HEAD, columns, keys, HEAD)
    value = load_rows(v + head * keys * HEAD, columns, keys, HEAD)
    d_key = tl.zeros((BLOCK_N, HEAD), dtype=tl.float32)
    d_value = tl.zeros((BLOCK_N, HEAD), dtype=tl.float32)
    first = 0
    if CAUSAL:
        first = left + BLOCK_N
        d_key, d_value = gather_for_keys(
            d_key, d_value, key, value, q, d_out, log_totals, projections, columns, left, first,
            queries, scale * LOG2_E, HEAD, BLOCK_M, True,
        )  # fmt: skip
    d_key, d_value = gather_for_keys(
        d_key, d_value, key, value, q, d_out, log_totals, projections, columns, first, queries,
        queries, scale * LOG2_E, HEAD, BLOCK_M, False,
    )  # fmt: skip
    store_rows(d_k + head * keys * HEAD, columns, keys, d_key * scale, HEAD)
    store_rows(d_v + head * keys * HEAD, columns, keys, d_value, HEAD)


@triton.jit
def gather_for_queries(
    d_query, query, gradient, log_total, projection, k, v, rows, first, end, keys, scale,
    HEAD: tl.constexpr, BLOCK_N: tl.constexpr, CAUSAL: tl.constexpr, MASKED: tl.constexpr,
):  # fmt: skip
    for start in range(first, end, BLOCK_N):
        columns = start + tl.arange(0, BLOCK_N)
        key = load_rows(k, columns, keys, HEAD, MASKED)
        value = load_rows(v, columns, keys, HEAD, MASKED)
        scores = tl.dot(query, tl.trans(key))
        if MASKED:
            scores = hide(scores, rows, columns, keys, CAUSAL)
        weights = tl.exp2(scores * scale - log_total[:, None])
        d_scores = weights * (tl.dot(gradient, tl.trans(value)) - projection[:, None])
        d_query = tl.dot(d_scores.to(key.dtype), key, d_query)
    return d_query


@triton.autotune(QUERY_CONFIGS, key=KEY)
@triton.jit
def query_gradient_kernel(
    q, k, v, d_out, log_totals, projections, d_q, queries, keys, scale,
    HEAD: tl.constexpr, CAUSAL: tl.constexpr, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr,
):  # fmt: skip
    top = (tl.num_programs(0) - 1 - tl.program_id(0)) * BLOCK_M
    head = tl.program_id(1).to(tl.int64)
    k += head * keys * HEAD
    v += head * keys * HEAD
    rows = top + tl.arange(0, BLOCK_M)
    query = load_rows(q + head * queries * HEAD, rows, queries, HEAD)
    gradient = load_rows(d_out + head * queries * HEAD, rows, queries, HEAD)
    log_total = tl.load(log_totals + head * queries + rows, mask=rows < queries, other=0.0)
    projection = tl.load(projections + head * queries + rows, mask=rows < queries, other=0.0)
    d_query = tl.zeros((BLOCK_M, HEAD), dtype=tl.float32)
    whole, end = key_ranges(top, keys, BLOCK_M, BLOCK_N, CAUSAL)
    d_query = gather_for_queries(
        d_query, query, gradient, log_total, projection, k, v, rows, 0, whole, keys,
        scale * LOG2_E, HEAD, BLOCK_N, CAUSAL, False,
    )  # fmt: skip
    d_query = gather_for_queries(
        d_query, query, gradient, log_total, projection, k, v, rows, whole, end, keys,
        scale * LOG2_E, HEAD, BLOCK_N, CAUSAL, True,
    )  # fmt: skip
    store_rows(d_q + head * queries * HEAD, rows, queries, d_query * scale, HEAD)


def backward(q, k, v, out, log_totals, d_out, d_q, d_k, d_v, projections, causal=False):
    """`projections` is scratch like `log_totals`."""
    (batch, heads, queries, size), keys = q.shape, k.shape[2]
    count = batch * heads * queries
    projection_kernel[(triton.cdiv(count, 64),)](out, d_out, projections, count, size, BLOCK=64)
    inputs, sizes = (q, k, v, d_out, log_totals, projections), (queries, keys, size**-0.5, size)
    key_gradient_kernel[lambda meta: (triton.cdiv(keys, meta["BLOCK_N"]), batch * heads)](
        *inputs, d_k, d_v, *sizes, causal
    )
    query_gradient_kernel[lambda meta: (triton.cdiv(queries, meta["BLOCK_M"]), batch * heads)](
        *inputs, d_q, *sizes, causal
    )
    return d_q, d_k, d_v


if __name__ == "__main__":
    import torch

    q, k, v, d_out, out, *gradients = random(8, 1, 2, 200, 64)
    log_totals, projections = random(2, 1, 2, 200, dtype="float32")
    inputs = [each.float().requires_grad_() for each in (q, k, v)]
    expected = torch.nn.functional.scaled_dot_product_attention(*inputs, is_causal=True)
    expected.backward(d_out.float())
    compare("forward", forward(q, k, v, out, log_totals, causal=True), expected.data)
    backward(q, k, v, out, log_totals, d_out, *gradients, projections, causal=True)
    for name, gradient, each in zip(("d_q", "d_k", "d_v"), gradients, inputs, strict=True):
        compare(name, gradient, each.grad)
