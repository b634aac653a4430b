"""What softmax is taken of: the logits after the soft cap and then the temperature."""

import math

from .elementary import capped
from .options import Options
from .rows import Array, Rows


class Scaled:
    """x = cap tanh(z / cap) / temperature, less a constant for each row.

    The maximum goes before the division, so that an offset of the logits costs no digits.
    """

    def __init__(self, rows: Rows, z: Array, options: Options) -> None:
        self._rows, self._options = rows, options
        self.x, self._offset = z, 0.0
        if options.scales:
            self._z = rows.widen(z)
            self.x = self._capped = self._z if options.softcap is None else rows.cap(self._z, options.softcap)
        if rows.kept is not None:
            self.x = rows.xp.where(rows.kept, self.x, -math.inf)
        if options.cools:
            high = rows.max(self.x)
            self.x, self._offset = self._cooled(self.x - high), high / options.temperature

    def _cooled(self, x: Array) -> Array:
        if not self._options.has_temperature_array:
            return x / self._options.temperature
        # The temperature's gradient would be 0 times inf at a masked class.
        where, masked = self._rows.xp.where, x == -math.inf
        return where(masked, -math.inf, where(masked, 0, x) / self._options.temperature)

    def log_sum(self) -> Array:
        """logsumexp, with the top class's 1 taken out of the sum before the small terms are added."""
        rows, xp = self._rows, self._rows.xp
        high = rows.max(self.x)
        exp = xp.exp(self.x - high)
        top = xp.floor(rows.constant(exp))
        return (self._offset + high) + xp.log1p(rows.sum(exp - top) + (rows.sum(top) - 1))

    def gap_to(self, other: "Scaled") -> Array | None:
        """A constant x - other.x, from the gap between the logits. None if the subtraction is as good."""
        if not self._options.scales:
            return None
        rows, cap = self._rows, self._options.softcap
        z, y = rows.constant(self._z), rows.constant(other._z)
        gap = rows.xp.where(z == y, 0, z - y)
        if cap is not None:
            # tanh a - tanh b = tanh(a - b) (1 - tanh a tanh b)
            product = (rows.constant(self._capped) / cap) * (rows.constant(other._capped) / cap)
            gap = capped(rows.xp, gap, cap) * (1 - product)
        gap = gap / self._options.temperature
        return rows.constant(gap) if self._options.has_temperature_array else gap
