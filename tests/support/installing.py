"""What the tests of the ways of installing share."""

import shlex
from pathlib import Path

from program import FINDINGS, shell

NAIVE = "import numpy as np\ndef softmax(z):\n    return np.exp(z) / np.exp(z).sum(-1, keepdims=True)\n"


def succeed(*words):
    run = shell(shlex.join(map(str, words)))
    assert run.status == 0, run.out + run.err
    return run.out


def assert_names_the_naive_softmaxs_fault(program):
    Path("naive.py").write_text(NAIVE)
    run = shell(f"{program} check naive.py:softmax --op softmax --dtype fp32 --effort quick")
    assert run.status == FINDINGS, run.err
    assert "the maximum is not subtracted" in run.out
