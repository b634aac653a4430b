"""PyTorch functions, modules and autograd functions."""

import contextlib
import os
import sys
from collections.abc import Callable
from typing import Any

import torch

from ..errors import UnavailableError
from ..tensor import LONG_NAMES, Tensor, format_named
from . import Call, Framework, libdevice, one_tensor

# Past its limit of recompilations torch.compile quietly runs the function eagerly, which is other code.
_COMPILATION_LIMITS = ("recompile_limit", "accumulated_recompile_limit", "cache_size_limit")


class _Activation(torch.autograd.Function):
    """The same memory, as the output of a layer: autograd forbids working in place on a leaf."""

    @staticmethod
    def forward(ctx: Any, leaf: torch.Tensor) -> torch.Tensor:
        return leaf.data

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> torch.Tensor:
        return gradient


class Adapter(Framework):
    drop_ins = ("torch",)
    layouts = ("any_alignment", "any_strides", "backward_twice")
    version = f"torch {torch.__version__}"

    def __init__(self, device: str) -> None:
        self._device = torch.device(device)
        if self._device.type == "cuda":
            if (self._device.index or 0) >= torch.cuda.device_count():
                raise UnavailableError(f"{self.version} finds no device {device}")
            self.device = f"{device} ({torch.cuda.get_device_name(self._device)})"
            torch.zeros(1, device=self._device)  # makes the context, which takes longer than a call may
        self._interprets = "triton" in sys.modules and os.environ.get("TRITON_INTERPRET") == "1"
        if self._interprets:
            self.device, self.most_rows = "cpu (Triton's interpreter)", 7
            libdevice.supply()

    def require_format(self, format: str) -> None:
        if self._interprets and format == "bf16":
            raise UnavailableError("Triton's interpreter truncates to bf16 where a GPU rounds")

    def prepare(self, function: Any) -> Callable[..., Any]:
        if isinstance(function, type) and issubclass(function, torch.autograd.Function):
            function = function.apply
        return super().prepare(function)

    def is_spoilt(self) -> bool:
        try:
            if self._device.type == "cuda":
                torch.cuda.synchronize(self._device)
        except RuntimeError:
            return True
        return False

    def is_compiled(self, function: Callable[..., Any]) -> bool:
        return hasattr(function, "_torchdynamo_orig_callable") or hasattr(function, "_orig_mod")

    def call(self, call: Call) -> tuple[Tensor, Tensor | None]:
        if isinstance(call.function, torch.nn.Module) and self._device.type != "cpu":
            call.function.to(self._device)
        with torch.inference_mode(False), torch.enable_grad(), _every_shape_compiled():
            leaf, *others = map(self._to_torch, call.inputs)
            result = call.function(_Activation.apply(leaf.requires_grad_()), *others, **call.keywords(self._to_torch))
            value = one_tensor(result, torch.Tensor, call.value_shape())
            if not value.requires_grad:
                return _from_torch(value), None
            # A backward pass may reuse the memory of the value, by which time a user would have read it.
            kept = _from_torch(value.detach().clone())
            weights = self._to_torch(call.upstream).reshape(value.shape) if call.upstream else torch.ones_like(value)
            if call.backward_twice:
                torch.autograd.grad(value, leaf, weights, retain_graph=True, materialize_grads=True)
            (gradient,) = torch.autograd.grad(value, leaf, weights, materialize_grads=True)
            return kept, _from_torch(gradient)

    def _to_torch(self, tensor: Tensor) -> torch.Tensor:
        view = torch.from_numpy(tensor.bits).view(getattr(torch, LONG_NAMES[tensor.format]))
        return view if self._device.type == "cpu" else copied_as_it_lies(view, self._device)


def copied_as_it_lies(view: torch.Tensor, device: torch.device) -> torch.Tensor:
    """With the same strides, gaps and misalignment, which Tensor.to would tidy up."""
    lead = view.data_ptr() % 64 // view.element_size()
    extent = 1 + sum((length - 1) * stride for length, stride in zip(view.shape, view.stride(), strict=True))
    memory = torch.empty(lead + extent, dtype=view.dtype, device=device)
    memory[lead:] = view.as_strided((extent,), (1,))
    return memory.as_strided(view.shape, view.stride(), lead)


def _from_torch(tensor: torch.Tensor) -> Tensor:
    format = format_named(str(tensor.dtype).removeprefix("torch."))
    numbers = tensor.detach().cpu().resolve_neg()
    return Tensor(format, (numbers.view(torch.int16) if format == "bf16" else numbers).numpy())


def _every_shape_compiled() -> contextlib.AbstractContextManager[Any]:
    config = sys.modules.get("torch._dynamo.config")
    if config is None:
        return contextlib.nullcontext()
    patch: contextlib.AbstractContextManager[Any] = config.patch(
        {limit: 10_000 for limit in _COMPILATION_LIMITS if hasattr(config, limit)}
    )
    return patch
