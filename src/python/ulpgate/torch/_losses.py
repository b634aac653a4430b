"""The losses' formulas, free of cancellation. q = softmax(z), and results for a row keep the class axis."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import torch
from torch import Tensor

from .._dropins.divergences import NEAR
from .._dropins.elementary import small_expm1
from ._sharding import is_sharded, split_like
from ._softmax import center, center_transposed, log_softmax, peak, softmax, sum_minus_one, total


@dataclass(frozen=True)
class Loss(ABC):
    """A loss of logits z and a target. Autograd never sees `value` and `gradient`; it may differentiate the rest."""

    dim: int

    @abstractmethod
    def value(self, z: Tensor, target: Tensor, gap: Tensor | None) -> tuple[Tensor, list[Tensor]]:
        """The loss, and the numbers that `gradient` needs. `gap` is that of `Rows.paired_loss`."""

    @abstractmethod
    def gradient(self, z: Tensor, target: Tensor, saved: list[Tensor]) -> Tensor:
        """The gradient for z."""

    def hessian_product(self, z: Tensor, target: Tensor, v: Tensor) -> Tensor:
        """The derivative of `gradient` for z, which is symmetric, times v."""
        q = softmax(z, self.dim)
        return q * center(q, v, self.dim)

    def target_gradient(self, z: Tensor, target: Tensor) -> Tensor:
        """The gradient for a floating-point target."""
        raise NotImplementedError

    def mixed_product(self, z: Tensor, target: Tensor, v: Tensor, transposed: bool) -> Tensor:
        """The derivative of `gradient` for a floating-point target, or its transpose, times v."""
        raise NotImplementedError


@dataclass(frozen=True)
class IndexCrossEntropy(Loss):
    """-log q[target]. Where the target is `ignore_index`, derivatives are 0 and the caller discards the value."""

    ignore_index: int

    def value(self, z: Tensor, target: Tensor, gap: Tensor | None) -> tuple[Tensor, list[Tensor]]:
        high = peak(z, self.dim)
        picked = self._pick(z, torch.where(target == self.ignore_index, 0, target)) - high
        own, others = picked.exp(), total(torch.where(self._hot(z, target), 0, (z - high).exp()), self.dim)
        # A top target makes own - 1 exactly 0. Any other has a loss above log 2.
        loss = (others + (own - 1)).log1p() - picked
        return loss, [high, others, (own + others).reciprocal()]

    def gradient(self, z: Tensor, target: Tensor, saved: list[Tensor]) -> Tensor:
        high, others, scale = saved
        gradient = torch.where(self._hot(z, target), -others, (z - high).exp()) * scale
        return torch.where(target == self.ignore_index, 0, gradient)

    def hessian_product(self, z: Tensor, target: Tensor, v: Tensor) -> Tensor:
        ignored = target == self.ignore_index
        return super().hessian_product(torch.where(ignored, 0, z), target, torch.where(ignored, 0, v))

    def _pick(self, z: Tensor, target: Tensor) -> Tensor:
        if not is_sharded(z):
            return z.gather(self.dim, target)
        # An error on one rank would leave the others waiting, so a stray target gives NaN.
        is_class = (target >= 0) & (target < z.shape[self.dim])
        return torch.where(is_class, total(torch.where(self._hot(z, target), z, 0), self.dim), math.nan)

    def _hot(self, z: Tensor, target: Tensor) -> Tensor:
        shape = [1] * z.ndim
        shape[self.dim] = -1
        # 32-bit indices fill the same vector lanes as fp32.
        classes = torch.arange(z.shape[self.dim], dtype=torch.int32, device=z.device).view(shape)
        return split_like(z, classes, self.dim) == target.int()


class SoftCrossEntropy(Loss):
    """-sum(p log q) for labels p, with gradient q sum(p) - p."""

    def value(self, z: Tensor, target: Tensor, gap: Tensor | None) -> tuple[Tensor, list[Tensor]]:
        high = peak(z, self.dim)
        exp = (z - high).exp()
        rest, on_top = sum_minus_one(exp, self.dim), target * exp.floor()
        top, others = total(on_top, self.dim), total(target - on_top, self.dim)
        distance = total(torch.where(target == 0, 0, target * (high - z)), self.dim)
        return (top + others) * rest.log1p() + distance, [high, rest, top, others]

    def gradient(self, z: Tensor, target: Tensor, saved: list[Tensor]) -> Tensor:
        high, rest, top, others = saved
        exp = (z - high).exp()
        # At a single top class the first difference is exactly 0, and the second has only small terms.
        return ((exp * top - target) + (exp * others - target * rest)) * (1 + rest).reciprocal()

    def hessian_product(self, z: Tensor, target: Tensor, v: Tensor) -> Tensor:
        return super().hessian_product(z, target, v) * total(target, self.dim)

    def target_gradient(self, z: Tensor, target: Tensor) -> Tensor:
        return -torch.where((target == 0) & (z == -math.inf), 0, log_softmax(z, self.dim))

    def mixed_product(self, z: Tensor, target: Tensor, v: Tensor, transposed: bool) -> Tensor:
        if transposed:
            return -center(softmax(z, self.dim), v, self.dim)
        return -center_transposed(log_softmax(z, self.dim), v, self.dim)


class Distillation(Loss):
    """-sum(p log q) for p = softmax(target), with gradient q - p.

    In a near row, with delta = z - target shifted to 0 at the top class and t = p expm1(delta),
    q = (p + t) / (1 + sum(t)), so q - p = (t - p sum(t)) / (1 + sum(t)) keeps the relative accuracy of delta.
    """

    def value(self, z: Tensor, target: Tensor, gap: Tensor | None) -> tuple[Tensor, list[Tensor]]:
        dim = self.dim
        high, teacher_high = peak(z, dim), peak(target, dim)
        exp, teacher_exp = (z - high).exp(), (target - teacher_high).exp()
        rest, teacher_rest = sum_minus_one(exp, dim), sum_minus_one(teacher_exp, dim)
        p = teacher_exp * (1 + teacher_rest).reciprocal()
        near, difference = self._near(z, target, gap), _difference(z, target, gap)
        shift = peak(torch.where(z == high, difference, -NEAR), dim)
        delta = difference - shift
        moved = total(p * small_expm1(delta), dim)
        # q - p at a top class above 1/2 is (1 - p) - (1 - q), both summed from small terms.
        dominant = total(p * (1 - exp.floor()), dim) - rest / (1 + rest)

        log_q, log_p = (z - high) - rest.log1p(), (target - teacher_high) - teacher_rest.log1p()
        # A class that only the student masks costs infinity, even where p has underflowed.
        terms = torch.where(z == -math.inf, math.inf, p * self._cost(log_q, log_p))
        loss = self._finish(total(torch.where(target == -math.inf, 0, terms), dim), near, moved, p, delta)
        loss = torch.where((rest + teacher_rest).isnan(), math.nan, loss)  # the masks above may have hidden it
        return loss, [
            high,
            teacher_high,
            rest,
            teacher_rest,
            near,
            shift,
            moved,
            dominant,
            *([] if gap is None else [gap]),
        ]

    def gradient(self, z: Tensor, target: Tensor, saved: list[Tensor]) -> Tensor:
        high, teacher_high, rest, teacher_rest, near, shift, moved, dominant, *gap = saved
        p = (target - teacher_high).exp() * (1 + teacher_rest).reciprocal()
        close = p * (small_expm1(_difference(z, target, *gap) - shift) - moved) * (1 + moved).reciprocal()
        far = torch.where((z == high) & (rest < 1), dominant, (z - high).exp() * (1 + rest).reciprocal() - p)
        return torch.where(near, close, far)

    def target_gradient(self, z: Tensor, target: Tensor) -> Tensor:
        p = softmax(target, self.dim)
        return p * center(p, torch.where(p == 0, 0, self._differentiable_cost(z, target, p)), self.dim)

    def mixed_product(self, z: Tensor, target: Tensor, v: Tensor, transposed: bool) -> Tensor:
        p = softmax(target, self.dim)
        return -p * center(p, v, self.dim)

    def _near(self, z: Tensor, target: Tensor, gap: Tensor | None = None) -> Tensor:
        """Rows in which every class is close, or masked on both sides. A NaN is neither."""
        gap = torch.where(z == target, 0, z - target) if gap is None else gap
        return peak(gap.abs(), self.dim) < NEAR

    def _cost(self, log_q: Tensor, log_p: Tensor) -> Tensor:
        """The loss is the mean of this under p."""
        return -log_q

    def _finish(self, loss: Tensor, near: Tensor, moved: Tensor, p: Tensor, delta: Tensor) -> Tensor:
        return loss

    def _differentiable_cost(self, z: Tensor, target: Tensor, p: Tensor) -> Tensor:
        """`_cost`, up to a constant for each row."""
        return -log_softmax(z, self.dim)


class KLDivergence(Distillation):
    """sum(p log(p / q)) for p = softmax(target). In a near row, log(p / q) = log1p(sum(t)) - delta."""

    def _cost(self, log_q: Tensor, log_p: Tensor) -> Tensor:
        return log_p - log_q

    def _finish(self, loss: Tensor, near: Tensor, moved: Tensor, p: Tensor, delta: Tensor) -> Tensor:
        return torch.where(near, moved.log1p() - total(p * delta, self.dim), loss).clamp(min=0)

    def _differentiable_cost(self, z: Tensor, target: Tensor, p: Tensor) -> Tensor:
        far = log_softmax(target, self.dim) - log_softmax(z, self.dim)
        return torch.where(self._near(z, target), target - z, far)


def _difference(z: Tensor, target: Tensor, gap: Tensor | None = None) -> Tensor:
    """z - target where they are close, else 0: every row stays in the range of small_expm1."""
    difference = z - target if gap is None else gap
    return torch.where(difference.abs() < NEAR, difference, 0)
