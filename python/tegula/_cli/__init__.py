"""The `tegula` command."""

import contextlib
import importlib
import os
import runpy
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from types import TracebackType
from typing import Annotated

import typer

from .. import __version__, _redirect
from .._checking import settings
from .._errors import Error, KernelFault
from .._reporting import printed_at_exit
from .._source import is_user_file
from . import _cuda, _doctor, _export, _layout

FAULT_STATUS = 86
_NOT_PROGRAMS = (".c", ".cc", ".cpp", ".cuh", ".h", ".hpp", ".ptx")

Check = Annotated[bool, typer.Option("--check", help="Simulate even if there is a GPU.")]
Seed = Annotated[int | None, typer.Option(min=0, help="Pick the simulator's schedule.")]
WarnOnly = Annotated[bool, typer.Option("--warn-only", help="Warn of faults, and go on.")]
Suppress = Annotated[
    Path | None,
    typer.Option(exists=True, dir_okay=False, help="Findings to ignore, as `race scan.cu:41`."),
]
Report = Annotated[
    bool, typer.Option("--report", help="Simulate, and show what each line's accesses cost.")
]

_app = typer.Typer(
    help="Tile programming for NVIDIA GPUs, with a checking simulator for machines without one.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"tegula {__version__}")
        raise typer.Exit


@_app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    pass


def _report(error: Error) -> None:
    """Prints the error under the user's own frames."""
    from rich.console import Console
    from rich.text import Text

    sys.stdout.flush()
    frames = traceback.extract_tb(_from_script(error.__traceback__))
    theirs = [x for x in frames if is_user_file(x.filename) and x.filename != _export.COMMAND_LINE]
    if theirs:
        print("Traceback (most recent call last):", file=sys.stderr)
        print(*traceback.format_list(theirs), sep="", end="", file=sys.stderr)
    headline, _, details = str(error).partition("\n")
    text = Text.assemble((f"{type(error).__name__}:", "bold red"), (f" {headline}", "bold"))
    Console(stderr=True, soft_wrap=True).print(text, *[Text(details)] * bool(details), sep="\n")


@contextlib.contextmanager
def _errors_reported() -> Iterator[None]:
    try:
        yield
    except Error as error:
        _report(error.with_traceback(None))
        raise typer.Exit(1) from None


@contextlib.contextmanager
def _script_errors_reported() -> Iterator[None]:
    try:
        yield
    except Error as error:
        _report(error)
        raise typer.Exit(FAULT_STATUS if isinstance(error, KernelFault) else 1) from None
    except Exception as error:
        traceback.print_exception(type(error), error, _from_script(error.__traceback__))
        raise typer.Exit(1) from None


def _from_script(frames: TracebackType | None) -> TracebackType | None:
    while frames is not None and not is_user_file(frames.tb_frame.f_code.co_filename):
        frames = frames.tb_next
    return frames


@_app.command(context_settings={"allow_interspersed_args": False})
def run(
    script: Annotated[Path, typer.Argument(exists=True, dir_okay=False, metavar="FILE")],
    arguments: Annotated[
        list[str] | None, typer.Argument(help="For the program; after `--`, for nvcc.")
    ] = None,
    check: Check = False,
    seed: Seed = None,
    warn_only: WarnOnly = False,
    suppress: Suppress = None,
    report: Report = False,
) -> None:
    """Run a Python script whose `cutlass` and `triton` are Tegula, or a CUDA program (.cu)."""
    if script.suffix in _NOT_PROGRAMS:
        raise typer.BadParameter("it must be a Python script or end in .cu", param_hint="FILE")
    os.environ.update(settings(check or report, seed, warn_only, suppress, report))
    if script.suffix == ".cu":
        with _errors_reported():
            _cuda.run(script, arguments or [])
    if report:
        printed_at_exit()
    _redirect.install()
    sys.argv = [str(script), *(arguments or ())]
    sys.path.insert(0, str(script.resolve().parent))
    with _script_errors_reported():
        runpy.run_path(os.path.abspath(script), run_name="__main__")


@_app.command(context_settings={"allow_interspersed_args": False})
def check(
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...")],
    seed: Seed = None,
    warn_only: WarnOnly = False,
    suppress: Suppress = None,
    report: Report = False,
) -> None:
    """Run a command, with the CUDA programs that it starts on the simulator."""
    os.environ.update(settings(True, seed, warn_only, suppress, report))
    with _errors_reported():
        _cuda.check(command)


@_app.command()
def demo() -> None:
    """Run and check a matrix product and a softmax, and catch a faulty kernel."""
    try:
        status = importlib.import_module("tegula._demo").run()
    except Error as error:
        _report(error)
        status = 1
    raise typer.Exit(status or 0)


_app.command()(_layout.layout)
_app.command()(_doctor.doctor)
_app.command("export")(_export.command)


def main() -> None:
    _app(prog_name="tegula")
