"""The ops with their options, built on a framework's plain ones. An option that is off costs nothing.

Results are in fp32 or fp64.
"""

import math
from typing import Any, NamedTuple

from . import elements
from .options import Options
from .rows import Array, Rows
from .scaling import Scaled

SOFTMAXES, ON_ELEMENTS = ("softmax", "log_softmax"), ("binary", "estimator")


class Operands(NamedTuple):
    """The arrays of a call, in the order in which the kernels take them. All but the logits may be None.

    For an op on elements, each has the logits' shape.
    """

    logits: Array
    second: Array = None  # class indices for each row, or labels or a teacher in the logits' shape
    weight: Array = None  # for each class
    mask: Array = None  # for each row, false if it is ignored. Class indices have `ignore_index` instead
    temperature: Array = None  # for each row, in place of the option
    positive_weight: Array = None  # of a binary label of 1


def evaluate(rows: Rows, op: str, operands: Operands, options: Options) -> Array:
    if op in ON_ELEMENTS:
        return _of_elements(rows, op, operands, options.reduction)
    z, second, weight, mask, temperature, _ = operands
    if temperature is not None:
        options = options._replace(temperature=rows.column(rows.widen(temperature)))
    if op in SOFTMAXES:
        return rows.normalize(Scaled(rows, z, options).x, op == "log_softmax")
    if weight is not None:
        weight = rows.widen(weight).reshape(-1, *[1] * (-1 - rows.axis))
    if op == "index":
        return _of_indices(rows, z, rows.column(second), weight, options)
    if mask is not None:
        # A NaN in an ignored row would reach its gradient.
        mask = rows.column(mask)
        z, second = (x if x is None else rows.xp.where(mask, x, 0) for x in (z, second))
    if op == "entropy":
        losses = _entropy(rows, z, options)
    elif op == "soft":
        losses = _of_labels(rows, z, second, weight, options)
    else:
        losses = _of_teacher(rows, op, z, second, options)
    return reduced(rows.xp, losses.squeeze(rows.axis), operands.mask, options.reduction)


def reduced(xp: Any, losses: Array, mask: Array | None, reduction: str, divisor: Array | None = None) -> Array:
    """`divisor` is that of 'mean', if not the number of losses that `mask` keeps."""
    size = math.prod(losses.shape)
    if mask is not None:
        # This also stops the upstream gradient, which is infinite for the mean of no rows.
        losses = xp.where(mask, losses, 0)
    if reduction == "none":
        return losses
    if reduction == "sum":
        return losses.sum()
    if reduction == "batchmean" or divisor is None:
        divisor = size if reduction == "batchmean" or mask is None else mask.sum()
    # Dividing first keeps a mean finite where the sum would overflow. The mean of no rows is NaN.
    return (losses / divisor).sum() if size else losses.sum() * math.nan


def for_one_mean(xp: Any, weight: Array, index: Array, counted: Array, z_loss: float) -> tuple[Array, Array]:
    """The class weights, and the divisor by which a sum of the rows' cross-entropies becomes their weighted mean.

    The z-loss's mean is over the number of rows that count, so with one the weights are scaled to add up to that.
    """
    total, count = _weights_of_targets(xp, weight, index, counted).sum(), counted.sum()
    return (weight * (count / xp.where(count > 0, total, 1)), count) if z_loss else (weight, total)


def _weights_of_targets(xp: Any, weight: Array, index: Array, counted: Array) -> Array:
    return xp.where(counted, weight.reshape(-1)[xp.where(counted, index, 0)], 0)


def _of_elements(rows: Rows, op: str, operands: Operands, reduction: str) -> Array:
    """'mean' is over the elements that the mask keeps, and 'batchmean' over the rows: all but the last axis."""
    xp, mask = rows.xp, operands.mask
    x, y, weight, positive_weight = (
        x if x is None else rows.widen(x) for x in (*operands[:3], operands.positive_weight)
    )
    if mask is not None:
        x, y = xp.where(mask, x, 0), xp.where(mask, y, 0)  # a NaN that is left out would reach its gradient
    losses = (
        elements.binary_cross_entropy(xp, x, y, positive_weight) if op == "binary" else elements.kl_estimator(xp, x, y)
    )
    losses = losses if weight is None else losses * weight
    if reduction == "batchmean":
        return reduced(xp, losses, mask, "mean", math.prod(losses.shape[:-1]))
    return reduced(xp, losses, mask, reduction)


