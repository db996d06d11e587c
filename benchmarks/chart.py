"""Draws ratios to a peer as an SVG dot plot, one row for each group of cases."""

from collections.abc import Mapping, Sequence
from xml.sax.saxutils import escape

_LEFT, _WIDTH, _TOP, _ROW = 330, 420, 58, 26
_LEAST, _MOST, _TICK = 0.5, 1.5, 0.25
_AHEAD, _BEHIND = "#1a7f5a", "#c2571a"


def _x(ratio: float) -> float:
    """A ratio beyond the axis sits at its end; the row's text has the figure."""
    share = (min(max(ratio, _LEAST), _MOST) - _LEAST) / (_MOST - _LEAST)
    return round(_LEFT + _WIDTH * share, 1)


def _text(x: float, y: float, text: str, anchor: str = "start", style: str = "") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}"{style}>{escape(text)}</text>'


def _row(y: int, label: str, ratios: Sequence[float]) -> list[str]:
    span = " to ".join(dict.fromkeys(f"{end(ratios):.2f}" for end in (min, max)))
    dots = [
        f'<circle cx="{_x(ratio)}" cy="{y}" r="5" fill-opacity="0.7" '
        f'fill="{_AHEAD if ratio >= 1 else _BEHIND}"/>'
        for ratio in ratios
    ]
    return [_text(_LEFT - 14, y + 4, label, "end"), *dots, _text(_LEFT + _WIDTH + 14, y + 4, span)]


def draw(title: str, groups: Mapping[str, Sequence[float]]) -> str:
    width, bottom = _LEFT + _WIDTH + 110, _TOP + _ROW * len(groups) - _ROW // 2
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {bottom + 34}" '
        f'width="{width}" font-family="sans-serif" font-size="13" fill="#222">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        _text(width / 2, 26, title, "middle", ' font-size="15" font-weight="bold"'),
    ]
    for step in range(round((_MOST - _LEAST) / _TICK) + 1):
        ratio = _LEAST + step * _TICK
        colour = "#555" if ratio == 1 else "#ddd"
        parts.append(f'<path d="M{_x(ratio)} {_TOP - _ROW // 2}V{bottom}" stroke="{colour}"/>')
        parts.append(_text(_x(ratio), bottom + 18, f"{ratio:.2f}", "middle"))
    for index, (label, ratios) in enumerate(groups.items()):
        parts += _row(_TOP + _ROW * index, label, ratios)
    return "\n".join([*parts, "</svg>\n"])
