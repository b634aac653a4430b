"""Asserts that the PyTorch drop-ins on DTensors give what they give on whole tensors, and never gather the logits.

Its arguments are its rank of two, and a file at which the ranks meet.
"""

import sys
from functools import partial

import torch
import torch.distributed
from torch.distributed.tensor import DTensor, Shard, distribute_tensor, init_device_mesh
from torch.distributed.tensor.debug import CommDebugMode
from torch.distributed.tensor.parallel import loss_parallel

import ulpgate.torch as fixed

Z, Y = 3 * torch.randn(2, 6, 7, generator=torch.manual_seed(0))
Z[0, 5] += 40  # where the stock gradient is 0
Y[1] = Z[1] + Y[1] / 100
INDEX = torch.tensor([5, 0, -100, 6, 3, 4])
OPTIONS = {"weight": Y[0].exp(), "label_smoothing": 0.1, "z_loss": 0.01, "softcap": 30, "temperature": 0.7}
LOSSES = {
    "index": lambda z, y: fixed.cross_entropy(z, INDEX),
    "options": lambda z, y: fixed.cross_entropy(z, INDEX, **OPTIONS),
    "soft": lambda z, y: fixed.cross_entropy(z, y.exp(), reduction="sum"),
    "log_probability": lambda z, y: fixed.token_log_probability(z, INDEX),
    "kl": partial(fixed.kl_divergence, mask=INDEX > 0, temperature=2),
    "jsd": partial(fixed.jsd, reduction="none"),
    "entropy": lambda z, y: fixed.entropy(z),
    "log_softmax": lambda z, y: fixed.log_softmax(z, 1),
    "estimator": partial(fixed.kl_estimator, reduction="mean"),
}


def step(loss, z, y):
    value = loss(z.requires_grad_(), y)
    return value, *torch.autograd.grad(value, z, torch.ones_like(value))


def assert_agree(name, got, right):
    assert all(isinstance(x, DTensor) for x in got), name
    wholes = [x.full_tensor() for x in got]
    torch.testing.assert_close(wholes, list(right), rtol=1e-3, atol=0, msg=lambda text: f"{name}: {text}")


def main(rank, meeting):
    torch.distributed.init_process_group("gloo", f"file://{meeting}", rank=int(rank), world_size=2)
    mesh = init_device_mesh("cpu", (2,))
    with loss_parallel():
        for name, loss in LOSSES.items():
            for dim in (1, 0):
                parts = [distribute_tensor(x.detach(), mesh, [Shard(dim)]) for x in (Z, Y)]
                with CommDebugMode() as traffic:
                    got = step(loss, *parts)
                assert all("all_reduce" in str(op) for op in traffic.get_comm_counts()), (
                    name,
                    dim,
                    traffic.get_comm_counts(),
                )
                assert_agree(name, got, step(loss, Z, Y))

        def fused(matrix, hidden):
            return fixed.linear_cross_entropy(hidden, matrix, INDEX)

        matrix = Z.detach().T.contiguous()
        assert_agree(
            "fused",
            step(fused, distribute_tensor(matrix, mesh, [Shard(0)]), Y[:, :6] / 9),
            step(fused, matrix, Y[:, :6] / 9),
        )
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main(*sys.argv[1:])
