"""Arrays on the first GPU, through the driver alone."""

import ctypes as c
import functools
from typing import Any

import numpy as np

_STORAGE = {"fp64": np.float64, "fp32": np.float32, "fp16": np.float16, "int64": np.int64}


def stored(numbers: Any, format: str) -> Any:
    """NumPy has no bf16, so that is the upper half of fp32's bits."""
    if format == "bf16":
        return (np.asarray(numbers, np.float32).view(np.uint32) >> 16).astype(np.uint16)
    return np.asarray(numbers, _STORAGE[format])


def loaded(bits: Any) -> Any:
    return ((bits.astype(np.uint32) << 16).view(np.float32) if bits.dtype == np.uint16 else bits).astype(np.float64)


@functools.cache
def _library() -> Any:
    library = c.CDLL("libcuda.so.1")
    context = c.c_void_p()
    if library.cuInit(0) or library.cuDevicePrimaryCtxRetain(c.byref(context), 0) or library.cuCtxSetCurrent(context):
        raise RuntimeError("there is no GPU")
    return library


def driver(name: str, *arguments: Any) -> None:
    """Python's integers go as 64-bit ones."""
    if status := getattr(_library(), name)(*(c.c_uint64(x) if isinstance(x, int) else x for x in arguments)):
        raise RuntimeError(f"{name} gave CUDA error {status}")


class OnGpu:
    """An allocation of its own, which ends where the numbers do and has `offset` items before them."""

    def __init__(self, bits: Any, offset: int = 0, copies: int = 1) -> None:
        self._model = np.ascontiguousarray(bits)
        self._base = c.c_uint64()
        self.bytes = copies * bits.nbytes
        driver("cuMemAlloc_v2", c.byref(self._base), offset * bits.itemsize + self.bytes)
        self.address = self._base.value + offset * bits.itemsize
        self.write(self._model)
        for copy in range(1, copies):
            driver("cuMemcpyDtoD_v2", self.address + copy * bits.nbytes, self.address, bits.nbytes)
        driver("cuCtxSynchronize")

    def __del__(self) -> None:
        if self._base:
            driver("cuMemFree_v2", self._base)

    def write(self, bits: Any, start: int = 0) -> None:
        driver("cuMemcpyHtoD_v2", self.address + start * bits.itemsize, bits.ctypes.data, bits.nbytes)

    def read(self) -> Any:
        """The last copy."""
        bits = np.empty_like(self._model)
        driver("cuCtxSynchronize")
        driver("cuMemcpyDtoH_v2", bits.ctypes.data, self.address + self.bytes - bits.nbytes, bits.nbytes)
        return bits
