"""Turns the fuzzer on the budgets: sound kernels must have no finding. docs/performance.md has the result."""

import argparse
import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from fuzzing import fuzz
from program import BUILD, DTYPES, KERNEL_OPS, OPS, ZOO, zoo_variants


def campaign(subject: str, op: str, part: str, seconds: float, keep: Path) -> tuple[float, int, int]:
    """`part` is a style of the zoo, or else a format. Returns the largest error over allowance, calls and findings."""
    zoo = subject == "styles"
    level = "textbook" if zoo else "strict"
    how = ("--op", op, "--dtype", "fp32" if zoo else part, "--level", level, "--time", seconds)
    result = fuzz(ZOO if zoo else subject, *how, variant=part)
    (keep / f"{subject}-{op}-{part}.json").write_text(json.dumps({"schema": 1, "results": [result]}))
    largest = max(float(result["statistics"][output][f"max_over_{level}"]) for output in ("value", "gradient"))
    return largest, result["search"]["calls"], len(result["findings"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10, help="for each op, shared by the formats or styles")
    parser.add_argument("--cores", type=int, default=os.cpu_count())
    parser.add_argument("subjects", nargs="*", default=["fixed", "styles"], help="names from 'ulpgate list', or styles")
    options = parser.parse_args()
    keep = BUILD / "endurance"
    keep.mkdir(exist_ok=True)

    print("| Kernels | Op | Calls | Findings | Largest error over allowance | In |\n|---|---|--:|--:|--:|---|")
    all_findings = 0
    with ThreadPoolExecutor(options.cores) as pool:
        pending = {}
        for subject in options.subjects:
            parts = zoo_variants("sound_styles") if subject == "styles" else DTYPES
            seconds = 60 * options.minutes / len(parts)
            for op in KERNEL_OPS if subject == "styles" else OPS:
                pending[subject, op] = {part: pool.submit(campaign, subject, op, part, seconds, keep) for part in parts}
        for (subject, op), futures in pending.items():
            runs = {part: future.result() for part, future in futures.items()}
            worst = max(runs, key=runs.__getitem__)
            _, calls, findings = map(sum, zip(*runs.values(), strict=True))
            all_findings += int(findings)
            print(f"| {subject} | `{op}` | {calls:.1e} | {findings} | {runs[worst][0]:.3f} | {worst} |", flush=True)
    print(f"\nThe results are in {keep}.")
    return 1 if all_findings else 0


if __name__ == "__main__":
    sys.exit(main())
