"""Times the search for each needle of the zoo, with feedback and blind, for the table of docs/performance.md."""

import argparse
import json
import math
import os
import statistics
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from program import ZOO, command, environment, zoo_variants


def fuzz(*words: object, variant: str = "") -> Any:
    """The result of one job, from an empty corpus."""
    with tempfile.TemporaryDirectory() as corpus:
        line = command("fuzz", *words, "--jobs=1 --json=- --corpus", Path(corpus))
        done = subprocess.run(line, env=environment(variant), capture_output=True)
    return json.loads(done.stdout)["results"][0]


def seconds_to(needle: str, seed: int, limit: float, flags: list[str]) -> float:
    search = ("--op=softmax", "--dtype=fp32", "--level=textbook", "--until-finding", "--time", limit, "--seed", seed)
    result = fuzz(ZOO, *search, *flags, variant=needle)
    return result["search"]["seconds"] if result["findings"] else math.inf


def summary(times: list[float], limit: float) -> str:
    median = statistics.median(times)
    return f"{sum(map(math.isfinite, times))} of {len(times)} | " + (
        f"{median:.2f}" if median < math.inf else f"over {limit:g}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--blind-runs", type=int, default=3)
    parser.add_argument("--limit", type=float, default=60, help="seconds for each run")
    parser.add_argument("needles", nargs="*", default=zoo_variants("needles"))
    options = parser.parse_args()

    search = fuzz("fixed", "--op=cross_entropy", "--dtype=fp32", "--max-classes=8", "--time=5")["search"]
    print(f"rows of up to 8 classes, one core: {search['calls'] / search['seconds']:.0f} calls a second\n")
    print("| Needle | Found | Median, s | Found blind | Median, s |\n|---|---|---|---|---|")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        runs = {
            needle: [
                [pool.submit(seconds_to, needle, seed, options.limit, flags) for seed in range(count)]
                for count, flags in ((options.runs, []), (options.blind_runs, ["--blind"]))
                if count
            ]
            for needle in options.needles
        }
        for needle, ways in runs.items():
            cells = (summary([run.result() for run in way], options.limit) for way in ways)
            print(f"| `{needle}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
