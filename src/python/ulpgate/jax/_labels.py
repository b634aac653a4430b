"""Tells class indices from probabilities, which optax gives a function each."""

import math
import warnings
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from numpy.typing import NDArray

from .._dropins.shapes import shape_of_rows


def read_labels(given: ArrayLike, logits: Array, axis: int, ignore_index: int | None) -> tuple[Array, bool]:
    """The labels, and whether they are indices. `axis` is counted from the end.

    Shapes decide and values never do, so that jit changes nothing and no batch is read unlike the others.
    """
    labels = jnp.asarray(given)
    if not jnp.issubdtype(labels.dtype, jnp.integer):
        return labels, False
    _require_no_wrapping(given, labels)
    if labels.ndim >= logits.ndim:
        if labels.shape == logits.shape or not _broadcasts(labels, logits, axis):
            return labels, False
    elif ignore_index is not None or not _broadcasts(labels, logits, axis):
        _require_room(ignore_index, labels)
        return labels, True

    shape, values = shape_of_rows(logits.shape, axis), values_of(given)
    if labels.shape == shape:
        # Of two classes, half of all pairs of indices are a one-hot.
        if values is not None and logits.shape[axis] > 2 and _is_one_hot(values, axis):
            warnings.warn(
                f"integer labels of shape {shape} are read as class indices, but could be a one-hot for every row. "
                "Give a one-hot as floats or booleans, or give ignore_index with indices.",
                stacklevel=3,
            )
        return labels, True
    # Any other integers are indices for the wrong rows. Under jit they give NaN, as an index out of range does.
    if values is not None and not _is_one_hot(values, axis):
        raise ValueError(f"integer labels must be one-hot, or class indices of shape {shape}, not {labels.shape}")
    return jnp.where(_is_one_hot(labels, axis), labels.astype(logits.dtype), math.nan), False


def read_indices(given: ArrayLike, ignore_index: int | None) -> Array:
    index = jnp.asarray(given)
    if not jnp.issubdtype(index.dtype, jnp.integer):
        raise TypeError(f"class indices must be integers, not {index.dtype}")
    _require_no_wrapping(given, index)
    _require_room(ignore_index, index)
    return index


def _broadcasts(labels: Array, logits: Array, axis: int) -> bool:
    """Whether they have the class axis, and the others can be broadcast."""
    if not -axis <= labels.ndim <= logits.ndim or labels.shape[axis] != logits.shape[axis]:
        return False
    return all(own in (1, size) for own, size in zip(labels.shape, logits.shape[-labels.ndim :], strict=True))


def _is_one_hot(labels: Any, axis: int) -> Any:
    return ((labels == 0) | (labels == 1)).all() & (labels.sum(axis) == 1).all()


def values_of(given: ArrayLike) -> NDArray[Any] | None:
    """None if they are traced, or lie on other hosts."""
    for leaf in jax.tree.leaves(given):
        if isinstance(leaf, jax.core.Tracer) or (isinstance(leaf, Array) and not leaf.is_fully_addressable):
            return None
    return np.asarray(given)


def _require_no_wrapping(given: ArrayLike, labels: Array) -> None:
    """Without x64, JAX keeps the low 32 bits of NumPy's integers: 2^32 would be class 0."""
    narrowed = isinstance(given, np.ndarray | np.generic) and given.dtype != labels.dtype
    if narrowed and (np.asarray(given).astype(labels.dtype) != given).any():
        raise ValueError(f"labels do not fit in {labels.dtype}, and JAX has no wider integers without jax_enable_x64")


def _require_room(ignore_index: int | None, labels: Array) -> None:
    """jit wraps 64-bit labels before we see them, so rows that were to be ignored would count as some class."""
    widest = jnp.iinfo(jax.dtypes.canonicalize_dtype(np.int64))  # type: ignore[no-untyped-call]
    own = jnp.iinfo(labels.dtype)  # type: ignore[no-untyped-call]
    if ignore_index is not None and not widest.min <= ignore_index <= max(widest.max, own.max):
        hint = ", and JAX has no wider integers without jax_enable_x64" if widest.bits < 64 else ""
        raise ValueError(f"ignore_index {ignore_index} does not fit in {widest.dtype}{hint}")
