"""`tegula layout` reads what CuTe and the DSL print, and refuses the rest with a caret."""

import random
import re

import pytest

from drawings import cells, grids, invoke, output, refusal, table

ROWS = "(4,8):(8,1)"
SWIZZLED = "S<3,3,3> o 0 o (8,64):(64,1)"

# As CuTe 4.2 prints them.
MMA_ATOM = """\
MMA_Atom
  ThrID:      _32:_1
  Shape_MNK:  (_16,_8,_16)
  LayoutA_TV: ((_4,_8),(_2,_2,_2)):((_32,_1),(_16,_8,_128))
  LayoutB_TV: ((_4,_8),(_2,_2)):((_16,_1),(_8,_64))
  LayoutC_TV: ((_4,_8),(_2,_2)):((_32,_1),(_16,_8))
"""
TILED_MMA = f"""\
TiledMMA
  ThrLayoutVMNK:  (_32,_2,_2,_1):(_1,_32,_64,_0)
  PermutationMNK: (_,_,_)
{MMA_ATOM}"""
COPY_ATOM = """\
Copy_Atom
  ThrID:        _32:_1
  ValLayoutSrc: (_32,_8):(_8,_1)
  ValLayoutDst: ((_4,_8),(_1,_2,_4)):((_16,_1),(_1,_8,_64))
  ValLayoutRef: ((_4,_8),(_1,_2,_4)):((_16,_1),(_1,_8,_64))
  ValueType:    16b
"""
TILED_COPY = """\
TiledCopy
  Tiler_MN:       (_16,_64)
  TiledLayout_TV: ((_8,_16),_8):((_128,_1),_16)
"""

MEANINGS = {
    "(_4,_8):(_8,_1)": ROWS,
    " ( 4, 8 ) : ( 8, 1 )\n": ROWS,
    "(4,(_2,3)):(_-1,(-4,8))": "(4,(2,3)):(-1,(-4,8))",
    "(_8):(_1)": "(8):(1)",
    "_8:_1": "8:1",
    "Layout<Shape<_4,Int<8>>, Stride<_8,_1>>{}": ROWS,
    "cute::make_layout(make_shape(4, _8{}), LayoutRight{})": ROWS,
    "make_layout(4:8, 8:1)": ROWS,
    "cute.make_layout((4, 8), stride=(8, 1))": ROWS,
    '!cute.layout<"(4,8):(8,1)">': ROWS,
    "gmem_ptr[16b](0x555d6e7f0c00) o (4,8):(8,_1)": ROWS,
    "ptr[32b](0x7ffdc63ee4f0) o (_4,_8):(_8,_1)": ROWS,
    "tensor<ptr<f32, gmem> o (4,8):(8,1)>": ROWS,
    "Tensor<0x000000000875f580@gmem o (4,8):(8,1)>": ROWS,
    "tensor(raw_ptr(0x0400: f16, smem, align<1024>) o (4,8):(8,1), data=\n [[ 1.0": ROWS,
    "Sw<3,3,3> o _0 o (_8,_64):(_64,_1)": SWIZZLED,
    "composition(Swizzle<3,3,3>{}, (8,64):(64,1))": SWIZZLED,
    "S<3,3,3> o (8,64):(64,1)": SWIZZLED,
    "smem_ptr[16b](0x555d6e7f0c00) o Sw<3,3,3> o _0 o (_8,_64):(_64,_1)": SWIZZLED,
    "Sw<3,4,3> o smem_ptr[16b](unset) o (_8,_64):(_64,_1)": SWIZZLED,
    "Sw<3,4,3>_smem_ptr[16b](0x555d6e7f0c00) o (_8,_64):(_64,_1)": SWIZZLED,
    "tensor<ptr<bf16, smem, align<1024>, S<3,4,3>> o (8,64):(64,1)>": SWIZZLED,
    "GMMA::Layout_K_SW128_Atom<half_t>{}": SWIZZLED,
    "warpgroup.make_smem_layout_atom(SmemLayoutAtomKind.K_SW128, cutlass.Float16)": SWIZZLED,
    "ArithTuple(2,(_0,_0)) o ((2,_3)):((_1@0@1,_1@1@1))": "(2,(0,0)) o ((2,3)):((1@0@1,1@1@1))",
    "ArithTuple_0 o 8:_1": "0 o 8:1",
    "counting_iter(42) o (4,5):(_1,4)": "42 o (4,5):(1,4)",
    "(_2:_1,_,_4)": "(2:1,_,4)",
    "(?,?{i64 div=8}):(?{div=8},1)": "(?,?):(?,1)",
    "(4,8):(8,1)(2,3)": "19",
    "((4,8):(8,1))(_,3)": "(4):(8)",
    "slice_((4,8):(8,1), (1,None))": "(8):(1)",
    "(4,(2,3)):(6,(1,2))[1]": "(2,3):(1,2)",
    "(4,8):(8,1).stride": "(8,1)",
    "complement(4:2, 24)": "(2,3):(1,8)",
    "(6,2):(8,2) o (4,3):(3,1)": "((2,2),3):((24,2),8)",
    "coalesce((2,(1,6)):(1,(6,2)))": "12:1",
    "right_inverse((4,8):(8,1))": "(8,4):(4,1)",
    "zipped_divide((8,8):(8,1), <2:4,4>)": "((2,4),(4,2)):((32,1),(8,4))",
    "select((2,3,4):(1,2,6), mode=[2,0])": "(4,2):(6,1)",
    "SM80_16x8x8_F32F16F16F32_TN.tv_layout_C": "((4,8),(2,2)):((32,1),(16,8))",
}


