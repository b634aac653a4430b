"""A fault is shown once, on ordinary inputs, under its true cause."""

from pathlib import Path

import numpy as np
import pytest
import torch
from plain_losses import log_softmax, losses, only, quick
from program import explain, slow_case
from torch.nn import functional

import ulpgate

SMALL = {"max_rows": 33, "max_classes": 1100}
TORCH = {**SMALL, "framework": "torch"}


def causes(report):
    return [finding.diagnosis and finding.diagnosis["cause"] for finding in report.findings]


def blocks(report):
    """The first line of each block of the terminal's report."""
    return [line for line in report.text.splitlines() if line.startswith(("  ordinary", "  masked", "  extreme"))]


def test_explain_names_the_cause_and_keeps_the_search_for_it_quiet():
    Path("padded.py").write_text(
        "import numpy as np\n"
        "def f(logits: np.ndarray):\n"
        "    print('called', flush=True)\n"
        "    return np.logaddexp.reduce(np.pad(logits, ((0, 0), (0, -logits.shape[1] % 8))), 1)\n"
    )
    wrong, right = (explain("padded.py:f --op logsumexp --logits", row) for row in ("0,0", "1,2,3,4,5,6,7,8"))
    assert [found["diagnosis"]["cause"] for found in wrong.json["findings"]] == ["padding"]
    assert 0 < right.err.count("called") <= wrong.err.count("called") < right.err.count("called") + 12


@pytest.mark.parametrize("multiple", [8, 128])
def test_padding_leads_with_an_ordinary_witness_and_its_multiple(multiple):
    def padded(logits, target):
        return losses(np.pad(logits, ((0, 0), (0, -logits.shape[1] % multiple))), target)

    report = quick(padded, **SMALL)
    first = report.findings[0]
    assert (first.realism, first.diagnosis["cause"]) == ("ordinary", "padding")
    assert f"a multiple of {multiple}" in blocks(report)[0]
    assert sum("padding" in line for line in blocks(report)) == 1


def test_logits_that_are_rounded_are_one_cause_and_pass_once_that_is_declared():
    def narrow(logits, target):
        return losses(np.where(np.abs(logits) < 6e4, logits.astype(np.float16), logits), target)

    report = quick(narrow, **SMALL)
    assert causes(report)[0] == "rounded-logits"
    assert ["rounded to fp16" in line for line in blocks(report)] == [True]
    assert quick(narrow, compute="fp16", **SMALL)


def test_a_divisor_that_changes_with_the_shape_is_a_bug_and_no_convention():
    def chunked(logits, target, ignore_index=-100):
        kept = target.astype(np.int64) != ignore_index
        total = np.where(kept, losses(logits, np.where(kept, target, 0)), 0).astype(np.float64).sum()
        return logits.dtype.type(total / (len(kept) if len(kept) > 40 else kept.sum()))

    first = quick(chunked, max_classes=300).findings[0]
    assert (first.kind != "convention", first.diagnosis["cause"], first.shape[0]) == (True, "divisor", 41)


def through_the_sum(logits, target):
    return torch.logsumexp(logits, 1) - logits.gather(1, target.long()[:, None])[:, 0]


def test_digits_lost_under_an_offset_are_one_cause_with_an_onset_that_a_scan_confirms():
    report = quick(through_the_sum, **TORCH)
    assert len(blocks(report)) == 1
    assert {(finding.realism, finding.onset_of) for finding in report.findings} == {("ordinary", "offset")}
    onset = min(finding.onset for finding in report.findings)
    assert quick(through_the_sum, max_logit=onset / 2, **TORCH)
    assert not quick(through_the_sum, max_logit=2 * onset, **TORCH)


def test_the_verdict_names_what_the_code_is_declared_to_be_for():
    def unguarded(logits, labels):
        return -(labels * log_softmax(logits)).sum(1).astype(logits.dtype)

    assert quick(unguarded, "soft_cross_entropy", max_logit=50, **SMALL).findings[0].realism == "masked"
    report = quick(unguarded, "soft_cross_entropy", max_logit=50, no_masks=True, **SMALL)
    assert report
    assert "max-logit=50 no-masks" in report.text.splitlines()[0]


