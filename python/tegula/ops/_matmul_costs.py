"""Chooses among the Hopper kernel's plans, by a model of how long each takes."""

import functools
import math
from typing import NamedTuple

from .. import _native
from ._matmul_plans import PREFETCHED_BYTES, SLAB, STEP_BYTES, Plan, Problem, Side, candidates


class Costs(NamedTuple):
    """Fitted to timings of random shapes on Hopper. Times are nanoseconds; a row has 128 bytes.

    Unless it says otherwise, a name that ends in `_odd` is the share more that a row takes if its
    pitch is an odd multiple of 16 bytes; in `_split`, if rows only straddle the cache's lines.
    """

    launch: float = 1870
    overlap: float = 467  # less, if the blocks start during the kernel before
    cluster: float = 129
    large_cluster: float = 0.015  # the share more, if eight blocks wait for each other's loads
    packing: float = 0.277  # the share more, if overlapping blocks must share multiprocessors

    cycle: float = 0.618  # of the tensor cores, when every multiprocessor is busy
    idle: float = 0.149  # the share by which idle multiprocessors let the others' clock rise
    tall: float = 0.0173  # the share more, if narrow instructions make up a tall tile
    narrow: float = 0.0369  # more again, if warpgroups divide its columns
    promotion: float = 0.3  # the share more that a warpgroup takes to add up 8-bit products
    drain: float = 152  # and its wait for them, in each step
    power: float = 0.0679  # A row that a block fetches slows its tensor cores.
    power_long: float = 0.00863  # more, in a product of several waves
    power_odd: float = 1.75

    received: float = 0.448  # a row into shared memory
    received_busy: float = 1.24  # the share more, when every multiprocessor is busy
    received_odd: float = 0.363
    routed: float = 0.00851  # a row through the network, which all multiprocessors share
    routed_odd: float = 1.78
    routed_split: float = 0.726
    routed_multicast: float = 0.057  # times as long
    cached: float = 0.0188  # a row from L2
    cached_odd: float = 0.186
    cached_split: float = 0.163
    cached_multicast: float = 0.821  # times as long
    merged: float = 0.704  # the share of many blocks' requests for one row that L2 merges
    merged_a: float = 0.696  # times as much for `a`, whose readers are not neighbours
    merged_cluster: float = 0.766  # times as much in clusters
    merged_odd: float = 0.377  # times as much
    absent: float = 0.0256  # a row beyond the matrix
    latency: float = 1070  # of a load, which the stages divide among them
    latency_shared: float = 0.2  # the share more, if every multiprocessor loads the same rows
    prefetched: float = 0.255  # the share less, if the row is in L2 by then

    read: float = 0.000198  # a byte of global memory
    read_idle: float = 0.662  # the share more, if nearly all multiprocessors are idle
    read_shared: float = 0.03  # and if they all load the same rows
    written: float = 0.000266

    tile: float = 37.7
    store: float = 0.0537  # for each element
    transposed_store: float = 0.0195  # more
    direct_store: float = 0.184  # more
    activation: float = 0.00907  # more
    alone: float = 1.39  # times as long, if one warpgroup stores a whole tile
    part: float = 39.8  # of a split sum
    exchanged: float = 0.0191  # a byte of one


def _slowest(sharpness: int, *times: float) -> float:
    """Things that happen at once also hinder each other a little."""
    return float(sum(time**sharpness for time in times) ** (1 / sharpness))


def _unmerged(plan: Plan, mode: int, side: Side, readers: int, costs: Costs) -> float:
    """The share of a block's requests that reach L2, if `readers` blocks make the same ones."""
    merged = costs.merged * (costs.merged_a if mode == 0 else 1)
    merged *= costs.merged_cluster if plan.multicasts else 1
    merged *= costs.merged_odd if side.alignment == 16 else 1
    return 1 - merged * (1 - float(readers**-0.7))