@pytest.mark.parametrize("text", MEANINGS)
def test_a_notation_is_read(text):
    assert output(text).splitlines()[0] == MEANINGS[text]


@pytest.mark.parametrize("bits", [8, 16, 32, 128])
@pytest.mark.parametrize("start", [0, 384, 1008])
def test_a_pointers_swizzle_acts_on_its_byte_address(bits, start):
    size = bits // 8

    def reached(row, column):
        address = 0x7000 + start + (row * 24 + column) * size
        return ((address ^ (address >> 3 & 0x70)) - 0x7000) // size

    text = f"Sw<3,4,3>_smem_ptr[{bits}b]({0x7000 + start:#x}) o (_8,_24):(_24,_1)"
    assert cells(text) == table(8, 24, reached)


def test_a_plain_swizzle_acts_on_elements_and_warns_of_hoppers():
    text = "S<3,4,3> o 0 o (8,64):(64,1)"
    assert cells(text, "--bits", "16") == table(8, 64, lambda r, c: (64 * r + c) ^ (r // 2 << 4))
    assert "smem_ptr[16b](unset)" in output(text)


def test_the_algebra_keeps_the_width_of_the_elements():
    staged = "tile_to_shape(Layout_K_SW128_Atom<float>, (16,32,2))(_,_,1)"
    assert "4 elements of 32 bits" in output(staged, "--ldmatrix")
    assert "have 32 bits, not 16" in refusal(staged, "--bits", "16")


@pytest.mark.parametrize(
    ("printout", "expression"),
    [
        (MMA_ATOM, "SM80_16x8x16_F32F16F16F32_TN"),
        (TILED_MMA, "make_tiled_mma(SM80_16x8x16_F32F16F16F32_TN{}, Layout<Shape<_2,_2>>{})"),
        (COPY_ATOM, "Copy_Atom<SM75_U16x8_LDSM_T, half_t>"),
        (
            TILED_COPY,
            "make_tiled_copy(Copy_Atom<SM80_CP_ASYNC_CACHEALWAYS<uint128_t>, half_t>{},"
            " (_16,_8):(_8,_1), Layout<Shape<_1,_8>>{})",
        ),
        (
            "Tiled Copy\n  Tiler MN:   (2:1,8:1)\n  TV Layout tiled: (4,4):(4,1)\nCopy Atom\n",
            "((2,8), (4,4):(4,1))",
        ),
    ],
    ids=["mma", "tiled-mma", "copy", "tiled-copy", "dsl"],
)
def test_a_printout_of_several_lines_draws_as_what_was_printed(printout, expression):
    assert grids("-", stdin=printout) == grids(expression)


@pytest.mark.parametrize(
    ("text", "message", "marked"),
    [
        ("(4,8;1)", "expected `,` or `)`, not ';'", ";"),
        ("(4,8):(8,1) 3", "expected the end", "3"),
        ("size(complemnt(4:1))", "did you mean `complement`", "complemnt"),
        ("size((4,8):(1,2,3))", "(1,2,3)", "(4,8):(1,2,3)"),
        ("size((4,6,8):(2,3,5) o 6:3)", "miss the end", "(4,6,8):(2,3,5) o 6:3"),
        ("size(coalesce())", "`coalesce` cannot take no arguments", "coalesce()"),
        ("coalesce((4,?):(1,4))", "known only at run time", "coalesce((4,?):(1,4))"),
        ("4:99999999999999999999", "64 bits", "99999999999999999999"),
        ("SM80_16x8x32_F32F16F16F32_TN", "no mma.sync m16n8k32", "SM80_16x8x32_F32F16F16F32_TN"),
        ("S<1,0,3> o ptr[32b](unset) o 4:1", "split elements", "S<1,0,3> o ptr[32b](unset) o 4:1"),
        ("__import__('os')", "not a known name", "__import__"),
        ("(4:1).__class__", "has no `__class__`", "__class__"),
    ],
)
def test_an_error_underlines_its_cause(text, message, marked):
    report = refusal(text)
    _, line, marks, *_ = report.splitlines()
    assert message in report
    assert line[slice(*re.search(r"\^+", marks).span())] == marked


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(" * 5000, "nests at most 32 deep"),
        ("size(" * 1000, "nests at most 32 deep"),
        ("4:1 o " * 1000 + "4:1", "at most 32 functions"),
        ("4:1" + "@0" * 1000, "nests at most 32 deep"),
        ("(" + "1," * 1000 + ")", "at most 256 leaves"),
        ("1" * 9000, "64 bits"),
        (" " * 10_001, "at most 10,000 characters"),
    ],
    ids=lambda text: text[:20],
)
def test_depth_and_size_are_bounded(text, message):
    report = refusal(text)
    assert message in report and len(report) < 500


def test_damaged_input_is_drawn_or_refused_without_a_traceback():
    chance = random.Random(0)
    sources = [*MEANINGS, MMA_ATOM, TILED_MMA, COPY_ATOM, TILED_COPY, "((2,8), (4,4):(4,1))"]
    texts = [re.findall(r"\w+|\W", text) for text in sources]
    tokens = [token for text in texts for token in text] + ["0", "-1", "?", "()", str(2**62)] * 30
    options = [[], [], ["--banks"], ["--ldmatrix"], ["--svg", "-"], ["--tile", "(4,8)"]]
    statuses = set()
    for _ in range(200):
        text = list(chance.choice(texts))
        words = [at for at, token in enumerate(text) if token[-1].isalnum()]
        text[chance.choice(words if chance.random() < 0.8 else range(len(text)))] = chance.choice(
            tokens
        )
        result = invoke("-", "--crop", "4x4", *chance.choice(options), stdin="".join(text))
        statuses.add(result.exit_code)
    assert statuses == {0, 1}


def test_every_listed_instruction_can_be_drawn():
    names = re.findall(r"SM\d+_\d+x\w+|SM\d+_U\w+", output("--list"))
    assert {"SM89_16x8x32_F32E4M3E5M2F32_TN", "SM90_64xNx8_F32TF32TF32_RS_TN"} < set(names)
    for name in names:
        assert "T0V0" in output(name.replace("xNx", "x8x"), "--crop", "1x1")
    assert all("TF32" in line for line in output("--list", "tf32").splitlines() if line[:1] == " ")
