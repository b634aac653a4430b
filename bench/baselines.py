"""Records a baseline of unchanged code on one seed, and counts the other seeds on which that code fails it."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from program import TEACHER_OPS, command, listing, read_json


def failures(name: str, flags: str, seeds: int) -> int:
    failed = 0
    with tempfile.TemporaryDirectory() as folder:
        baseline, results = Path(folder) / "baseline.json", Path(folder) / "results.json"
        line = command("check", name, flags, "--baseline", baseline, "--json", results)
        subprocess.run([*line, "--update-baseline"], stdout=subprocess.DEVNULL, check=True)
        for seed in range(1, seeds + 1):
            status = subprocess.run([*line, f"--seed={seed}"], stdout=subprocess.DEVNULL).returncode
            failed += status != 0
            print(f"  seed {seed}: status {status}", flush=True)
            for result in read_json(results)["results"]:
                for news in [finding["news"] for finding in result["findings"]] + result.get("lapses", []):
                    print(f"  seed {seed}, {result['op']} {result['dtype']}: {news}", flush=True)
    print(f"{name} {flags}: {failed} of {seeds} seeds fail", flush=True)
    return failed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["standard", "torch"])
    parser.add_argument("--quick-seeds", type=int, default=30, help="for every op and format")
    parser.add_argument("--normal-seeds", type=int, default=10, help="for the 16-bit ops that take a teacher")
    arguments = parser.parse_args()
    failed = 0
    for name in arguments.names:
        ops = ",".join(op for op in TEACHER_OPS if op in listing()[name]["ops"])
        failed += failures(name, "--effort quick", arguments.quick_seeds)
        failed += failures(name, f"--effort normal --op {ops} --dtype bf16,fp16", arguments.normal_seeds)
    sys.exit(failed > 0)


if __name__ == "__main__":
    main()
