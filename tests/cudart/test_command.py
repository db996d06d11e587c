"""How `tegula run` builds a CUDA program, and what `tegula check` says of one it cannot run."""

import signal

import pytest

SMALL = """
#include <cstdio>
#include "value.h"
__global__ void store(int* at) { *at = VALUE; }
int main(int count, char** arguments) {
  int* at = nullptr;
  if (count > 1) cudaMallocManaged(&at, 4);
  store<<<1, 1>>>(at);
  cudaDeviceSynchronize();
  printf("%d", *at);
  for (int i = 1; i < count; ++i) printf("|%s", arguments[i]);
  return 3;
}
"""


def write_program(folder, name="small.cu"):
    folder.mkdir(exist_ok=True)
    (folder / "value.h").write_text("#ifndef VALUE\n#define VALUE 1\n#endif\n")
    (folder / name).write_text(SMALL)
    return folder / name


def test_arguments_go_to_the_program_and_flags_to_nvcc(command, tmp_path):
    result = command("run", "--check", write_program(tmp_path), "a b", "-x", "--", "-DVALUE=7")
    assert (result.returncode, result.stdout, result.stderr) == (3, "7|a b|-x", "")


def test_a_build_is_reused_until_a_header_changes(command, tmp_path):
    source, cache = write_program(tmp_path / "source"), tmp_path / "cache"

    def run():
        printed = command("run", "--check", source, "x", TEGULA_CACHE_DIR=str(cache)).stdout
        (entry,) = cache.glob("v1/[!.]*")
        return printed, entry.stat().st_ino

    first = run()
    assert run() == first
    source.with_name("value.h").write_text("#define VALUE 2\n")
    assert (first[0], run()[0]) == ("1|x", "2|x")


def test_a_path_stays_text(command, tmp_path):
    source = write_program(tmp_path / "a, b $(touch one)", "`touch two`'é.cu")
    result = command("run", "--check", source, cwd=tmp_path)
    assert result.returncode == 86
    assert "`touch two`'é.cu:4   __global__ void store" in result.stderr
    assert list(tmp_path.iterdir()) == [source.parent]


def test_the_projects_headers_are_on_the_path(command, tmp_path):
    source = tmp_path / "headers.cu"
    source.write_text("#if __has_include(<tegula/layout/algebra.hpp>)\nint main() {}\n#endif\n")
    assert command("run", "--check", source).returncode == 0


def test_a_compile_error_is_nvccs(command, tmp_path):
    (tmp_path / "bad.cu").write_text("int main() { return nothing; }")
    result = command("run", tmp_path / "bad.cu")
    assert result.returncode == 1
    assert '"nothing" is undefined' in result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize(
    ("flags", "target", "problem"),
    [
        ("-arch=sm_90", "sm_90a", "brings its own CUDA runtime"),
        ("-cudart shared -arch=sm_90 -Xfatbin -compress-all", "sm_90a", "PTX is compressed"),
        ("-cudart shared -gencode arch=compute_90,code=sm_90", "sm_90a", "no PTX for sm_90"),
        ("-cudart shared --no-compress -arch=compute_90", "sm_80", "sm_80, only for sm_90"),
        ("-cudart shared --no-compress -arch=sm_90 -rdc=true", "sm_90a", "-rdc"),
    ],
)
def test_a_program_built_otherwise_is_refused(command, build, tmp_path, flags, target, problem):
    program = build(write_program(tmp_path), flags)
    result = command("check", "--", program, "x", TEGULA_TARGET=target)
    assert (result.returncode, result.stdout) == (1, "")
    assert problem in result.stderr
    assert "-cudart shared" in result.stderr


def test_an_nvcc_of_another_major_version_is_refused(command, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/nvcc").write_text("#!/bin/sh\necho 'Cuda compilation tools, release 12.8,'")
    (tmp_path / "bin/nvcc").chmod(0o755)
    result = command("run", "--check", write_program(tmp_path), CUDA_HOME=str(tmp_path))
    assert result.returncode == 1
    assert f"needs CUDA 13, but {tmp_path}/bin/nvcc is 12.8" in result.stderr


def test_an_unknown_target_is_refused_in_one_line(command, tmp_path):
    result = command("run", "--check", write_program(tmp_path), TEGULA_TARGET="sm_1")
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    assert "unknown target `sm_1`" in line


def test_other_sources_are_not_taken_for_python(command, tmp_path):
    result = command("run", write_program(tmp_path, "small.cpp"))
    assert result.returncode == 2
    assert "Python script or end in .cu" in result.stderr


def test_check_reaches_the_commands_children(command, build, tmp_path):
    program = build(write_program(tmp_path))
    result = command("check", "--", "sh", "-c", '"$0" x; echo " $?"', program)
    assert (result.returncode, result.stdout) == (0, "1|x 3\n")


def test_check_names_a_missing_command(command):
    result = command("check", "--", "./no such program")
    assert result.returncode == 1
    assert "cannot run `./no such program`" in result.stderr


def test_a_long_launch_shows_progress_on_a_terminal(start_on_terminal, tmp_path):
    (tmp_path / "endless.cu").write_text(
        "__global__ void endless() { while (clock64() >= 0) continue; }\n"
        "int main() { endless<<<3, 1>>>(); }"
    )
    process, terminal = start_on_terminal("run", "--check", tmp_path / "endless.cu")
    shown = b""
    while b"blocks" not in shown:
        shown += terminal.read(100)
    process.send_signal(signal.SIGINT)
    assert b"simulating endless: 0 of 3 blocks" in shown
    assert process.wait() == -signal.SIGINT
