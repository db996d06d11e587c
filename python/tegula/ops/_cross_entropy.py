"""The cross-entropy loss of rows of logits, and its derivative."""

import math
import numbers
from collections.abc import Sequence
from typing import Any

from .. import cute
from ._autograd import differentiable
from ._operands import Operand, allocate, refuse
from ._rows import Tuning, float_rows, schedule
from ._softmax import exp_below, peak_and_mass
from ._team import Plan, Team, total

FORWARD = (
    Tuning(threads=64, held=32, chunk=32, registers=48, block=128),
    Tuning(threads=256, held=64, blocks=16, stages=1, registers=48, chunk=32),
    Tuning(threads=256, held=0, blocks=8, chunk=32),
)
BACKWARD = (
    Tuning(threads=128, held=32, blocks=64, chunk=32, peeled=True),
    Tuning(threads=256, held=16, blocks=64, registers=40),
    Tuning(threads=256, held=0, blocks=64, chunk=32),
)
_TOTAL = (Tuning(threads=1024, held=0, blocks=16, chunk=32),)
_REDUCTIONS = "mean", "sum", "none"


def cross_entropy(
    logits: Any, target: Any, *, reduction: str = "mean", ignore_index: int = -100
) -> Any:
    """`-log(softmax(logits))[target]` as float32, with the classes along the last axis.

    `target` holds an int32 or int64 class for each row. A row whose class is `ignore_index` does
    not count, and any other class outside the row gives NaN. `reduction` is "mean", "sum" or
    "none".
    """
    return differentiable(forward, backward, None, logits, target, reduction, ignore_index)


def forward(
    out: None, logits: Any, target: Any, reduction: str, ignored: Any
) -> tuple[Any, Sequence[Any]]:
    scores, labels = float_rows("logits", logits), Operand("target", target)
    labels.require_type([cute.Int32, cute.Int64])
    labels.require_beside(scores)
    labels.require_shape(scores.shape[:-1])
    if not isinstance(reduction, str) or reduction not in _REDUCTIONS:
        refuse(f"`reduction` must be 'mean', 'sum' or 'none', not {reduction!r}")
    if not isinstance(ignored, numbers.Integral) or not -(2**63) <= int(ignored) < 2**63:
        refuse(f"`ignore_index` must be an integer of 64 bits, not {ignored!r}")
    if scores.is_empty and not labels.is_empty:
        refuse(f"`logits` has the shape {scores.shape}, and so no classes")
    losses, peaks, masses = (allocate(labels.shape, scores, "float32") for _ in range(3))
    counted = None if reduction == "none" else allocate(labels.shape, scores, "float32")
    if not labels.is_empty:
        teams = schedule(FORWARD, [scores])
        per_row = labels, losses, counted, peaks, masses
        teams.launch(cross_entropy_kernel, [scores], per_row, others=[int(ignored)])
    loss, count = _reduce(losses, counted, reduction) if counted else (losses, None)
    saved = logits, target, peaks.tensor, masses.tensor, count and count.tensor, int(ignored)
    return loss.tensor, saved


def _reduce(losses: Operand, counted: Operand, reduction: str) -> tuple[Operand, Operand | None]:
    """The whole loss and, for a mean, the number that it was divided by."""
    loss, count = allocate((), losses), allocate((), losses) if reduction == "mean" else None
    if losses.is_empty:
        loss.tensor[...] = math.nan if count else 0
    else:
        lines = [Operand("losses", each.tensor.reshape(-1)) for each in (losses, counted)]
        schedule(_TOTAL, lines).launch(total_loss_kernel, lines, others=[loss, count])
    return loss, count


def backward(
    gradient: Any,
    needed: Sequence[bool],
    logits: Any,
    target: Any,
    peaks: Any,
    masses: Any,
    count: Any,
    ignored: int,
) -> Sequence[Any]:
    scores = Operand("logits", logits)
    slopes = allocate(scores.shape, scores)
    if not scores.is_empty:
        per_row = [Operand("saved", each) for each in (target, peaks, masses, gradient)]
        others = [None if count is None else Operand("count", count), ignored]
        teams = schedule(BACKWARD, [scores], reduces=False, outputs=[slopes])
        teams.launch(cross_entropy_backward_kernel, [scores, slopes], per_row, others=others)
    return [slopes.tensor]


@cute.kernel
def cross_entropy_kernel(
    plan: Plan,
    logits: cute.Tensor,
    target: cute.Tensor,
    losses: cute.Tensor,
    counted: Any,
    peaks: cute.Tensor,
    masses: cute.Tensor,
    ignored: Any,
) -> None:
    team = Team(plan, logits)
    source = team.reader(logits, fill=-math.inf)
    for turn in team.turns():
        row = team.begin(turn)
        cute.arch.sync_warp()  # Else the assembler may await the label before it asks for the row.
        label = target[row.index] if row.is_mine else -1
        chosen = logits[row.index, label] if 0 <= label < team.width else logits.dtype(math.nan)
        peak, mass = peak_and_mass(team, row, source)
        if row.is_mine:
            counts = label != ignored
            losses[row.index] = peak - chosen + cute.math.log(mass) if counts else 0.0
            peaks[row.index], masses[row.index] = peak, mass
            if counted is not None:
                counted[row.index] = float(counts)


@cute.kernel
def total_loss_kernel(
    plan: Plan, losses: cute.Tensor, counted: cute.Tensor, loss: cute.Tensor, count: Any
) -> None:
    team = Team(plan, losses)
    terms, ones = team.reader(losses), team.reader(counted)
    for turn in team.turns():
        row = team.begin(turn)
        mass = number = cute.Float32(0)
        for chunk in team.chunks():
            mass += total(row.load(terms, chunk))
            number += total(row.load(ones, chunk))
        mass, number = row.sums(mass, number)
        if row.is_mine:
            if count is None:
                loss[0] = mass
            else:
                loss[0], count[0] = mass / number, number


@cute.kernel
def cross_entropy_backward_kernel(
    plan: Plan,
    logits: cute.Tensor,
    dlogits: cute.Tensor,
    target: cute.Tensor,
    peaks: cute.Tensor,
    masses: cute.Tensor,
    dloss: cute.Tensor,
    count: Any,
    ignored: Any,
) -> None:
    """dlogits = (softmax(logits) - 1 at the target) * dloss."""
    team = Team(plan, logits)
    source = team.reader(logits)
    for turn in team.turns():
        row = team.begin(turn)
        if row.exists:
            label, peak, mass, slope = (each[row.index] for each in (target, peaks, masses, dloss))
            if count is not None:
                slope /= count[0]
            slope = slope if 0 <= label < team.width else math.nan
            slope, scale = (0.0, 0.0) if label == ignored else (slope, slope / mass)
            for chunk in team.chunks():
                values = exp_below(row.load(source, chunk), peak) * scale
                row.store(dlogits, chunk, cute.where(row.at(label, chunk), values - slope, values))
