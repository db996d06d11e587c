"""A misuse that the types show is one compile error, which says what is wrong, and with what."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

INCLUDE = Path(__file__).parents[2] / "include"
COMMANDS = {
    "g++": ["-x", "c++", "-fsyntax-only"],
    "clang++-19": ["-x", "c++", "-fsyntax-only", "-ferror-limit=0"],
    "nvcc": ["-x", "cu", "-ptx"],
}
MISUSES = {
    "composition(Layout<Shape<_4, _6, _8>, Stride<_2, _3, _5>>{}, Layout<_6, _3>{})": (
        "composition of (4,6,8):(2,3,5) and 6:3: "
        "the steps reach 6, and so miss the end of a mode of extent 4"
    ),
    "complement(make_layout(Shape<_2, _2>{}, make_stride(n, n)))": (
        "complement of (2,2):(?,?): the order of the strides ? and ? is not known at compile time"
    ),
    "zipped_divide(matrix, Shape<_2, _2, _2>{})": "(2,2,2): 3 modes are given for rank 2",
    "matrix(1, 2, 3)": "(4,?):(1,4) and (?,?,?): a tuple of rank 3 stands where rank 2 is needed",
    "matrix(_, _, 3)": "the slice of (4,?):(1,4) and (_,_,?): a tuple of rank 3",
    "select<0, 2>(matrix)": "select of (4,?):(1,4) and (0,2): there is no mode 2 at rank 2",
    "size<2>(matrix)": "no mode of this index",
    "local_tile(matrix, Shape<_2, _2>{}, make_coord(0, 0, 0))": "local_tile of (4,?):(1,4), (2,2)",
    "local_partition(matrix, Layout<Shape<_2, _2>, Stride<_1, _1>>{}, n)": (
        "modes that span 2 elements overlap the next, of stride 1"
    ),
    "make_layout(Shape<_2, _2>{}, Stride<_1>{})": "(2,2):(1): the shape and the stride are not",
    "make_layout(make_shape(2.5, 2))": "are made of integers",
    "make_tensor<float>(matrix.layout())": "tensor of (4,?):(1,4): the layout must be static",
    "gemm(matrix, matrix, make_tensor(p, Shape<_4, _5>{}))": "must agree have the sizes 4 and 5",
    "recast<double>(make_tensor(p, Shape<_3, _2>{}, Stride<_1, _4>{}))": (
        "recast of (3,2):(1,4), 32 and 64: 2 does not divide 3"
    ),
}


@pytest.fixture(scope="module", params=COMMANDS)
def diagnostics(request, tmp_path_factory):
    if shutil.which(request.param) is None:
        pytest.skip(f"needs {request.param}")
    source = tmp_path_factory.mktemp("misuse") / "misuse.cu"
    source.write_text(
        "#include <tegula/tensor.hpp>\nusing namespace tegula;\nvoid f(float* p, int n) {\n"
        "auto matrix = make_tensor(p, make_shape(_4{}, n));\n" + ";\n".join(MISUSES) + ";\n}\n"
    )
    command = [request.param, "-std=c++20", f"-I{INCLUDE}", *COMMANDS[request.param], source]
    errors = subprocess.run(command, capture_output=True, text=True, cwd=source.parent).stderr
    # Clang shows a sentence in pieces.
    return re.sub(r'"\}, [\w:]*Text<\d+>\{"', "", errors)


@pytest.mark.parametrize("sentence", MISUSES.values(), ids=range(len(MISUSES)))
def test_the_error_says_what_is_wrong(diagnostics, sentence):
    assert sentence in diagnostics


def test_each_misuse_is_one_error(diagnostics):
    assert len(re.findall(r": error: ", diagnostics)) == len(MISUSES), diagnostics
