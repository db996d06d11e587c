"""One search for the quickest configuration, which leaves the tensors as it found them."""

import contextlib
import json
import math
import os
import sys
import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy

from .. import _checking, _frameworks, _native, _rehearsal
from ._arguments import tensors_in
from ._copies import Copies
from ._timing import Stopwatch
from .compiler.errors import CompileTimeAssertionFailure
from .runtime.errors import OutOfResources

if TYPE_CHECKING:
    from .runtime.autotuner import Autotuner, Config

_UNFIT = (OutOfResources, CompileTimeAssertionFailure)
_FORMAT = 1  # of a choice on disk
_MILLISECONDS_OF_TRIALS = 20.0
_HOPELESS = 1.3  # times the best so far, after which a configuration gets no more turns
_PATIENT_SECONDS = 2.0
_SECONDS_BETWEEN_LOG_LINES = 10.0


class _Progress:
    """Says nothing while tuning is quick. A terminal gets one line that changes and then goes."""

    def __init__(self, kernel: str, total: int) -> None:
        self._kernel, self._total = kernel, total
        self._start = time.monotonic()
        self._next = self._start + _PATIENT_SECONDS
        self._is_shown = False

    def show(self, verb: str, done: int) -> None:
        now = time.monotonic()
        if now < self._next or sys.stderr is None:
            return
        text = f"autotuning `{self._kernel}`: {verb} {done} of {self._total} configurations"
        text += f" after {now - self._start:.0f} s"
        self._is_shown = sys.stderr.isatty()
        if self._is_shown:
            print(f"\r\x1b[K{text}", end="", file=sys.stderr, flush=True)
        else:
            print(text, file=sys.stderr, flush=True)
            self._next = now + _SECONDS_BETWEEN_LOG_LINES

    def close(self) -> None:
        if self._is_shown:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)


