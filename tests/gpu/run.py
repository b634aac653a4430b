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

from program import BUILD, CUDA_OPS, DTYPES, OPS, PLUGINS, ROOT, command, environment, findings, kinds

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


def sanitizer(tool):
    if not SANITIZER:
        raise MissingError("compute-sanitizer is not installed")
    return [SANITIZER, "--tool", tool, "--error-exitcode", "1"]


def sanitize(tool):
    python(ROOT / "tests/gpu/layouts.py", "all" if tool == "memcheck" else "some", under=sanitizer(tool))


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


def require(*packages):
    for package in packages:
        if not importlib.util.find_spec(package):
            raise MissingError(f"{package} is not installed")


def drop_in(module, op, words):
    require(module)
    function = op.removeprefix("soft_")
    assert_passes("strict", check(f"ulpgate.{module}:{function} --op {op} --device cuda {words}"))


def fused_loss():
    require("torch")
    function = Path(f"{ROOT}/tests/gpu/torch_calls.py:fused_in_small_chunks")
    words = "--op linear_cross_entropy --dtype bf16 --device cuda --shape 300x2048x4000 --effort quick"
    assert_passes("strict", results_of("check", function, words))


def torch_calls():
    require("torch")
    python(ROOT / "tests/gpu/torch_calls.py")


def sanitize_drop_ins():
    require("torch")
    under = ["env", "PYTORCH_NO_CUDA_MEMORY_CACHING=1", *sanitizer("memcheck"), "--kernel-name", "kns=ulpgate"]
    python(ROOT / "tests/gpu/torch_calls.py", "sanitized", under=under)


def extension():
    require("torch")
    words = "--op softmax --dtype fp32 --value-only --device cuda --effort quick"
    assert_passes("textbook", results_of("check", ROOT / "examples/inline_softmax.py", words))


def example():
    source = ROOT / "examples/my_softmax.cu" if shutil.which("nvcc") else PLUGINS / "my_softmax.so"
    assert "mask" in kinds(*results_of("check", source, "--effort quick"))


def shows_alone(finding):
    """Not if it says that it comes and goes. Only on matrices does every reproducer make the earlier call."""
    is_written = "tensor" in finding or "earlier" not in finding["witness"]
    return is_written and not (finding["kind"] == "batch" and finding["detail"])


def vendor(name, words, ops_to_fuzz=()):
    """Findings are no failure here, unless the library does not bear them out."""
    results = check(f"{name} {words}", keep=checked)
    for op in ops_to_fuzz:
        results += fuzz(name, op)
    require("mpmath")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "results.json")
        alone = [x | {"findings": list(filter(shows_alone, x["findings"]))} for x in results]
        path.write_text(json.dumps({"results": alone}))
        python(ROOT / "tests/support/reproduce.py", path)


def benchmark(script, *words, needs=()):
    """It measures, and fails only if it cannot."""
    require(*needs)
    text = python(ROOT / "bench" / script, *words)
    with Path(options.folder, "benchmarks.md").open("a") as file:
        print(text, file=file)
    print(text, flush=True)


def benchmarks():
    yield "the kernels' benchmark", partial(benchmark, "gpu_kernels.py")
    yield "the drop-ins' benchmark", partial(benchmark, "eager_dropins.py", "--gpu", needs=["torch", "optax"])
    yield "the training benchmark", partial(benchmark, "training.py", "--gpu", needs=["transformers"])


def steps():
    """The longest come first."""
    yield "liger's findings are real", partial(vendor, "liger", "--device cuda --op cross_entropy --dtype fp32")
    yield "liger's fused findings are real", partial(vendor, "liger", "--op linear_cross_entropy --dtype bf16")
    for dtype in ("bf16", "fp32"):
        words = f"--device cuda --op attention --dtype {dtype}"
        yield f"torch's findings on attention in {dtype} are real", partial(vendor, "torch", words)
    yield "an extension passes textbook", extension
    for tool in ("racecheck", "memcheck", "synccheck", "initcheck"):
        yield f"cuda-fixed at any alignment, under {tool}", partial(sanitize, tool)
    yield "torch's drop-ins under memcheck", sanitize_drop_ins
    for dtype in DTYPES:
        yield (
            f"cuda-fixed passes strict in {dtype}",
            lambda dtype=dtype: assert_passes("strict", check(f"cuda-fixed --dtype {dtype}", keep=checked)),
        )
    losses = "--op softmax,log_softmax,cross_entropy,kl_divergence"
    yield "torch's findings are real", partial(vendor, "torch", f"--device cuda {losses} --dtype fp32,bf16")
    yield "torch's drop-ins give the CPU's results", torch_calls
    yield "torch's fused loss passes strict in chunks", fused_loss
    # cuda-fixed has the same kernels in every format.
    for op, dtype in zip([x for x in OPS if x != "logsumexp"], itertools.cycle(["fp32", "fp16", "bf16"])):
        yield f"torch's drop-in for {op} passes strict", partial(drop_in, "torch", op, f"--dtype {dtype}")
    for op, words in (("cross_entropy", "bf16"), ("kl_divergence", "fp32"), ("log_softmax", "fp16")):
        yield f"JAX's drop-in for {op} passes strict", partial(drop_in, "jax", op, f"--dtype {words}")
    if importlib.util.find_spec("torch"):
        yield "torch gets a new context after an illegal access", spoil_torch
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
    for op, dtype in zip(CUDA_OPS, itertools.cycle(["fp32", "bf16", "fp64", "fp32", "fp16", "bf16", "fp32"])):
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
    Path(options.folder, "benchmarks.md").unlink(missing_ok=True)
    verdicts = [perform(step) for step in benchmarks() if re.search(options.only, step[0])]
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
    parser.add_argument("--minutes", type=float, default=30, help="for all the steps")
    options = parser.parse_args()
    sys.exit(main())
