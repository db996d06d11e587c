"""A peer's name that Tegula lacks is an error that says so, however it is reached."""

import importlib
import pkgutil

import pytest

import tegula.cute
import tegula.triton


def public_modules(package):
    found = pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
    # Only a program that asks for these two imports them.
    names = [x.name for x in found if not x.name.endswith((".torch", "cute.cuda"))]
    return [package.__name__, *(name for name in names if "._" not in name)]


def test_every_public_module_says_that_tegula_lacks_a_name():
    for name in public_modules(tegula.cute) + public_modules(tegula.triton):
        with pytest.raises(AttributeError, match="Tegula has no `[a-z_.]+.never_heard_of`"):
            importlib.import_module(name).never_heard_of  # noqa: B018


@pytest.mark.parametrize(
    "module, name, message",
    [
        ("cute.nvgpu", "tcgen05", "`cute.nvgpu.tcgen05`: it is for Blackwell"),
        ("cute.utils", "blackwell_helpers", "`cute.utils.blackwell_helpers`: it is for Blackwell"),
        ("cute", "experimental", "`cute.experimental`: it is tied to"),
        ("cute", "make_layuot", "hint: there is `make_layout`"),
        ("triton", "compile", "`triton.compile`: compile with `kernel.warmup"),
        ("triton", "profiler", "`triton.profiler`: it is tied to"),
        ("triton.language.extra", "hip", "it is for AMD"),
        ("triton.language", "lod", "hint: there is `load`"),
    ],
)
def test_an_attribute_and_an_import_give_the_reason(module, name, message):
    with pytest.raises(AttributeError, match=message):
        getattr(importlib.import_module(f"tegula.{module}"), name)
    with pytest.raises(ImportError, match=message):
        exec(f"from tegula.{module} import {name}", {})
