"""Trains a small Transformer on a + b mod 31 in fp32, and shows what each loss does at the standard one's cliff.

docs/experiments.md has the method and the figures.
"""

import argparse
import json
import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from matplotlib.figure import Figure
from modular_addition import Transformer, accuracy, adamw, command_line, split
from torch import Tensor
from torch.nn import functional
from tqdm import trange

import ulpgate
from ulpgate.torch import cross_entropy

SPIKE_FACTOR = 100
STEPS_OF_A_SPIKE = 500
AT_THE_CLIFF = 1.0  # in nats, to either side
STEPS_BETWEEN_TESTS = 25


def zero_sum(logits: Tensor, targets: Tensor) -> Tensor:
    """The standard loss, with the mean of each row's gradient taken off it."""
    logits = logits.clone()
    logits.register_hook(lambda gradient: gradient - gradient.mean(1, keepdim=True))
    return functional.cross_entropy(logits, targets)


def log_ramp(logits: Tensor) -> Tensor:
    """The log of what StableMax has in place of exp: 1 + x from 0 up, and 1 / (1 - x) below."""
    sign = torch.ones_like(logits).copysign(logits.detach())
    return sign * (sign * logits).log1p()


def stablemax(logits: Tensor, targets: Tensor) -> Tensor:
    return functional.cross_entropy(log_ramp(logits), targets)


LOSSES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "standard": functional.cross_entropy,
    "fixed": cross_entropy,
    "zero-sum": zero_sum,
    "stablemax": stablemax,
}
COLOURS = {"standard": "#d55e00", "fixed": "#0072b2", "zero-sum": "#009e73", "stablemax": "#cc79a7"}


@dataclass
class Run:
    name: str
    eps: float
    # For each step, over the training rows. They are taken in fp64 from the logits, since the standard loss reads 0.
    margin: list[float] = field(default_factory=list)
    loss: list[float] = field(default_factory=list)
    collapsed: list[float] = field(default_factory=list)  # the share of rows whose target has a gradient of 0
    # For some steps.
    tested_at: list[int] = field(default_factory=list)
    test_accuracy: list[float] = field(default_factory=list)


def margins(logits: Tensor, targets: Tensor) -> Tensor:
    column = targets[:, None]
    return logits.gather(1, column)[:, 0] - logits.scatter(1, column, -math.inf).logsumexp(1)


def train(name: str, eps: float, modulus: int, steps: int, seed: int) -> Run:
    torch.manual_seed(seed)
    (training, test), model = split(modulus), Transformer(modulus)
    optimiser, run = adamw(model, eps), Run(name, eps)
    for step in trange(steps, desc=f"{name}, eps {eps:g}", mininterval=1):
        if step % STEPS_BETWEEN_TESTS == 0 or step == steps - 1:
            run.tested_at.append(step)
            run.test_accuracy.append(accuracy(model, test))
        logits = model(training.pairs)
        logits.retain_grad()
        optimiser.zero_grad()
        LOSSES[name](logits, training.answers).backward()
        optimiser.step()

        wide = logits.detach().double()
        margin = margins(wide, training.answers)
        log_odds = margins(log_ramp(wide), training.answers) if name == "stablemax" else margin
        run.margin.append(margin.mean().item())
        run.loss.append(functional.softplus(-log_odds).mean().item())
        run.collapsed.append((logits.grad.gather(1, training.answers[:, None]) == 0).double().mean().item())
    return run


def spikes(loss: Sequence[float]) -> list[int]:
    """The steps from which the loss rose by SPIKE_FACTOR. Its aftershocks, for STEPS_OF_A_SPIKE, do not count."""
    starts: list[int] = []
    lowest = 0
    for step, value in enumerate(loss):
        if value < loss[lowest] or (starts and step - starts[-1] < STEPS_OF_A_SPIKE):
            lowest = step
        elif value >= SPIKE_FACTOR * loss[lowest]:
            starts.append(lowest)
            lowest = step
    return starts


