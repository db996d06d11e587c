"""Exported Triton kernels run, and refuse the arguments for which Python would compile again."""

import numpy as np
import pytest

import tegula
import tegula.triton.language as tl
from c_caller import BAD_ARGUMENT, OK
from tegula import triton
from tegula.triton.tools.tensor_descriptor import TensorDescriptor


@triton.jit
def add(x, y, out, n, stride, bias, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    total = tl.load(x + at * stride, mask=at < n) + tl.load(y + at, mask=at < n)
    tl.store(out + at, total if bias is None else total + bias, mask=at < n)


def blocks(meta):
    return (triton.cdiv(meta["n"], meta["BLOCK"]),)


def export_add(x, y, out, n=64, stride=1, grid=blocks, function=add):
    options = {"BLOCK": 32, "num_warps": 1}
    return tegula.export(function, (x, y, out, n, stride, None), options, grid=grid, target="sm_80")


def test_every_specialisation_is_checked(driver, numbers):
    x, y, out = numbers(200), numbers(200), numbers(200)
    exported = driver.load(export_add(x, y, out))
    first = add.warmup(x, y, out, 64, 1, None, 32)
    before = out.copy()
    for arguments, complaint in [
        ((x[1:], y, out, 96, 1), "`x` is not aligned to 16 bytes, as its example was"),
        ((x, y, out, 100, 1), "`n` is 100, but must be a multiple of 16"),
        ((x, y, out, -16, 1), "`n` is -16, but must not be negative"),
        ((x, y, out, 2**32, 1), "`n` is 4294967296, which does not fit its type, int32"),
        ((x, y, out, 96, 2), "`stride` is 2, but must be 1"),
        ((x, out[96:], out[:100], 96, 1), "`y` and `out` overlap"),
    ]:
        assert add.warmup(*arguments, None, 32) is not first
        outcome = exported(*arguments)
        assert outcome.status == BAD_ARGUMENT and outcome.message.startswith(complaint)
    np.testing.assert_array_equal(out, before)
    assert exported(x, y, out, 176, 1).status == OK
    np.testing.assert_array_equal(out, [*(x + y)[:176], *before[176:]])
    # Tensors that are only read may overlap, and so may neighbours touch.
    assert exported(x, x, out, 16, 1).status == exported(x, out[96:], out[:96], 96, 1).status == OK
    assert exported(x[:0], y[:0], out[:0], 0, 1).status == OK


def test_general_examples_give_a_general_function(driver, numbers):
    x, y = numbers(200), numbers(200)
    pointer = triton.MockTensor(tl.float32)
    export = export_add(x[1:], pointer, x[1:], n=-3, stride=3, grid=None)
    assert "const float* y" in export.header and "int64_t grid_z" in export.header
    exported = driver.load(export)
    expected = [*x[:3], *(x + y[0:200].take(range(-3, 197)))[3:80], *x[80:]]
    assert "its y must be from 0 to 65535" in exported(x[3:], y, x[3:], 77, 1, 3, 70000, 1).message
    assert exported(x[3:], y, x[3:], 77, 1, 3, 1, 1).status == OK
    np.testing.assert_array_equal(x, expected)


def test_a_grid_is_traced_with_its_branches(driver, numbers):
    @triton.jit
    def count(out, sizes):
        tl.store(
            out + tl.arange(0, 2),
            tl.join(tl.num_programs(0), tl.num_programs(1)),
            mask=(tl.program_id(0) + tl.program_id(1) == 0),
        )

    def grid(meta):
        rows, columns = meta["sizes"]
        return min(rows * columns // 2**30, 5), 2 if rows > columns else 3

    out = numbers(2, dtype=np.int32)
    exported = driver.load(tegula.export(count, (out, (3, 3)), grid=grid, target="sm_80"))
    for sizes in [(2**16, 2**16), (2**20, 2**19)]:
        assert exported(out, *sizes).status == OK
        assert tuple(out) == grid({"sizes": sizes})


@triton.jit
def product(a, b, c, M, N, K, BLOCK: tl.constexpr):
    rows = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None]
    columns = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)[None, :]
    sums = tl.zeros((BLOCK, BLOCK), tl.float32)
    for start in range(0, K, BLOCK):
        depths = start + tl.arange(0, BLOCK)
        x = tl.load(a + rows * K + depths[None, :], (rows < M) & (depths[None, :] < K), 0.0)
        y = tl.load(b + depths[:, None] * N + columns, (depths[:, None] < K) & (columns < N), 0.0)
        sums = tl.dot(x, y, sums)
    tl.store(c + rows * N + columns, sums, (rows < M) & (columns < N))


