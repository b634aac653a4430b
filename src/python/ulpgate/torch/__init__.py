"""Drop-in softmax and cross-entropy functions for PyTorch that keep small values and gradients.

Logits are soft-capped to softcap * tanh(z / softcap) and then divided by the temperature, a teacher's too.
`temperature_squared` multiplies a loss by the temperature's square. A row whose `mask` is false is ignored. 'mean' is
over the rows that are not ignored, and 'batchmean' over all rows.
Formats up to fp32 are computed in fp32 and rounded once. See docs/drop-ins.md.
"""

from ._functions import (
    binary_cross_entropy_with_logits,
    causal_lm_loss,
    cross_entropy,
    distillation,
    entropy,
    jsd,
    kl_divergence,
    kl_estimator,
    linear_cross_entropy,
    log_softmax,
    reverse_kl,
    softmax,
    token_log_probability,
)
from ._modules import (
    BCEWithLogitsLoss,
    CrossEntropyLoss,
    DistillationLoss,
    JSDLoss,
    KLDivergenceLoss,
    LinearCrossEntropyLoss,
    LogSoftmax,
    ReverseKLLoss,
    Softmax,
)

# The op's own name. It takes logits, where PyTorch's function of this name takes probabilities.
binary_cross_entropy = binary_cross_entropy_with_logits

__all__ = [
    "BCEWithLogitsLoss",
    "CrossEntropyLoss",
    "DistillationLoss",
    "JSDLoss",
    "KLDivergenceLoss",
    "LinearCrossEntropyLoss",
    "LogSoftmax",
    "ReverseKLLoss",
    "Softmax",
    "binary_cross_entropy",
    "binary_cross_entropy_with_logits",
    "causal_lm_loss",
    "cross_entropy",
    "distillation",
    "entropy",
    "jsd",
    "kl_divergence",
    "kl_estimator",
    "linear_cross_entropy",
    "log_softmax",
    "reverse_kl",
    "softmax",
    "token_log_probability",
]
