"""Records an operation in PyTorch's autograd. PyTorch is used only if the caller imported it."""

import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any

from ._operands import refuse

# forward(out, *inputs) gives the result, and the values that `backward` needs.
Forward = Callable[..., tuple[Any, Sequence[Any]]]
# backward(gradient, needed, *saved) gives a gradient or None for each input. `needed` says which
# inputs want one. Inputs after the last gradient get None.
Backward = Callable[..., Sequence[Any]]


def differentiable(forward: Forward, backward: Backward, out: Any, *inputs: Any) -> Any:
    """The result of `forward`, with `backward` as its derivative. `out` may be None."""
    torch = sys.modules.get("torch")
    tensors = [each for each in (out, *inputs) if torch and isinstance(each, torch.Tensor)]
    if not torch or not tensors:
        return forward(out, *inputs)[0]
    if not (torch.is_grad_enabled() and any(each.requires_grad for each in tensors)) or (
        tensors[0] is out and _is_parameter(out)
    ):
        result = forward(out, *inputs)[0]
        if tensors[0] is out and not out.is_inference():
            torch.autograd.graph.increment_version(out)  # in case an earlier operation saved it
        return result
    if any(hasattr(each, "__dlpack__") and not torch.is_tensor(each) for each in (out, *inputs)):
        refuse("a tensor that requires a gradient can only be combined with PyTorch's tensors")
    return _function(torch, forward, backward).apply(out, *inputs)


def _is_parameter(tensor: Any) -> bool:
    """Autograd cannot give a leaf a history, so writing to one is not recorded."""
    base = tensor if tensor._base is None else tensor._base
    return bool(base.is_leaf and base.requires_grad)


@functools.cache
def _function(torch: Any, forward: Forward, backward: Backward) -> Any:
    def record(context: Any, out: Any, *inputs: Any) -> Any:
        result, saved = forward(out, *inputs)
        if out is not None:
            context.mark_dirty(out)
        context.save_for_backward(*(each if torch.is_tensor(each) else None for each in saved))
        context.constants = [None if torch.is_tensor(each) else each for each in saved]
        return result

    @torch.autograd.function.once_differentiable
    def replay(context: Any, gradient: Any) -> tuple[Any, ...]:
        pairs = zip(context.saved_tensors, context.constants, strict=True)
        saved = [constant if tensor is None else tensor for tensor, constant in pairs]
        overwritten, *needed = context.needs_input_grad
        gradients = backward(gradient, needed, *saved)
        padding = [None] * (len(needed) - len(gradients))
        return torch.zeros_like(gradient) if overwritten else None, *gradients, *padding

    # The class's name shows in `grad_fn` and in profiles.
    name = "Tegula" + forward.__module__.rpartition(".")[2].title().replace("_", "")
    methods = {"forward": staticmethod(record), "backward": staticmethod(replay)}
    return type(name, (torch.autograd.Function,), methods)
