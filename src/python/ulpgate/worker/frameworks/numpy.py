"""NumPy functions, which offer their value alone."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..errors import require
from ..tensor import Tensor
from . import Framework, one_tensor


class Adapter(Framework):
    differentiates = False
    version = f"numpy {np.__version__}"

    def call(self, function: Callable[..., Any], inputs: list[Tensor], upstream: Tensor | None) -> tuple[Tensor, None]:
        if inputs[0].format == "bf16":
            require("ml_dtypes")
        with np.errstate(all="ignore"):
            value = function(*(tensor.array() for tensor in inputs))
        return Tensor.of_array(one_tensor(value, np.ndarray | np.generic | float, None)), None
