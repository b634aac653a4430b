"""Sound PyTorch styles of the fused loss and of attention, as people write them."""

import math

import torch
import torch.distributed as dist
from torch.nn import functional


def eager_loss(hidden, matrix, targets, bias=None, ignore_index=-100, reduction="none", label_smoothing=0.0):
    logits = functional.linear(hidden, matrix, bias)
    return _cross_entropy(logits, targets, ignore_index, reduction, label_smoothing).to(hidden.dtype)


def _wide(x):
    return x if x is None or x.dtype == torch.float64 else x.float()


def _cross_entropy(logits, targets, ignore_index, reduction, label_smoothing=0.0):
    return functional.cross_entropy(
        _wide(logits), targets, ignore_index=ignore_index, reduction=reduction, label_smoothing=label_smoothing
    )


def upcast_loss(hidden, matrix, targets, bias=None, ignore_index=-100, reduction="none", softcap=None, temperature=1.0):
    logits = functional.linear(_wide(hidden), _wide(matrix), _wide(bias))
    logits = softcap * torch.tanh(logits / softcap) if softcap else logits
    return _cross_entropy(logits / temperature, targets, ignore_index, reduction).to(hidden.dtype)


def loss_by_rows(hidden, matrix, targets, ignore_index=-100):
    wide = _wide(matrix)
    chunks = zip(hidden.split(1000), targets.split(1000), strict=True)
    total = sum(_cross_entropy(_wide(x) @ wide.T, own, ignore_index, "sum") for x, own in chunks)
    return total / (targets != ignore_index).sum().clamp(min=1)


def loss_by_classes(hidden, matrix, targets, z_loss=0.0):
    wide = _wide(hidden)
    lse = torch.stack([torch.logsumexp(wide @ _wide(tile).T, 1) for tile in matrix.split(1000)]).logsumexp(0)
    return (lse - (wide * _wide(matrix)[targets]).sum(1) + (z_loss * lse**2 if z_loss else 0)).to(hidden.dtype)


class _Summed(torch.autograd.Function):
    """Over the ranks, in one of the two passes."""

    @staticmethod
    def forward(ctx, x, in_forward_pass):
        ctx.in_forward_pass = in_forward_pass
        return _all_reduced(x) if in_forward_pass else x.clone()

    @staticmethod
    def backward(ctx, gradient):
        return gradient if ctx.in_forward_pass else _all_reduced(gradient), None


def _all_reduced(x, op=dist.ReduceOp.SUM):
    x = x.detach().clone()
    dist.all_reduce(x, op)
    return x


def split_cross_entropy(logits, targets, class_offset=0):
    wide, own = _wide(logits), targets - class_offset
    gaps = wide - _all_reduced(wide.max(1).values, dist.ReduceOp.MAX)[:, None]
    is_own = (own >= 0) & (own < logits.shape[1])
    at_target = torch.where(is_own, gaps.gather(1, own.clamp(0, logits.shape[1] - 1)[:, None])[:, 0], 0)
    total, at_target = _Summed.apply(torch.stack([gaps.exp().sum(1), at_target]), True)
    return (total.log() - at_target).to(logits.dtype)


def split_loss(hidden, matrix, targets, bias=None, class_offset=0):
    logits = functional.linear(_Summed.apply(_wide(hidden), False), _wide(matrix), _wide(bias))
    return split_cross_entropy(logits, targets, class_offset).to(hidden.dtype)


def eager_attention(query, key, value, attn_mask=None, is_causal=False, scale=None, enable_gqa=False, softcap=None):
    """As a model's own code has it, with every intermediate in the format."""
    key, value = (x.repeat_interleave(query.shape[1] // x.shape[1], 1) for x in (key, value))
    scores = query @ key.mT * (scale or query.shape[3] ** -0.5)
    scores = softcap * torch.tanh(scores / softcap) if softcap else scores
    if attn_mask is not None:
        scores = scores.masked_fill(~attn_mask, -math.inf) if attn_mask.dtype == torch.bool else scores + attn_mask
    if is_causal:
        scores = scores.masked_fill(torch.ones(scores.shape[2:], dtype=torch.bool).triu(1), -math.inf)
    return _wide(scores).softmax(3).to(query.dtype) @ value


def online_attention(query, key, value):
    """Autograd goes through its running maximum too."""
    top, total, output = torch.full((*query.shape[:3], 1), -math.inf), 0, 0
    for keys, values in zip(*(_wide(x).split(max(32, x.shape[2] // 16), 2) for x in (key, value)), strict=True):
        scores = _wide(query) @ keys.mT * query.shape[3] ** -0.5
        before, top = top, torch.maximum(top, scores.max(3, keepdim=True).values)
        weights, decay = (scores - top).exp(), (before - top).exp()
        total, output = total * decay + weights.sum(3, keepdim=True), output * decay + weights @ values
    return (output / total).to(query.dtype)


def attention_by_parts(query, key, value):
    """Each part of the keys has a softmax of its own, and autograd goes through their merging."""
    size = max(64, key.shape[2] // 16)
    parts = (_wide(query) @ _wide(key).mT * query.shape[3] ** -0.5).split(size, 3)
    outputs = [x.softmax(3).to(value.dtype) @ values for x, values in zip(parts, value.split(size, 2), strict=True)]
    shares = torch.stack([x.logsumexp(3, keepdim=True) for x in parts]).softmax(0)
    return (shares * torch.stack(outputs)).sum(0).to(query.dtype)


def attention_with_sinks(query, key, value, sinks=None, scale=None):
    """It scales the query first, has the lengths before the heads, and returns the lse."""
    scores = _wide(torch.einsum("bqhd,bkhd->bhqk", query * (scale or query.shape[3] ** -0.5), key))
    columns = [scores] if sinks is None else [scores, _wide(sinks)[:, None, None].expand(*scores.shape[:3], 1)]
    weights = torch.cat(columns, 3).softmax(3)[..., : key.shape[1]]
    return torch.einsum("bhqk,bkhd->bqhd", weights.to(query.dtype), value), scores.logsumexp(3)


def _flushed(x):
    return torch.where(x.abs() < torch.finfo(x.dtype).tiny, 0, x)


class _ScaledFirst(torch.autograd.Function):
    """softmax(scale x), whose backward pass multiplies the probabilities by the scale first, and flushes that."""

    @staticmethod
    def forward(ctx, x, scale):
        ctx.q, ctx.scale = (x * scale).softmax(3), scale
        return ctx.q.clone()

    @staticmethod
    def backward(ctx, c):
        return _flushed(ctx.q * ctx.scale) * (c - (ctx.q * c).sum(3, keepdim=True)), None


def attention_scaled_first(query, key, value):
    return _ScaledFirst.apply(query @ key.mT, query.shape[3] ** -0.5) @ value


def loss_pulled_first(hidden, matrix, targets, z_loss=0.0):
    """The z-loss's gradient is the flushed product of 2 z_loss and the probabilities, times the lse."""
    logits = hidden @ matrix.T
    lse = logits.detach().logsumexp(1)
    pull = _flushed(2 * z_loss * logits.detach().softmax(1)) * lse[:, None]
    return _cross_entropy(logits, targets, -100, "none") + z_loss * lse**2 + (pull * (logits - logits.detach())).sum(1)
