"""Softmax over the last axis, and its derivative."""

import math
from collections.abc import Sequence
from typing import Any

from .. import cute
from ._autograd import differentiable
from ._operands import Operand, allocate, refuse, result
from ._rows import Tuning, float_rows, schedule
from ._team import Plan, Reader, Row, Team, dot, total
from ._team_reducer import Parts

_LOG2_E = math.log2(math.e)
_LOWEST = -3.4028234663852886e38  # the least finite float32

FORWARD = (
    Tuning(threads=128, held=32, chunk=32),
    Tuning(threads=128, held=64, registers=128, chunk=32),
    Tuning(threads=128, held=64, blocks=16, stages=1, registers=48),
    Tuning(threads=512, held=128, blocks=16, stages=1),
    Tuning(threads=512, held=0, blocks=8, chunk=32),
)
BACKWARD = (
    Tuning(threads=512, held=16),
    Tuning(threads=128, held=64, blocks=16, stages=1, registers=48),
    Tuning(threads=256, held=128, blocks=16, stages=1),
    Tuning(threads=1024, held=0, blocks=8, chunk=32),
)


def softmax(x: Any, out: Any = None) -> Any:
    """`exp(x) / sum(exp(x))` along the last axis, computed in float32.

    `x` holds bfloat16, float16 or float32, with any strides. `out` may be `x` itself.
    """
    return differentiable(forward, backward, out, x)


def forward(out: Any, x: Any) -> tuple[Any, Sequence[Any]]:
    source = float_rows("x", x)
    target = result(out, source.shape, source)
    if not target.is_same_view(source) and target.overlaps(source):
        refuse("`out` overlaps `x`, and is not `x` itself")
    if not source.is_empty:
        schedule(FORWARD, [source], outputs=[target]).launch(softmax_kernel, [source, target])
    return target.tensor, [target.tensor]


def backward(gradient: Any, needed: Sequence[bool], y: Any) -> Sequence[Any]:
    inputs = [Operand("y", y), Operand("gradient", gradient)]
    dx = allocate(inputs[0].shape, inputs[0])
    if not dx.is_empty:
        schedule(BACKWARD, inputs, outputs=[dx]).launch(softmax_backward_kernel, [*inputs, dx])
    return [dx.tensor]


def exp_below(values: Any, peak: Any) -> Any:
    # Subtracting first is exact near the peak, and cannot overflow there.
    return cute.math.exp2((values - peak) * _LOG2_E, fastmath=True)


def peak_and_mass(team: Team, row: Row, source: Reader) -> Sequence[Any]:
    """A row's largest value, and its sum of `exp(value - peak)`, in one pass."""
    # The peak stays finite, so that a thread which sees only -inf contributes 0 and not NaN.
    peak, mass = cute.Float32(_LOWEST), cute.Float32(0)
    for chunk in team.chunks():
        values, higher = row.load(source, chunk), row.peak(source, chunk, peak)
        peak, mass = higher, mass * exp_below(peak, higher) + total(exp_below(values, higher))
    return row.merge(_merge_masses, peak, mass)


def _merge_masses(parts: Parts, peak: Any, mass: Any) -> tuple[Any, Any]:
    highest = parts.max(peak)
    return highest, parts.sum(mass * exp_below(peak, highest))


@cute.kernel
def softmax_kernel(plan: Plan, x: cute.Tensor, y: cute.Tensor) -> None:
    team = Team(plan, x)
    source = team.reader(x, fill=-math.inf)
    for turn in team.turns():
        row = team.begin(turn)
        peak, mass = peak_and_mass(team, row, source)
        scale = 1.0 / mass
        for chunk in team.chunks():
            row.store(y, chunk, exp_below(row.load(source, chunk), peak) * scale)


@cute.kernel
def softmax_backward_kernel(plan: Plan, y: cute.Tensor, dy: cute.Tensor, dx: cute.Tensor) -> None:
    team = Team(plan, y)
    shares, slopes = team.reader(y), team.reader(dy)
    for turn in team.turns():
        row = team.begin(turn)
        mean = cute.Float32(0)
        for chunk in team.chunks():
            mean += dot(row.load(shares, chunk), row.load(slopes, chunk))
        mean = row.sum(mean)
        for chunk in team.chunks():
            row.store(dx, chunk, row.load(shares, chunk) * (row.load(slopes, chunk) - mean))