def _of_indices(rows: Rows, z: Array, index: Array, weight: Array | None, options: Options) -> Array:
    where, smoothing = rows.xp.where, options.label_smoothing
    counted = index == index if options.ignore_index is None else index != options.ignore_index
    if options.scales or smoothing or options.z_loss:
        z = where(counted, rows.widen(z), 0)  # a NaN in an ignored row would reach its gradient
    scaled = Scaled(rows, z, options)
    losses, divisor = rows.index_loss(scaled.x, index, options.ignore_index), None
    if weight is not None:
        own = _weights_of_targets(rows.xp, weight, index, counted)
        losses, divisor = where(counted, losses, 0) * own, own.sum()
    if smoothing:
        shares = rows.xp.ones_like(z) if weight is None else rows.xp.broadcast_to(weight, z.shape)
        spread = rows.paired_loss("soft", scaled.x, shares * _per_class(rows, z, smoothing), None, options)
        losses = (1 - smoothing) * losses + spread
    counted = counted.squeeze(rows.axis)
    result = reduced(rows.xp, losses.squeeze(rows.axis), counted, options.reduction, divisor)
    if options.z_loss:
        result = result + reduced(rows.xp, _z_loss(scaled, options).squeeze(rows.axis), counted, options.reduction)
    return result


def _of_labels(rows: Rows, z: Array, labels: Array, weight: Array | None, options: Options) -> Array:
    smoothing = options.label_smoothing
    if smoothing:
        labels = (1 - smoothing) * rows.widen(labels) + _per_class(rows, z, smoothing)
    if weight is not None:
        labels = weight * labels
    # Widened once, so that the z-loss's gradient is added to the other before a 16-bit rounding.
    scaled = Scaled(rows, rows.widen(z) if options.z_loss else z, options)
    losses = _squared(rows.paired_loss("soft", scaled.x, labels, None, options), options)
    return losses + _z_loss(scaled, options) if options.z_loss else losses


def _of_teacher(rows: Rows, op: str, z: Array, teacher: Array, options: Options) -> Array:
    # The definition gives 0 at both ends. By convention they are the divergences that it tends to, once rescaled.
    if op == "jsd" and options.beta == 0:
        op = "kl"
    elif op == "jsd" and options.beta == 1:
        op = "reverse_kl"
    student, target = Scaled(rows, z, options), Scaled(rows, teacher, options)
    return _squared(rows.paired_loss(op, student.x, target.x, student.gap_to(target), options), options)


def _entropy(rows: Rows, z: Array, options: Options) -> Array:
    """No term is negative, and the derivatives of both softmaxes keep the top class's small entry."""
    x = Scaled(rows, rows.widen(z), options).x
    q = rows.normalize(x, False)
    return rows.sum(q * rows.xp.where(q == 0, 0, -rows.normalize(x, True)))


def _per_class(rows: Rows, z: Array, total: float) -> Array | float:
    if rows.kept is not None:
        kept = rows.kept * rows.xp.ones_like(rows.widen(z))
        return kept * (total / rows.sum(kept))
    classes = z.shape[rows.axis]
    # Under torch.jit.trace a size is an integer tensor, by which the quotient would be in fp32.
    return total / (rows.widen(classes) if isinstance(classes, type(z)) else classes)


def _squared(losses: Array, options: Options) -> Array:
    return losses * (options.temperature * options.temperature) if options.temperature_squared else losses


def _z_loss(scaled: Scaled, options: Options) -> Array:
    log_sum = scaled.log_sum()
    return options.z_loss * log_sum * log_sum
