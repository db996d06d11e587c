"""Rows that start or end between two aligned vectors."""

import re

import numpy as np
import pytest

from row_cases import BF16, assert_rounded, exact_softmax, random
from tegula import ops
from tegula.ops import _cross_entropy, _launch


@pytest.mark.parametrize("dtype", [BF16, np.float32])
@pytest.mark.parametrize("width", [256, 263, 1022, 1031, 4097])
def test_every_head_and_tail_is_written_and_no_neighbour(device, dtype, width):
    """A pitch of 1 modulo 8 gives each of 9 rows another head."""
    x = random((9, width + 17 - width % 8), dtype)
    whole = device.array(x)
    ops.softmax(whole[:, 3 : 3 + width], out=whole[:, 3 : 3 + width])
    found = device.numpy(whole)
    assert_rounded(found[:, 3 : 3 + width], exact_softmax(x[:, 3 : 3 + width]))
    found[:, 3 : 3 + width] = x[:, 3 : 3 + width]
    assert np.array_equal(found, x)


def test_the_result_may_have_other_heads_than_the_input(device):
    x = random((5, 1008), BF16)
    assert_rounded(device.numpy(ops.softmax(device.array(x)[:, :1001])), exact_softmax(x[:, :1001]))


def test_a_label_may_be_at_either_edge(device):
    labels = np.repeat([*range(9), *range(292, 301)], 8)
    logits = random((len(labels), 301), BF16)
    losses, saved = _cross_entropy.forward(None, *map(device.array, (logits, labels)), "none", -1)
    (found,) = _cross_entropy.backward(device.array(np.ones(144, np.float32)), [True], *saved)
    shares = exact_softmax(logits)
    assert_rounded(device.numpy(losses), -np.log(shares[range(144), labels]))
    assert_rounded(device.numpy(found), shares - np.eye(301)[labels])


def test_the_body_of_an_odd_row_moves_16_bytes_at_a_time(tmp_path, monkeypatch):
    monkeypatch.setenv("TEGULA_DUMP", str(tmp_path))
    _launch._compile.cache_clear()
    ops.softmax(np.zeros((2, 50_257), BF16))
    (ptx,) = (path.read_text() for path in tmp_path.glob("*.ptx"))
    assert "cp.async.cg" in ptx and "st.global.v4.b32" in ptx
    assert re.findall(r"(ld|st)\.global\.b16", ptx) == ["ld", "st"]  # for the edges
