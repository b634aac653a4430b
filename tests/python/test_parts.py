"""A PyTorch loss whose classes are split runs on real ranks."""

import os

import matrix_styles as styles
import psutil
import pytest
import torch
import torch.distributed as dist
from program import FULL, slow_case

import ulpgate

SMALL = {"max_rows": 5, "max_classes": 12}


def quick(function, op="cross_entropy", **more):
    return ulpgate.check(
        function,
        op,
        "fp32",
        **{"effort": "quick", "level": "textbook", "framework": "torch", "parts": 2, **SMALL, **more},
    )


@pytest.fixture(autouse=True)
def no_rank_is_left():
    before = set(psutil.Process().children(recursive=True))
    yield
    assert set(psutil.Process().children(recursive=True)) <= before
    assert not dist.is_initialized()


@pytest.mark.parametrize(
    ("function", "op"),
    [(styles.split_cross_entropy, "cross_entropy"), slow_case(styles.split_loss, "linear_cross_entropy")],
)
def test_sound_ranks_pass(function, op):
    report = quick(function, op, parts=3 if op == "cross_entropy" and FULL else 2)
    assert report, report.text


@pytest.mark.full
def test_parts_are_uneven_only_for_a_function_that_takes_its_offset():
    def equal(logits, targets):
        return styles.split_cross_entropy(logits, targets, dist.get_rank() * logits.shape[1])

    def careless(logits, targets, class_offset):
        return equal(logits, targets)

    assert quick(equal)
    assert not quick(careless)


def test_a_loss_that_only_the_first_rank_returns_is_found():
    def on_the_first(logits, targets, class_offset):
        loss = styles.split_cross_entropy(logits, targets, class_offset)
        return loss - loss.detach() * (dist.get_rank() > 0)

    report = quick(on_the_first)
    assert {finding.output for finding in report.findings} == {"value"}
    assert "ulpgate.torch" not in report.text  # no drop-in splits its classes


@pytest.mark.parametrize(
    ("mishap", "detail"),
    [(lambda: os._exit(7), "rank 1 exited with status 7"), slow_case(lambda: 1 / 0, "ZeroDivisionError")],
)
def test_a_rank_that_fails_while_another_waits_is_reported(mishap, detail):
    def fragile(hidden, matrix, targets, class_offset):
        if dist.get_rank() == 1 and hidden.shape == torch.Size([4, 8]) and hidden.count_nonzero() == 0:
            mishap()
        return styles.split_loss(hidden, matrix, targets, class_offset=class_offset)

    (finding,) = quick(fragile, "linear_cross_entropy").findings
    assert (finding.kind, detail in finding.detail) == ("crash", True)


@pytest.mark.parametrize("op", ["linear_cross_entropy", slow_case("cross_entropy")])
def test_a_sum_that_stays_on_its_rank_is_one_cause(op):
    def of_logits(logits, targets, class_offset):
        whole = styles.split_cross_entropy(logits, targets, class_offset)
        own = logits.detach().logsumexp(1)
        others = [torch.empty_like(own) for _ in range(dist.get_world_size())]
        dist.all_gather(others, own)
        return whole - torch.stack(others).logsumexp(0) + own

    def fused(hidden, matrix, targets, class_offset):
        return of_logits(hidden @ matrix.T, targets, class_offset)

    findings = quick(of_logits if op == "cross_entropy" else fused, op).results[0].json["findings"]
    assert {finding["diagnosis"]["cause"] for finding in findings} == {"unshared-sum"}
