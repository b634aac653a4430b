"""Softmax and log-softmax with derivatives that keep the top class's small entry.

XLA's CPU backend fuses arithmetic into a sum, but writes out a select, or an array that is used twice. So the sums
here avoid masks, and a term that is needed twice is spelled in two ways that round alike.
"""

from functools import cached_property, partial

import jax
import jax.numpy as jnp
from jax import Array, lax

# XLA flushes subnormals. Scaled by this, up to 2^24 flushed terms of a sum lose less than one smallest normal.
# Only a softmax's gradient can take it. Forward mode would flush small terms, and a divergence's costs overflow.
BOOST = 2.0**24


def _rounded(x: Array, logits: Array, otherwise: float) -> Array:
    """x, except at a NaN logit, whose results are NaN anyway.

    If the caller made x by a product, an FMA could take that unrounded in one of its uses, and the top class's terms
    would not cancel. No FMA reaches through a select. XLA drops an optimization_barrier before it fuses.
    """
    return jnp.where(jnp.isnan(logits), otherwise, x)


class Softmax:
    """q = softmax(logits) in fp32 or fp64, and the parts it is made of. Results for a row keep the class axis."""

    def __init__(self, logits: Array, axis: int) -> None:
        self.logits, self.axis = _rounded(logits, logits, jnp.nan), axis
        self.max = lax.stop_gradient(self.logits).max(axis, keepdims=True)
        self.exp = jnp.exp(self.logits - self.max)

    def sum(self, x: Array) -> Array:
        return x.sum(self.axis, keepdims=True)

    @cached_property
    def total(self) -> Array:
        """Below 2 if and only if one class has q > 1/2. That class alone has floor(exp) = 1."""
        return self.sum(self.exp)

    @cached_property
    def q(self) -> Array:
        return self.exp / self.total

    @cached_property
    def log_q(self) -> Array:
        """log q, with the top class's 1 taken out of the sum before the small terms are added."""
        rest = self.sum(self.exp - jnp.floor(self.exp))
        return (self.logits + -self.max) - jnp.where(self.total < 2, jnp.log1p(rest), jnp.log(self.total))

    def pull_back(self, v: Array, boost: float = BOOST) -> Array:
        """q (v - sum(q v)), with one step of refinement.

        The top class's v - mean is exact and as small as the other classes' terms, so the residual recovers what
        rounding the mean lost. The mean is a quotient, which no FMA can merge into just one of its two uses.
        """
        v = _rounded(v, self.logits, 0)
        mean = self.sum(self.exp * v) / self.total
        residual = self.sum(self.exp * ((mean - v) * boost)) / (self.total * boost)
        return self.exp * (((v - mean) + residual) / self.total)

    def log_pull_back(self, v: Array, boost: float = BOOST) -> Array:
        """v - q sum(v), refined likewise. The top class has exp = 1, so an FMA does not change its term."""
        v = _rounded(v, self.logits, 0)
        share = self.sum(v) / self.total
        residual = self.sum(self.exp * (share * -boost) + v * boost) / (self.total * boost)
        return (v - self.exp * share) - self.exp * residual


@partial(jax.custom_jvp, nondiff_argnums=(1, 2, 3))
def normalize(logits: Array, axis: int, log: bool, boost: float = BOOST) -> Array:
    """Softmax, or its logarithm."""
    s = Softmax(logits, axis)
    return s.log_q if log else s.q


@normalize.defjvp
def _normalize_jvp(
    axis: int, log: bool, boost: float, primals: tuple[Array], tangents: tuple[Array]
) -> tuple[Array, Array]:
    # Reverse mode transposes this once more and gets the pull-back as written. custom_vjp would forbid forward mode.
    s = Softmax(*primals, axis)
    (tangent,) = jax.linear_transpose(partial(s.log_pull_back if log else s.pull_back, boost=boost), *primals)(
        *tangents
    )
    return normalize(*primals, axis, log, boost), tangent
