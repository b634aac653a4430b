"""PyTorch's attention, held to its flash backend."""

import functools
from typing import Any

from torch.nn.attention import SDPBackend, sdpa_kernel

from ..._errors import Unsupported
from . import torch as plain


@functools.wraps(plain.attention)
def attention(*tensors: Any, **options: Any) -> Any:
    """On a GPU it takes only 16 bits and no mask, among other limits. PyTorch documents that it raises then."""
    try:
        with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
            return plain.attention(*tensors, **options)
    except RuntimeError as error:
        if not str(error).startswith(("No available kernel", "No viable backend")):
            raise
        raise Unsupported("its flash backend does not take such a call") from error
