"""PyTorch functions, modules and autograd functions."""

import contextlib
import copy
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.autograd import forward_ad

from ..._errors import Unsupported
from ..errors import UnavailableError
from ..tensor import LONG_NAMES, Tensor, format_named
from . import Call, Framework, dynamo, libdevice, one_tensor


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
    version = f"torch {torch.__version__}"

    def __init__(self, device: str) -> None:
        self._device = torch.device(device)
        self._caches = dynamo.Caches()
        self.layouts = (
            "any_alignment",
            "any_strides",
            "backward_twice",
            "no_gradient",
            "interleaved",
            "narrow_targets",
            "no_rows",
        )
        # On a GPU, the assertion that a target is in range ends all work in the process.
        self.layouts += ("stray_targets",) if self._device.type == "cpu" else ()
        if self._device.type == "cuda":
            if (self._device.index or 0) >= torch.cuda.device_count():
                raise UnavailableError(f"{self.version} finds no device {device}")
            self.device = f"{device} ({torch.cuda.get_device_name(self._device)})"
            torch.zeros(1, device=self._device)  # makes the context, which takes longer than a call may
        self._interprets = "triton" in sys.modules and os.environ.get("TRITON_INTERPRET") == "1"
        self._restore_libdevice = libdevice.supply() if self._interprets else lambda: None
        if self._interprets:
            self.device, self.most_rows = "cpu (Triton's interpreter)", 7

    def close(self) -> None:
        self._caches.restore()
        self._restore_libdevice()

    def require_format(self, format: str) -> None:
        if self._interprets and format == "bf16":
            raise UnavailableError("Triton's interpreter truncates to bf16 where a GPU rounds")

    def prepare(self, function: Any) -> Callable[..., Any]:
        if isinstance(function, type) and issubclass(function, torch.autograd.Function):
            function = function.apply
        function = super().prepare(function)
        if isinstance(function, torch.nn.Module) and self._device.type != "cpu":
            function = copy.deepcopy(function).to(self._device)  # the user's own stays where it is
        prepared: Callable[..., Any] = function
        return prepared

    def is_spoilt(self) -> bool:
        try:
            if self._device.type == "cuda":
                torch.cuda.synchronize(self._device)
        except RuntimeError:
            return True
        return False

    def is_compiled(self, function: Callable[..., Any]) -> bool:
        return hasattr(function, "_torchdynamo_orig_callable") or hasattr(function, "_orig_mod")

    def uncompiled(self) -> contextlib.AbstractContextManager[Any]:
        return dynamo.run_eagerly()

    def call(self, call: Call) -> tuple[Tensor, Tensor | None]:
        if call.derivative:
            with torch.inference_mode(False), torch.enable_grad(), dynamo.every_shape_compiled(), _refusal_unwrapped():
                return self._further_derivative(call)
        calls = [call, call.other()] if call.interleaved else [call]
        with torch.inference_mode(False), torch.set_grad_enabled(call.differentiates), dynamo.every_shape_compiled():
            (inputs, value), *others = [self._forward(x) for x in calls]
            # A backward pass may reuse the memory of the value, by which time a user would have read it.
            kept = value.detach().clone() if value.requires_grad else value
            gradient = self._backward(call, inputs[0], value)
            for other_inputs, other_value in others:
                self._backward(calls[1], other_inputs[0], other_value)
        if self._device.type != "cpu":
            # So that the program sees what was done to them.
            for tensor, on_device in zip(call.inputs, inputs, strict=True):
                memory_of(_view_of(tensor)).copy_(memory_of(on_device.detach()))
        return _from_torch(kept), None if gradient is None else _from_torch(gradient)

    def call_on_matrices(self, call: Call) -> tuple[list[Tensor], list[Tensor]]:
        def forward(call: Call) -> tuple[dict[int | str, Any], list[torch.Tensor]]:
            arguments = call.arguments(self._to_torch)
            activations = {name: _Activation.apply(arguments[name].requires_grad_()) for name in call.leaves}
            return arguments, call.output_and_lse(arguments | activations, torch.Tensor)

        def backward(call: Call, arguments: dict[int | str, Any], output: torch.Tensor) -> tuple[torch.Tensor, ...]:
            if not call.leaves or not output.requires_grad:
                return ()
            leaves = [arguments[name] for name in call.leaves]
            weights = self._to_torch(call.upstream).reshape(output.shape) if call.upstream else torch.ones_like(output)
            if call.backward_twice:
                torch.autograd.grad(output, leaves, weights, retain_graph=True, materialize_grads=True)
            return torch.autograd.grad(output, leaves, weights, materialize_grads=True)

        calls = [call, call.other()] if call.interleaved else [call]
        with (
            torch.inference_mode(False),
            torch.set_grad_enabled(bool(call.leaves)),
            dynamo.every_shape_compiled(),
            _refusal_unwrapped(),
        ):
            passes = list(map(forward, calls))
            arguments, values = passes[0]
            kept = [x.detach().clone() for x in values]
            gradients, *_ = [
                backward(x, inputs, outputs[0]) for x, (inputs, outputs) in zip(calls, passes, strict=True)
            ]
        for k, tensor in enumerate(call.inputs if self._device.type != "cpu" else []):
            memory_of(_view_of(tensor)).copy_(memory_of(arguments[k].detach()))
        return list(map(_from_torch, kept)), list(map(_from_torch, gradients))

    def _further_derivative(self, call: Call) -> tuple[Tensor, Tensor | None]:
        leaves = [self._to_torch(x) for x in call.inputs]

        def forward(*inputs: torch.Tensor) -> torch.Tensor:
            value: torch.Tensor = one_tensor(
                call.function(*inputs, **call.keywords(self._to_torch)), torch.Tensor, call.value_shape()
            )
            return value

        if call.direction and not call.upstream:
            with forward_ad.dual_level():
                value, tangent = forward_ad.unpack_dual(  # type: ignore[no-untyped-call]
                    forward(forward_ad.make_dual(leaves[0], self._to_torch(call.direction)), *leaves[1:])  # type: ignore[no-untyped-call]
                )
                return _from_torch(torch.zeros_like(value) if tangent is None else tangent), None
        moving = leaves[: 1 if call.direction else 2]
        value = forward(*(_Activation.apply(x.requires_grad_()) for x in moving), *leaves[len(moving) :])
        kept = _from_torch(value.detach().clone())
        weights = self._to_torch(call.upstream).reshape(value.shape) if call.upstream else torch.ones_like(value)
        if not call.direction:
            return kept, _from_torch(_gradient(value, leaves[1], weights))
        # A backward pass that is marked once_differentiable says so only if its own input needs a gradient.
        gradient = _gradient(value, leaves[0], weights.requires_grad_(), create_graph=True)
        if _is_once_differentiable(gradient):
            raise Unsupported("its backward pass is marked once_differentiable")
        return kept, _from_torch(_gradient(gradient, leaves[0], self._to_torch(call.direction)))

    def _forward(self, call: Call) -> tuple[list[torch.Tensor], torch.Tensor]:
        leaf, *others = inputs = [self._to_torch(x) for x in call.inputs]
        logits = _Activation.apply(leaf.requires_grad_()) if call.differentiates else leaf
        with _refusal_unwrapped():
            result = call.function(logits, *others, **call.keywords(self._to_torch))
        return inputs, one_tensor(result, torch.Tensor, call.value_shape())

    def _backward(self, call: Call, leaf: torch.Tensor, value: torch.Tensor) -> torch.Tensor | None:
        if not call.differentiates or not value.requires_grad:
            return None
        weights = self._to_torch(call.upstream).reshape(value.shape) if call.upstream else torch.ones_like(value)
        if call.backward_twice:
            torch.autograd.grad(value, leaf, weights, retain_graph=True, materialize_grads=True)
        with _refusal_unwrapped():
            return torch.autograd.grad(value, leaf, weights, materialize_grads=True)[0]

    def _to_torch(self, tensor: Tensor) -> torch.Tensor:
        view = _view_of(tensor)
        return view if self._device.type == "cpu" else copied_as_it_lies(view, self._device)


