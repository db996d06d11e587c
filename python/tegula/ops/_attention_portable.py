"""Attention in the block dialect: for any GPU, any strides, and head sizes up to 256.

Going backward, one kernel sums over queries and another over keys, so that each computes the
weights again but neither needs atomics. Scores are in units of log 2.
"""

import math
from typing import Any, NamedTuple

from .. import _native, triton
from ..triton import language
from ._operands import Operand

tl: Any = language  # A type checker cannot follow what tracing makes of blocks and constants.

TILE = 64  # the rows that a program owns
_WIDE_BACKWARD_BYTES = 128 * 1024  # Without this much shared memory, wide heads take half a tile.
_LOG2_E = math.log2(math.e)
_LOWEST = -3.4028234663852886e38  # the least finite float32


class Matrices(NamedTuple):
    """A (batch, head, row, feature) tensor, as a kernel takes it."""

    start: Any
    strides: Any
    rows: Any
    features: Any  # a constant

    @staticmethod
    def of(operand: Operand) -> "Matrices":
        _, _, rows, features = operand.shape
        return Matrices(operand.tensor, operand.strides, rows, tl.constexpr(features))

    @property
    def width(self) -> int:
        """Of a block that holds a row, and that `dot` takes."""
        return max(16, triton.next_power_of_2(self.features))

    def _locate(self, batch: Any, head: Any, rows: Any) -> tuple[Any, Any]:
        columns = tl.arange(0, self.width)[None, :]
        matrix = self.start + batch * self.strides[0] + head * self.strides[1]
        at = matrix + rows[:, None] * self.strides[2] + columns * self.strides[3]
        return at, (rows[:, None] < self.rows) & (columns < self.features)

    def load(self, batch: Any, head: Any, rows: Any) -> Any:
        return tl.load(*self._locate(batch, head, rows), other=0.0)

    def store(self, batch: Any, head: Any, rows: Any, values: Any) -> None:
        at, inside = self._locate(batch, head, rows)
        tl.store(at, values.to(self.start.dtype.element_ty), inside)


def my_tile(length: Any, heads: Any, tile: int) -> tuple[Any, Any, Any]:
    """This program's batch, head and first row."""
    count = tl.cdiv(length, tile)
    matrix = tl.program_id(0) // count
    return matrix // heads, matrix % heads, tl.program_id(0) % count * tile


def hide(scores: Any, queries: Any, keys: Any, key_count: Any, causal: bool) -> Any:
    seen = (keys < key_count) & (keys <= queries) if causal else keys < key_count
    return tl.where(seen, scores, -math.inf)


