"""All that needs a GPU. `./dev gpu` runs it. Exit status: 0 passed, 1 failed, 3 no GPU or out of time."""

import argparse
import importlib.util
import itertools
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from program import BUILD, KERNEL_OPS, PLUGINS, ROOT, command, environment, findings, kinds

START = time.monotonic()
UNRULY = PLUGINS / "unruly_gpu.so"
SANITIZER = shutil.which("compute-sanitizer")
checked, fuzzed = [], []


class MissingError(Exception):
    """A step needs what this machine lacks."""


def run(line, variant=None):
    left = START + 60 * options.minutes - 10 - time.monotonic()
    return subprocess.run(line, env=environment(variant), capture_output=True, text=True, timeout=left, check=False)


def results_of(*words, variant=None, keep=None):
    done = run(command(*words, "--json -"), variant)
    assert done.stdout, done.stderr
    results = json.loads(done.stdout)["results"]
    if keep is not None:
        keep.extend(results)
    if all(result["status"] == "unavailable" for result in results):
        raise MissingError(results[0]["reason"])
    for result in results:
        assert result["status"] != "unavailable", result["reason"]
        assert result["device"].startswith("cuda (")
    return results


def check(words, **details):
    return results_of("check", words, "--effort quick", **details)


def fuzz(name, op, dtype="fp32"):
    with tempfile.TemporaryDirectory() as corpus:
        return results_of(
            f"fuzz {name} --op {op} --dtype {dtype} --time {options.fuzz} --corpus", Path(corpus), keep=fuzzed
        )


def assert_passes(level, results):
    for result in results:
        wrong = findings(result, None if level == "strict" else level)
        assert not wrong, (result["op"], result["dtype"], wrong)


def python(*words, under=()):
    done = run([*under, sys.executable, *map(str, words)])
    assert done.returncode == 0, (done.stdout + done.stderr)[-3000:]
    return done.stdout


def sanitize(tool):
    if not SANITIZER:
        raise MissingError("compute-sanitizer is not installed")
    under = [SANITIZER, "--tool", tool, "--error-exitcode", "1"]
    python(ROOT / "tests/gpu/layouts.py", "all" if tool == "memcheck" else "some", under=under)


def misbehave(variant, kind, says=""):
    """The next check in the same run, and the rest of this one, must be none the worse."""
    words = ("check", UNRULY, "cuda-fixed --op softmax --dtype fp32 --level textbook --effort quick --timeout 3")
    unruly, after = results_of(*words, variant=variant)
    assert_passes("strict", [after])
    assert kinds(unruly) == ({kind} if kind else set()), unruly["findings"]
    assert all(says in found["detail"] for found in unruly["findings"] if says), unruly["findings"]


def spoil_torch():
    """A worker that was kept would fail on every later call, and the witness would shrink to one class."""
    (result,) = results_of(
        "check",
        Path(f"{ROOT}/tests/gpu/spoiler.py:softmax"),
        "--op softmax --dtype fp32 --device cuda",
        "--level textbook --effort quick",
    )
    assert [(found["kind"], found["witness"]["classes"]) for found in result["findings"]] == [("crash", 33)]


def drop_in():
    assert_passes("strict", check("ulpgate.torch:cross_entropy --op cross_entropy --dtype fp32,bf16 --device cuda"))


def example():
    assert "mask" in kinds(*results_of("check", PLUGINS / "my_softmax.so", "--effort quick"))


def vendor(name, words, ops_to_fuzz=()):
    """Findings are no failure here, unless the library does not bear them out."""
    results = check(f"{name} {words}", keep=checked)
    for op in ops_to_fuzz:
        results += fuzz(name, op)
    if not importlib.util.find_spec("mpmath"):
        raise MissingError("confirming the findings needs mpmath")
    path = Path(options.folder, f"{name}.json")
    path.write_text(json.dumps({"results": results}))
    try:
        python(ROOT / "tests/support/reproduce.py", path)
    finally:
        path.unlink()


def benchmark():
    """It measures, and fails only if it cannot."""
    done = run([sys.executable, ROOT / "bench/gpu_kernels.py"])
    Path(options.folder, "benchmarks.md").write_text(done.stdout)
    print(done.stdout, flush=True)
    assert done.returncode == 0, done.stderr


