"""Chooses among the Hopper kernel's plans, by a model of how long each takes."""

import functools
import math
from typing import NamedTuple

from .. import _native
from ._matmul_plans import SLAB, STEP_BYTES, Plan, Problem, Side, candidates


class Costs(NamedTuple):
    """In nanoseconds, fitted to timings on an H200."""

    launch: float = 1670
    cluster: float = 243
    cycle: float = 0.61  # of the tensor cores, when every multiprocessor is busy
    idle: float = 0.295  # the share by which idle multiprocessors let the others' clock rise
    lone: float = 48.9  # more for a step, if one warpgroup has only one slab to multiply
    power: float = 0.15  # A row that a block fetches slows its tensor cores.
    shared_row: float = 0.425  # 128 bytes through shared memory
    row: float = 0.722  # TMA's request for 128 bytes
    misaligned_row: float = 1.73  # more, if they start inside a sector
    absent_row: float = 0.0491  # more, if they are beyond the matrix
    crowd: float = 4.91  # more for those, if every block has them
    cached_row: float = 0.0109  # from L2, which all multiprocessors share
    latency: float = 1140  # of a load, which the stages divide among them
    byte: float = 0.000245  # from or to global memory
    tile: float = 32.3
    store: float = 0.03  # for each element
    direct_store: float = 0.409
    activation: float = 0.0436
    exchange: float = 9.62
    exchanged_byte: float = 0.00489


def _slowest(*times: float) -> float:
    """Things that happen at once also hinder each other a little."""
    return float(sum(time**6 for time in times) ** (1 / 6))


def _loading(side: Side, tile: int, span: int, sharers: int, costs: Costs) -> tuple[float, float]:
    """How long a block's requests take in a step: in the average cluster, and in the last one."""
    misaligned = {16: 1.0, 128: 0.0}.get(side.alignment, 0.5)
    usual = tile / sharers * (costs.row + misaligned * costs.misaligned_row)
    count = math.ceil(side.rows / span)
    extra = min(-side.rows % span, tile) * (
        costs.absent_row + costs.crowd / math.ceil(side.rows / tile)
    )
    return usual + extra / count, usual + extra


def nanoseconds(plan: Plan, problem: Problem, clusters: int, costs: Costs) -> float:
    """An estimate for a GPU that runs `clusters` at once."""
    a, b = (problem.b, problem.a) if plan.transposed else (problem.a, problem.b)
    (height, width), (down, across) = plan.cluster_tile, plan.cluster
    tiles = math.ceil(a.rows / height) * math.ceil(b.rows / width) * problem.batches
    waves = math.ceil(tiles / clusters)
    occupied = tiles / waves / clusters
    steps = math.ceil(problem.k * problem.element_bytes / STEP_BYTES / plan.split)

    slabs = plan.rows / SLAB
    multiplying = 2 * slabs * plan.columns * costs.cycle * (1 - costs.idle * (1 - occupied))
    passing = (slabs * (SLAB + plan.columns) + plan.rows + plan.columns) * costs.shared_row
    a_mean, a_last = _loading(a, plan.rows, height, across, costs)
    b_mean, b_last = _loading(b, plan.columns, width, down, costs)
    fetched = min(plan.rows, a.rows) / across + min(plan.columns, b.rows) / down
    multiplying += fetched * costs.power + (slabs == 1) * costs.lone
    fetching = fetched * occupied * clusters * plan.blocks * costs.cached_row
    others = multiplying, passing, fetching, costs.latency / (plan.stages - 1)
    usual, last = _slowest(a_mean + b_mean, *others), _slowest(a_last + b_last, *others)
    summing = steps * ((waves - 1) * usual + last)

    per_element = costs.store if plan.buffers else costs.direct_store
    per_element += problem.has_activation * costs.activation
    storing = costs.tile + plan.rows * plan.columns * per_element
    if plan.alternate:  # One warpgroup takes longer, but only its last tile shows.
        storing = 1.5 * storing + (waves - 1) * max(1.5 * storing - steps * usual, 0)
    else:
        storing *= waves
    if plan.split > 1:
        storing += costs.exchange + plan.exchange_bytes * costs.exchanged_byte

    moved = problem.element_bytes * problem.k * (a.rows + b.rows) + 2 * a.rows * b.rows
    streaming = problem.batches * moved * costs.byte
    starting = costs.launch + (plan.blocks > 1) * costs.cluster
    return starting + _slowest(summing, streaming) + storing


@functools.cache
def clusters_at_once(device: int, blocks: int) -> int:
    if blocks == 1:
        return _native.multiprocessors_of(device)
    return max(_native.max_active_clusters(device, blocks), 1)


@functools.lru_cache(maxsize=4096)
def choose(problem: Problem, device: int) -> Plan:
    costs = Costs()
    return min(
        candidates(problem, clusters_at_once(device, 1)),
        key=lambda plan: nanoseconds(plan, problem, clusters_at_once(device, plan.blocks), costs),
    )
