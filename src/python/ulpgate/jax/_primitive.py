"""The ops on rows as a JAX primitive, which is compiled to the kernels on one device and to the formulas elsewhere.

A custom_vjp would forbid forward mode, and a custom_jvp would hold the Jacobian of each row in fp32. So the primitive
has three modes. The value's derivative is the tangent, and the tangent's transpose is the gradient. The formulas give
the tangent itself, and every other derivative.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from .._dropins import kernels, losses
from .._dropins.losses import SOFTMAXES, Operands
from .._dropins.options import Options
from .._dropins.shapes import shape_of_rows
from . import _native
from ._rows import JaxRows
from ._softmax import BOOST


class _Call(NamedTuple):
    """The arguments are the operands that are present, and after them a tangent or an upstream gradient."""

    op: str
    axis: int
    dtype: Any  # the value's
    options: Options
    present: tuple[str, ...]
    mode: Literal["value", "tangent", "gradient"] = "value"

    def operands(self, args: Sequence[Any]) -> Operands:
        return Operands(**dict(zip(self.present, args, strict=False)))


def evaluate(op: str, operands: Operands, axis: int, dtype: Any, options: Options, kept: Array | None) -> Array:
    """The value of each row in `dtype`, with no reduction. `kept` is that of `Rows`."""
    present = {name: x for name, x in operands._asdict().items() if x is not None}
    call = _Call(op, axis, jnp.dtype(dtype), options._replace(reduction="none"), tuple(present))
    if kept is None and _native.is_loaded() and all(map(_native.takes, present.values())):
        return _bind(call, *present.values())
    return _formulas(*present.values(), call=call, kept=kept)


def _bind(call: _Call, *args: Array) -> Array:
    result: Array = _ROWS.bind(*args, call=call)
    return result


def _formulas(*args: Array, call: _Call, kept: Array | None = None) -> Array:
    operands, rows = call.operands(args), JaxRows(call.axis, kept, 1 if call.mode == "tangent" else BOOST)

    def value(logits: Array) -> Array:
        result: Array = losses.evaluate(rows, call.op, operands._replace(logits=logits), call.options)
        return result.astype(call.dtype)

    result: Array
    if call.mode == "value":
        result = value(operands.logits)
    elif call.mode == "tangent":
        _, result = jax.jvp(value, [operands.logits], [args[-1]])
    else:
        (result,) = jax.vjp(value, operands.logits)[1](args[-1])
    return result


def _type_of_result(logits: Any, *_: Any, call: _Call) -> Any:
    keeps_classes = call.mode == "gradient" or call.op in SOFTMAXES
    shape = logits.shape if keeps_classes else shape_of_rows(logits.shape, call.axis)
    return jax.core.ShapedArray(shape, logits.dtype if call.mode == "gradient" else call.dtype)


def _lower(context: Any, *args: Any, call: _Call, on_gpu: bool) -> Any:
    def by_kernels(*args: Array, call: _Call) -> Array:
        run, upstream = _native.run_on_gpu if on_gpu else _native.run, args[-1] if call.mode == "gradient" else None
        return run(call.op, call.axis, call.options, call.operands(args), upstream, _type_of_result(*args, call=call))

    module = context.module_context
    # XLA would gather a custom call's arrays on every device, and an exported program must run without ulpgate.
    stays_here = getattr(module.axis_context, "num_devices", None) == 1 and not module.lowering_parameters.for_export
    has_kernels = stays_here and call.mode != "tangent" and (not on_gpu or _native.is_loaded_for_gpu())
    return mlir.lower_fun(by_kernels if has_kernels else _formulas, multiple_results=False)(context, *args, call=call)


def _jvp(primals: Sequence[Array], tangents: Sequence[Any], *, call: _Call) -> tuple[Array, Array]:
    # An argument that does not move is left out: its gradient may be infinite.
    moving = [k for k, tangent in enumerate(tangents) if type(tangent) is not ad.Zero]
    if call.mode == "value" and moving == [0]:
        return _bind(call, *primals), _bind(call._replace(mode="tangent"), *primals, tangents[0])

    def of_moving(*moved: Array) -> Array:
        replaced = dict(zip(moving, moved, strict=True))
        return _formulas(*(replaced.get(k, x) for k, x in enumerate(primals)), call=call)

    _, tangent = jax.jvp(of_moving, [primals[k] for k in moving], [tangents[k] for k in moving])
    return _bind(call, *primals), tangent


def _transpose(cotangent: Any, *args: Any, call: _Call) -> list[Array | None]:
    transposed = call._replace(mode="gradient" if call.mode == "tangent" else "tangent")
    return [*[None] * (len(args) - 1), None if type(cotangent) is ad.Zero else _bind(transposed, *args[:-1], cotangent)]


def _batch(args: Sequence[Array], axes: Sequence[int | None], *, call: _Call) -> tuple[Array, int]:
    """A batch is just more rows, unless its members have weights of their own."""
    weight = call.present.index("weight") if "weight" in call.present else None
    if call.mode == "tangent" or (weight and axes[weight] is not None) or args[0].ndim >= kernels.MOST_AXES:
        return jax.vmap(partial(_formulas, call=call), tuple(axes))(*args), 0
    size = next(x.shape[axis] for x, axis in zip(args, axes, strict=True) if axis is not None)
    stacked = [
        x if k == weight else jnp.broadcast_to(x, (size, *x.shape)) if axis is None else jnp.moveaxis(x, axis, 0)
        for k, (x, axis) in enumerate(zip(args, axes, strict=True))
    ]
    return _bind(call, *stacked) if all(map(_native.takes, stacked)) else _formulas(*stacked, call=call), 0


_ROWS: Any = Primitive("ulpgate_rows")
_ROWS.def_impl(_formulas)
_ROWS.def_abstract_eval(_type_of_result)
mlir.register_lowering(_ROWS, mlir.lower_fun(_formulas, multiple_results=False))
mlir.register_lowering(_ROWS, partial(_lower, on_gpu=False), platform="cpu")
mlir.register_lowering(_ROWS, partial(_lower, on_gpu=True), platform="cuda")
ad.primitive_jvps[_ROWS] = _jvp
ad.primitive_transposes[_ROWS] = _transpose
batching.primitive_batchers[_ROWS] = _batch
