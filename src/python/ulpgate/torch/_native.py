"""Calls the C++ kernels on tensors in the CPU's memory, as they lie there."""

import ctypes
import struct
from collections.abc import Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor

from .._dropins import kernels
from .._dropins.kernels import MOST_AXES

# As in src/dropins/call.hpp and ulpgate/plugin.h. There is one layout for each number of axes.
FORMATS = {
    torch.float64: 1,
    torch.float32: 2,
    torch.bfloat16: 3,
    torch.float16: 4,
    torch.int64: 64,
    torch.int32: 65,
    torch.bool: 66,
}
FLOATING = torch.float32, torch.float64, torch.bfloat16, torch.float16
_SHAPES = [struct.Struct(f"@N{axes}N{8 * (MOST_AXES - axes)}x").pack for axes in range(MOST_AXES + 1)]
_ARRAYS = [struct.Struct(f"@Pq{axes}q{8 * (MOST_AXES - axes)}x").pack for axes in range(MOST_AXES + 1)]
_NO_ARRAY = _ARRAYS[0](0, 0)
_STRAY_TARGET, _OUT_OF_MEMORY = 1, 2


class StrayTargetError(IndexError, RuntimeError):
    """The stock function raises the first, and the formulas the second."""


@cache
def entry() -> Any:
    library = kernels.library()
    if library is None:
        return None
    library.ulpgate_run.restype = ctypes.c_uint8
    return library.ulpgate_run


def packed_call(settings: bytes, tensors: Sequence[Any]) -> bytes:
    """`tensors` are the operands, the upstream gradient, the value and the gradient."""
    shape = tensors[0].shape
    arrays = [_NO_ARRAY if x is None else _ARRAYS[x.ndim](x.data_ptr(), FORMATS[x.dtype], *x.stride()) for x in tensors]
    return b"".join((settings, _SHAPES[len(shape)](len(shape), *shape), *arrays))


def run(settings: bytes, tensors: Sequence[Any]) -> None:
    status = entry()(packed_call(settings, tensors), torch.get_num_threads())
    if status == _STRAY_TARGET:
        raise _stray_target(tensors[1])
    if status == _OUT_OF_MEMORY:
        raise MemoryError(f"no memory for the buffers of logits of shape {tuple(tensors[0].shape)}")


def _stray_target(targets: Tensor) -> StrayTargetError:
    lowest, highest = map(int, targets.aminmax())
    return StrayTargetError(f"a target is out of bounds, and is not ignore_index. They run from {lowest} to {highest}")
