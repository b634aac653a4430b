"""--derivatives and --teacher-dtype."""

import math
from pathlib import Path

import jax
import numpy as np
import pytest
import reproduce
import stock
import torch
from program import DTYPES, FINDINGS, FULL, OPS, PASSED, UNCHECKED, check, explain, read_json, shell, slow_case
from program import ulpgate as run_program
from torch.nn import functional

import ulpgate

ALL = ["teacher", "forward", "second"]
SMALL = {} if FULL else {"max_rows": 9, "max_classes": 40}

BY_HAND = """
import torch
from torch.nn import functional

class Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx, logits, targets):
        ctx.gradient = logits.softmax(1) - functional.one_hot(targets.long(), logits.shape[1])
        return functional.cross_entropy(logits, targets.long(), reduction="none")

    @staticmethod
    def backward(ctx, upstream):
        return upstream[:, None] * ctx.gradient, None

def loss(logits, targets):
    return Fused.apply(logits, targets)
"""


def quick(function, op, dtype="fp32", **more):
    settings = {"effort": "quick", "level": "textbook", "framework": "torch", **SMALL, **more}
    return ulpgate.check(function, op, dtype, **settings)


def statuses(results):
    return {result.get("derivative"): result["status"] for result in results}


def by_derivative(report):
    return statuses(result.json for result in report.results)


@pytest.mark.parametrize("op", OPS)
def test_the_oracle_agrees_with_autograd_in_fp64(op):
    numbers = {"logits": [0.5, -1.25, 2.0], "direction": [1.0, -2.0, 0.25]}
    second = {"target": 1} if op in ("cross_entropy", "token_log_probability") else {}
    if op in ("soft_cross_entropy", "binary_cross_entropy"):
        second = {"labels": [0.25, 0.125, 0.625]}
    elif not second and op not in ("softmax", "log_softmax", "logsumexp", "entropy"):
        second = {"teacher": [-1.0, -0.5, -3.0]}
    report = ulpgate.explain(
        lambda *given: stock.loss(op, *given), op, "fp64", framework="torch", derivatives=ALL, **numbers, **second
    )
    further = report.json["derivatives"]
    assert set(further) == set(ALL) - (set() if second.keys() & {"labels", "teacher"} else {"teacher"})
    for name, explained in further.items():
        elements = explained["value" if name == "forward" else "gradient"]
        assert any(elements["got"])
        np.testing.assert_allclose(elements["got"], [float(x) for x in elements["exact"]], rtol=1e-12)


