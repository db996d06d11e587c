"""The warpgroups of attention's backward pass on Hopper, for a head size of 256.

A warpgroup's registers then hold `d_keys` or `d_values` for 64 keys, but not both. So a block keeps
only 64 keys, and its two warpgroups divide the products among them:

    ValueSide: weights  = exp2(keys @ queries.T * scale - log_totals)
               d_values += weights @ d_out
    KeySide:   d_scores = weights * (values @ d_out.T - projections)
               d_keys   += d_scores @ queries
    each half: d_queries = d_scores.T @ keys

The weights go one way through shared memory, and `d_scores` come back a step later.
"""

from typing import Any

from .. import cute
from ..cute import arch
from ..cute.nvgpu import warpgroup
from . import _attention_tiles as tiles
from ._attention_backward import GROUPS, SQUARE, Consumer, hidden_zero
from ._attention_tiles import TRANSPOSED, Product

_WEIGHTS_WRITTEN = 2  # a named barrier
_ADD = "red.global.add.v4.f32 [{$r0}], {{$r1}, {$r2}, {$r3}, {$r4}};"


def consume(group: Any, stores: Any, *arguments: Any) -> None:
    if group == 0:
        ValueSide(0, *arguments).run(stores)
    else:
        KeySide(1, *arguments).run(stores)


class Side(Consumer):
    """What the two warpgroups do alike. `scores` and `gradient` are each one's own products."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        shared, group = self.shared, self.group
        streams = shared.queries, shared.d_out
        self.scores = Product(shared.keys_and_values, streams[group])
        self.gradient = Product(None, tiles.transposed(streams[1 - group]), b_major=TRANSPOSED)
        keys = tiles.transposed(shared.keys_and_values)
        half = cute.local_tile(keys, (2 * SQUARE, self.plan.keys), (group, 0, None))
        self.d_queries = Product(tiles.transposed(shared.d_scores), half, TRANSPOSED, TRANSPOSED)
        warp, lane = divmod(tiles.thread_in_group(), arch.WARP_SIZE)
        self.weights = shared.staging[(None, lane, None, warp), 0]

    def prepare(self, stage: Any, query_tile: Any, is_later: bool) -> None:
        """Makes the left factor of `gradient` out of `scores`."""
        raise NotImplementedError

    def step(self, place: Any, previous: Any) -> None:
        stage, is_later = self.ring.wait(), previous is not None
        self.scores.start(stage, hidden_zero(self.ring.full.phase) + self.group)
        warpgroup.wait_group(0)
        self.prepare(stage, place[1], is_later)
        if is_later:
            self.start_d_queries()
        self.gradient.start(stage, add=is_later)
        if is_later:
            warpgroup.wait_group(1)
            self.add_d_queries(*previous)
        warpgroup.wait_group(0)
        self.ring.release()

    def add_d_queries(self, head: Any, tile: Any) -> None:
        """Shared memory has no room to send these through, so each thread adds its own."""
        self.release_d_scores()
        warp, lane = divmod(tiles.thread_in_group(), arch.WARP_SIZE)
        values = self.d_queries.sums.load().reshape((4, 8, 2))
        for square in cute.range_constexpr(2):
            place = 2 * self.group + square, tile, head, self.job.batch
            mine = self.sums[(None, lane, None, warp), *place]
            for i in cute.range_constexpr(8):
                vector = [values[j, i, square] for j in range(4)]
                arch.inline_ptx(_ADD, read_only_args=[mine[None, i].iterator, *vector])

    def store(self, stores: Any) -> None:
        which, job = 1 - self.group, self.job
        staging = self.shared.keys_and_values[None, None, which]
        tiles.store_rows(
            self.gradient.sums, staging, stores[which], (job.batch, job.head, job.tile)
        )


class ValueSide(Side):
    def prepare(self, stage: Any, query_tile: Any, is_later: bool) -> None:
        self.exponentiate(stage, query_tile, 0)
        if is_later:  # Whoever has made `d_scores` has read the last weights.
            self.exchange.consumer_wait(self.read)
        self.weights.store(self.scores.sums.load().reshape(self.weights.shape))
        arch.barrier_arrive(_WEIGHTS_WRITTEN, number_of_threads=128 * GROUPS)
        self.gradient.set_a(self.scores.sums)


class KeySide(Side):
    def prepare(self, stage: Any, query_tile: Any, is_later: bool) -> None:
        d_scores, projections = self.scores.sums, self.statistic(1, stage)
        by_rows = tiles.by_rows(d_scores)
        for row in cute.range_constexpr(2):
            by_rows[row, None].store(by_rows[row, None].load() - projections)
        self.exchange.producer_acquire(self.written)
        arch.barrier(_WEIGHTS_WRITTEN, 128 * GROUPS)
        d_scores.store(d_scores.load() * self.weights.load().reshape(d_scores.shape))
        self.gradient.set_a(d_scores)
        self.share_d_scores(self.gradient.a, 0)

    def store(self, stores: Any) -> None:
        self.gradient.sums.store(self.gradient.sums.load() * self.scale)
        super().store(stores)