@triton.jit
def forward_kernel(
    q: Any, k: Any, v: Any, out: Any, log_totals: Any, heads: Any, sharing: Any, scale: Any,
    causal: tl.constexpr, tile: tl.constexpr, step: tl.constexpr,
) -> None:  # fmt: skip
    batch, head, top = my_tile(q.rows, heads, tile)
    rows = top + tl.arange(0, tile)
    queries = q.load(batch, head, rows)
    sums = tl.zeros((tile, v.width), tl.float32)
    totals = tl.zeros((tile,), tl.float32)
    # The peaks stay finite, so that a score of -inf has the weight 0 and not NaN.
    peaks = tl.full((tile,), _LOWEST, tl.float32)
    for left in range(0, min(k.rows, top + tile) if causal else k.rows, step):
        columns = left + tl.arange(0, step)
        keys = k.load(batch, head // sharing, columns)
        scores = tl.dot(queries, keys.T) * (scale * _LOG2_E)
        scores = hide(scores, rows[:, None], columns[None, :], k.rows, causal)
        higher = tl.maximum(peaks, tl.max(scores, axis=1))
        weights, decay = tl.exp2(scores - higher[:, None]), tl.exp2(peaks - higher)
        values = v.load(batch, head // sharing, columns)
        sums = tl.dot(weights.to(values.dtype), values, sums * decay[:, None])
        peaks, totals = higher, totals * decay + tl.sum(weights, axis=1)
    # A query that sees nothing gives zeros, and going backward its weights are zeros too.
    out.store(batch, head, rows, sums * tl.where(totals == 0, 0.0, 1 / totals)[:, None])
    logarithms = tl.where(totals == 0, math.inf, peaks + tl.log2(totals))
    tl.store(log_totals + (batch * heads + head) * q.rows + rows, logarithms, rows < q.rows)


@triton.jit
def statistics_kernel(
    out: Any, d_out: Any, log_totals: Any, statistics: Any, sums: Any, heads: Any, padded: Any,
    tile: tl.constexpr,
) -> None:  # fmt: skip
    batch, head, top = my_tile(padded, heads, tile)
    rows, matrix = top + tl.arange(0, tile), batch * heads + head
    products = out.load(batch, head, rows).to(tl.float32) * d_out.load(batch, head, rows)
    logarithms = tl.load(log_totals + matrix * out.rows + rows, rows < out.rows, math.inf)
    tl.store(statistics + 2 * matrix * padded + rows, logarithms)
    tl.store(statistics + (2 * matrix + 1) * padded + rows, tl.sum(products, axis=1))
    if sums is not None:
        tl.store(sums + (matrix * padded + top) * out.width + tl.arange(0, tile * out.width), 0.0)


def load_statistics(statistics: Any, matrix: Any, rows: Any, padded: Any) -> tuple[Any, Any]:
    at = statistics + 2 * matrix * padded + rows
    return tl.load(at), tl.load(at + padded)


@triton.jit
def key_gradient_kernel(
    q: Any, k: Any, v: Any, d_out: Any, d_k: Any, d_v: Any, statistics: Any, padded: Any,
    heads: Any, sharing: Any, scale: Any,
    causal: tl.constexpr, tile: tl.constexpr, step: tl.constexpr,
) -> None:  # fmt: skip
    """Works on transposed scores, with a row for each key."""
    batch, key_head, top = my_tile(k.rows, heads // sharing, tile)
    rows = top + tl.arange(0, tile)
    keys, values = k.load(batch, key_head, rows), v.load(batch, key_head, rows)
    d_keys, d_values = tl.zeros(keys.shape, tl.float32), tl.zeros(values.shape, tl.float32)
    for head in range(key_head * sharing, (key_head + 1) * sharing):
        for left in range(top if causal else 0, q.rows, step):
            columns = left + tl.arange(0, step)
            queries, slopes = q.load(batch, head, columns), d_out.load(batch, head, columns)
            logs, projections = load_statistics(statistics, batch * heads + head, columns, padded)
            scores = tl.dot(keys, queries.T) * (scale * _LOG2_E) - logs[None, :]
            weights = tl.exp2(hide(scores, columns[None, :], rows[:, None], k.rows, causal))
            d_values = tl.dot(weights.to(slopes.dtype), slopes, d_values)
            d_scores = weights * (tl.dot(values, slopes.T) - projections[None, :])
            d_keys = tl.dot(d_scores.to(queries.dtype), queries, d_keys)
    d_k.store(batch, key_head, rows, d_keys * scale)
    d_v.store(batch, key_head, rows, d_values)


@triton.jit
def query_gradient_kernel(
    q: Any, k: Any, v: Any, d_out: Any, d_q: Any, statistics: Any, padded: Any,
    heads: Any, sharing: Any, scale: Any,
    causal: tl.constexpr, tile: tl.constexpr, step: tl.constexpr,
) -> None:  # fmt: skip
    batch, head, top = my_tile(q.rows, heads, tile)
    rows = top + tl.arange(0, tile)
    queries, slopes = q.load(batch, head, rows), d_out.load(batch, head, rows)
    logs, projections = load_statistics(statistics, batch * heads + head, rows, padded)
    d_queries = tl.zeros(queries.shape, tl.float32)
    for left in range(0, min(k.rows, top + tile) if causal else k.rows, step):
        columns = left + tl.arange(0, step)
        keys, values = (each.load(batch, head // sharing, columns) for each in (k, v))
        scores = tl.dot(queries, keys.T) * (scale * _LOG2_E) - logs[:, None]
        weights = tl.exp2(hide(scores, rows[:, None], columns[None, :], k.rows, causal))
        d_scores = weights * (tl.dot(slopes, values.T) - projections[:, None])
        d_queries = tl.dot(d_scores.to(keys.dtype), keys, d_queries)
    d_q.store(batch, head, rows, d_queries * scale)


def _grid(operand: Operand, tile: int) -> tuple[int]:
    batches, heads, rows, _ = operand.shape
    return (batches * heads * triton.cdiv(rows, tile),)


def _run(
    kernel: Any, owned: Operand, operands: Any, others: Any, scale: float, causal: bool
) -> None:
    q, k, v = operands[:3]
    is_wide = max(q.shape[3], v.shape[3]) > 128
    is_cramped = _native.shared_capacity_of(q.device) < _WIDE_BACKWARD_BYTES
    tile = TILE // 2 if is_wide and is_cramped and kernel is not forward_kernel else TILE
    sizes = q.shape[1], q.shape[1] // k.shape[1], scale, causal, tile, 32 if is_wide else 64
    matrices = map(Matrices.of, operands)
    options = {"num_warps": 8, "num_stages": 1} if is_wide else {"num_warps": 4, "num_stages": 2}
    kernel[_grid(owned, tile)](*matrices, *others, *sizes, **options)


def attend(inputs: Any, out: Operand, log_totals: Operand, scale: float, causal: bool) -> None:
    _run(forward_kernel, out, [*inputs, out], [log_totals.tensor], scale, causal)


def prepare(
    out: Operand, d_out: Operand, log_totals: Operand, statistics: Operand, sums: Operand | None
) -> None:
    """Fills `statistics`, (batch, head, 2, query), and clears `sums`.

    A query's statistics are its log total, and its projection: the dot product of its rows of `out`
    and `d_out`. There are whole tiles of them, and queries past the end get the weights 0.
    """
    batches, heads, _, padded = statistics.shape
    tensors = log_totals.tensor, statistics.tensor, sums and sums.tensor
    statistics_kernel[(batches * heads * padded // TILE,)](
        Matrices.of(out), Matrices.of(d_out), *tensors, heads, padded, TILE, num_warps=8
    )


def differentiate(
    inputs: Any, gradients: Any, statistics: Operand, scale: float, causal: bool
) -> None:
    d_q, d_k, d_v = gradients
    others = statistics.tensor, statistics.shape[3]
    _run(key_gradient_kernel, d_k, [*inputs, d_k, d_v], others, scale, causal)
    _run(query_gradient_kernel, d_q, [*inputs, d_q], others, scale, causal)
