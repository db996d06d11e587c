"""Kernels work wherever Python lets one be written, also where it keeps no source."""

import functools
import json
import os
import pty
import runpy
import select
import subprocess
import sys

import numpy as np
import pytest

import tegula
import tegula.triton.language as tl
from tegula import cute, triton

# A blank line ends each definition, as a REPL needs. `STEP` is replaced.
DEFINITIONS = """\
def odd(number):
    return True if number % 2 else False

@cute.kernel
def noyau(out, größe):
    à = cute.arch.thread_idx()[0]
    if à >= größe:
        return
    合計 = 0
    for i in range(à):
        if odd(i) and i != 3:
            合計 += STEP
    out[à] = 合計

@cute.jit
def 起動(out, größe):
    noyau(out, größe).launch(block=8)

@triton.jit
def ядро(out, größe):
    WIDTH: tl.constexpr = 2 * 4
    à = tl.arange(0, WIDTH)
    合計 = tl.zeros((WIDTH,), tl.int32)
    for i in range(größe):
        if odd(i) and i != 3:
            合計 += tl.where(i < à, STEP, 0)
    tl.store(out + à, 合計, mask=à < größe)

"""
IMPORTS = """\
import numpy as np
import tegula.triton.language as tl
from tegula import cute, triton
"""
CALLS = """\
a, b = np.zeros((2, 8), np.int32)
_ = 起動(a, 7), ядро[(1,)](b, 7)
print("sums", a.sum(), b.sum())
"""


def program(step):
    return DEFINITIONS.replace("STEP", str(step)) + CALLS


def printed(step):
    return f"sums {6 * step} {6 * step}"


SESSION = IMPORTS + program(1) + program(10)  # which defines every name again
ENVIRONMENT = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "PYTHONUTF8": "1"}


def check_session(output):
    assert "Error" not in output, output
    assert printed(1) in output and printed(10) in output, output


@pytest.mark.parametrize("flags", [["-i"], ["-"], ["-c", SESSION]], ids=["repl", "stdin", "-c"])
def test_an_interpreter_on_a_pipe(flags):
    result = subprocess.run(
        [sys.executable, *flags], input=SESSION.encode(), env=ENVIRONMENT, capture_output=True
    )
    check_session((result.stdout + result.stderr).decode())


def test_the_repl_on_a_terminal(tmp_path):
    ours, theirs = pty.openpty()
    settings = ENVIRONMENT | {"HOME": str(tmp_path), "TERM": "dumb", "LC_ALL": "C.UTF-8"}
    ends = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen([sys.executable, "-q"], env=settings, **ends) as python:
        output = b""
        for line in [*SESSION.splitlines(), "exit()"]:
            start = len(output)
            while not output[start:].endswith((b">>> ", b"... ")):
                if not select.select([ours], [], [], 60)[0]:
                    python.kill()
                    pytest.fail(output.decode())
                output += os.read(ours, 4096)
            os.write(ours, line.encode() + b"\n")
    os.close(ours)
    os.close(theirs)
    check_session(output.decode())


NOTEBOOK = """
import json, sys
from IPython.core.interactiveshell import InteractiveShell
shell = InteractiveShell.instance(colors="nocolor")
for cell in json.load(sys.stdin):
    shell.run_cell(cell, store_history=True)
"""


def test_ipython(tmp_path):
    pytest.importorskip("IPython")
    wrong = "%precision 3\n@cute.jit\ndef wrong(x):\n    if x > 0:\n        return x.missing\n"
    cells = [IMPORTS, DEFINITIONS.replace("STEP", "1"), CALLS, "%%time\n" + program(10)]
    cells += [wrong, "try: wrong(1)\nexcept Exception as error: print(str(error)[14:])"]
    result = subprocess.run(
        [sys.executable, "-c", NOTEBOOK],
        input=json.dumps(cells).encode(),
        env=ENVIRONMENT | {"IPYTHONDIR": str(tmp_path)},
        capture_output=True,
    )
    check_session(result.stdout.decode())
    assert "   return x.missing\n" in result.stdout.decode()


def nested(text):
    lines = ["class Outer:", " @staticmethod", " def make():", "  if True:"]
    return "\n".join([*lines, *(f"   {x}" for x in text.splitlines()), "Outer.make()"])


SPELLINGS = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "tabs": lambda text: text.replace("    ", "\t"),
    "BOM": lambda text: "\ufeff" + text,
    "form feeds": lambda text: text.replace("\n\n", "\n\f\n# \u2028 \x1c\n"),
    "no last newline": str.rstrip,
    "nested": nested,
    "unindented comments": lambda text: text.replace(
        "    for", '# note\n    """\ntext"""\n    for'
    ),
}


