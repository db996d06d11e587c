"""What each operation takes, makes and saves, for sizes that may be symbolic."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true as is_known

from ..ops import _attention, _copy, _cross_entropy, _matmul, _norms, _softmax
from ..ops._activations import ACTIVATIONS, Activation
from ..ops._operands import refuse
from ._templates import constant, name_of


class Dense(NamedTuple):
    """A tensor without gaps."""

    shape: Sequence[Any]
    dtype: Any
    swapped: tuple[int, int] | None = None  # two axes that lie in memory in the other's place


def _as_they_are(*values: Any) -> Sequence[Any]:
    return values


class Signature(NamedTuple):
    name: str
    module: Any  # with `forward` and `backward`
    inputs: str
    outputs: Callable[..., list[Dense]]  # of the inputs: the result, then what only is saved
    saved: str
    save: Callable[..., Sequence[Any]]  # picks those from the outputs and the inputs
    gradients: Callable[..., list[Dense | None]]  # of the gradient and what was saved
    # Between the operator's arguments and the module's.
    encode: Callable[..., Sequence[Any]] = _as_they_are
    decode: Callable[..., Sequence[Any]] = _as_they_are
    decode_saved: Callable[..., Sequence[Any]] = _as_they_are
    extras: slice = slice(0)  # of what `forward` saves, the outputs after the result


def _like(tensor: Any) -> Any:
    return None if tensor is None else Dense(tensor.shape, tensor.dtype)


def _like_heads(model: Any, head_size: Any) -> Dense:
    is_by_rows = 0 < model.stride(1) < model.stride(2)
    return Dense((*model.shape[:3], head_size), model.dtype, (1, 2) if is_by_rows else None)


def _like_factor(factor: Any) -> Dense:
    is_turned = factor.dim() == 2 and is_known(factor.stride(0) == 1)
    return Dense(factor.shape, factor.dtype, (0, 1) if is_turned else None)


def _product(a: Any, b: Any, *_: Any) -> list[Dense]:
    try:
        batch = torch.broadcast_shapes(a.shape[:-2], b.shape[:-2])
        shape = *batch, a.shape[-2], b.shape[-1]
    except (IndexError, RuntimeError):
        refuse(f"cannot multiply matrices of the shapes {tuple(a.shape)} and {tuple(b.shape)}")
    return [Dense(shape, torch.bfloat16 if a.element_size() == 1 else a.dtype)]


@torch.compiler.assume_constant_result
def _known_name(*functions: Any) -> str:
    return next((name for name, known in ACTIVATIONS.items() if tuple(known) == functions), "")


def _encode_product(a: Any, b: Any, bias: Any, activation: Any, *scales: Any) -> Sequence[Any]:
    names = ["" if each is None else name_of(each) for each in activation]
    name = _known_name(*activation) or " ".join(names)
    tensors = [each if isinstance(each, torch.Tensor) else None for each in scales]
    numbers = [None if isinstance(each, torch.Tensor) else each for each in scales]
    return a, b, bias, name, *tensors, *numbers


def _activation(name: str) -> Activation:
    return ACTIVATIONS.get(name) or Activation(
        *(constant(x) if x else None for x in name.split(" "))
    )


def _decode_product(a: Any, b: Any, bias: Any, activation: str, *scales: Any) -> Sequence[Any]:
    pairs = zip(scales[:2], scales[2:], strict=True)
    return a, b, bias, _activation(activation), *(y if x is None else x for x, y in pairs)


def _losses(logits: Any, target: Any, reduction: str, _: int) -> list[Dense]:
    rows, one = Dense(logits.shape[:-1], torch.float32), Dense((), torch.float32)
    return [rows if reduction == "none" else one, rows, rows, *[one] * (reduction == "mean")]


SIGNATURES = (
    Signature(
        "attention",
        _attention,
        "Tensor q, Tensor k, Tensor v, float scale, bool causal",
        lambda q, k, v, *_: [_like_heads(q, v.shape[3]), Dense(q.shape[:3], torch.float32)],
        "Tensor q, Tensor k, Tensor v, Tensor out, Tensor log_totals, float scale, bool causal",
        lambda outputs, q, k, v, *options: (q, k, v, *outputs, *options),
        lambda _, *saved: [_like_heads(each, each.shape[3]) for each in saved[:3]],
        extras=slice(4, 5),
    ),
    Signature(
        "copy",
        _copy,
        "Tensor source",
        lambda source: [_like(source)],
        "",
        lambda *_: (),
        lambda gradient: [_like(gradient)],
    ),
    Signature(
        "cross_entropy",
        _cross_entropy,
        "Tensor logits, Tensor target, str reduction, int ignore_index",
        _losses,
        "Tensor logits, Tensor target, Tensor peaks, Tensor masses, Tensor? count, int ignored",
        lambda outputs, logits, target, _, ignored: (
            (logits, target, *(*outputs, None)[1:4], ignored)
        ),
        lambda _, logits, *rest: [_like(logits)],
        extras=slice(2, 5),
    ),
    Signature(
        "matmul",
        _matmul,
        "Tensor a, Tensor b, Tensor? bias, str activation, Tensor? scale_a, Tensor? scale_b, "
        "float? factor_a, float? factor_b",
        _product,
        "Tensor a, Tensor b, Tensor? bias, str activation",
        lambda _, *inputs: inputs[:4],
        lambda _, a, b, bias, name: [_like_factor(a), _like_factor(b), _like(bias)],
        _encode_product,
        _decode_product,
        lambda a, b, bias, name: (a, b, bias, _activation(name).derivative),
    ),
    Signature(
        "norm",
        _norms,
        "Tensor x, Tensor? weight, Tensor? bias, float eps, bool centres",
        lambda x, *_: [_like(x)],
        "Tensor x, Tensor? weight, Tensor? bias, float eps, bool centres",
        lambda _, *inputs: inputs,
        lambda _, *saved: [*map(_like, saved[:3])],
    ),
    Signature(
        "softmax",
        _softmax,
        "Tensor x",
        lambda x: [_like(x)],
        "Tensor y",
        lambda outputs, _: outputs,
        lambda _, y: [_like(y)],
    ),
)
