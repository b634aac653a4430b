"""What collapse does to a user's own rows, and where Adam's margins lie against the cliff."""

import math
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from program import ROOT, read_json, ulpgate

FP32 = "--op cross_entropy --dtype fp32"
MARGINS = np.array([-40, -3.5, 0.25, 2, 5, 7, 16, 17, 30, 200])


def check_rows(logits, targets, *words, name="standard"):
    """The result, and the text as one line."""
    np.savez("rows.npz", logits=logits, targets=targets)
    run = ulpgate("check", name, "--inputs rows.npz --targets rows.npz --json result.json", *words)
    assert run.out, run.err
    return read_json("result.json")["results"][0], " ".join(run.out.split())


def check_margins(margins, *words, name="standard"):
    return check_rows(np.stack([np.zeros(len(margins)), margins], 1), np.ones(len(margins), int), *words, name=name)


@pytest.mark.parametrize("op", ["cross_entropy", "soft_cross_entropy", "log_softmax", "softmax"])
@pytest.mark.parametrize(("dtype", "lost"), [("fp64", [200]), ("fp32", [17, 30]), ("bf16", [7, 16, 17, 30])])
def test_rows_between_the_cliff_and_underflow_are_counted(op, dtype, lost):
    def gradient(margins):
        return sum((1 / (1 + math.exp(-m)) if op == "softmax" else 1) / (1 + math.exp(m)) for m in margins)

    impact = check_margins(MARGINS, f"--op {op} --dtype {dtype}")[0]["impact"]
    assert (impact["rows"], impact["rows_past_cliff"]) == (10, len(lost))
    assert impact["gradient"] == pytest.approx(gradient(MARGINS), rel=1e-12)
    assert impact["gradient_lost"] == pytest.approx(gradient(lost), rel=1e-12, abs=0)
    counted = np.repeat(np.arange(128) + impact["least_margin"], impact["margins"])
    assert counted.tolist() == [-32, -4, 0, 2, 5, 7, 16, 17, 30, 95]


@pytest.mark.parametrize("dtype", ["fp64", "fp32", "bf16", "fp16"])
def test_the_fixed_kernel_loses_no_row_even_at_underflow(dtype):
    logits = np.zeros((1600, 50))
    logits[:, 0] = np.arange(1600) / 2
    result, text = check_rows(logits, np.zeros(1600, int), "--op cross_entropy --dtype", dtype, name="fixed")
    assert (result["impact"]["rows"], result["impact"]["rows_past_cliff"]) == (1600, 0)
    assert "none is past the cliff" in text


def test_the_margin_is_against_all_other_classes_and_the_same_on_any_threads():
    random = np.random.default_rng(0)
    logits, targets = random.normal(size=(900, 300)).astype("f4"), random.integers(300, size=900)
    logits[np.arange(900), targets] += random.uniform(0, 30, 900)
    others = np.where(np.arange(300) == targets[:, None], -np.inf, logits.astype("f8"))
    margins = logits[np.arange(900), targets] - np.logaddexp.reduce(others, axis=1)
    one, four = (check_rows(logits, targets, FP32, f"--threads {n}")[0]["impact"] for n in (1, 4))
    assert one == four
    assert one["margins"] == np.histogram(margins, np.arange(-32, 97))[0].tolist()
    assert one["gradient"] == pytest.approx((1 / (1 + np.exp(margins))).sum(), rel=1e-6)
    assert (margins > 17.4).sum() <= one["rows_past_cliff"] <= (margins > 13).sum()


def test_padding_and_rows_with_no_answer_are_left_out():
    logits = [[20, 0], [20, 0], [np.nan, 0], [np.inf, 0], [0, np.nan], [0, np.inf], [1, 0], [1, -np.inf]]
    impact = check_rows(logits, [0, -100] + [0] * 6, FP32, "--set ignore_index=-100", name="fixed")[0]["impact"]
    assert (impact["rows"], impact["rows_past_cliff"]) == (3, 0)
    assert np.flatnonzero(impact["margins"]).tolist() == [32 + 1, 32 + 20, 127]


