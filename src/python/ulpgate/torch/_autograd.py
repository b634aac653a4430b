"""Connects a Loss to autograd, in reverse and forward mode and to any order.

The gradient is built from numbers saved for each row, which autograd takes for constants. So the gradient is a
Function too, with derivatives of its own.
"""

from typing import Any

import torch
from torch import Tensor

from ._function import RowFunction, jvp_scope, recorded_as
from ._losses import Distillation, IndexCrossEntropy, KLDivergence, Loss, SoftCrossEntropy
from ._softmax import arithmetic_of, total

_PAIRED: dict[str, type[Loss]] = {"soft": SoftCrossEntropy, "distillation": Distillation, "kl": KLDivergence}
_SETTINGS = "str name, int dim, int? ignore_index"


def _loss(name: str, dim: int, ignore_index: Any) -> Loss:
    return IndexCrossEntropy(dim, ignore_index) if name == "index" else _PAIRED[name](dim)


def _widen(logits: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    """Both in the format of the arithmetic. Inputs are saved as they came, which halves the memory for 16 bits."""
    dtype = arithmetic_of(logits, target)
    return logits.to(dtype), target.to(dtype) if target.is_floating_point() else target


class _LossFunction(RowFunction):
    """Takes (logits, target, *rows, *settings), and has derivatives for the logits and the target."""

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        tensors, ctx.settings = inputs[:-3], inputs[-3:]
        ctx.loss = _loss(*ctx.settings)
        ctx.save_for_backward(*tensors)
        ctx.save_for_forward(*tensors)
        ctx.set_materialize_grads(False)


@recorded_as("loss", _SETTINGS)
class _Value(_LossFunction):
    """Attaches derivatives to the loss in rows[0]. The other rows are what Loss.value saved."""

    @staticmethod
    def forward(logits: Tensor, target: Tensor, value: Tensor, *_: Any) -> Tensor:
        return value.clone()

    @staticmethod
    def backward(ctx: Any, upstream: Tensor | None) -> tuple[Tensor | None, ...]:
        logits, target, *rows = ctx.saved_tensors
        first = second = None
        if upstream is not None and ctx.needs_input_grad[0]:
            first = _Gradient.call(logits, target, *rows[1:], *ctx.settings) * upstream
        if upstream is not None and ctx.needs_input_grad[1]:
            second = ctx.loss.target_gradient(*_widen(logits, target)) * upstream
        return first, second, *[None] * (len(rows) + len(ctx.settings))

    @staticmethod
    def jvp(ctx: Any, first: Tensor | None, second: Tensor | None, *_: None) -> Tensor:
        with jvp_scope(ctx) as (logits, target, *rows):
            tangent = torch.zeros_like(rows[0])
            if first is not None:
                gradient = _Gradient.call(logits, target, *rows[1:], *ctx.settings)
                tangent = tangent + total(gradient * first, ctx.loss.dim)
            if second is not None:
                tangent = tangent + total(ctx.loss.target_gradient(*_widen(logits, target)) * second, ctx.loss.dim)
            return tangent


@recorded_as("loss_gradient", _SETTINGS)
class _Gradient(_LossFunction):
    @staticmethod
    def forward(logits: Tensor, target: Tensor, *rest: Any) -> Tensor:
        return _loss(*rest[-3:]).gradient(*_widen(logits, target), list(rest[:-3]))

    @staticmethod
    def backward(ctx: Any, upstream: Tensor | None) -> tuple[Tensor | None, ...]:
        logits, target, *rows = ctx.saved_tensors
        first = second = None
        if upstream is not None and ctx.needs_input_grad[0]:
            first = ctx.loss.hessian_product(*_widen(logits, target), upstream)
        if upstream is not None and ctx.needs_input_grad[1]:
            second = ctx.loss.mixed_product(*_widen(logits, target), upstream, transposed=True)
        return first, second, *[None] * (len(rows) + len(ctx.settings))

    @staticmethod
    def jvp(ctx: Any, first: Tensor | None, second: Tensor | None, *_: None) -> Tensor:
        with jvp_scope(ctx) as (logits, target, *_rows):
            z, target = _widen(logits, target)
            tangent = torch.zeros_like(z)
            if first is not None:
                tangent = tangent + ctx.loss.hessian_product(z, target, first.to(z.dtype))
            if second is not None:
                tangent = tangent + ctx.loss.mixed_product(z, target, second.to(z.dtype), transposed=False)
            return tangent


def evaluate(
    name: str, logits: Tensor, target: Tensor, gap: Tensor | None, dim: int, ignore_index: int | None
) -> Tensor:
    """The loss of each row in fp32 or fp64."""
    value, saved = _loss(name, dim, ignore_index).value(*_widen(logits.detach(), target.detach()), gap)
    return _Value.call(logits, target, value, *saved, name, dim, ignore_index)
