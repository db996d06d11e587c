"""`autotune` and `heuristics`, which choose a launch's constants."""

import functools
import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from ... import _errors, _rehearsal
from ..._errors import ArgumentError
from ..._locks import ProcessLock
from .._tuning import Tuning
from .jit import KernelInterface, Prepared

_OPTIONS = ("num_warps", "num_ctas", "num_stages", "maxnreg")
_PLAIN = frozenset((int, float, bool, str, type(None)))
# Two searches at once would spoil each other's timings, and put back each other's writes.
_searching = ProcessLock()


def _names(what: str, given: Any) -> list[str]:
    names = list(given) if isinstance(given, Iterable) else [given]
    if not isinstance(given, Iterable) or not all(isinstance(name, str) for name in names):
        message = f"`{what}` is {given!r}, but must be a list of the names of arguments"
        raise _errors.here(ArgumentError, message)
    return [given] if isinstance(given, str) else names


class Config:
    """Arguments and launch options to try. `pre_hook` gets all arguments before each launch."""

    def __init__(
        self,
        kwargs: dict[str, Any],
        num_warps: int = 4,
        num_stages: int = 3,
        num_ctas: int = 1,
        maxnreg: int | None = None,
        pre_hook: Callable[[dict[str, Any]], Any] | None = None,
        ir_override: Any = None,
    ) -> None:
        if ir_override is not None:
            raise _errors.here(ArgumentError, "`ir_override` needs Triton's own compiler")
        self.kwargs, self.pre_hook = kwargs, pre_hook
        self.num_warps, self.num_stages = num_warps, num_stages
        self.num_ctas, self.maxnreg = num_ctas, maxnreg

    def all_kwargs(self) -> dict[str, Any]:
        result = dict(self.kwargs, num_warps=self.num_warps, num_stages=self.num_stages)
        result["num_ctas"] = self.num_ctas
        if self.maxnreg is not None:
            result["maxnreg"] = self.maxnreg
        return result

    def __str__(self) -> str:
        named = self.kwargs | {name: getattr(self, name) for name in _OPTIONS}
        return ", ".join(f"{name}: {value}" for name, value in named.items())

    def __repr__(self) -> str:
        return f"<Config {self}>"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Config):
            return NotImplemented
        return (self.all_kwargs(), self.pre_hook) == (other.all_kwargs(), other.pre_hook)

    def __hash__(self) -> int:
        return hash((frozenset(self.all_kwargs().items()), self.pre_hook))


