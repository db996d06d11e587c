"""A misuse of an atom that the types show is one compile error, which says what is wrong."""

import re
import shutil
import subprocess

import pytest

PRELUDE = """
#include <tegula/tensor.hpp>
using namespace tegula;
using Wide = Copy_Atom<UniversalCopy<uint128_t>, float>;
using Warp = MMA_Atom<SM80_16x8x16_F32F16F16F32_TN>;
using Group = MMA_Atom<SM90_64x8x16_F32F16F16_SS<GMMA::Major::K, GMMA::Major::K>>;
template <class... Extents> auto registers() { return make_tensor<float>(Shape<Extents...>{}); }
void misuse(float* p, half_t* h, int n) {
  auto matrix = make_tensor(p, make_shape(n, n));
  auto tma = make_tma_atom(SM90_TMA_LOAD{}, matrix, Layout<Shape<_8, _8>>{}, Shape<_8, _8>{});
  auto staged = make_tensor(make_smem_ptr(p), Shape<_8, _8>{});
  auto places = tma.get_tma_tensor(Shape<_8, _8>{});
  uint64_t barrier;
"""
MISUSES = {
    "copy(Wide{}, make_tensor(p, Layout<_4, _2>{}), registers<_4>())": (
        "4:2 and 4: it moves 4 elements at a time, but only 1 are known to be neighbours"
    ),
    "copy(Wide{}, make_tensor(p, Shape<_4, _2>{}, Stride<_1, _9>{}), registers<_8>())": (
        "(4,2):(1,9) and 4: it moves 4 elements at a time, which the stride 9 would leave unaligned"
    ),
    "copy(Wide{}, registers<_4, _3>(), registers<_4, _2>())": (
        "the source has 12 elements, and the destination 8"
    ),
    "copy(Wide{}, registers<_4>(), make_tensor<int>(_4{}))": "the two tensors differ in type",
    "copy(Copy_Atom<SM80_CP_ASYNC_CACHEALWAYS<float>, float>{}, matrix, staged)": (
        "cp.async goes from a make_gmem_ptr to a make_smem_ptr"
    ),
    "copy_if(Wide{}, make_tensor<bool>(_3{}), registers<_4, _2>(), registers<_4, _2>())": (
        "the predicate's shape does not fit"
    ),
    "make_tiled_copy(Wide{}, Layout<_32>{}, Layout<_2>{})": (
        "a thread's 2 values are not a whole number of atoms of 4"
    ),
    "make_tiled_mma(Warp{}, Layout<_2>{}, Tile<_48>{})": (
        "the atoms cover 32 of an axis, which does not divide the tile's 48"
    ),
    "gemm(Warp{}, registers<_8, _2>(), registers<_4, _2>(), registers<_4, _1, _2>())": (
        "they must be (value, M, K), (value, N, K) and (value, M, N)"
    ),
    "Group::make_fragment_B(make_tensor(make_smem_ptr(h), Shape<Shape<_8, _16>, _1, _1>{}))": (
        "it is not K-major with rows of 16 bytes"
    ),
    "make_tma_atom(SM90_TMA_LOAD{}, make_tensor(p, Shape<_9, _8>{}), staged.layout(), "
    "Shape<_8, _8>{})": "a pitch of 36 bytes is not a multiple of 16",
    "make_tma_atom(SM90_TMA_LOAD{}, matrix, staged.layout(), Shape<_8, _4>{})": (
        "the shared layout has 64 elements, and the tile 32"
    ),
    "copy(tma, places, staged)": "a TMA load needs its barrier",
    "copy(tma.with(barrier), select<1, 0>(places), staged)": "not in the order of the box",
}


@pytest.fixture(scope="module")
def diagnostics(root, tmp_path_factory):
    if shutil.which("nvcc") is None:
        pytest.skip("needs nvcc")
    source = tmp_path_factory.mktemp("misuse") / "misuse.cu"
    source.write_text(PRELUDE + ";\n".join(MISUSES) + ";\n}\n")
    command = ["nvcc", "-std=c++20", f"-I{root}/include", "-ptx", source]
    return subprocess.run(command, capture_output=True, text=True, cwd=source.parent).stderr


@pytest.mark.parametrize("sentence", MISUSES.values(), ids=range(len(MISUSES)))
def test_the_error_says_what_is_wrong(diagnostics, sentence):
    assert diagnostics.count(sentence)


def test_each_misuse_is_one_error(diagnostics):
    assert len(re.findall(r": error: ", diagnostics)) == len(MISUSES), diagnostics
