"""Drop-in softmax and cross-entropy functions for PyTorch that keep small values and gradients.

Formats up to fp32 are computed in fp32 and rounded once. See docs/drop-ins.md.
"""

import torch
from torch import Tensor

from . import _autograd, _softmax

__all__ = ["cross_entropy", "distillation", "kl_divergence", "log_softmax", "softmax"]


def softmax(input: Tensor, dim: int | None = None, *, dtype: torch.dtype | None = None) -> Tensor:
    """Like torch.nn.functional.softmax. `dim` may be left out for up to two dimensions, and is then the last."""
    return _normalize(input, dim, dtype, log=False)


def log_softmax(input: Tensor, dim: int | None = None, *, dtype: torch.dtype | None = None) -> Tensor:
    """Like torch.nn.functional.log_softmax. `dim` may be left out for up to two dimensions, and is then the last."""
    return _normalize(input, dim, dtype, log=True)


def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """Like torch.nn.functional.cross_entropy: classes lie along axis 1, and `target` holds indices or probabilities.

    A row whose target is `ignore_index` has loss and gradient 0 whatever its logits, and does not count in the mean.
    `weight` and `label_smoothing` raise NotImplementedError.
    """
    if weight is not None:
        raise NotImplementedError("ulpgate.torch.cross_entropy does not support weight")
    if label_smoothing != 0:
        raise NotImplementedError("ulpgate.torch.cross_entropy does not support label_smoothing")
    dim = 1 if input.ndim > 1 else 0
    if target.is_floating_point():
        if ignore_index >= 0:
            raise ValueError("ignore_index applies to class indices, not to probabilities")
        return _paired_loss("soft", input, target, dim, reduction)

    _check_logits(input, dim)
    if target.dtype == torch.bool or target.is_complex():
        raise TypeError(f"target must hold class indices or probabilities, not {target.dtype}")
    rows = input.shape[:dim] + input.shape[dim + 1 :]
    if target.shape != rows and not (input.ndim == 1 and target.shape == (1,)):
        raise ValueError(f"class indices must have shape {tuple(rows)}, not {tuple(target.shape)}")
    index = target.long().reshape(rows).unsqueeze(dim)
    counted = index.squeeze(dim) != ignore_index
    # The mask also stops the upstream gradient, which is infinite for the mean of no rows.
    losses = torch.where(counted, _autograd.evaluate("index", input, index, dim, ignore_index), 0)
    return _round(_reduce(losses, counted.sum(), reduction), input.dtype)


def distillation(student_logits: Tensor, teacher_logits: Tensor, dim: int = -1, *, reduction: str = "mean") -> Tensor:
    """-sum(p log q) along `dim`, for p = softmax(teacher_logits) and q = softmax(student_logits).

    `reduction` is 'none', 'sum' or 'mean', over rows.
    """
    return _paired_loss("distillation", student_logits, teacher_logits, dim, reduction)


def kl_divergence(student_logits: Tensor, teacher_logits: Tensor, dim: int = -1, *, reduction: str = "mean") -> Tensor:
    """sum(p log(p / q)) along `dim`, for p = softmax(teacher_logits) and q = softmax(student_logits).

    `reduction` is 'none', 'sum' or 'mean', over rows: 'mean' is what kl_div calls 'batchmean' for a matrix.
    """
    return _paired_loss("kl", student_logits, teacher_logits, dim, reduction)


def _normalize(logits: Tensor, dim: int | None, dtype: torch.dtype | None, log: bool) -> Tensor:
    if dim is None:
        # Beyond two dimensions, PyTorch's deprecated implicit choice is not the last axis.
        if logits.ndim > 2:
            raise ValueError("dim is required for more than two dimensions")
        dim = -1
    if dtype is not None:
        logits = logits.to(dtype)
    if not logits.is_floating_point():
        raise TypeError(f"logits must be floating point, not {logits.dtype}")
    if logits.ndim == 0 or logits.numel() == 0:
        return logits.log_softmax(dim) if log else logits.softmax(dim)
    _check_logits(logits, dim)
    dim = dim % logits.ndim - logits.ndim
    result = _softmax.log_softmax(logits, dim) if log else _softmax.softmax(logits, dim)
    # Autocast leaves the softmaxes alone on the CPU.
    return result.to(logits.dtype) if dtype is not None or logits.is_cpu else _round(result, logits.dtype)


def _paired_loss(name: str, logits: Tensor, target: Tensor, dim: int, reduction: str) -> Tensor:
    _check_logits(logits, dim)
    if target.shape != logits.shape:
        raise ValueError(f"both arguments must have one shape, not {tuple(logits.shape)} and {tuple(target.shape)}")
    _check_logits(target, dim)
    losses = _autograd.evaluate(name, logits, target, dim)
    return _round(_reduce(losses, losses.numel(), reduction), torch.promote_types(logits.dtype, target.dtype))


def _check_logits(logits: Tensor, dim: int) -> None:
    if not logits.is_floating_point():
        raise TypeError(f"logits must be floating point, not {logits.dtype}")
    if not -logits.ndim <= dim < logits.ndim or logits.shape[dim] == 0:
        raise ValueError(f"logits of shape {tuple(logits.shape)} have no classes along dimension {dim}")


def _reduce(losses: Tensor, count: Tensor | int, reduction: str) -> Tensor:
    if reduction == "none":
        return losses
    if reduction == "sum":
        return losses.sum()
    if reduction == "mean":
        # Dividing first keeps a mean finite where the sum would overflow. The mean of no rows is NaN.
        return (losses / count).sum() if losses.numel() else losses.mean()
    raise ValueError(f"reduction must be 'none', 'sum' or 'mean', not {reduction!r}")


def _round(result: Tensor, dtype: torch.dtype) -> Tensor:
    """Round to the inputs' format, except under autocast, where the stock functions return fp32 too."""
    device = result.device.type
    return result if device != "meta" and torch.is_autocast_enabled(device) else result.to(dtype)
