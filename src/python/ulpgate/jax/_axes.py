"""An array's axes: a tuple of class axes as one last axis, and whether any may be sharded."""

import math
import operator
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from .._dropins.shapes import broadcast

Axis = int | tuple[int, ...] | None


def are_several(axis: Axis) -> bool:
    """None stands for all."""
    return axis is None or isinstance(axis, tuple | list)


def is_on_mesh(x: Array) -> bool:
    return not jax.typeof(x).sharding.mesh.empty


class Merger:
    """The classes are counted in row-major order over the axes as they are given, as Optax counts them."""

    def __init__(self, shape: tuple[int, ...], axes: Any) -> None:
        given = range(len(shape)) if axes is None else tuple(map(operator.index, axes))
        self._shape, self._axes = shape, tuple(k + len(shape) if k < 0 else k for k in given)
        if len(set(self._axes) & set(range(len(shape)))) != len(given):
            raise ValueError(f"{axes} are not distinct axes of logits of shape {shape}")
        self._last = tuple(range(-len(given), 0))
        self.rows = tuple(size for k, size in enumerate(shape) if k not in self._axes)
        self._classes = tuple(shape[k] for k in self._axes)

    def merged(self, name: str, x: Array) -> Array:
        moved = jnp.moveaxis(broadcast(jnp, name, x, self._shape), self._axes, self._last)
        return moved.reshape(*self.rows, math.prod(self._classes))

    def merged_where(self, where: Array | None) -> Array | None:
        """One with fewer axes than the logits is for the rows."""
        return self.merged("where", where) if where is not None and where.ndim == len(self._shape) else where

    def split(self, x: Array) -> Array:
        return jnp.moveaxis(x.reshape((*self.rows, *self._classes)), self._last, self._axes)
