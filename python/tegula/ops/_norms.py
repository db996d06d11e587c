"""Layer and RMS normalisation over the last axis, and their derivatives.

The two differ only in whether a row's mean is subtracted first, so they share their kernels.
"""

import math
import numbers
from collections.abc import Sequence
from typing import Any

from .. import cute
from ..cute import arch
from ._autograd import differentiable
from ._launch import launch
from ._operands import FLOATS, Operand, allocate, refuse, result
from ._rows import Tuning, float_rows, schedule
from ._team import ColumnSums, Plan, Reader, Row, Team, dot, total
from ._team_reducer import Parts

_NARROW = Tuning(threads=256, held=32, chunk=8)
_WIDE = (
    Tuning(threads=256, held=64, blocks=16, stages=1, registers=48),
    Tuning(threads=512, held=128, blocks=16, stages=1),
    Tuning(threads=512, held=0, blocks=8, chunk=32),
)
# Several rows for a team spare it the reading of its weights and biases for each. That matters most
# in peeled rows, whose vectors do not line up with those of the weights.
RMS_FORWARD = (
    _NARROW,
    Tuning(threads=256, held=64, stages=1, registers=48),
    Tuning(threads=128, held=64, blocks=16, stages=2, turns=8, registers=128, peeled=True),
    *_WIDE,
)
LAYER_FORWARD = (
    Tuning(threads=128, held=32, blocks=2, stages=2, turns=8, registers=80, peeled=True),
    Tuning(threads=128, held=64, blocks=16, stages=2, turns=8, registers=128, peeled=True),
    _NARROW,
    Tuning(threads=256, held=64, stages=1, registers=48),
    Tuning(threads=128, held=32, blocks=4, stages=2, turns=4, registers=80),
    Tuning(threads=64, held=64, blocks=8, stages=2, turns=3, registers=128, keeps=True),
    Tuning(threads=128, held=64, blocks=16, stages=2, turns=4, registers=128, keeps=True),
    *_WIDE,
)
_STREAMED = Tuning(threads=512, held=0, blocks=8, turns=0, registers=128)
RMS_BACKWARD = (
    Tuning(threads=512, held=16, stages=2, turns=0, registers=128),
    Tuning(threads=256, held=32, blocks=4, stages=3, turns=0, registers=255),
    Tuning(threads=512, held=32, blocks=16, stages=2, turns=0, registers=128),
    _STREAMED,
)
LAYER_BACKWARD = (
    Tuning(threads=256, held=16, stages=2, turns=0, registers=128),
    Tuning(threads=256, held=32, blocks=16, stages=3, turns=0, registers=255),
    _STREAMED,
)
_SMALL_BYTES = 2**20  # Partial sums may always take this much, so that few rows still run at once.
_SUM_THREADS = 512
_LARGEST_EPS = 3.4e38


def rms_norm(x: Any, weight: Any = None, eps: float = 1e-5, *, out: Any = None) -> Any:
    """`x / sqrt(mean(x**2) + eps) * weight` along the last axis, computed in float32."""
    return differentiable(forward, backward, out, x, weight, None, eps, False)


def layer_norm(
    x: Any, weight: Any = None, bias: Any = None, eps: float = 1e-5, *, out: Any = None
) -> Any:
    """`(x - mean(x)) / sqrt(var(x) + eps) * weight + bias` along the last axis, in float32."""
    return differentiable(forward, backward, out, x, weight, bias, eps, True)


def _parameter(name: str, tensor: Any, x: Operand) -> Operand | None:
    if tensor is None:
        return None
    operand = Operand(name, tensor)
    operand.require_type([dtype for dtype in FLOATS if dtype in (x.dtype, cute.Float32)])
    operand.require_beside(x)
    operand.require_shape(x.shape[-1:])
    return operand


def forward(
    out: Any, x: Any, weight: Any, bias: Any, eps: Any, centres: bool
) -> tuple[Any, Sequence[Any]]:
    source = float_rows("x", x)
    parameters = [_parameter("weight", weight, source), _parameter("bias", bias, source)]
    if not isinstance(eps, numbers.Real) or not 0 <= float(eps) <= _LARGEST_EPS:
        refuse(f"`eps` must be a number that is not negative and fits float32, not {eps!r}")
    target = result(out, source.shape, source)
    target.require_apart(source, *parameters)
    if not source.is_empty:
        teams = schedule(
            LAYER_FORWARD if centres else RMS_FORWARD, [source], parameters, outputs=[target]
        )
        teams.launch(norm_kernel, [source, target], [], parameters, [float(eps)], (centres,))
    return target.tensor, [x, weight, bias, float(eps), centres]


