"""What docs/limits.md says is refused, at the user's line; what is just below it works."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

import tegula
from tegula import ArgumentError, CompileError, LayoutError, cute

SCALING = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "compile_scaling.py"))
THREADS, BLOCKS = SCALING["THREADS"], SCALING["BLOCKS"]


def compile_body(dialect, body, folder):
    source = SCALING["source_of"](lambda *_: body, dialect, 0)
    SCALING["seconds_to_compile"](source, folder)


def nested(depth):
    return (nested(depth - 1),) if depth else 2


@pytest.mark.parametrize(
    ("shape", "most", "complaint"),
    [(nested, 32, "more than 32 deep"), (lambda n: (2,) + (1,) * (n - 1), 4096, "4096 modes")],
)
def test_layouts(shape, most, complaint):
    assert cute.size(cute.coalesce(cute.make_layout(shape(most)))) == 2
    with pytest.raises(LayoutError, match=complaint) as raised:
        cute.make_layout(shape(most + 1))
    assert raised.value.filename == __file__


def elifs(count):
    return "if count < 0:\n    pass\n" + "elif count == 9:\n    value += 1\n" * count


SQUARE = "\n    value = value * value"
REGISTERS = "held = cute.make_rmem_tensor({}, cute.Float32)\n"


@pytest.mark.parametrize(
    ("dialect", "body", "complaint"),
    [
        (THREADS, "for i in cute.range_constexpr(500_001):" + SQUARE, "is 500000 turns"),
        (BLOCKS, "for i in tl.static_range(2**40):" + SQUARE, "is 500000 turns"),
        (THREADS, "for i in cute.range(10**9, unroll_full=True):" + SQUARE, "500000 operations"),
        (THREADS, REGISTERS.format(65537) + "held.fill(0.0)", "limit is 65536"),
        (THREADS, "cute.full(10**9, 1.0, cute.Float32)", "limit is 65536"),
        (THREADS, REGISTERS.format(2**17 + 1) + "held[count] = 1\nvalue = held[0]", "524288"),
        (BLOCKS, "tl.arange(0, 2**20 + 1)", "1048576 elements"),
        (BLOCKS, "tl.zeros((1,) * 13, tl.int32)", "12 axes"),
        (THREADS, elifs(400), "`kernel` nests too deep"),
        (BLOCKS, elifs(400), "`kernel` nests too deep"),
        (BLOCKS, "def again(x):\n    return again(x)\nagain(1)", "recursion has to end"),
    ],
    ids=range(11),
)
def test_a_kernel_past_a_limit(dialect, body, complaint, tmp_path):
    with pytest.raises(CompileError, match=complaint) as raised:
        compile_body(dialect, body, tmp_path)
    assert Path(raised.value.filename).parent == tmp_path


@pytest.mark.parametrize(
    ("dialect", "body"),
    [
        (THREADS, "for i in cute.range_constexpr(500_000):\n    pass"),
        (THREADS, REGISTERS.format(2**17) + "held[count] = 1\nvalue = held[0]"),
        (BLOCKS, "wide = tl.arange(0, 2**20)\ntl.store(out + wide, 1.0)"),
        (BLOCKS, elifs(140)),
    ],
    ids=range(4),
)
def test_a_kernel_within_a_limit(dialect, body, tmp_path):
    compile_body(dialect, body, tmp_path)


def test_nested_control_flow(tmp_path):
    before = sys.getrecursionlimit()
    sys.setrecursionlimit(4000)
    try:
        with pytest.raises(CompileError, match="nested more than 256 deep"):
            compile_body(THREADS, elifs(260), tmp_path)
    finally:
        sys.setrecursionlimit(before)


@cute.kernel
def idle():
    pass


@pytest.mark.parametrize(
    ("option", "sizes", "complaint"),
    [
        ("block", (1025, 1, 1), "1024"),
        ("block", (1, 1, 65), "64"),
        ("grid", (1, 65536, 1), "65535"),
        ("cluster", (17, 1, 1), "16"),
    ],
)
def test_launches(option, sizes, complaint):
    @cute.jit
    def launch(unused, sizes, option: cute.Constexpr):
        idle().launch(**{"grid": (17, 1, 1), option: sizes})

    with pytest.raises(ArgumentError, match=complaint):
        launch(np.zeros(1), sizes, option)


def test_an_error_far_into_a_long_function_has_its_line(tmp_path):
    body = "value = value * value + 1\n" * 300 + "value = value + x[(at, at)]"
    with pytest.raises(tegula.Error) as raised:
        compile_body(THREADS, body, tmp_path)
    _, line, carets, *_ = str(raised.value).splitlines()
    assert line[carets.index("^") : len(carets)] == "x[(at, at)]"


def test_every_family_of_the_benchmark_compiles(tmp_path):
    for family, _, dialects in SCALING["FAMILIES"]:
        for dialect in dialects:
            SCALING["seconds_to_compile"](SCALING["source_of"](family, dialect, 2), tmp_path)
