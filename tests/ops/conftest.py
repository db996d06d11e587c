import pytest


@pytest.fixture(params=["sm_90a", "sm_80"])
def target(request, monkeypatch):
    monkeypatch.setenv("TEGULA_TARGET", request.param)
