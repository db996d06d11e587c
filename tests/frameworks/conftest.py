import os

import pytest

# Otherwise JAX takes most of a GPU, which the other tests need.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
os.environ.setdefault("JAX_NUM_CPU_DEVICES", "2")


@pytest.fixture
def place(device):
    """PyTorch's name for the device. Nothing is left of earlier compilations."""
    pytest.importorskip("torch").compiler.reset()
    return "cuda" if device.is_gpu else "cpu"


@pytest.fixture
def compiled(place):
    """Inductor needs seconds of a C++ compiler for the CPU, so there the stage before it runs."""
    torch = pytest.importorskip("torch")
    backend = os.environ.get("TEGULA_TEST_BACKEND", "inductor" if place == "cuda" else "aot_eager")
    return lambda function, **options: torch.compile(
        function, **{"fullgraph": True, "backend": backend, **options}
    )


@pytest.fixture(params=["cpu", "gpu"])
def platform(request):
    """Makes that JAX's default device."""
    jax = pytest.importorskip("jax")
    if request.param == "gpu" and jax.default_backend() != "gpu":
        pytest.skip("needs a GPU")
    with jax.default_device(jax.devices(request.param)[0]):
        yield request.param
