"""Runs functions of blocks in a kernel, for comparison with NumPy."""

import math

import ml_dtypes
import numpy as np
import pytest

import tegula
import tegula.triton.language as tl
from tegula import triton

BF16, E4M3, E5M2 = ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2


def numbers(shape, dtype=np.float32, low=-9, high=10, seed=0):
    """Small whole numbers, on which every order of summation agrees."""
    return np.random.default_rng(seed).integers(low, high, shape).astype(dtype)


def places(shape):
    index = 0
    for axis, extent in enumerate(shape):
        index = index * extent + tl.arange(0, extent).reshape(
            [extent if other == axis else 1 for other in range(len(shape))]
        )
    return index


def evaluate(device, function, inputs, like):
    """The results of `function` on the inputs. They must have the types and shapes of `like`."""
    inputs, like = [np.asarray(x) for x in inputs], [np.asarray(x) for x in like]
    input_shapes, output_shapes = (tuple(x.shape for x in side) for side in (inputs, like))

    @triton.jit
    def kernel(sources, targets):
        # Padding that reached a result would show.
        pairs = zip(sources, input_shapes, strict=True)
        results = function(*[tl.load(p + places(shape), other=77) for p, shape in pairs])
        results = results if isinstance(results, (tuple, list)) else (results,)
        for pointer, shape, result in zip(targets, output_shapes, results, strict=True):
            tl.static_assert(result.dtype == pointer.dtype.element_ty, result.dtype.name)
            tl.static_assert(result.shape == shape, str(result.shape))
            tl.store(pointer + places(shape), result)

    targets = tuple(device.array(np.zeros(math.prod(x.shape), x.dtype)) for x in like)
    kernel[(1,)](tuple(device.array(x.reshape(-1)) for x in inputs), targets)
    return [device.numpy(out).reshape(x.shape) for out, x in zip(targets, like, strict=True)]


def check(device, function, inputs, expected, tolerance=0):
    expected = expected if isinstance(expected, (tuple, list)) else [expected]
    results = evaluate(device, function, inputs, expected)
    for number, (result, wanted) in enumerate(zip(results, expected, strict=True)):
        wanted, label = np.asarray(wanted), f"result {number}"
        if wanted.dtype.kind not in "iub":
            result, wanted = result.astype(np.float64), wanted.astype(np.float64)
        if tolerance:
            np.testing.assert_allclose(result, wanted, tolerance, tolerance, err_msg=label)
        else:
            np.testing.assert_array_equal(result, wanted, label)


def traced(function):
    """What `function` gives in a kernel, when it is given a pointer to float32."""
    results = []

    @triton.jit
    def kernel(pointer):
        results.append(function(pointer))

    kernel[(1,)](np.zeros(64, np.float32))
    return results[-1]


def refusal(function):
    with pytest.raises(tegula.CompileError) as caught:
        traced(function)
    return str(caught.value)
