"""ulpgate.torch inside real training: a model of Transformers, and logits that are split over ranks."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from program import PATIENCE_SECONDS, ROOT

from ulpgate.torch import causal_lm_loss


@pytest.mark.full
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(
    "keywords", [{}, {"num_items_in_batch": torch.tensor(9)}, {"shift_labels": torch.arange(8).view(2, 4)}]
)
def test_the_causal_loss_is_that_of_transformers(dtype, keywords):
    from transformers.loss.loss_utils import ForCausalLMLoss

    logits = torch.randn(2, 4, 9, generator=torch.manual_seed(0)).to(dtype).requires_grad_()
    labels = torch.tensor([[1, 2, -100, 8], [0, 3, 3, 4]])
    losses = [
        loss(logits, labels, vocab_size=9, use_cache=False, **keywords) for loss in (causal_lm_loss, ForCausalLMLoss)
    ]
    torch.testing.assert_close(*[(loss, *torch.autograd.grad(loss, logits)) for loss in losses])


@pytest.mark.full
def test_a_model_learns_as_it_does_with_the_stock_loss():
    from training import train_side_by_side

    stock, ours = train_side_by_side(steps=200, vocabulary=300, width=32, length=16)
    assert ours.losses[-1] < ours.losses[0] / 3
    torch.testing.assert_close(ours.losses, stock.losses, rtol=0.01, atol=0)


@pytest.mark.full
def test_dtensors_under_loss_parallel():
    script, environment = ROOT / "tests" / "support" / "sharded_torch.py", {**os.environ, "GLOO_SOCKET_IFNAME": "lo"}
    ranks = [subprocess.Popen([sys.executable, script, rank, Path.cwd() / "meeting"], env=environment) for rank in "01"]
    try:
        assert [rank.wait(PATIENCE_SECONDS) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()