class _Wrapper(KernelInterface):
    def __init__(self, fn: Any) -> None:
        if not isinstance(fn, KernelInterface):
            message = f"this decorator goes above `jit`, but was given a {type(fn).__name__}"
            raise _errors.here(ArgumentError, message)
        self.fn, self.arg_names = fn, fn.arg_names
        self._kernel: Any = fn._kernel if isinstance(fn, _Wrapper) else fn
        self.base_fn = self._kernel.fn
        self.__name__ = self.base_fn.__name__

    def _named(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        return dict(zip(self.arg_names, args, strict=False), **kwargs)


class Heuristics(_Wrapper):
    """Computes some arguments from the others."""

    def __init__(self, fn: Any, arg_names: Any, values: Mapping[str, Callable[..., Any]]) -> None:
        super().__init__(fn)
        self.values = values

    def _completed(self, args: Sequence[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
        named, result = self._named(args, kwargs), dict(kwargs)
        for name, compute in self.values.items():
            named[name] = result[name] = compute(named)
        return result

    def run(self, *args: Any, grid: Any, warmup: bool = False, **kwargs: Any) -> Any:
        return self.fn.run(*args, grid=grid, warmup=warmup, **self._completed(args, kwargs))

    def _prepare(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Prepared:
        return self.fn._prepare(args, self._completed(args, kwargs))


class Autotuner(_Wrapper):
    """Launches with the quickest configuration for the values of `key` and the tensors' types."""

    def __init__(
        self,
        fn: Any,
        arg_names: Any,
        configs: Iterable[Config],
        key: Iterable[str],
        reset_to_zero: Iterable[str] | None = None,
        restore_value: Iterable[str] | None = None,
        pre_hook: Callable[..., Any] | None = None,
        post_hook: Callable[..., Any] | None = None,
        prune_configs_by: Mapping[str, Any] | None = None,
        warmup: float | None = None,
        rep: float | None = None,
        use_cuda_graph: bool = False,
        do_bench: Callable[..., Any] | None = None,
        cache_results: bool = True,
    ) -> None:
        super().__init__(fn)
        self.configs = list(configs or ()) or [Config({})]
        for config in self.configs:
            if not hasattr(config, "all_kwargs"):
                message = f"`configs` holds {config!r}, which is not a `Config`"
                raise _errors.here(ArgumentError, message)
        self.keys = _names("key", key)
        self.reset_to_zero = _names("reset_to_zero", reset_to_zero or ())
        self.restore_value = _names("restore_value", restore_value or ())
        self.pre_hook, self.post_hook = pre_hook, post_hook
        # Libraries that derive their own tuners read these.
        self.user_defined_pre_hook = pre_hook is not None
        self.user_defined_post_hook = post_hook is not None
        pruning = prune_configs_by or {}
        self.early_config_prune = pruning.get("early_config_prune")
        self.perf_model, self.configs_top_k = pruning.get("perf_model"), pruning.get("top_k", 1.0)
        self.do_bench, self.num_reps, self.cache_results = do_bench, rep, cache_results
        self.cache: dict[tuple[Any, ...], Config] = {}
        self.configs_timings: dict[Config, float] = {}
        """The milliseconds of each configuration in the latest trials."""
        self.best_config: Config
        self.bench_time: float

    @functools.cached_property
    def _key_places(self) -> list[tuple[int, str]]:
        return [(self.arg_names.index(name), name) for name in self.keys if name in self.arg_names]

    def _key(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        count = len(args)
        key = [args[at] if at < count else kwargs.get(name) for at, name in self._key_places]
        first = None
        for value in (*args, *kwargs.values()) if kwargs else args:
            if type(value) not in _PLAIN and (dtype := getattr(value, "dtype", None)) is not None:
                key.append(dtype)
                first = value if first is None else first
        device = getattr(first, "device", None)
        key.append(device if type(device).__hash__ is not None else str(device))
        return tuple(key)

    def prune_configs(self, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Config]:
        configs, named = self.configs, self._named(args, {})
        if self.early_config_prune:
            configs = list(self.early_config_prune(configs, named, **kwargs))
        if not configs:
            message = f"`early_config_prune` left `{self.__name__}` no configuration"
            raise _errors.here(ArgumentError, message)
        if model := self.perf_model:
            most = self.configs_top_k
            count = int(len(self.configs) * most) if isinstance(most, float) else most
            configs = sorted(configs, key=lambda x: model(**named | kwargs | x.all_kwargs()))
            configs = configs[: max(count, 1)]
        return configs

    def _configured(
        self, config: Config, args: Sequence[Any], kwargs: dict[str, Any]
    ) -> dict[str, Any]:
        """The keywords of a launch with `config`, whose hook this calls."""
        if kwargs and not config.kwargs.keys().isdisjoint(kwargs):
            names = ", ".join(f"`{name}`" for name in config.kwargs if name in kwargs)
            message = f"`{self.__name__}` was given {names}, which its configurations set"
            raise _errors.here(ArgumentError, message)
        keywords = kwargs | config.all_kwargs() if kwargs else config.all_kwargs()
        if config.pre_hook:
            config.pre_hook(self._named(args, keywords))
        return keywords

    def _choose(self, args: tuple[Any, ...], kwargs: dict[str, Any], grid: Any) -> Config:
        if len(self.configs) == 1:
            return self.configs[0]
        key = self._key(args, kwargs)
        try:
            config = self.cache.get(key)
        except TypeError:
            raise self._unhashable(key) from None
        if config is not None:
            return config
        with _searching:
            return self.cache.get(key) or self._search(key, args, kwargs, grid)

    def _unhashable(self, key: tuple[Any, ...]) -> ArgumentError:
        message = f"`{self.__name__}` was given a tensor whose `dtype` cannot be hashed"
        for (_, name), value in zip(self._key_places, key, strict=False):
            try:
                hash(value)
            except TypeError:
                message = (
                    f"`{name}` is in the `key` of `{self.__name__}`, but its value, of type "
                    f"{type(value).__name__}, cannot be hashed\n"
                    "hint: name sizes or constants there; the tensors' types count already"
                )
        return _errors.here(ArgumentError, message)

    def _search(
        self, key: tuple[Any, ...], args: tuple[Any, ...], kwargs: dict[str, Any], grid: Any
    ) -> Config:
        start = time.perf_counter()
        tuning = Tuning(self, args, kwargs, grid)
        config = tuning.choose(self.prune_configs(args, kwargs | {"grid": grid}), key)
        if tuning.is_final:
            self.cache[key] = config
        self.bench_time = time.perf_counter() - start
        if os.environ.get("TRITON_PRINT_AUTOTUNING", "0") != "0":
            print(f"autotuning `{self.__name__}` took {self.bench_time:.2f} s, and chose {config}")
        return config

    def run(self, *args: Any, grid: Any, warmup: bool = False, **kwargs: Any) -> Any:
        if warmup:
            return [
                self.fn.run(*args, grid=grid, warmup=True, **self._configured(config, args, kwargs))
                for config in self.prune_configs(args, kwargs)
            ]
        if (rehearsal := _rehearsal.current()) and rehearsal.tries_all:
            return Tuning(self, args, kwargs, grid).launch_all()
        config = self.best_config = self._choose(args, kwargs, grid)
        return self.fn[grid](*args, **self._configured(config, args, kwargs))

    def _prepare(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Prepared:
        return self.fn._prepare(args, self._configured(self.configs[0], args, kwargs))


def autotune(
    configs: Iterable[Config], key: Iterable[str], prune_configs_by: Any = None, **settings: Any
) -> Callable[[Any], Autotuner]:
    """Times each of `configs` whenever the arguments that `key` names have new values.

    Whatever the trials write is put back. The choice is kept on disk, unless `cache_results` is
    false. The simulator takes the first configuration that fits.
    """
    return lambda fn: Autotuner(
        fn, None, configs, key, prune_configs_by=prune_configs_by, **settings
    )


def heuristics(values: Mapping[str, Callable[..., Any]]) -> Callable[[Any], Heuristics]:
    """Passes each name in `values` what its function makes of the other arguments, by name."""
    return lambda fn: Heuristics(fn, None, values)