def backward(
    gradient: Any, needed: Sequence[bool], x: Any, weight: Any, bias: Any, eps: float, centres: bool
) -> Sequence[Any]:
    source, slopes = Operand("x", x), Operand("gradient", gradient)
    gains, shifts = _parameter("weight", weight, source), _parameter("bias", bias, source)
    width, dx = source.shape[-1], allocate(source.shape, source)
    sums = [
        allocate((width,), each) if each and wanted else None
        for each, wanted in zip((gains, shifts), needed[1:3], strict=True)
    ]
    if source.is_empty:
        for each in filter(None, sums):
            each.tensor[...] = 0
    else:
        # Each team adds up its own rows. Those partial sums get a twelfth of the memory of `dx`.
        budget = max(math.prod(source.shape) * source.dtype.bytes // 12, _SMALL_BYTES)
        most = max(budget // (4 * width * sum(map(bool, sums))), 1) if any(sums) else None
        tunings = LAYER_BACKWARD if centres else RMS_BACKWARD
        teams = schedule(tunings, [source, slopes], [gains], most_teams=most, outputs=[dx])
        partial = [each and allocate((teams.teams, width), source, "float32") for each in sums]
        matrices = [source, slopes, dx]
        teams.launch(norm_backward_kernel, matrices, [], [gains, *partial], [eps], (centres,))
        depth = min(1 << (teams.teams // 8).bit_length(), 64)
        pairs = [[*pair] for pair in zip(partial, sums, strict=True) if pair[0]]
        if pairs:
            launch(_sum_columns, source.device, (depth,), pairs)
    return [dx.tensor, *(each and each.tensor for each in sums)]


def _deviations(row: Row, source: Reader, chunk: Any, centre: Any) -> cute.TensorSSA:
    """A chunk's values less `centre`, if there is one. Beyond the row's end they are 0."""
    values = row.load(source, chunk)
    return values if centre is None else values - cute.where(row.inside(chunk), centre, 0.0)


def _count(row: Row, chunk: Any) -> Any:
    return total(row.inside(chunk).to(cute.Float32))


def _average(mass: Any, count: Any) -> Any:
    return mass * arch.rcp_approx(arch.fmax(count, 1.0))


def _moments(team: Team, row: Row, source: Reader) -> Sequence[Any]:
    """A centre close to a row's mean, and the sums of its deviations from that and their squares.

    Each thread starts from a centre of its own, so that the team needs only one exchange.
    """
    # A centre far from the mean would cancel some bits of the variance. 16-bit results can spare
    # those, so the first chunk will do.
    mass = count = cute.Float32(0)
    chunks = team.chunks()
    for chunk in chunks if source.tensor.element_type.width > 16 else [0]:
        mass, count = mass + total(row.load(source, chunk)), count + _count(row, chunk)
    centre = _average(mass, count)
    count = excess = squares = cute.Float32(0)
    for chunk in team.chunks():
        values = _deviations(row, source, chunk, centre)
        count += _count(row, chunk)
        excess, squares = excess + total(values), squares + dot(values, values)
    return row.merge(_merge_moments, count, centre, excess, squares)[1:]


def _merge_moments(parts: Parts, count: Any, centre: Any, excess: Any, squares: Any) -> Any:
    whole = parts.sum(count)
    middle = _average(parts.sum(count * centre + excess), whole)
    shift = centre - middle
    moved = excess + count * shift
    return whole, middle, parts.sum(moved), parts.sum(squares + shift * (excess + moved))


class Normaliser:
    """Made from a row's `_moments`. For RMS normalisation there is no centre."""

    def __init__(self, team: Team, eps: Any, centre: Any, excess: Any, squares: Any) -> None:
        width = cute.Float32(team.width)
        variance, self._mean = squares * (1.0 / width), None
        if centre is not None:
            self.offset = excess / width  # of the mean from the centre
            variance = arch.fmax(variance - self.offset * self.offset, 0.0, nan=True)
            # In a row of close values, what rounding takes from the mean matters.
            self._mean = centre + self.offset
            self._lost = self.offset - (self._mean - centre)
        self.scale = cute.math.rsqrt(variance + eps)

    def apply(self, values: cute.TensorSSA) -> cute.TensorSSA:
        if self._mean is None:
            return values * self.scale
        return (values - self._mean) * self.scale - self._lost * self.scale


@cute.kernel
def norm_kernel(
    plan: Plan, x: cute.Tensor, y: cute.Tensor, weight: Any, bias: Any, eps: Any, centres: bool
) -> None:
    team = Team(plan, x)
    source = team.reader(x)
    gains, shifts = (None if each is None else team.reader(each) for each in (weight, bias))
    for turn in team.turns():
        row = team.begin(turn)
        if centres:
            normaliser = Normaliser(team, eps, *_moments(team, row, source))
        else:
            squares = cute.Float32(0)
            for chunk in team.chunks():
                values = row.load(source, chunk)
                squares += dot(values, values)
            normaliser = Normaliser(team, eps, None, None, row.sum(squares))
        for chunk in team.chunks():
            values = normaliser.apply(row.load(source, chunk))
            if gains:
                values *= row.load(gains, chunk)
            if shifts:
                values += row.load(shifts, chunk)
            row.store(y, chunk, values)


@cute.kernel
def norm_backward_kernel(
    plan: Plan,
    x: cute.Tensor,
    dy: cute.Tensor,
    dx: cute.Tensor,
    weight: Any,
    dweight: Any,
    dbias: Any,
    eps: Any,
    centres: bool,
) -> None:
    """With `n` the normalised row and `g = dy * weight`: dx = (g - mean(g) - n mean(g n)) / sd.

    The row's statistics are computed again, which costs less than waiting for saved ones.
    """
    team = Team(plan, x)
    source, slopes = team.reader(x), team.reader(dy)
    gains = None if weight is None else team.reader(weight)
    weight_sums, bias_sums = (
        None if each is None else ColumnSums(team, each) for each in (dweight, dbias)
    )
    per_column = 1.0 / cute.Float32(team.width)
    for turn in team.turns():
        row = team.begin(turn)
        centre = None
        if centres:
            mass = cute.Float32(0)
            for chunk in team.chunks():
                mass += total(row.load(source, chunk))
            centre = row.sum(mass) * per_column
        excess = squares = along = drift = cute.Float32(0)
        for chunk in team.chunks():
            values, slope = _deviations(row, source, chunk, centre), row.load(slopes, chunk)
            if gains:
                slope *= row.load(gains, chunk)
            excess, squares = excess + total(values), squares + dot(values, values)
            along, drift = along + dot(slope, values), drift + total(slope)
        if centres:
            excess, squares, along, drift = row.sums(excess, squares, along, drift)
        else:
            squares, along = row.sums(squares, along)
        normaliser = Normaliser(team, eps, centre, excess, squares)
        scale = normaliser.scale = normaliser.scale if row.exists else 0.0
        if centres:
            along -= normaliser.offset * drift
        along, drift = along * per_column * scale, drift * per_column
        for chunk in team.chunks():
            normal, slope = normaliser.apply(row.load(source, chunk)), row.load(slopes, chunk)
            if weight_sums:
                weight_sums.add(chunk, slope * normal)
            if bias_sums:
                bias_sums.add(chunk, slope)
            if gains:
                slope *= row.load(gains, chunk)
            if centres:
                slope -= drift
            row.store(dx, chunk, (slope - normal * along) * scale)
    for sums in filter(None, (weight_sums, bias_sums)):
        sums.finish()


@cute.jit
def _sum_columns(depth: cute.Constexpr, pairs: Any) -> None:
    columns = _SUM_THREADS // depth
    blocks = cute.ceil_div(cute.size(pairs[0][1]), columns)
    column_sum_kernel(pairs, columns, depth).launch([blocks, len(pairs)], [columns, depth])


@cute.kernel
def column_sum_kernel(pairs: Any, columns: int, depth: int) -> None:
    """For each pair of a matrix and a vector, `depth` threads add up a column in a fixed order."""
    (lane, level, _), (block, which, _) = arch.thread_idx(), arch.block_idx()
    column = block * columns + lane
    levels = cute.utils.SmemAllocator().allocate_tensor(cute.Float32, (columns, depth))
    for index, (matrix, out) in enumerate(pairs):
        if index == which:
            mass = cute.Float32(0)
            if column < cute.size(out):
                for row in cute.range(level, matrix.shape[0], depth, unroll=8):
                    mass += matrix[row, column]
            levels[lane, level] = mass
            arch.sync_threads()
            if level == 0 and column < cute.size(out):
                out[column] = total(levels[lane, None].load()).to(out.element_type)
