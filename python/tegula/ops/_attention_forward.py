"""Attention on Hopper, going forward: persistent and warp-specialised, with TMA and wgmma.

A block takes one tile of queries after another. Three warps load queries, keys and values into
rings. Each of the other warpgroups owns 64 queries, and in each step it

1. starts the scores of a tile of keys, and the mixing of values by the last step's weights;
2. turns the scores into weights while that second product runs.

While one warpgroup takes exponentials, the tensor cores serve the others. The steps run on from
one tile of queries into the next, so that nothing drains between them.
"""

import math
import operator
from typing import Any, NamedTuple

from .. import cute
from ..cute import arch
from ..cute.nvgpu import warpgroup
from ..cute.utils import SmemAllocator
from . import _attention_tiles as tiles
from ._attention_tiles import GROUP_ROWS, TRANSPOSED, Loader, Product, Ring, swizzled

_LOWEST = -3.4028234663852886e38  # the least finite float32
# A row's peak moves only for a score that passes it by this much, so most steps rescale nothing.
# The weights, at most 2 ** _SLACK, are floats and lose no precision by it.
_SLACK = 4.0
# From here on, an exact product can be far from its rounded self: see `Softmax.weigh`.
_HUGE = 2.0**20
_STAGES = 2  # of keys, and of values


class Tuning(NamedTuple):
    groups: int  # warpgroups that multiply
    keys: int  # in a tile
    query_stages: int

    @property
    def queries(self) -> int:
        return self.groups * GROUP_ROWS


# By head size. Small heads have more exponentials for each product, and a third group hides them.
TUNINGS = {
    64: Tuning(groups=3, keys=128, query_stages=2),
    128: Tuning(groups=2, keys=128, query_stages=2),
    256: Tuning(groups=2, keys=64, query_stages=1),
}


class Plan(NamedTuple):
    """All that is fixed when the kernel is compiled."""

    head_size: int
    causal: bool
    multiprocessors: int

    @property
    def tuning(self) -> Tuning:
        return TUNINGS[self.head_size]


class Job(NamedTuple):
    """A tile of queries, and how many tiles of keys they see."""

    batch: Any
    head: Any
    tile: Any
    steps: Any


