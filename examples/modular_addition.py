"""What the two experiments share: the task a + b mod p, the model that learns it, and its optimiser."""

import argparse
import math
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn

WIDTH, HEADS, HIDDEN = 64, 4, 256


@dataclass(frozen=True)
class Sums:
    pairs: Tensor  # [rows, 2]
    answers: Tensor


def split(modulus: int) -> tuple[Sums, Sums]:
    """A random half of all pairs to train on, and the rest to test on."""
    pairs = torch.cartesian_prod(torch.arange(modulus), torch.arange(modulus))[torch.randperm(modulus**2)]
    train, test = pairs.tensor_split([len(pairs) // 2])
    return Sums(train, train.sum(1) % modulus), Sums(test, test.sum(1) % modulus)


class Transformer(nn.Module):
    """One layer with a ReLU, and no biases or normalisation. It reads "a b =" and answers at the "=".

    Only that position's output is used, so there is one query, and a key and a value for each token in each place.
    Those are computed once, not for every row.
    """

    def __init__(self, modulus: int) -> None:
        super().__init__()

        def normal(rows: int, columns: int, fan_in: int = WIDTH) -> nn.Parameter:
            return nn.Parameter(torch.randn(rows, columns) / math.sqrt(fan_in))

        self.modulus = modulus
        self.tokens, self.places = normal(modulus + 1, WIDTH), normal(3, WIDTH)
        self.query, self.key, self.value, self.mix = (normal(WIDTH, WIDTH) for _ in range(4))
        self.up, self.down = normal(WIDTH, HIDDEN), normal(HIDDEN, WIDTH, HIDDEN)
        self.readout = normal(WIDTH, modulus)

    def forward(self, pairs: Tensor) -> Tensor:
        numbers, equals = self.tokens[:-1], self.tokens[-1] + self.places[2]
        table = torch.cat([numbers + self.places[0], numbers + self.places[1], equals[None]])
        a, b = pairs.T
        entries = torch.cat([a, b + self.modulus, torch.full_like(a, 2 * self.modulus)])

        scores = ((table @ self.key) * (equals @ self.query)).view(-1, HEADS, WIDTH // HEADS).sum(2)
        attention = (scores / math.sqrt(WIDTH // HEADS)).index_select(0, entries).view(3, -1, HEADS, 1).softmax(0)
        values = (table @ self.value).index_select(0, entries).view(3, -1, HEADS, WIDTH // HEADS)
        stream = equals + (attention * values).sum(0).flatten(1) @ self.mix
        return (stream + (stream @ self.up).relu() @ self.down) @ self.readout


def adamw(model: Transformer, eps: float) -> torch.optim.AdamW:
    """The paper's settings for learning the task."""
    return torch.optim.AdamW(model.parameters(), lr=1e-3, betas=(0.9, 0.98), eps=eps, weight_decay=1.0, fused=True)


@torch.no_grad()
def accuracy(model: Transformer, sums: Sums) -> float:
    return (model(sums.pairs).argmax(1) == sums.answers).double().mean().item()


def command_line(description: str | None, name: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--short", action="store_true", help="a small version, which takes seconds")
    parser.add_argument("--seed", type=int, default=0, help="of the split and the initial weights (default: 0)")
    parser.add_argument("--steps", type=_count, help="of each run")
    parser.add_argument("--plot", type=_new_file, default=f"{name}.png", help="(default: %(default)s)")
    parser.add_argument("--json", type=_new_file, help="where to save the curves as well")
    return parser


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not a whole number above 0")
    return int(text)


def _new_file(text: str) -> Path:
    """Refuses a path before the training, not after it."""
    path = Path(text)
    if path.is_dir() or not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"{text} is not a file in a folder that exists")
    return path
