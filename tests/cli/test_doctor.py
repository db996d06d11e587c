"""`tegula doctor` names what is wrong with a machine, and never fails with a traceback."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tegula import _native
from tegula._cli import _cuda, _doctor, _probes

ROOT = Path(__file__).parents[2]

# A driver whose calls all succeed and do nothing, but for these.
DRIVER = """
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
static int setting(char* name, int usual) { return getenv(name) ? atoi(getenv(name)) : usual; }
int cuInit(void) {
  if (setting("FAKE_CRASH", 0)) abort();
  sleep(setting("FAKE_SLEEP", 0));
  return setting("FAKE_INIT", 0);
}
int cuDriverGetVersion(int* version) { *version = setting("FAKE_VERSION", 12040); return 0; }
int cuDeviceGetCount(int* count) { *count = 2; return 0; }
int cuDeviceGet(int* handle, int ordinal) { *handle = ordinal; return 0; }
int cuDeviceGetName(char* name, int size, int device) {
  strcpy(name, device ? "New [card]" : "Old card");
  return 0;
}
int cuDeviceGetAttribute(int* value, int which, int device) {
  *value = which == 75 ? 7 + device : which == 76 ? 5 + device : which == 16 ? 10 : 99000;
  return 0;
}
int cuGetExportTable(void) { return 1; }
int cuCtxSetCurrent(void) { return 0; }
int cuFuncGetAttribute(int* value) { *value = 1024; return 0; }
int cuMemAlloc_v2(long* address) { *address = 1 << 20; return 0; }
int cuGetErrorName(int error, const char** name) {
  *name = error == 100 ? "CUDA_ERROR_NO_DEVICE" : "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH";
  return 0;
}
int cuGetErrorString(int error, const char** text) { *text = "it failed"; return 0; }
"""


def library(folder, name, source):
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler")
    command = ["cc", "-shared", "-fPIC", f"-Wl,-soname,{name}", "-xc", "-", "-o", folder / name]
    subprocess.run(command, input=source, text=True, check=True)
    return str(folder)


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    names = set(re.findall(r"\(\*(cu\w+)\)", (ROOT / "src/runtime/driver.hpp").read_text()))
    names -= set(re.findall(r"int (cu\w+)", DRIVER))
    source = DRIVER + "".join(f"int {name}(void) {{ return 0; }}\n" for name in names)
    return library(tmp_path_factory.mktemp("driver"), "libcuda.so.1", source)


@pytest.fixture
def probe(monkeypatch):
    """One part of the doctor's work, which is much quicker than all of it."""

    def examine(subject, timeout=60, **environment):
        for name, value in environment.items():
            monkeypatch.setenv(name, str(value))
        return _doctor._probe(subject, timeout)

    return examine


def doctor(*arguments, **environment):
    result = subprocess.run(
        [sys.executable, "-m", "tegula", "doctor", *arguments],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)} | environment,
        capture_output=True,
        text=True,
    )
    assert result.stderr == ""
    return result.returncode, result.stdout


def test_this_machine_is_well():
    status, text = doctor("--json")
    report = json.loads(text)
    found = {finding["subject"]: finding for finding in report["findings"]}
    assert (status, report["ok"]) == (0, True)
    gpus = [f"GPU {ordinal}" for ordinal in range(_native.gpu_count())]
    assert [subject for subject in found if subject.startswith("GPU")] == gpus
    assert {found[part]["status"] for part in ["simulator", "NVRTC", "cache", *gpus]} == {"ok"}
    assert Path(found["NVRTC"]["facts"]["path"]).is_file()
    assert found["cache"]["facts"]["path"].startswith(os.environ["TEGULA_CACHE_DIR"])


def test_each_gpu_is_tried(driver):
    status, text = doctor("--require-gpu", LD_LIBRARY_PATH=driver, FAKE_VERSION="11080")
    assert status == 1
    assert re.search(r"warning +driver +CUDA 11.8, .*libcuda.so.1\n +too old", text)
    assert re.search(r"error +GPU 0 +Old card\n.*sm_75.*\n +hint: hide it", text)
    assert re.search(r"error +GPU 1 +New \[card\]\n +a kernel ran, but gave wrong numbers", text)
    assert "no GPU ran a kernel" in text and text.endswith("Kernels run on the simulator.\n")


