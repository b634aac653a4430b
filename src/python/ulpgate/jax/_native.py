"""Calls the C++ kernels through jax.ffi. src/dropins/xla.cpp is the other side."""

from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from .._dropins import kernels
from .._dropins.losses import Operands
from ._axes import is_on_mesh

_TARGET = "ulpgate_rows"
_FORMATS = tuple(map(jnp.dtype, (jnp.float64, jnp.float32, jnp.bfloat16, jnp.float16, jnp.int32, jnp.bool_)))


@cache
def is_loaded() -> bool:
    library = kernels.library()
    if library is None:
        return False
    try:
        jax.ffi.register_ffi_target(_TARGET, jax.ffi.pycapsule(library.ulpgate_xla_handler), platform="cpu")  # type: ignore[no-untyped-call]
    except jax.errors.JaxRuntimeError:  # this XLA no longer takes the handler's version of its interface
        return False
    return True


def takes(x: Array) -> bool:
    """An array on a mesh is left to the formulas, which XLA can split along any axis."""
    return x.dtype in _FORMATS and x.size > 0 and x.ndim <= kernels.MOST_AXES and not is_on_mesh(x)


def run(settings: bytes, operands: Operands, upstream: Array | None, result: jax.ShapeDtypeStruct) -> Array:
    """The value, or with `upstream` the logits' gradient."""
    arrays = [np.empty(0, np.float32) if x is None else x for x in (*operands, upstream)]
    return jax.ffi.ffi_call(_TARGET, result)(np.frombuffer(settings, np.uint8), *arrays)
