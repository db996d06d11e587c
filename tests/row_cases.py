"""What the tests of the row operations share."""

import ml_dtypes
import numpy as np

BF16 = ml_dtypes.bfloat16
# Rows that need a block, a cluster, and more than a cluster holds.
WIDE_SHAPES = [(3, 5000), (3, 40_008), (9, 20_001), (1, 270_000)]


def random(shape, dtype, seed=0):
    return np.asarray(3 * np.random.default_rng(seed).standard_normal(shape)).astype(dtype)


def exact_softmax(x):
    wide = x.astype(np.float64)
    with np.errstate(invalid="ignore"):
        powers = np.exp(wide - wide.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def assert_rounded(result, exact):
    """Each element is off by its own rounding, and by a few of float32's of the largest."""
    assert result.shape == np.shape(exact)
    info = ml_dtypes.finfo(result.dtype)
    slack = 1e-6 * np.abs(exact[np.isfinite(exact)]).max(initial=0) + float(info.smallest_subnormal)
    np.testing.assert_allclose(result.astype(np.float64), exact, float(info.eps) / 2, slack)
