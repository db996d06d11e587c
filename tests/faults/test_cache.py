"""A function whose constant has changed is compiled again.

C++ has no cache but that of `tegula run`, which tests/cudart/test_command.py holds to the same.
"""

import pytest

import tegula.triton.language as tl
from faults.launching import zeros
from tegula import cute, triton

CONSTANT = 123


def test_cute_sees_a_changed_global_but_a_compiled_snapshot_does_not(device, monkeypatch):
    @cute.kernel
    def kernel(out):
        out[0] = CONSTANT

    @cute.jit
    def write(out):
        kernel(out).launch()

    def result(function):
        function(out)
        return device.numpy(out)[0]

    out = zeros(device, 1)
    snapshot = cute.compile(write, out)
    assert result(write) == 123
    monkeypatch.setitem(globals(), "CONSTANT", 1234)
    assert (result(write), result(snapshot)) == (1234, 123)


def test_triton_sees_a_changed_global(device, monkeypatch):
    @triton.jit
    def kernel(out):
        tl.store(out, CONSTANT)

    out = zeros(device, 1)
    for value in (123, 1234):
        monkeypatch.setitem(globals(), "CONSTANT", value)
        kernel[(1,)](out)
        assert device.numpy(out)[0] == value


@pytest.mark.parametrize("make", [dict.fromkeys, set])
def test_keys_that_are_equal_but_of_another_type_are_a_change(make):
    table = make([1])

    @cute.jit
    def first():
        return repr(next(iter(table)))

    @cute.jit
    def first_given(keys: cute.Constexpr):
        return repr(next(iter(keys)))

    for key in (1, True, 1.0, 0.0, -0.0):
        table.clear()
        table.update(make([key]))
        assert first() == first_given(table) == first_given(make([key])) == repr(key)
