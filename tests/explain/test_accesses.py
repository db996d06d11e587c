"""An explanation gives the widths that the PTX has, and advice that makes them wider."""

import collections
import re

import numpy as np
import pytest

import tegula
import tegula.triton.language as tl
from tegula import cute, triton
from tegula.cute.nvgpu import cpasync
from tegula.cute.runtime import from_dlpack


def aligned(*shape):
    memory = np.zeros(np.prod(shape) + 4, np.float32)
    return memory[-memory.ctypes.data % 16 // 4 :][: np.prod(shape)].reshape(shape)


def widths_in(ptx):
    """How many global loads and stores of each width each source line has."""
    found, line = collections.Counter(), None
    for statement in ptx.splitlines():
        if place := re.search(r"\.loc\s+\d+\s+(\d+)", statement):
            line = int(place[1])
        elif x := re.search(
            r"\b(ld|st|red|atom)[.\w]*\.global\S*?(?:\.v(\d))?\.b?[a-z](\d+)(x2)? ", statement
        ):
            found[line, x[1], int(x[2] or 1) * int(x[3]) // 8 * (2 if x[4] else 1)] += 1
        elif x := re.search(r"cp\.async\.c[ag]\S* \[.*?\], \[.*?\], (\d+)", statement):
            found[line, "cp.async", int(x[1])] += 1
    return found


def accesses_of(compiled):
    (kernel,) = tegula.explain(compiled).kernels
    listed = collections.Counter()
    for x in kernel.accesses:
        if x.space == "global" and x.bytes:
            listed[x.line, x.instruction, x.bytes] += x.count
        assert bool(x.reasons) == (x.bytes is not None and x.bytes < 16), x
    assert listed == widths_in(kernel.ptx) and kernel.accesses
    return kernel.accesses


def loads_of(compiled):
    return [x for x in accesses_of(compiled) if x.operation == "load" and x.tensor == "x"]


def expect(compiled, width, obstacles=(), *words):
    (load,) = loads_of(compiled)
    assert (load.bytes, load.obstacles) == (width, tuple(obstacles)), str(load)
    named = set(re.findall(r"`([a-z]\w*(?:\.\w+\[\d\])?)`", str(load))) - {"num_bits_per_copy"}
    assert all(word in str(load) for word in words), str(load)
    assert all(any(name in word for word in words) for name in named), str(load)


def threads(body, x, *arguments):
    """`body` gives the values that a thread stores."""

    @cute.kernel
    def kernel(x, out, n):
        values = body(x, cute.arch.thread_idx()[0], n)
        cute.make_tensor(out.iterator, cute.make_layout(values.shape)).store(values)

    def host(x, out, n):
        kernel(x, out, n).launch(grid=1, block=32)

    return cute.compile(host, x, from_dlpack(aligned(64), assumed_align=16), *arguments or [8])


def fixed(*shape, alignment=16):
    return from_dlpack(aligned(*shape), assumed_align=alignment)


def row(x, thread, n):
    return cute.local_tile(x, (1, 4), (thread, 0)).load()


def test_a_pointers_alignment_is_named():
    expect(threads(row, fixed(32, 8, alignment=4)), 4, ["alignment"], "`x` `assumed_align=16`")
    expect(threads(row, fixed(32, 8, alignment=8)), 8, ["alignment"], "only 8 bytes", "`x`")
    expect(threads(row, fixed(32, 8)), 16)


def test_a_pitch_is_named_and_not_the_index_that_it_multiplies():
    x = fixed(32, 8).mark_layout_dynamic(leading_dim=1)
    expect(threads(row, x), 4, ["alignment"], "`x.stride[0]` is not known to be a multiple of 4")
    expect(threads(row, fixed(32, 8).mark_compact_shape_dynamic(1, divisibility=4)), 16)
    expect(threads(row, fixed(32, 6)), 8, ["alignment"], "in steps of 24 bytes")


def test_offsets_are_named_by_where_they_come_from():
    def after(offset):
        def body(x, thread, n):
            return cute.make_tensor(x.iterator + offset(x, n), cute.make_layout(4)).load()

        return threads(body, fixed(64))

    expect(after(lambda x, n: 2 * n), 8, ["alignment"], "`cute.assume(n, divby=2)`", "`n`")
    expect(after(lambda x, n: 2 * cute.assume(n, divby=2)), 16)
    loads = loads_of(after(lambda x, n: 4 * n + 1))
    assert sorted(load.bytes for load in loads) == [4, 8]
    assert all("a constant offset of 4 bytes" in str(load) for load in loads)
    indirect, single = loads_of(after(lambda x, n: cute.Int32(x[0])))
    assert (indirect.obstacles, single.obstacles) == (("alignment",), ("elements",))
    assert f"loaded at test_accesses.py:{single.line}" in str(indirect)


def test_strides_and_short_runs_are_told_apart():
    def column(x, thread, n):
        return cute.local_tile(x, (4, 1), (0, thread)).load()

    def square(x, thread, n):
        return cute.local_tile(x, (2, 2), (0, thread)).load()

    expect(threads(column, fixed(4, 32)), 4, ["stride"], "a stride of 32, not 1")
    x = fixed(4, 32).mark_layout_dynamic(leading_dim=1)
    expect(threads(column, x), 4, ["stride"], "`x.stride[0]`", "leading_dim=0")
    expect(threads(square, fixed(2, 64)), 8, ["runs"], "runs of 2")


def copied(x, bits=0, masked=False, asynchronous=False):
    def body(x, thread, n):
        operation = cpasync.CopyG2SOp() if asynchronous else cute.nvgpu.CopyUniversalOp()
        atom = cute.make_copy_atom(operation, cute.Float32, num_bits_per_copy=bits)
        values = cute.make_rmem_tensor(4, cute.Float32)
        if asynchronous:
            values = cute.utils.SmemAllocator().allocate_tensor(cute.Float32, values.layout, 16)
        keep = cute.make_rmem_tensor(4, cute.Boolean)
        for i in cute.range_constexpr(4):
            keep[i] = thread * 4 + i < x.shape[0]
        cute.copy(atom, cute.local_tile(x, (4,), (thread,)), values, pred=keep if masked else None)
        return values.load()

    return threads(cute.jit(body), x)


def test_a_masks_bound_is_named():
    def vector(divisibility):
        return fixed(128).mark_compact_shape_dynamic(0, divisibility=divisibility)

    expect(copied(vector(1), masked=True), 4, ["mask"], "`x.shape[0]`", "divisibility=4")
    expect(copied(vector(2), masked=True), 8, ["mask"], "`x.shape[0]`")
    expect(copied(vector(4), masked=True), 16)


@pytest.mark.parametrize("asynchronous", [False, True])
def test_a_narrow_atom_is_its_own_reason(asynchronous):
    expect(copied(fixed(128), 64, asynchronous=asynchronous), 8, ["atom"], "num_bits_per_copy")
    expect(copied(fixed(128), 128, asynchronous=asynchronous), 16)


@triton.jit
def rows(x, out, n, pitch, stride, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    values = tl.load(x + tl.program_id(0) * pitch + at * stride, mask=at < n)
    tl.store(out + at, values)


def rows_for(x=None, n=512, pitch=512, stride=1, block=512):
    return rows.warmup(aligned(8) if x is None else x, aligned(8), n, pitch, stride, block)


def test_each_specialisation_that_a_block_lacks_is_named():
    expect(rows_for(), 16)
    expect(rows_for(x=aligned(8)[1:]), 4, ["alignment"], "`x` is not known to be aligned to 16")
    expect(rows_for(pitch=513), 4, ["alignment"], "`pitch` is not known to be a multiple of 4")
    expect(rows_for(n=501), 4, ["mask"], "`n` is not known to be a multiple of 4")
    expect(rows_for(n=501, pitch=501), 4, ["alignment", "mask"], "`pitch`", "`n`")
    expect(rows_for(stride=16), 4, ["stride"], "the distance depends on `stride`")
    expect(rows_for(block=256), 8, ["elements"], "only 2 elements", "fewer warps")
    expect(rows_for(block=128, n=3), 4, ["mask", "elements"], "`n`")


@triton.jit
def indexed(x, out, indices, n, HOW: tl.constexpr):
    at = tl.arange(0, 512)
    tile = tl.reshape(at, (16, 32))
    if HOW == "gather":
        offsets = tl.load(indices + at)
    elif HOW == "hinted":
        offsets = tl.max_contiguous(tl.multiple_of(tl.load(indices + at), 4), 4)
    elif HOW == "wrap":
        offsets = at % n
    elif HOW == "tile":
        offsets = tl.reshape(tile // 32 * n + tile % 32, (512,))
    else:
        offsets = at * HOW
    tl.store(out + at, tl.load(x + offsets))


def test_a_blocks_offsets_are_traced_to_their_cause():
    def compiled(how, n=5):
        return indexed.warmup(aligned(8), aligned(8), aligned(8).view(np.int32), n, how)

    expect(compiled("gather"), 4, ["stride"], "offsets are loaded at", "tl.max_contiguous")
    expect(compiled("wrap"), 4, ["stride"], "`n` is not known to be a multiple of 4")
    expect(compiled("tile"), 4, ["alignment"], "`n` is not known to be a multiple of 4")
    expect(compiled(3), 4, ["stride"], "a stride of 3, not 1")
    for wide in [compiled("hinted"), compiled("wrap", 16), compiled("tile", 16)]:
        expect(wide, 16)


def test_atomics_and_volatile_loads_say_so():
    @triton.jit
    def update(x, counts, sums):
        at = tl.arange(0, 512)
        values = tl.load(x + at, volatile=True)
        tl.atomic_add(counts + at, 1)
        tl.atomic_add(sums + at, values)

    found = accesses_of(update.warmup(aligned(8), aligned(8).view(np.int32), aligned(8)))
    assert [(x.tensor, x.bytes, x.obstacles) for x in found[1:]] == [
        ("counts", 4, ("atomic",)),
        ("sums", 16, ()),
    ]


@triton.jit
def product(x, y, out, depth, pitch):
    at = tl.arange(0, 64)
    sums = tl.zeros((64, 64), tl.float32)
    for start in range(0, depth, 64):
        left = tl.load(x + at[:, None] * pitch + start + at[None, :])
        sums = tl.dot(left, tl.load(y + (start + at[:, None]) * 64 + at[None, :]), sums)
    tl.store(out + at[:, None] * 64 + at[None, :], sums)


@pytest.mark.parametrize(("target", "copy"), [("sm_80", "cp.async"), ("sm_90a", "TMA")])
def test_pipelined_loads_show_their_copies(target, copy, monkeypatch):
    monkeypatch.setenv("TEGULA_TARGET", target)

    def compiled(pitch):
        return product.warmup(*(aligned(8).view(np.float16) for _ in "xy"), aligned(8), 256, pitch)

    assert copy in [x.instruction for x in loads_of(compiled(256))]
    expect(compiled(257), 2, ["alignment"], "`pitch` is not known to be a multiple of 8")
