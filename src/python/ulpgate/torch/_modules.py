"""The functions as modules. Those that PyTorch has are its subclasses, with its arguments, attributes and state."""

import math
from collections.abc import Callable
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from . import _functions


class _WithOptions(nn.Module):
    """Takes the keywords that the stock class lacks, and passes them to the function.

    Each is an attribute, so a schedule can set it, and a temperature that is a Parameter is learnt.
    """

    _defaults: ClassVar[dict[str, Any]]

    def __init__(self, *args: Any, **keywords: Any) -> None:
        super().__init__(*args, **{name: x for name, x in keywords.items() if name not in self._defaults})
        for name, default in self._defaults.items():
            setattr(self, name, keywords.get(name, default))

    def _options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._defaults}

    def extra_repr(self) -> str:
        chosen = [(name, x) for name, x in self._options().items() if not isinstance(x, Tensor)]
        own = [f"{name}={x!r}" for name, x in chosen if x != self._defaults[name]]
        return ", ".join(filter(None, [super().extra_repr(), *own]))


_SCALING = {"temperature": 1.0, "softcap": None}
_OF_TEACHERS = {**_SCALING, "dim": -1, "reduction": "mean", "temperature_squared": False}


class Softmax(_WithOptions, nn.Softmax):
    _defaults = _SCALING

    def forward(self, input: Tensor) -> Tensor:
        return _functions.softmax(input, self.dim, 6, **self._options())


class LogSoftmax(_WithOptions, nn.LogSoftmax):
    _defaults = _SCALING

    def forward(self, input: Tensor) -> Tensor:
        return _functions.log_softmax(input, self.dim, 6, **self._options())


class CrossEntropyLoss(_WithOptions, nn.CrossEntropyLoss):
    _defaults: ClassVar = {**_SCALING, "temperature_squared": False, "z_loss": 0.0}

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return _functions.cross_entropy(
            input,
            target,
            self.weight,
            ignore_index=self.ignore_index,
            reduction=self.reduction,
            label_smoothing=self.label_smoothing,
            **self._options(),
        )


class BCEWithLogitsLoss(nn.BCEWithLogitsLoss):
    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return _functions.binary_cross_entropy_with_logits(
            input, target, self.weight, reduction=self.reduction, pos_weight=self.pos_weight
        )


class LinearCrossEntropyLoss(_WithOptions):
    """Like torch.nn.LinearCrossEntropyLoss, which older versions lack. The layer is `linear`."""

    _defaults: ClassVar = {
        **_SCALING,
        "reduction": "mean",
        "ignore_index": None,
        "label_smoothing": 0.0,
        "options": None,
        "z_loss": 0.0,
    }
    weight: Tensor | None

    def __init__(
        self,
        in_features: int,
        num_classes: int,
        *,
        out_features: tuple[int, ...] = (),
        bias: bool = False,
        device: Any = None,
        dtype: Any = None,
        weight: Tensor | None = None,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.num_classes, self.out_features = num_classes, out_features
        self.register_buffer("weight", weight)
        self.linear = nn.Linear(in_features, num_classes * math.prod(out_features), bias, device, dtype)

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        matrix, bias = (
            x if x is None or not self.out_features else torch.unflatten(x, 0, (self.num_classes, *self.out_features))
            for x in (self.linear.weight, self.linear.bias)
        )
        return _functions.linear_cross_entropy(input, matrix, target, bias=bias, weight=self.weight, **self._options())


class _TeacherLoss(_WithOptions):
    _defaults = _OF_TEACHERS
    _function: ClassVar[Callable[..., Tensor]]

    def forward(self, student_logits: Tensor, teacher_logits: Tensor, mask: Tensor | None = None) -> Tensor:
        return type(self)._function(student_logits, teacher_logits, mask=mask, **self._options())


class DistillationLoss(_TeacherLoss):
    _function = _functions.distillation


class KLDivergenceLoss(_TeacherLoss):
    """It takes logits, where torch.nn.KLDivLoss takes log-probabilities that have been rounded already."""

    _function = _functions.kl_divergence


class ReverseKLLoss(_TeacherLoss):
    _function = _functions.reverse_kl


class JSDLoss(_TeacherLoss):
    _defaults: ClassVar = {**_OF_TEACHERS, "beta": 0.5}
    _function = _functions.jsd
