"""Runs a Python file's CUDA extensions on the emulation. It changes PyTorch for good, so only a worker uses it."""

import ctypes
from pathlib import Path

from ..errors import DeviceFaultError
from . import pretence
from .extensions import Extensions

# As in the program's protocol.hpp.
MOST_ROWS = 65

_INPUT = b"an input"


class _Fault(ctypes.Structure):
    _fields_ = (("kind", ctypes.c_char_p), ("message", ctypes.c_char_p), ("cause", ctypes.c_char_p))


class Emulation:
    def __init__(self, folder: Path) -> None:
        self._runtime = ctypes.CDLL(str(folder / "libulpgate-emulation.so"))
        self._runtime.ulpgate_emulation_take_fault.restype = ctypes.POINTER(_Fault)
        self._extensions = Extensions(folder / "emulated-nvcc")
        allocator = self._extensions.build([folder / "include/emulation/torch_allocator.cpp"], [])
        ctypes.CDLL(str(allocator)).ulpgate_install_allocator()
        self._extensions.install()
        pretence.install(self._knows)

    def require_builds(self) -> None:
        """Code often catches a failed build and goes on with PyTorch's own function, which must not pass for it."""
        if self._extensions.failure:
            raise self._extensions.failure from None

    def has_launched(self) -> bool:
        return bool(self._runtime.ulpgate_emulation_has_launched())

    def declare(self, address: int, size: int) -> None:
        self._runtime.ulpgate_emulation_declare(ctypes.c_void_p(address), ctypes.c_size_t(size), _INPUT, 1)

    def forget(self, address: int) -> None:
        self._runtime.ulpgate_emulation_forget(ctypes.c_void_p(address))

    def take_fault(self) -> DeviceFaultError | None:
        found = self._runtime.ulpgate_emulation_take_fault()
        if not found:
            return None
        fault = found.contents
        return DeviceFaultError(*(x.decode(errors="replace") for x in (fault.message, fault.kind, fault.cause)))

    def _knows(self, address: int) -> bool:
        return bool(self._runtime.ulpgate_emulation_knows(ctypes.c_void_p(address)))
