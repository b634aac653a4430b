"""The ops whose elements stand alone, in fp32 or fp64. No derivative of these formulas cancels either."""

from typing import Any

from .elementary import small_excess
from .rows import Array


def binary_cross_entropy(xp: Any, x: Array, labels: Array, positive_weight: Array | None) -> Array:
    """-positive_weight y log sigmoid(x) - (1 - y) log sigmoid(-x).

    Both logarithms hold log1p(exp(-|x|)), and the one that x is against holds |x| too.
    """
    positive = labels if positive_weight is None else positive_weight * labels
    size, against = xp.where(x > 0, x, -x), xp.where(x > 0, 1 - labels, positive)  # abs would have no derivative at 0
    common = xp.log1p(xp.exp(-size))
    if positive_weight is not None:
        common = common * (positive + (1 - labels))
    return common + against * xp.where((against == 0) & xp.isinf(size), 0, size)


def kl_estimator(xp: Any, own: Array, reference: Array) -> Array:
    """exp(d) - d - 1 for d = reference - own. Below 1/2 even expm1(d) - d cancels, so there it is a series."""
    d = reference - own
    is_small = abs(d) < 0.5
    # Past 1000 exp(d) is infinite, and so must the difference be if d has overflowed too.
    large = (xp.exp(d) - 1) - xp.where(d > 1000, 0, d)
    return xp.where(is_small, small_excess(xp.where(is_small, d, 0), derivatives=2), large)
