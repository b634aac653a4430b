"""What the public functions run once their options are checked.

Each is jitted, so that an eager call is one fused program, and work shared by the value and its derivative is done
once. Axes are counted from the end.
"""

import math
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from .._dropins import losses
from .._dropins.losses import Operands, for_one_mean, reduced
from .._dropins.options import Options, require_fit_for_target
from .._dropins.shapes import broadcast, for_each_row, rows_of_chunk, shape_of_rows
from ._primitive import evaluate
from ._rows import JaxRows

_IGNORED = -100  # the index that stands for every ignored row


@partial(jax.jit, static_argnums=(0, 1, 2))
def normalize(op: str, axis: int, options: Options, x: Array, where: Array | None, temperature: Array | None) -> Array:
    if where is None:
        return evaluate(op, Operands(x, temperature=_temperatures(temperature, x, axis)), axis, x.dtype, options, None)
    where = broadcast(jnp, "where", where, x.shape)
    operands, kept = _masked(Operands(x, temperature=_temperatures(temperature, x, axis)), op, axis, options, where)
    result = evaluate(op, operands._replace(mask=None), axis, x.dtype, options, kept)
    return jnp.where(where, result, 0 if op == "softmax" else -math.inf)


@partial(jax.jit, static_argnums=(0, 1, 2))
def loss(op: str, axis: int, options: Options, operands: Operands) -> Array:
    """The operands are as they were given, with `where` as the mask."""
    logits, second, weight, where, temperature, _ = operands
    dtype = logits.dtype
    if op == "index":
        second, options = _indices(second, logits.shape, axis, options)
    elif second is not None:
        require_fit_for_target(options, is_index=False)
        dtype = jnp.result_type(logits, second)
        logits, second = _paired(logits, second, axis)
    wide = _arithmetic(logits)
    operands = Operands(
        logits, second, _class_weights(weight, logits.shape[axis], wide), None, _temperatures(temperature, logits, axis)
    )
    operands, kept = (operands, None) if where is None else _masked(operands, op, axis, options, where)
    mask, divisor = operands.mask, None
    if op == "index":
        index = operands.second if mask is None else jnp.where(mask, operands.second, _IGNORED)
        if mask is not None:
            options = options._replace(ignore_index=_IGNORED)
        weight, divisor = _weight_and_divisor(operands.weight, index, options)
        operands, mask = operands._replace(second=index, weight=weight, mask=None), index != _IGNORED
    result: Array = reduced(jnp, evaluate(op, operands, axis, wide, options, kept), mask, options.reduction, divisor)
    return result.astype(dtype)


