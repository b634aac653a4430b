"""Reverse KL and the Jensen-Shannon divergence, for q = softmax(x) and p = softmax(teacher).

With its masks and shifts held fixed each gradient is an identity in the inputs, so it can be differentiated again.
"""

import math
from abc import ABC, abstractmethod

from .elementary import expm1, small_excess, small_expm1
from .rows import Array, Rows

# The largest gap between student and teacher logits at which q is compared with p through their difference.
NEAR = 0.25


def close_gap(rows: Rows, x: Array, teacher: Array, gap: Array | None) -> tuple[Array, Array]:
    """x - teacher where that is below NEAR and else 0, and the classes that are close, or masked on both sides.

    A NaN is neither. The value comes from `gap` if there is one, and the derivatives never do.
    """
    where = rows.xp.where
    close = abs(x - teacher if gap is None else gap) < NEAR
    difference = where(close & (x > -math.inf) & (teacher > -math.inf), x - teacher, 0)
    if gap is None:
        return difference, close | (x == teacher) & (x == -math.inf)
    return where(close, gap, 0) + (difference - rows.constant(difference)), close


class Divergence(ABC):
    """A function of r = log(q / p).

    In a near row, with delta = x - teacher shifted to 0 at the top class, r = delta - log1p(sum(p expm1(delta))).
    That keeps the relative accuracy of delta, and is below 1/2 in magnitude.
    """

    def __init__(self, rows: Rows, x: Array, teacher: Array, gap: Array | None, beta: float) -> None:
        self.rows, self.xp, self.beta = rows, rows.xp, beta
        where = rows.xp.where
        log_q, log_p = rows.normalize(x, True), rows.normalize(teacher, True)
        self.q, self.p = rows.normalize(x, False), rows.normalize(teacher, False)

        difference, close = close_gap(rows, x, teacher, gap)
        self.near = rows.max(where(close, 0, rows.xp.ones_like(x))) == 0
        delta = difference - rows.max(where(x == rows.max(x), difference, -NEAR))
        self.near_r = delta - rows.xp.log1p(rows.sum(self.p * small_expm1(delta)))
        both_masked = (log_q == -math.inf) & (log_p == -math.inf)
        self.r = where(self.near, self.near_r, where(both_masked, 0, log_q - log_p))

    @abstractmethod
    def value(self) -> Array:
        """The loss of each row."""

    @abstractmethod
    def gradient(self) -> Array:
        """The gradient for x."""

    @abstractmethod
    def target_gradient(self) -> Array:
        """The gradient for the teacher."""

    def _unmasked(self, cost: Array) -> Array:
        """A log-ratio is -inf only at a masked class, which adds nothing."""
        return self.xp.where(cost == -math.inf, 0, cost)

    def _terms(self, q: Array, cost: Array) -> Array:
        """Terms that sum to sum(q cost), for cost = log(q / m) and a distribution m.

        In a near row q expm1(-cost) = m - q is added, whose sum is 0. Then no term is negative, and none cancels.
        """
        return q * self.xp.where(self.near, small_excess(-cost), self._unmasked(cost))

    def _total(self, terms: Array) -> Array:
        total = self.rows.sum(terms)
        return self.xp.where(total < 0, 0, total)

    def _centred(self, q: Array, cost: Array) -> Array:
        """q (cost - sum(q cost)), measured from the cost of the class above 0.6 if there is one."""
        cost = self._unmasked(cost)
        cost = cost - self.rows.sum(self.xp.where(q > 0.6, cost, 0))
        return q * (cost - self.rows.sum(q * cost))


class ReverseKL(Divergence):
    """sum(q r)."""

    def value(self) -> Array:
        # A class that only the teacher masks costs infinity, even where q has underflowed.
        return self._total(self.xp.where(self.r == math.inf, math.inf, self._terms(self.q, self.r)))

    def gradient(self) -> Array:
        return self._centred(self.q, self.r)

    def target_gradient(self) -> Array:
        return self.xp.where(self.near, -self.p * small_expm1(self.near_r), self.p - self.q)


class JensenShannon(Divergence):
    """beta sum(p log(p / m)) + (1 - beta) sum(q log(q / m)), for m = beta p + (1 - beta) q."""

    def value(self) -> Array:
        of_q, of_p = self._over_mixture()
        return self._total((1 - self.beta) * self._terms(self.q, of_q) + self.beta * self._terms(self.p, of_p))

    def gradient(self) -> Array:
        return (1 - self.beta) * self._centred(self.q, self._over_mixture()[0])

    def target_gradient(self) -> Array:
        return self.beta * self._centred(self.p, self._over_mixture()[1])

    def _over_mixture(self) -> tuple[Array, Array]:
        """log(q / m) and log(p / m). With c the weight of the smaller of q and p, m / larger = 1 + c expm1(-|r|)."""
        where, ahead = self.xp.where, self.r >= 0
        drop = where(ahead, -self.r, self.r)
        shortfall = expm1(self.xp, drop)
        larger = -self.xp.log1p(where(ahead, self.beta * shortfall, (1 - self.beta) * shortfall))
        return where(ahead, larger, larger + drop), where(ahead, larger + drop, larger)


DIVERGENCES: dict[str, type[Divergence]] = {"reverse_kl": ReverseKL, "jsd": JensenShannon}
