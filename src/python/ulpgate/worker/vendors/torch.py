"""PyTorch. A teacher's logits go through softmax first, as in the examples of its losses."""

from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

softmax = partial(functional.softmax, dim=-1)
log_softmax = partial(functional.log_softmax, dim=-1)
logsumexp = partial(torch.logsumexp, dim=-1)
cross_entropy = soft_cross_entropy = partial(functional.cross_entropy, reduction="none")


def distillation(student: Tensor, teacher: Tensor) -> Tensor:
    return soft_cross_entropy(student, softmax(teacher))


def kl_divergence(student: Tensor, teacher: Tensor) -> Tensor:
    return functional.kl_div(log_softmax(student), softmax(teacher), reduction="none").sum(-1)
