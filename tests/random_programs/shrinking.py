"""Makes a program that fails as small as it can, and writes it as a script."""

import inspect
import time

from .machines import source
from .memory import contents
from .reference import evaluate
from .tree import DTYPES, Node, Unlawful, block, constant, harmless


def simpler(node):
    """What might take a node's place, the boldest first."""
    if node.op == "block":
        half = len(node.parts) // 2
        return [block(node.parts[:half]), block(node.parts[half:])] if half > 1 else []
    if node.type is None:
        bodies = [part for part in node.parts if part.op == "block" and part.parts]
        return [block([]), *bodies]
    if node.op in ("at", "tile") and node.detail:
        return [Node(node.op, node.parts[:-1], False, node.type, node.shape)]
    if node.op in ("at", "tile", "box", "constant"):
        return []
    alike = [
        x
        for x in node.walk()[1:]
        if (x.type, x.shape) == (node.type, node.shape) and x.op not in ("at", "tile", "box")
    ]
    if node.type[0] == "*" or len(node.walk()) <= len(harmless(node).walk()) * bool(node.shape):
        return alike[:3]
    zero = [constant(0, node.type)] * (node.type == "int32" and not node.shape)
    return [*zero, harmless(node), *alike[:3]]


def shrink(program, finding, check, seconds):
    """`check(program, run)` gives a finding or None. The result fails as `finding` did."""
    deadline = time.monotonic() + seconds

    def attempt(candidate):
        nonlocal program, finding
        if time.monotonic() > deadline:
            return False
        try:
            candidate = candidate.trimmed()
            found = check(candidate, evaluate(candidate))
        except Unlawful:
            return False
        if found and found[:2] == finding[:2]:
            program, finding = candidate, found
            return True
        return False

    before = None
    while program is not before:
        before = program
        if program.blocks > 1:
            attempt(program.changed(blocks=1))
        for statements in (True, False):
            done = 0
            while done < len(nodes := candidates(program, statements)):
                node = nodes[done]
                done += not any(attempt(program.replaced(node, x)) for x in simpler(node))
    return program, finding


def candidates(program, statements):
    nodes = [node for node in program.body.walk() if (node.type is None) == statements]
    return nodes[::-1] if statements else nodes


IMPORTS = """import mmap
import os
from math import inf, nan

import ml_dtypes
import numpy as np
"""
GPU_COPY = """def on_gpu(array):
    return torch.from_numpy(array.view(np.uint8)).cuda().view(getattr(torch, array.dtype.name))"""


def script(program, finding):
    """A file that needs only Tegula and NumPy, and PyTorch for a GPU. It ends in an assertion."""
    on_gpu, lines, checks = finding.machine == "GPU", [], []
    for name, storage in evaluate(program).storages.items():
        x = storage.buffer
        if x.space == "shared":
            continue
        module = "ml_dtypes" if DTYPES[x.type].kind == "V" else "np"
        dtype, is_far = f"np.dtype({module}.{x.type})", x.space == "far"
        places = (
            f"np.array({storage.places.tolist()}, int)" if is_far else f"np.arange(len({name}))"
        )
        lines.append(f"{name} = aligned({x.start + x.size}, {dtype})")
        lines.append(f"{name}[places] = contents(places := {places}, {dtype}, {x.contents!r})")
        lines += [f"{name} = on_gpu({name})"] * on_gpu
        if finding.message.startswith(f"{name}["):
            wrong, expected = finding.message.split(", not ")[0].split(" should be ")
            checks.append(f"np.testing.assert_equal({wrong}.tolist(), {expected})")
        elif finding.message.startswith(f"{name} has"):
            checks.append(f"{name}[{places}] = 0\nassert not {name}.any()")
    views = [f"{x.storage}[{x.start}:]" for x in program.buffers.values() if x.space != "shared"]
    lines.append(f"launch({', '.join([*views, *map(repr, program.arguments.values())])})")
    comment = "".join(
        f"# {line}\n" for line in f"{finding.machine}: {finding.message}".splitlines()
    )
    imports = IMPORTS
    parts = [
        comment + imports + "import torch\n" * on_gpu + source(program).strip(),
        "def aligned(count, dtype):\n"
        "    return np.frombuffer(mmap.mmap(-1, count * dtype.itemsize, mmap.MAP_PRIVATE), dtype)",
        inspect.getsource(contents).strip(),
        *[GPU_COPY] * on_gpu,
        "\n".join([f"os.environ['TEGULA_TARGET'] = {program.target!r}", *lines, *checks]),
    ]
    return "\n\n\n".join(parts) + "\n"
