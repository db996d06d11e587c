"""Takes the sums of the Hopper product from registers to the result."""

import math
from typing import Any, NamedTuple

from .. import cute
from ..cute import arch
from ..cute.nvgpu import OperandMajorMode, cpasync
from ..cute.utils import LayoutEnum, SmemAllocator, hopper_helpers
from ._matmul_epilogue import Epilogue, Share
from ._matmul_plans import BUFFER_COLUMNS, SLAB, WARP_ROWS, Plan

_SEND = (
    "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.f32"
    " [{$r0}], { {$r2}, {$r3}, {$r4}, {$r5} }, [{$r1}];"
)


class StoreMap(NamedTuple):
    atom: cute.CopyAtom
    coordinates: cute.Tensor


def piece_columns(plan: Plan) -> int:
    return math.gcd(plan.columns, BUFFER_COLUMNS)


def _pieces(plan: Plan, dtype: Any, rows: int) -> Any:
    """All the buffers, as (row, column, piece)."""
    width = piece_columns(plan)
    count = plan.groups * plan.buffers * (BUFFER_COLUMNS // width) * (SLAB // rows)
    return hopper_helpers.make_smem_layout_epi(dtype, LayoutEnum.ROW_MAJOR, (rows, width), count)


def make_store_map(plan: Plan, out: cute.Tensor) -> StoreMap:
    layout, box = _pieces(plan, out.element_type, WARP_ROWS), (WARP_ROWS, piece_columns(plan))
    store = cpasync.CopyBulkTensorTileS2GOp()
    return StoreMap(*cpasync.make_tiled_tma_atom(store, out, layout, box))


class Writer:
    """Finishes a warpgroup's sums piece by piece, and stores them.

    With a `store_map`, a warp fills one buffer while TMA reads another, and waits for no other
    warp. Without one, threads store their own elements. A `place` counts in warpgroups' tiles.
    """

    def __init__(
        self, plan: Plan, out: cute.Tensor, store_map: Any, epilogue: Epilogue, warp: Any
    ) -> None:
        self.plan, self.out, self.store_map, self.epilogue = plan, out, store_map, epilogue
        self.warp, self.thread = warp, arch.thread_idx()[0] % 128
        self.piece = SLAB, piece_columns(plan)
        # The sums of a piece lie in registers as those of a product of its size would.
        k_major = OperandMajorMode.K
        self.mma = hopper_helpers.make_trivial_tiled_mma(
            cute.Float16, cute.Float16, k_major, k_major, cute.Float32, (1, 1, 1), self.piece
        )
        if store_map:
            layout = _pieces(plan, out.element_type, SLAB)
            buffers = SmemAllocator().allocate_tensor(
                out.element_type, layout.outer, swizzle=layout.inner
            )
            self.buffers = buffers
        self.exchange = Exchange(plan, warp) if plan.split > 1 else None

    def prepare(self, place: Any) -> None:
        row, column, batch = place
        rows, columns = self.plan.group_rows, self.plan.columns
        diagonal = row * rows + self.thread % rows, column * columns + 2 * self.thread % columns
        self.epilogue.prefetch(*diagonal, batch)

    def write(self, sums: cute.Tensor, place: Any) -> None:
        if self.exchange is None:
            self._write(sums, place)
        elif place[0] * SLAB + self.warp % 4 * WARP_ROWS < self.out.shape[0]:
            if self.exchange.add_up(sums):
                self._write(sums, place)

    def _write(self, sums: cute.Tensor, place: Any) -> None:
        plan, (row, column, batch) = self.plan, place
        slabs, across = plan.group_rows // SLAB, plan.columns // self.piece[1]
        by_piece = cute.make_tensor(sums.iterator, (SLAB * self.piece[1] // 128, across, slabs))
        per_buffer = BUFFER_COLUMNS // self.piece[1]
        mine = self.mma.get_slice(self.thread)
        rounds = [(s, first) for first in range(0, across, per_buffer) for s in range(slabs)]
        for turn, (slab, first) in enumerate(rounds):
            results = []
            for piece in cute.range_constexpr(first, min(first + per_buffer, across)):
                at = row * slabs + slab, column * across + piece, batch
                share = Share(mine, self.out.shape, self.piece, at)
                values = self.epilogue.apply(by_piece[None, piece, slab].load(), share)
                if self.store_map:
                    results.append((values.to(self.out.element_type), at))
                else:
                    share.store(self.out, values)
            if self.store_map:
                # If the buffers do not divide the rounds, a tile starts in the one last used.
                is_recent = turn == 0 and len(rounds) % plan.buffers != 0
                self._send(results, turn % plan.buffers, 0 if is_recent else plan.buffers - 1)

    def _send(self, results: Any, buffer: int, in_flight: int) -> None:
        plan, dtype, (atom, coordinates) = self.plan, self.out.element_type, self.store_map
        stmatrix = hopper_helpers.sm90_get_smem_store_op(LayoutEnum.ROW_MAJOR, dtype, cute.Float32)
        spill = cute.make_tiled_copy_C_atom(stmatrix, self.mma)
        mine = spill.get_slice(self.thread).partition_D(self.buffers)
        boxes = cute.make_tensor(self.buffers.iterator, _pieces(plan, dtype, WARP_ROWS).outer)
        tiles = cute.tiled_divide(coordinates, (WARP_ROWS, self.piece[1]))
        sources, targets = cpasync.tma_partition(
            atom, 0, cute.make_layout(1), cute.group_modes(boxes, 0, 2), tiles
        )
        group, warp = divmod(self.warp, 4)
        first = (group * plan.buffers + buffer) * (BUFFER_COLUMNS // self.piece[1])

        arch.cp_async_bulk_wait_group(in_flight, read=True)
        arch.sync_warp()
        for piece, (values, _) in enumerate(results):
            held = cute.make_rmem_tensor(values.shape, dtype)
            held.store(values)
            cute.copy(spill, held, mine[None, None, None, first + piece])
        arch.fence_view_async_shared()
        arch.sync_warp()
        with arch.elect_one():
            for piece, (_, (slab, column, batch)) in enumerate(results):
                source = sources[None, 4 * (first + piece) + warp]
                cute.copy(atom, source, targets[None, 4 * slab + warp, column, batch])
            arch.cp_async_bulk_commit_group()

    def finish(self) -> None:
        if self.store_map:
            arch.cp_async_bulk_wait_group(0, read=True)


class Exchange:
    """Adds up the parts of a sum that is split over a cluster, in a fixed order.

    Each warp's rows belong to one block, into whose shared memory the others write their parts.
    """

    def __init__(self, plan: Plan, warp: Any) -> None:
        self.split = plan.split
        self.slot, self.owner = divmod(warp, plan.split)
        slots, memory = cute.ceil_div(4 * plan.groups, plan.split), SmemAllocator()
        shape = 4, arch.WARP_SIZE, plan.columns // 8, plan.split - 1, slots
        parts = memory.allocate_tensor(cute.Float32, cute.make_layout(shape), 16)
        self.parts, self.barriers = parts, memory.allocate_array(cute.Int64, slots)
        if arch.thread_idx()[0] < slots:
            arch.mbarrier_init(self.barriers + arch.thread_idx()[0], 1)
        arch.mbarrier_init_fence()
        arch.cluster_arrive_relaxed()
        arch.cluster_wait()

    def add_up(self, sums: cute.Tensor) -> Any:
        """Says whether this warp now has the total."""
        vectors = cute.make_tensor(sums.iterator, (4, cute.size(sums) // 4))
        parts = self.parts[None, arch.lane_idx(), None, None, self.slot]
        barrier = self.barriers + self.slot
        distance = (arch.block_idx_in_cluster() - self.owner) % self.split
        if distance == 0:
            with arch.elect_one():
                arch.mbarrier_arrive_and_expect_tx(barrier, 4 * arch.WARP_SIZE * cute.size(parts))
            arch.mbarrier_wait(barrier, 0)
            for part in cute.range(self.split - 1):
                vectors.store(vectors.load() + parts[None, None, part].load())
        else:
            for i in cute.range_constexpr(vectors.shape[1]):
                places = parts[None, i, distance - 1].iterator, barrier
                theirs = [arch.mapa(place, self.owner) for place in places]
                arch.inline_ptx(_SEND, read_only_args=theirs + [vectors[j, i] for j in range(4)])
        return distance == 0
