"""Puts into words the obstacles that the passes met, and what removes each in either dialect."""

import os
import re
from collections.abc import Sequence
from typing import Any

# By obstacle: what was found, then the advice for a thread-level and for a block-level kernel.
_PLAIN = {
    "leftover": ("it is what remains of {number} neighbours after wider accesses", "", ""),
    "overlap": (
        "these stores may hit one address, so only those next in the copy's order are joined",
        "make the mode of stride 1 the first",
        "",
    ),
    "placement": (
        "its elements stay in the threads where other operations have them",
        "",
        "if another access of these values is narrow, widen that one",
    ),
    "ordering": ("it is volatile, or orders memory, so each element goes by itself", "", ""),
    "atom": ("its atom moves {number} bytes", "raise `num_bits_per_copy`", ""),
    "atomic": ("it is atomic; only sums of floats whose result is unused go as vectors", "", ""),
    "fallback": ("it runs only for a tile that the wide copy of this line cannot take", "", ""),
    "tile": ("its elements are not neighbours in the shared tile that they go to", "", ""),
    "matrices": ("its atom moves fewer than four matrices", "raise `num_matrices`", ""),
}


def _where(culprit: Any) -> str:
    return f" at {os.path.basename(culprit.site[0])}:{culprit.site[1]}" if culprit.site else ""


def _thread_advice(culprit: Any) -> str:
    name, needed = culprit.name, culprit.needed
    if culprit.kind == "pointer":
        return f"give `{name}` `assumed_align={needed}`"
    if culprit.kind == "shared":
        return f"allocate it with `byte_alignment={needed}`"
    if size := re.fullmatch(r"(.*)\.(shape|stride)\[(\d+)\]", name):
        mode = size[3] if size[2] == "shape" else "mode"
        return f"mark `{size[1]}` with `mark_compact_shape_dynamic({mode}, divisibility={needed})`"
    return f"say `cute.assume({name or 'value'}, divby={needed})`"


def _block_advice(culprit: Any) -> str:
    if culprit.kind == "pointer":
        return "pass a tensor that starts on a multiple of 16 bytes"
    if culprit.kind == "integer":
        multiple = 16 if culprit.needed > 8 else 8
        return f"pass a multiple of {multiple}, or make it a constexpr"
    return f"say `tl.multiple_of(value, {culprit.needed})`"


def _lacking_divisor(culprit: Any, is_block: bool) -> str:
    """A line about a value that is not known to be enough of a multiple."""
    if culprit.kind == "constant":
        return f"a constant offset of {culprit.known} bytes is added"
    if culprit.kind == "index":
        return f"an index moves it in steps of {abs(culprit.known)} bytes"
    subject = {
        "loaded": f"a value loaded{_where(culprit)}",
        "computed": f"a value computed{_where(culprit)}",
    }.get(culprit.kind, f"`{culprit.name}`")
    if culprit.kind in ("pointer", "shared"):
        fact = f"is not known to be aligned to {culprit.needed} bytes"
    else:
        fact = f"is not known to be a multiple of {culprit.needed}"
    return f"{subject} {fact}: {(_block_advice if is_block else _thread_advice)(culprit)}"


def _alignment(obstacle: Any, is_block: bool) -> list[str]:
    head = f"its address is known to be a multiple of only {obstacle.number} bytes"
    return [head, *(_lacking_divisor(culprit, is_block) for culprit in obstacle.culprits)]


def _mask(obstacle: Any, is_block: bool) -> list[str]:
    lines = [f"its mask may change within {obstacle.number} neighbouring elements"]
    for culprit in obstacle.culprits:
        if culprit.kind == "loaded" and not culprit.needed:
            lines.append(f"it depends on values loaded{_where(culprit)}")
        elif culprit.needed:
            lines.append(_lacking_divisor(culprit, is_block))
    return lines


def _step(culprit: Any, is_block: bool) -> str:
    """A line about a value that decides how far apart elements are."""
    if culprit.kind == "integer" and culprit.needed:
        return _lacking_divisor(culprit, is_block)
    if culprit.kind != "integer":
        advice = ": if they come in runs, say `tl.max_contiguous`" if is_block else ""
        return f"the offsets are {culprit.kind}{_where(culprit)}{advice}"
    if is_block:
        advice = "pass 1 for it"
    elif size := re.fullmatch(r"(.*)\.stride\[(\d+)\]", culprit.name):
        advice = f"if it is 1, mark `{size[1]}` with `mark_layout_dynamic(leading_dim={size[2]})`"
    else:
        advice = "if it is 1, make it a Constexpr"
    return f"the distance depends on `{culprit.name}`: {advice}"


def _stride(obstacle: Any, is_block: bool) -> list[str]:
    if obstacle.kind == "runs":
        lines = [f"its elements are neighbours only in runs of {obstacle.number}"]
    elif obstacle.number:
        lines = [f"its elements have a stride of {obstacle.number}, not 1"]
    else:
        lines = ["its elements are not known to be neighbours"]
    lines += [_step(x, is_block) for x in obstacle.culprits if x.kind not in ("constant", "index")]
    if len(lines) == 1 and not is_block:
        lines.append("give each thread 16 bytes along the mode of stride 1")
    return lines


def _elements(obstacle: Any, is_block: bool) -> list[str]:
    count = f"{obstacle.number} element{'s' * (obstacle.number > 1)}"
    if is_block:
        return [f"each thread has only {count} of it", "use a larger block, or fewer warps"]
    return [f"it moves only {count}", "copy, `load()` or `store()` a slice of 16 bytes"]


_WORDED = {
    "alignment": _alignment,
    "mask": _mask,
    "stride": _stride,
    "runs": _stride,
    "elements": _elements,
}


def _plain(kind: str, number: int, is_block: bool) -> list[str]:
    found, *advice = _PLAIN[kind]
    return [found.format(number=number), advice[is_block]]


def _by_instruction(access: Any, accesses: Sequence[Any], is_block: bool) -> str | None:
    """The obstacle of an access whose width no pass chose."""
    if access.verb == "atomic":
        return "atomic"
    if access.instruction in ("ldmatrix", "stmatrix"):
        return "matrices"
    if access.instruction == "cp.async":
        return "tile" if is_block else "atom"
    copies = (x for x in accesses if x.instruction in ("TMA", "cp.async"))
    return "fallback" if any(x.site == access.site for x in copies) else None


def reasons_for(access: Any, accesses: Sequence[Any], is_block: bool) -> dict[str, str]:
    """By obstacle: a line that says what it is, and one for each culprit or piece of advice."""
    found = {
        x.kind: _WORDED[x.kind](x, is_block)
        if x.kind in _WORDED
        else _plain(x.kind, x.number, is_block)
        for x in access.obstacles
    }
    kind = _by_instruction(access, accesses, is_block)
    # A thread-level cp.async falls back on an ordinary copy, which has obstacles of its own.
    if kind and (not found or (kind == "fallback" and not is_block)):
        found = {kind: _plain(kind, access.bytes, is_block)} | found
    return {kind: "\n  - ".join(filter(None, lines)) for kind, lines in found.items()}