class Schedule:
    """Numbers the jobs head by head, so that keys and values stay in the L2 cache.

    Causal jobs differ in length. There, a head's are numbered longest, shortest, second longest,
    and so on, and a block takes two at a time: every pair is the same amount of work.
    """

    def __init__(self, plan: Plan, q: cute.Tensor, k: cute.Tensor) -> None:
        self.plan = plan
        batches, heads, queries, _ = q.shape
        per_head = cute.Int32(cute.ceil_div(queries, plan.tuning.queries))
        self.keys = k.shape[2]
        self.count = cute.Int32(batches * heads * per_head)
        self.per_head = cute.FastDivmodDivisor(per_head)
        self.heads = cute.FastDivmodDivisor(heads)
        self.sharing = cute.FastDivmodDivisor(cute.Int32(heads // k.shape[1]))
        wanted = cute.ceil_div(self.count, 2) if plan.causal else self.count
        self.blocks = cute.Int32(min(wanted, plan.multiprocessors))

    def first(self) -> Any:
        return arch.block_idx()[0] * (2 if self.plan.causal else 1)

    def after(self, number: Any) -> Any:
        if self.plan.causal:
            return cute.Int32(number + 1 + number % 2 * 2 * (self.blocks - 1))
        return cute.Int32(number + self.blocks)

    def job(self, number: Any) -> Job:
        tuning, seen = self.plan.tuning, self.keys
        matrix, tile = divmod(number, self.per_head)
        if self.plan.causal:
            tile = tile // 2 if tile % 2 else self.per_head.divisor - 1 - tile // 2
            seen = min(seen, (tile + 1) * tuning.queries)
        steps = cute.ceil_div(seen, tuning.keys)
        return Job(*map(cute.Int32, (*divmod(matrix, self.heads), tile, steps)))


@cute.jit
def attend(
    plan: cute.Constexpr,
    q: cute.Tensor,
    k: cute.Tensor,
    v: cute.Tensor,
    out: cute.Tensor,
    log_totals: cute.Tensor,
    scale: cute.Float32,
) -> None:
    """`scale` is positive, and gives scores in units of log 2. So are `log_totals`."""
    tuning, schedule = plan.tuning, Schedule(plan, q, k)
    loads = (
        tiles.load_map(q, tuning.queries, plan.head_size),
        tiles.load_map(k, tuning.keys, plan.head_size),
        tiles.load_map(v, tuning.keys, plan.head_size),
    )
    store = tiles.store_map(out)
    attention_kernel(schedule, q.element_type, loads, store, log_totals, scale).launch(
        grid=[schedule.blocks],
        block=[128 * (1 + tuning.groups)],
        use_pdl=True,
    )


@cute.kernel
def attention_kernel(
    schedule: Schedule, dtype: Any, loads: Any, out: Any, log_totals: cute.Tensor, scale: Any
) -> None:
    tuning, size = schedule.plan.tuning, schedule.plan.head_size
    allocate = SmemAllocator().allocate_tensor
    queries = allocate(*swizzled(dtype, tuning.queries, size, tuning.query_stages))
    keys = allocate(*swizzled(dtype, tuning.keys, size, _STAGES))
    values = allocate(*swizzled(dtype, tuning.keys, size, _STAGES))
    staging = allocate(*swizzled(dtype, GROUP_ROWS, min(size, 128), tuning.groups))
    row_bytes = size * dtype.bytes
    rings = (
        Ring(tuning.query_stages, tuning.queries * row_bytes, tuning.groups),
        Ring(_STAGES, tuning.keys * row_bytes, tuning.groups),
        Ring(_STAGES, tuning.keys * row_bytes, tuning.groups),
    )
    # All of that may overlap the kernel before this one, but no access to global memory may.
    arch.griddepcontrol_wait()

    warp = arch.make_warp_uniform(arch.warp_idx())
    if warp < 4:
        arch.setmaxregister_decrease(24 if tuning.groups == 2 else 32)
        if warp == 0:
            load_queries(schedule, Loader(loads[0], queries), rings[0])
        elif warp == 1:
            load_steps(schedule, Loader(loads[1], keys), rings[1])
        elif warp == 2:
            load_steps(schedule, Loader(loads[2], values), rings[2])
            arch.griddepcontrol_launch_dependents()
    else:
        arch.setmaxregister_increase(240 if tuning.groups == 2 else 160)
        group = warp // 4 - 1
        consumer = Consumer(schedule, group, (queries, keys, values), rings, scale)
        consumer.run(Output(out, log_totals, staging[None, None, group]))


def load_queries(schedule: Schedule, loader: Loader, ring: Ring) -> None:
    number = schedule.first()
    while number < schedule.count:
        job = schedule.job(number)
        loader.load(job.batch, job.head, job.tile, *ring.acquire())
        number = schedule.after(number)


def load_steps(schedule: Schedule, loader: Loader, ring: Ring) -> None:
    """Loads keys or values. Their last tile goes first, as it is the one that needs a mask."""
    number = schedule.first()
    while number < schedule.count:
        job = schedule.job(number)
        head = job.head // schedule.sharing
        for step in range(job.steps):
            loader.load(job.batch, head, job.steps - 1 - step, *ring.acquire())
        number = schedule.after(number)


def across_row(value: Any, combine: Any) -> Any:
    """Four neighbouring threads share a row."""
    for distance in (1, 2):
        value = combine(value, arch.shuffle_sync_bfly(value, distance))
    return value


class Softmax:
    """The softmax so far of a thread's two rows: a weight is `exp2(score * scale - peak)`."""

    def __init__(self) -> None:
        # The peaks stay finite, so that a score of -inf has the weight 0 and not NaN.
        self.peaks = [cute.Float32(_LOWEST)] * 2
        self.totals = [cute.Float32(0)] * 2  # of this thread's columns only

    def weigh(self, scores: cute.Tensor, scale: Any) -> list[Any]:
        """Turns scores into weights. Gives the factor by which each row's earlier ones shrink."""
        rows, decays = [tiles.by_rows(scores)[row, None] for row in (0, 1)], []
        for row, mine in enumerate(rows):
            before, own = self.peaks[row], mine.load().reduce(cute.ReductionOp.MAX, -math.inf, 0)
            highest = across_row(own, max) * scale
            self.peaks[row] = highest if highest > before + _SLACK else before
            decays.append(arch.exp2(before - self.peaks[row]))
        # A peak is a rounded product. If it is huge, only a product rounded alike cancels it.
        if arch.vote_any_sync(max(map(abs, self.peaks)) > _HUGE):
            scores.store(scores.load() * scale)
            scale = 1.0
        for row, mine in enumerate(rows):
            exponents = cute.math.fma(mine.load(), scale, -self.peaks[row])
            mine.store(cute.math.exp2(exponents, fastmath=True))
            earlier = self.totals[row] * decays[row]
            self.totals[row] = mine.load().reduce(cute.ReductionOp.ADD, earlier, 0)
        return decays


def scale_rows(sums: cute.Tensor, factors: list[Any]) -> None:
    for row, factor in enumerate(factors):
        mine = tiles.by_rows(sums)[row, None]
        mine.store(mine.load() * factor)


class Output(NamedTuple):
    tensor_map: Any
    log_totals: cute.Tensor
    staging: cute.Tensor


class Consumer:
    """A warpgroup that multiplies."""

    def __init__(self, schedule: Schedule, group: Any, shared: Any, rings: Any, scale: Any) -> None:
        queries, keys, values = shared
        self.schedule, self.tuning = schedule, schedule.plan.tuning
        self.group, self.scale = group, scale
        self.query_ring, self.key_ring, self.value_ring = rings
        self.scores = Product(tiles.group_rows(queries, group), keys)
        self.mix = Product(None, tiles.transposed(values), b_major=TRANSPOSED)

    def run(self, output: Output) -> None:
        number = self.schedule.first()
        job, softmax = self.schedule.job(number), Softmax()
        self.query_ring.wait()
        self.start_step(job, 0, softmax, mixes=False)
        self.mix.set_a(self.scores.sums)
        while True:
            self.mix.sums.fill(0)
            for step in range(1, job.steps):
                decays = self.start_step(job, step, softmax)
                # This branch also keeps the assembler from waiting before the exponentials.
                if arch.vote_any_sync(min(decays) < 1):
                    warpgroup.wait_group(0)
                    scale_rows(self.mix.sums, decays)
                self.finish_step()
            self.query_ring.release()
            number = self.schedule.after(number)
            if number >= self.schedule.count:
                break
            # The step that starts the next job also mixes this job's last values.
            following, fresh = self.schedule.job(number), Softmax()
            self.query_ring.wait()
            self.start_step(following, 0, fresh)
            self.finish_step()
            self.store(job, softmax, output)
            job, softmax = following, fresh
        self.mix.start(self.value_ring.wait(), add=True)
        warpgroup.wait_group(0)
        self.store(job, softmax, output)
        tiles.finish_stores()

    def start_step(self, job: Job, step: Any, softmax: Softmax, mixes: bool = True) -> list[Any]:
        """Leaves new weights in `scores`, while the last step's are being mixed."""
        self.scores.start(self.key_ring.wait(), self.query_ring.full.index)
        if mixes:
            self.mix.start(self.value_ring.wait(), add=True)
        warpgroup.wait_group(1 if mixes else 0)
        self.key_ring.release()
        self.hide(job, job.steps - 1 - step)
        return softmax.weigh(self.scores.sums, self.scale)

    def finish_step(self) -> None:
        warpgroup.wait_group(0)
        self.value_ring.release()
        self.mix.set_a(self.scores.sums)

    def first_query(self, job: Job) -> Any:
        return cute.Int32(job.tile * self.tuning.queries + self.group * GROUP_ROWS)

    def visible(self, query: Any) -> Any:
        """How many keys a query sees."""
        keys = self.schedule.keys
        return min(keys, query + 1) if self.schedule.plan.causal else keys

    def hide(self, job: Job, key_tile: Any) -> None:
        top, left = self.first_query(job), cute.Int32(key_tile * self.tuning.keys)
        if self.visible(top) - left < self.tuning.keys:
            scores = tiles.by_rows(self.scores.sums)
            for row in cute.range_constexpr(2):
                end = cute.Int32(self.visible(top + tiles.my_row(row)) - left - tiles.my_column(0))
                for column in cute.range_constexpr(cute.size(scores, mode=[1])):
                    is_seen = tiles.column_step(column) < end
                    scores[row, column] = cute.select_(is_seen, scores[row, column], -math.inf)

    def store(self, job: Job, softmax: Softmax, output: Output) -> None:
        totals = [across_row(total, operator.add) for total in softmax.totals]
        # A query that sees nothing gives zeros, and going backward its weights are zeros too.
        factors = [cute.select_(total == 0, 0.0, arch.rcp_approx(total)) for total in totals]
        scale_rows(self.mix.sums, factors)
        place = job.batch, job.head, job.tile * self.tuning.groups + self.group
        tiles.store_rows(self.mix.sums, output.staging, output.tensor_map, place)
        log_totals = output.log_totals[job.batch, job.head, None]
        for row, total in enumerate(totals):
            logarithm = softmax.peaks[row] + cute.math.log2(total, fastmath=True)
            query = self.first_query(job) + tiles.my_row(row)
            if tiles.my_column(0) == 0 and query < cute.size(log_totals):
                log_totals[query] = math.inf if total == 0 else logarithm
