"""The barriers that pipelines are made of, and the synchronisation that starts one."""

import dataclasses
import enum
from typing import Any

from ... import _errors
from ..._tracer import when
from .. import arch
from .._modes import size
from .._numeric import Int64
from .._pointer import Pointer
from .._surface import operation
from ..arch._indices import flat_thread_idx
from ..arch._intrinsics import compute, run
from ._state import (  # noqa: F401
    Agent,
    CooperativeGroup,
    PipelineState,
    PipelineUserType,
    checked_stages,
    make_pipeline_state,
)


class PipelineOp(enum.Enum):
    """What arrives at a barrier: a thread, or the copies that it has started."""

    AsyncThread = enum.auto()
    TmaLoad = enum.auto()
    TmaStore = enum.auto()
    AsyncLoad = enum.auto()


class MbarrierArray:
    """A barrier for each stage. Making it has the block's first thread initialise them."""

    @operation
    def __init__(
        self,
        barrier_storage: Any,
        num_stages: int,
        agent: tuple[PipelineOp, CooperativeGroup],
        tx_count: Any = 0,
    ) -> None:
        self.mbarrier_base = as_barriers(barrier_storage)
        self.num_stages = checked_stages(int(num_stages))
        self.op_type, self.cg = agent
        self.arrive_count = self.cg.size
        self.tx_count = tx_count
        # Under a predicate each, ptxas would give every one a branch and a fence.
        with when(flat_thread_idx() == 0):
            for stage in range(self.num_stages):
                run("mbarrier_init", self.get_barrier(stage), self.arrive_count)

    @operation
    def get_barrier(self, index: Any) -> Any:
        return self.mbarrier_base + index

    @operation
    def arrive(self, index: Any, dst: Any = None, cta_group: Any = None) -> None:
        """Arrives in the way of this array's PipelineOp: a thread, at the block of rank `dst`."""
        if self.op_type is PipelineOp.TmaLoad:
            self.arrive_and_expect_tx(index, self.tx_count)
        elif self.op_type is PipelineOp.AsyncLoad:
            arch.cp_async_mbarrier_arrive_noinc(self.get_barrier(index))
        else:
            arch.mbarrier_arrive(self.get_barrier(index), dst)

    @operation
    def arrive_and_expect_tx(self, index: Any, tx_count: Any) -> None:
        """A whole warp calls this, and one lane arrives."""
        barrier = self.get_barrier(index)
        run("mbarrier_arrive_and_expect_tx", barrier, tx_count, predicate=compute("elect"))

    @operation
    def try_wait(self, index: Any, phase: Any) -> Any:
        return arch.mbarrier_try_wait(self.get_barrier(index), phase)

    @operation
    def wait(self, index: Any, phase: Any) -> None:
        arch.mbarrier_wait(self.get_barrier(index), phase)

    @operation
    def arrive_and_wait(self, index: Any, phase: Any, dst: Any = None) -> None:
        self.arrive(index, dst)
        self.wait(index, phase)


def as_barriers(storage: Any) -> Any:
    if not isinstance(storage, Pointer):
        message = f"barrier_storage must be a pointer to shared memory, not {storage!r}"
        raise _errors.here(_errors.CompileError, message)
    return Pointer(storage._value, Int64)


@operation
def arrive(barrier_id: Any, num_threads: Any) -> None:
    run("barrier_arrive", barrier_id, num_threads)


@operation
def arrive_and_wait(barrier_id: Any, num_threads: Any) -> None:
    run("barrier", barrier_id, num_threads)


@operation
def arrive_unaligned(barrier_id: Any, num_threads: Any) -> None:
    """`arrive` for a warp whose lanes may get there by different paths."""
    run("barrier_unaligned", barrier_id, num_threads, modifiers=("arrive",))


@operation
def wait_unaligned(barrier_id: Any, num_threads: Any) -> None:
    """`arrive_and_wait` for a warp whose lanes may get there by different paths."""
    run("barrier_unaligned", barrier_id, num_threads, modifiers=("sync",))


wait = arrive_and_wait  # the hardware cannot wait without arriving


@operation
def sync(barrier_id: Any = 0) -> None:
    """Waits for the whole block."""
    run("barrier", barrier_id)


@dataclasses.dataclass(frozen=True)
class NamedBarrier:
    """One of a block's 16 hardware barriers. Number 0 is the one that `sync_threads` uses."""

    barrier_id: Any
    num_threads: Any

    @operation
    def arrive(self) -> None:
        arrive(self.barrier_id, self.num_threads)

    @operation
    def arrive_unaligned(self) -> None:
        arrive_unaligned(self.barrier_id, self.num_threads)

    @operation
    def arrive_and_wait(self) -> None:
        arrive_and_wait(self.barrier_id, self.num_threads)

    @operation
    def wait_unaligned(self) -> None:
        wait_unaligned(self.barrier_id, self.num_threads)

    wait = sync = arrive_and_wait

    @operation
    def get_barrier(self) -> Any:
        return self.barrier_id


def is_cluster(shape: Any) -> bool:
    return shape is not None and int(size(shape)) > 1


@operation
def pipeline_init_arrive(cluster_shape_mn: Any = None, is_relaxed: bool = False) -> None:
    """Publishes this block's new barriers. Every thread calls it, then `pipeline_init_wait`."""
    arch.mbarrier_init_fence()
    if is_cluster(cluster_shape_mn):
        (arch.cluster_arrive_relaxed if is_relaxed else arch.cluster_arrive)()


@operation
def pipeline_init_wait(cluster_shape_mn: Any = None) -> None:
    """Waits until the barriers of every block in the cluster can be used."""
    (arch.cluster_wait if is_cluster(cluster_shape_mn) else arch.sync_threads)()


@operation
def agent_sync(group: Agent, is_relaxed: bool = False) -> None:
    """Waits for the whole block or the whole cluster."""
    if group is Agent.ThreadBlock:
        arch.sync_threads()
    elif group is Agent.ThreadBlockCluster:
        (arch.cluster_arrive_relaxed if is_relaxed else arch.cluster_arrive)()
        arch.cluster_wait()
    else:
        message = f"only a block or a cluster can be synchronised, not {group!r}"
        raise _errors.here(_errors.CompileError, message)
