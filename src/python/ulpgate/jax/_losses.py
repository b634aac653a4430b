"""The losses' formulas, free of cancellation. q = softmax(z), and results for a row keep the class axis.

With its masks and shifts held fixed each gradient is an identity in the inputs, so JAX can differentiate it again.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property, partial

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_derivatives import SymbolicZero

from .._dropins.divergences import NEAR, Divergence
from .._dropins.elementary import small_expm1
from ._axes import is_on_mesh
from ._softmax import Softmax, normalize


class Loss(ABC):
    def __init__(self, z: Array, target: Array, axis: int) -> None:
        self.s, self.z, self.target, self.axis = Softmax(z, axis), z, target, axis

    @abstractmethod
    def value(self) -> Array:
        """The loss of each row."""

    @abstractmethod
    def gradient(self) -> Array:
        """The gradient for z."""

    def target_gradient(self) -> Array:
        """The gradient for a floating-point target."""
        raise NotImplementedError


class IndexCrossEntropy(Loss):
    """-log q[target]. An index that is not a class gives NaN."""

    def __init__(self, z: Array, target: Array, axis: int) -> None:
        super().__init__(z, target, axis)
        self.valid = (target >= 0) & (target < z.shape[axis])
        self.hot = lax.broadcasted_iota(target.dtype, z.shape, axis % z.ndim) == target
        if is_on_mesh(z):  # JAX refuses a gather along an axis that is explicitly sharded
            self.picked = self.s.sum(jnp.where(self.hot, self.s.logits, 0)) - self.s.max
        else:
            self.picked = jnp.take_along_axis(self.s.logits, target, axis, mode="clip") - self.s.max
        self.picked = jnp.where(self.valid, self.picked, -math.inf)
        self.own, self.exp = jnp.exp(self.picked), jnp.where(self.hot, 0, self.s.exp)
        self.others = self.s.sum(self.exp)

    def value(self) -> Array:
        # A top target makes own - 1 exactly 0, and any other has a loss above log 2.
        rest = self.others + (self.own - 1)
        return jnp.where(self.valid, jnp.log1p(rest) - self.picked, math.nan)

    def gradient(self) -> Array:
        return jnp.where(self.hot, -self.others, self.exp) / (self.own + self.others)


class SoftCrossEntropy(Loss):
    """-sum(p log q) for labels p, with gradient q sum(p) - p."""

    def value(self) -> Array:
        total = self.s.sum(_weigh(self.target, -self.s.log_q))
        return jnp.where(jnp.isnan(self.s.total), math.nan, total)  # labels of 0 may have hidden it

    def gradient(self) -> Array:
        return -self.s.log_pull_back(self.target)

    def target_gradient(self) -> Array:
        return -jnp.where((self.target == 0) & (self.z == -math.inf), 0, normalize(self.z, self.axis, True))


class Distillation(Loss):
    """-sum(p log q) for p = softmax(target), with gradient q - p.

    In a near row, with delta = z - target shifted to 0 at the top class and t = p expm1(delta),
    q = (p + t) / (1 + sum(t)), so q - p = (t - p sum(t)) / (1 + sum(t)) keeps the relative accuracy of delta.
    """

    def __init__(self, z: Array, target: Array, axis: int, difference: Array, close: Array) -> None:
        """The last two are those of `close_gap`."""
        super().__init__(z, target, axis)
        self.teacher = Softmax(target, axis)
        self.p = self.teacher.q
        self.difference, self.close = difference, close

    @cached_property
    def near(self) -> Array:
        """Rows in which every class is close, or masked on both sides. A NaN is neither."""
        return self.s.sum(jnp.where(self.close, 0, jnp.ones_like(self.z))) == 0

    @cached_property
    def delta(self) -> Array:
        """Below 1/2 in magnitude in every row, so the branch not taken stays finite."""
        at_top = jnp.where(self.z == self.s.max, lax.stop_gradient(self.difference), -NEAR)
        return self.difference - at_top.max(self.axis, keepdims=True)

    @cached_property
    def growth(self) -> Array:
        growth: Array = small_expm1(self.delta)
        return growth

    @cached_property
    def moved(self) -> Array:
        """sum(t)."""
        return self.s.sum(self.p * self.growth)

    def cost(self) -> Array:
        """The loss is the mean of this under p."""
        return -normalize(self.z, self.axis, True)

    def value(self) -> Array:
        # A class that only the student masks costs infinity, even where p has underflowed.
        terms = jnp.where(self.z == -math.inf, math.inf, self.p * self.cost())
        total = self.s.sum(jnp.where(self.target == -math.inf, 0, terms))
        # The masks may have hidden a NaN, and rounding may have taken a divergence below 0.
        return jnp.where(jnp.isnan(self.s.total + self.teacher.total), math.nan, jnp.maximum(total, 0))

    def gradient(self) -> Array:
        s = self.s
        top, far = jnp.floor(s.exp), s.q - self.p
        far = jnp.where((top == 1) & (s.total < 2), -s.sum(far * (1 - top)), far)
        return jnp.where(self.near, self.p * (self.growth - self.moved) / (1 + self.moved), far)

    def target_gradient(self) -> Array:
        cost = jnp.where(self.p == 0, 0, self.cost())
        # The costs' total may overflow where their mean does not. Every entry is then far from underflow.
        scale = jnp.where(self.s.sum(self.teacher.exp * cost) > 2.0**100, 2.0**40, 1).astype(cost.dtype)
        return self.teacher.pull_back(cost / scale, boost=1) * scale


class KLDivergence(Distillation):
    """sum(p log(p / q)) for p = softmax(target). In a near row, log(p / q) = log1p(sum(t)) - delta."""

    def cost(self) -> Array:
        far = normalize(self.target, self.axis, True) - normalize(self.z, self.axis, True)
        return jnp.where(self.near, jnp.log1p(self.moved) - self.delta, far)


def _weigh(p: Array, x: Array) -> Array:
    """p x, and 0 where p is 0. XLA reads a subnormal p as 0, yet x may be large: such a p is taken from its bits."""
    info = jnp.finfo(p.dtype)  # type: ignore[no-untyped-call]
    bits = lax.bitcast_convert_type(p, f"int{info.bits}")
    subnormal = (bits > 0) & (bits < 2**info.nmant)
    scaled = jnp.where(subnormal, bits.astype(p.dtype) * info.eps, p)
    return jnp.where(scaled == 0, 0, scaled * x * jnp.where(subnormal, info.smallest_normal, 1))


# Makes a loss of z, the target, and the gap of `Rows.paired_loss`.
Build = Callable[[Array, Array, Array | None], Loss | Divergence]


@partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def evaluate(build: Build, axis: int, z: Array, target: Array, gap: Array | None) -> Array:
    """The loss of each row, for z in fp32 or fp64."""
    return build(z, target, gap).value()


def _evaluate_jvp(
    build: Build, axis: int, primals: tuple[Array, Array, Array | None], tangents: tuple[Array | SymbolicZero, ...]
) -> tuple[Array, Array]:
    loss, value = build(*primals), evaluate(build, axis, *primals)
    result = jnp.zeros_like(value)
    # An argument that is not differentiated is skipped: its gradient may be infinite.
    for gradient, tangent in zip((loss.gradient, loss.target_gradient), tangents[:2], strict=True):
        if not isinstance(tangent, SymbolicZero) and tangent.dtype != jax.dtypes.float0:
            result += (gradient() * tangent).sum(axis, keepdims=True)
    return value, result


evaluate.defjvp(_evaluate_jvp, symbolic_zeros=True)
