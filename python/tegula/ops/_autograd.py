"""Records an operation in a framework's graph. None is used unless the caller imported it."""

import functools
import sys
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from .. import _rehearsal
from .._frameworks import needs_operators
from ._operands import caller, refuse

# forward(out, *inputs) gives the result, and the values that `backward` needs.
Forward = Callable[..., tuple[Any, Sequence[Any]]]
# backward(gradient, needed, *saved) gives a gradient or None for each input. `needed` says which
# inputs want one. Inputs after the last gradient get None.
Backward = Callable[..., Sequence[Any]]


def differentiable(forward: Forward, backward: Backward, out: Any, *inputs: Any) -> Any:
    """The result of `forward`, with `backward` as its derivative. `out` may be None."""
    torch = sys.modules.get("torch")
    tensors = [] if torch is None else [x for x in (out, *inputs) if isinstance(x, torch.Tensor)]
    if torch is None or not tensors:
        return _without_torch(forward, backward, out, inputs)
    if torch.compiler.is_dynamo_compiling() or _needs_operators(torch, tensors):
        from ..torch import _ops

        return _ops.apply(forward.__module__, out, inputs)
    if torch.autograd.forward_ad._current_level >= 0:
        _refuse_tangents(torch, tensors)
    if any(each.is_neg() for each in tensors):  # Such a view's memory lacks the sign.
        inputs = tuple(each.resolve_neg() if torch.is_tensor(each) else each for each in inputs)
    tracked = [each for each in tensors if each.requires_grad] if torch.is_grad_enabled() else []
    if tracked and all(each is out and _is_parameter(out) for each in tracked):
        tracked = []  # Overwriting a parameter with constants loses no history.
    obstacle = tracked and _obstacle(torch, out, inputs)
    if tracked and not obstacle:
        return _function(torch, forward, backward).apply(out, *inputs)
    result = forward(out, *inputs)[0]
    if tensors[0] is out and not out.is_inference():
        torch.autograd.graph.increment_version(out)  # in case an earlier operation saved it
    if obstacle:
        message = f"no gradient will flow through this operation, as {obstacle}"
        warnings.warn(message, stacklevel=caller()[1])
    return result


def _needs_operators(torch: Any, tensors: list[Any]) -> bool:
    return needs_operators(torch, tensors) and _rehearsal.current() is None


def _refuse_tangents(torch: Any, tensors: list[Any]) -> None:
    """The result would have none, which forward mode takes for zero."""
    if any(torch.autograd.forward_ad.unpack_dual(each).tangent is not None for each in tensors):
        raise NotImplementedError("this operation has no forward-mode derivative")


def _without_torch(forward: Forward, backward: Backward, out: Any, inputs: Sequence[Any]) -> Any:
    jax = sys.modules.get("jax")
    if jax is not None and isinstance(out, jax.Array):
        refuse("`out` is a JAX array, and so immutable\nhint: leave it out")
    if jax is None or out is not None or not any(isinstance(x, jax.Array) for x in inputs):
        return forward(out, *inputs)[0]
    from ..jax import _ops

    return _ops.apply(forward, backward, inputs)


def _is_parameter(tensor: Any) -> bool:
    base = tensor if tensor._base is None else tensor._base
    return bool(base.is_leaf and base.requires_grad)


def _obstacle(torch: Any, out: Any, inputs: Sequence[Any]) -> str | None:
    """Why autograd cannot record an operation, if it cannot."""
    if any(hasattr(each, "__dlpack__") and not torch.is_tensor(each) for each in (out, *inputs)):
        return "not all its tensors are PyTorch's"
    if not torch.is_tensor(out):
        return None
    if _is_parameter(out):
        return "`out` is a leaf that requires a gradient"
    if out.is_inference():
        return "`out` was made in inference mode"
    views = torch._C._autograd
    if out._base is not None and views._get_creation_meta(out) != views.CreationMeta.DEFAULT:
        return "`out` is a view that autograd cannot modify, such as one from `chunk` or `no_grad`"
    return None


@functools.cache
def _function(torch: Any, forward: Forward, backward: Backward) -> Any:
    def record(context: Any, out: Any, *inputs: Any) -> Any:
        result, saved = forward(out, *inputs)
        if out is not None:
            context.mark_dirty(out)
        tensors = [each if torch.is_tensor(each) else None for each in saved]
        # Nothing would notice a later write to an inference tensor, so only a copy may be saved.
        context.save_for_backward(
            *(
                each.clone() if each is not None and each.is_inference() else each
                for each in tensors
            )
        )
        context.constants = [None if torch.is_tensor(each) else each for each in saved]
        return result

    def replay(context: Any, gradient: Any) -> tuple[Any, ...]:
        pairs = zip(context.saved_tensors, context.constants, strict=True)
        saved = [constant if tensor is None else tensor for tensor, constant in pairs]
        overwritten, *needed = context.needs_input_grad
        # With `create_graph`, the gradients must stay tied to all that they depend on. Otherwise
        # a second derivative would take them for constants, and be wrong without a word.
        derive = derivative.apply if torch.is_grad_enabled() else backward
        gradients = derive(gradient.resolve_neg(), needed, *saved)
        padding = [None] * (len(needed) - len(gradients))
        return torch.zeros_like(gradient) if overwritten else None, *gradients, *padding

    def refuse_second(*_: Any) -> None:
        raise NotImplementedError(f"{name} has no second derivative")

    def define(name: str, forward: Any, backward: Any) -> Any:
        methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
        return type(name, (torch.autograd.Function,), methods)

    # A class's name shows in `grad_fn` and in profiles.
    name = "Tegula" + forward.__module__.rpartition(".")[2].title().replace("_", "")
    derivative = define(name + "Gradient", lambda _, *rest: (*backward(*rest),), refuse_second)
    return define(name, record, replay)
