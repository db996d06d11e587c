"""Everything that rewritten code calls."""

# ruff: noqa: F401
from ._calls import attribute, call, imported, matched, peek, target, unguarded
from ._changes import changing, consumed, updating, updating_item
from ._expressions import and_, assign, contains, equal, if_else, is_, not_, or_, test, unequal
from ._flow import function, if_
from ._loops import for_, while_
from ._text import formatted, percent
from ._trace import Unwinding
from ._unwinding import assert_, handling, raised, try_, with_