def test_a_temperature_divides_the_margin():
    impact = check_margins([20, 40], FP32, "--set temperature=2", name="fixed")[0]["impact"]
    assert (impact["rows"], impact["margins"][32 + 10], impact["margins"][32 + 20]) == (2, 1, 1)


def test_there_is_no_share_where_no_gradient_is_small():
    assert "impact" not in check_margins([20], FP32, "--set label_smoothing=0.1", name="fixed")[0]
    assert "impact" not in check_rows([[20, 0]], [[0.5, 0.5]], "--op soft_cross_entropy --dtype fp32")[0]


def test_the_text_does_not_take_many_rows_for_much_gradient():
    _, text = check_margins([0] + [20] * 9, FP32)
    assert "9 of 10 rows (90%) are past the cliff" in text
    assert "loses 3.7e-06% of" in text
    assert "This is little" in text
    assert "10% are below 1, 100% below 21." in text
    _, text = check_margins([20, 21], FP32)
    assert "loses 100% of" in text
    assert "This is little" not in text


@pytest.mark.parametrize(
    ("name", "dtype", "eps", "phrases"),
    [
        ("standard", "fp32", 1e-8, ["estimate", "= 18.4", "past the measured cliff at 16.6", "raise eps to 1e-6"]),
        ("standard", "fp32", 1e-7, ["= 16.1", "past the measured cliff at 15.9 (1000 classes)"]),
        ("standard", "fp32", 1e-6, ["= 13.8", "short of the measured cliff at 15.9"]),
        ("standard", "fp64", 1e-8, ["short of the measured cliff at 36.0"]),
        ("standard", "fp64", 1e-16, ["= 36.8", "past the measured cliff at 36.7", "raise eps to 1e-15"]),
        ("standard", "bf16", 1e-8, ["past the measured cliff", "No usual eps", "fp32"]),
        ("fixed", "fp32", 1e-8, ["has no cliff"]),
        ("fixed", "fp16", 1e-8, ["underflows at 16.6"]),
    ],
)
def test_the_equilibrium_is_set_against_the_measured_cliff(name, dtype, eps, phrases):
    _, text = check_margins([1], f"--op cross_entropy --dtype {dtype} --adam-eps {eps}", name=name)
    for phrase in phrases:
        assert phrase in text


def test_a_stored_result_can_be_asked_about_an_epsilon():
    assert "equilibrium" not in check_margins([1], FP32)[1]
    assert "past the measured cliff" in ulpgate("report result.json --adam-eps 1e-8").out


@pytest.mark.full
def test_a_mean_over_wide_rows_with_padding():
    Path("loss.py").write_text("import torch\ndef loss(z, t): return torch.nn.functional.cross_entropy(z, t)\n")
    logits = np.zeros((4, 40000), "f4")
    logits[:, 0] = [40, 40, 12, 40]
    result, text = check_rows(logits, [0, -100, 0, -100], FP32, "--set ignore_index=-100", name="loss.py:loss")
    assert (result["impact"]["rows"], result["impact"]["rows_past_cliff"]) == (2, 1)
    assert "not checked" not in text


@pytest.mark.full
def test_the_language_model_example():
    said = subprocess.run([sys.executable, ROOT / "examples" / "distilgpt2.py"], capture_output=True, text=True)
    assert said.returncode == 0, said.stderr
    print(said.stdout)

    import torch
    from safetensors.torch import load_file

    saved = load_file("distilgpt2.safetensors")
    logits, targets = saved["logits"].flatten(0, 1), saved["targets"].flatten()
    rows = (targets != -100).nonzero()[:, 0]
    for dtype, result in zip((torch.float32, torch.bfloat16), read_json("distilgpt2.json")["results"], strict=True):
        narrow = logits.to(dtype, copy=True).requires_grad_()
        torch.nn.functional.cross_entropy(narrow, targets, reduction="sum").backward()
        lost = int((narrow.grad[rows, targets[rows]] >= 0).sum())
        assert (result["impact"]["rows"], result["impact"]["rows_past_cliff"]) == (len(rows), lost)
    assert len(re.findall("your rows", said.stdout)) == 2