@pytest.mark.parametrize(
    ("environment", "status", "words"),
    [
        ({"FAKE_INIT": 100, "CUDA_VISIBLE_DEVICES": ""}, "warning", "CUDA_VISIBLE_DEVICES=''"),
        ({"FAKE_INIT": 100}, "absent", "finds no GPU"),
        ({"FAKE_INIT": 803}, "error", "reboot"),
        ({"FAKE_CRASH": 1}, "error", "ended the process: Aborted"),
        ({"FAKE_SLEEP": 30, "timeout": 1}, "error", "no answer in 1 s"),
    ],
)
def test_a_driver_that_gives_no_gpu(driver, probe, monkeypatch, environment, status, words):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    finding = probe("driver", LD_LIBRARY_PATH=driver, **environment)
    assert finding.status == status and words in finding.summary + finding.advice


def test_a_driver_that_is_too_old_or_damaged(probe, tmp_path):
    old = probe("driver", LD_LIBRARY_PATH=library(tmp_path, "libcuda.so.1", DRIVER))
    assert old.status == "error" and "too old" in old.summary and old.facts["cuda"] == "12.4"
    (tmp_path / "libcuda.so.1").write_text("no library")
    damaged = probe("driver")
    assert damaged.status == "error" and "cannot be loaded" in damaged.summary


def test_a_broken_nvrtc_is_found_where_the_compiler_looks(probe, tmp_path, monkeypatch):
    folder = tmp_path / "nvidia/cu13/lib"
    folder.mkdir(parents=True)
    (tmp_path / "nvidia/__init__.py").touch()
    library(folder, "libnvrtc.so.13", "int nothing;")
    monkeypatch.syspath_prepend(tmp_path)
    finding = probe("NVRTC")
    assert finding.status == "error" and "NVRTC lacks" in finding.summary
    assert finding.facts["path"] == str(folder / "libnvrtc.so.13")


def test_an_nvcc_of_another_release(probe, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/nvcc").write_text("#!/bin/sh\necho release 11.2\n")
    (tmp_path / "bin/nvcc").chmod(0o755)
    finding = probe("nvcc", CUDA_HOME=tmp_path)
    assert finding.status == "warning" and "needs CUDA 13" in finding.summary
    assert finding.facts == {"version": "11.2", "path": str(tmp_path / "bin/nvcc")}


def test_an_unusable_cache(probe, tmp_path):
    (tmp_path / "file").touch()
    finding = probe("cache", TEGULA_CACHE_DIR=tmp_path / "file")
    assert finding.status == "warning" and str(tmp_path / "file") in finding.summary
    assert probe("cache", TEGULA_CACHE_MB=0).status == "absent"
    wrong = probe("cache", TEGULA_CACHE_MB="much")
    assert wrong.status == "error" and "TEGULA_CACHE_MB" in wrong.summary


def test_frameworks_are_found_but_not_imported(probe, tmp_path, monkeypatch):
    (tmp_path / "jax.py").write_text("raise SystemExit(3)")
    (tmp_path / "jax-9.8.dist-info").mkdir()
    (tmp_path / "jax-9.8.dist-info/METADATA").write_text("Name: jax\nVersion: 9.8\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert probe("frameworks").facts["jax"] == "9.8"


def test_wrong_variables(probe):
    simulator = probe("simulator", TEGULA_TARGET="sm_12", TEGULA_CHEK="1")
    assert simulator.status == "error" and "sm_12" in simulator.summary
    finding = probe("environment")
    assert finding.facts["TEGULA_TARGET"] == "sm_12"
    assert finding.status == "warning" and "did you mean TEGULA_CHECK?" in finding.advice


def test_the_doctor_knows_the_variables_that_are_read():
    # The exported C has constants that are spelled alike.
    paths = [path for path in (ROOT / "src").rglob("*.cpp") if "host" not in path.parts[-3:]]
    read = re.findall(r'"(TEGULA_[A-Z_]+)"', "".join(path.read_text() for path in paths))
    assert set(read) == set(_probes.VARIABLES)


def test_nvrtc_works_beside_the_stand_in_of_tegula_check(probe):
    environment = _cuda._with_stand_in()
    loader = {name: environment[name] for name in ("LD_LIBRARY_PATH", "LD_PRELOAD")}
    assert probe("NVRTC", **loader).status == "ok"
    assert "stand-in" in probe("driver").summary
