"""Typed layouts meet the algebra's laws, and agree with real CuTe wherever that meets them too.

TEGULA_EXPRESSIONS sets the number of expressions, and TEGULA_SEED picks others.
"""

import importlib.util
import os
import random
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from cpp.expressions import cases, matches, parse
from layout.reference import values

INCLUDE = Path(__file__).parents[2] / "include"
NUMBER = int(os.environ.get("TEGULA_EXPRESSIONS", 32))
CASES = cases(random.Random(int(os.environ.get("TEGULA_SEED", 0))), NUMBER)

PRELUDE = """\
#include <sys/wait.h>
#include <unistd.h>
#include <cute/tensor.hpp>
using namespace cute;
template <class T> void show(const T& t) {
  print(t.layout());
  for (int i = 0; i < size(t); ++i) printf(" %lld", static_cast<long long>(t(i)));
}
// A process of its own lets a case fail an assertion.
void run(int number, void (*expression)()) {
  if (fork() != 0) return void(wait(nullptr));
  printf("%d ", number), expression(), printf(" done\\n"), exit(0);
}
"""
BATCH = 16


def run_batch(numbers, folder, compiler):
    """The output of the cases that compile. Each error takes its case out of the program."""
    source, program = folder / f"{numbers[0]}_cases.cpp", folder / f"{numbers[0]}_cases"
    while True:
        lines = [f"run({i}, [] {{ show({CASES[i].code}); }});" for i in numbers]
        source.write_text("\n".join(["int main() {", *lines, "}"]))
        command = [*compiler, "-include", "prelude.hpp", source, "-o", program]
        result = subprocess.run(command, capture_output=True, text=True, cwd=folder)
        if result.returncode == 0:
            return subprocess.run([program], capture_output=True, text=True).stdout
        refused = {int(line) - 2 for line in re.findall(r"cases\.cpp:(\d+):", result.stderr)}
        assert refused & set(range(len(numbers))), result.stderr
        numbers = [number for i, number in enumerate(numbers) if i not in refused]


def evaluate(folder, flags):
    """The printed layout and the values of each case that neither compiler nor program refuses."""
    compiler = ["g++", "-std=c++20", "-w", *flags]
    (folder / "prelude.hpp").write_text(PRELUDE)
    subprocess.run([*compiler, "prelude.hpp"], check=True, cwd=folder)
    batches = (range(NUMBER)[first : first + BATCH] for first in range(0, NUMBER, BATCH))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        output = "".join(pool.map(lambda batch: run_batch(batch, folder, compiler), batches))
    (folder / "prelude.hpp.gch").unlink()
    found = re.findall(r"(\d+) (\S+:\S+)([- \d]*) done$", output, re.M)
    return {int(i): (text, [*map(int, numbers.split())]) for i, text, numbers in found}


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    return evaluate(tmp_path_factory.mktemp("ours"), [f"-I{INCLUDE}", f"-I{INCLUDE}/compat"])


@pytest.fixture(scope="module")
def theirs(tmp_path_factory):
    package, nvcc = importlib.util.find_spec("cutlass_library"), shutil.which("nvcc")
    if package is None or nvcc is None:
        pytest.skip("needs CuTe's headers, from the nvidia-cutlass package, and CUDA's")
    cuda = Path(nvcc).resolve().parents[1] / "include"
    folders = [Path(package.origin).parent / "source/include", cuda, cuda / "cccl"]
    return evaluate(tmp_path_factory.mktemp("theirs"), [f"-I{folder}" for folder in folders])


def lawful(number, result):
    text, found = result
    return CASES[number].law(parse(text), found)


def test_every_result_meets_its_law(ours):
    assert len(ours) > 0.7 * NUMBER
    for number, (text, found) in ours.items():
        assert lawful(number, (text, found)), f"{CASES[number].code} gave {text}"
        assert [value - found[0] for value in found] == values(parse(text)), text


def test_results_agree_with_cute_where_it_meets_the_law(ours, theirs):
    differences = []
    for number, (text, found) in theirs.items():
        if lawful(number, (text, found)):
            mine = ours.get(number, ("refused:", None))
            if mine[1] != found or not matches(mine[0], text):
                differences.append(f"{CASES[number].code}\n  CuTe {text}\n  ours {mine[0]}")
    assert not differences, "\n".join(differences)