@pytest.mark.parametrize(
    ("op", "dtype"),
    [
        slow_case(op, dtype, quick=o % 3 == 0 and d == o // 3 % 4)
        for o, op in enumerate(["softmax", "log_softmax", "logsumexp", "cross_entropy", "binary_cross_entropy"])
        for d, dtype in enumerate(DTYPES)
    ],
)
@pytest.mark.in_turn("dtype")
def test_stock_code_in_fp64_passes(op, dtype):
    report = quick(lambda z, *y: stock.loss(op, z, *y).to(z.dtype), op, dtype, derivatives=ALL)
    assert report, str(report)
    assert {None, "forward", "second"} <= by_derivative(report).keys()


def test_jax_is_differentiated_too():
    def loss(logits, labels):
        return -labels * jax.nn.log_sigmoid(logits) - (1 - labels) * jax.nn.log_sigmoid(-logits)

    def cut_off(logits, labels):
        return loss(logits, jax.lax.stop_gradient(labels))

    settings = {"framework": "jax", "classes": 3, "max_classes": None, "max_rows": 2, "vary": []}
    assert quick(loss, "binary_cross_entropy", derivatives=ALL, **settings)
    report = quick(cut_off, "binary_cross_entropy", derivatives="teacher", **settings)
    assert by_derivative(report) == {None: "pass", "teacher": "fail"}


@pytest.mark.full
def test_tensorflow_is_differentiated_too():
    ops = "--op log_softmax,binary_cross_entropy"
    run = check("tensorflow", ops, "--dtype fp32 --level textbook --derivatives", ",".join(ALL))
    assert len(run.results) == 7
    for result in run.results:
        assert result["logits_checked"] > 1e6
        assert all(shown.is_wrong for shown in reproduced(result))


def reproduced(result):
    return reproduce.run_all([reproduce.program_for(result, found) for found in result["findings"]])


def test_a_teachers_gradient_of_nan_is_found():
    def divergence(logits, teacher):
        log_q, p = logits.log_softmax(1), teacher.softmax(1)
        return (torch.xlogy(p, p) - p * log_q.masked_fill(p == 0, 0)).sum(1)

    report = quick(divergence, "kl_divergence", derivatives="teacher")
    assert any(found.derivative == "teacher" and math.isnan(found.got) for found in report.findings)


def test_a_zero_is_a_bug_and_a_refusal_is_unchecked():
    Path("fused.py").write_text(BY_HAND)
    line = "fused.py:loss --op cross_entropy --dtype fp32 --level textbook"
    run = run_program(
        "check", line, "--effort quick --max-rows 9 --max-classes 40 --derivatives forward,second --json r.json"
    )
    results = read_json("r.json")["results"]
    assert (run.status, statuses(results)) == (FINDINGS, {None: "pass", "forward": "unavailable", "second": "fail"})
    assert "it refuses the tangent" in results[1]["reason"]
    assert {found["got"] for found in results[2]["findings"]} == {0}
    assert all(shown.is_wrong for shown in reproduced(results[2]))
    assert shell(run.again[0]).status == FINDINGS
    assert run_program("replay fused.py:loss r.json").status == FINDINGS


def test_a_baseline_keeps_each_derivative_apart():
    def detached(logits, labels):
        return functional.binary_cross_entropy_with_logits(logits, labels.detach(), reduction="none")

    settings = {"op": "binary_cross_entropy", "baseline": "known.json", "vary": []}
    quick(detached, update_baseline=True, **settings)
    assert not quick(detached, derivatives="teacher", **settings)
    quick(detached, derivatives="teacher", update_baseline=True, **settings)
    assert quick(detached, derivatives="teacher", **settings)


def test_a_plugin_has_no_further_derivative():
    run = explain("fixed --op softmax --logits=1,2 --derivatives second")
    assert (run.status, run.json["derivatives"]["second"]["status"]) == (UNCHECKED, "unavailable")


def test_what_an_op_lacks_is_refused():
    check("fixed --op softmax --derivatives teacher").assert_refused("--derivatives teacher")
    check("fixed --op softmax --teacher-dtype fp32").assert_refused("--teacher-dtype")
    check("fixed --derivatives third").assert_refused("third", "second")


@pytest.mark.parametrize(
    ("dtype", "teacher"),
    [slow_case(a, b, quick=(a, b) in (("bf16", "fp32"), ("fp64", "fp16"))) for a in DTYPES for b in DTYPES if a != b],
)
@pytest.mark.in_turn("teacher")
def test_fixed_takes_a_teacher_in_another_format(dtype, teacher):
    run = check("fixed --dtype", dtype, "--teacher-dtype", teacher, "" if FULL else "--max-rows 9 --max-classes 40")
    assert run.status == PASSED
    assert [result["teacher_dtype"] for result in run.results] == [teacher] * 7


def test_a_function_gets_the_teacher_in_its_own_format():
    seen = set()

    def divergence(logits, teacher):
        seen.add((logits.dtype, teacher.dtype))
        return stock.loss("kl_divergence", logits, teacher).float()

    assert quick(divergence, "kl_divergence", "bf16", teacher_dtype=torch.float32)
    assert seen == {(torch.bfloat16, torch.float32)}


def test_a_witness_keeps_its_teachers_digits():
    run = explain("fixed --op kl_estimator --dtype bf16 --teacher-dtype fp64 --logits=-1 --teacher=-1.001")
    assert (run.status, run.json["input"]["teacher"]) == (PASSED, [-1.001])
    assert float(run.json["value"]["exact"][0]) == pytest.approx(math.expm1(-0.001) + 0.001)
    assert check("standard --op jsd --dtype bf16 --teacher-dtype fp32").status == UNCHECKED
