"""Pictures of layouts, thread-value maps, banks and atoms, for terminals and notebooks.

`_syntax` reads a value, `_subjects` makes a `Picture` of it, and `_terminal` or `_svg` draws that.
"""

from typing import Any

from .._errors import Error
from ._picture import View
from ._subjects import picture_of
from ._svg import as_svg


def for_notebook(value: Any) -> str | None:
    """The SVG, or `None`, on which a notebook shows the text alone."""
    try:
        return as_svg(picture_of(value, View(rows=32)))
    except Error:
        return None
