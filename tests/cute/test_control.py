"""Claims, decorators and annotations that steer how a function is compiled."""

import numpy as np
import pytest

import tegula
from tegula import cute
from tracer.harness import agrees, compute


def test_a_false_assumption_about_a_run_time_value_is_caught():
    halve = cute.jit(lambda n: cute.assume(n, divby=8) // 2)
    assert halve(cute.Int32(16)) == 8
    with pytest.raises(tegula.Error, match="multiple of 8"):
        halve(cute.Int32(12))


def test_a_user_operation_takes_a_location_or_not(device):
    @cute.dsl_user_op
    def relu(x, *, loc, ip):
        return x if x > 0 else 0

    @cute.dsl_user_op
    def twice(x):
        return 2 * x

    agrees(device, lambda a, b: (relu(a), relu(b, loc=None), twice(a, loc=None, ip=None)))


def test_a_constant_while_is_unrolled(device):
    def shifted(a):
        items, i = [], 0
        while cute.const_expr(i < 3):
            items.append(a << i)
            i += 1
        return items

    assert compute(device, shifted, [(3,)], width=3).tolist() == [[3, 6, 12]]


def test_the_typing_module_has_the_dialects_types():
    for name in ("Tensor", "Pointer", "Layout", "Numeric", "Float32", "Constexpr"):
        assert getattr(cute.typing, name) is getattr(cute, name)


def test_a_step_may_be_zero_on_a_path_that_is_not_taken(device):
    @cute.kernel
    def kernel(out, step):
        out[0] = 1
        if step:
            return
        for i in range(0, 4, step):
            out[i] = 2

    @cute.jit
    def launch(out, step):
        kernel(out, step).launch(block=1)

    out = device.array(np.zeros(4, np.int32))
    launch(out, 3)
    assert device.numpy(out).tolist() == [1, 0, 0, 0]
    if not device.is_gpu:
        with pytest.raises(tegula.Error, match="must not be zero"):
            launch(out, 0)


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
@pytest.mark.parametrize("bound", [abs, lambda x: -x], ids=["abs", "negative"])
def test_a_loops_bound_may_change_in_every_turn(device, bound, dtype):
    """The assembler takes such a bound to be fixed, if it is made by `abs` or `neg`."""

    @cute.kernel
    def kernel(out):
        start, count = out[0], out.element_type(0)
        while count < bound((start + count) ^ 5):
            count += 1
        out[0] = count

    @cute.jit
    def launch(out):
        kernel(out).launch(block=1)

    out = device.array(np.array([-40], dtype))
    compiled = cute.compile(launch, out)
    compiled(out)
    assert device.numpy(out)[0] == next(n for n in range(40) if n >= bound((n - 40) ^ 5))
    assert "abs.s" not in compiled.ptx and "neg.s" not in compiled.ptx
