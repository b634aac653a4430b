"""Blind checks of the Python libraries. What each gives is taken from a reproducer, so these outlive its faults."""

import math

import definitions
import pytest
from program import DTYPES, EXHAUSTIVE, FINDINGS, OPS, PASSED, check, findings, offered, ulpgate, untimed
from reproduce import assert_no_finding_is_false, directly, one_row

from ulpgate.worker.vendors import VENDORS

INF = math.inf
FULL = pytest.mark.full


def call_of(logits, upstream=(1,), target=None, **second):
    return {"logits": logits, "upstream": upstream, **second} | ({} if target is None else {"target": [target]})


def assert_the_cliff_is_real(result):
    def slope(margin):
        call = call_of([margin, 0], target=0) if "entropy" in result["op"] else call_of([margin, 0], [1, 0])
        return directly(result, {"witness": one_row(result, **call), "output": "gradient"})[0]

    cliff = result["collapse_margin"]
    assert slope(9 if cliff is None else cliff * 0.98) != 0
    assert cliff is None or slope(cliff) == 0


COLLAPSE = (call_of([40, 0], target=0), "collapse", "gradient")
LEAK = (call_of([0, 1, -INF], labels=[0.5, 0.5, 0]), "mask", "value")
SAME = call_of([0, 2], teacher=[0, 2])


def known(vendor, op, dtype, *faults, marks=FULL):
    """Each fault is a call on which some release was wrong, with its kind and output."""
    return pytest.param(vendor, op, dtype, faults, marks=marks, id=f"{vendor}-{op}-{dtype}")


@pytest.mark.parametrize(
    ("vendor", "op", "dtype", "faults"),
    [
        known("torch", "cross_entropy", "fp64", COLLAPSE),
        known("torch", "cross_entropy", "fp32", (call_of([9, -9, -9], target=0), "collapse", "gradient"), marks=()),
        known("torch", "cross_entropy", "bf16", COLLAPSE),
        known("torch", "cross_entropy", "fp16", (call_of([0] * 65536, target=0), "non-finite", "value")),
        *(known("torch", "softmax", x, (call_of([40, 0], [1, 0]), "collapse", "gradient")) for x in DTYPES[:3]),
        known("torch", "softmax", "fp16", (call_of([9, 0], [1024, 0]), "collapse", "gradient")),
        known("torch", "log_softmax", "fp64", (call_of([40, 0], [1, 0]), "collapse", "gradient")),
        known("torch", "soft_cross_entropy", "fp32", LEAK),
        known("torch", "kl_divergence", "fp32", (SAME, "cancellation", "value"), marks=()),
        known("torch", "distillation", "bf16", (SAME, "cancellation", "gradient")),
        known("torch-compile", "cross_entropy", "bf16", COLLAPSE),
        known("optax", "cross_entropy", "fp64", COLLAPSE),
        known("optax", "cross_entropy", "fp32", COLLAPSE, (call_of([2**25] * 3, target=0), "shift", "value")),
        known("optax", "cross_entropy", "bf16", COLLAPSE, (call_of([32, 32, 31], target=0), "shift", "value")),
        known("optax", "cross_entropy", "fp16", (call_of([9, 0], [1024], target=0), "collapse", "gradient")),
        known("optax", "soft_cross_entropy", "fp32", LEAK),
        known("onnxruntime", "logsumexp", "fp32", (call_of([-INF, -INF]), "mask", "value"), marks=()),
        known("onnxruntime", "log_softmax", "fp32", (call_of([-120, 0], [1, 0]), "non-finite", "value"), marks=()),
        known("scipy", "log_softmax", "fp64", (call_of([37, 0], [1, 0]), "collapse", "value"), marks=()),
    ],
)
def test_a_known_fault_is_found_while_it_is_there(vendor, op, dtype, faults):
    offered(vendor)
    result = check(vendor, "--op", op, "--dtype", dtype).result
    assert result["logits_checked"] > 1e7
    for call, kind, output in faults:
        witness = one_row(result, **call)
        (got,), exact = directly(result, {"witness": witness, "output": output}), definitions.exact(witness, output)
        assert got == pytest.approx(exact, rel=0.05, abs=1e-300) or (kind, output) in findings(result)
    assert_no_finding_is_false(result)
    if "collapse_margin" in result and op in ("softmax", "log_softmax", "cross_entropy"):
        assert_the_cliff_is_real(result)


@FULL
@pytest.mark.parametrize(
    ("vendor", "op"), [(name, op) for name, vendor in VENDORS.items() for op in vendor.ops if op in OPS]
)
def test_each_finding_is_reproduced_without_ulpgate(vendor, op):
    """test_matrix_ops.py has the other ops."""
    offered_dtypes = offered(vendor)["ops"][op]
    # These two take long over each format.
    dtypes = {"liger": ["fp32"], "torch-compile": ["bf16"]}.get(vendor, offered_dtypes)
    # Not by `in_turn`: a vendor's formats are not known when the tests are collected.
    turn = list(VENDORS[vendor].ops).index(op) % len(dtypes)
    run = check(vendor, "--op", op, "--dtype", ",".join(dtypes) if EXHAUSTIVE else dtypes[turn])
    assert run.status in (PASSED, FINDINGS)
    for result in run.results:
        assert_no_finding_is_false(result)


@FULL
@pytest.mark.parametrize("seed", range(20 if EXHAUSTIVE else 3))
def test_torchs_main_functions_pass_textbook(seed):
    run = check("torch --op softmax,log_softmax,cross_entropy --dtype fp64,fp32 --seed", seed)
    assert len(run.results) == 6
    for result in run.results:
        assert not findings(result, "textbook")
        call = call_of([40, 0], target=0) if result["op"] == "cross_entropy" else call_of([40, 0], [1, 0])
        collapses = directly(result, {"witness": one_row(result, **call), "output": "gradient"})[0] == 0
        assert (("collapse", "gradient") in findings(result)) == collapses


def test_a_librarys_checks_give_the_same_side_by_side():
    one, two = (
        ulpgate(f"check scipy --op softmax --max-rows 9 --max-classes 40 --effort quick --threads {n} --json -")
        for n in (1, 2)
    )
    assert len(one.results) == 3
    assert untimed(one.results) == untimed(two.results)