def quotes_the_line(path, text, encoding="utf-8"):
    """That takes the real source, which the recovery from bytecode would hide the loss of."""
    path.write_bytes(text.replace("out[à] =", "out[à].é =").encode(encoding))
    with pytest.raises(tegula.CompileError) as raised:
        runpy.run_path(str(path))
    assert raised.value.filename == str(path)
    assert "   out[à].é = " in str(raised.value)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_files(spelling, tmp_path, capsys):
    text = SPELLINGS[spelling](IMPORTS + program(2))
    path = tmp_path / "kernels.py"
    path.write_bytes(text.encode())
    runpy.run_path(str(path))
    assert capsys.readouterr().out.strip() == printed(2)
    quotes_the_line(tmp_path / "wrong.py", text)


@pytest.mark.parametrize("name", ['ядро 核 "é" \\', os.fsdecode(b"not \xff UTF-8"), "two\nlines"])
def test_paths(name, tmp_path, device):
    path = tmp_path / name / f"{name}.py"
    path.parent.mkdir()
    path.write_text(IMPORTS + DEFINITIONS.replace("STEP", "1"), "utf-8")
    made = runpy.run_path(str(path))
    for launch in (made["起動"], made["ядро"][(1,)]):
        out = device.array(np.zeros(8, np.int32))
        launch(out, 7)
        assert device.numpy(out).tolist() == [0, 0, 1, 1, 1, 1, 2, 0]
        with pytest.raises(tegula.KernelFault) as raised:
            launch(np.zeros(4, np.int32), 7)
        assert raised.value.filename == str(path)


def test_a_declared_encoding(tmp_path):
    text = "# coding: gb18030\n" + IMPORTS + program(1)
    quotes_the_line(tmp_path / "encoded.py", text, "gb18030")


def test_a_file_that_changes_after_it_is_loaded(tmp_path, capsys):
    path = tmp_path / "kernels.py"
    path.write_text(IMPORTS + DEFINITIONS.replace("STEP", "3"), "utf-8")
    made = runpy.run_path(str(path))
    path.write_text(IMPORTS + DEFINITIONS.replace("STEP", "4"), "utf-8")
    exec(CALLS, made)
    assert capsys.readouterr().out.strip() == printed(3)


def test_decorators_on_either_side():
    def doubled(function):
        @functools.wraps(function)
        def wrapper(*args, **kwargs):
            return 2 * function(*args, **kwargs)

        return wrapper

    @doubled
    @cute.jit
    @doubled
    @(
        lambda function: function
    )  # fmt: skip
    def magnitude(x):
        return -x if x < 0 else x

    @triton.jit
    @doubled
    def block_magnitude(x):
        return -x if x < 0 else x

    out = np.zeros(1, np.int32)
    triton.jit(lambda out, x: tl.store(out, block_magnitude(x)))[(1,)](out, -5)
    assert (magnitude(-3), out[0]) == (12, 10)


def without_source(text, name="f"):
    exec(text, names := {"tl": tl, "cute": cute})
    return names[name]


@pytest.mark.parametrize(("annotation", "quotient"), [("", -3), (": tl.constexpr", -4)])
def test_a_constexpr_without_source_keeps_pythons_arithmetic(annotation, quotient):
    kernel = without_source(f"def f(out):\n x{annotation} = -7\n tl.store(out, x // 2)")
    triton.jit(kernel)[(1,)](out := np.zeros(1, np.int32))
    assert out[0] == quotient


@pytest.mark.parametrize("rest", [": constexpr = -7", ": tl.constexpr = (\n-7)"])
def test_an_annotation_that_cannot_be_told_is_warned_of(rest):
    kernel = without_source(f"def f(out):\n x{rest}\n tl.store(out, x // 2)")
    with pytest.warns(tegula.KernelWarning, match="no source to say whether") as caught:
        triton.jit(kernel)[(1,)](out := np.zeros(1, np.int32))
    assert (caught[0].lineno, out[0]) == (2 + rest.count("\n"), -4)


def test_a_block_kernel_that_cannot_be_recovered_runs_as_python():
    kernel = without_source("def f(out):\n try: tl.store(out, 7)\n finally: pass")
    with pytest.warns(tegula.KernelWarning, match="no source of `f`"):
        triton.jit(kernel)[(1,)](out := np.zeros(1, np.int32))
    assert out[0] == 7


@pytest.mark.filterwarnings("ignore:Python has kept no source")
def test_what_cannot_be_recovered_says_so():
    function = without_source("def f(x):\n try: return 1 if x > 0 else 2\n finally: pass")
    for call in (cute.jit(function), triton.jit(function)[(1,)]):
        with pytest.raises(tegula.CompileError, match="no source of `f`"):
            call(5)
