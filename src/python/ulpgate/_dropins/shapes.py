"""The shapes that a call's arrays must have, and how rows are split into chunks."""

from collections.abc import Sequence
from typing import Any

from .rows import Array


def shape_of_rows(shape: Sequence[int], axis: int) -> tuple[int, ...]:
    """That of the logits, less the class axis."""
    return (*shape[:axis], *shape[axis:][1:])


def broadcast(xp: Any, name: str, x: Array, shape: Sequence[int]) -> Array:
    if x.ndim > len(shape) or any(x.shape[k] != 1 and x.shape[k] != shape[k] for k in range(-x.ndim, 0)):
        raise ValueError(f"{name} of shape {tuple(x.shape)} cannot be broadcast to {tuple(shape)}")
    return xp.broadcast_to(x, shape)


def for_each_row(xp: Any, name: str, x: Array, shape: Sequence[int], axis: int) -> Array:
    """For logits of this shape. x may keep the class axis, with a length of 1."""
    if x.ndim == len(shape) and x.shape[axis] == 1:
        x = x.squeeze(axis)
    return broadcast(xp, name, x, shape_of_rows(shape, axis))


def require_layer_shapes(hidden: Sequence[int], matrix: Sequence[int], bias: Sequence[int] | None) -> None:
    if len(hidden) < 1 or len(matrix) < 2 or hidden[-1] != matrix[-1] or matrix[0] == 0:
        shapes = f"{tuple(hidden)} and {tuple(matrix)}"
        raise ValueError(f"hidden states must be [..., depth] and linear_weight [classes, depth], not {shapes}")
    if bias is not None and tuple(bias) != tuple(matrix[:-1]):
        raise ValueError(f"bias must have shape {tuple(matrix[:-1])}, not {tuple(bias)}")


def rows_of_chunk(classes: int) -> int:
    """16 MB of fp32 logits, but enough rows for a product of matrices to run near its full speed."""
    return max(2**22 // max(classes, 1), 128)
