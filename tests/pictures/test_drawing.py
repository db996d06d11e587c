"""How pictures come out in a terminal, a file, a notebook and the manual."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from drawings import PLAIN, grids, groups, invoke, output, refusal, svg_grids, table, text_grids
from tegula import cute

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/pictures.md").read_text()
NESTED = "(2,(2,2,2)):(1,(2,4,8))"
MMA = "SM80_16x8x16_F32F16F16F32_TN"


def run(*arguments, stdout=subprocess.PIPE, **environment):
    inherited = {name: value for name, value in os.environ.items() if name not in PLAIN}
    environment = inherited | {"PYTHONPATH": os.pathsep.join(sys.path)} | environment
    return subprocess.run([sys.executable, *arguments], stdout=stdout, env=environment, check=True)


def test_outer_modes_have_heavier_lines():
    assert "0 │ 0  2│ 4  6┃ 8 10│12 14│" in output(NESTED)
    (rules,) = groups(ElementTree.fromstring(output(NESTED, "--svg", "-")), "rules")
    places = [[int(x) for x in re.findall(r"M(\d+) 0v", path.get("d"))] for path in rules]
    cell = places[0][0]
    assert [[x // cell for x in each] for each in places] == [[1, 3, 5, 7], [2, 6], [4]]
    assert [float(path.get("stroke-width", 1)) > 1 for path in rules] == [False, False, True]


def test_a_terminal_gets_colour():
    ours, theirs = os.openpty()
    run("-m", "tegula", "layout", "2:1", stdout=theirs, TERM="xterm")
    shown = os.read(ours, 4096)
    os.close(ours), os.close(theirs)
    assert b";48;5;" in shown


def test_colour_changes_no_text():
    coloured = output(MMA, FORCE_COLOR="1", COLORTERM="truecolor")
    assert ";48;2;" in coloured
    assert re.sub("\x1b\\[[0-9;]*m", "", coloured) == output(MMA)
    assert output(MMA, FORCE_COLOR="1", NO_COLOR="1") == output(MMA)


def test_a_narrow_terminal_stacks_and_crops_with_a_note():
    text = output(MMA, COLUMNS="60")
    (b, a, c), stacked = grids(MMA), text_grids(text)
    assert max(map(len, text.splitlines())) <= 60
    assert [grid.cells for grid in stacked] == [[row[:9] for row in a.cells], b.cells, c.cells]
    assert "A (M x K) is cropped to 9 of 16 columns." in text
    assert output(MMA, "--crop", "64x64", COLUMNS="60") == output(MMA)


def test_an_ascii_terminal_gets_ascii():
    shown = run("-m", "tegula", "layout", NESTED, PYTHONIOENCODING="ascii").stdout
    assert b"0 | 0  2| 4  6# 8 10|12 14|" in shown


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["size(4:1)", "--svg", "-"], "there is no picture of 4"),
        (["4:1", "--svg", "/"], "cannot write /"),
        (["4:1", "--banks", "--bits", "24"], "a power of 2"),
        (["4:1@0", "--banks"], "coordinates have no banks"),
        ([MMA, "--banks"], "only a layout or a swizzle has banks"),
        ([MMA, "--thread", "32"], "no thread 32 among 32"),
        (["4:1", "--tile", "(2,2)"], "two modes"),
        (["composition"], "needs its arguments"),
    ],
)
def test_what_cannot_be_drawn_is_refused(arguments, message):
    assert message in refusal(*arguments)


@pytest.mark.parametrize(
    "arguments", [[], ["4:1", "--crop", "9999x9999"], ["4:1", "--crop", "0x1"]]
)
def test_wrong_options_are_usage_errors(arguments):
    assert invoke(*arguments).exit_code == 2


def test_values_draw_themselves_in_notebooks():
    layout, swizzle = cute.make_layout((4, 8), stride=(8, 1)), cute.make_swizzle(2, 1, 2)
    op = cute.nvgpu.warp.MmaF16BF16Op(cute.Float16, cute.Float32, (16, 8, 16))
    load = cute.make_copy_atom(cute.nvgpu.warp.LdMatrix8x8x16bOp(num_matrices=4), cute.Float16)
    mma, tiled = cute.make_tiled_mma(op, (2, 1, 1)), f"make_tiled_mma({MMA}, (2,1,1))"
    for value, arguments in [
        (layout, ["(4,8):(8,1)"]),
        (swizzle, ["S<2,1,2>"]),
        (cute.composition(swizzle, layout), ["S<2,1,2> o (4,8):(8,1)"]),
        (op, [MMA]),
        (cute.make_mma_atom(op), [MMA]),
        (mma, [tiled]),
        (mma.get_slice(37), [tiled, "--thread", "37"]),
        (load, ["SM75_U32x4_LDSM_N"]),
        (
            cute.make_tiled_copy_A(load, mma),
            [f"make_tiled_copy_A(Copy_Atom<SM75_U32x4_LDSM_N, half_t>, {tiled})"],
        ),
    ]:
        assert svg_grids(value._repr_svg_()) == grids(*arguments)


def test_a_users_text_stays_text_in_svg():
    class Doubling:
        def __call__(self, x):
            return 2 * x

        def __repr__(self):
            return "<b>&\x00</text>"

    svg = cute.make_composed_layout(Doubling(), 0, cute.make_layout((2, 2)))._repr_svg_()
    assert groups(ElementTree.fromstring(svg), "title")[0][0].text.startswith("<b>& </text> o")
    assert svg_grids(svg)[0].cells == table(2, 2, lambda r, c: 2 * r + 4 * c)


def test_a_run_time_layout_leaves_the_notebook_its_text():
    pictures = []

    @cute.jit
    def look(x):
        pictures.append(x.layout._repr_svg_())

    look(np.zeros((4, 4), np.float32))
    assert pictures == [None]


def test_pictures_are_imported_only_when_one_is_drawn():
    code = "import sys, tegula.cute, tegula._cli; print('tegula._pictures' in sys.modules)"
    assert run("-c", code).stdout.strip() == b"False"


@pytest.mark.parametrize("command", re.findall(r"^tegula layout (.*--svg.*)", PAGE, re.M))
def test_the_manuals_pictures_are_what_their_commands_draw(command, tmp_path):
    *arguments, path = shlex.split(command)
    output(*arguments, str(tmp_path / "drawn.svg"))
    assert (tmp_path / "drawn.svg").read_text() == (ROOT / path).read_text()


def test_the_manuals_other_examples_are_right():
    command, shown = re.search(r"^\$ tegula layout (.*?)\n(.*?)^```", PAGE, re.M | re.S).groups()
    assert output(*shlex.split(command)) == shown
    notations = re.search(r"^\| layouts .*?\n\n", PAGE, re.M | re.S)[0]
    for expression in re.findall("`(.*?)`", notations):
        assert grids(expression, "--crop", "2x2")
