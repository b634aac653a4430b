"""Trains a small model of Transformers with its own loss and with the drop-in, and prints their steps' times."""

import argparse
import copy
import statistics
import time

import torch
from transformers import LlamaConfig, LlamaForCausalLM

import ulpgate.torch


class Run:
    def __init__(self, model):
        self.model, self.optimizer = model, torch.optim.AdamW(model.parameters(), lr=3e-3, fused=True)
        self.losses, self.seconds = [], []

    def step(self, tokens):
        start = time.perf_counter()
        loss = self.model(input_ids=tokens, labels=tokens).loss
        loss.backward()
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.losses.append(loss.item())  # which waits for a GPU
        self.seconds.append(time.perf_counter() - start)


def train_side_by_side(steps, vocabulary, width, length, device="cpu"):
    """Both start from the same weights, and take turns on the same batches, in which each token names the next."""
    torch.manual_seed(0)
    config = LlamaConfig(
        vocab_size=vocabulary,
        hidden_size=width,
        intermediate_size=4 * width,
        num_hidden_layers=2,
        num_attention_heads=2,
    )
    stock = LlamaForCausalLM(config).to(device)
    model = copy.deepcopy(stock)
    model.loss_function = ulpgate.torch.causal_lm_loss
    runs, text = (Run(stock), Run(model)), torch.randperm(vocabulary)[:256]
    for _ in range(steps):
        tokens = text[(torch.randint(len(text), (4, 1)) + torch.arange(length)) % len(text)].to(device)
        for run in runs:
            run.step(tokens)
    return runs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpu", action="store_true")
    width, length, device = (256, 2048, "cuda") if parser.parse_args().gpu else (64, 64, "cpu")
    stock, ours = train_side_by_side(200, 50257, width, length, device)
    for name, run in (("stock", stock), ("drop-in", ours)):
        step = statistics.median(run.seconds) * 1e3
        print(f"{name}: {step:.0f} ms a step; the loss went from {run.losses[0]:.4f} to {run.losses[-1]:.4f}")
    print(f"median ratio: {statistics.median(b / a for a, b in zip(stock.seconds, ours.seconds, strict=True)):.2f}")


if __name__ == "__main__":
    main()