def measure_cliff() -> float | None:
    """The margin from which the installed PyTorch loses the target's gradient, if it does."""
    (result,) = ulpgate.check(LOSSES["standard"], op="cross_entropy", dtype="fp32", effort="quick").results
    return result.collapse_margin


def summary(runs: Sequence[Run], cliff: float | None) -> str:
    lines = [
        "the standard loss has no cliff" if cliff is None else f"measured cliff of the standard loss: {cliff:.2f}",
        "loss       eps    log(1/eps)  last margin  test accuracy  spikes  at the cliff  from margins",
    ]
    for run in runs:
        before = [run.margin[step] for step in spikes(run.loss)]
        at_cliff = sum(cliff is not None and abs(margin - cliff) <= AT_THE_CLIFF for margin in before)
        lines.append(
            f"{run.name:<10} {run.eps:<6g} {-math.log(run.eps):10.1f} {run.margin[-1]:12.1f} "
            f"{run.test_accuracy[-1]:14.1%} {len(before):7} {at_cliff:13}"
            + (f"  {min(before):.1f} to {max(before):.1f}" if before else "")
        )
    return "\n".join(lines)


def plot(runs: Sequence[Run], cliff: float | None, path: Path) -> None:
    epsilons = list(dict.fromkeys(run.eps for run in runs))
    figure = Figure(figsize=(1 + 4.5 * len(epsilons), 7), layout="constrained")
    grid = figure.subplots(3, len(epsilons), sharex=True, sharey="row", squeeze=False)
    for eps, (margin, loss, test) in zip(epsilons, grid.T, strict=True):
        for run in (run for run in runs if run.eps == eps):
            style = {"color": COLOURS[run.name], "linewidth": 1}
            margin.plot(run.margin, label=run.name, **style)
            loss.semilogy(run.loss, **style)
            test.plot(run.tested_at, [100 * share for share in run.test_accuracy], **style)
        if cliff is not None:
            margin.axhline(cliff, color="black", linewidth=0.8, linestyle="--", label=f"measured cliff, {cliff:.2f}")
        margin.axhline(-math.log(eps), color="black", linewidth=0.8, linestyle=":", label="log(1/ε)")
        margin.set_title(f"ε = {eps:g}")
        test.set(xlabel="step", ylim=(-3, 103))
    if any(run.name == "stablemax" for run in runs):
        grid[0, 0].set_yscale("symlog", linthresh=30, linscale=2)  # its margins are far above the others
    for axes, label in zip(grid[:, 0], ["mean margin", "training loss", "test accuracy, %"], strict=True):
        axes.set_ylabel(label)
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False)
    figure.savefig(path, dpi=90)


def _epsilon(text: str) -> float:
    try:
        if 0 < float(text) < 1:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text} is not a number between 0 and 1")


def main(words: Sequence[str] | None = None) -> None:
    parser = command_line(__doc__, "slingshot")
    parser.add_argument("--loss", nargs="+", choices=LOSSES, default=["standard", "fixed"])
    parser.add_argument("--eps", nargs="+", type=_epsilon, help="AdamW's (default: 1e-8 and 1e-12)")
    args = parser.parse_args(words)
    modulus, steps, epsilons = (7, 1_500, [1e-12]) if args.short else (31, 10_000, [1e-8, 1e-12])

    torch.set_num_threads(1)  # the curves depend on the order of sums
    cliff = measure_cliff()
    runs = [
        train(name, eps, modulus, args.steps or steps, args.seed) for eps in args.eps or epsilons for name in args.loss
    ]
    print(summary(runs, cliff))
    if args.json:
        args.json.write_text(json.dumps({"cliff": cliff, "runs": [asdict(run) for run in runs]}))
    plot(runs, cliff, args.plot)
    print(f"wrote {args.plot}")


if __name__ == "__main__":
    main()