@partial(jax.jit, static_argnums=0)
def linear(
    options: Options, hidden: Array, matrix: Array, bias: Array | None, index: Array, weight: Array | None
) -> Array:
    """The backward pass makes each chunk's logits again. The matrix is widened once, so its gradient is summed wide."""
    dtype, (classes, depth), shape = jnp.result_type(hidden, matrix), matrix.shape, hidden.shape[:-1]
    wide = _arithmetic(hidden, matrix)
    index, options = _indices(index, (*shape, classes), -1, options)
    weight, divisor = _weight_and_divisor(_class_weights(weight, classes, wide), index, options)
    matrix, bias = matrix.astype(wide), None if bias is None else bias.astype(wide)

    def of_chunk(chunk: tuple[Array, Array]) -> Array:
        logits = jnp.einsum("rd,cd->rc", chunk[0].astype(wide), matrix, precision=lax.Precision.HIGHEST)
        operands = Operands(logits if bias is None else logits + bias, chunk[1], weight)
        return evaluate("index", operands, -1, wide, options._replace(ignore_index=_IGNORED), None)

    rows = math.prod(shape)
    chunks, states, targets = -(-rows // rows_of_chunk(classes)), hidden.reshape(rows, depth), index.reshape(rows)
    if chunks <= 1:
        values = of_chunk((states, targets))
    else:
        spare = -rows % chunks
        states = jnp.pad(states, ((0, spare), (0, 0))).reshape(chunks, (rows + spare) // chunks, depth)
        targets = jnp.pad(targets, (0, spare), constant_values=_IGNORED).reshape(chunks, -1)
        values = lax.map(jax.checkpoint(of_chunk, prevent_cse=False), (states, targets)).reshape(-1)[:rows]
    result: Array = reduced(jnp, values.reshape(shape), index != _IGNORED, options.reduction, divisor)
    return result.astype(dtype)


@partial(jax.jit, static_argnums=(0, 1))
def of_elements(op: str, options: Options, first: Array, second: Array, where: Array | None) -> Array:
    """By the formulas, which XLA fuses into one pass with whatever is around them."""
    dtype, wide = jnp.result_type(first, second), _arithmetic(first, second)
    first, second = jnp.broadcast_arrays(first.astype(wide), second.astype(wide))
    where = None if where is None else broadcast(jnp, "where", where, first.shape)
    result: Array = losses.evaluate(JaxRows(-1), op, Operands(first, second, mask=where), options)
    return result.astype(dtype)


def _arithmetic(*arrays: Array) -> Any:
    return jnp.float64 if jnp.result_type(*arrays) == jnp.float64 else jnp.float32


def _indices(index: Array, shape: tuple[int, ...], axis: int, options: Options) -> tuple[Array, Options]:
    """For logits of this shape: int32 classes, _IGNORED, or the number of classes for an index that is out of range.

    As in Optax, a negative index counts from the end.
    """
    require_fit_for_target(options, is_index=True)
    rows, classes = shape_of_rows(shape, axis), shape[axis]
    if index.shape != rows:
        raise ValueError(f"class indices must have shape {rows}, not {index.shape}")
    index = index if index.dtype.itemsize >= 4 else index.astype(jnp.int32)  # wide enough to count the classes
    wrapped = jnp.where(index < 0, index + classes, index)
    result = jnp.where((wrapped >= 0) & (wrapped < classes), wrapped, classes).astype(jnp.int32)
    limits = jnp.iinfo(index.dtype)  # type: ignore[no-untyped-call]
    if options.ignore_index is None or not limits.min <= options.ignore_index <= limits.max:
        return result, options._replace(ignore_index=None)
    is_ignored = index == index.dtype.type(options.ignore_index)
    return jnp.where(is_ignored, _IGNORED, result), options._replace(ignore_index=_IGNORED)


def _paired(logits: Array, target: Array, axis: int) -> tuple[Array, Array]:
    """The target in the logits' shape. Both are in fp64 if either is."""
    if target.ndim < -axis or target.shape[axis] != logits.shape[axis]:
        raise ValueError(f"both arguments must have the same classes, not shapes {logits.shape} and {target.shape}")
    if jnp.iscomplexobj(target):
        raise TypeError(f"both arguments must be real, not {target.dtype}")
    wide = _arithmetic(logits, target)
    # Promotion alone would round integers to the logits' 16 bits.
    if wide == jnp.float64 or not jnp.issubdtype(target.dtype, jnp.floating) or target.dtype == jnp.float64:
        target = target.astype(wide)
    return logits.astype(wide) if wide == jnp.float64 else logits, jnp.broadcast_to(target, logits.shape)


def _class_weights(weight: Array | None, classes: int, wide: Any) -> Array | None:
    if weight is None:
        return None
    if jnp.iscomplexobj(weight):
        raise TypeError(f"weight must be real, not {weight.dtype}")
    if weight.shape != (classes,):
        raise ValueError(f"weight must have shape ({classes},), not {weight.shape}")
    return weight.astype(wide)


def _weight_and_divisor(weight: Array | None, index: Array, options: Options) -> tuple[Array | None, Array | None]:
    if weight is None or options.reduction != "mean":
        return weight, None
    return for_one_mean(jnp, weight, index, index != _IGNORED, options.z_loss)


def _temperatures(temperature: Array | None, logits: Array, axis: int) -> Any:
    if temperature is None:
        return None
    return for_each_row(jnp, "temperature", temperature.astype(_arithmetic(logits)), logits.shape, axis)


def _masked(operands: Operands, op: str, axis: int, options: Options, where: Array) -> tuple[Operands, Array | None]:
    """The operands with `where` applied, and the `kept` of `Rows` if the options need it.

    As in Optax, one with fewer axes than the logits is for the rows. A row that keeps no class is ignored.
    """
    logits = operands.logits
    if where.ndim != logits.ndim or where.shape[axis] == 1:
        mask = for_each_row(jnp, "where", where, logits.shape, axis)
        if op.endswith("softmax"):
            logits = jnp.where(jnp.expand_dims(mask, axis), logits, 0)
        return operands._replace(logits=logits, mask=mask), None
    where = broadcast(jnp, "where", where, logits.shape)
    counted = where.any(axis, keepdims=True)
    filler = jnp.where(counted, -math.inf, 0).astype(logits.dtype)
    second = operands.second
    if op != "index" and second is not None:
        second = jnp.where(where, second, 0 if op == "soft" else filler.astype(second.dtype))
    operands = operands._replace(logits=jnp.where(where, logits, filler), second=second, mask=counted.squeeze(axis))
    return operands, where | ~counted if options.softcap or options.label_smoothing else None
