"""A copy between any two strided layouts."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from .. import cute
from ..cute import arch
from ._autograd import differentiable
from ._launch import Groups, Vectors, launch, merge_axes, merged_layout
from ._operands import VECTOR_BYTES, Operand, refuse, result

_WORDS = {1: cute.Uint8, 2: cute.Uint16, 4: cute.Uint32, 8: cute.Uint64}
_STRAIGHT_THREADS = 256
_TILE_THREADS = 512
_TILE_BYTES = 32768
_TILE_SIDE = 128


class Plan(NamedTuple):
    groups: Groups  # first the axes along which `out` is densest, then those of the source
    tile: tuple[int, int] | None  # None to go straight from one to the other
    written: int  # elements in an access
    read: int


def copy(source: Any, out: Any) -> Any:
    """Writes `source` to `out`, of the same shape and type, and gives `out`. Any strides work."""
    if out is None:
        refuse("`out` must be a tensor, not None")
    return differentiable(forward, backward, out, source)


def forward(out: Any, source: Any) -> tuple[Any, Sequence[Any]]:
    origin = Operand("source", source)
    target = result(out, origin.shape, origin)
    target.require_apart(origin)
    if not origin.is_empty:
        plan = _plan(origin, target)
        arguments: list[Any] = [origin, target]
        if plan.groups:
            read_axis, written_axis = plan.groups[1 if plan.tile else 0][0], plan.groups[0][0]
            arguments = [
                Vectors(origin, read_axis, plan.read),
                Vectors(target, written_axis, plan.written),
            ]
        launch(_copy, origin.device, (plan,), *arguments)
    return out, []


def backward(gradient: Any, needed: Sequence[bool]) -> Sequence[Any]:
    return [gradient]


def _plan(source: Operand, out: Operand) -> Plan:
    axes = sorted(range(len(out.shape)), key=lambda axis: abs(out.strides[axis]))
    groups = merge_axes(axes, [source, out])
    if not groups:
        return Plan(groups, None, 1, 1)
    steps = [abs(source.strides[group[0]]) for group in groups]
    densest = groups[steps.index(min(filter(None, steps))) if steps[0] else 0]
    written, read = out.widest_vector(groups[0][0]), source.widest_vector(densest[0])
    if densest == groups[0] and steps[0]:
        return Plan(groups, None, min(written, read), min(written, read))
    height, width = (
        1 << (math.prod(out.shape[axis] for axis in group) - 1).bit_length()
        for group in (groups[0], densest)
    )
    area = min(_TILE_BYTES // out.dtype.bytes, _TILE_SIDE**2)
    if densest == groups[0] or 4 * height * width < area:
        # The cache serves the scattered reads of a broadcast, or of a small plane.
        return Plan(groups, None, written, written)
    groups = groups[0], densest, *(group for group in groups[1:] if group != densest)
    # A tile keeps its area, but is no longer than a short axis.
    height = min(height, max(_TILE_SIDE, area // width))
    return Plan(groups, (height, area // height), min(written, height), min(read, area // height))


@cute.jit
def _copy(plan: cute.Constexpr, source: cute.Tensor, out: cute.Tensor) -> None:
    word = _WORDS[source.element_type.bytes]
    source, out = (
        cute.make_tensor(
            cute.recast_ptr(each.iterator, dtype=word), merged_layout(each, plan.groups)
        )
        for each in (source, out)
    )
    if plan.tile is None:
        source, out = (_as_vectors(each, plan.read) for each in (source, out))
        turns = min(VECTOR_BYTES // (plan.read * word.bytes), 8)
        blocks = cute.ceil_div(cute.size(out, mode=[1]), _STRAIGHT_THREADS * turns)
        straight_kernel(source, out, turns).launch(blocks, _STRAIGHT_THREADS)
    else:
        tiles = *cute.ceil_div(out.shape[:2], plan.tile), *out.shape[2:]
        transposing_kernel(source, out, tiles, plan).launch(cute.size(tiles), _TILE_THREADS)


def _as_vectors(tensor: cute.Tensor, vector: int) -> cute.Tensor:
    """(elements of a vector, vectors)."""
    (extent, *extents), (step, *steps) = tensor.shape, tensor.stride
    shape, stride = (vector, (extent // vector, *extents)), (step, (step * vector, *steps))
    return cute.make_tensor(tensor.iterator, cute.make_layout(shape, stride=stride))


@cute.kernel
def straight_kernel(source: cute.Tensor, out: cute.Tensor, turns: int) -> None:
    """A thread loads all of its `turns` vectors before it stores any."""
    first = arch.block_idx()[0] * _STRAIGHT_THREADS * turns + arch.thread_idx()[0]
    places = [first + i * _STRAIGHT_THREADS for i in range(turns)]
    masks = [cute.full(out.shape[0], at < cute.size(out, mode=[1]), cute.Boolean) for at in places]
    loaded = [source[None, at].load(mask=mask) for at, mask in zip(places, masks, strict=True)]
    for at, mask, values in zip(places, masks, loaded, strict=True):
        out[None, at].store(values, mask=mask)


@cute.kernel
def transposing_kernel(source: cute.Tensor, out: cute.Tensor, tiles: Any, plan: Plan) -> None:
    """A tile enters shared memory along mode 1, and leaves it along mode 0."""
    assert plan.tile
    down, across, *batch = cute.idx2crd(arch.block_idx()[0], tiles)
    source, out, shape = source[None, None, *batch], out[None, None, *batch], out.shape[:2]
    source, out, places = (
        cute.local_tile(whole, plan.tile, (down, across))
        for whole in (source, out, cute.make_identity_tensor(shape))
    )
    # One more word in each line puts the elements of a column in different banks.
    pitch = plan.tile[1] + max(4 // source.element_type.bytes, 1)
    layout = cute.make_layout(plan.tile, stride=(pitch, 1))
    staged = cute.utils.SmemAllocator().allocate_tensor(source.element_type, layout, 16)

    read, held, where = (_share(tile, 1, plan.read) for tile in (source, staged, places))
    held.store(read.load(mask=_inside(where, shape)))
    arch.sync_threads()
    written, held, where = (_share(tile, 0, plan.written) for tile in (out, staged, places))
    written.store(held.load(), mask=_inside(where, shape))


def _share(tile: cute.Tensor, mode: int, vector: int) -> cute.Tensor:
    """This thread's vectors along `mode`. Neighbouring threads take neighbouring ones."""
    tile = cute.make_tensor(tile.iterator, cute.select(tile.layout, mode=[mode, 1 - mode]))
    pattern = cute.make_layout((vector, _TILE_THREADS, cute.size(tile) // (vector * _TILE_THREADS)))
    return cute.composition(tile, pattern)[None, arch.thread_idx()[0], None]


def _inside(places: cute.Tensor, shape: Any) -> cute.TensorSSA:
    mask = cute.make_rmem_tensor(places.shape, cute.Boolean)
    for i in cute.range_constexpr(cute.size(places, mode=[1])):
        mask[None, i].fill(cute.elem_less(places[0, i], shape))
    return mask.load()
