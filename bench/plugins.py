"""Calls a plugin through its C interface, on memory that is already in place, so that only the kernel is timed."""

import ctypes as c
from collections.abc import Callable
from typing import Any

from program import BUILD

FORMATS = {"fp64": 1, "fp32": 2, "bf16": 3, "fp16": 4, "int64": 64}
# An address, a format and a shape.
Array = tuple[int, str, tuple[int, ...]]


def _struct(**fields: Any) -> Any:
    return type("Struct", (c.Structure,), {"_fields_": list(fields.items())})


_Tensor = _struct(
    data=c.c_void_p, format=c.c_int32, memory=c.c_int32, rank=c.c_int64, shape=c.POINTER(c.c_int64),
    strides=c.POINTER(c.c_int64),
)  # fmt: skip
_TENSORS = ("logits", "second", "upstream", "value", "gradient")
_Call = _struct(
    size=c.c_size_t, op=c.c_char_p, **dict.fromkeys(_TENSORS, c.POINTER(_Tensor)), option_count=c.c_size_t,
    options=c.c_void_p, stream=c.c_void_p, message=c.POINTER(c.c_char), message_capacity=c.c_size_t,
)  # fmt: skip
_Kernel = _struct(
    size=c.c_size_t, op=c.c_char_p, format=c.c_int32, run=c.CFUNCTYPE(c.c_int32, c.POINTER(_Call), c.c_void_p),
    context=c.c_void_p, flags=c.c_uint64, value_format=c.c_int32, gradient_format=c.c_int32, memory=c.c_int32,
)  # fmt: skip
_Plugin = _struct(size=c.c_size_t, count=c.c_size_t, kernels=c.POINTER(c.POINTER(_Kernel)))


def bind(name: str, op: str, **arrays: Array) -> Callable[[], None] | None:
    """None if the implementation cannot be loaded, or lacks this op or format."""
    try:
        entry = c.CDLL(str(BUILD / "lib" / "ulpgate" / f"{name}.so")).ulpgate_plugin_v1
    except OSError:
        return None
    entry.restype = c.POINTER(_Plugin)
    plugin = entry().contents
    kernels = {(k.contents.op.decode(), k.contents.format): k.contents for k in plugin.kernels[: plugin.count]}
    kernel = kernels.get((op, FORMATS[arrays["logits"][1]]))
    if kernel is None:
        return None
    message = c.create_string_buffer(1024)
    call = _Call(size=c.sizeof(_Call), op=op.encode(), message=message, message_capacity=len(message))
    for key, (address, format, shape) in arrays.items():
        numbers = c.c_int64 * len(shape)
        tensor = _Tensor(address, FORMATS[format], kernel.memory, len(shape), numbers(*shape), numbers(*shape[1:], 1))
        setattr(call, key, c.pointer(tensor))

    def run() -> None:
        if kernel.run(call, kernel.context) != 0:
            raise RuntimeError(f"{name}: {message.value.decode()}")

    return run
