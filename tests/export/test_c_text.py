"""The user's text stays text in the C, which every compiler takes without a warning."""

import runpy
import shutil
import subprocess

import numpy as np
import pytest

import tegula
from c_caller import WARNINGS
from tegula import cute

NASTY = '*/ "quoted" ??/ ??) %s%n \\ é\u202e'
SOURCE = f"""
import tegula.triton.language as tl
from tegula import cute, triton

@cute.kernel
def 核(x, value):
    x[0] = value

@cute.jit
def double(int, échelle, echelle, error, NULL, unix, 長さ, table):
    assert échelle > 0, {NASTY!r}
    total = échelle + echelle + error + NULL + unix + 長さ + table[{NASTY!r}]
    核(int, total).launch(grid=1, block=1)

@triton.jit
def exp(register, size_t, LABEL: tl.constexpr):
    tl.store(register, size_t)
"""


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    path = tmp_path_factory.mktemp("text") / 'é "??(%d\\.py'
    path.write_text(SOURCE, encoding="utf-8")
    names = runpy.run_path(str(path))
    x = np.zeros(1, np.float32)
    return [
        tegula.export(names["double"], (x, 1.0, 1, 1, 1, 1, 1, {NASTY: 1}), target="sm_80"),
        tegula.export(names["exp"], (x, 3, f"{NASTY}\n/*\\"), grid=(1,), target="sm_80"),
    ]


def test_names_that_c_has_taken_are_changed(exports):
    assert [each.name for each in exports] == ["double_", "exp_"]
    declared = " ".join(exports[0].header.split())
    assert "int_, float echelle, int64_t echelle_2, int64_t error_2, int64_t NULL_," in declared
    assert exports[0].source.isascii()


def test_messages_hold_the_text_unchanged(driver, exports):
    exported, x = driver.load(exports[0]), np.zeros(1, np.float32)
    message = exported(x, -1.0, 0, 0, 0, 0, 0, 0).message
    assert NASTY in message and 'é "??(%d\\.py:11' in message
    assert "`長さ` is 1099511627776" in exported(x, 1.0, 0, 0, 0, 0, 2**40, 0).message
    assert exported(x, 1.0, 2, 3, 4, 5, 6, 7).message == "" and x[0] == 28


@pytest.mark.parametrize(
    "compiler",
    ["gcc -std=c11 -O2", "g++ -std=c++11 -x c++", "clang -std=c11", "clang++ -std=c++20 -x c++"],
)
def test_compilers_have_nothing_to_say(compiler, exports, tmp_path):
    if shutil.which(compiler.split()[0]) is None:
        pytest.skip(f"needs {compiler}")
    idle = tegula.export(cute.jit(lambda: None), name="idle")
    sources = [each.write(tmp_path)[1] for each in (*exports, idle)]
    subprocess.run([*compiler.split(), *WARNINGS, "-c", *sources], cwd=tmp_path, check=True)


@pytest.mark.parametrize("name", ["class", "write", "a-b", "../up", "tg_launch", "main", ""])
def test_a_name_that_cannot_be_used_is_refused(name):
    with pytest.raises(tegula.ArgumentError, match="a C function cannot be called"):
        tegula.export(cute.jit(lambda: None), name=name)
