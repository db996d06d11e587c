"""Offsets beyond 32 bits."""

import numpy as np
import pytest

from row_cases import assert_rounded, exact_softmax, random
from tegula import ops


def test_rows_may_lie_far_apart():
    """The pages between them are never touched, and so cost nothing."""
    x = np.zeros((3, 2**30 + 128), np.float16)[:, :64]
    x[...] = values = random(x.shape, np.float16)
    assert np.array_equal(ops.copy(x.T, np.empty((64, 3), np.float16)), values.T)
    assert_rounded(ops.softmax(x, out=x), exact_softmax(values))


def test_many_rows_have_more_than_2_to_the_31_elements(gpu):
    torch = pytest.importorskip("torch")
    x = torch.randn(2**21 + 64, 1024, device="cuda", dtype=torch.bfloat16, requires_grad=True)
    weight, target = x[0].detach().requires_grad_(), torch.arange(len(x), device="cuda") % 1024

    def last_rows(rows):
        """Each result and gradient, for the last 64 rows."""
        slopes = rows.detach()
        for operation, gradient in [
            (ops.softmax, slopes),
            (lambda x: ops.layer_norm(x, weight), slopes),
            (lambda x: ops.cross_entropy(x, target[-len(x) :], reduction="none"), slopes[:, 0]),
        ]:
            result = operation(rows)
            yield result[-64:].clone()
            yield torch.autograd.grad(result, rows, gradient)[0][-64:].clone()
            del result

    torch.testing.assert_close(list(last_rows(x)), list(last_rows(x[-64:])), rtol=0, atol=0)
    x = x.detach()
    assert torch.equal(ops.copy(x.T, x.new_empty(x.T.shape))[:, -64:], x[-64:].T)


def test_one_row_has_more_than_2_to_the_31_elements(gpu):
    torch = pytest.importorskip("torch")
    x = torch.full((2**31 + 8,), -torch.inf, device="cuda", dtype=torch.bfloat16)
    x[3] = x[-1] = 1
    x = ops.copy(x, torch.empty_like(x)).requires_grad_()
    loss = ops.cross_entropy(x, torch.tensor(len(x) - 1, device="cuda"))
    assert loss.item() == pytest.approx(np.log(2))
    assert torch.autograd.grad(loss, x)[0][[3, 4, -1]].tolist() == [0.5, 0, -0.5]
    assert ops.softmax(x)[[3, 4, -1]].tolist() == [0.5, 0, 0.5]
