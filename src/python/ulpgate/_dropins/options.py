"""The options that are plain numbers or words, and their ranges."""

import math
from numbers import Integral, Real
from typing import Any, NamedTuple

# Those of src/core/call/options.hpp: the ranges in which the functions can be checked.
RANGES = {
    "label_smoothing": (0.0, 1.0),
    "temperature": (1e-3, 1e3),
    "softcap": (1e-2, 1e4),
    "z_loss": (0.0, 100.0),
    "beta": (1e-3, 0.999),
}
REDUCTIONS = ("none", "sum", "mean", "batchmean")

# The abstract classes come last, since they are slow to test for.
_INTEGERS, _NUMBERS = (int, Integral), (float, int, Real)


class Options(NamedTuple):
    ignore_index: int | None
    label_smoothing: float
    temperature: Any  # a float, or in the formulas an array with one for each row
    temperature_squared: bool
    softcap: float | None
    z_loss: float
    beta: float
    reduction: str

    @property
    def has_temperature_array(self) -> bool:
        return hasattr(self.temperature, "shape")

    @property
    def cools(self) -> bool:
        return self.has_temperature_array or self.temperature != 1

    @property
    def scales(self) -> bool:
        return self.cools or self.softcap is not None


def checked(
    *,
    ignore_index: int | None = None,
    label_smoothing: float = 0.0,
    temperature: float = 1.0,
    temperature_squared: bool = False,
    softcap: float | None = None,
    z_loss: float = 0.0,
    beta: float = 0.5,
    reduction: str = "none",
) -> Options:
    """Raises TypeError or ValueError for an option that is none of its values. A `softcap` of 0 is no cap."""
    if ignore_index is not None and not isinstance(ignore_index, _INTEGERS):
        raise TypeError(f"ignore_index must be an integer, not {type(ignore_index).__name__}")
    if temperature_squared not in (False, True):
        raise ValueError(f"temperature_squared must be True or False, not {temperature_squared!r}")
    if reduction not in REDUCTIONS:
        raise ValueError(f"reduction must be 'none', 'sum', 'mean' or 'batchmean', not {reduction!r}")
    return Options(
        None if ignore_index is None else int(ignore_index),
        _number("label_smoothing", label_smoothing, 0.0),
        _number("temperature", temperature, 1.0),
        bool(temperature_squared),
        None if softcap is None else _number("softcap", softcap, 0.0) or None,
        _number("z_loss", z_loss, 0.0),
        _number("beta", beta, 0.5, 0.0, 1.0),
        reduction,
    )


def _number(name: str, given: Any, *special: float) -> float:
    """A special value need not be in the range. It comes back as a constant, even where a compiler varies `given`."""
    # A tensor would convert too, and silently lose its gradient.
    if not isinstance(given, _NUMBERS):
        raise TypeError(f"{name} must be a Python number, not {type(given).__name__}")
    for number in special:
        if given == number:
            return number
    number, (lowest, highest) = float(given), RANGES[name]
    if not lowest <= number <= highest:
        ends = ", or 0 or 1" if name == "beta" else ""
        raise ValueError(f"{name} must be from {lowest:g} to {highest:g}{ends}, not {number:g}")
    return number


def require_fit_for_target(options: Options, is_index: bool) -> None:
    if is_index and options.temperature_squared:
        raise ValueError("temperature_squared applies to probabilities and teachers, not to class indices")
    if not is_index and options.ignore_index is not None and options.ignore_index >= 0:
        raise ValueError("ignore_index applies to class indices, not to probabilities")


def checked_temperatures(xp: Any, temperature: Any, has_values: bool) -> Any:
    """Raises ValueError for one out of range. Where the values cannot be read, it makes that row NaN instead."""
    lowest, highest = RANGES["temperature"]
    is_in_range = (temperature >= lowest) & (temperature <= highest)
    if has_values and not is_in_range.all():
        raise ValueError(f"every temperature must be from {lowest:g} to {highest:g}")
    return temperature if has_values else xp.where(is_in_range, temperature, math.nan)
