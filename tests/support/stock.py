"""Every op with every option, as a PyTorch user would write it in fp64. Only 0 x inf is guarded against."""

import math

import torch
from torch.nn import functional

_WITH_TARGETS = ("cross_entropy", "token_log_probability")


def _weighed(weight, term):
    return weight * torch.where(weight == 0, 0, term)


def _row_losses(op, x, y, beta):
    log_q, log_p = x.log_softmax(-1), y.log_softmax(-1)
    q, p = log_q.exp(), log_p.exp()
    if op == "distillation":
        return -_weighed(p, log_q).sum(-1)
    if op == "kl_divergence":
        return _weighed(p, log_p - log_q).sum(-1)
    if op == "reverse_kl":
        return _weighed(q, log_q - log_p).sum(-1)
    live = (q != 0) | (p != 0)
    log_m = torch.logaddexp(
        torch.where(live, log_p, 0) + math.log(beta), torch.where(live, log_q, 0) + math.log1p(-beta)
    )
    return (beta * _weighed(p, log_p - log_m) + (1 - beta) * _weighed(q, log_q - log_m)).sum(-1)


_OF_ELEMENTS = {
    "binary_cross_entropy": lambda x, y: -y * functional.logsigmoid(x) - (1 - y) * functional.logsigmoid(-x),
    "kl_estimator": lambda x, y: (y - x).exp() - (y - x) - 1,
}


def _divisor(reduction, shape):
    return {"sum": 1, "batchmean": shape[0], "mean": shape.numel()}[reduction]


def loss(
    op,
    logits,
    second=None,
    *,
    ignore_index=-100,
    label_smoothing=0.0,
    weight=None,
    temperature=1.0,
    temperature_squared=False,
    softcap=None,
    z_loss=0.0,
    beta=0.5,
    reduction="none",
):
    def scaled(z):
        z = z.double()
        return (softcap * torch.tanh(z / softcap) if softcap else z) / temperature

    if op in _OF_ELEMENTS:
        losses = _OF_ELEMENTS[op](logits.double(), second.double())
        return losses if reduction == "none" else losses.sum() / _divisor(reduction, losses.shape)
    x = scaled(logits)
    if op.endswith("softmax"):
        return getattr(torch, op)(x, -1)
    weight = torch.ones(x.shape[-1]).double() if weight is None else torch.as_tensor(weight, dtype=torch.float64)
    kept = second != ignore_index if op in _WITH_TARGETS else torch.ones(len(x), dtype=torch.bool)
    mean_divisor = len(x)
    if op == "logsumexp":
        losses = x.logsumexp(-1)
    elif op == "entropy":
        losses = _row_losses("distillation", x, x, beta)
    elif op in _WITH_TARGETS:
        losses = functional.cross_entropy(x, second, weight, None, ignore_index, None, "none", label_smoothing)
        losses = losses if op == "cross_entropy" else -losses
        mean_divisor = weight[second[kept]].sum()
    elif op == "soft_cross_entropy":
        labels = second.double() * (1 - label_smoothing) + label_smoothing / x.shape[-1]
        losses = -_weighed(weight * labels, x.log_softmax(-1)).sum(-1)
    else:
        losses = _row_losses(op, x, scaled(second), beta)
        mean_divisor = len(x) if op == "distillation" else x.numel()
    losses = losses * (temperature**2 if temperature_squared else 1)
    z_losses = z_loss * torch.where(kept, x.logsumexp(-1), 0) ** 2 if z_loss else torch.zeros_like(losses)
    if reduction == "none":
        return losses + z_losses
    if reduction == "mean":
        return losses.sum() / mean_divisor + z_losses.sum() / kept.sum()
    return (losses + z_losses).sum() / (len(x) if reduction == "batchmean" else 1)


def value_and_gradients(function, *args):
    """The value, and the gradient for each floating-point argument. Every format holds the upstream one exactly."""
    leaves = [x.detach().requires_grad_(x.is_floating_point()) for x in args]
    value = function(*leaves)
    upstream = (1.125 - torch.arange(value.numel()) % 11 * 0.25).reshape(value.shape).to(value.dtype)
    return [value.detach(), *torch.autograd.grad(value, [x for x in leaves if x.requires_grad], upstream)]
