"""Each planted fault in a CUDA program is reported, and its right twin is not."""

import signal

import pytest

UNREAD = "the program ended without asking for this error"
FAULTS = {
    "neighbour": ["`argument 1, offset 8` points into allocation 1", "span.data[span.index] = 1"],
    "table": ["write past the end of `allocation 1`", "byte 256 of 256"],
    "host pointer": ["write outside every tensor"],
    "misaligned": ["misaligned write of 16 bytes in `argument 1`", "element 5 of 16 (float32)"],
    "assertion": ["assertion failed: value < 3", "in kernels::insist(int)"],
    "variable": ["past the end of `kernels::counts`", "atomicAdd(&counts[index], 1)"],
    "shared": ["read past the end of `first`", "thread 31"],
    "shared race": ["race", "`tile`", "in kernels::reverse(int*, bool)"],
    "global race": ["race", "block (1, 0, 0)", "block (0, 0, 0)", "*out += blockIdx.x + 1"],
    "use after free": ["has been freed", "allocation 1 (16 bytes from cudaMalloc, since freed)"],
    "unwritten": ["undefined value", "thread 31", "launch 2"],
    "deadlock": ["deadlock", "while (!*flag)"],
    "double free": ["double free of allocation 1 (16 bytes from cudaMalloc", UNREAD],
    "long copy": ["the source is 17 bytes at offset 0 of allocation 1 (16 bytes", UNREAD],
    "large block": ["the block is (1025, 1, 1)", "in kernels::insist(int)", UNREAD],
    "host access": ["host code touched device memory", "byte 4 of allocation 1"],
    "host access among many": ["host code touched device memory", "byte 8 of allocation 1"],
    "unterminated text": ["read past the end of `argument 1`", "byte 1 of 1"],
}
OVERRUN = """\
KernelFault: write past the end of `argument 2`
  faults.cu:20   if (i < count) out[i] = 2 * in[i % 484];
                 ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
  block (3, 0, 0), thread 100: element 484 of 484 (float32), and 27 more threads
  `argument 2` points into allocation {} (1936 bytes from cudaMalloc)
  in kernels::scale<float>(float const*, float*, int), launch 1 of the program
"""


@pytest.fixture(scope="module")
def run(command, build, programs):
    program = build(programs / "faults.cu")
    return lambda *arguments, options=(): command("check", *options, "--", program, *arguments)


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_reported(run, name):
    wrong, right = run(name, "wrong"), run(name, "right")
    assert wrong.returncode == 86
    assert wrong.stdout.startswith("started\n")
    for phrase in FAULTS[name]:
        assert phrase in wrong.stderr
    assert (right.returncode, right.stdout, right.stderr) == (0, "started\nfinished: 0\n", "")


def test_a_report_in_full(run):
    # C++ leaves the order of the two allocations open.
    assert run("overrun", "wrong").stderr in (OVERRUN.format(1), OVERRUN.format(2))
    assert run("overrun", "right").stderr == ""


def test_with_warn_only_the_program_gets_the_error(run):
    result = run("overrun", "wrong", options=["--warn-only"])
    assert (result.returncode, result.stdout) == (0, "started\nfinished: 700\n")
    assert "write past the end" in result.stderr


def test_a_suppression_silences_a_race(run, tmp_path):
    (tmp_path / "known").write_text("race faults.cu\n")
    result = run("global race", "wrong", options=["--suppress", tmp_path / "known"])
    assert (result.returncode, result.stderr) == (0, "")


def test_copying_only_unwritten_bytes_to_the_host_is_a_warning(run):
    result = run("blank copy", "wrong")
    assert result.returncode == 0
    assert "cudaMemcpy reads only bytes that nothing wrote" in result.stderr
    assert run("blank copy", "right").stderr == ""


def test_a_crash_elsewhere_stays_a_crash(run):
    assert run("host crash", "wrong").returncode == -signal.SIGSEGV


def test_a_missing_call_stops_the_program_with_its_name(run):
    result = run("missing call", "wrong")
    assert (result.returncode, result.stdout) == (1, "started\n")
    assert "`cudaGraphCreate`" in result.stderr


def test_the_tuning_report_sums_the_launches(run):
    result = run("overrun", "right", options=["--report"])
    assert result.returncode == 0
    assert "out[i] = 2 * in[i % 484]" in result.stderr
