"""Puts launches in PyTorch's graphs, as an operator that declares what each one writes."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

from .. import _frameworks, _native, _rehearsal
from ..cute._jit import JitFunction
from ..triton.runtime.autotuner import Autotuner, Heuristics
from ..triton.runtime.jit import KernelInterface
from ._library import define
from ._templates import Template, constant, constant_leaves, joiner, leaves_in, name_of, split
from ._writes import distinct_tensors, find_written, raise_versions, with_aliases

# Dynamo traces the next four functions.


def call(function: Any, args: Sequence[Any], kwargs: dict[str, Any], grids: Any = None) -> None:
    leaves: list[Any] = []
    templates = tuple([split(value, leaves) for value in (grids, *args, *kwargs.values())])
    _enter(name_of(function), tuple(kwargs.keys()), templates, leaves)


def launch(kernel: Any, grid: Any, /, *args: Any, **kwargs: Any) -> None:
    if not callable(grid):
        return call(kernel, args, kwargs, [grid])
    # The function may hold symbolic sizes, so it is called now, for each configuration.
    named = dict(zip(kernel.arg_names, args, strict=False))
    named.update(kwargs)
    return call(kernel, args, kwargs, [grid(each) for each in _completions(kernel, named)])


def _completions(kernel: Any, named: dict[str, Any]) -> list[dict[str, Any]]:
    """All the arguments that a launch may have, in the order of `_configurations`."""
    if isinstance(kernel, Autotuner):
        completed = []
        for config in kernel.configs:
            completed += _completions(kernel.fn, {**named, **config.all_kwargs()})
        return completed
    if isinstance(kernel, Heuristics):
        named = dict(named)
        for name, compute in kernel.values.items():
            named[name] = compute(named)
        return _completions(kernel.fn, named)
    return [{**kernel._defaults, **named}]


def custom_op(function: Callable[..., Any]) -> Callable[..., None]:
    """Makes a function that launches kernels one operator, which Dynamo does not look into.

    It returns nothing, and takes all its tensors as arguments. To find which of them it writes, it
    is also run on fake tensors.
    """

    @functools.wraps(function)
    def operator(*args: Any, **kwargs: Any) -> None:
        if torch.compiler.is_dynamo_compiling() or _is_traced(args, kwargs):
            return call(function, args, kwargs)
        return _require_none(function, function(*args, **kwargs))

    return operator


def _is_traced(args: Sequence[Any], kwargs: dict[str, Any]) -> bool:
    if _native.interceptor() is not None:
        return False
    leaves = torch.utils._pytree.tree_leaves((args, kwargs))
    return _frameworks.needs_operators(torch, [*filter(torch.is_tensor, leaves)])


def _require_none(function: Any, result: Any) -> None:
    if result is not None:
        _rehearsal.refuse(
            f"`{getattr(function, '__name__', 'function')}` returns a {type(result).__name__}, "
            "but must return nothing here\nhint: pass it tensors for its results"
        )


def _configurations(kernel: Any) -> Iterator[dict[str, Any]]:
    if isinstance(kernel, Autotuner):
        for config in kernel.configs:
            yield from (config.all_kwargs() | inner for inner in _configurations(kernel.fn))
    elif isinstance(kernel, Heuristics):
        yield from _configurations(kernel.fn)
    else:
        yield {}


def _grid_among(kernel: Any, grids: Sequence[Any], named: dict[str, Any]) -> Any:
    for grid, chosen in zip(grids, _configurations(kernel), strict=True):
        if all(named.get(name, value) == value for name, value in chosen.items()):
            return grid
    _rehearsal.refuse(
        f"`{kernel.__name__}` has a configuration that it did not have when it was traced\n"
        "hint: launch it from a `tegula.torch.custom_op`"
    )


def _constant_parameters(function: Any) -> list[tuple[str, bool]]:
    """The name of each parameter, and whether a compilation fixes its value."""
    if isinstance(function, KernelInterface):
        kernel: Any = getattr(function, "_kernel", function)
        return [(parameter.name, parameter.is_constexpr) for parameter in kernel.params]
    return function._signature.constants() if isinstance(function, JitFunction) else []


class _Site:
    """A call, but for its tensors and its symbolic sizes."""

    def __init__(
        self,
        function: str,
        keywords: Sequence[str],
        templates: Sequence[Template],
        fixed: dict[int, Any],
        places: dict[int, int],
    ) -> None:
        """`places` has, for each other leaf, its index among the tensors and then the sizes."""
        self._function, self._keywords, self._places = constant(function), keywords, places
        self._joiners = [joiner(template, fixed) for template in templates]
        self.__name__ = function.partition(".")[0]
        self._description = function, keywords, templates, fixed, places

    def __repr__(self) -> str:
        """Its name is made from this, so another process cannot take it for another call."""
        return repr(self._description)

    def run(self, tensors: Sequence[Any], sizes: Sequence[int]) -> None:
        operands = *tensors, *sizes
        leaves = {leaf: operands[place] for leaf, place in self._places.items()}
        grids, *values = [join(leaves) for join in self._joiners]
        count = len(values) - len(self._keywords)
        args, kwargs = values[:count], dict(zip(self._keywords, values[count:], strict=True))
        function = self._function
        if grids is None:
            _require_none(function, function(*args, **kwargs))
        elif len(grids) == 1:
            function[grids[0]](*args, **kwargs)
        else:
            function[functools.partial(_grid_among, function, grids)](*args, **kwargs)


_sites: dict[str, _Site] = {}


def _site(*description: Any) -> _Site:
    key = repr(description)  # which, unlike `==`, tells 1 from 1.0 and 0.0 from -0.0
    return _sites.get(key) or _sites.setdefault(key, _Site(*description))


def _fixed_leaves(function: str, keywords: Sequence[str], templates: Sequence[Any]) -> set[int]:
    """Those in constant parameters. What a kernel writes may well depend on them."""
    parameters = _constant_parameters(constant(function))
    count = len(templates) - 1 - len(keywords)
    flags = [False, *(is_constant for _, is_constant in parameters[:count])]
    flags += [False] * (1 + count - len(flags)) + [(name, True) in parameters for name in keywords]
    chosen = (template for template, flag in zip(templates, flags, strict=True) if flag)
    return {leaf for template in chosen for leaf in leaves_in(template)}


@torch.compiler.allow_in_graph
def _enter(
    function: str, keywords: Sequence[str], templates: Sequence[Template], leaves: Sequence[Any]
) -> None:
    """Dynamo leaves this in its graph as it is, and PyTorch's next stage finds the operator."""
    tensors, places = distinct_tensors(leaves)
    constants = _fixed_leaves(function, keywords, templates)
    constants.update(*(constant_leaves(template, leaves) for template in templates))
    sizes: list[Any] = []
    fixed = {}
    for index, leaf in enumerate(leaves):
        if _is_size(leaf) and index not in constants:
            places[index] = len(tensors) + len(sizes)
            sizes.append(leaf)
        elif index not in places:
            fixed[index] = _SPECIALISED[type(leaf)](leaf) if type(leaf) in _SPECIALISED else leaf
    site = _site(function, keywords, templates, fixed, places)
    if not _frameworks.needs_operators(torch, tensors):
        return site.run(tensors, sizes)
    if not tensors:
        _rehearsal.refuse(f"`{site.__name__}` has no tensor, so it has no place in a graph")
    flags = with_aliases(site.__name__, tensors, find_written(site.run, tensors, sizes))
    written = [each for each, flag in zip(tensors, flags, strict=True) if flag]
    read = [each for each, flag in zip(tensors, flags, strict=True) if not flag]
    with torch.no_grad():
        if written:
            _LAUNCH(name_of(site), written, read, flags, sizes)
        else:
            _INSPECT(name_of(site), read, sizes)
    raise_versions(written)


