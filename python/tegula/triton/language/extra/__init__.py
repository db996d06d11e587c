"""What belongs to one vendor's GPUs."""

from . import cuda, libdevice

__all__ = ["cuda", "libdevice"]
