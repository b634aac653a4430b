"""Liger-Kernel's Triton kernels. The cross-entropy writes its gradient over the logits."""

from typing import Any

from liger_kernel.transformers.functional import liger_cross_entropy, liger_softmax

softmax = liger_softmax


def cross_entropy(
    logits: Any,
    targets: Any,
    weight: Any = None,
    ignore_index: int = -100,
    reduction: str = "none",
    label_smoothing: float = 0.0,
    z_loss: float = 0.0,
    softcap: float | None = None,
) -> Any:
    options = {"label_smoothing": label_smoothing, "lse_square_scale": z_loss, "softcap": softcap}
    return liger_cross_entropy(logits, targets, weight, ignore_index=ignore_index, reduction=reduction, **options)
