"""Races all of tegula.ops against its peers, prints the ratios, and draws the README's chart."""

import argparse
import collections
import itertools
import multiprocessing
import os
import pathlib
import statistics
import tempfile
from concurrent.futures import ProcessPoolExecutor

import attention
import chart
import matmul
import race
import rows
import torch

_CHART = pathlib.Path(__file__).parent.parent / "docs" / "speed.svg"
_PRODUCTS = {
    "plain": "matmul, nine shapes / cuBLAS",
    "random": "matmul, nine random shapes / cuBLAS",
    "gelu": "matmul, bias and exact GELU / PyTorch",
    "gelu_tanh": "matmul, bias and tanh GELU / cuBLASLt",
    "fp8": "matmul, fp8 / cuBLASLt",
    "float32": "matmul, float32 / cuBLAS",
    "unaligned": "matmul, odd sizes / cuBLAS",
}
_ROWS = {
    "forward": "row operations / an elementwise kernel",
    "backward": "row operations, backward / torch.compile",
    "transpose": "transposing copy / an elementwise kernel",
}


def _use_private_cache(folder: str) -> None:
    os.environ.update(TORCHINDUCTOR_CACHE_DIR=folder, TORCHINDUCTOR_COMPILE_THREADS="1")


def compile_rows_peer() -> None:
    """Builds torch.compile's kernels in parallel. What it tunes meanwhile is thrown away."""
    os.environ.setdefault("TRITON_CACHE_DIR", str(pathlib.Path.home() / ".triton" / "cache"))
    cases = itertools.product(rows.OPERATIONS, rows.WIDTHS)
    context = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(16, context, _use_private_cache, (folder,)) as pool,
    ):
        list(pool.map(rows.compile_peer, *zip(*cases, strict=True)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chart", type=pathlib.Path, default=_CHART, help="where to draw it")
    parser.add_argument("--seed", type=int, default=matmul.SEED, help="draws other random shapes")
    options = parser.parse_args()
    groups: dict[str, list[float]] = collections.defaultdict(list)

    race.announce("Matrix product, TFLOP/s")
    for product in matmul.measure(options.seed):
        print(matmul.describe(product), flush=True)
        groups[_PRODUCTS[product.kind]].append(product.ratio)
    race.announce("Attention, TFLOP/s")
    for head in attention.measure():
        print(attention.describe(head), flush=True)
        groups[f"attention, {head.direction} / cuDNN"].append(head.ratio)
    torch.cuda.empty_cache()
    compile_rows_peer()
    race.announce("Rows, GB/s read plus written")
    for row in rows.measure():
        print(rows.describe(row), flush=True)
        groups[_ROWS.get(row.operation, _ROWS[row.direction])].append(row.ratio)

    for label, ratios in groups.items():
        mean = statistics.geometric_mean(ratios)
        print(f"{label:44}geometric mean {mean:.3f}, least {min(ratios):.3f}")
    title = f"Tegula's speed over its peer's, on an {torch.cuda.get_device_name()}"
    options.chart.write_text(chart.draw(title, groups))


if __name__ == "__main__":
    main()
