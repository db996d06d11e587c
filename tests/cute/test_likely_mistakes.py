"""Code that is valid, but seldom does what its author meant, gets a warning or an error."""

import numpy as np
import pytest

import tegula
from one_block import counting, run
from tegula import cute

pytestmark = pytest.mark.filterwarnings("error::tegula.KernelWarning")


@cute.kernel
def increment(out):
    out[0] += 1


def test_a_kernel_that_is_called_but_never_launched():
    @cute.jit
    def forgets(out):
        increment(out)

    with pytest.warns(tegula.KernelWarning, match="`increment` is called but never") as caught:
        forgets(np.zeros(1, np.int32))
    assert caught[0].filename == __file__


def test_a_call_may_be_launched_later_in_a_branch_or_a_loop(device):
    @cute.jit
    def host(out, n):
        call, total = increment(out), 0
        if n > 2:
            call.launch()
        for _ in range(n):
            total = total + 0.5
            increment(out).launch()

    out = device.array(np.zeros(1, np.int32))
    host(out, 3)
    assert device.numpy(out)[0] == 4


def broadcast(row):
    return cute.make_tensor(row.iterator, cute.make_layout((3, 4), stride=(0, 1)))


@pytest.mark.parametrize("fill", [cute.autovec_copy, lambda t, to: to.store(t.load())])
def test_different_values_for_elements_that_share_a_register(fill):
    def body(row, matrix):
        fill(matrix, cute.make_fragment_like(broadcast(row)))

    with pytest.warns(tegula.KernelWarning, match="has a stride of 0"):
        run(body, counting(4), counting(3, 4))


def test_a_broadcast_may_be_copied_and_scaled_in_shared_registers(device):
    def body(row, out):
        fragment = cute.make_fragment_like(broadcast(row))
        cute.autovec_copy(broadcast(row), fragment)
        fragment.store(fragment.load() * 2 + broadcast(row).load())
        out.store(fragment.load())

    out = device.array(np.zeros((3, 4), np.int32))
    run(body, device.array(counting(4)), out)
    assert device.numpy(out).tolist() == [[0, 3, 6, 9]] * 3


SWIZZLED = cute.make_composed_layout(
    cute.make_swizzle(2, 0, 3), 0, cute.make_layout((8, 8), stride=(8, 1))
)
MISUSES = {
    "a tensor": lambda start: cute.make_tensor(start, 8),
    "a recast": lambda start: cute.make_tensor(cute.recast_ptr(start, dtype=cute.Int8), 8),
    "an atomic": lambda start: cute.arch.atomic_add(start, 1),
}


@pytest.mark.parametrize("misuse", MISUSES.values(), ids=MISUSES)
def test_the_iterator_of_a_swizzled_slice_is_not_taken_for_its_start(misuse):
    def body(memory):
        whole = cute.make_tensor(memory.iterator, SWIZZLED)
        misuse(whole[4, None].iterator)  # a whole period, which moves the iterator
        misuse(whole[1, None][None].iterator)

    with pytest.raises(tegula.CompileError, match="not where its slice starts"):
        run(body, counting(64))


@pytest.mark.parametrize("count", [3, 8, 9, 13, 64])
def test_the_cosize_of_a_swizzled_layout_holds_all_its_offsets(count):
    layout = cute.make_composed_layout(SWIZZLED.inner, 0, cute.make_layout(count))
    reach = 1 + max(layout(i) for i in range(count))
    assert reach <= cute.cosize(layout) < count + 4
