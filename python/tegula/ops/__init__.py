"""Tuned kernels, written in Tegula's own dialects."""

from ._attention import attention
from ._copy import copy
from ._cross_entropy import cross_entropy
from ._matmul import matmul
from ._norms import layer_norm, rms_norm
from ._softmax import softmax

__all__ = ["attention", "copy", "cross_entropy", "layer_norm", "matmul", "rms_norm", "softmax"]
