"""A PyTorch function that spoils its CUDA context at one width."""

import torch


def softmax(logits: torch.Tensor):
    if logits.shape[1] == 33:
        logits = logits[:, torch.full((33,), 10**6, device=logits.device)]
    return logits.softmax(1)
