"""Keeps a Function's derivatives in a graph that records only its forward pass.

torch.export and make_fx record the operations inside `forward`, and autograd later differentiates those. So they are
given one operator to record instead, which calls the Function again when the graph is run.
"""

from collections.abc import Callable
from typing import Any, cast

import torch
from torch import Tensor
from torch.fx.experimental.proxy_tensor import get_proxy_mode

Call = Callable[..., Tensor]

_LIBRARY: Any = torch.library.Library("ulpgate", "FRAGMENT")  # type: ignore[no-untyped-call]


def drops_derivatives() -> bool:
    """Whether a graph is being recorded that autograd may differentiate operation by operation."""
    if get_proxy_mode() is None or torch.onnx.is_in_onnx_export():  # ONNX has no derivatives, nor our operators
        return False
    # torch.compile's functional stage records the backward pass too, and needs the formulas to fuse them.
    functional = torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.FUNCTIONAL) is not None
    return torch.compiler.is_exporting() or not (functional and torch._guards.CompileContext.try_get())


def records_transforms() -> bool:
    """Whether vmap or grad is being exported. PyTorch cannot record a Function under one, even in part."""
    if not torch._C._are_functorch_transforms_active():
        return False
    proxy = torch._C._TorchDispatchModeKey.PROXY
    return torch._ops._get_dispatch_mode_pre_dispatch(proxy) is not None  # type: ignore[no-untyped-call]


def register(name: str, schema: str, value: Any, fake: Any, with_derivatives: Any) -> Any:
    """Defines and returns ulpgate::name. Saved programs hold its name and schema, so neither may change."""
    _LIBRARY.define(name + schema)
    operator = getattr(torch.ops.ulpgate, name).default
    _LIBRARY.impl(name, value, "CompositeExplicitAutograd")
    torch.library.register_fake(operator, fake, lib=_LIBRARY)
    # torch.func's transforms must meet a Function before they have unwrapped its tensors.
    for key in ("Autograd", "FuncTorchDynamicLayerFrontMode"):
        _LIBRARY.impl(name, with_derivatives, key)
    return operator


def define(name: str, settings: str, value: Call, with_derivatives: Call) -> Call:
    """Registers an operator, and returns what calls it. All three take any number of tensors and then settings."""
    parameters = ", ".join(filter(None, ["Tensor[] tensors", settings]))

    def kernel(function: Call) -> Call:
        return lambda tensors, *settings: function(*tensors, *settings)

    operator = register(name, f"({parameters}) -> Tensor", kernel(value), kernel(value), kernel(with_derivatives))

    def call(*args: Any) -> Tensor:
        count = sum(isinstance(x, Tensor) for x in args)
        result: Tensor = operator(args[:count], *args[count:])
        return result

    return call


def recorded(function: Call, arguments: dict[str, Any]) -> Tensor:
    """Puts one call into the graph of torch.fx.symbolic_trace, whose proxies have no shape to check."""
    proxy = next(x for x in arguments.values() if isinstance(x, torch.fx.Proxy))
    return cast(Tensor, proxy.tracer.create_proxy("call_function", function, (), dict(arguments)))


def is_symbolic(*arguments: Any) -> bool:
    for x in arguments:  # noqa: SIM110 (a generator is slower, and every call comes here)
        if isinstance(x, torch.fx.Proxy):
            return True
    return False
