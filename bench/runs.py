"""Times whole runs of the program, and prints the ratios of docs/performance.md."""

import json
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

PROGRAM = Path(__file__).parents[1] / "build" / "bin" / "ulpgate"
CROSS_ENTROPY = ("--op", "cross_entropy", "--dtype", "fp32")
CLASSES = 50257


@dataclass
class Run:
    seconds: float
    megabytes: float  # of the largest process
    result: dict[str, Any]

    def verdict(self) -> Any:
        return self.result["max_ulp"], self.result["findings"]


def check(*words: object) -> Run:
    start = time.perf_counter()
    line = [str(word) for word in (PROGRAM, "check", *words, "--json", "-")]
    # A forked child would start with this process's peak memory as its own.
    with tempfile.NamedTemporaryFile() as peak:
        output = subprocess.run(["time", "-q", "-f", "%M", "-o", peak.name, *line], stdout=subprocess.PIPE).stdout
        return Run(time.perf_counter() - start, int(peak.read()) / 1024, json.loads(output)["results"][0])


def saved_logits(folder: str, rows: int) -> str:
    """Rows like a language model's: a bell of deviation 3, and one class ahead of it."""
    path = os.path.join(folder, f"{rows}.npy")
    random = np.random.default_rng(0)
    logits = np.lib.format.open_memmap(path, "w+", np.float32, (rows, CLASSES))
    for row in logits:
        row[:] = 3 * random.standard_normal(CLASSES, np.float32)
        row[random.integers(CLASSES)] += random.uniform(0, 40)
    return path


def usual_test(logits: Any, targets: Any) -> float:
    """The seconds of fp32 against fp64 with assert_close, 100 rows at a time, which is faster than all at once."""
    import torch

    def step(z: Any, target: Any) -> tuple[Any, Any]:
        value = torch.nn.functional.cross_entropy(z.requires_grad_(), target, reduction="none")
        return value.detach().float(), torch.autograd.grad(value.sum(), z)[0].float()

    torch.set_num_threads(1)
    start = time.perf_counter()
    for z, target in zip(torch.from_numpy(logits).split(100), torch.from_numpy(targets).split(100), strict=True):
        torch.testing.assert_close(step(z.detach(), target), step(z.double(), target))
    return time.perf_counter() - start


def beside_the_usual_test(folder: str) -> None:
    random = np.random.default_rng(0)
    logits, targets = 4 * random.standard_normal((3000, 32768), np.float32), random.integers(32768, size=3000)
    np.savez(path := os.path.join(folder, "batch.npz"), logits=logits, targets=targets)
    words = "fixed-simd", *CROSS_ENTROPY, "--inputs", path, "--targets", path, "--threads", 1
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    ours, usual = np.min([(check(*words).seconds, usual_test(logits, targets)) for _ in range(3)], 0) / logits.size
    os.sched_setaffinity(0, cores)
    print(f"one core, 3,000 x 32,768: {1e9 * ours:.1f} ns a logit, {usual / ours:.2f} times as fast as assert_close")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        beside_the_usual_test(folder)
    with tempfile.TemporaryDirectory() as folder:
        small, large = (saved_logits(folder, rows) for rows in (400, 4000))
        fast, slow, tenfold = (
            check("standard", *CROSS_ENTROPY, "--inputs", path, "--oracle", oracle)
            for path, oracle in ((small, "fast"), (small, "mpfr"), (large, "fast"))
        )
    print(f"--inputs, 2e7 logits: {fast.seconds:.2f} s, {slow.seconds / fast.seconds:.0f} times as fast as MPFR alone")
    print(f"  the same findings and maximum: {fast.verdict() == slow.verdict()}")
    print(
        f"--inputs, 2e8 logits: {tenfold.seconds:.2f} s, {10 * slow.seconds / tenfold.seconds:.0f} times for each logit"
    )
    print(f"  peak memory {fast.megabytes:.0f} and {tenfold.megabytes:.0f} MB")

    runs = {threads: [check("fixed", *CROSS_ENTROPY, "--threads", threads)] for threads in (1, 2)}
    for threads in (1, 2, 1, 2):
        runs[threads].append(check("fixed", *CROSS_ENTROPY, "--threads", threads))
    one, two = (min(runs[threads], key=lambda run: run.seconds) for threads in (1, 2))
    deep = check("fixed", *CROSS_ENTROPY, "--threads", 2, "--effort", "deep")
    print(f"normal check: {two.seconds:.1f} s on 2 threads, {one.seconds / two.seconds:.2f} times as fast as on 1")
    print(f"  {two.result['timings']['mpfr_logits'] / two.result['logits_checked']:.5%} of the logits reach MPFR")
    print(f"deep check: {deep.seconds:.0f} s; peak memory {two.megabytes:.0f} and {deep.megabytes:.0f} MB")


if __name__ == "__main__":
    main()
