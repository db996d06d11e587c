"""Small names of the CuTe DSL that programs rely on, and that no other test needs."""

import importlib

import numpy as np
import pytest

from one_block import counting, run
from tegula import cute
from tegula.cute import arch
from tegula.cute.base_dsl.enums import Arch


def test_types_serve_in_unions_and_isinstance():
    layout = cute.make_layout(4)
    atom = cute.make_copy_atom(cute.nvgpu.CopyUniversalOp(), cute.Float32)
    examples = {
        cute.Layout: layout,
        cute.Swizzle: cute.make_swizzle(1, 0, 1),
        cute.ComposedLayout: cute.make_composed_layout(cute.make_swizzle(1, 0, 1), 0, layout),
        cute.Numeric: cute.Int8(1),
        cute.CopyAtom: atom,
        cute.TiledCopy: cute.make_tiled_copy_tv(atom, layout, layout),
        cute.TiledMma: cute.make_tiled_mma(cute.nvgpu.MmaUniversalOp(cute.Float32)),
        cute.Tensor: cute.runtime.from_dlpack(np.zeros(4)),
        cute.Pointer: cute.runtime.make_ptr(cute.Float32, 256, cute.AddressSpace.gmem),
    }
    for kind, example in examples.items():
        assert isinstance(example, kind | None) and not isinstance("text", kind | cute.TensorSSA)
    assert cute.Layout in (cute.Shape | cute.Layout).__args__


def test_blocks_know_their_places_in_clusters(device):
    @cute.kernel
    def kernel(out):
        x, y, _ = arch.block_idx()
        facts = *arch.cluster_dim()[:2], *arch.cluster_idx()[:2], *arch.block_in_cluster_idx()[:2]
        for i, fact in enumerate((*facts, arch.block_idx_in_cluster())):
            out[x, y, i] = fact

    @cute.jit
    def launch(out):
        kernel(out).launch(grid=(6, 4, 1), block=1, cluster=(2, 2, 1))

    out = device.array(np.zeros((6, 4, 7), np.int32))
    launch(out)
    for x, y in np.ndindex(6, 4):
        expected = [3, 2, x // 2, y // 2, x % 2, y % 2, x % 2 + 2 * (y % 2)]
        assert device.numpy(out)[x, y].tolist() == expected


def test_a_barrier_and_a_reduction_take_keywords(device):
    def body(x, out):
        barrier = cute.utils.SmemAllocator().allocate_array(cute.Int64)
        arch.mbarrier_init(barrier, 1)
        arch.mbarrier_arrive(barrier)
        arch.mbarrier_wait(barrier, phase=0)
        out.store(x.load().reduce(cute.ReductionOp.MUL, init_val=2, reduction_profile=(None, 1)))

    out = device.array(np.zeros(2, np.int32))
    run(body, device.array(1 + counting(2, 3)), out)
    assert device.numpy(out).tolist() == [12, 240]


def test_a_compilation_for_tvm_ffi_is_called_without_its_stream():
    @cute.jit
    def first(x, stream):
        return x[0]

    stream = cute.runtime.make_fake_stream(use_tvm_ffi_env_stream=True)
    compiled = cute.compile(first, np.zeros(1), stream, options="--enable-tvm-ffi")
    assert compiled(np.full(1, 2.5)) == 2.5


def test_types_and_architectures_are_told_apart():
    is_fp8 = cute.utils.tensor_helpers.is_fp8_dtype
    assert is_fp8(cute.Float8E5M2) and not is_fp8(cute.Int8) and not is_fp8(cute.Float16)
    assert Arch.sm_103f.is_family_of(Arch.sm_100f) and not Arch.sm_90a.is_family_of(Arch.sm_100f)


def test_workspaces_together_exceed_the_cache(monkeypatch):
    cache = 50 * 2**20
    monkeypatch.setattr(cute.utils.HardwareInfo, "get_l2_cache_size_in_bytes", lambda self: cache)
    count = cute.testing.get_workspace_count(cache // 10, 10, 100)
    assert count * (cache // 10) > cache and count <= 110
    assert cute.testing.get_workspace_count(1, 2, 3) == 5


def test_the_helpers_for_pytorch_take_keywords():
    torch = pytest.importorskip("torch")
    helpers = importlib.import_module("tegula.cute.torch")
    source, target = (
        helpers.create_and_permute_torch_tensor((8, 50), dtype, permute_order=(1, 0), init_type=how)
        for dtype, how in [
            (torch.float32, helpers.TensorInitType.RANDOM),
            (torch.float16, helpers.TensorInitType.SKIP),
        ]
    )
    tensor = cute.runtime.from_dlpack(target)
    helpers.convert_cute_tensor(source, tensor, cute.Float16, is_dynamic_layout=True)
    assert target.stride() == (1, 50) and torch.equal(target.float(), source) and source.any()


def test_the_current_stream_is_pytorchs(gpu):
    torch = pytest.importorskip("torch")
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        assert int(cute.torch.current_stream()) == stream.cuda_stream
