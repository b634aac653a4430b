"""Finds the C++ and CUDA kernels, and packs the settings of src/dropins/call.hpp."""

import ctypes
import struct
from collections.abc import Sequence
from functools import cache
from typing import Any

from .._program import prefix
from .options import REDUCTIONS

MOST_AXES = 8

_OPS = (
    "softmax",
    "log_softmax",
    "entropy",
    "index",
    "soft",
    "distillation",
    "kl",
    "reverse_kl",
    "jsd",
    "binary",
    "estimator",
    "softmax_of_value",
)
_SETTINGS = struct.Struct("@BB?qq5d")


@cache
def library(name: str = "dropins/losses") -> ctypes.CDLL | None:
    """None where only the Python source is at hand."""
    try:
        return ctypes.CDLL(str(prefix() / "lib" / "ulpgate" / f"{name}.so"))
    except OSError:
        return None


@cache
def entry_for_gpu(device: int, name: str = "cuda-fixed") -> Any:
    """None if the build has no CUDA kernels, or the driver cannot run them there. Makes the device the current one."""
    module = library(name)
    if module is None:
        return None
    module.ulpgate_probe_gpu.restype = module.ulpgate_run_on_gpu.restype = ctypes.c_char_p
    return None if module.ulpgate_probe_gpu(device) else module.ulpgate_run_on_gpu


def packed_settings(op: str, axis: int, options: Sequence[Any]) -> bytes:
    """`axis` is counted from the end, and `options` has the fields of `Options`."""
    ignore_index, smoothing, temperature, squared, softcap, z_loss, beta, reduction = options
    return _SETTINGS.pack(
        _OPS.index(op),
        REDUCTIONS.index(reduction),
        squared,
        axis,
        -1 if ignore_index is None else ignore_index,
        smoothing,
        temperature,
        softcap or 0,
        z_loss,
        beta,
    )
