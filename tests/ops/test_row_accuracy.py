"""Float32 errors against PyTorch's, each as a norm over enough rows that luck does not decide."""

import pytest

from tegula import ops

torch = pytest.importorskip("torch")
functional = torch.nn.functional

PAIRS = {
    "softmax": (ops.softmax, lambda x: x.softmax(-1)),
    "rms_norm": (ops.rms_norm, lambda x: functional.rms_norm(x, x.shape[-1:], eps=1e-5)),
    "layer_norm": (ops.layer_norm, lambda x: functional.layer_norm(x, x.shape[-1:])),
    "cross_entropy": (
        lambda x: ops.cross_entropy(x, x.new_ones(len(x), dtype=torch.int64), reduction="none"),
        lambda x: functional.cross_entropy(
            x, x.new_ones(len(x), dtype=torch.int64), reduction="none"
        ),
    ),
}


def both_passes(function, x):
    leaf = x.detach().requires_grad_()
    result = function(leaf)
    slopes = torch.randn(result.shape, generator=torch.Generator().manual_seed(1))
    return result.detach().cpu(), torch.autograd.grad(result, leaf, slopes.to(result))[0].cpu()


@pytest.mark.parametrize("width", [2, 5, 300])
@pytest.mark.parametrize("name", PAIRS)
def test_the_error_is_at_most_twice_pytorchs(device, name, width):
    ours, theirs = PAIRS[name]
    noise = torch.randn(500, width, generator=torch.Generator().manual_seed(width))
    for x in (noise, 8 * noise, 100 + noise):
        found = both_passes(ours, x.to("cuda" if device.is_gpu else "cpu"))
        triples = zip(found, both_passes(theirs, x), both_passes(theirs, x.double()), strict=True)
        for mine, peers, exact in triples:
            assert (mine - exact).norm() <= 2 * (peers - exact).norm()
