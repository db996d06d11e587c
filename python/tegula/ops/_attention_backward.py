"""Attention on Hopper, going backward.

A block keeps 128 keys and their values, and one warp streams past them every tile of queries that
sees them. Two warpgroups own 64 keys each, and work on transposed scores, a row for each key:

    weights  = exp2(keys @ queries.T * scale - log_totals)
    d_scores = weights * (values @ d_out.T - projections)
    d_values += weights @ d_out
    d_keys   += d_scores @ queries
    d_queries = d_scores.T @ keys

The last product needs both warpgroups' `d_scores`, which meet in shared memory. It runs one step
late, so that the warpgroups can drift apart and one multiplies while the other takes exponentials.
All blocks add their `d_queries` to float32 sums in global memory, which a second kernel rounds.

For a head size of 256, `_attention_backward_wide.py` has other warpgroups in the same kernel.
"""

import math
from typing import Any, NamedTuple

from .. import cute
from ..cute import arch, pipeline
from ..cute.nvgpu import cpasync, warpgroup
from ..cute.utils import SmemAllocator
from . import _attention_tiles as tiles
from ._attention_tiles import GROUP_ROWS, TRANSPOSED, Loader, Product, Ring, swizzled

GROUPS = 2
STAGES = 2  # of queries and what comes with them, and of `d_scores`
HEAD_SIZES = 64, 128, 256
# A tile of `d_queries` is one or two squares for each warpgroup. Its sums stay in the order in
# which the threads hold them, as (within a vector, lane, vector, warp), until they are rounded.
SQUARE = 64
SQUARE_ORDER = 4, 32, 8, 4


