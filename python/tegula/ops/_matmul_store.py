"""Takes the sums of the Hopper product from registers to the result."""

import math
from typing import Any

from .. import cute
from ..cute import arch
from ..cute.nvgpu import OperandMajorMode, cpasync
from ..cute.nvgpu.warp import StMatrix8x8x16bOp
from ..cute.utils import LayoutEnum, SmemAllocator, hopper_helpers
from ._matmul_epilogue import Epilogue, Share
from ._matmul_plans import BUFFER_COLUMNS, SLAB, WARP_ROWS, Plan

_BUFFER = WARP_ROWS * BUFFER_COLUMNS  # the elements of a warp's buffer
_VECTORS_AT_ONCE = 8  # of four sums, while parts are added up
_SEND = (
    "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.f32"
    " [{$r0}], { {$r2}, {$r3}, {$r4}, {$r5} }, [{$r1}];"
)


class Piece:
    """How a slab's sums in `width` columns lie in registers, and how they reach the result.

    Each warp sends its own rows, as a box, from a buffer of its own.
    """

    def __init__(self, plan: Plan, out: cute.Tensor, width: int) -> None:
        self.shape, self.dtype, k_major = (SLAB, width), out.element_type, OperandMajorMode.K
        # They lie in registers as those of a product of this size would.
        self.mma = hopper_helpers.make_trivial_tiled_mma(
            cute.Float16, cute.Float16, k_major, k_major, cute.Float32, (1, 1, 1), self.shape
        )
        if not plan.buffers:
            return
        self.box, self.transposed = (WARP_ROWS, width), plan.transposed
        if plan.transposed or width in (16, 32, 64):
            order = LayoutEnum.COL_MAJOR if plan.transposed else LayoutEnum.ROW_MAJOR
            layout = hopper_helpers.make_smem_layout_epi(self.dtype, order, self.box, 1)
            self.layout, self.swizzle = cute.select(layout.outer, [0, 1]), layout.inner
        else:  # No swizzle has such rows, but their length itself spreads them over the banks.
            layout = self.layout = cute.make_layout(self.box, stride=(width, 1))
            self.swizzle = None
        store = cpasync.CopyBulkTensorTileS2GOp()
        self.atom, self.coordinates = cpasync.make_tiled_tma_atom(store, out, layout, self.box)

    def send(self, values: cute.TensorSSA, buffers: Any, warp: Any, corner: Any) -> None:
        """`buffers` points at those of the warpgroup, and `warp` counts within that."""
        start = cute.recast_ptr(buffers, self.swizzle)
        (rows, columns), (down, across) = self.layout.shape, self.layout.stride
        slab = cute.make_layout(((rows, 4), columns), stride=((down, _BUFFER), across))
        stmatrix = StMatrix8x8x16bOp(self.transposed, 2 if self.shape[1] % 16 else 4)
        spill = cute.make_tiled_copy_C_atom(cute.make_copy_atom(stmatrix, self.dtype), self.mma)
        mine = spill.get_slice(arch.thread_idx()[0] % 128)
        held = cute.make_rmem_tensor(values.shape, self.dtype)
        held.store(values)
        cute.copy(spill, held, mine.partition_D(cute.make_tensor(start, slab)))
        arch.fence_view_async_shared()
        arch.sync_warp()

        row, column, batch = corner
        box = cute.make_tensor(start + warp * _BUFFER, self.layout)
        matrix = self.coordinates[None, None, batch]
        rest = cute.domain_offset((row + warp * WARP_ROWS, column), matrix)
        place = cute.local_tile(rest, self.box, (0, 0))
        ends = cute.group_modes(box, 0, 2), cute.group_modes(place, 0, 2)
        source, target = cpasync.tma_partition(self.atom, 0, cute.make_layout(1), *ends)
        with arch.elect_one():
            cute.copy(self.atom, source, target)
            arch.cp_async_bulk_commit_group()


def make_pieces(plan: Plan, out: cute.Tensor) -> list[Piece]:
    """A whole piece, and then what those leave of a tile, as far as it has either."""
    widths = min(plan.group_columns, BUFFER_COLUMNS), plan.group_columns % BUFFER_COLUMNS
    return [Piece(plan, out, width) for width in dict.fromkeys(widths) if width]


