"""Calls the CUDA kernels on the current stream. They take packed rows in one format, so other tensors are copied."""

import struct
from collections.abc import Sequence
from functools import cache, reduce
from typing import Any

import torch
from torch import Tensor

from .._dropins import kernels
from .._dropins.losses import ON_ELEMENTS, SOFTMAXES
from ._native import packed_call

_ON_GPU = struct.Struct("@PPi?0P").pack  # as in src/dropins/call.hpp
_MOST_BLOCKS = 4096


@cache
def entry(device: int) -> Any:
    """None if the kernels cannot run there. A tracer may name a device that this machine lacks."""
    if torch.version.cuda is None or device >= torch.cuda.device_count():
        return None
    with torch.cuda.device(device):
        return kernels.entry_for_gpu(device)


def compute(tensors: Sequence[Any], upstream: Tensor | None, result: Tensor, settings: Sequence[Any]) -> None:
    """Writes the value to `result`, or with `upstream` the logits' gradient. `tensors` are the `Operands`."""
    op, dim, _, *options = settings
    logits, second, weight, mask, temperatures, pos_weight = tensors
    is_softmax, is_index = op in SOFTMAXES or op == "softmax_of_value", op == "index"
    of_value = result if upstream is None else upstream
    alike = None if is_index else second, weight, pos_weight, of_value if is_softmax else None
    least = _wider(logits.dtype, torch.float32) if op == "softmax_of_value" else logits.dtype
    dtype = reduce(_wider, (x.dtype for x in alike if x is not None), least)
    wide = _wider(dtype, torch.float32)
    # The axis of the classes and the format, for a tensor like the logits and for one like the value.
    as_logits = dim, dtype
    as_value = as_logits if is_softmax else (-1, dtype if of_value.dtype is dtype else wide)
    operands = (
        _packed(logits, *as_logits),
        second.contiguous() if is_index else _packed(second, *as_logits),
        _packed(weight, -1, dtype),
        _packed(mask, -1, torch.bool),
        _packed(temperatures, -1, wide),
        _packed(pos_weight, -1, dtype),
        _packed(upstream, *as_value),
    )
    axis, format = as_value if upstream is None else as_logits
    result = result if axis == -1 else result.movedim(axis, -1)
    output = (
        result if result.dtype is format and result.is_contiguous() else result.new_empty(result.shape, dtype=format)
    )
    memory = None
    if options[-1] != "none":
        terms = min(logits.numel(), _MOST_BLOCKS) if op in ON_ELEMENTS else logits.numel() // logits.shape[dim]
        memory = logits.new_empty(terms + 2, dtype=torch.float64)
    outputs = (output, None) if upstream is None else (None, output)
    _start(packed_call(kernels.packed_settings(op, -1, options), (*operands, *outputs)), logits.get_device(), memory)
    if output is not result:
        result.copy_(output)


def _wider(a: torch.dtype, b: torch.dtype) -> torch.dtype:
    return a if a is b else torch.float64 if torch.float64 in (a, b) else torch.float32


def _packed(x: Tensor | None, axis: int, dtype: torch.dtype) -> Tensor | None:
    if x is None:
        return None
    x = x if axis == -1 else x.movedim(axis, -1)
    return x.contiguous() if x.dtype is dtype else x.to(dtype, memory_format=torch.contiguous_format)


def _start(call: bytes, device: int, memory: Tensor | None) -> None:
    """PyTorch's allocator hands freed memory only to later work on the same stream, so the copies may go at once."""
    with torch.cuda._DeviceGuard(device):
        on = _ON_GPU(
            torch._C._cuda_getCurrentRawStream(device), 0 if memory is None else memory.data_ptr(), device, True
        )
        error = entry(device)(call, on)
    if error:
        raise RuntimeError(f"CUDA error in ulpgate's kernels: {error.decode()}")
