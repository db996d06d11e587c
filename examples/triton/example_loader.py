"""Imports an example with either compiler as its `triton`, for tests and benchmarks."""

import builtins
import pathlib
import types

from tegula import _redirect_triton

FOLDER = pathlib.Path(__file__).parent


def load(name, compiler="Tegula"):
    """A fresh copy of the module, which has compiled nothing yet."""
    usual = builtins.__import__
    chosen = _redirect_triton.importer(usual) if compiler == "Tegula" else usual

    def import_(wanted, *details):
        is_sibling = (FOLDER / f"{wanted}.py").exists()
        return load(wanted, compiler) if is_sibling else chosen(wanted, *details)

    path = FOLDER / f"{name}.py"
    module = types.ModuleType(f"example_{name}")
    vars(module).update(__file__=str(path), __builtins__=vars(builtins) | {"__import__": import_})
    exec(compile(path.read_text(), path, "exec"), vars(module))
    return module


def use_configuration(module, index):
    """Leaves each autotuned kernel one of its configurations. Gives the longest list's size."""
    tuned = [x for x in vars(module).values() if hasattr(x, "configs")]
    count = max(len(kernel.configs) for kernel in tuned)
    for kernel in tuned:
        kernel.configs = [kernel.configs[index % len(kernel.configs)]]
    return count
