"""Entropy, a token's log-probability, binary cross-entropy and the KL estimator, as training code computes them."""

import math
import runpy

import pytest
import reproduce
import stock
import torch
from program import DTYPES, FULL, ROOT, slow_case
from torch.nn import functional

import ulpgate

OPS = ["entropy", "token_log_probability", "binary_cross_entropy", "kl_estimator"]
SMALL = {} if FULL else {"max_rows": 33, "max_classes": 140}


def quick(function, op, dtype="fp32", **more):
    return ulpgate.check(function, op, dtype, **{"effort": "quick", "framework": "torch", **SMALL, **more})


def found(report, level):
    return {(finding.kind, finding.output) for finding in report.findings if finding.level == level}


@pytest.mark.parametrize(
    ("op", "dtype"),
    [slow_case(op, dtype, quick=o == d) for o, op in enumerate(OPS) for d, dtype in enumerate(DTYPES)],
)
def test_the_stock_formula_in_fp64_passes_textbook(op, dtype):
    def loss(logits, *second, reduction="none"):
        return stock.loss(op, logits, *second, reduction=reduction).to(logits.dtype)

    report = quick(loss, op, dtype, level="textbook")
    assert report, str(report)


def test_entropy_is_nan_at_a_masked_class():
    report = quick(lambda logits: -(logits.softmax(1) * logits.log_softmax(1)).sum(1), "entropy")
    (value,) = [finding for finding in report.findings if (finding.kind, finding.output) == ("mask", "value")]
    assert math.isnan(value.got)
    assert value.witness.logits.min() == -math.inf
    assert value.witness.logits.shape == (1, 2)


def test_a_gathered_log_softmax_collapses():
    def log_probability(logits, tokens):
        shifted = logits - logits.detach().amax(1, keepdim=True)
        return (shifted - shifted.exp().sum(1, keepdim=True).log()).gather(1, tokens.long()[:, None])[:, 0]

    report = quick(log_probability, "token_log_probability")
    assert {("collapse", "value"), ("collapse", "gradient")} <= found(report, "strict")
    assert not found(report, "textbook")


def test_the_usual_kl_estimator_cancels():
    report = quick(lambda policy, reference: (reference - policy).exp() - (reference - policy) - 1, "kl_estimator")
    assert ("cancellation", "value") in found(report, "strict")
    assert not found(report, "textbook")
    assert all(finding.shape == (1, 1) for finding in report.findings)


def test_the_log_of_a_sigmoid_overflows():
    def loss(logits, labels):
        return -labels * logits.sigmoid().log() - (1 - labels) * (-logits).sigmoid().log()

    report = quick(loss, "binary_cross_entropy")
    (value,) = [finding for finding in report.findings if (finding.kind, finding.output) == ("non-finite", "value")]
    assert 87 < abs(value.witness.logits.item()) < 200


def test_a_clamp_of_the_estimator_is_a_bug():
    def clamped(policy, reference):
        gap = (reference - policy).clamp(-20, 20)
        return gap.expm1() - gap

    assert ("accuracy", "value") in found(quick(clamped, "kl_estimator"), "textbook")


def test_an_element_that_takes_its_neighbours_label_is_found():
    def loss(logits, labels):
        return functional.binary_cross_entropy_with_logits(
            logits, labels.roll(int(logits.shape[1] > 99), 1), reduction="none"
        )

    assert not quick(loss, "binary_cross_entropy", level="textbook")


@pytest.mark.parametrize("op", ["binary_cross_entropy", slow_case("entropy")])
def test_pytorchs_findings_come_back_without_ulpgate(op):
    (result,) = quick("torch", op, framework=None).results
    assert result.json["logits_checked"] > 1e4
    reproduce.assert_no_finding_is_false(result.json)


@pytest.mark.full
@pytest.mark.parametrize(("name", "op"), [("log_probability", "token_log_probability"), ("entropy", "entropy")])
def test_trls_functions_are_checked_as_published(name, op):
    function = runpy.run_path(str(ROOT / "examples" / "trl_functions.py"))[name]
    report = quick(function, op, axes="batch,time,classes")
    assert report.results[0].json["logits_checked"] > 1e7
    assert "crash" not in {finding.kind for finding in report.findings}
    if op == "entropy":
        is_nan = function(torch.tensor([[[0, -math.inf]]])).isnan().item()
        assert (("mask", "value") in found(report, "textbook")) == is_nan


@pytest.mark.parametrize(("dtype", "logit", "label"), [("fp64", 33, 0), ("fp16", 4.02, 0.0935), ("bf16", 4.125, 0.112)])
def test_a_sigmoid_that_is_taken_from_the_rounded_softplus_is_no_bug(dtype, logit, label):
    def loss(logits, labels):
        return torch.logsumexp(torch.stack([logits, torch.zeros_like(logits)]), 0) - labels * logits

    report = ulpgate.explain(loss, "binary_cross_entropy", dtype, logits=[logit], labels=[label], level="textbook")
    assert report.passed, report.text
