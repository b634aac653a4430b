"""PyTorch's side of the formulas that it shares with JAX."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._dropins.divergences import DIVERGENCES, Divergence
from .._dropins.elementary import capped, capped_slope
from .._dropins.losses import SOFTMAXES, Operands, evaluate
from .._dropins.options import Options
from .._dropins.rows import Rows
from . import _autograd, _softmax
from ._function import RowFunction, jvp_scope, recorded_as
from ._sharding import on_one_mesh, settled
from ._tracing import drops_derivatives


class TorchRows(Rows):
    xp = torch

    def __init__(self, axis: int, wide: bool) -> None:
        """`wide` asks for fp64 arithmetic."""
        super().__init__(axis)
        self.wide = wide

    def column(self, x: Tensor) -> Tensor:
        return x.unsqueeze(self.axis)

    def widen(self, x: Tensor) -> Tensor:
        return x.double() if self.wide else x.float()

    def constant(self, x: Tensor) -> Tensor:
        return _Constant.call(x.detach()) if drops_derivatives() else x.detach()

    def sum(self, x: Tensor) -> Tensor:
        return _softmax.total(x, self.axis)

    def max(self, x: Tensor) -> Tensor:
        return self.constant(_softmax.peak(x.detach(), self.axis))

    def normalize(self, x: Tensor, log: bool) -> Tensor:
        return (_softmax.log_softmax if log else _softmax.softmax)(x, self.axis)

    def cap(self, z: Tensor, cap: float) -> Tensor:
        return _Cap.call(z, cap)

    def index_loss(self, x: Tensor, index: Tensor, ignore_index: int | None) -> Tensor:
        return _autograd.evaluate("index", x, index, None, self.axis, ignore_index)

    def paired_loss(self, name: str, x: Tensor, target: Tensor, gap: Tensor | None, options: Options) -> Tensor:
        if name in DIVERGENCES:
            return _Divergence.call(
                x, target, *([] if gap is None else [gap]), name, self.axis, self.wide, options.beta
            )
        return _autograd.evaluate(name, x, target, gap, self.axis, None)


@recorded_as("constant", "")
class _Constant(RowFunction):
    """Stands for `detach`, which run_decompositions and make_fx leave out of their graphs."""

    @staticmethod
    def forward(x: Tensor) -> Tensor:
        return x.clone()

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.mark_non_differentiable(output)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> None:
        return None

    @staticmethod
    def jvp(ctx: Any, tangent: Tensor) -> None:
        return None


@recorded_as("soft_cap", "float cap")
class _Cap(RowFunction):
    @staticmethod
    def forward(z: Tensor, cap: float) -> Tensor:
        result: Tensor = capped(torch, z, cap)
        return result

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        z, ctx.cap = inputs
        ctx.save_for_backward(z)
        ctx.save_for_forward(z)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None]:
        (z,) = ctx.saved_tensors
        return upstream * capped_slope(torch, z, ctx.cap), None

    @staticmethod
    def jvp(ctx: Any, tangent: Tensor, _: None) -> Any:
        with jvp_scope(ctx) as (z,):
            return tangent * capped_slope(torch, z, ctx.cap)


@recorded_as("divergence", "str name, int dim, bool wide, float beta")
class _Divergence(RowFunction):
    """Takes (logits, teacher, *gap, *settings). Only the inputs are saved."""

    @staticmethod
    def forward(*args: Any) -> Any:
        return _build(args[:-4], *args[-4:]).value()

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        tensors, ctx.settings = inputs[:-4], inputs[-4:]
        ctx.save_for_backward(*tensors)
        ctx.save_for_forward(*tensors)
        ctx.set_materialize_grads(False)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor | None) -> tuple[Tensor | None, ...]:
        gradients: list[Tensor | None] = [None] * len(ctx.needs_input_grad)
        if upstream is not None:
            loss = _build(ctx.saved_tensors, *ctx.settings)
            for at, gradient in enumerate((loss.gradient, loss.target_gradient)):
                if ctx.needs_input_grad[at]:
                    gradients[at] = gradient() * upstream
        return tuple(gradients)

    @staticmethod
    def jvp(ctx: Any, first: Tensor | None, second: Tensor | None, *_: None) -> Any:
        with jvp_scope(ctx) as tensors:
            loss = _build(tensors, *ctx.settings)
            pairs = (loss.gradient, first), (loss.target_gradient, second)
            return sum(loss.rows.sum(gradient() * tangent) for gradient, tangent in pairs if tangent is not None)


def _build(tensors: Sequence[Tensor], name: str, dim: int, wide: bool, beta: float) -> Divergence:
    rows = TorchRows(dim, wide)
    x, teacher, *gap = tensors
    return DIVERGENCES[name](rows, rows.widen(x), rows.widen(teacher), gap[0] if gap else None, beta)


def by_formulas(operands: Operands, op: str, dim: int, dtype: torch.dtype, options: Options) -> Tensor:
    """An op on rows in PyTorch's own operations, which serve every device, tensor subclass and derivative."""
    operands = Operands(*on_one_mesh(operands))
    if op == "index":
        operands = operands._replace(second=operands.second.long())
    wide = _softmax.arithmetic_of(*operands[:2]) == torch.float64
    result: Tensor = evaluate(TorchRows(dim, wide), op, operands, options)
    result = settled(result).to(dtype)
    return result.contiguous() if op in SOFTMAXES else result  # callers of the stock ones count on it for `view`
