"""Turns the fuzzer on the budgets: sound kernels must have no finding. Prints the table of docs/fuzzing.md."""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
BUILD = Path(os.environ.get("ULPGATE_BUILD", ROOT / "build"))
OPS = ["softmax", "log_softmax", "logsumexp", "cross_entropy", "soft_cross_entropy", "distillation", "kl_divergence"]
STYLES = re.findall(r'\{"([a-z-]+)",', (ROOT / "tests" / "zoo" / "sound_styles.cpp").read_text())


def campaign(subject: str, op: str, part: str, seconds: float, keep: Path) -> tuple[float, int, int]:
    """`part` is a style of the zoo, or else a format. Returns the largest error over allowance, calls and findings."""
    zoo = subject == "styles"
    level = "textbook" if zoo else "strict"
    path = keep / f"{subject}-{op}-{part}.json"
    with tempfile.TemporaryDirectory() as corpus:
        line = [BUILD / "bin/ulpgate", "fuzz", BUILD / "test-plugins/zoo.so" if zoo else subject, "--op", op]
        line += ["--dtype", "fp32" if zoo else part, "--level", level, "--time", seconds, "--jobs=1"]
        line += ["--corpus", corpus, "--json", path]
        subprocess.run(list(map(str, line)), env={**os.environ, "ULPGATE_TEST_VARIANT": part}, capture_output=True)
    result: Any = json.loads(path.read_text())["results"][0]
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
            parts = STYLES if subject == "styles" else ["fp64", "fp32", "bf16", "fp16"]
            seconds = 60 * options.minutes / len(parts)
            for op in OPS:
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