def _step(
    plan: Plan, sides: tuple[Side, Side], waves: int, blocks: float, busy: float, costs: Costs
) -> float:
    """How long a step takes if its loads' latency is hidden."""
    received = routed = cached = power = 0.0
    hindrance = costs.power + costs.power_long * (waves > 2)
    for mode, (side, rows) in enumerate(zip(sides, (plan.rows, plan.columns), strict=True)):
        sharers = plan.cluster[1 - mode]
        odd, split = side.alignment == 16, (side.alignment == 32) + (side.alignment == 64) / 2
        fetched = min(rows, side.rows) / sharers
        power += fetched * hindrance * (1 + odd * costs.power_odd)
        received += rows * costs.received * (1 + odd * costs.received_odd)
        route = costs.routed * (1 + odd * costs.routed_odd + split * costs.routed_split)
        cache = costs.cached * (1 + odd * costs.cached_odd + split * costs.cached_split)
        if sharers > 1:
            route, cache = route * costs.routed_multicast, cache * costs.cached_multicast
        else:
            readers = math.ceil(sides[1 - mode].rows / plan.cluster_tile[1 - mode])
            cache *= _unmerged(plan, mode, side, readers, costs)
        routed += fetched * route
        cached += fetched * cache + (rows - min(rows, side.rows)) / sharers**0.5 * costs.absent

    cycles = 2 * plan.rows / SLAB * plan.columns
    multiplying = cycles * costs.cycle * (1 - costs.idle * (1 - busy)) + power
    multiplying *= 1 + costs.tall * (plan.group_rows > SLAB or plan.groups > 2)
    multiplying *= 1 + costs.narrow * plan.side_by_side
    received *= 1 + costs.received_busy * busy
    return _slowest(9, multiplying, received, routed * blocks / min(2 * busy, 1), cached * blocks)


def _storing(plan: Plan, problem: Problem, waves: int, summing: float, costs: Costs) -> float:
    """What shows of the stores of a block's tiles, each of which takes `summing` to make."""
    each = costs.store + problem.has_activation * costs.activation
    each += plan.transposed * costs.transposed_store if plan.buffers else costs.direct_store
    tile = costs.tile + plan.rows * plan.columns * each
    if plan.alternate:
        return costs.alone * tile + (waves - 1) * max(costs.alone * tile - summing, 0)
    if plan.split > 1:
        tile += plan.split * costs.part + plan.exchange_bytes * costs.exchanged
    return waves * tile


def nanoseconds(
    plan: Plan, problem: Problem, clusters: int, multiprocessors: int, costs: Costs
) -> float:
    """An estimate for a GPU that runs `clusters` at once, with one block on a multiprocessor."""
    a, b = sides = (problem.b, problem.a) if plan.transposed else (problem.a, problem.b)
    height, width = plan.cluster_tile
    down, across = math.ceil(a.rows / height), math.ceil(b.rows / width)
    tiles = down * across * problem.batches
    waves = 1 if plan.overlaps and plan.split > 1 else math.ceil(tiles / clusters)
    blocks = tiles / waves * plan.blocks
    busy, shared = blocks / multiprocessors, min(max(down, across) / multiprocessors, 1)
    read = problem.batches * problem.element_bytes * problem.k * (a.rows + b.rows)
    prefetched = min(PREFETCHED_BYTES / read, 1) if plan.overlaps and not any(plan.streams) else 0

    latency = (
        costs.latency * (1 + costs.latency_shared * shared) * (1 - costs.prefetched * prefetched)
    )
    latency /= plan.stages - (1 if plan.multicasts else 0.3)  # A stage waits for all its readers.
    cycles = 2 * plan.group_rows / SLAB * plan.group_columns
    promoting = cycles * costs.cycle * (1 + costs.promotion) + costs.drain
    hidden = _step(plan, sides, waves, blocks, busy, costs)
    step = _slowest(9, hidden, latency, promoting * (problem.element_bytes == 1))
    step *= 1 + costs.packing * (tiles > waves * clusters)
    step *= 1 + costs.large_cluster * (math.prod(plan.cluster) > 4)
    summing = step * math.ceil(problem.k * problem.element_bytes / STEP_BYTES / plan.split)
    streaming = read * costs.read * (1 - prefetched / 2)
    streaming *= 1 + costs.read_idle * (1 - busy) + costs.read_shared * shared
    streaming += 2 * problem.batches * a.rows * b.rows * costs.written

    starting = costs.launch + (plan.blocks > 1) * costs.cluster - plan.overlaps * costs.overlap
    storing = _storing(plan, problem, waves, summing, costs)
    return starting + _slowest(4, waves * summing, streaming) + storing


@functools.cache
def clusters_at_once(device: int, blocks: int) -> int:
    if blocks == 1:
        return _native.multiprocessors_of(device)
    return max(_native.max_active_clusters(device, blocks), 1)


@functools.lru_cache(maxsize=4096)
def choose(problem: Problem, device: int) -> Plan:
    costs, multiprocessors = Costs(), clusters_at_once(device, 1)

    def estimate(plan: Plan) -> float:
        clusters = clusters_at_once(device, plan.blocks)
        return nanoseconds(plan, problem, clusters, multiprocessors, costs)

    return min(candidates(problem, multiprocessors), key=estimate)
