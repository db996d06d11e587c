"""Runs the repository's C++ programs by their paths."""

from pathlib import Path

import pytest

from cuda_programs import run_program


@pytest.fixture(scope="session")
def root():
    return Path(__file__).parents[2]


@pytest.fixture
def run(device, root):
    return lambda source, *rest, **options: run_program(device, root / source, *rest, **options)
