"""Combines a value from each thread of a team: across a warp, then a block or a cluster."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from .. import cute
from ..cute import arch

_MOST_VALUES = 3
_SEND = "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.f32 [{$r0}], {$r1}, [{$r2}];"


class Reducer:
    """Every warp posts its result to every block, and then combines all that its block received.

    The order is fixed, so results are the same in every thread and on every run. Rounds alternate
    between two mailboxes: no warp can be two rounds ahead of another.
    """

    def __init__(self, threads: int, blocks: int) -> None:
        """A team has `threads` in each of its `blocks`."""
        self._threads, self._blocks = threads, blocks
        self._warps = threads * blocks // arch.WARP_SIZE
        self._round: Any = 0
        if self._warps <= 1:
            return
        memory = cute.utils.SmemAllocator()
        self._thread = arch.thread_idx()[0]
        self._mailboxes = memory.allocate_tensor(cute.Float32, (self._warps, _MOST_VALUES, 2))
        if blocks > 1:
            self._barriers = memory.allocate_array(cute.Int64, 2)
            if self._thread == 0:
                arch.mbarrier_init(self._barriers, 1)
                arch.mbarrier_init(self._barriers + 1, 1)
            arch.mbarrier_init_fence()
            arch.cluster_arrive_relaxed()

    def combine(self, operation: Callable[[Any, Any], Any], values: Sequence[Any]) -> list[Any]:
        lanes = min(self._threads, arch.WARP_SIZE)
        values = [arch.warp_reduction(value, operation, lanes) for value in values]
        if self._warps <= 1:
            return values
        mailbox = self._mailboxes[None, None, self._round & 1]
        if self._blocks > 1:
            self._post_to_cluster(mailbox, values)
        else:
            self._post_to_block(mailbox, values)
        self._round += 1
        lanes = min(self._warps, arch.WARP_SIZE)
        mine = [self._thread % lanes + start for start in range(0, self._warps, lanes)]
        received = [[mailbox[warp, i] for warp in mine] for i in range(len(values))]
        values = [functools.reduce(operation, each) for each in received]
        return [arch.warp_reduction(value, operation, lanes) for value in values]

    def _post_to_block(self, mailbox: cute.Tensor, values: Sequence[Any]) -> None:
        warp, lane = divmod(self._thread, arch.WARP_SIZE)
        if lane == 0:
            for i, value in enumerate(values):
                mailbox[warp, i] = value
        arch.sync_threads()

    def _post_to_cluster(self, mailbox: cute.Tensor, values: Sequence[Any]) -> None:
        """The cluster's own barrier would also wait for the last row's stores. This does not."""
        member = arch.block_idx()[0] % self._blocks * self._threads + self._thread
        warp, lane = divmod(member, arch.WARP_SIZE)
        barrier = self._barriers + (self._round & 1)
        if self._round == 0:
            arch.cluster_wait()  # for every block's barriers to exist
        if self._thread == 0:
            arch.mbarrier_arrive_and_expect_tx(barrier, 4 * len(values) * self._warps)
        arch.sync_warp()  # all lanes have read the last round's mailbox
        if lane < self._blocks:
            for i, value in enumerate(values):
                place = arch.mapa(mailbox.iterator + mailbox.layout((warp, i)), lane)
                arch.inline_ptx(_SEND, read_only_args=[place, value, arch.mapa(barrier, lane)])
        arch.mbarrier_wait(barrier, self._round >> 1 & 1)
