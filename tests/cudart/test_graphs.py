"""A captured stream's work runs only when its graph is launched, and is checked then."""

import pytest

from tegula import _native

REPLAYED = "nodes: 6, untouched: 5\nvalue: 712\nvalue: 71212\nvalue: 7121213\nvalue: 0\n"
# What the call returns, and then cudaStreamEndCapture.
BROKEN_RULES = """\
stream wait: 900 901
device wait: 900 901
event wait: 907 901
malloc: 900 901
relaxed malloc: 0 0
default stream: 906 901
unjoined: 0 904
"""


@pytest.fixture(scope="module")
def run(command, build, programs):
    program = build(programs / "graphs.cu")
    return lambda *arguments: command("check", "--", program, *arguments)


def test_a_graph_replays_what_was_captured(run):
    result = run()
    assert (result.returncode, result.stdout, result.stderr) == (0, REPLAYED, "")


def test_calls_that_capture_forbids_fail(run):
    result = run("rules")
    assert (result.returncode, result.stdout) == (0, BROKEN_RULES)
    assert "cudaMalloc fails with cudaErrorStreamCaptureUnsupported" in result.stderr


def test_a_replay_is_checked_against_the_memory_of_its_own_time(run):
    result = run("free")
    assert result.returncode == 86
    assert "has been freed" in result.stderr


@pytest.mark.skipif(_native.gpu_count() == 0, reason="needs a GPU")
def test_a_gpu_prints_the_same(command, programs):
    assert command("run", programs / "graphs.cu").stdout == REPLAYED
    assert command("run", programs / "graphs.cu", "rules").stdout == BROKEN_RULES