def steps():
    """The longest come first."""
    yield "cuda-fixed passes strict", lambda: assert_passes("strict", check("cuda-fixed", keep=checked))
    for tool in ("racecheck", "memcheck", "synccheck", "initcheck"):
        yield f"cuda-fixed at any alignment, under {tool}", partial(sanitize, tool)
    losses = "--op softmax,log_softmax,cross_entropy,kl_divergence"
    yield "torch's findings are real", partial(vendor, "torch", f"--device cuda {losses} --dtype fp32,bf16,fp16")
    yield "liger's findings are real", partial(vendor, "liger", "--device cuda --op cross_entropy --dtype fp32")
    if importlib.util.find_spec("torch"):
        yield "torch gets a new context after an illegal access", spoil_torch
        yield "torch's drop-in passes strict", drop_in
    for name in ("cuda-standard", "cuda-fast-math"):
        yield f"{name} passes textbook", lambda name=name: assert_passes("textbook", check(name, keep=checked))
    yield "cudnn's findings are real", partial(vendor, "cudnn", "", ["softmax", "log_softmax"])
    yield "cudnn-fast's findings are real", partial(vendor, "cudnn-fast", "")
    yield "a hang is a finding", partial(misbehave, "stall", "crash", "no answer")
    yield "an illegal access is a finding", partial(misbehave, "illegal-access", "crash", "CUDA_ERROR_")
    yield "a launch error is a finding", partial(misbehave, "bad-launch", "crash", "cudaErrorInvalid")
    yield "an overrun is a finding", partial(misbehave, "overrun", "memory", "past the end")
    yield "the same kernel without them passes", partial(misbehave, "sound", None)
    yield "the example's fault is found", example
    yield "cuda-fixed at any alignment", partial(python, ROOT / "tests/gpu/layouts.py", "all")
    yield "cuda-fixed past 2^31 elements", partial(python, ROOT / "tests/gpu/layouts.py", "huge")
    for op, dtype in zip(KERNEL_OPS, itertools.cycle(["fp32", "bf16", "fp64", "fp32", "fp16", "bf16", "fp32"])):
        yield (
            f"fuzzing cuda-fixed's {op}",
            lambda op=op, dtype=dtype: assert_passes("strict", fuzz("cuda-fixed", op, dtype)),
        )


def perform(step):
    label, action = step
    start, verdict, reason = time.monotonic(), "pass", ""
    try:
        action()
    except MissingError as error:
        verdict, reason = "skip", f": {error}"
    except subprocess.TimeoutExpired:
        verdict, reason = "late", ": the time ran out"
    except Exception:
        verdict, reason = "FAIL", "\n" + traceback.format_exc(-1)[-3500:]
    print(f"{verdict}  {time.monotonic() - start:5.0f} s  {label}{reason}", flush=True)
    return verdict


def main():
    # PyTorch's wheels bring cuDNN to a machine that has no other.
    wheels = importlib.util.find_spec("nvidia")
    for folder in wheels.submodule_search_locations if wheels else []:
        os.environ["LD_LIBRARY_PATH"] += f":{folder}/cudnn/lib"
    os.environ["ULPGATE_PYTHON"] = sys.executable
    os.environ["PYTHONPATH"] += f":{BUILD}/lib/ulpgate/python"  # which finds the kernels beside it
    try:
        (first,) = check("cuda-fixed --op logsumexp --dtype fp32")
    except MissingError as error:
        print(f"Nothing was run: {error}.")
        print(f"Copy this folder, with {BUILD.name}, to a machine with a GPU, and run ./dev gpu there.")
        return 3
    print(f"On {first['device']}, {first['version']}", flush=True)
    Path(options.folder).mkdir(parents=True, exist_ok=True)
    verdicts = [perform(("the benchmarks", benchmark))] if re.search(options.only, "the benchmarks") else []
    with ThreadPoolExecutor(options.jobs) as pool:
        verdicts += pool.map(perform, [step for step in steps() if re.search(options.only, step[0])])
    for name, results in (("checks", checked), ("fuzzing", fuzzed)):
        Path(options.folder, f"{name}.json").write_text(json.dumps({"schema": 1, "results": results}))
    print(f"\n{verdicts.count('pass')} of {len(verdicts)} steps passed. The results are in {options.folder}.")
    return 1 if "FAIL" in verdicts else 3 if "late" in verdicts else 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="./dev gpu", description=__doc__)
    parser.add_argument("folder", nargs="?", default=BUILD / "results")
    parser.add_argument("--only", default="", help="run the steps whose names match this pattern")
    parser.add_argument("--jobs", type=int, default=min(4, os.cpu_count()), help="how many steps run at once")
    parser.add_argument("--fuzz", type=float, default=10, help="seconds for each campaign")
    parser.add_argument("--minutes", type=float, default=8, help="for all the steps")
    options = parser.parse_args()
    sys.exit(main())
