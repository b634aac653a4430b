"""NumPy functions, which offer their value alone."""

import numpy as np

from ..errors import require
from ..tensor import Tensor
from . import Call, Framework, one_tensor


class Adapter(Framework):
    differentiates = False
    layouts = ("any_alignment", "any_strides")
    version = f"numpy {np.__version__}"

    def call(self, call: Call) -> tuple[Tensor, None]:
        if call.inputs[0].format == "bf16":
            require("ml_dtypes")
        with np.errstate(all="ignore"):
            value = call.function(*map(Tensor.array, call.inputs), **call.keywords(Tensor.array))
        return Tensor.of_array(one_tensor(value, np.ndarray | np.generic | float, None)), None
