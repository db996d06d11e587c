"""The `driver` fixture, which runs exported C on the stand-in driver and on a GPU's."""

import shutil

import numpy as np
import pytest

from c_caller import Driver
from tegula import _native


@pytest.fixture(scope="session")
def start_driver(tmp_path_factory):
    started = {}

    def start(on_gpu, target=""):
        if shutil.which("cc") is None:
            pytest.skip("needs a C compiler")
        if on_gpu and _native.gpu_count() == 0:
            pytest.skip("needs a GPU")
        if (on_gpu, target) not in started:
            folder = tmp_path_factory.mktemp("exports")
            started[on_gpu, target] = Driver(folder, on_gpu, TEGULA_TARGET=target)
        return started[on_gpu, target]

    yield start
    for driver in started.values():
        driver.close()


@pytest.fixture(params=["sim", "gpu"])
def driver(request, start_driver):
    return start_driver(request.param == "gpu")


@pytest.fixture
def hopper(driver):
    if driver.is_gpu and _native.target_of(0) != "sm_90a":
        pytest.skip("needs Hopper")
    return driver


@pytest.fixture
def stand_in(start_driver):
    return start_driver(False)


@pytest.fixture
def numbers():
    """Makes an array of small whole numbers that starts on a multiple of 256 bytes."""
    generator = np.random.default_rng(0)

    def make(*shape, dtype=np.float32):
        size = int(np.prod(shape)) * np.dtype(dtype).itemsize
        memory = np.zeros(size + 256, np.uint8)
        result = memory[-memory.ctypes.data % 256 :][:size].view(dtype).reshape(shape)
        result[...] = generator.integers(-4, 5, shape)
        return result

    return make
