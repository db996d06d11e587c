import subprocess
import sys

import numpy as np
import pytest

import tegula
from tegula import ops


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def random(torch, device):
    generator = torch.Generator().manual_seed(0)
    place = "cuda" if device.is_gpu else "cpu"
    return lambda *shape: torch.randn(shape, generator=generator).to(place)


def test_importing_the_operations_does_not_import_pytorch():
    code = f"import sys; sys.path[:] = {sys.path}; import tegula.ops"
    code += "; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float32"])
@pytest.mark.parametrize("shape", [(48, 1000), (4, 20_000)])
@pytest.mark.parametrize("name", ["softmax", "rms_norm", "layer_norm", "cross_entropy"])
def test_the_error_is_at_most_twice_pytorchs(torch, random, name, shape, dtype):
    functional, width = torch.nn.functional, shape[-1]
    labels = (random(shape[0]).abs() * 1e6).long() % width
    ours, theirs, parameters = {
        "softmax": (ops.softmax, lambda x: x.softmax(-1), 0),
        "rms_norm": (ops.rms_norm, lambda x, w: functional.rms_norm(x, [width], w, 1e-5), 1),
        "layer_norm": (ops.layer_norm, lambda x, w, b: functional.layer_norm(x, [width], w, b), 2),
        "cross_entropy": (
            lambda x: ops.cross_entropy(x, labels, reduction="none"),
            lambda x: functional.cross_entropy(x, labels, reduction="none"),
            0,
        ),
    }[name]
    inputs = [2 * random(*shape), *(random(width) for _ in range(parameters))]
    inputs = [each.to(getattr(torch, dtype)) for each in inputs]
    slopes = random(*theirs(*inputs).shape).to(inputs[0].dtype)

    def evaluate(function, values):
        values = [each.detach().requires_grad_() for each in values]
        result = function(*values)
        return result.detach(), *torch.autograd.grad(result, values, slopes.to(result.dtype))

    exact = evaluate(theirs, [each.double() for each in inputs])
    results = zip(evaluate(ours, inputs), evaluate(theirs, inputs), exact, strict=True)
    for found, peer, wanted in results:
        # With only a few numbers, PyTorch's may happen to be exact.
        floor = 2**-24 * wanted.norm() if wanted.numel() < 100 else 0
        assert (found - wanted).norm() <= 2 * max((peer - wanted).norm(), floor)


def test_a_model_gets_pytorchs_gradients(torch, random):
    x, weight, frozen = random(2, 5, 24).requires_grad_(), random(24).requires_grad_(), random(24)
    labels, functional = random(2, 5).abs().long(), torch.nn.functional
    ours = ops.cross_entropy(ops.layer_norm(ops.softmax(x), frozen, weight), labels)
    ours = ours + ops.rms_norm(x.mT).sum()
    theirs = functional.layer_norm(x.softmax(-1), [24], frozen, weight)
    theirs = functional.cross_entropy(theirs.mT, labels)
    theirs = theirs + functional.rms_norm(x.mT, [5], eps=1e-5).sum()
    found, wanted = (torch.autograd.grad(loss, [x, weight]) for loss in (ours, theirs))
    torch.testing.assert_close(found, wanted)


def test_writing_to_out_replaces_its_history(torch, random):
    first, second, slopes = (
        random(4, 8).requires_grad_(),
        random(8, 2).requires_grad_(),
        random(4, 8),
    )
    ours, theirs = first * 2, first * 2
    ops.copy(second.T, ours[1:3])
    assert ops.softmax(ours, out=ours) is ours
    theirs[1:3] = second.T
    found, wanted = (
        torch.autograd.grad(each, [first, second], slopes) for each in (ours, theirs.softmax(-1))
    )
    torch.testing.assert_close(found, wanted)


def test_overwriting_a_saved_tensor_is_noticed(random):
    x, factor = random(8).requires_grad_(), random(8)
    loss = (x * factor).sum()
    ops.copy(random(8), factor)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_refusals_name_the_callers_line(torch, random):
    x = random(4, 8).requires_grad_()
    with pytest.raises(tegula.ArgumentError, match="must have the shape") as error:
        ops.rms_norm(x, random(7))
    assert error.value.filename == __file__
    ops.softmax(random(4, 8), x)
    assert x.is_leaf and torch.allclose(x.sum(), x.new_tensor(4.0))
    with torch.no_grad():
        assert not ops.softmax(x).requires_grad


@pytest.mark.parametrize("kind", ["array", "parameter", "chunk", "no_grad", "inference"])
def test_an_out_that_autograd_cannot_record_is_written_with_a_warning(torch, kind):
    x, base = torch.randn(4, 8, requires_grad=True), torch.zeros(8, 8)
    out = {
        "array": lambda: np.zeros((4, 8), np.float32),
        "parameter": lambda: torch.zeros(4, 8, requires_grad=True),
        "chunk": lambda: base.chunk(2)[1],
        "no_grad": torch.no_grad()(lambda: base[:4]),
        "inference": torch.inference_mode()(lambda: torch.zeros(4, 8)),
    }[kind]()
    with pytest.warns(UserWarning, match="no gradient will flow") as caught:
        assert ops.softmax(x, out) is out
    assert caught[0].filename == __file__
    torch.testing.assert_close(torch.as_tensor(out), x.softmax(-1))


def test_an_input_may_come_from_inference_mode(torch, random):
    with torch.inference_mode():
        x = random(4, 8)
    weight = random(8).requires_grad_()
    ops.rms_norm(x, weight).sum().backward()
    torch.testing.assert_close(weight.grad, torch.nn.functional.rms_norm(x, [8], eps=1e-5).sum(0))


def test_a_second_derivative_is_an_error_and_not_zero(torch, random):
    x, slopes = random(4, 8).requires_grad_(), random(4, 8)
    (first,) = torch.autograd.grad(ops.layer_norm(x), x, slopes, create_graph=True)
    torch.testing.assert_close((first,), torch.autograd.grad(ops.layer_norm(x), x, slopes))
    with pytest.raises(NotImplementedError, match="no second derivative"):
        torch.autograd.grad(first.square().sum() + x.sum(), x)


def test_lazily_negated_views_keep_their_sign(torch, random):
    x, slopes = (torch.complex(random(4, 8), random(4, 8)).conj().imag for _ in range(2))
    assert x.requires_grad_().is_neg()
    found, wanted = (
        (y, *torch.autograd.grad(y, x, slopes)) for y in (ops.softmax(x), x.softmax(-1))
    )
    torch.testing.assert_close(found, wanted)
    with pytest.raises(tegula.ArgumentError, match="negated"):
        ops.softmax(random(4, 8), slopes)
