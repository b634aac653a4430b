"""Triton's interpreter has no libdevice: those functions return None, and a sound kernel that calls one raises."""

from typing import Any

import numpy as np

NAMES = ("exp", "exp2", "expm1", "log", "log1p", "log2", "tanh")


def _by_numpy(x: Any, function: Any = None) -> Any:
    return type(x)(type(x.handle)(function(x.handle.data), x.handle.dtype), x.type)


def supply() -> None:
    """Changes the functions themselves, since a kernel's module has imported them by name already."""
    from triton.language.extra import libdevice

    for name in NAMES:
        stub = getattr(libdevice, name)
        stub.__code__, stub.__defaults__ = _by_numpy.__code__, (getattr(np, name),)
