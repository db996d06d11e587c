"""`tegula doctor`: says what was found, and what to do about what was not."""

import dataclasses
import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

import typer

from ._findings import Finding

_PROBES = ("tegula", "simulator", "driver", "NVRTC", "nvcc", "cache", "frameworks", "environment")
_AT_ONCE = 4
_STYLES = {"ok": "green", "absent": "dim", "warning": "yellow", "error": "bold red"}
_INDENT = 23


def doctor(
    as_json: Annotated[bool, typer.Option("--json", help="Print the findings as JSON.")] = False,
    require_gpu: Annotated[
        bool, typer.Option("--require-gpu", help="Fail unless a GPU runs a kernel.")
    ] = False,
    timeout: Annotated[
        float, typer.Option(min=0.1, max=3600, help="Seconds to wait for each part.")
    ] = 60,
) -> None:
    """Say what was found (driver, GPUs, NVRTC, nvcc, cache), and try a kernel on each device."""
    findings = _examine(timeout)
    gpus = [finding for finding in findings if finding.subject.startswith("GPU")]
    if require_gpu and not any(gpu.status == "ok" for gpu in gpus):
        findings.append(Finding("required", "error", "--require-gpu, but no GPU ran a kernel"))
    is_well = all(finding.status != "error" for finding in findings)
    if as_json:
        listed = [dataclasses.asdict(finding) for finding in findings]
        print(json.dumps({"ok": is_well, "findings": listed}, indent=2))
    else:
        _show(findings)
    raise typer.Exit(0 if is_well else 1)


def _examine(timeout: float) -> list[Finding]:
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        started = {subject: pool.submit(_probe, subject, timeout) for subject in _PROBES}
        count = started["driver"].result().facts.get("gpus", 0)
        gpus = [pool.submit(_probe, f"GPU {ordinal}", timeout) for ordinal in range(count)]
        futures = list(started.values())
        after = _PROBES.index("driver") + 1
        return [future.result() for future in [*futures[:after], *gpus, *futures[after:]]]


def _probe(subject: str, timeout: float) -> Finding:
    """In a process of its own, since a broken library can crash or hang the one that loads it."""
    command = [sys.executable, "-P", "-m", f"{__package__}._probes", subject]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    try:
        child = subprocess.Popen(
            command,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            errors="replace",
        )
    except OSError as error:
        return Finding(subject, "error", f"cannot start {sys.executable}: {error.strerror}")
    try:
        output, complaints = child.communicate(timeout=timeout)
    except subprocess.TimeoutExpired:
        child.kill()  # No waiting: a process that is stuck in a driver may never end.
        advice = "if the machine is only busy, raise --timeout"
        return Finding(subject, "error", f"no answer in {timeout:g} s", advice)
    try:
        return Finding(**json.loads(output))
    except (ValueError, TypeError):
        status = child.returncode
        ending = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        last_words = complaints.strip().splitlines()[-1:]
        summary = "\n".join([f"looking at it ended the process: {ending}", *last_words])
        return Finding(subject, "error", summary, "reinstall it, and check LD_LIBRARY_PATH")


def _show(findings: list[Finding]) -> None:
    from rich.console import Console
    from rich.text import Text

    console = Console(soft_wrap=True, highlight=False)

    def legible(text: str) -> str:
        text = text.encode(console.encoding, "backslashreplace").decode(console.encoding)
        return "".join(x if x.isprintable() or x == "\n" else ascii(x)[1:-1] for x in text)

    for finding in findings:
        advice = [f"hint: {finding.advice}"] if finding.advice else []
        lines = legible("\n".join([finding.summary, *advice]))
        console.print(
            Text.assemble(
                (f"{finding.status:<9}", _STYLES[finding.status]),
                (f"{finding.subject:<{_INDENT - 9}}", "bold"),
                lines.replace("\n", "\n" + " " * _INDENT),
            )
        )
    working = [
        "the simulator" if finding.subject == "simulator" else finding.subject
        for finding in findings
        if finding.status == "ok" and "target" in finding.facts
    ]
    console.print(f"\nKernels run on {', '.join(working)}." if working else "\nNo kernel runs.")
