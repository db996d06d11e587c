"""The names that CuTe programs use work, and one that Tegula lacks is an error that says so."""

import re

import pytest


def test_a_program_with_the_peers_headers_and_helpers(run):
    assert run("tests/device/programs/interface.cu").splitlines() == [
        "Vector relative error: [0.00000e+00]",
        "Vector relative error: [1.00000e+00]",
        "the blocks had the ranks 0 and 1",
    ]


@pytest.mark.parametrize(
    "source, message",
    [
        ("#include <cutlass/gemm/device/gemm.h>", "no `<cutlass/gemm/device/gemm.h>`"),
        (
            "#include <cute/tensor.hpp>\n"
            "void f() { using namespace cute; cooperative_copy<32>(0, 1, 2); }\n"
            "cute::TrivialPredTensor* always;",
            r"no cute::cooperative_copy: use make_tiled_copy(?s:.*)no `cute::TrivialPredTensor`",
        ),
    ],
    ids=["header", "names"],
)
def test_a_cuda_program_is_told(run, tmp_path, source, message):
    (tmp_path / "program.cu").write_text(source + "\n")
    assert re.search(message, run(tmp_path / "program.cu", status=1))
