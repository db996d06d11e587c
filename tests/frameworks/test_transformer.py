"""The example's two loss curves."""

import runpy
from pathlib import Path

import pytest

torch = pytest.importorskip("torch")


@pytest.mark.timeout(300)
@pytest.mark.parametrize("is_compiled", [False, True], ids=["eager", "compiled"])
def test_the_loss_falls_as_it_does_in_pytorch(place, is_compiled):
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "transformer.py"))
    size = example["SIZES"]["small" if place == "cuda" else "tiny"]
    size = size._replace(steps=60, layers=1) if place == "cuda" else size._replace(steps=5)
    options = {"mode": "reduce-overhead"} if place == "cuda" else {"backend": "aot_eager"}
    options = {"fullgraph": True, **options} if is_compiled else {}
    ours, theirs = torch.tensor(list(example["losses"](size, place, **options))).T
    torch.testing.assert_close(ours, theirs, rtol=0.01, atol=0)
    assert ours[-1] < 0.7 * ours[0]