def test_a_baseline_does_not_let_the_limits_narrow_unseen():
    assert quick(losses, baseline="known.json", update_baseline=True, **SMALL)
    assert quick(losses, baseline="known.json", **SMALL)
    assert only(quick(losses, baseline="known.json", max_logit=10, **SMALL)).status == "unavailable"


def upcast(logits, target):
    return functional.cross_entropy(logits.float(), target.long(), reduction="none").to(logits.dtype)


def test_code_that_computes_in_fp32_is_blamed_for_collapse_alone():
    report = quick(upcast, dtype="bf16", level="strict", **TORCH)
    assert {finding.kind for finding in report.findings} <= {"collapse", "zero-sum"}
    assert len(blocks(report)) == 1
    assert quick(upcast, dtype="bf16", compute="fp32", **TORCH)


@pytest.mark.parametrize("factor", [1.01, slow_case(0.97), slow_case(2)])
def test_a_constant_factor_is_seen_in_16_bits_and_is_one_cause(factor):
    def scaled(logits, target):
        return (factor * functional.cross_entropy(logits.float(), target.long(), reduction="none")).to(logits.dtype)

    report = quick(scaled, dtype="bf16", compute="fp32", **TORCH)
    assert f"a constant factor of {factor} " in blocks(report)[0]
    assert set(causes(report)[:2]) == {"factor"}
    assert "smoothing" not in report.text


def test_a_clamp_is_named_with_its_value_and_its_onset():
    def clamped(logits, target):
        return np.minimum(losses(logits, target), logits.dtype.type(-np.log(1e-12)))

    first = quick(clamped, **SMALL).findings[0]
    assert (first.diagnosis["cause"], first.onset_of) == ("clamp", "gap")
    assert "1e-12" in first.diagnosis["text"]
    assert first.onset == pytest.approx(27.63, abs=0.1)


def test_an_approximate_tanh_passes_with_the_flag_that_the_report_names():
    def capped(logits, target):
        fraction, exponent = np.frexp(np.tanh(logits.astype(np.float64) / 20))
        return losses(20 * np.ldexp(np.round(fraction * 2**15) / 2**15, exponent), target).astype(logits.dtype)

    diagnosis = quick(capped, options={"softcap": 20}, **SMALL).findings[0].diagnosis
    assert diagnosis["cause"] == "approximate-tanh"
    declared = float(diagnosis["fix"].split("--tanh-error ")[1].rstrip("."))
    assert quick(capped, options={"softcap": 20}, tanh_error=declared, **SMALL)


def test_a_fault_that_no_model_predicts_gets_no_cause():
    def wavy(logits, target):
        return losses(logits, target) * (1 + np.sin(logits[:, 0].clip(-9, 9) + 1) / 50).astype(logits.dtype)

    assert set(causes(quick(wavy, max_logit=50, **SMALL))) <= {None, "shift"}


@pytest.mark.parametrize(
    ("loss", "flag"),
    [
        (lambda z, t: 0.9 * losses(z, t) - 0.1 * log_softmax(z).mean(1).astype(z.dtype), "label_smoothing.{1,3}0.1"),
        (lambda z, t: losses(z / 2, t), "temperature.{1,3}2"),
    ],
)
def test_an_option_that_was_not_declared_is_named_before_anything_is_checked(loss, flag):
    with pytest.raises(ulpgate.UsageError, match=flag):
        quick(loss, **SMALL)


def test_explain_shows_what_a_call_on_matrices_prints_but_not_the_search_for_its_cause():
    Path("scaled.py").write_text("""
import numpy as np

def attention(query, key, value):
    print(key.ravel().tolist(), flush=True)
    scores = query.astype(float) @ key.swapaxes(-1, -2) / np.sqrt(query.shape[-1])
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return (1.5 * weights / weights.sum(-1, keepdims=True) @ value).astype(query.dtype)
""")
    run = explain("scaled.py:attention --op attention --dtype fp32 --logits=2,0")
    assert run.json["findings"][0]["diagnosis"]
    assert run.err.splitlines().count("[2.0, 0.0]") == 1
