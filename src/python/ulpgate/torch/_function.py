"""What a custom autograd Function needs to work under vmap, nested forward mode, torch.compile and tracers."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, TypeVar

import torch
from torch import Tensor
from torch.autograd import forward_ad

from ._tracing import Call, define, drops_derivatives, records_transforms

_F = TypeVar("_F", bound=Callable[..., Any])
_R = TypeVar("_R", bound="type[RowFunction]")


class RowFunction(torch.autograd.Function):
    """A Function that treats rows alike. It takes tensors and then plain settings, and counts axes from the end."""

    operator: ClassVar[Call]  # set by `recorded_as`

    @classmethod
    def call(cls, *args: Any) -> Tensor:
        """`apply`, in a form that every tracer takes."""
        result: Tensor = cls.operator(*args) if records_transforms() else cls.apply(*args)
        return result

    @classmethod
    def vmap(cls, info: Any, in_dims: tuple[int | None, ...], *args: Any) -> tuple[Tensor, int]:
        """A batch is just more rows. The generated rule would give `jvp_scope` tensors that it cannot unpack."""

        def batch_first(x: Any, dim: int | None) -> Any:
            if not isinstance(x, Tensor):
                return x
            return x.expand(info.batch_size, *x.shape) if dim is None else x.movedim(dim, 0)

        return cls.call(*map(batch_first, args, in_dims)), 0


def recorded_as(operator: str, settings: str) -> Callable[[_R], _R]:
    """Names the operator that stands for a Function in an exported graph, and gives the schema of its settings."""

    def decorate(function: _R) -> _R:
        compute: Call = function.forward
        function.operator = define(operator, settings, compute, function.apply)

        def forward(*args: Any) -> Tensor:
            if not drops_derivatives():
                return compute(*args)
            with torch._C._AutoDispatchBelowAutograd():
                return function.operator(*args)

        function.forward = staticmethod(forward)  # type: ignore[method-assign]
        return function

    return decorate


@contextmanager
def jvp_scope(ctx: Any) -> Iterator[list[Tensor]]:
    """Yields the saved tensors for a jvp that an outer forward pass can differentiate.

    PyTorch turns forward mode off inside a jvp, which would make jacfwd(jacfwd(f)) silently 0.
    """
    with forward_ad._set_fwd_grad_enabled(True):
        # 0 is the only level. A compiled graph enters it without telling forward_ad, whose default is then none.
        yield [forward_ad.unpack_dual(x, level=0).primal for x in ctx.saved_tensors]  # type: ignore[no-untyped-call]


def in_graph(function: _F) -> _F:
    """Hides `function` from Dynamo, which refuses a jvp. The next stage traces it in full."""
    torch.compiler.allow_in_graph(function)  # type: ignore[no-untyped-call]
    return function
