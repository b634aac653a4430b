"""Liger-Kernel's Triton kernels. The cross-entropy writes its gradient over the logits."""

from typing import Any

from liger_kernel.transformers.functional import liger_cross_entropy, liger_softmax

softmax = liger_softmax


def cross_entropy(logits: Any, targets: Any) -> Any:
    return liger_cross_entropy(logits, targets, reduction="none")
