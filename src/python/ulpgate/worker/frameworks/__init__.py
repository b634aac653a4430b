"""How to call a function of each framework. The module of that name has a subclass of Framework, `Adapter`."""

import contextlib
import importlib
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from ..errors import RefusedError, require
from ..tensor import Tensor


@dataclass(frozen=True)
class Call:
    function: Callable[..., Any]
    inputs: list[Tensor]
    upstream: Tensor | None = None  # None stands for ones
    options: dict[str, Any] = field(default_factory=dict)
    backward_twice: bool = False
    differentiates: bool = True
    interleaved: bool = False
    derivative: str = ""  # "teacher" and "second" take the gradient's place, and "forward" the value's
    direction: Tensor | None = None
    leaves: tuple[int | str, ...] = ()  # of a call on matrices: the inputs that get a gradient, by position or keyword
    parts: tuple[int, ...] = ()  # how many classes each rank gets; empty for equal parts
    rank: int = 0  # whose outputs count, of those that every rank has whole

    def other(self) -> "Call":
        """The call that this one is interleaved with: on zeros, and the second argument reversed. Make it first."""
        logits, *rest = self.inputs
        inputs = [
            Tensor(logits.format, np.zeros_like(logits.bits)),
            *(Tensor(x.format, np.flip(x.bits).copy()) for x in rest),
        ]
        return replace(self, inputs=inputs, upstream=None, interleaved=False)

    def keywords(self, convert: Callable[[Tensor], Any]) -> dict[str, Any]:
        return {name: convert(x) if isinstance(x, Tensor) else x for name, x in self.options.items()}

    def arguments(self, convert: Callable[[Tensor], Any]) -> dict[int | str, Any]:
        """By position and by keyword."""
        return {**dict(enumerate(map(convert, self.inputs))), **self.keywords(convert)}  # type: ignore[dict-item]

    def output_and_lse(self, arguments: dict[int | str, Any], kinds: Any) -> list[Any]:
        """Calls a function on matrices. The lse is there only if it returns a pair."""
        keywords = {name: x for name, x in arguments.items() if isinstance(name, str)}
        result = self.function(*(arguments[k] for k in range(len(self.inputs))), **keywords)
        output, *lse = result if isinstance(result, tuple | list) and len(result) == 2 else [result]
        return [one_tensor(output, kinds, self.value_shape()), *(one_tensor(x, kinds, None) for x in lse)]

    def value_shape(self) -> tuple[int, ...] | None:
        return self.upstream.bits.shape if self.upstream else None


class Framework(ABC):
    layouts: tuple[str, ...] = ()  # what it can take beyond a plain call
    differentiates: ClassVar[bool] = True
    compiles_each_shape: ClassVar[bool] = False
    drop_ins: ClassVar[tuple[str, ...]] = ("torch", "jax")  # the modules of ulpgate to recommend
    version: str
    device = "cpu"
    is_emulated = False
    most_rows: int | None = None  # to generate for a call, where each row takes milliseconds

    def __init__(self, device: str) -> None:
        if device != "cpu":
            raise RefusedError(f"only torch and JAX functions can be sent to {device}")

    def prepare(self, function: Any) -> Callable[..., Any]:
        """Makes what the user named ready to be called."""
        prepared: Callable[..., Any] = function() if isinstance(function, type) else function
        return prepared

    def require_format(self, format: str) -> None:  # noqa: B027 - most take every format
        """Raises UnavailableError if the results in this format would not be the function's own."""

    def is_spoilt(self) -> bool:
        """Whether the last exception has left the device unusable until the process is replaced."""
        return False

    def is_compiled(self, function: Callable[..., Any]) -> bool:
        """Whether each new option or stride would take seconds to compile."""
        return False

    def uncompiled(self) -> contextlib.AbstractContextManager[Any]:
        """For calls that only ask what a function takes, and need not pay for a compilation each."""
        return contextlib.nullcontext()

    def trial(self) -> contextlib.AbstractContextManager[Any]:
        """Around the first calls, which learn what a function takes and returns."""
        return contextlib.nullcontext()

    def close(self) -> None:  # noqa: B027 - most leave nothing behind
        """Undoes what the calls have done to the process, which may be the user's own."""

    @abstractmethod
    def call(self, call: Call) -> tuple[Tensor, Tensor | None]:
        """The value, and the first input's gradient if there is one. A derivative that the code cuts off is zero."""

    @abstractmethod
    def call_on_matrices(self, call: Call) -> tuple[list[Tensor], list[Tensor]]:
        """The output with its lse if there is one, and the gradient of each leaf; or none, if the output is cut off."""


def framework_named(name: str, device: str) -> Framework:
    require(name)
    adapter: type[Framework] = importlib.import_module(f"{__name__}.{name}").Adapter
    return adapter(device)


def one_tensor(value: Any, kinds: Any, upstream_shape: tuple[int, ...] | None) -> Any:
    """Passes on a function's result if it is a tensor that the upstream gradient can be reshaped to."""
    if not isinstance(value, kinds):
        advice = ": wrap it in a function that picks one" if isinstance(value, tuple | list | dict) else ""
        raise RefusedError(f"it returns a {type(value).__name__}, not a tensor of its framework{advice}")
    if upstream_shape is not None and math.prod(value.shape) != math.prod(upstream_shape):
        raise RefusedError(f"it returns shape {tuple(value.shape)}, not {upstream_shape}")
    return value
