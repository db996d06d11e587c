"""Finds the programs of NVIDIA's toolkit."""

import os
import shutil
from collections.abc import Iterable


def find_program(name: str, also_in: Iterable[str] = ()) -> str | None:
    homes = [os.environ.get(variable) for variable in ("CUDA_HOME", "CUDA_PATH")]
    folders = [f"{home}/bin" for home in homes if home]
    folders += [*os.get_exec_path(), "/usr/local/cuda/bin", *also_in]
    return shutil.which(name, path=os.pathsep.join(folders))
