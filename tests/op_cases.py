"""A call of each operation, for the tests of the frameworks."""

from typing import Any, NamedTuple

import numpy as np

from tegula import cute, ops


def leaky(x):
    return cute.where(x > 0, x, 0.25 * x)


def leaky_slope(x):
    return cute.where(x > 0, 1.0, 0.25)


class Case(NamedTuple):
    function: Any
    shapes: Any  # of its tensors, from a size; a class's has the number of classes instead
    dtype: str = "float32"

    def arrays(self, size):
        """NumPy's, with floats that any type holds exactly."""
        random = np.random.default_rng(size)
        return [
            random.integers(0, 7, (size,), np.int32)
            if shape is None
            else random.integers(-16, 16, shape).astype(self.dtype) / 8
            for shape in self.shapes(size)
        ]


CASES = {
    "matmul": Case(lambda a, b: ops.matmul(a, b.T), lambda n: [(n, 16), (24, 16)], "float16"),
    "matmul_fused": Case(
        lambda a, b, bias: ops.matmul(a, b, bias=bias, activation="gelu"),
        lambda n: [(2, n, 8), (8, 12), (12,)],
    ),
    "matmul_custom": Case(
        lambda a, b: ops.matmul(a, b, activation=(leaky, leaky_slope)),
        lambda n: [(2, 1, n, 8), (3, 8, 4)],
    ),
    "attention": Case(
        lambda q, k, v: ops.attention(q.swapaxes(1, 2), k, v, causal=True),
        lambda n: [(1, n, 2, 16), (1, 1, n, 16), (1, 1, n, 16)],
        "float16",
    ),
    "softmax": Case(lambda x: ops.softmax(x), lambda n: [(n, 20)]),
    "rms_norm": Case(lambda x, weight: ops.rms_norm(x, weight), lambda n: [(n, 20), (20,)]),
    "layer_norm": Case(
        lambda x, bias: ops.layer_norm(x, None, bias, 1e-3), lambda n: [(2, n, 20), (20,)]
    ),
    "cross_entropy": Case(lambda x, y: ops.cross_entropy(x, y), lambda n: [(n, 7), None]),
    "cross_entropy_rows": Case(
        lambda x, y: ops.cross_entropy(x, y, reduction="none", ignore_index=2),
        lambda n: [(n, 7), None],
    ),
}
