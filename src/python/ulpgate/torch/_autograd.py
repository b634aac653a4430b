"""Connects a Loss to autograd, in reverse and forward mode and to any order.

The gradient is built from numbers saved for each row, which autograd takes for constants. So the gradient is a
Function too, with derivatives of its own.
"""

from typing import Any

import torch
from torch import Tensor

from ._function import RowFunction, in_graph, jvp_scope
from ._losses import Distillation, IndexCrossEntropy, KLDivergence, Loss, SoftCrossEntropy
from ._softmax import total

_LOSSES: dict[str, type[Loss]] = {
    "index": IndexCrossEntropy,
    "soft": SoftCrossEntropy,
    "distillation": Distillation,
    "kl": KLDivergence,
}


def _widen(logits: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    """Both in the format of the arithmetic. Inputs are saved as they came, which halves the memory for 16 bits."""
    dtype = torch.float64 if torch.float64 in (logits.dtype, target.dtype) else torch.float32
    return logits.to(dtype), target.to(dtype) if target.is_floating_point() else target


class _LossFunction(RowFunction):
    """Takes (loss, logits, target, *rows), and has derivatives for the logits and the target."""

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.loss, *tensors = inputs
        ctx.save_for_backward(*tensors)
        ctx.save_for_forward(*tensors)
        ctx.set_materialize_grads(False)


class _Value(_LossFunction):
    """Attaches derivatives to the loss in rows[0]. The other rows are what Loss.value saved."""

    @staticmethod
    def forward(loss: Loss, logits: Tensor, target: Tensor, *rows: Tensor) -> Tensor:
        return rows[0].clone()

    @staticmethod
    def backward(ctx: Any, upstream: Tensor | None) -> tuple[Tensor | None, ...]:
        logits, target, *rows = ctx.saved_tensors
        first = second = None
        if upstream is not None and ctx.needs_input_grad[1]:
            first = _Gradient.call(ctx.loss, logits, target, *rows[1:]) * upstream
        if upstream is not None and ctx.needs_input_grad[2]:
            second = ctx.loss.target_gradient(*_widen(logits, target)) * upstream
        return None, first, second, *[None] * len(rows)

    @staticmethod
    def jvp(ctx: Any, _: None, first: Tensor | None, second: Tensor | None, *__: None) -> Tensor:
        with jvp_scope(ctx) as (logits, target, *rows):
            tangent = torch.zeros_like(rows[0])
            if first is not None:
                tangent = tangent + total(_Gradient.call(ctx.loss, logits, target, *rows[1:]) * first, ctx.loss.dim)
            if second is not None:
                tangent = tangent + total(ctx.loss.target_gradient(*_widen(logits, target)) * second, ctx.loss.dim)
            return tangent


class _Gradient(_LossFunction):
    @staticmethod
    def forward(loss: Loss, logits: Tensor, target: Tensor, *rows: Tensor) -> Tensor:
        return loss.gradient(*_widen(logits, target), list(rows))

    @staticmethod
    def backward(ctx: Any, upstream: Tensor | None) -> tuple[Tensor | None, ...]:
        logits, target, *rows = ctx.saved_tensors
        first = second = None
        if upstream is not None and ctx.needs_input_grad[1]:
            first = ctx.loss.hessian_product(*_widen(logits, target), upstream)
        if upstream is not None and ctx.needs_input_grad[2]:
            second = ctx.loss.mixed_product(*_widen(logits, target), upstream, transposed=True)
        return None, first, second, *[None] * len(rows)

    @staticmethod
    def jvp(ctx: Any, _: None, first: Tensor | None, second: Tensor | None, *__: None) -> Tensor:
        with jvp_scope(ctx) as (logits, target, *_rows):
            z, target = _widen(logits, target)
            tangent = torch.zeros_like(z)
            if first is not None:
                tangent = tangent + ctx.loss.hessian_product(z, target, first.to(z.dtype))
            if second is not None:
                tangent = tangent + ctx.loss.mixed_product(z, target, second.to(z.dtype), transposed=False)
            return tangent


@in_graph
def evaluate(name: str, logits: Tensor, target: Tensor, gap: Tensor | None, dim: int, *options: Any) -> Tensor:
    """The loss of each row in fp32 or fp64. It goes by name because Dynamo passes only tensors and plain values."""
    loss = _LOSSES[name](dim, *options)
    value, saved = loss.value(*_widen(logits.detach(), target.detach()), gap)
    return _Value.call(loss, logits, target, value, *saved)