def _gradient(
    output: torch.Tensor, leaf: torch.Tensor, weights: torch.Tensor, create_graph: bool = False
) -> torch.Tensor:
    if not output.requires_grad:
        return torch.zeros_like(leaf)
    return torch.autograd.grad(output, leaf, weights, create_graph=create_graph, materialize_grads=True)[0]


def _is_once_differentiable(gradient: torch.Tensor) -> bool:
    """Its graph then holds a node that raises, but on no path to the logits."""
    nodes: list[Any] = [gradient.grad_fn] if gradient.grad_fn else []
    seen = set(nodes)
    for node in nodes:
        fresh = {x for x, _ in node.next_functions if x is not None} - seen
        seen |= fresh
        nodes += fresh
    return any(node.name() == "torch::autograd::Error" for node in nodes)


@contextlib.contextmanager
def _refusal_unwrapped() -> Iterator[None]:
    """Triton's interpreter wraps whatever a kernel raises."""
    try:
        yield
    except Exception as error:
        cause: BaseException | None = error
        while cause is not None and type(cause).__name__ == "InterpreterError":
            cause = cause.__cause__
        if cause is not error and isinstance(cause, Unsupported):
            raise cause from None
        raise


def _view_of(tensor: Tensor) -> torch.Tensor:
    return torch.from_numpy(tensor.bits).view(getattr(torch, LONG_NAMES[tensor.format]))


def memory_of(view: torch.Tensor) -> torch.Tensor:
    """All from its first element to its last."""
    last = sum((length - 1) * stride for length, stride in zip(view.shape, view.stride(), strict=True))
    return view.as_strided((last + 1 if view.numel() else 0,), (1,))


def copied_as_it_lies(view: torch.Tensor, device: torch.device) -> torch.Tensor:
    """With the same strides, gaps and misalignment, which Tensor.to would tidy up."""
    lead = view.data_ptr() % 64 // view.element_size()
    source = memory_of(view)
    memory = torch.empty(lead + len(source), dtype=view.dtype, device=device)
    memory[lead:].copy_(source, non_blocking=True)  # each wait may give the GPU to another process
    return memory.as_strided(view.shape, view.stride(), lead)


def _from_torch(tensor: torch.Tensor) -> Tensor:
    format = format_named(str(tensor.dtype).removeprefix("torch."))
    numbers = tensor.detach().cpu().resolve_neg()
    return Tensor(format, (numbers.view(torch.int16) if format == "bf16" else numbers).numpy())
