"""expm1 and tanh to a few roundings. A compiler may expand the framework's own into forms that cancel near 0."""

import math
from typing import Any

from .rows import Array


def _tail(x: Array, spare_terms: int = 0) -> Array:
    """expm1(x) / x - 1 for |x| <= 1/2."""
    # Relative to 1, the first term left out is 2^-8 / 9! < 2^-26, or 2^-14 / 15! < 2^-54.
    degree = (14 if x.dtype.itemsize == 8 else 8) + spare_terms
    tail = x * (1 / math.factorial(degree))
    for k in range(degree - 1, 1, -1):
        tail = x * (tail + 1 / math.factorial(k))
    return tail


def small_expm1(x: Array) -> Array:
    """expm1 for |x| <= 1/2."""
    return x + x * _tail(x)


def small_excess(x: Array, derivatives: int = 0) -> Array:
    """expm1(x) - x for |x| <= 1/2. It is never negative. Each derivative that is to be as exact takes one more term."""
    return x * _tail(x, derivatives)


def expm1(xp: Any, x: Array) -> Array:
    """For x <= 0."""
    small = x > -0.5
    return xp.where(small, small_expm1(xp.where(small, x, 0)), xp.exp(x) - 1)


def capped(xp: Any, z: Array, cap: float) -> Array:
    """cap tanh(z / cap), from |tanh| = -m / (2 + m) for m = expm1(-2 |z| / cap). It is not to be differentiated."""
    x = abs(z) * (-2 / cap)
    small, tail, decay = x > -0.5, _tail(x), xp.exp(x)
    # A small z is a factor of its result, which so survives where z / cap underflows.
    above = xp.where(small, (z + z * tail) * 2, xp.sign(z) * cap * (1 - decay))
    return above / (1 + decay)


def capped_slope(xp: Any, z: Array, cap: float) -> Array:
    """1 - tanh(z / cap)^2, without the subtraction."""
    decay = xp.exp(xp.where(z < 0, z, -z) * (2 / cap))  # abs would have no derivative at 0
    return 4 * decay / ((1 + decay) * (1 + decay))
