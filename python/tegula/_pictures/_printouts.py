"""Reads the several lines that CuTe prints for an atom, a tiled copy or a tiled MMA."""

import re
from typing import Any

from .. import cute
from ._atoms import NamedMma, mma_named, mma_names
from ._syntax import ExpressionError, evaluate
from ._values import PrintedAtom, text_of

_HEADING = re.compile(r"\s*(Tiled ?(MMA|Copy)|(MMA|Copy)[_ ]Atom)[ \t\r]*\n")
_FIELD = re.compile(r"^ *([A-Za-z][\w ]{0,30}): +(\S.*)$", re.MULTILINE)
# The names that the DSL prints, as C++ prints them. Case, spaces and underscores do not count.
_SYNONYMS = {
    "tvlayouttiled": "tiledlayouttv",
    "tvlayoutsrc": "vallayoutsrc",
    "tvlayoutdst": "vallayoutdst",
    **{f"tvlayout{operand}": f"layout{operand}tv" for operand in "abc"},
}


def read(text: str) -> Any:
    """The value of an expression, or of a printout."""
    return _Printout(text).value() if _HEADING.match(text) else evaluate(text)


def _key(name: str) -> str:
    plain = re.sub("[ _]", "", name).lower()
    return _SYNONYMS.get(plain, plain)


def _by_mode(layout: Any) -> Any:
    return cute.coalesce(layout, (1, 1))


class _Printout:
    def __init__(self, text: str) -> None:
        self._text = text
        self._fields = {_key(found[1]): found for found in _FIELD.finditer(text)}

    def _field(self, name: str, kind: type = cute.Layout) -> Any:
        if _key(name) not in self._fields:
            raise ExpressionError(f"the printout lacks its `{name}:` line")
        value = evaluate(self._text, *self._fields[_key(name)].span(2))
        if not isinstance(value, kind):
            raise ExpressionError(f"`{name}:` needs a {kind.__name__}, not {text_of(value)}")
        return value

    def value(self) -> Any:
        if "tilermn" in self._fields:
            return self._field("Tiler_MN", object), self._field("TiledLayout_TV")
        if "vallayoutsrc" in self._fields:
            element = self._fields.get("valuetype")
            width = re.search(r"[1-9]\d{0,2}", element[2]) if element else None
            layouts = self._field("ValLayoutSrc"), self._field("ValLayoutDst")
            return PrintedAtom(layouts, bits=int(width[0]) if width else 16)
        shape = self._field("Shape_MNK", tuple)
        if len(shape) != 3 or not all(type(extent) is int for extent in shape):
            raise ExpressionError(f"`Shape_MNK:` needs three integers, not {text_of(shape)}")
        atom = PrintedAtom(tuple(self._field(f"Layout{operand}_TV") for operand in "ABC"), shape)
        if "thrlayoutvmnk" not in self._fields:
            return atom
        threads = self._field("ThrLayoutVMNK")
        return self._tiled(atom, threads, self._field("PermutationMNK", tuple))

    def _tiled(self, printed: PrintedAtom, threads: Any, permutation: Any) -> cute.TiledMma:
        width = cute.size(printed.shape, 1)
        named = [mma_named(name) for name in mma_names(width if width < 1000 else 8)]
        for op in [*filter(None, named), cute.nvgpu.MmaUniversalOp(cute.Float32)]:
            atom = cute.make_mma_atom(op)
            layouts = atom.tv_layout_A, atom.tv_layout_B, atom.tv_layout_C
            same = list(map(_by_mode, layouts)) == list(map(_by_mode, printed.layouts))
            if same and atom.shape_mnk == printed.shape:
                if isinstance(op, NamedMma):  # It stands for all that differ only in their types.
                    op.name = text_of(printed)
                group = cute.size(atom.thr_id)
                atoms = cute.recast_layout(group, 1, threads)
                return cute.make_tiled_mma(op, cute.select(atoms, [1, 2, 3]), permutation)
        raise ExpressionError(
            "no instruction that Tegula has lies like this one\n"
            "  hint: give the lines from `MMA_Atom` on, to see the atom alone"
        )