def test_loads_that_became_tma_get_their_tensor_maps(hopper, numbers):
    def operands(m, n, k):
        return (
            numbers(m, k, dtype=np.float16),
            numbers(k, n, dtype=np.float16),
            numbers(m, n),
            m,
            n,
            k,
        )

    def grid(meta):
        return triton.cdiv(meta["M"], 64), triton.cdiv(meta["N"], 64)

    export = tegula.export(product, (*operands(7, 16, 16), 64), grid=grid, target="sm_90a")
    assert "cp.async.bulk.tensor" in export.source
    exported = hopper.load(export)
    for sizes in [(100, 80, 208), (3, 16, 16), (5, 16, 0)]:
        a, b, c, *_ = arguments = operands(*sizes)
        assert exported(*arguments).status == OK
        np.testing.assert_array_equal(c, a.astype(np.float32) @ b.astype(np.float32))


def test_descriptors_are_checked_as_in_python(driver, numbers):
    @triton.jit
    def double(source, target):
        corner = [tl.program_id(0) * 16, 0]
        target.store(corner, source.load(corner) * 2)

    def grid(meta):
        return (triton.cdiv(meta["source"].shape[0], meta["source"].block_shape[0]),)

    def descriptors(*tensors):
        return [TensorDescriptor.from_tensor(x, [16, 16]) for x in tensors]

    examples = descriptors(numbers(7, 12), numbers(7, 12))
    exported = driver.load(tegula.export(double, examples, grid=grid, target="sm_80"))
    source, target = numbers(37, 16), numbers(37, 16)
    for bad, complaint in [
        (numbers(37, 20)[:, 1:17], "`source` is not aligned to 16 bytes, as a descriptor must be"),
        (numbers(37, 17)[:, :16], "`source.stride[0]` is 17, but must be a multiple of 4"),
        (numbers(37, 32)[:, ::2], "`source.stride[1]` is 2, but must be 1"),
        (source[::-1], "`source.stride[0]` is -16, but must not be negative"),
    ]:
        with pytest.raises(tegula.ArgumentError):
            double[(3,)](*descriptors(bad, target))
        assert exported(bad, target).message.startswith(complaint)
    assert "overlap" in exported(target[36:], target).message
    assert exported(source, target).status == OK
    np.testing.assert_array_equal(target, 2 * source)


def test_what_python_decides_at_each_launch_is_refused(numbers):
    x, n, count = numbers(64), 64, 64
    tuned = triton.autotune([triton.Config({"BLOCK": 32})], key=["n"])(add)
    with pytest.raises(tegula.CompileError, match=r"(?s)autotuning of `add`.*add\.best_config"):
        export_add(x, x, x, function=tuned)
    with pytest.raises(tegula.CompileError, match="heuristics of `add`"):
        export_add(x, x, x, function=triton.heuristics({"BLOCK": lambda named: 32})(add))
    with pytest.raises(tegula.CompileError, match=r"this grid is \(2,\) whatever"):
        export_add(x, x, x, grid=lambda meta: (triton.cdiv(count, meta["BLOCK"]),))
    with pytest.raises(tegula.CompileError, match="reads `n` from outside"):
        export_add(x, x, x, stride=3, grid=lambda meta: (n, meta["stride"]))
    with pytest.raises(tegula.CompileError, match="reads `n` from outside"):
        export_add(x, x, x, stride=3, grid=lambda meta, n=n: (n, meta["stride"]))
    with pytest.raises(tegula.CompileError, match="computes with floats"):
        export_add(x, x, x, grid=lambda meta: (int(meta["n"] / meta["BLOCK"]) + 1,))
    with pytest.raises(tegula.ArgumentError, match="export the kernel itself"):
        export_add(x, x, x, function=add[(2,)], grid=None)
    with pytest.raises(tegula.CompileError, match="pointer has no `shape`"):
        export_add(x, x, x, grid=lambda meta: (meta["x"].shape[0],))
    with pytest.raises(tegula.ArgumentError, match="from its `jit` function"):
        tegula.export(add.warmup(x, x, x, n, 1, None, 32))
    with pytest.raises(tegula.ArgumentError, match="1 to 3 integers"):
        export_add(x, x, x, grid=(1, 2, 3, 4))

    @triton.jit
    def talks(x):
        tl.device_print("x", tl.load(x))

    with pytest.raises(tegula.CompileError, match="`talks`, which prints"):
        tegula.export(talks, (x,))
