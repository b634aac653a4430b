"""Softmax and log-softmax with derivatives that keep the top class's small entry.

Results are fp32 or fp64 and the caller rounds them, so no derivative starts from a 16-bit output. With its mask
held fixed each derivative is an identity in the output, so autograd can differentiate it again.
"""

import math
from typing import Any

import torch
from torch import Tensor

from .._dropins.elementary import small_expm1
from ._function import RowFunction, jvp_scope, recorded_as
from ._sharding import settled

# At most one class has log q above this: the only one for which 1 - q can cancel.
_DOMINANT = -0.5


def arithmetic_of(*tensors: Tensor | None) -> torch.dtype:
    return torch.float64 if any(x is not None and x.dtype == torch.float64 for x in tensors) else torch.float32


def widen(x: Tensor) -> Tensor:
    """x in the format of the arithmetic."""
    return x if x.dtype == torch.float64 else x.float()


def total(x: Tensor, dim: int) -> Tensor:
    return settled(x.sum(dim, keepdim=True))


def peak(x: Tensor, dim: int) -> Tensor:
    return settled(x.amax(dim, keepdim=True))


def sum_minus_one(exp: Tensor, dim: int) -> Tensor:
    """sum(exp) - 1 for exp = exp(z - max), with the 1 taken out exactly before the small terms are added."""
    top = exp.floor()  # 1 at the maximum and its ties; far cheaper than argmax
    return total(exp - top, dim) + (total(top, dim) - 1)


def center(q: Tensor, v: Tensor, dim: int) -> Tensor:
    """v - sum(q v), measured from the dominant class's v if there is one."""
    dominant = q > math.exp(_DOMINANT)
    pivot, others = total(torch.where(dominant, v, 0), dim), torch.where(dominant, 0, q)
    return (v - pivot) - (total(others * v, dim) - pivot * total(others, dim))


def center_transposed(log_q: Tensor, v: Tensor, dim: int) -> Tensor:
    """v - q sum(v). For the dominant class that is (1 - q) v - q sum(the other v)."""
    dominant = log_q > _DOMINANT
    own, others = total(torch.where(dominant, v, 0), dim), total(torch.where(dominant, 0, v), dim)
    log_top = total(torch.where(dominant, log_q, 0), dim)
    return torch.where(dominant, -small_expm1(log_top) * own - log_top.exp() * others, v - log_q.exp() * (own + others))


@recorded_as("normalize", "int dim, bool log")
class _Softmax(RowFunction):
    @staticmethod
    def forward(logits: Tensor, dim: int, log: bool) -> Tensor:
        shifted = logits - peak(logits, dim)
        exp = shifted.exp()
        return shifted - sum_minus_one(exp, dim).log1p() if log else exp / total(exp, dim)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        _, ctx.dim, ctx.log = inputs
        ctx.save_for_backward(output)
        ctx.save_for_forward(output)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None, None]:
        (output,) = ctx.saved_tensors
        if ctx.log:
            return center_transposed(output, upstream, ctx.dim), None, None
        return output * center(output, upstream, ctx.dim), None, None

    @staticmethod
    def jvp(ctx: Any, tangent: Tensor, *_: None) -> Tensor:
        with jvp_scope(ctx) as (output,):
            return center(output.exp(), tangent, ctx.dim) if ctx.log else output * center(output, tangent, ctx.dim)


def softmax(logits: Tensor, dim: int) -> Tensor:
    """q in fp32 or fp64. `dim` is negative."""
    return _Softmax.call(widen(logits), dim, False)


def log_softmax(logits: Tensor, dim: int) -> Tensor:
    """log q in fp32 or fp64. `dim` is negative."""
    return _Softmax.call(widen(logits), dim, True)
