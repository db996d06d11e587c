"""What becomes of a product's sums before they are stored."""

from typing import Any, NamedTuple

from .. import cute
from ..cute import arch


def inside(coordinates: cute.Tensor, shape: Any) -> cute.TensorSSA:
    mask = cute.make_rmem_tensor(coordinates.shape, cute.Boolean)
    for i in cute.range_constexpr(cute.size(mask)):
        mask[i] = cute.elem_less(coordinates[i], shape)
    return mask.load()


class Share:
    """One thread's elements of the tile at `corner`, in any tensor of the shape (M, N, batch)."""

    def __init__(self, mma: Any, shape: Any, tile: Any, corner: Any) -> None:
        self._mma, self._shape, self._tile = mma, shape[:2], tile
        self.corner, self._batch = corner, corner[2]
        self._where = self._cut(cute.make_identity_tensor(self._shape))

    def _cut(self, matrix: cute.Tensor) -> cute.Tensor:
        rest = cute.domain_offset(self.corner[:2], matrix)
        return self._mma.partition_C(cute.local_tile(rest, self._tile, (0, 0)))

    def load(self, tensor: cute.Tensor) -> cute.TensorSSA:
        """As float32. An element that the tensor repeats is read once."""
        source = self._cut(tensor[None, None, self._batch])
        distinct = cute.filter_zeros(source)
        held = cute.make_rmem_tensor(distinct.shape, cute.Float32)
        wanted = cute.make_rmem_tensor(distinct.shape, cute.Boolean)
        repeating = cute.make_layout(source.shape, stride=held.stride)
        # Repeats share a register, which ends up saying whether the first of them is inside.
        for i in cute.range_constexpr(cute.size(source) - 1, -1, -1):
            wanted[repeating(i)] = cute.elem_less(self._where[i], self._shape)
        held.store(distinct.load(mask=wanted.load()).to(cute.Float32))
        return cute.make_tensor(held.iterator, repeating).load()

    def store(self, tensor: cute.Tensor, values: cute.TensorSSA) -> None:
        target = self._cut(tensor[None, None, self._batch])
        values = values.to(tensor.element_type).reshape(target.shape)
        target.store(values, mask=inside(self._where, self._shape))


class Epilogue(NamedTuple):
    """`activation(sums * scale_a * scale_b + bias) * gradient`, without the parts that are None.

    A term is a number, or a tensor of the result's shape.
    """

    activation: Any
    scale_a: Any
    scale_b: Any
    bias: Any
    gradient: Any

    def prefetch(self, row: Any, column: Any, batch: Any) -> None:
        """Brings one element of each term nearer. A tile's diagonal covers its vectors."""
        for term in self[1:]:
            if isinstance(term, cute.Tensor):
                at = min(row, term.shape[0] - 1), min(column, term.shape[1] - 1), batch
                address = term.iterator + term.layout(at)
                arch.inline_ptx("prefetch.global.L1 [{$r0}];", read_only_args=[address])

    def apply(self, sums: cute.TensorSSA, share: Share) -> cute.TensorSSA:
        def read(term: Any) -> Any:
            return share.load(term).reshape(sums.shape) if isinstance(term, cute.Tensor) else term

        values = sums
        scales = [read(scale) for scale in (self.scale_a, self.scale_b) if scale is not None]
        if scales:
            values *= scales[0] * scales[1] if len(scales) == 2 else scales[0]
        if self.bias is not None:
            values += read(self.bias)
        if self.activation is not None:
            values = self.activation(values).reshape(sums.shape)
        return values if self.gradient is None else values * read(self.gradient)
