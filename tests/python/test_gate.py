"""A baseline of PyTorch's cross-entropy never fails that loss, and fails each way of making it worse."""

import itertools

import pytest
import torch
from program import EXHAUSTIVE, PASSED, check, offered, slow_case
from program import ulpgate as run
from torch.nn import functional

import ulpgate
import ulpgate.torch


def stock(logits, target):
    return functional.cross_entropy(logits, target, reduction="none")


def clamped_at_50(logits, target):
    return stock(logits, target).clamp(max=50)


def small_losses_zeroed(logits, target):
    loss = stock(logits, target)
    return torch.where(loss < 1e-6, 0, loss)


def last_column_dropped(logits, target):
    return logits[:, :-1].logsumexp(-1) - logits.gather(1, target[:, None])[:, 0]


def cast_to_bf16(logits, target):
    return stock(logits.bfloat16().float(), target)


def mended(logits, target):
    return ulpgate.torch.cross_entropy(logits, target, reduction="none")


def gate(function, baseline, **more):
    return ulpgate.check(function, "cross_entropy", "fp32", effort="quick", baseline=baseline, name="loss", **more)


@pytest.fixture(scope="module")
def baseline(tmp_path_factory):
    path = tmp_path_factory.mktemp("gate") / "baseline.json"
    report = gate(stock, path, update_baseline=True)
    assert report
    if not report.results[0].allowed:
        pytest.skip("PyTorch's cross-entropy has no finding to accept")
    return path


@pytest.mark.parametrize(
    "worse", [clamped_at_50, small_losses_zeroed, slow_case(last_column_dropped), slow_case(cast_to_bf16)]
)
def test_a_worse_loss_fails(worse, baseline):
    report = gate(worse, baseline, seed=1, verbose=True)
    assert not report
    assert all(finding.standing == "new" and finding.news in report.text for finding in report.findings)


def test_the_drop_in_passes_and_the_report_says_that_the_findings_are_gone(baseline):
    report = gate(mended, baseline, seed=1)
    assert report
    assert not report.results[0].allowed
    assert "collapse of the gradient is gone" in report.results[0].mended
    assert "collapse of the gradient is gone" in report.text


@pytest.mark.full
def test_a_baseline_from_any_seed_and_instruction_set_holds_on_every_other():
    runs = list(itertools.product(offered("torch")["instruction_sets"], range(20 if EXHAUSTIVE else 3)))
    for isa, seed in runs:
        with open(f"{isa}-{seed}.json", "w") as file:
            file.write(check(f"torch --op cross_entropy --dtype fp32 --isa {isa} --seed {seed}").out)
    for isa, seed in runs:
        flags = f"--baseline known-{isa}-{seed}.json"
        assert run(f"report {isa}-{seed}.json --update-baseline", flags).status == PASSED
        held = run("report", *(f"{i}-{s}.json" for i, s in runs), flags)
        assert held.status == PASSED, (isa, seed)


def test_an_undeclared_option_is_not_recorded_as_a_bug(tmp_path):
    def smoothed(logits, target):
        return functional.cross_entropy(logits, target, label_smoothing=0.1)

    with pytest.raises(ulpgate.UsageError, match="label_smoothing"):
        ulpgate.check(smoothed, "cross_entropy", "fp32", inputs=[[9.0, 0]], baseline="known.json", update_baseline=True)
    assert not (tmp_path / "known.json").exists()
