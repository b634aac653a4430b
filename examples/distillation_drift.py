"""Distils a student that starts as a copy of its teacher. Its true gradient is 0, so any move is rounding error.

docs/experiments.md has the method and the figures.
"""

import copy
import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from matplotlib.figure import Figure
from modular_addition import Sums, Transformer, accuracy, adamw, command_line, split
from torch import Tensor
from torch.nn import functional
from tqdm import trange

from ulpgate.torch import cross_entropy, distillation, kl_divergence

TEMPERATURE = 4
STEPS_BETWEEN_TESTS = 10


def standard(student_logits: Tensor, teacher_logits: Tensor) -> Tensor:
    return functional.cross_entropy(student_logits, teacher_logits.softmax(1))


LOSSES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {"standard": standard, "fixed": distillation}
COLOURS = {"standard": "#d55e00", "fixed": "#0072b2"}
# Of the logits and the loss. Weights stay in fp32, as in mixed-precision training.
FORMATS = {"bf16": torch.bfloat16, "fp32": torch.float32, "fp64": torch.float64}


@dataclass
class Run:
    name: str
    dtype: str
    gradient: list[float] = field(default_factory=list)  # for each step, the largest entry of any row's own gradient
    # On the test rows, after some numbers of steps.
    tested_at: list[int] = field(default_factory=list)
    divergence: list[float] = field(default_factory=list)
    test_accuracy: list[float] = field(default_factory=list)
    moved: float = 0.0  # the largest change of a weight, at the end


def train_teacher(modulus: int, training: Sums, test: Sums, most_steps: int) -> Transformer:
    """Stops once it has every test row right."""
    teacher = Transformer(modulus)
    optimiser = adamw(teacher, eps=1e-8)
    for step in trange(most_steps, desc="teacher", mininterval=1):
        if step % 100 == 0 and accuracy(teacher, test) == 1:
            break
        optimiser.zero_grad()
        cross_entropy(teacher(training.pairs), training.answers).backward()
        optimiser.step()
    return teacher


def distil(name: str, dtype: str, teacher: Transformer, training: Sums, test: Sums, steps: int) -> Run:
    student, run = copy.deepcopy(teacher), Run(name, dtype)
    optimiser = torch.optim.Adam(student.parameters(), lr=2e-3, eps=1e-8, fused=True)

    def softened(model: Transformer, sums: Sums, dtype: torch.dtype) -> Tensor:
        return model(sums.pairs).to(dtype) / TEMPERATURE

    with torch.no_grad():
        taught, held_out = softened(teacher, training, FORMATS[dtype]), softened(teacher, test, torch.float64)

    @torch.no_grad()
    def record(step: int) -> None:
        run.tested_at.append(step)
        run.divergence.append(kl_divergence(softened(student, test, torch.float64), held_out).item())
        run.test_accuracy.append(accuracy(student, test))

    for step in trange(steps, desc=f"{name}, {dtype}", mininterval=1):
        if step % STEPS_BETWEEN_TESTS == 0:
            record(step)
        logits = softened(student, training, FORMATS[dtype])
        logits.retain_grad()
        optimiser.zero_grad()
        LOSSES[name](logits, taught).backward()
        optimiser.step()
        run.gradient.append(logits.grad.abs().max().item() * len(logits))  # undoes the mean over rows
    record(steps)
    weights = zip(student.parameters(), teacher.parameters(), strict=True)
    run.moved = max((mine - its).abs().max().item() for mine, its in weights)
    return run


def summary(runs: Sequence[Run]) -> str:
    lines = [
        f"the teacher's test accuracy: {runs[0].test_accuracy[0]:.1%}",
        "loss      format  first gradient  weights moved  largest KL   last KL  lowest accuracy  last accuracy",
    ]
    lines += [
        f"{run.name:<9} {run.dtype:<6} {run.gradient[0]:15.2g} {run.moved:14.2g} {max(run.divergence):11.2g} "
        f"{run.divergence[-1]:9.2g} {min(run.test_accuracy):16.1%} {run.test_accuracy[-1]:14.1%}"
        for run in runs
    ]
    return "\n".join(lines)


def plot(runs: Sequence[Run], path: Path) -> None:
    figure = Figure(figsize=(10, 4.8), layout="constrained")
    grid = figure.subplots(2, len(FORMATS), sharex=True, sharey="row")
    for dtype, (divergence, test) in zip(FORMATS, grid.T, strict=True):
        for run in (run for run in runs if run.dtype == dtype):
            style = {"color": COLOURS[run.name], "linestyle": "--" if run.name == "fixed" else "-", "linewidth": 1.2}
            divergence.plot(run.tested_at, run.divergence, label=run.name, **style)
            test.plot(run.tested_at, [100 * share for share in run.test_accuracy], **style)
        divergence.set_title(dtype)
        test.set_xlabel("step")
    grid[0, 0].set_yscale("symlog", linthresh=1e-12)  # a log scale with a place for 0
    grid[0, 0].set(ylabel="test KL(teacher ‖ student)", ylim=(-1e-12, 10), yticks=[0, 1e-9, 1e-6, 1e-3, 1])
    grid[1, 0].set_ylabel("test accuracy, %")
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=2, frameon=False)
    figure.savefig(path, dpi=90)


def main(words: Sequence[str] | None = None) -> None:
    args = command_line(__doc__, "distillation_drift").parse_args(words)
    modulus, teacher_steps, steps = (13, 200, 50) if args.short else (53, 10_000, 2_000)

    torch.set_num_threads(1)  # the curves depend on the order of sums
    torch.manual_seed(args.seed)
    training, test = split(modulus)
    teacher = train_teacher(modulus, training, test, teacher_steps)
    runs = [distil(name, dtype, teacher, training, test, args.steps or steps) for dtype in FORMATS for name in LOSSES]
    print(summary(runs))
    if args.json:
        args.json.write_text(json.dumps({"runs": [asdict(run) for run in runs]}))
    plot(runs, args.plot)
    print(f"wrote {args.plot}")


if __name__ == "__main__":
    main()
