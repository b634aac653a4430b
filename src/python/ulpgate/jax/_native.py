"""Calls the C++ and CUDA kernels through jax.ffi. src/dropins/xla.cpp is the other side."""

from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from .._dropins import kernels
from .._dropins.losses import SOFTMAXES, Operands
from .._dropins.options import Options
from ._axes import is_on_mesh

_TARGET = "ulpgate_rows"
_FORMATS = tuple(map(jnp.dtype, (jnp.float64, jnp.float32, jnp.bfloat16, jnp.float16, jnp.int32, jnp.bool_)))


@cache
def is_loaded() -> bool:
    library = kernels.library()
    return library is not None and _register(library.ulpgate_xla_handler, "cpu")


@cache
def is_loaded_for_gpu() -> bool:
    """A program may be lowered for a GPU that this machine lacks."""
    try:
        device = jax.local_devices(backend="cuda")[0]
    except RuntimeError:
        return False
    library, entry = kernels.library(), kernels.entry_for_gpu(device.local_hardware_id)
    if library is None or entry is None:
        return False
    library.ulpgate_xla_connect(entry)
    return _register(library.ulpgate_xla_gpu_handler, "CUDA")


def _register(handler: Any, platform: str) -> bool:
    try:
        jax.ffi.register_ffi_target(_TARGET, jax.ffi.pycapsule(handler), platform=platform)  # type: ignore[no-untyped-call]
    except jax.errors.JaxRuntimeError:  # this XLA no longer takes the handler's version of its interface
        return False
    return True


def takes(x: Array) -> bool:
    """An array on a mesh is left to the formulas, which XLA can split along any axis."""
    return x.dtype in _FORMATS and x.size > 0 and x.ndim <= kernels.MOST_AXES and not is_on_mesh(x)


def run(op: str, axis: int, options: Options, operands: Operands, upstream: Array | None, result: Any) -> Array:
    """The value, or with `upstream` the logits' gradient. `result` has its shape and format."""
    arrays = [np.empty(0, np.float32) if x is None else x for x in (*operands, upstream)]
    settings = np.frombuffer(kernels.packed_settings(op, axis, options), np.uint8)
    call: Any = jax.ffi.ffi_call(_TARGET, result)
    output: Array = call(*arrays, settings=settings)
    return output


def run_on_gpu(op: str, axis: int, options: Options, operands: Operands, upstream: Array | None, result: Any) -> Array:
    """Those kernels take the classes last, and one format. A loss and its upstream gradient are wide already."""
    is_softmax, logits, second, weight = op in SOFTMAXES, *operands[:3]
    dtype = jnp.result_type(*(x.dtype for x in (logits, None if op == "index" else second, weight) if x is not None))

    def packed(x: Array | None) -> Any:
        return None if x is None else jnp.moveaxis(x, axis, -1).astype(dtype)

    logits, weight = packed(logits), None if weight is None else weight.astype(dtype)
    operands = operands._replace(logits=logits, second=second if op == "index" else packed(second), weight=weight)
    if upstream is None and not is_softmax:
        return run(op, -1, options, operands, None, result)
    output = run(op, -1, options, operands, packed(upstream) if is_softmax else upstream, jax.typeof(logits))
    return jnp.moveaxis(output, -1, axis).astype(result.dtype)