_SPECIALISED: dict[type, Any] = {torch.SymInt: int, torch.SymFloat: float, torch.SymBool: bool}


def _is_size(leaf: Any) -> bool:
    return isinstance(leaf, torch.SymInt) or (type(leaf) is int and -(2**63) <= leaf < 2**63)


def _run(
    site: str, written: list[Any], read: list[Any], flags: Sequence[bool], sizes: list[int]
) -> None:
    def allow(made: _native.Call) -> bool:
        """Other sizes can give another compilation, which may write what that did not."""
        _rehearsal.check_visible(made)
        for name, view in made.written:
            if any(view.source is each for each in written) or _is_within(view, written):
                continue
            if _is_within(view, read):
                _rehearsal.refuse(
                    f"`{made.name}` may write to `{name}`, which it did not for the sizes that it "
                    "was traced with\nhint: compile with `dynamic=False`"
                )
        return True

    sources = iter(read), iter(written)
    with _rehearsal.intercepting(allow):
        constant(site).run([next(sources[flag]) for flag in flags], sizes)


def _is_within(view: _native.TensorView, tensors: Sequence[Any]) -> bool:
    spans = (_native.describe(each).span for each in tensors)
    return any(0 <= view.address - start < size for start, size in spans)


def _inspect(site: str, read: list[Any], sizes: list[int]) -> None:
    _run(site, [], read, [False] * len(read), sizes)


_LAUNCH = define(
    "launch",
    "(str site, Tensor(a!)[] written, Tensor[] read, bool[] is_written, SymInt[] sizes) -> ()",
    _run,
    lambda *_: None,
)
# A kernel that writes nothing is there to print or to assert, so it must not be dropped.
_INSPECT = define(
    "inspect", "(str site, Tensor[] read, SymInt[] sizes) -> ()", _inspect, lambda *_: None
)
torch.fx.node.has_side_effect(_INSPECT)
