"""A seeded slice of the random programs, and that a planted fault is found and shrunk."""

import functools
import runpy

import numpy as np
import pytest

from random_programs import machines
from random_programs.__main__ import main
from random_programs.generator import generate
from random_programs.machines import Gpu, Simulator, check, source
from random_programs.shrinking import script, shrink


@pytest.mark.parametrize("first", range(0, 240, 24))
def test_programs_do_what_numpy_does(device, first, tmp_path):
    machine = Gpu(pytest.importorskip("torch")) if device.is_gpu else Simulator()
    for seed in range(first, first + 24):
        program, run = generate(seed)
        finding = check(program, run, [machine], tmp_path)
        assert finding is None, f"seed {seed}\n{source(program)}"


def plant(monkeypatch, right, wrong):
    """Makes the product run another program than the reference does."""
    monkeypatch.setattr(machines, "source", lambda program: source(program).replace(right, wrong))


@pytest.mark.parametrize("seeds", [range(4, 400, 8), range(3, 400, 8)], ids=["cute", "triton"])
def test_a_planted_fault_shrinks_to_a_script_that_shows_it(seeds, tmp_path, monkeypatch):
    plant(monkeypatch, " ^ ", " | ")
    checker = functools.partial(check, machines=[Simulator()], folder=tmp_path)
    programs = (found for found in map(generate, seeds) if " ^ " in source(found[0]))
    program, finding = next((x, finding) for x, run in programs if (finding := checker(x, run)))
    assert finding.kind == "wrong result"

    small, finding = shrink(program, finding, checker, seconds=100)
    assert len(small.body.walk()) <= 25 < len(program.body.walk()) / 3

    monkeypatch.setenv("TEGULA_TARGET", "")  # the script sets it
    text = script(small, finding)
    (tmp_path / "right.py").write_text(text)
    (tmp_path / "wrong.py").write_text(text.replace(" ^ ", " | ").replace("mixed |", "mixed ^"))
    runpy.run_path(str(tmp_path / "right.py"))
    with pytest.raises(AssertionError):
        runpy.run_path(str(tmp_path / "wrong.py"))


def test_a_refusal_is_a_finding(tmp_path, monkeypatch):
    plant(monkeypatch, "tl.store(", "tl.store(0, ")
    assert check(*generate(3), [Simulator()], tmp_path).kind.startswith("CompileError")


@pytest.mark.parametrize("stray", [None, 0, 2**31 + 7, 2**32 + 4096])
def test_a_stray_write_anywhere_in_far_memory_is_seen(device, stray):
    machine = Gpu(pytest.importorskip("torch")) if device.is_gpu else Simulator()
    places = np.array([5, 2**31 + 6, 2**32])
    memory = machine.far(places, np.array([1, 2, 3], np.int8))
    if stray is not None:
        memory[stray] = -1
    values, has_strays = machine.take(memory, places)
    assert (values.tolist(), has_strays) == ([1, 2, 3], stray is not None)


def test_the_command_counts_programs_and_reports_findings(tmp_path, monkeypatch, capsys):
    options = ["--processes", "2", "--shrink", "0", "--out", str(tmp_path)]
    assert main(["2", "--first", "3", *options]) == 0
    assert "2 programs on NumPy and the simulator: 0 disagree" in capsys.readouterr().out

    plant(monkeypatch, "    kernel[", "    __import__('os')._exit(9); kernel[")
    assert main(["4", "--first", "3", *options]) == 1
    output = capsys.readouterr().out
    assert "seed 5, process: exit status 9" in output
    assert "4 programs on NumPy and the simulator: 2 disagree" in output
