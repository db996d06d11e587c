"""Chooses the picture for a value, and makes those of offsets."""

import dataclasses
import itertools
import math
import string
from collections.abc import Callable, Iterator
from typing import Any

from .. import cute
from .._errors import ArgumentError
from ..cute._tuples import leaves, map_leaves
from . import _banks, _threads
from ._atoms import SizedCopy, copy_atom
from ._picture import Axis, Cell, Grid, Picture, View, category, shade
from ._values import PrintedAtom, Sketch, Stored, Unknown, has_unknown, text_of

_MAX_PLANES = 4
_UNKNOWN_EXTENT = 8
_LAYOUTS = (cute.Layout, cute.ComposedLayout, cute.Swizzle, Stored, Sketch)
_ATOMS = (cute.MmaOp, cute.MmaAtom, cute.CopyOp, cute.CopyAtom, SizedCopy, PrintedAtom)
_HOPPER_NOTE = (
    "This swizzle counts in elements. If it comes from Hopper's helpers it counts in bytes: "
    "write smem_ptr[16b](unset), with your elements' width, in place of the offset."
)


def _is_tiling(value: Any) -> bool:
    """Whether it is a tile's shape and a thread-value layout, as `make_layout_tv` gives them."""
    return (
        isinstance(value, tuple)
        and len(value) == 2
        and isinstance(value[1], cute.Layout)
        and not isinstance(value[0], (cute.Layout, type(None)))
        and cute.rank(value[1]) == 2
        and all(type(leaf) in (int, cute.Layout) for leaf in leaves(value[0]))
    )


def has_picture(value: Any) -> bool:
    return isinstance(value, (*_LAYOUTS, *_ATOMS)) or _is_tiling(value)


def picture_of(value: Any, view: View) -> Picture:
    if isinstance(value, _LAYOUTS):
        if view.thread is not None:
            raise ArgumentError(f"{value} has no threads\n  hint: give --tile the tile's shape")
        return _of_layout(value, view)
    if not has_picture(value):
        raise ArgumentError(f"there is no picture of {text_of(value)}")
    if view.access:
        raise ArgumentError(f"only a layout or a swizzle has banks, not {text_of(value)}")
    if isinstance(value, tuple):
        return _threads.of_tiling(value[0], value[1], view)
    if isinstance(value, (cute.CopyOp, SizedCopy)):
        try:
            value = copy_atom(value, getattr(cute, f"Uint{_width(view.bits or 16, 64, 8)}"))
        except (TypeError, AttributeError):  # An operation checks its arguments only here.
            raise ArgumentError(f"there is no such copy as {value}") from None
    if isinstance(value, cute.MmaOp):
        value = cute.make_mma_atom(value)
    return _threads.of_atom(value, view)


def _width(bits: int, most: int, least: int = 1) -> int:
    if not least <= bits <= most or bits & (bits - 1):
        raise ArgumentError(
            f"an element's bits must be a power of 2 from {least} to {most}: {bits}"
        )
    return bits


def _of_layout(value: Any, view: View) -> Picture:
    title, notes = text_of(value), []
    if isinstance(value, Stored):
        if view.bits not in (None, value.bits):
            raise ArgumentError(f"the elements have {value.bits} bits, not {view.bits}")
        view, notes = dataclasses.replace(view, bits=value.bits), list(value.notes)
        value = value.layout
    elif isinstance(swizzle := getattr(value, "inner", None), cute.Swizzle):
        like_hoppers = swizzle.num_bits and (swizzle.num_base, swizzle.num_shift) == (4, 3)
        notes += [_HOPPER_NOTE] if like_hoppers and view.bits != 8 else []

    if isinstance(value, Sketch):
        if view.access:
            raise ArgumentError(f"the banks of {value} depend on the value of each `?`")
        return _of_sketch(value, view)
    if isinstance(value, cute.Swizzle):
        if not view.access:
            return _of_swizzle(value, view)
        value = _period(value)
    if not cute.is_static(value):
        raise ArgumentError(f"{value} is known only at run time")
    if cute.size(value) == 0:
        return Picture(title, [], ["It has no elements."])

    if view.access:
        bits = _width(view.bits or (16 if view.access == "ldmatrix" else 32), 128)
        grids, found = _banks.of_planes(list(_planes(value)), view, bits)
        notes = found + notes
    else:
        grids = _offsets(value, view, text_of)
    return Picture(title, [[grid] for grid in grids], notes + _planes_left_out(value))


def _planes(layout: Any) -> Iterator[tuple[str, Any, Any, Callable[[int, int], Any]]]:
    """The first matrices of a layout: each one's name, two shapes, and function."""
    modes = cute.wrap(layout.shape)
    if len(modes) < 2:
        yield "", 1, layout.shape, lambda _, column: layout(column)
        return
    others = tuple(map(cute.size, modes[2:]))
    for index in range(min(math.prod(others), _MAX_PLANES)):
        rest = cute.idx2crd(index, others) if others else ()

        def at(row: int, column: int, rest: Any = rest) -> Any:
            return layout((row, column, *rest))

        yield text_of((None, None, *rest)) if rest else "", modes[0], modes[1], at


