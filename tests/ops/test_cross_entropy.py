import numpy as np
import pytest

import tegula
from row_cases import BF16, WIDE_SHAPES, assert_rounded, exact_softmax, random
from tegula.ops import _cross_entropy, cross_entropy


def labels_for(logits, dtype=np.int64):
    return np.asarray(
        np.random.default_rng(1).integers(logits.shape[-1], size=logits.shape[:-1]), dtype
    )


def check(device, logits, labels, reduction):
    shares, counts = exact_softmax(logits), labels != -100
    is_label = np.arange(logits.shape[-1]) == labels[..., None]
    losses = -np.log(np.where(counts, (shares * is_label).sum(-1), 1))
    divisor = counts.sum() if reduction == "mean" else 1
    exact = losses if reduction == "none" else np.asarray(losses.sum() / divisor)
    slopes = random(exact.shape, np.float32, 2)
    gradient = (shares - is_label) * (counts * slopes / divisor)[..., None]

    logits, labels = device.array(logits), device.array(labels)
    loss = device.numpy(cross_entropy(logits, labels, reduction=reduction))
    assert loss.dtype == np.float32
    assert_rounded(loss, exact)
    _, saved = _cross_entropy.forward(None, logits, labels, reduction, -100)
    (found,) = _cross_entropy.backward(device.array(slopes), [True], *saved)
    assert_rounded(device.numpy(found), gradient)


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
def test_each_reduction_skips_ignored_rows(device, reduction):
    logits = random((3, 1, 45, 40), np.float32)
    labels = labels_for(logits, np.int32)
    labels[1, 0, ::3] = -100
    check(device, logits, labels, reduction)


@pytest.mark.parametrize("shape", [(13,), (5, 1), (2, 50_257), (40_000, 2)])
def test_odd_shapes_are_right(device, shape):
    logits = random(shape, np.float16)
    check(device, logits, labels_for(logits), "mean")


@pytest.mark.parametrize("shape", WIDE_SHAPES)
def test_wide_rows_are_right(device, target, shape):
    logits = random(shape, BF16)
    check(device, logits, labels_for(logits), "none")


def test_masked_classes_and_labels_outside_the_row(device):
    logits = np.zeros((6, 8), np.float32)
    logits[:, 4:], logits[4:] = -np.inf, -np.inf
    arguments = device.array(logits), device.array(np.array([0, 5, 8, 2**32, 1, 77]))
    losses, saved = _cross_entropy.forward(None, *arguments, "none", 77)
    assert_rounded(device.numpy(losses), np.array([np.log(4), np.inf, np.nan, np.nan, np.nan, 0]))
    (gradient,) = _cross_entropy.backward(device.array(np.ones(6, np.float32)), [True], *saved)
    gradient = device.numpy(gradient)
    assert_rounded(gradient[0], np.array([-0.75, 0.25, 0.25, 0.25, 0, 0, 0, 0]))
    assert np.isnan(gradient[2:5]).all() and not gradient[5].any()


def test_no_rows_give_an_empty_sum(device):
    arguments = device.array(np.ones((0, 8), BF16)), device.array(np.ones(0, np.int64))
    assert cross_entropy(*arguments, reduction="none").shape == (0,)
    assert device.numpy(cross_entropy(*arguments, reduction="sum")) == 0
    assert np.isnan(device.numpy(cross_entropy(*arguments)))


def test_bad_operands_are_refused():
    logits, labels = np.ones((4, 8), np.float32), np.zeros(4, np.int64)
    for message, options in {
        r"`target` must have the shape \(4,\), not \(3,\)": {"target": labels[:3]},
        "`target` must hold Int32 or Int64, not Float32": {"target": logits[:, 0]},
        "no classes": {"logits": logits[:, :0]},
        "not 'max'": {"reduction": "max"},
        "`ignore_index` must be an integer": {"ignore_index": 0.5},
    }.items():
        with pytest.raises(tegula.ArgumentError, match=message):
            cross_entropy(**{"logits": logits, "target": labels, **options})