class Tuning:
    def __init__(
        self, tuner: "Autotuner", args: tuple[Any, ...], kwargs: dict[str, Any], grid: Any
    ) -> None:
        self._tuner, self._args, self._kwargs, self._grid = tuner, args, kwargs, grid
        self._tensors = list(tensors_in([*args, *kwargs.values()]))
        self._failures: list[Exception] = []
        self.is_final = True
        """False if no trials could be made, though they can later."""

    def choose(self, configs: Sequence["Config"], key: tuple[Any, ...]) -> "Config":
        device = self._tensors[0].device if self._tensors else _native.current_device()
        if device == _native.CPU or _checking.is_checking() or len(configs) == 1:
            self.is_final = device == _native.CPU or len(configs) == 1
            return self._first_that_fits(configs)
        subject = self._subject(configs, key, device)
        if self._tuner.cache_results and (kept := _native.read_cache(subject)):
            with contextlib.suppress(*_UNFIT):
                return self._first_that_fits([configs[int(kept)]])
        if rehearsal := _rehearsal.current():
            self.is_final, rehearsal.put_off_tuning = False, True
            return self._first_that_fits(configs)
        stream = _frameworks.current_stream(device, [x.source for x in self._tensors])
        if _native.is_capturing(device, stream):
            self.is_final = False
            return self._first_that_fits(configs)
        with contextlib.closing(_Progress(self._tuner.__name__, len(configs))) as progress:
            times = self._try_all(configs, Stopwatch(device, stream), progress)
        with contextlib.suppress(TypeError):  # a configuration may hold a list
            self._tuner.configs_timings = dict(zip(configs, times, strict=True))
        if min(times) == math.inf:
            raise self._nothing_fits()
        best = times.index(min(times))
        if self._tuner.cache_results:
            _native.write_cache(subject, str(best).encode())
        return configs[best]

    def launch_all(self) -> None:
        """For a rehearsal, which must see whatever may be chosen later."""
        kept = self._tuner.prune_configs(self._args, self._kwargs | {"grid": self._grid})
        for config in kept:
            with self._unless_unfit():
                self._tuner.fn[self._grid](*self._args, **self._keywords(config))
        if len(self._failures) == len(kept):
            raise self._nothing_fits()

    def _subject(self, configs: Sequence["Config"], key: tuple[Any, ...], device: int) -> str:
        """All that the choice depends on. If this misses something, that costs only speed."""
        compiler = os.stat(_native.__file__)
        return json.dumps(
            [
                ["autotune", _FORMAT, compiler.st_size, compiler.st_mtime_ns],
                [_native.release_of(device), _native.target_of(device)],
                [_native.multiprocessors_of(device), _native.l2_bytes_of(device)],
                list(self._tuner._kernel._sources(set())),
                [repr(part) for part in key[:-1]],
                [str(config) for config in configs],
            ]
        )

    def _nothing_fits(self) -> Exception:
        error = self._failures[0]
        error.add_note(f"no configuration of `{self._tuner.__name__}` fits; this is the first's")
        return error

    @contextlib.contextmanager
    def _unless_unfit(self) -> Iterator[None]:
        try:
            yield
        except _UNFIT as error:
            self._failures.append(error)

    def _keywords(self, config: "Config") -> dict[str, Any]:
        return self._tuner._configured(config, self._args, self._kwargs)

    def _first_that_fits(self, configs: Sequence["Config"]) -> "Config":
        for config in configs:
            with self._unless_unfit():
                self._tuner.fn._prepare(self._args, self._keywords(config))[0]._kernel.compile()
                return config
        raise self._nothing_fits()

    def _try_all(
        self, configs: Sequence["Config"], watch: Stopwatch, progress: _Progress
    ) -> list[float]:
        tuner, copies = self._tuner, Copies(watch)
        if tuner.pre_hook or tuner.post_hook or any(config.pre_hook for config in configs):
            copies.keep(self._tensors)  # since a hook may write any
        named = tuner._named(self._args, self._kwargs)
        copies.keep(tensors_in([named.get(x) for x in tuner.reset_to_zero + tuner.restore_value]))
        times = [math.inf] * len(configs)
        try:
            for done, index in enumerate(self._compile_all(configs, copies, progress)):
                with self._unless_unfit():
                    times[index] = self._time(configs[index], watch, copies, min(times))
                progress.show("timed", done + 1)
        finally:
            copies.restore()
        if tuner.pre_hook and min(times) < math.inf:
            best = configs[times.index(min(times))]
            tuner.pre_hook(named | best.all_kwargs(), reset_only=True)
        return times

    def _compile_all(
        self, configs: Sequence["Config"], copies: Copies, progress: _Progress
    ) -> list[int]:
        """Gives the indices of those that fit. Only tracing needs Python's lock."""
        from concurrent.futures import ThreadPoolExecutor

        pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
        jobs, fitting = {}, []
        try:
            for index, config in enumerate(configs):
                with self._unless_unfit():
                    kernel, tensors = self._tuner.fn._prepare(self._args, self._keywords(config))
                    slots, elsewhere = kernel._kernel.writes()
                    copies.keep(x for slot in slots if (x := tensors[slot]) is not None)
                    if elsewhere:
                        copies.keep_all_reached([*self._args, *self._kwargs.values()])
                    jobs[index] = pool.submit(kernel._init_handles)
                progress.show("traced", index + 1)
            for index, job in jobs.items():
                with self._unless_unfit():
                    job.result()
                    fitting.append(index)
                progress.show("compiled", index + 1)
        finally:
            pool.shutdown(cancel_futures=True)
        return fitting

    def _time(self, config: "Config", watch: Stopwatch, copies: Copies, best: float) -> float:
        """Every turn starts from the caller's data, as the launch itself will."""
        tuner = self._tuner
        launch = tuner.fn[self._grid]
        keywords = self._kwargs | config.all_kwargs()
        named = tuner._named(self._args, keywords)

        def prepare() -> None:
            copies.restore()
            self._keywords(config)
            if tuner.pre_hook:
                tuner.pre_hook(named)

        def work() -> None:
            try:
                launch(*self._args, **keywords)
            except Exception as error:
                if tuner.post_hook:
                    tuner.post_hook(named, exception=error)
                raise
            if tuner.post_hook:
                tuner.post_hook(named, exception=None)

        def both() -> None:
            prepare()
            work()

        if tuner.do_bench:
            result = tuner.do_bench(both, quantiles=(0.5, 0.2, 0.8))
            return float(result[0] if isinstance(result, Sequence) else result)
        estimate = min(watch.turns(3, work, prepare))
        if estimate > _HOPELESS * best:
            return estimate
        turns = watch.turns_in(tuner.num_reps or _MILLISECONDS_OF_TRIALS, estimate)
        return float(numpy.median(watch.turns(min(max(turns, 3), 100), work, prepare)))
