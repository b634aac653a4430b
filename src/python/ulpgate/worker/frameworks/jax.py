"""JAX functions. They are run under jit, as in training, unless they need their inputs' values to be traced."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp

from ..errors import UnavailableError
from ..tensor import Tensor
from . import Call, Framework, one_tensor

_NEEDS_VALUES = (
    jax.errors.ConcretizationTypeError,
    jax.errors.NonConcreteBooleanIndexError,
    jax.errors.TracerArrayConversionError,
    jax.errors.TracerIntegerConversionError,
)


class Adapter(Framework):
    compiles_each_shape = True
    drop_ins = ("jax",)
    version = f"jax {jax.__version__}"

    def __init__(self, device: str) -> None:
        platform, _, index = device.partition(":")
        try:
            self._device = jax.devices(platform)[int(index or 0)]
        except (RuntimeError, IndexError) as error:
            raise UnavailableError(f"{self.version} finds no device {device}") from error
        if platform != "cpu":
            self.device = f"{device} ({self._device.device_kind})"
        self._steps: dict[object, Callable[..., Any]] = {}

    def call(self, call: Call) -> tuple[Tensor, Tensor | None]:
        function = call.function
        arrays = {name: x.array() for name, x in call.options.items() if isinstance(x, Tensor)}
        constants = {name: x for name, x in call.options.items() if name not in arrays}

        def step(keywords: dict[str, Any], weights: Any, logits: Any, *others: Any) -> tuple[Any, Any]:
            def forward(x: Any) -> Any:
                shape = None if weights is None else weights.shape
                return one_tensor(function(x, *others, **keywords, **constants), jax.Array, shape)

            value, pull_back = jax.vjp(forward, logits)
            return value, pull_back(jnp.ones_like(value) if weights is None else weights.reshape(value.shape))[0]

        key = (id(function), *constants.items())
        if key not in self._steps:
            self._steps[key] = jax.jit(step)
        with _wide_types(call.inputs[0].format == "fp64"), jax.default_device(self._device):
            arguments = jax.device_put([arrays, *(x.array() if x else None for x in (call.upstream, *call.inputs))])
            try:
                value, gradient = self._steps[key](*arguments)
            except _NEEDS_VALUES:
                self._steps[key] = step
                value, gradient = step(*arguments)
            return Tensor.of_array(value), Tensor.of_array(gradient)


@contextlib.contextmanager
def _wide_types(needed: bool) -> Iterator[None]:
    """JAX quietly narrows fp64 unless this is on. For other formats it stays as the user has it."""
    config: Any = jax.config  # its methods have no annotations
    before = config.read("jax_enable_x64")
    config.update("jax_enable_x64", before or needed)
    try:
        yield
    finally:
        config.update("jax_enable_x64", before)
