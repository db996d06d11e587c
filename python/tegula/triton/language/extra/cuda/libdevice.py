"""The same functions as `extra.libdevice`."""

from .. import libdevice as _libdevice

__all__ = _libdevice.__all__
globals().update({name: getattr(_libdevice, name) for name in __all__})
