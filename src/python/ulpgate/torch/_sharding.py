"""Lets the formulas work on DTensors, whose classes may be split over ranks. Only numbers for a row are exchanged.

torch.distributed is imported only once a DTensor is met, since a build of PyTorch may lack it.
"""

from collections.abc import Sequence
from typing import Any

from torch import Tensor


def is_sharded(x: Any) -> bool:
    return hasattr(x, "device_mesh")


def settled(x: Tensor) -> Tensor:
    """With the ranks' partial sums or maxima combined. Left to itself, DTensor might move the logits instead."""
    if not is_sharded(x):
        return x
    from torch.distributed.tensor import DTensor, Replicate

    assert isinstance(x, DTensor)
    return x.redistribute(placements=[Replicate() if own.is_partial() else own for own in x.placements])


def on_one_mesh(tensors: Sequence[Any]) -> Sequence[Any]:
    """Beside a DTensor, a plain tensor is taken to be the same on every rank, as loss_parallel takes it."""
    sharded = next(filter(is_sharded, tensors), None)
    if sharded is None:
        return tensors
    from torch.distributed.tensor import DTensor

    return [
        x if x is None else settled(x) if is_sharded(x) else DTensor.from_local(x, sharded.device_mesh) for x in tensors
    ]


def split_like(logits: Any, classes: Tensor, dim: int) -> Tensor:
    """`classes` lies along `dim`. Each rank keeps the part that it has of the logits."""
    if not is_sharded(logits):
        return classes
    from torch.distributed.tensor import DTensor, Replicate

    placements = [own if own.is_shard(dim % logits.ndim) else Replicate() for own in logits.placements]
    return DTensor.from_local(classes, logits.device_mesh).redistribute(placements=placements)
