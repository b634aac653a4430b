"""PyTorch's functions under torch.compile."""

import types
from collections.abc import Callable
from typing import Any

import torch

from . import torch as eager


def __getattr__(op: str) -> Callable[..., Any]:
    function = getattr(eager, op)

    def call(*tensors: torch.Tensor) -> Any:
        return function(*tensors)

    # What was compiled is kept with the code, so each op gets code of its own.
    own = types.FunctionType(call.__code__.replace(co_name=op), globals(), op, closure=call.__closure__)
    return torch.compile(own, fullgraph=True)
