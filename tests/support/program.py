"""Runs the built program, and reads what it reports."""

import ctypes
import functools
import json
import os
import re
import shlex
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ.get("ULPGATE_BUILD", ROOT / "build")).resolve()
PLUGINS = BUILD / "test-plugins"
NUMERIC = PLUGINS / "numeric.so"
UNRULY = PLUGINS / "unruly.so"
ZOO = PLUGINS / "zoo.so"
ZOO_CALLS = PLUGINS / "zoo_calls.so"
ZOO_MATRICES = PLUGINS / "zoo_matrices.so"
PLAIN_C = PLUGINS / "plain_c.so"
EXAMPLE = PLUGINS / "my_cross_entropy.so"

EXHAUSTIVE = os.environ.get("ULPGATE_FULL") == "all"
FULL = EXHAUSTIVE or os.environ.get("ULPGATE_FULL") == "1"
TEACHER_OPS = ["distillation", "kl_divergence", "reverse_kl", "jsd"]
# The zoo has these.
KERNEL_OPS = ["softmax", "log_softmax", "logsumexp", "cross_entropy", "soft_cross_entropy", *TEACHER_OPS]
CUDA_OPS = [*KERNEL_OPS, "entropy"]
ELEMENT_OPS = ["binary_cross_entropy", "kl_estimator"]
OPS = [*KERNEL_OPS, "entropy", "token_log_probability", *ELEMENT_OPS]
MATRIX_OPS = ["linear_cross_entropy", "attention"]
DTYPES = ["fp64", "fp32", "bf16", "fp16"]
PASSED, FINDINGS, BAD_INPUT, UNCHECKED = range(4)

QUICK_FP32 = "--op cross_entropy --dtype fp32 --effort quick"
# For slow code whose shapes are not the point. The full tests lift both.
FEW_ROWS = "" if FULL else "--max-rows 33"
NARROW = "" if FULL else "--max-classes 1100"
PAPER_EXAMPLE = "--op cross_entropy --dtype fp32 --logits=9,-9,-9 --target 0"

# Only ends a test that is stuck.
PATIENCE_SECONDS = 600


@dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out, parse_constant=_no_json)

    @property
    def results(self):
        return self.json["results"]

    @property
    def result(self):
        (result,) = self.results
        return result

    @property
    def again(self):
        """The commands that the report offers for seeing its findings again."""
        return re.findall(r"^ +again: (.*)$", self.out, re.MULTILINE)

    def assert_refused(self, *causes):
        assert self.status == BAD_INPUT, self.out + self.err
        assert self.out == ""
        assert self.err.startswith("ulpgate: ")
        assert len(self.err.splitlines()) <= 3
        for cause in causes:
            assert cause in self.err


def by_effort(quick, full, exhaustive):
    return exhaustive if EXHAUSTIVE else full if FULL else quick


def slow_case(*values, quick=False, id=None):
    """For `parametrize`: it is left to the full tests, unless it is one of the few that the quick tests take."""
    import pytest  # ./dev gpu uses this module without it

    return pytest.param(*values, marks=() if quick else pytest.mark.full, id=id)


def _no_json(word):
    raise ValueError(f"{word} is not JSON")


def command(*words):
    """A string is split as a shell would split it; a path is one word."""
    line = [str(BUILD / "bin" / "ulpgate")]
    for word in words:
        line += shlex.split(word) if isinstance(word, str) else [str(word)]
    return line


def environment(variant):
    return {**os.environ, "ULPGATE_TEST_VARIANT": variant or "sound"}


def _run(line, variant):
    done = subprocess.run(
        line, env=environment(variant), capture_output=True, errors="replace", timeout=PATIENCE_SECONDS, check=False
    )
    return Run(done.returncode, done.stdout, done.stderr)


def ulpgate(*words, variant=None):
    return _run(command(*words), variant)


def shell(line, variant=None):
    return _run(["bash", "-c", line], variant)


def check(*words, variant=None):
    """A quick check that answers in JSON."""
    return ulpgate("check", *words, "--effort quick --json -", variant=variant)


def explain(*words, variant=None):
    return ulpgate("explain", *words, "--json -", variant=variant)


@functools.cache
def listing():
    return {entry["name"]: entry for entry in ulpgate("list --json -").json["implementations"]}


def offered(name):
    """Its entry in the list. Skips the test if it is unavailable."""
    import pytest  # ./dev gpu uses this module without it

    if listing()[name]["status"] != "available":
        pytest.skip(f"{name}: {listing()[name]['reason']}")
    return listing()[name]


def read_json(path):
    return json.loads(Path(path).read_text(), parse_constant=_no_json)


def findings(result, level=None):
    """The kind and output of each finding."""
    return {(f["kind"], f["output"]) for f in result["findings"] if level in (None, f["level"])}


def kinds(result, level=None):
    return {kind for kind, _ in findings(result, level)}


def finding(result, kind, output):
    matches = [f for f in result["findings"] if (f["kind"], f["output"]) == (kind, output)]
    assert len(matches) == 1, findings(result)
    return matches[0]


def numbers(coded):
    """Undoes a witness's run-length coding."""
    runs = (item if isinstance(item, dict) else {"repeat": 1, "value": item} for item in coded)
    return [float(run["value"]) for run in runs for _ in range(run["repeat"])]


def zoo_variants(group):
    names = ctypes.CDLL(ZOO).zoo_variants
    names.restype = ctypes.c_char_p
    return names(group.encode()).decode().split()


def untimed(results):
    return [{key: value for key, value in result.items() if key != "timings"} for result in results]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] not in "ZX"
    except (FileNotFoundError, ProcessLookupError):
        return False


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.005)
    return condition()
