"""Decides whether a call gets the kernels, and gets derivatives from the formulas where the kernels have none."""

from collections.abc import Callable, Sequence
from enum import Enum
from typing import Any

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor
from torch.autograd import forward_ad

from .._dropins.kernels import MOST_AXES
from . import _gpu, _native
from ._native import FORMATS

_PLAIN, _TRACED = (Tensor, torch.nn.Parameter), (FakeTensor, FunctionalTensor)
_PRE_DISPATCH = torch._C.DispatchKey.PreDispatch


class Route(Enum):
    DIRECT = "the kernels, without the dispatcher, whose cost would show on a small batch"
    OPERATOR = "the kernels as an operator, for whatever is watching or recording"
    FORMULAS = "PyTorch's own operations"


def route_of(tensors: Sequence[Any], settings: Sequence[Any], needs_kernels: bool = True) -> Route:
    if torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0 or torch._C._get_tracing_state():
        return Route.FORMULAS
    is_plain = not (
        torch._C._len_torch_dispatch_stack() or torch._C._dispatch_tls_is_dispatch_key_included(_PRE_DISPATCH)
    )
    device = None
    for x in tensors:
        if x is None:
            continue
        device = device or x.device
        if needs_kernels and not (x.device == device and x.dtype in FORMATS and x.ndim <= MOST_AXES and x.numel()):
            return Route.FORMULAS
        if type(x) in _PLAIN and torch._C._has_storage(x):
            is_plain = is_plain and not x.is_neg() and not x._is_zerotensor()
        elif isinstance(x, _TRACED):
            is_plain = False
        else:
            return Route.FORMULAS
    if needs_kernels and not _has_kernels(device):
        return Route.FORMULAS
    if is_plain:
        return Route.DIRECT
    # An operator would be compiled anew for each value of an option that follows a schedule.
    is_scheduled = any(isinstance(x, torch.SymFloat) for x in settings)
    return Route.FORMULAS if is_scheduled or torch.onnx.is_in_onnx_export() else Route.OPERATOR


def _has_kernels(device: Any) -> bool:
    kind = device.type
    return (_native.entry() if kind == "cpu" else _gpu.entry(device.index or 0) if kind == "cuda" else None) is not None


def records_gradients(*tensors: Tensor | None) -> bool:
    return torch.is_grad_enabled() and any(x is not None and x.requires_grad for x in tensors)


def below_autograd(operator: Callable[..., Any], *args: Any) -> Any:
    with torch._C._AutoDispatchBelowAutograd():
        return operator(*args)


def pulled_back(
    formulas: Callable[..., Tensor], tensors: Sequence[Any], needs: Sequence[bool], upstream: Tensor
) -> list[Tensor | None]:
    """The gradients that are needed. They can be differentiated again if gradients are being recorded."""
    goes_further = torch.is_grad_enabled()
    with torch.enable_grad():
        # Aliases, so that the tensors' hooks do not run twice.
        aliases = [_alias(x) if needed else x for x, needed in zip(tensors, needs, strict=True)]
        leaves = [x for x, needed in zip(aliases, needs, strict=True) if needed]
        found = torch.autograd.grad(formulas(*aliases), leaves, upstream, create_graph=goes_further)
    gradients = iter(found)
    return [next(gradients) if needed else None for needed in needs]


def _alias(x: Tensor) -> Tensor:
    return x.view_as(x) if x.requires_grad else x.detach().requires_grad_()


def has_values(x: Tensor) -> bool:
    """Whether its numbers can be read at once, and no graph would be tied to them."""
    return not torch.compiler.is_compiling() and x.is_cpu and route_of([x], (), needs_kernels=False) is Route.DIRECT
