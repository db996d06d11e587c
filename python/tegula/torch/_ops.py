"""`tegula.ops` as operators: `NAME`, `NAME_backward`, and `NAME_into`, which writes to `out`."""

from collections.abc import Sequence
from typing import Any

import torch

from ..ops import _copy
from ..ops._operands import refuse
from ._library import define
from ._signatures import SIGNATURES, Dense, Signature
from ._writes import raise_versions


def _empty(beside: Any, dense: Dense) -> Any:
    if dense.swapped is None:
        return beside.new_empty(dense.shape, dtype=dense.dtype)
    shape, (first, second) = list(dense.shape), dense.swapped
    strides, step = [1] * len(shape), 1
    order = [{first: second, second: first}.get(axis, axis) for axis in range(len(shape))]
    for axis in reversed(order):
        strides[axis], step = step, step * torch.sym_max(shape[axis], 1)
    return beside.new_empty_strided(shape, strides, dtype=dense.dtype)


def _laid_out(tensor: Any, dense: Dense) -> Any:
    """Compiled code relies on the strides that it was promised. They seldom need this copy."""
    if (tensor.transpose(*dense.swapped) if dense.swapped else tensor).is_contiguous():
        return tensor
    return _copy.forward(_empty(tensor, dense), tensor)[0]


class _Operators:
    def __init__(self, signature: Signature) -> None:
        self.signature, name = signature, signature.name
        self.into = define(
            f"{name}_into", f"(Tensor(a!) out, {signature.inputs}) -> ()", self._into, _nothing
        )
        if name == "copy":  # It always has an `out`.
            return
        self.forward = define(
            name, f"({signature.inputs}) -> Tensor[]", self._forward, self._fake_forward
        )
        self.backward = define(
            f"{name}_backward",
            f"(Tensor gradient, bool[] needed, {signature.saved}) -> Tensor[]",
            self._backward,
            self._fake_backward,
        )
        torch.library.register_autograd(self.forward, self._derive, setup_context=self._save)
        torch.library.register_autograd(self.backward, self._refuse_second)

    def _into(self, out: Any, *inputs: Any) -> None:
        self.signature.module.forward(out, *self.signature.decode(*inputs))

    def _forward(self, *inputs: Any) -> list[Any]:
        signature = self.signature
        result, saved = signature.module.forward(None, *signature.decode(*inputs))
        outputs = [result, *(each for each in saved[signature.extras] if each is not None)]
        return [*map(_laid_out, outputs, signature.outputs(*inputs))]

    def _fake_forward(self, *inputs: Any) -> list[Any]:
        return [_empty(inputs[0], dense) for dense in self.signature.outputs(*inputs)]

    def _backward(self, gradient: Any, needed: list[bool], *saved: Any) -> list[Any]:
        signature = self.signature
        gradients = signature.module.backward(gradient, needed, *signature.decode_saved(*saved))
        parts = zip(gradients, signature.gradients(gradient, *saved), needed, strict=False)
        return [_laid_out(each, dense) for each, dense, wanted in parts if wanted and dense]

    def _fake_backward(self, gradient: Any, needed: list[bool], *saved: Any) -> list[Any]:
        parts = zip(self.signature.gradients(gradient, *saved), needed, strict=False)
        return [_empty(gradient, dense) for dense, wanted in parts if wanted and dense]

    def _save(self, ctx: Any, inputs: Sequence[Any], output: list[Any]) -> None:
        saved = self.signature.save(output, *inputs)
        ctx.mark_non_differentiable(*output[1:])
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*(each if torch.is_tensor(each) else None for each in saved))
        ctx.constants = [None if torch.is_tensor(each) else each for each in saved]

    def _derive(self, ctx: Any, gradients: list[Any]) -> tuple[Any, ...]:
        needed = [*ctx.needs_input_grad]
        if gradients[0] is None:
            return (None,) * len(needed)
        pairs = zip(ctx.saved_tensors, ctx.constants, strict=True)
        saved = [constant if tensor is None else tensor for tensor, constant in pairs]
        found = iter(self.backward(gradients[0], needed, *saved))
        return tuple(next(found) if wanted else None for wanted in needed)

    def _refuse_second(self, *_: Any) -> None:
        raise NotImplementedError(f"{self.signature.name} has no second derivative")


def _nothing(*_: Any) -> None:
    return None


_OPERATORS = {each.module.__name__: _Operators(each) for each in SIGNATURES}


@torch.compiler.allow_in_graph
def _write(module: str, out: Any, arguments: Sequence[Any]) -> None:
    _OPERATORS[module].into(out, *arguments)
    raise_versions([out])


def apply(module: str, out: Any, inputs: Sequence[Any]) -> Any:
    """The operation of the module with that name. Dynamo traces this."""
    operators = _OPERATORS[module]
    arguments = operators.signature.encode(*inputs)
    if out is None:
        return operators.forward(*arguments)[0]
    is_tracked = any(isinstance(each, torch.Tensor) and each.requires_grad for each in inputs)
    if not torch.is_grad_enabled() or not (is_tracked or (out.requires_grad and not out.is_leaf)):
        with torch.no_grad():
            _write(module, out, arguments)
        return out
    # PyTorch can differentiate only operators that write to none of their arguments.
    result = inputs[0] if operators.signature.name == "copy" else operators.forward(*arguments)[0]
    if out.shape != result.shape or out.dtype != result.dtype or out.device != result.device:
        refuse("`out` must have the shape, the type and the device of the result")
    return out.copy_(result)
