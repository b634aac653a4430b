"""PyTorch functions whose CUDA extensions run on the emulation."""

import contextlib
from collections.abc import Iterator

import torch

from ..._errors import Unsupported
from ..emulation import MOST_ROWS, Emulation
from ..errors import UnavailableError
from ..tensor import Tensor
from . import Call
from .torch import Adapter as PlainAdapter
from .torch import memory_of


class Adapter(PlainAdapter):
    def __init__(self, emulation: Emulation) -> None:
        super().__init__("cpu")
        self.most_rows, self.is_emulated = MOST_ROWS, True
        self.layouts = tuple(x for x in self.layouts if x != "stray_targets")  # as on a GPU
        self._emulation = emulation
        self._declared: list[int] = []
        self._in_trial = False

    @contextlib.contextmanager
    def trial(self) -> Iterator[None]:
        self._in_trial = True
        try:
            yield
        finally:
            self._in_trial = False
        self._emulation.require_builds()

    def call(self, call: Call) -> tuple[Tensor, Tensor | None]:
        with self._watched():
            return super().call(call)

    def call_on_matrices(self, call: Call) -> tuple[list[Tensor], list[Tensor]]:
        with self._watched():
            return super().call_on_matrices(call)

    @contextlib.contextmanager
    def _watched(self) -> Iterator[None]:
        """A kernel's fault comes before whatever the function makes of its results."""
        try:
            yield
        finally:
            while self._declared:
                self._emulation.forget(self._declared.pop())
            self._raise_fault()
        # It may have kept to PyTorch's own function, which must not pass for the kernel.
        if self._in_trial and not self._emulation.has_launched():
            raise Unsupported("it launches no kernel from load_inline or load, so there is nothing to emulate")

    def _raise_fault(self) -> None:
        self._emulation.require_builds()
        fault = self._emulation.take_fault()
        if fault and not self._in_trial:
            raise fault
        # A trial only asks what the function takes. Its faults are the check's to find.
        if fault and fault.kind == "unsupported":
            raise UnavailableError(str(fault))

    def _to_torch(self, tensor: Tensor) -> torch.Tensor:
        view = super()._to_torch(tensor)
        if view.numel():
            self._emulation.declare(view.data_ptr(), memory_of(view).nbytes)
            self._declared.append(view.data_ptr())
        return view
