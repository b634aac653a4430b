"""Makes PyTorch tell the user's code that it has a CUDA device, and that every tensor is there."""

import contextlib
import functools
import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch

_FACTORIES = (
    *("arange", "as_tensor", "asarray", "empty_strided", "eye", "linspace", "randint", "randperm", "tensor"),
    *("normal", "scalar_tensor", "tril_indices", "triu_indices"),
    *(name + like for name in ("empty", "full", "ones", "rand", "randn", "zeros") for like in ("", "_like")),
)
_METHODS = ("to", "new_empty", "new_full", "new_ones", "new_tensor", "new_zeros")
_PROPERTIES = SimpleNamespace(
    name="emulated CUDA",
    major=9,
    minor=0,
    total_memory=80 << 30,
    multi_processor_count=132,
    max_threads_per_multi_processor=2048,
    warp_size=32,
    shared_memory_per_block=48 << 10,
    shared_memory_per_block_optin=227 << 10,
)


class _Idle(contextlib.nullcontext[None]):
    """A stream, an event or a guard. All work is done at once, on one device."""

    cuda_stream = 0

    def __init__(self, *_: Any, **__: Any) -> None:
        super().__init__()

    def synchronize(self, *_: Any, **__: Any) -> None:
        pass

    record = wait = wait_event = wait_stream = synchronize


def install(knows: Callable[[int], bool]) -> None:
    """`knows` tells whether kernels may use an address."""

    def on_device(tensor: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor:
        return tensor if not tensor.numel() or knows(tensor.data_ptr()) else tensor.clone()

    def for_the_cpu(original: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(original)
        def call(*args: Any, **keywords: Any) -> Any:
            args = tuple("cuda" if original.__name__ == "to" and type(x) is int else x for x in args)
            if not any(map(_is_cuda, (*args, *keywords.values()))):
                return original(*args, **keywords)
            made = original(*map(_moved, args), **{name: _moved(x) for name, x in keywords.items()})
            return on_device(made)

        return call

    for owner, names in ((torch, _FACTORIES), (torch.Tensor, _METHODS)):
        for name in names:
            setattr(owner, name, for_the_cpu(getattr(owner, name)))
    torch.Tensor.cuda = on_device  # type: ignore[method-assign, assignment]
    for name, seen in (("is_cuda", True), ("is_cpu", False), ("device", torch.device("cuda", 0))):
        setattr(torch.Tensor, name, property(_for_users(getattr(torch.Tensor, name).__get__, seen)))
    answers = {
        "is_available": True,
        "is_bf16_supported": True,
        "device_count": 1,
        "current_device": 0,
        "get_device_capability": (_PROPERTIES.major, _PROPERTIES.minor),
        "get_device_name": _PROPERTIES.name,
        "get_device_properties": _PROPERTIES,
        **dict.fromkeys(("current_stream", "default_stream", "stream"), _Idle()),
        "empty_cache": None,
        "set_device": None,
        "synchronize": None,
    }
    for name, answer in answers.items():
        setattr(torch.cuda, name, _for_users(getattr(torch.cuda, name), answer))
    for name in ("device", "device_of", "Event", "Stream"):
        setattr(torch.cuda, name, _Idle)
    for name, answer in (("get_device", 0), ("record_stream", None)):
        setattr(torch.Tensor, name, _for_users(getattr(torch.Tensor, name), answer))


def _for_users(original: Callable[..., Any], answer: Any) -> Callable[..., Any]:
    """PyTorch itself and the worker still get the truth."""

    def call(*args: Any, **keywords: Any) -> Any:
        package = sys._getframe(1).f_globals.get("__name__", "").partition(".")[0]
        return original(*args, **keywords) if package in ("torch", "ulpgate") else answer

    return call


def _is_cuda(argument: Any) -> bool:
    return isinstance(argument, str | torch.device) and str(argument).partition(":")[0] == "cuda"


def _moved(argument: Any) -> Any:
    return "cpu" if _is_cuda(argument) else argument
