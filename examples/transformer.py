"""Trains a small transformer twice, on `tegula.ops` and on plain PyTorch, and prints both losses.

    python examples/transformer.py [--compile] [--steps N] [--size tiny|small]

The text is generated: each token is one of a few that may follow the one before. Without a GPU
the operations run on the simulator, and the model is tiny.
"""

import argparse
import copy
import math
import sys
from pathlib import Path
from typing import NamedTuple

import torch
from torch import nn
from torch.nn import functional

from tegula import ops


class Size(NamedTuple):
    vocabulary: int
    width: int
    heads: int
    layers: int
    length: int
    batch: int
    steps: int
    learning_rate: float


SIZES = {
    "tiny": Size(16, 32, 2, 1, length=16, batch=2, steps=10, learning_rate=1e-2),
    "small": Size(1024, 256, 4, 4, length=256, batch=16, steps=200, learning_rate=1e-3),
}
SUCCESSORS = 2  # So the least possible loss is about log(2).


class Tegula:
    attention = staticmethod(ops.attention)
    cross_entropy = staticmethod(ops.cross_entropy)
    layer_norm = staticmethod(ops.layer_norm)
    rms_norm = staticmethod(ops.rms_norm)

    @staticmethod
    def linear(x, layer, activation=None):
        return ops.matmul(x, layer.weight.to(x.dtype).T, bias=layer.bias, activation=activation)


class PyTorch:
    @staticmethod
    def attention(q, k, v, causal):
        return functional.scaled_dot_product_attention(q, k, v, is_causal=causal)

    @staticmethod
    def cross_entropy(logits, target):
        return functional.cross_entropy(logits.float().flatten(0, -2), target.flatten())

    @staticmethod
    def layer_norm(x, weight, bias):
        return functional.layer_norm(x.float(), weight.shape, weight, bias).to(x.dtype)

    @staticmethod
    def rms_norm(x, weight):
        return functional.rms_norm(x.float(), weight.shape, weight, 1e-5).to(x.dtype)

    @staticmethod
    def linear(x, layer, activation=None):
        y = functional.linear(x, layer.weight.to(x.dtype), layer.bias.to(x.dtype))
        return getattr(functional, activation)(y) if activation else y


class Block(nn.Module):
    def __init__(self, size):
        super().__init__()
        width, self.heads = size.width, size.heads
        self.before_attention, self.before_hidden = nn.RMSNorm(width), nn.RMSNorm(width)
        self.qkv, self.merge = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, using, x):
        qkv = using.linear(using.rms_norm(x, self.before_attention.weight), self.qkv)
        q, k, v = qkv.unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        mixed = using.attention(q, k, v, causal=True).transpose(1, 2).flatten(2)
        x = x + using.linear(mixed, self.merge)
        hidden = using.linear(using.rms_norm(x, self.before_hidden.weight), self.up, "gelu")
        return x + using.linear(hidden, self.down)


class Transformer(nn.Module):
    """Its parameters are float32, and it computes in bfloat16."""

    def __init__(self, size):
        super().__init__()
        self.tokens = nn.Embedding(size.vocabulary, size.width)
        self.positions = nn.Parameter(0.1 * torch.randn(size.length, size.width))
        self.blocks = nn.ModuleList(Block(size) for _ in range(size.layers))
        self.norm, self.head = nn.LayerNorm(size.width), nn.Linear(size.width, size.vocabulary)

    def forward(self, using, text):
        """The loss of predicting each token but the first."""
        x = (self.tokens(text[:, :-1]) + self.positions).bfloat16()
        for block in self.blocks:
            x = block(using, x)
        logits = using.linear(using.layer_norm(x, self.norm.weight, self.norm.bias), self.head)
        return using.cross_entropy(logits, text[:, 1:])


def generate_text(size):
    """A batch for each step."""
    successors = torch.randint(size.vocabulary, (size.vocabulary, SUCCESSORS))
    tokens = [torch.randint(size.vocabulary, (size.steps, size.batch))]
    for _ in range(size.length):
        tokens.append(successors[tokens[-1], torch.randint_like(tokens[-1], SUCCESSORS)])
    return torch.stack(tokens, -1)


def train(model, using, batches, learning_rate):
    optimizer = torch.optim.AdamW(model.parameters(), learning_rate)
    for text in batches:
        optimizer.zero_grad()
        loss = model(using, text)
        loss.backward()
        optimizer.step()
        yield loss.item()


def losses(size, device, **compile_options):
    """Ours and PyTorch's for each step, from the same weights on the same text."""
    torch.manual_seed(0)
    ours, batches = Transformer(size).to(device), generate_text(size).to(device)
    theirs = copy.deepcopy(ours)
    if compile_options:
        ours.compile(**compile_options)
    runs = (ours, Tegula), (theirs, PyTorch)
    return zip(*(train(*run, batches, size.learning_rate) for run in runs), strict=True)


def main():
    device = "cuda" if torch.cuda.is_available() else "cpu"
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--size", choices=SIZES, default="small" if device == "cuda" else "tiny")
    parser.add_argument("--steps", type=int)
    parser.add_argument("--compile", action="store_true", help="run ours under torch.compile")
    options = parser.parse_args()
    size = SIZES[options.size]
    size = size._replace(steps=options.steps or size.steps)
    compile_options = {"fullgraph": True, "mode": "reduce-overhead"} if options.compile else {}

    print(f"{'step':>5} {'Tegula':>8} {'PyTorch':>8}")
    for step, (ours, theirs) in enumerate(losses(size, device, **compile_options), 1):
        if step == 1 or step % math.ceil(size.steps / 20) == 0:
            print(f"{step:5} {ours:8.4f} {theirs:8.4f}  {'#' * round(8 * ours)}", flush=True)


if __name__ == "__main__":
    # Where Triton is not installed, PyTorch would take the folder beside this file for it.
    sys.path = [folder for folder in sys.path if Path(folder) != Path(__file__).resolve().parent]
    main()
