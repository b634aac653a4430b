"""What softmax is taken of: the logits after the soft cap and then the temperature."""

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
        if options.temperature != 1:
            high = rows.max(self.x)
            self.x, self._offset = (self.x - high) / options.temperature, high / options.temperature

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
        return gap / self._options.temperature
