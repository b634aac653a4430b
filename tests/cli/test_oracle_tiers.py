"""The fast tier gives MPFR's verdicts, and leaves MPFR little to do."""

import numpy as np
import pytest
from program import DTYPES, FINDINGS, NUMERIC, OPS, PASSED, TEACHER_OPS, slow_case, ulpgate, untimed


def verdict(result):
    maxima = {
        (output, key): value
        for output, statistics in result["statistics"].items()
        for key, value in statistics.items()
        if key.startswith("max_")
    }
    return result["status"], result["logits_checked"], result["findings"], maxima


@pytest.fixture
def saved():
    """Rows from flat to far beyond underflow, with masks and offsets, and teachers from equal to distant."""
    random = np.random.default_rng(0)
    logits = random.normal(size=(48, 19)) * np.geomspace(0.01, 300, 48)[:, None]
    logits[::5] += 1000
    logits[::3, ::4] = -np.inf
    np.save("logits.npy", logits)
    np.save("labels.npy", random.choice([0, 1, 0.3], size=logits.shape))
    np.save("teacher.npy", logits + random.normal(size=logits.shape) * random.choice([0, 1e-6, 1e-2, 3], size=(48, 1)))


@pytest.mark.usefixtures("saved")
@pytest.mark.parametrize(("name", "op"), [*(("standard", op) for op in OPS), ("paper", "distillation")])
def test_mpfr_alone_gives_the_same_findings_and_maxima(name, op):
    second = "--targets teacher.npy" if op in (*TEACHER_OPS, "kl_estimator") else ""
    second = "--targets labels.npy" if op == "binary_cross_entropy" else second
    line = f"check {name} --op {op} --inputs logits.npy {second} --json -"
    fast, slow = ulpgate(line).results, ulpgate(line, "--oracle mpfr").results
    assert [result["dtype"] for result in fast] == DTYPES
    assert [verdict(result) for result in fast] == [verdict(result) for result in slow]
    for with_tier, without in zip(fast, slow, strict=True):
        assert with_tier["timings"]["mpfr_logits"] < without["timings"]["mpfr_logits"] >= without["logits_checked"]


@pytest.mark.usefixtures("saved")
def test_the_scalar_instruction_set_gives_the_same_result():
    line = "check standard --op cross_entropy --inputs logits.npy --json -"
    best, scalar = (untimed(ulpgate(line, flag).results) for flag in ("", "--oracle-isa scalar"))
    assert [verdict(result) for result in best] == [verdict(result) for result in scalar]


@pytest.mark.parametrize(
    ("words", "variant", "status"),
    [
        pytest.param(["fixed --op softmax --dtype fp32"], None, PASSED, id="softmax-fp32"),
        slow_case(["fixed --op soft_cross_entropy --dtype bf16"], None, PASSED, id="soft"),
        slow_case([NUMERIC], "wrong-everywhere", FINDINGS, id="wrong-everywhere"),
    ],
)
def test_a_normal_check_is_broad_and_seldom_needs_mpfr(words, variant, status):
    run = ulpgate("check", *words, "--json -", variant=variant)
    assert run.status == status
    assert run.result["logits_checked"] >= 5e7
    assert run.result["timings"]["mpfr_logits"] < 0.001 * run.result["logits_checked"]
