"""JAX's side of the formulas that it shares with PyTorch."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from .._dropins.divergences import DIVERGENCES, close_gap
from .._dropins.elementary import capped, capped_slope
from .._dropins.options import Options
from .._dropins.rows import Rows
from ._losses import Distillation, IndexCrossEntropy, KLDivergence, SoftCrossEntropy, evaluate
from ._softmax import BOOST, normalize


class JaxRows(Rows):
    xp = jnp

    def __init__(self, axis: int, kept: Array | None = None, boost: float = BOOST) -> None:
        super().__init__(axis, kept)
        self.boost = boost

    def column(self, x: Array) -> Array:
        return jnp.expand_dims(x, self.axis)

    def widen(self, x: Array) -> Array:
        return x.astype(jnp.float64 if x.dtype == jnp.float64 else jnp.float32)

    def constant(self, x: Array) -> Array:
        return lax.stop_gradient(x)

    def sum(self, x: Array) -> Array:
        return x.sum(self.axis, keepdims=True)

    def max(self, x: Array) -> Array:
        return lax.stop_gradient(x).max(self.axis, keepdims=True)

    def normalize(self, x: Array, log: bool) -> Array:
        return normalize(self.widen(x), self.axis, log, self.boost)

    def cap(self, z: Array, cap: float) -> Array:
        return _cap(z, cap)

    def index_loss(self, x: Array, index: Array, ignore_index: int | None) -> Array:
        if ignore_index is not None:
            x = jnp.where(index == ignore_index, 0, x)
        return evaluate(
            lambda x, index, _: IndexCrossEntropy(x, index, self.axis), self.axis, self.widen(x), index, None
        )

    def paired_loss(self, name: str, x: Array, target: Array, gap: Array | None, options: Options) -> Array:
        def build(x: Array, target: Array, gap: Array | None) -> Any:
            if name in DIVERGENCES:
                return DIVERGENCES[name](JaxRows(self.axis, boost=1), x, target, gap, options.beta)
            if name == "soft":
                return SoftCrossEntropy(x, target, self.axis)
            kind = KLDivergence if name == "kl" else Distillation
            return kind(x, target, self.axis, *close_gap(self, x, target, gap))

        return evaluate(build, self.axis, self.widen(x), self.widen(target), gap)


@partial(jax.custom_jvp, nondiff_argnums=(1,))
def _cap(z: Array, cap: float) -> Array:
    result: Array = capped(jnp, z, cap)
    return result


@_cap.defjvp
def _cap_jvp(cap: float, primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    return _cap(*primals, cap), capped_slope(jnp, *primals, cap) * tangents[0]
