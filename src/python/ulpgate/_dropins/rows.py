"""What the shared formulas need of a framework."""

from abc import ABC, abstractmethod
from typing import Any

from .options import Options

Array = Any  # a torch.Tensor or a jax.Array


class Rows(ABC):
    """Arithmetic on rows whose classes lie along `axis`. Results for a row keep that axis."""

    xp: Any  # torch or jax.numpy, for the functions that they spell alike

    def __init__(self, axis: int, kept: Array | None = None) -> None:
        self.axis = axis  # counted from the end
        self.kept = kept  # false at masked classes that a soft cap or smoothing must not bring back

    @abstractmethod
    def column(self, x: Array) -> Array:
        """x, which has one element for each row, with a class axis of length 1."""

    @abstractmethod
    def widen(self, x: Array) -> Array:
        """x in the format of the arithmetic: fp32 or fp64."""

    @abstractmethod
    def constant(self, x: Array) -> Array:
        """x without its derivatives."""

    @abstractmethod
    def sum(self, x: Array) -> Array: ...

    @abstractmethod
    def max(self, x: Array) -> Array:
        """A constant."""

    @abstractmethod
    def normalize(self, x: Array, log: bool) -> Array:
        """Softmax, or its logarithm."""

    @abstractmethod
    def cap(self, z: Array, cap: float) -> Array:
        """`elementary.capped`, with `elementary.capped_slope` for its derivative."""

    @abstractmethod
    def index_loss(self, x: Array, index: Array, ignore_index: int | None) -> Array:
        """-log softmax(x)[index]. An ignored row has any value, and derivatives of 0."""

    @abstractmethod
    def paired_loss(self, name: str, x: Array, target: Array, gap: Array | None, options: Options) -> Array:
        """The loss of labels ('soft') or of a teacher, for logits that are scaled already.

        `gap` is a constant that stands for x - target, up to a shift of each row, where that has lost digits.
        """
