"""`tegula export`: runs a file, and writes C for the calls that the command line spells."""

import ast
import functools
import os
import runpy
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from .. import _native, _redirect
from .._errors import ArgumentError
from .._export import Export, export

COMMAND_LINE = "<command line>"  # the file that errors in a call are said to be in
_ALIGNMENT = 16
_DTYPES = {
    _native.Type(scalar).name: scalar
    for scalar in _native.Scalar
    if scalar not in (_native.Scalar.Pointer, _native.Scalar.TensorMap, _native.Scalar.Bool)
} | {"bool_": _native.Scalar.Bool}


class _Example:
    """`float32[:, 64]` stands for a dense, row-major tensor that is aligned to 16 bytes."""

    def __init__(self, name: str, is_for_triton: bool) -> None:
        self._name, self._is_for_triton = name, is_for_triton

    def __getitem__(self, index: Any) -> Any:
        from .. import cute, triton
        from ..cute._numeric import type_of

        extents = [self._extent(x) for x in (index if isinstance(index, tuple) else (index,))]
        scalar = _DTYPES[self._name]
        if self._is_for_triton:
            import numpy

            # A kernel gets only the address, so all that matters is that no two examples overlap.
            memory = numpy.empty(2 * _ALIGNMENT, numpy.uint8)
            start = memory[-memory.ctypes.data % _ALIGNMENT :][:_ALIGNMENT]
            return triton.reinterpret(start, _native.Type(scalar).name)
        order = range(len(extents) - 1, -1, -1)
        return cute.runtime.make_fake_compact_tensor(
            type_of(scalar), extents, stride_order=order, assumed_align=_ALIGNMENT
        )

    def _extent(self, index: Any) -> Any:
        from .. import cute

        if isinstance(index, slice) and index.start is None and index.stop is None:
            return cute.sym_int(divisibility=1 if index.step is None else index.step)
        if isinstance(index, int) or isinstance(index, cute.runtime.SymInt):
            return index
        raise ArgumentError(f"an extent of `{self._name}` is a number, `:` or `::8`, not {index!r}")


def _export_call(text: str, names: dict[str, Any], target: str | None) -> Export:
    """`text` is the user's own Python, like the file whose names it uses."""
    from .. import cute, triton

    try:
        body = ast.parse(text.strip()).body
    except SyntaxError as error:
        raise ArgumentError(f"cannot read `{text}`: {error.msg}") from None
    match body:
        case [ast.Expr(value=ast.Call() as call)]:
            name = None
        case [ast.Assign(targets=[ast.Name(id=name)], value=ast.Call() as call)]:
            pass
        case _:
            raise ArgumentError(f"`{text}` is not a call, such as `name=scale(float32[:], 2.0)`")
    names = {"cute": cute, "triton": triton} | names

    def evaluate(node: ast.expr, **more: Any) -> Any:
        code = compile(ast.fix_missing_locations(ast.Expression(node)), COMMAND_LINE, "eval")
        try:
            return eval(code, names | more)
        except (NameError, AttributeError, TypeError, IndexError, KeyError) as error:
            raise ArgumentError(f"in `{text}`: {error}") from None

    function, grid = evaluate(getattr(call.func, "value", call.func)), None
    if isinstance(call.func, ast.Subscript) and isinstance(function, triton.KernelInterface):
        grid = evaluate(call.func.slice)
        grid = (grid,) if isinstance(grid, int) else grid
    elif not isinstance(call.func, ast.Name):
        function = evaluate(call.func)
    is_for_triton = isinstance(function, triton.KernelInterface)
    examples = {x: _Example(x, is_for_triton) for x in _DTYPES}
    gathering = ast.Call(ast.Name("_gather", ast.Load()), call.args, call.keywords)
    args, kwargs = evaluate(gathering, _gather=lambda *a, **k: (a, k), **examples)
    run = functools.partial(export, function, args, kwargs, name=name, target=target, grid=grid)
    # Called from here, its errors would point at a line of Typer's.
    return evaluate(ast.Call(ast.Name("_run", ast.Load()), [], []), _run=run)


def _exports_in(script: Path, calls: list[str], target: str | None) -> list[Export]:
    _redirect.install()
    sys.argv = [str(script)]
    sys.path.insert(0, str(script.resolve().parent))
    names = runpy.run_path(os.path.abspath(script), run_name=script.stem)
    made = [x for x in names.values() if isinstance(x, Export)]
    found = [_export_call(call, names, target) for call in calls] or [*dict.fromkeys(made)]
    if not found:
        raise ArgumentError(
            f"{script} keeps no result of `tegula.export` in a global\n"
            f"  hint: name a call, as in: tegula export {script} 'scale(float32[:], 2.0)'"
        )
    for index, each in enumerate(found):
        if any(other.name == each.name for other in found[:index]):
            raise ArgumentError(f"two exports are called `{each.name}`\n  hint: name them")
    return found


def command(
    script: Annotated[Path, typer.Argument(exists=True, dir_okay=False, metavar="FILE")],
    calls: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[CALL]...",
            help="Such as 'scale(float32[:, 64], 2.0)'. Without any, the file's own exports.",
        ),
    ] = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", file_okay=False, help="The folder to write to.")
    ] = Path("."),
    target: Annotated[
        str | None, typer.Option(help="sm_80, sm_86, sm_89 or sm_90a; this GPU's by default.")
    ] = None,
) -> None:
    """Turn kernels into C headers and sources that need only the CUDA driver."""
    from . import _script_errors_reported

    if target:
        os.environ["TEGULA_TARGET"] = target
    with _script_errors_reported():
        for each in _exports_in(script, calls or [], target):
            try:
                print(*each.write(output))
            except OSError as error:
                raise ArgumentError(f"cannot write to {output}: {error.strerror}") from None
