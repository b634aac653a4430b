"""PyTorch's functions under torch.compile."""

import types
from collections.abc import Callable
from typing import Any, cast

import torch

from ..keywords import parameters_of
from . import torch as eager


def __getattr__(op: str) -> Callable[..., Any]:
    function = getattr(eager, op)

    def call(*tensors: torch.Tensor, **options: Any) -> Any:
        return function(*tensors, **options)

    # What was compiled is kept with the code, so each op gets code of its own.
    own = types.FunctionType(call.__code__.replace(co_name=op), globals(), op, closure=call.__closure__)
    compiled: Any = torch.compile(own, fullgraph=True)
    compiled.__signature__ = parameters_of(function)
    return cast(Callable[..., Any], compiled)
