"""Times calls on a GPU's stream, each from a cold cache."""

import functools
import sys
from collections.abc import Callable
from typing import Any

from .. import _native
from .._errors import DeviceError

# Well beyond any cache. Clearing it also keeps the GPU busy while the next call is submitted.
_FLUSHED_BYTES = 256 * 2**20
_MILLISECONDS_OF_A_FLUSH = 0.1


class Stopwatch:
    def __init__(self, device: int, stream: int) -> None:
        self.device, self._stream = device, stream

    def buffer(self, size: int) -> _native.GpuBuffer:
        try:
            return _native.GpuBuffer(self.device, self._stream, size)
        except DeviceError:
            if "torch" not in sys.modules:
                raise
        sys.modules["torch"].cuda.empty_cache()
        return _native.GpuBuffer(self.device, self._stream, size)

    @functools.cached_property
    def _flushed(self) -> _native.GpuBuffer:
        return self.buffer(_FLUSHED_BYTES)

    def turns(
        self, count: int, work: Callable[[], Any], prepare: Callable[[], Any] = lambda: None
    ) -> list[float]:
        """The milliseconds of each of `count` calls of `work`."""

        def before() -> None:
            prepare()
            self._flushed.clear()

        return _native.time_turns(self.device, self._stream, count, before, work)

    @staticmethod
    def turns_in(milliseconds: float, estimate: float) -> int:
        """How many turns take that long, if the work takes `estimate`."""
        return max(1, int(milliseconds / (estimate + _MILLISECONDS_OF_A_FLUSH)))