def _planes_left_out(layout: Any) -> list[str]:
    count = math.prod(leaves(cute.wrap(layout.shape)[2:]))
    return [f"Cropped to {_MAX_PLANES} of {count:,} slices."] if count > _MAX_PLANES else []


def _offsets(layout: Any, view: View, write: Callable[[Any], str]) -> list[Grid]:
    planes = []
    for name, down, across, at in _planes(layout):
        rows, columns = Axis.of(down, view.rows), Axis.of(across, view.columns)
        values = [[at(row, column) for column in columns.labels] for row in rows.labels]
        planes.append((name, rows, columns, values))
    fill = _colouring(layout, [value for *_, values in planes for row in values for value in row])
    return [
        Grid(name, rows, columns, [[Cell(write(x), fill(x)) for x in row] for row in values])
        for name, rows, columns, values in planes
    ]


def _colouring(layout: Any, values: list[Any]) -> Callable[[Any], str]:
    """By the field that a swizzle changes, or else by the order of the values."""
    swizzle = getattr(layout, "inner", None)
    if isinstance(swizzle, cute.Swizzle) and swizzle.num_bits:
        low = swizzle.num_base + max(0, -swizzle.num_shift)
        return lambda value: category((value >> low) % (1 << swizzle.num_bits))
    order = sorted(set(values), key=lambda value: tuple(leaves(value))[::-1])
    shades = {value: shade(place / max(len(order) - 1, 1)) for place, value in enumerate(order)}
    return shades.__getitem__


def _period(swizzle: cute.Swizzle) -> cute.ComposedLayout:
    """Rows of offsets, one for each pattern that the swizzle has."""
    width = 1 << (swizzle.num_base + abs(swizzle.num_shift))
    return cute.composition(swizzle, cute.make_layout((1 << swizzle.num_bits, width), (width, 1)))


def _of_swizzle(swizzle: cute.Swizzle, view: View) -> Picture:
    whole, run = _period(swizzle), 1 << swizzle.num_base
    height, width = whole.shape
    starts = cute.composition(whole, (None, cute.make_layout(width // run, run)))
    (grid,) = _offsets(starts, view, text_of)
    rows = Axis.of(height * width, view.rows, width)
    grid = dataclasses.replace(grid, rows=rows, columns=Axis.of(width, view.columns, run))
    notes = ["Cells: where the offset row + column goes."]
    notes += [f"Runs of {run} offsets move together."] if run > 1 else []
    return Picture(str(swizzle), [[grid]], notes)


def _of_sketch(sketch: Sketch, view: View) -> Picture:
    """Each unknown stride becomes an axis of a coordinate, so the algebra counts its multiples."""
    modes = cute.wrap(sketch.shape)
    if any(has_unknown(list(leaves(mode))[:-1]) for mode in modes):
        raise ArgumentError(
            f"where the elements of {sketch} lie depends on a `?` inside a mode\n"
            "  hint: write a number in its place"
        )
    shape = map_leaves(lambda x: _UNKNOWN_EXTENT if isinstance(x, Unknown) else x, sketch.shape)
    stride, write, notes = sketch.stride, text_of, []
    if has_unknown(stride):
        count = sum(isinstance(leaf, Unknown) for leaf in leaves(stride))
        if count > 26 or not all(isinstance(leaf, (int, Unknown)) for leaf in leaves(stride)):
            raise ArgumentError(f"{sketch} needs a number in place of each `?` of its stride")
        letters, axes = string.ascii_lowercase[:count], itertools.count(1)
        stride = map_leaves(
            lambda x: cute.E(next(axes)) if isinstance(x, Unknown) else cute.ScaledBasis(x, 0),
            stride,
        )
        named = iter(letters)
        written = map_leaves(lambda x: next(named) if has_unknown(x) else x, sketch.stride)
        notes = [f"The stride is taken as {text_of(written)}."]

        def write(value: Any) -> str:
            constant, *factors = cute.wrap(value)
            pairs = zip(factors, letters, strict=False)
            terms = [f"{n if n > 1 else ''}{letter}" for n, letter in pairs if n]
            return "+".join(terms + [str(constant)] * bool(constant)).replace("+-", "-") or "0"

    layout = cute.make_layout(shape, stride)
    if cute.size(layout) == 0:
        return Picture(str(sketch), [], ["It has no elements."])
    down, across = modes[:2] if len(modes) > 1 else (1, modes)

    def opened(axis: Axis, mode: Any) -> Axis:
        return dataclasses.replace(axis, extent=None) if has_unknown(mode) else axis

    grids = [
        dataclasses.replace(g, rows=opened(g.rows, down), columns=opened(g.columns, across))
        for g in _offsets(layout, view, write)
    ]
    unknown_depth = [f"Cropped to {len(grids)} of ? slices."]
    notes += unknown_depth if has_unknown(modes[2:]) else _planes_left_out(layout)
    return Picture(str(sketch), [[grid] for grid in grids], notes)
