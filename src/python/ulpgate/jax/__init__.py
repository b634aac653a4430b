"""Drop-in softmax and cross-entropy functions for JAX that keep small values and gradients.

Formats up to fp32 are computed in fp32 and rounded once. See docs/drop-ins.md.
"""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from ._losses import Distillation, IndexCrossEntropy, KLDivergence, Loss, SoftCrossEntropy, evaluate
from ._softmax import normalize

__all__ = ["cross_entropy", "distillation", "kl_divergence", "log_softmax", "softmax"]


def softmax(x: ArrayLike, axis: int = -1) -> Array:
    """Like jax.nn.softmax."""
    result: Array = _normalize(jnp.asarray(x), axis, False)
    return result


def log_softmax(x: ArrayLike, axis: int = -1) -> Array:
    """Like jax.nn.log_softmax."""
    result: Array = _normalize(jnp.asarray(x), axis, True)
    return result


def cross_entropy(logits: ArrayLike, labels: ArrayLike, axis: int = -1) -> Array:
    """One loss a row, like optax.softmax_cross_entropy and optax.softmax_cross_entropy_with_integer_labels.

    Integer `labels` without the class axis are class indices. Any others are probabilities.
    """
    logits, labels = jnp.asarray(logits), jnp.asarray(labels)
    if not jnp.issubdtype(labels.dtype, jnp.integer) or labels.ndim >= logits.ndim:
        return _paired_loss(SoftCrossEntropy, logits, labels, axis)
    axis = _class_axis(logits, axis)
    rows = logits.shape[:axis] + logits.shape[axis + 1 :]
    if labels.shape != rows:
        raise ValueError(f"class indices must have shape {rows}, not {labels.shape}")
    index = labels if labels.dtype.itemsize >= 4 else labels.astype(jnp.int32)  # wide enough to count the classes
    result: Array = _loss(IndexCrossEntropy, axis, logits, jnp.expand_dims(index, axis))
    return result


def distillation(student_logits: ArrayLike, teacher_logits: ArrayLike, axis: int = -1) -> Array:
    """-sum(p log q) for each row, with p = softmax(teacher_logits) and q = softmax(student_logits)."""
    return _paired_loss(Distillation, jnp.asarray(student_logits), jnp.asarray(teacher_logits), axis)


def kl_divergence(student_logits: ArrayLike, teacher_logits: ArrayLike, axis: int = -1) -> Array:
    """sum(p log(p / q)) for each row, with p = softmax(teacher_logits) and q = softmax(student_logits)."""
    return _paired_loss(KLDivergence, jnp.asarray(student_logits), jnp.asarray(teacher_logits), axis)


def _class_axis(logits: Array, axis: int) -> int:
    """Checks the logits, and counts the axis from the front."""
    if not jnp.issubdtype(logits.dtype, jnp.floating):
        raise TypeError(f"logits must be floating point, not {logits.dtype}")
    if not -logits.ndim <= axis < logits.ndim or logits.shape[axis] == 0:
        raise ValueError(f"logits of shape {logits.shape} have no classes along axis {axis}")
    return axis % logits.ndim


def _widen(x: Array) -> Array:
    return x.astype(jnp.float64 if x.dtype == jnp.float64 else jnp.float32)


def _paired_loss(kind: type[Loss], logits: Array, target: Array, axis: int) -> Array:
    axis = _class_axis(logits, axis)
    from_end = axis - logits.ndim
    if target.ndim < -from_end or target.shape[from_end] != logits.shape[axis]:
        raise ValueError(f"both arguments must have the same classes, not shapes {logits.shape} and {target.shape}")
    dtype = jnp.result_type(logits, target)
    result: Array = _loss(kind, axis, logits.astype(dtype), jnp.broadcast_to(target, logits.shape).astype(dtype))
    return result


# Jitted, so that an eager call is one fused program, and work shared by the value and its derivative is done once.
@partial(jax.jit, static_argnums=(1, 2))
def _normalize(x: Array, axis: int, log: bool) -> Array:
    if x.size == 0:
        return x
    axis = _class_axis(x, axis)
    return normalize(_widen(x), axis, log).astype(x.dtype)


@partial(jax.jit, static_argnums=(0, 1))
def _loss(kind: type[Loss], axis: int, logits: Array, target: Array) -> Array:
    target = target if kind is IndexCrossEntropy else _widen(target)
    return evaluate(kind, axis, _widen(logits), target).astype(logits.dtype)
