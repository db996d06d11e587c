"""Merges what each thread of a team has found: across a warp, then a block or a cluster."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

from .. import cute
from ..cute import arch

_MOST_VALUES = 4
_SEND = "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes"
_SEND_BY_COUNT = {
    1: _SEND + ".f32 [{$r0}], {$r2}, [{$r1}];",
    2: _SEND + ".v2.f32 [{$r0}], {{$r2}, {$r3}}, [{$r1}];",
    4: _SEND + ".v4.f32 [{$r0}], {{$r2}, {$r3}, {$r4}, {$r5}}, [{$r1}];",
}


class Parts:
    """The parts of a row that some lanes of a warp know about. A lane may have several."""

    def __init__(self, lanes: int) -> None:
        self._lanes = lanes

    def sum(self, values: Any) -> Any:
        return self._reduce(operator.add, values)

    def max(self, values: Any) -> Any:
        return self._reduce(arch.fmax, values)

    def _reduce(self, operation: Callable[[Any, Any], Any], values: Any) -> Any:
        if isinstance(values, cute.TensorSSA):
            values = functools.reduce(operation, [values[i] for i in range(cute.size(values))])
        return arch.warp_reduction(values, operation, self._lanes)


# `rule(parts, *values)` takes values that describe each part, and gives those of their union.
Rule = Callable[..., Sequence[Any]]


class Reducer:
    """Every warp posts its result to every block, and then merges all that its block received.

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
        self._mailboxes = memory.allocate_tensor(cute.Float32, (_MOST_VALUES * self._warps, 2), 16)
        if blocks > 1:
            self._barriers = memory.allocate_array(cute.Int64, 2)
            if self._thread == 0:
                arch.mbarrier_init(self._barriers, 1)
                arch.mbarrier_init(self._barriers + 1, 1)
            arch.mbarrier_init_fence()
            arch.cluster_arrive_relaxed()

    def merge(self, rule: Rule, values: Sequence[Any]) -> Sequence[Any]:
        values = rule(Parts(min(self._threads, arch.WARP_SIZE)), *values)
        if self._warps <= 1:
            return values
        # A letter is one vector, so three values travel as four.
        letter = [*values, values[0]] if len(values) == 3 else values
        mailbox = cute.composition(
            self._mailboxes[None, self._round & 1], cute.make_layout((len(letter), self._warps))
        )
        if self._blocks > 1:
            self._post_to_cluster(mailbox, letter)
        else:
            self._post_to_block(mailbox, letter)
        self._round += 1
        lanes = min(self._warps, arch.WARP_SIZE)
        by_lane = cute.make_layout((len(letter), lanes, self._warps // lanes))
        mine = cute.composition(mailbox, by_lane)[None, self._thread % lanes, None].load()
        return rule(Parts(lanes), *[mine[i, None] for i in range(len(values))])

    def _post_to_block(self, mailbox: cute.Tensor, letter: Sequence[Any]) -> None:
        warp, lane = divmod(self._thread, arch.WARP_SIZE)
        if lane == 0:
            for i, value in enumerate(letter):
                mailbox[i, warp] = value
        arch.sync_threads()

    def _post_to_cluster(self, mailbox: cute.Tensor, letter: Sequence[Any]) -> None:
        """The cluster's own barrier would also wait for the last row's stores. This does not."""
        member = arch.block_idx()[0] % self._blocks * self._threads + self._thread
        warp, lane = divmod(member, arch.WARP_SIZE)
        barrier = self._barriers + (self._round & 1)
        if self._round == 0:
            arch.cluster_wait()  # for every block's barriers to exist
        if self._thread == 0:
            arch.mbarrier_arrive_and_expect_tx(barrier, 4 * cute.size(mailbox))
        arch.sync_warp()  # all lanes have read the last round's mailbox
        if lane < self._blocks:
            places = [arch.mapa(each, lane) for each in (mailbox[None, warp].iterator, barrier)]
            arch.inline_ptx(_SEND_BY_COUNT[len(letter)], read_only_args=[*places, *letter])
        arch.mbarrier_wait(barrier, self._round >> 1 & 1)
