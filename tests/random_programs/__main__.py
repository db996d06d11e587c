"""Runs a range of random programs, and leaves a short script for each that disagrees."""

import argparse
import collections
import functools
import multiprocessing
import multiprocessing.connection
import os
import pathlib
import signal
import sys
import tempfile
import time

from .generator import generate
from .machines import Finding, Gpu, Simulator, check, source
from .shrinking import script, shrink

SECONDS_FOR_ONE = 300


def features(program, run):
    """What the reference saw happen, not merely what was written."""
    found = {program.dialect, program.target, f"{program.warps} warps", *run.features}
    for node in run.seen:
        found.add(node.op)
        if node.type and node.type[0] != "*":
            found.add(node.type)
    return found


def work(seeds, options, pipe):
    """Sends each seed as it starts, and then its features and its finding."""
    machines = [Simulator()]
    if options.gpu:
        import torch

        machines.append(Gpu(torch))
    with tempfile.TemporaryDirectory() as folder:
        checker = functools.partial(check, machines=machines, folder=pathlib.Path(folder))
        for seed in seeds:
            if time.monotonic() > options.deadline:
                break
            pipe.send(seed)
            signal.alarm(SECONDS_FOR_ONE + options.shrink)
            program, run = generate(seed)
            if finding := checker(program, run):
                # After a fault, a GPU runs nothing more for this process.
                is_fatal = finding.machine == "GPU" and finding.kind != "wrong result"
                small, finding = shrink(program, finding, checker, options.shrink * (not is_fatal))
                (options.out / f"seed_{seed}.py").write_text(script(small, finding))
            pipe.send((features(program, run), finding))
            if finding and is_fatal:
                break


def outcomes(options):
    """Each seed with its features and its finding. A process that dies is replaced."""
    running = {}

    def start(seeds):
        if seeds and time.monotonic() < options.deadline:
            ours, theirs = multiprocessing.Pipe(False)
            process = multiprocessing.Process(
                target=work, args=(seeds, options, theirs), daemon=True
            )
            process.start()
            theirs.close()
            running[ours] = process, seeds, None

    for offset in range(options.processes):
        start(options.seeds[offset :: options.processes])
    while running:
        for pipe in multiprocessing.connection.wait(running):
            process, seeds, seed = running.pop(pipe)
            try:
                message = pipe.recv()
            except EOFError:
                process.join()
                if seed is not None:
                    yield seed, (), Finding("process", "crash", f"exit status {process.exitcode}")
                elif process.exitcode:
                    raise SystemExit(f"a process failed with status {process.exitcode}") from None
                start(seeds)
            else:
                is_starting = isinstance(message, int)
                running[pipe] = (
                    (process, seeds[1:], message) if is_starting else (process, seeds, None)
                )
                if not is_starting:
                    yield seed, *message


def main(arguments=None):
    parser = argparse.ArgumentParser("python -m random_programs", description=__doc__)
    add = parser.add_argument
    add("count", type=int, help="how many programs")
    add("--first", type=int, default=0, help="the first seed")
    add("--step", type=int, default=1, help="between seeds; 2, 26, 50 and so on are loops of dots")
    add("--processes", type=int, default=len(os.sched_getaffinity(0)))
    add("--gpu", action="store_true", help="run each on the GPU too; a process may take 4 GiB")
    add("--seconds", type=float, default=float("inf"), help="start no program after this long")
    add("--shrink", type=int, default=60, metavar="SECONDS", help="for each finding")
    add("--out", type=pathlib.Path, default="build/findings", help="the folder for scripts")
    add("--show", action="store_true", help="print the programs, and run nothing")
    options = parser.parse_args(arguments)
    options.seeds = range(options.first, sys.maxsize, options.step)[: options.count]
    if options.show:
        for seed in options.seeds:
            print(f"# seed {seed}\n{source(generate(seed)[0])}")
        return 0

    options.out.mkdir(parents=True, exist_ok=True)
    began, covered, count, failures = time.monotonic(), collections.Counter(), 0, 0
    options.deadline = began + options.seconds
    for seed, found, finding in outcomes(options):
        covered.update(found)
        count, failures = count + 1, failures + bool(finding)
        if finding:
            print(f"seed {seed}, {finding.machine}: {finding.message}", flush=True)
        if count % 1000 == 0:
            print(f"{count} programs, {failures} disagree", flush=True)
    print("programs with", ", ".join(f"{name}: {n}" for name, n in sorted(covered.items())))
    ways = "NumPy, the simulator and the GPU" if options.gpu else "NumPy and the simulator"
    times = os.times()
    cost = 1000 * (times.children_user + times.children_system) / max(count, 1)
    print(f"{count} programs on {ways}: {failures} disagree")
    print(f"{time.monotonic() - began:.0f} s; {cost:.0f} ms of processor time for each")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
