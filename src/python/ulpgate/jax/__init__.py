"""Drop-in softmax and cross-entropy functions for JAX that keep small values and gradients.

Logits are soft-capped to softcap * tanh(z / softcap) and then divided by the temperature, a teacher's too.
`temperature_squared` multiplies a loss by the temperature's square. As in Optax, a loss's `where` leaves out classes
if it has the logits' axes, and rows if it has fewer. 'mean' is over the rows that are not ignored, and 'batchmean' over
all rows.
Formats up to fp32 are computed in fp32 and rounded once. See docs/drop-ins.md.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from .._dropins.losses import Operands
from .._dropins.options import Options, checked, checked_temperatures
from .._dropins.shapes import require_layer_shapes
from . import _programs
from ._axes import Axis, Merger, are_several
from ._labels import read_indices, read_labels, values_of

__all__ = [
    "binary_cross_entropy",
    "cross_entropy",
    "distillation",
    "entropy",
    "jsd",
    "kl_divergence",
    "kl_estimator",
    "linear_cross_entropy",
    "log_softmax",
    "reverse_kl",
    "softmax",
    "token_log_probability",
]


def softmax(
    x: ArrayLike,
    axis: Axis = -1,
    where: ArrayLike | None = None,
    *,
    temperature: ArrayLike = 1.0,
    softcap: float | None = None,
) -> Array:
    """Like jax.nn.softmax."""
    return _normalize("softmax", x, axis, where, temperature, softcap)


def log_softmax(
    x: ArrayLike,
    axis: Axis = -1,
    where: ArrayLike | None = None,
    *,
    temperature: ArrayLike = 1.0,
    softcap: float | None = None,
) -> Array:
    """Like jax.nn.log_softmax."""
    return _normalize("log_softmax", x, axis, where, temperature, softcap)


def cross_entropy(
    logits: ArrayLike,
    labels: ArrayLike,
    axis: Axis = -1,
    where: ArrayLike | None = None,
    *,
    weight: ArrayLike | None = None,
    ignore_index: int | None = None,
    reduction: str = "none",
    label_smoothing: float = 0.0,
    temperature: ArrayLike = 1.0,
    temperature_squared: bool = False,
    softcap: float | None = None,
    z_loss: float = 0.0,
) -> Array:
    """Like optax.softmax_cross_entropy and optax.softmax_cross_entropy_with_integer_labels, with PyTorch's options.

    Integer `labels` in the logits' shape less the class axes are class indices. Any others are probabilities.
    A row whose index is `ignore_index` has loss and gradient 0 whatever its logits, and does not count in the mean.
    Every other row gains z_loss * logsumexp^2, which `weight` does not touch.
    """
    options, temperatures = _checked(
        temperature,
        ignore_index=ignore_index,
        label_smoothing=label_smoothing,
        temperature_squared=temperature_squared,
        softcap=softcap,
        z_loss=z_loss,
        reduction=reduction,
    )
    logits = _floating("logits", logits)
    if are_several(axis):
        are_integers = jnp.issubdtype(jnp.asarray(labels).dtype, jnp.integer)
        are_indices = are_integers and jnp.asarray(labels).shape == Merger(logits.shape, axis).rows
        second = read_indices(labels, options.ignore_index) if are_indices else jnp.asarray(labels)
    else:
        second, are_indices = read_labels(labels, logits, _class_axis(logits, axis), options.ignore_index)
    operands = Operands(logits, second, None if weight is None else jnp.asarray(weight), where, temperatures)
    return _loss("index" if are_indices else "soft", operands, axis, options)


def linear_cross_entropy(
    hidden: ArrayLike,
    linear_weight: ArrayLike,
    labels: ArrayLike,
    *,
    bias: ArrayLike | None = None,
    weight: ArrayLike | None = None,
    ignore_index: int | None = None,
    reduction: str = "none",
    label_smoothing: float = 0.0,
    temperature: float = 1.0,
    softcap: float | None = None,
    z_loss: float = 0.0,
) -> Array:
    """`cross_entropy` of hidden @ linear_weight.T + bias and class indices, a chunk of rows at a time."""
    options = checked(
        ignore_index=ignore_index,
        label_smoothing=label_smoothing,
        temperature=temperature,
        softcap=softcap,
        z_loss=z_loss,
        reduction=reduction,
    )
    hidden, matrix = _floating("hidden", hidden), _floating("linear_weight", linear_weight)
    bias = None if bias is None else _floating("bias", bias)
    if matrix.ndim != 2:
        raise ValueError(f"linear_weight must be [classes, depth], not {matrix.shape}")
    require_layer_shapes(hidden.shape, matrix.shape, None if bias is None else bias.shape)
    index = read_indices(labels, options.ignore_index)
    result: Array = _programs.linear(
        options, hidden, matrix, bias, index, None if weight is None else jnp.asarray(weight)
    )
    return result


def token_log_probability(
    logits: ArrayLike,
    targets: ArrayLike,
    axis: Axis = -1,
    where: ArrayLike | None = None,
    *,
    ignore_index: int | None = None,
    reduction: str = "none",
    temperature: ArrayLike = 1.0,
    softcap: float | None = None,
) -> Array:
    """log_softmax(logits) at the targets, and 0 where the target is `ignore_index`."""
    options, temperatures = _checked(temperature, ignore_index=ignore_index, reduction=reduction, softcap=softcap)
    index = read_indices(targets, options.ignore_index)
    return 0 - _loss("index", Operands(_floating("logits", logits), index, None, where, temperatures), axis, options)


def entropy(
    logits: ArrayLike,
    axis: Axis = -1,
    where: ArrayLike | None = None,
    *,
    reduction: str = "none",
    temperature: ArrayLike = 1.0,
    softcap: float | None = None,
) -> Array:
    """-sum(q log q) along `axis`, for q = softmax(logits)."""
    options, temperatures = _checked(temperature, reduction=reduction, softcap=softcap)
    return _loss("entropy", Operands(_floating("logits", logits), None, None, where, temperatures), axis, options)


def distillation(
    student_logits: ArrayLike,
    teacher_logits: ArrayLike,
    axis: Axis = -1,
    where: ArrayLike | None = None,
    *,
    reduction: str = "none",
    temperature: ArrayLike = 1.0,
    temperature_squared: bool = False,
    softcap: float | None = None,
) -> Array:
    """-sum(p log q) along `axis`, for p = softmax(teacher_logits) and q = softmax(student_logits)."""
    settings = _checked(temperature, reduction=reduction, temperature_squared=temperature_squared, softcap=softcap)
    return _of_teacher("distillation", student_logits, teacher_logits, axis, where, *settings)


def kl_divergence(
    student_logits: ArrayLike,
    teacher_logits: ArrayLike,
    axis: Axis = -1,
    where: ArrayLike | None = None,
    *,
    reduction: str = "none",
    temperature: ArrayLike = 1.0,
    temperature_squared: bool = False,
    softcap: float | None = None,
) -> Array:
    """sum(p log(p / q)) along `axis`, for p = softmax(teacher_logits) and q = softmax(student_logits)."""
    settings = _checked(temperature, reduction=reduction, temperature_squared=temperature_squared, softcap=softcap)
    return _of_teacher("kl", student_logits, teacher_logits, axis, where, *settings)


def reverse_kl(
    student_logits: ArrayLike,
    teacher_logits: ArrayLike,
    axis: Axis = -1,
    where: ArrayLike | None = None,
    *,
    reduction: str = "none",
    temperature: ArrayLike = 1.0,
    temperature_squared: bool = False,
    softcap: float | None = None,
) -> Array:
    """sum(q log(q / p)) along `axis`, for p = softmax(teacher_logits) and q = softmax(student_logits)."""
    settings = _checked(temperature, reduction=reduction, temperature_squared=temperature_squared, softcap=softcap)
    return _of_teacher("reverse_kl", student_logits, teacher_logits, axis, where, *settings)


def jsd(
    student_logits: ArrayLike,
    teacher_logits: ArrayLike,
    axis: Axis = -1,
    where: ArrayLike | None = None,
    *,
    beta: float = 0.5,
    reduction: str = "none",
    temperature: ArrayLike = 1.0,
    temperature_squared: bool = False,
    softcap: float | None = None,
) -> Array:
    """The Jensen-Shannon divergence beta KL(p, m) + (1 - beta) KL(q, m), for m = beta p + (1 - beta) q.

    p = softmax(teacher_logits) and q = softmax(student_logits), along `axis`.
    A `beta` of 0 means KL(p, q), and one of 1 means KL(q, p).
    """
    settings = _checked(
        temperature, beta=beta, reduction=reduction, temperature_squared=temperature_squared, softcap=softcap
    )
    return _of_teacher("jsd", student_logits, teacher_logits, axis, where, *settings)


def binary_cross_entropy(
    logits: ArrayLike, labels: ArrayLike, where: ArrayLike | None = None, *, reduction: str = "none"
) -> Array:
    """Like optax.sigmoid_binary_cross_entropy. It is 0 where `where` is false."""
    return _of_elements("binary", logits, labels, where, reduction)


def kl_estimator(
    log_probs: ArrayLike, reference_log_probs: ArrayLike, where: ArrayLike | None = None, *, reduction: str = "none"
) -> Array:
    """exp(d) - d - 1 for d = reference_log_probs - log_probs, element by element. It is 0 where `where` is false."""
    return _of_elements("estimator", log_probs, reference_log_probs, where, reduction)


def _normalize(
    op: str, x: ArrayLike, axis: Axis, where: ArrayLike | None, temperature: ArrayLike, softcap: float | None
) -> Array:
    options, temperatures = _checked(temperature, softcap=softcap)
    x, where = jnp.asarray(x), _boolean(where)
    if x.size == 0:
        return x
    x = _floating("logits", x)
    if not are_several(axis):
        result: Array = _programs.normalize(op, _class_axis(x, axis), options, x, where, temperatures)
        return result
    merger = Merger(x.shape, axis)
    where = None if where is None else merger.merged("where", where)
    return merger.split(_programs.normalize(op, -1, options, merger.merged("x", x), where, temperatures))


def _of_teacher(
    op: str,
    logits: ArrayLike,
    teacher: ArrayLike,
    axis: Axis,
    where: ArrayLike | None,
    options: Options,
    temperatures: Array | None,
) -> Array:
    return _loss(
        op, Operands(_floating("logits", logits), jnp.asarray(teacher), None, where, temperatures), axis, options
    )


def _loss(op: str, operands: Operands, axis: Axis, options: Options) -> Array:
    logits, second, where = operands.logits, operands.second, _boolean(operands.mask)
    if are_several(axis):
        merger, axis = Merger(logits.shape, axis), -1
        logits, where = merger.merged("logits", logits), merger.merged_where(where)
        if op != "index" and second is not None:
            second = merger.merged("labels" if op == "soft" else "a teacher", second)
    operands = operands._replace(logits=logits, second=second, mask=where)
    result: Array = _programs.loss(op, _class_axis(logits, axis), options, operands)
    return result


def _of_elements(op: str, first: ArrayLike, second: ArrayLike, where: ArrayLike | None, reduction: str) -> Array:
    first, second = _floating("the first argument", first), jnp.asarray(second)
    if jnp.iscomplexobj(second):
        raise TypeError(f"both arguments must be real, not {second.dtype}")
    result: Array = _programs.of_elements(op, checked(reduction=reduction), first, second, _boolean(where))
    return result


def _checked(temperature: Any, **given: Any) -> tuple[Options, Array | None]:
    """A temperature that is an array is an operand, and leaves the option off."""
    if not isinstance(temperature, jax.Array | np.ndarray):
        return checked(temperature=temperature, **given), None
    if jnp.iscomplexobj(temperature):
        raise TypeError(f"temperature must be real, not {temperature.dtype}")
    values = values_of(temperature)
    if values is None:
        return checked(**given), checked_temperatures(jnp, temperature, has_values=False)
    return checked(**given), jnp.asarray(checked_temperatures(np, values, has_values=True))


def _floating(name: str, given: ArrayLike) -> Array:
    x = jnp.asarray(given)
    if not jnp.issubdtype(x.dtype, jnp.floating):
        raise TypeError(f"{name} must be floating point, not {x.dtype}")
    return x


def _boolean(where: ArrayLike | None) -> Array | None:
    if where is None:
        return None
    where = jnp.asarray(where)
    # Fractions would be taken for weights, and silently count as 1.
    if jnp.issubdtype(where.dtype, jnp.inexact):
        raise TypeError(f"where must hold booleans or integers, not {where.dtype}")
    return where.astype(bool)


def _class_axis(logits: Array, axis: Any) -> int:
    """Counted from the end."""
    if not -logits.ndim <= axis < logits.ndim or logits.shape[axis] == 0:
        raise ValueError(f"logits of shape {logits.shape} have no classes along axis {axis}")
    return int(axis) % logits.ndim - logits.ndim