class Writer:
    """Finishes a warpgroup's sums piece by piece, and stores them.

    With buffers, a warp fills one while TMA reads another, and waits for no other warp. Without,
    threads store their own elements. A `corner` is the first element of a warpgroup's tile.
    """

    def __init__(
        self, plan: Plan, out: cute.Tensor, pieces: list[Piece], epilogue: Epilogue, warp: Any
    ) -> None:
        self.plan, self.out, self.pieces, self.epilogue = plan, out, pieces, epilogue
        self.warp, self.thread = warp, arch.thread_idx()[0] % 128
        if plan.buffers:
            layout = cute.make_layout((4 * _BUFFER, plan.buffers, plan.groups))
            self.buffers = SmemAllocator().allocate_tensor(out.element_type, layout, 1024)
        self.exchange = Exchange(plan, warp) if plan.split > 1 else None

    def _cut(self, corner: Any) -> list[tuple[Piece, int, Share]]:
        """Each piece of a tile, with the index of its first sum."""
        plan, (row, column, batch), parts = self.plan, corner, []
        for left in cute.range_constexpr(0, plan.group_columns, BUFFER_COLUMNS):
            piece = self.pieces[0 if left + BUFFER_COLUMNS <= plan.group_columns else -1]
            for slab in cute.range_constexpr(plan.group_rows // SLAB):
                at = row + slab * SLAB, column + left, batch
                share = Share(piece.mma.get_slice(self.thread), self.out.shape, piece.shape, at)
                parts.append((piece, (slab * plan.group_columns + left) // 2, share))
        return parts

    def prepare(self, corner: Any) -> None:
        (row, column, batch), rows, columns = corner, self.plan.group_rows, self.plan.group_columns
        self.epilogue.prefetch(row + self.thread % rows, column + 2 * self.thread % columns, batch)

    def write(self, sums: cute.Tensor, corner: Any) -> None:
        if self.exchange is None:
            self._write(sums, corner)
        elif corner[0] + self.warp % 4 * WARP_ROWS < self.out.shape[0]:
            if self.exchange.add_up(sums):
                self._write(sums, corner)

    def _write(self, sums: cute.Tensor, corner: Any) -> None:
        parts, buffers = self._cut(corner), self.plan.buffers
        for turn, (piece, first, share) in enumerate(parts):
            values = cute.make_tensor(sums.iterator + first, piece.shape[1] // 2).load()
            values = self.epilogue.apply(values, share)
            if not buffers:
                share.store(self.out, values)
                continue
            values = values.to(self.out.element_type)
            # If the buffers do not divide the pieces, a tile starts in the one last used.
            is_recent = turn == 0 and len(parts) % buffers != 0
            arch.cp_async_bulk_wait_group(0 if is_recent else buffers - 1, read=True)
            arch.sync_warp()
            group, warp = divmod(self.warp, 4)
            piece.send(
                values, self.buffers[None, turn % buffers, group].iterator, warp, share.corner
            )

    def finish(self) -> None:
        if self.plan.buffers:
            arch.cp_async_bulk_wait_group(0, read=True)


class Exchange:
    """Adds up the parts of a sum that is split over a cluster, in a fixed order.

    Each warp's rows belong to one block, into whose shared memory the others write their parts.
    The cluster must synchronise between making this and using it.
    """

    def __init__(self, plan: Plan, warp: Any) -> None:
        self.split, self.plane = plan.split, math.prod(plan.cluster)
        self.slot, self.owner = divmod(warp, plan.split)
        slots, memory = cute.ceil_div(4 * plan.groups, plan.split), SmemAllocator()
        shape = 4, arch.WARP_SIZE, plan.columns // 8, plan.split - 1, slots
        parts = memory.allocate_tensor(cute.Float32, cute.make_layout(shape), 16)
        self.parts, self.barriers = parts, memory.allocate_array(cute.Int64, slots)
        if arch.thread_idx()[0] < slots:
            arch.mbarrier_init(self.barriers + arch.thread_idx()[0], 1)

    def add_up(self, sums: cute.Tensor) -> Any:
        """Says whether this warp now has the total."""
        vectors = cute.make_tensor(sums.iterator, (4, cute.size(sums) // 4))
        parts = self.parts[None, arch.lane_idx(), None, None, self.slot]
        barrier = self.barriers + self.slot
        mine, within = divmod(arch.block_idx_in_cluster(), self.plane)
        if mine == self.owner:
            with arch.elect_one():
                arch.mbarrier_arrive_and_expect_tx(barrier, 4 * arch.WARP_SIZE * cute.size(parts))
            arch.mbarrier_wait(barrier, 0)
            for first in cute.range_constexpr(0, vectors.shape[1], _VECTORS_AT_ONCE):
                self._add(vectors, parts, first)
        else:
            part = mine - (mine > self.owner)
            for i in cute.range_constexpr(vectors.shape[1]):
                places = parts[None, i, part].iterator, barrier
                theirs = [arch.mapa(place, self.owner * self.plane + within) for place in places]
                arch.inline_ptx(_SEND, read_only_args=theirs + [vectors[j, i] for j in range(4)])
        return mine == self.owner

    def _add(self, vectors: cute.Tensor, parts: cute.Tensor, first: int) -> None:
        """In the order of K whichever block does it, as tiles that overlap must agree."""
        count = min(_VECTORS_AT_ONCE, vectors.shape[1] - first)
        own, others = (
            cute.composition(
                cute.domain_offset((0, first, *rest), each), (4, count, *[None] * len(rest))
            )
            for each, rest in ((vectors, ()), (parts, (0,)))
        )
        if self.split == 2:
            own.store(own.load() + others[None, None, 0].load())
            return
        total = cute.zeros_like(own.load())
        for part in cute.range(self.owner):
            total += others[None, None, part].load()
        total += own.load()
        for part in cute.range(self.owner, self.split - 1):
            total += others[None, None, part].load()
        own.store(total)
