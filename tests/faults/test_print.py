"""An int64 prints as itself."""

import numpy as np
import pytest

import tegula.triton.language as tl
from faults.launching import launch
from tegula import cute, triton

pytestmark = pytest.mark.parametrize("number", [42, 2**40 + 42])


def test_cute_prints_it_under_any_format(device, capsys, number):
    def body(source):
        x = source[0]
        cute.printf("%d %d {} %lld", cute.Int32(1), x, x, x)
        cute.printf(" ".join([f"{x}", str(x), "%s" % x, "{:3}".format(x)]))  # noqa: UP031, UP032

    launch(body, device.array(np.int64([number])))
    assert capsys.readouterr().out.split() == ["1", *[str(number)] * 7]


def test_triton_prints_it_once(device, capsys, number):
    @triton.jit
    def kernel(source):
        print("value", tl.load(source))

    kernel[(1,)](device.array(np.int64([number])))
    assert capsys.readouterr().out == f"pid (0, 0, 0) idx () value: {number}\n"


def test_cpp_prints_it(cpp, number):
    assert f"(1,{number})" in cpp("print")