class Plan(NamedTuple):
    """All that is fixed when the kernel is compiled."""

    head_size: int
    causal: bool

    @property
    def is_wide(self) -> bool:
        return self.head_size > 128

    @property
    def key_groups(self) -> int:
        """The warpgroups that have keys of their own, and make `d_scores` for them."""
        return 1 if self.is_wide else GROUPS

    @property
    def keys(self) -> int:
        """In a block."""
        return self.key_groups * GROUP_ROWS

    @property
    def squares(self) -> int:
        """In a tile of `d_queries`."""
        return max(GROUPS, self.head_size // SQUARE)

    @property
    def queries(self) -> int:
        """In a tile."""
        return self.squares * SQUARE * SQUARE // self.head_size

    def square(self, index: Any) -> tuple[Any, Any]:
        """Where in a tile of `d_queries` a square is."""
        return (index, 0) if self.head_size == SQUARE else (0, index)


class Sizes(NamedTuple):
    keys: Any
    key_tiles: cute.FastDivmodDivisor
    key_heads: cute.FastDivmodDivisor
    sharing: Any  # heads of queries for each head of keys
    query_tiles: Any


class Shared(NamedTuple):
    keys_and_values: cute.Tensor  # as two stages
    queries: cute.Tensor
    d_out: cute.Tensor
    statistics: cute.Tensor  # (query, log total or projection, stage)
    d_scores: cute.Tensor
    staging: cute.Tensor  # squares of `d_queries` on their way out; for wide heads, the weights


@cute.jit
def differentiate(
    plan: cute.Constexpr,
    consume: cute.Constexpr,
    inputs: Any,
    gradients: Any,
    statistics: cute.Tensor,
    sums: cute.Tensor,
    scale: cute.Float32,
) -> None:
    """`statistics` is (batch, head, 2, query), for whole tiles. `sums` is zeros, tile by tile."""
    (q, k, v, d_out), (d_q, d_k, d_v) = inputs, gradients
    batches, heads, queries, _ = q.shape
    _, key_heads, keys, _ = k.shape
    query_tiles = cute.ceil_div(queries, plan.queries)
    key_tiles = cute.Int32(cute.ceil_div(keys, plan.keys))
    divisors = cute.FastDivmodDivisor(key_tiles), cute.FastDivmodDivisor(key_heads)
    sizes = Sizes(keys, *divisors, cute.Int32(heads // key_heads), cute.Int32(query_tiles))
    loads = [tiles.load_map(each, plan.keys, plan.head_size) for each in (k, v)]
    loads += [tiles.load_map(each, plan.queries, plan.head_size) for each in (q, d_out)]
    stores = tiles.store_map(d_k), tiles.store_map(d_v)
    order = cute.make_layout((SQUARE_ORDER, plan.squares, query_tiles, heads, batches))
    sums = cute.make_tensor(sums.iterator, order)
    dtype = q.element_type
    gradient_kernel(plan, consume, sizes, dtype, loads, stores, statistics, sums, scale).launch(
        grid=[key_tiles * key_heads * batches], block=[128 * (1 + GROUPS)]
    )
    rounding_kernel(plan, dtype, sums, tiles.store_map(d_q), scale).launch(
        grid=[query_tiles * heads * batches], block=[128 * plan.squares]
    )


class Job:
    """This block's keys, and the tiles of queries that it visits in each head that shares them."""

    def __init__(self, plan: Plan, sizes: Sizes) -> None:
        matrix, tile = divmod(arch.block_idx()[0], sizes.key_tiles)
        self.sizes, self.tile = sizes, cute.Int32(tile)
        self.batch, self.head = map(cute.Int32, divmod(matrix, sizes.key_heads))
        # Keys that no query sees still take one step, in which the mask hides everything.
        diagonal = min(self.tile * (plan.keys // plan.queries), sizes.query_tiles - 1)
        self.first_tile = cute.Int32(diagonal if plan.causal else 0)
        self.steps = cute.Int32((sizes.query_tiles - self.first_tile) * sizes.sharing)

    def first(self) -> tuple[Any, Any]:
        """A head of queries, and a tile."""
        return cute.Int32(self.head * self.sizes.sharing), self.first_tile

    def after(self, head: Any, tile: Any) -> tuple[Any, Any]:
        is_last = tile == self.sizes.query_tiles - 1
        return cute.Int32(head + is_last), cute.Int32(self.first_tile if is_last else tile + 1)


@cute.kernel
def gradient_kernel(
    plan: Plan,
    consume: Any,
    sizes: Sizes,
    dtype: Any,
    loads: Any,
    stores: Any,
    statistics: cute.Tensor,
    sums: cute.Tensor,
    scale: Any,
) -> None:
    size, memory = plan.head_size, SmemAllocator()
    allocate, layout = memory.allocate_tensor, cute.make_layout
    shared = Shared(
        keys_and_values=allocate(*swizzled(dtype, plan.keys, size, 2)),
        queries=allocate(*swizzled(dtype, plan.queries, size, STAGES)),
        d_out=allocate(*swizzled(dtype, plan.queries, size, STAGES)),
        d_scores=allocate(*swizzled(dtype, plan.keys, plan.queries, STAGES)),
        staging=allocate(cute.Float32, layout((SQUARE_ORDER, plan.key_groups)), 16),
        statistics=allocate(cute.Float32, layout((plan.queries, 2, STAGES)), 16),
    )
    key_ring = Ring(1, 2 * plan.keys * size * dtype.bytes, GROUPS)
    query_ring = Ring(STAGES, 2 * plan.queries * (size * dtype.bytes + 4), GROUPS)
    writers = pipeline.CooperativeGroup(pipeline.Agent.Thread, 4 * plan.key_groups)
    readers = pipeline.CooperativeGroup(pipeline.Agent.Thread, 4 * GROUPS)
    barriers = memory.allocate_array(cute.Int64, 2 * STAGES)
    exchange = pipeline.PipelineAsync.create(
        barrier_storage=barriers, num_stages=STAGES, producer_group=writers, consumer_group=readers
    )

    job, warp = Job(plan, sizes), arch.make_warp_uniform(arch.warp_idx())
    if warp < 4:
        arch.setmaxregister_decrease(24)
        if warp == 0:
            produce(plan, job, loads, statistics, shared, key_ring, query_ring)
    else:
        arch.setmaxregister_increase(240)
        key_ring.wait()
        consume(warp // 4 - 1, stores, plan, job, shared, query_ring, exchange, sums, scale)


def produce(
    plan: Plan,
    job: Job,
    loads: Any,
    statistics: cute.Tensor,
    shared: Shared,
    key_ring: Ring,
    query_ring: Ring,
) -> None:
    _, barrier = key_ring.acquire()
    for stage, tensor_map in enumerate(loads[:2]):
        loader = Loader(tensor_map, shared.keys_and_values)
        loader.load(job.batch, job.head, job.tile, stage, barrier)
    queries, d_out = Loader(loads[2], shared.queries), Loader(loads[3], shared.d_out)
    bulk = cute.make_copy_atom(cpasync.CopyBulkG2SOp(), cute.Float32)
    head, tile = job.first()
    for _ in range(job.steps):
        stage, barrier = query_ring.acquire()
        for loader in (queries, d_out):
            loader.load(job.batch, head, tile, stage, barrier)
        for kind in cute.range_constexpr(2):
            whole = statistics[job.batch, head, kind, None]
            source = cute.local_tile(whole, (plan.queries,), (tile,))
            cute.copy(bulk, source, shared.statistics[None, kind, stage], mbar_ptr=barrier)
        head, tile = job.after(head, tile)


def hidden_zero(bit: Any) -> Any:
    """The stage of the keys. A compiler that knew it would keep every descriptor of the keys and
    the values in registers throughout the loop, and spill."""
    text = "shr.u32 {$w0}, {$r0}, 1;"
    return arch.inline_ptx(text, write_only_types=[cute.Int32], read_only_args=[bit])


class Consumer:
    """What every warpgroup that multiplies has in common."""

    scores: Product
    d_queries: Product

    def __init__(
        self,
        group: Any,
        plan: Plan,
        job: Job,
        shared: Shared,
        ring: Ring,
        exchange: Any,
        sums: cute.Tensor,
        scale: Any,
    ) -> None:
        self.plan, self.job, self.group, self.shared = plan, job, group, shared
        self.ring, self.exchange, self.sums, self.scale = ring, exchange, sums, scale
        self.written = pipeline.make_pipeline_state(pipeline.PipelineUserType.Producer, STAGES)
        self.read = pipeline.make_pipeline_state(pipeline.PipelineUserType.Consumer, STAGES)

    def step(self, place: Any, previous: Any) -> None:
        """Takes the queries at `place`, and finishes the `d_queries` of those at `previous`."""
        raise NotImplementedError

    def add_d_queries(self, head: Any, tile: Any) -> None:
        raise NotImplementedError

    def store(self, stores: Any) -> None:
        raise NotImplementedError

    def run(self, stores: Any) -> None:
        place = self.job.first()
        self.step(place, None)
        for _ in range(1, self.job.steps):
            previous, place = place, self.job.after(*place)
            self.step(place, previous)
        self.start_d_queries()
        warpgroup.wait_group(0)
        self.add_d_queries(*place)

        # Once both warpgroups are done with the keys and values, their gradients take their place.
        arch.barrier(1, 128 * GROUPS)
        self.store(stores)
        tiles.finish_stores()

    def exponentiate(self, stage: Any, query_tile: Any, key_group: Any) -> None:
        """Turns the scores into weights."""
        self.hide(query_tile, key_group)
        weights = tiles.by_rows(self.scores.sums)
        log_totals, factor = self.statistic(0, stage), self.scale * math.log2(math.e)
        for row in cute.range_constexpr(2):
            exponents = weights[row, None].load() * factor - log_totals
            weights[row, None].store(cute.math.exp2(exponents, fastmath=True))

    def statistic(self, kind: int, stage: Any) -> Any:
        """The log totals or the projections of this thread's columns."""
        pairs = cute.make_layout(((2, self.plan.queries // 8), 4), stride=((1, 8), 2))
        all_of_them = cute.composition(self.shared.statistics[None, kind, stage], pairs)
        return all_of_them[None, tiles.thread_in_group() % 4].load()

    def hide(self, query_tile: Any, key_group: Any) -> None:
        """Queries past the end need no mask: their log totals are infinite."""
        keys, causal = self.job.sizes.keys, self.plan.causal
        top = cute.Int32(self.job.tile * self.plan.keys + key_group * GROUP_ROWS)
        left = cute.Int32(query_tile * self.plan.queries)
        if keys - top < GROUP_ROWS or (causal and left - top < GROUP_ROWS):
            scores = tiles.by_rows(self.scores.sums)
            for row in cute.range_constexpr(2):
                key = top + tiles.my_row(row)
                diagonal = key - left - tiles.my_column(0) if causal else 0
                start = cute.Int32(diagonal if key < keys else self.plan.queries)
                for column in cute.range_constexpr(cute.size(scores, mode=[1])):
                    is_seen = tiles.column_step(column) >= start
                    scores[row, column] = cute.select_(is_seen, scores[row, column], -math.inf)

    def share_d_scores(self, d_scores: cute.Tensor, key_group: Any) -> None:
        mine = tiles.group_rows(self.shared.d_scores, key_group)[None, None, self.written.index]
        tiles.write_shared(d_scores.load(), mine)
        with arch.elect_one():
            self.exchange.producer_commit(self.written)
        self.written.advance()

    def start_d_queries(self) -> None:
        self.exchange.consumer_wait(self.read)
        self.d_queries.start(hidden_zero(self.read.phase), self.read.index)

    def release_d_scores(self) -> None:
        with arch.elect_one():
            self.exchange.consumer_release(self.read)
        self.read.advance()


def consume(group: Any, stores: Any, *arguments: Any) -> None:
    KeyOwner(group, *arguments).run(stores)


class KeyOwner(Consumer):
    """A warpgroup that makes every product for its own 64 keys."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        shared = self.shared
        self.my_rows = tiles.group_rows(shared.keys_and_values, self.group)
        self.scores = Product(self.my_rows, shared.queries)
        self.d_weights = Product(self.my_rows, shared.d_out)
        self.d_values = Product(None, tiles.transposed(shared.d_out), b_major=TRANSPOSED)
        self.d_keys = Product(None, tiles.transposed(shared.queries), b_major=TRANSPOSED)
        down, across = self.plan.square(self.group)
        self.d_queries = Product(
            tiles.group_rows(tiles.transposed(shared.d_scores), down),
            tiles.group_rows(tiles.transposed(shared.keys_and_values), across),
            TRANSPOSED,
            TRANSPOSED,
        )

    def step(self, place: Any, previous: Any) -> None:
        weights, d_scores = tiles.by_rows(self.scores.sums), tiles.by_rows(self.d_weights.sums)
        stage, key_stage = self.ring.wait(), hidden_zero(self.ring.full.phase)
        self.scores.start(stage, key_stage)
        self.d_weights.start(stage, key_stage + 1)

        warpgroup.wait_group(1)
        self.exponentiate(stage, place[1], self.group)
        # Acquiring this early keeps the assembler from waiting before the exponentials.
        self.exchange.producer_acquire(self.written)

        warpgroup.wait_group(0)
        projections = self.statistic(1, stage)
        for row in cute.range_constexpr(2):
            slopes = d_scores[row, None].load() - projections
            d_scores[row, None].store(weights[row, None].load() * slopes)
        self.d_values.set_a(self.scores.sums)
        self.d_keys.set_a(self.d_weights.sums)
        self.share_d_scores(self.d_keys.a, self.group)

        is_later = previous is not None
        if is_later:
            self.start_d_queries()
        self.d_values.start(stage, add=is_later)
        self.d_keys.start(stage, add=is_later)
        if is_later:
            warpgroup.wait_group(2)
            self.add_d_queries(*previous)
        warpgroup.wait_group(0)
        self.ring.release()

    def add_d_queries(self, head: Any, tile: Any) -> None:
        """Each warp has TMA add its part of the square to the sums."""
        self.release_d_scores()
        lane, warp = arch.lane_idx(), arch.make_warp_uniform(tiles.thread_in_group() // 32)
        target = self.sums[(None, None, None, warp), self.group, tile, head, self.job.batch]
        staging = self.shared.staging[(None, None, None, warp), self.group]
        mine = staging[None, lane, None]
        tiles.finish_stores()
        mine.store(self.d_queries.sums.load().reshape(mine.shape))
        arch.fence_view_async_shared()
        arch.sync_warp()
        with arch.elect_one():
            arch.inline_ptx(
                "cp.reduce.async.bulk.global.shared::cta.bulk_group.add.f32 "
                "[{$r0}], [{$r1}], {$r2};",
                read_only_args=[target.iterator, staging.iterator, 4 * cute.size(staging)],
            )
        arch.cp_async_bulk_commit_group()

    def store(self, stores: Any) -> None:
        self.d_keys.sums.store(self.d_keys.sums.load() * self.scale)
        rows = self.job.batch, self.job.head, self.job.tile * GROUPS + self.group
        tiles.store_rows(self.d_keys.sums, self.my_rows[None, None, 0], stores[0], rows)
        tiles.store_rows(self.d_values.sums, self.my_rows[None, None, 1], stores[1], rows)


@cute.kernel
def rounding_kernel(plan: Plan, dtype: Any, sums: cute.Tensor, d_q: Any, scale: Any) -> None:
    """Scales and rounds a tile of the sums, and puts its rows in order."""
    staging = SmemAllocator().allocate_tensor(*swizzled(dtype, GROUP_ROWS, SQUARE, plan.squares))
    tile, head, batch = cute.idx2crd(arch.block_idx()[0], sums.shape[2:])
    group, warp = divmod(arch.make_warp_uniform(arch.warp_idx()), 4)
    mine = sums[(None, arch.lane_idx(), None, warp), group, tile, head, batch]
    square = cute.make_rmem_tensor(mine.shape, cute.Float32)
    square.store(mine.load() * scale)
    down, across = plan.square(group)
    atom, matrices = d_q
    columns = atom, cute.domain_offset((0, across * SQUARE, 0, 0), matrices)
    rows = batch, head, tile * (plan.queries // SQUARE) + down
    tiles.store_rows(square, staging[None, None, group], columns, rows)
    tiles.finish_stores()
