"""What a blind check says of the built-in implementations."""

import pytest
from program import (
    DTYPES,
    FEW_ROWS,
    FINDINGS,
    FULL,
    MATRIX_OPS,
    NARROW,
    OPS,
    PASSED,
    check,
    explain,
    finding,
    findings,
    kinds,
    numbers,
    offered,
    read_json,
    shell,
    slow_case,
    ulpgate,
)

SEEDS = [0, *(slow_case(seed) for seed in range(1, 20))]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize(("name", "level"), [("fixed", "strict"), ("standard", "textbook")])
@pytest.mark.in_turn("seed")
def test_passes_its_level(name, level, op, seed):
    dtypes = DTYPES if FULL else DTYPES[OPS.index(op) % 2 :: 2]
    run = check(name, "--op", op, "--level", level, "--seed", seed, "--dtype", ",".join(dtypes), FEW_ROWS, NARROW)
    assert [(r["dtype"], r["status"], r["findings"]) for r in run.results] == [(dtype, "pass", []) for dtype in dtypes]
    assert all(result["logits_checked"] > (1e7 if FULL else 1e6) for result in run.results)
    assert run.status == PASSED


@pytest.mark.parametrize(("dtype", "cliff"), [("bf16", 5.5), ("fp32", 16.6), ("fp64", 36.7)])
def test_standard_cross_entropy_collapses_at_the_papers_cliff(dtype, cliff):
    run = check("standard --op cross_entropy --dtype", dtype)
    assert run.status == FINDINGS
    assert run.result["collapse_margin"] == pytest.approx(cliff, abs=0.1)
    assert {("collapse", "gradient"), ("zero-sum", "gradient")} <= findings(run.result, "strict")
    assert not findings(run.result, "textbook")
    assert [(c["classes"], c["target"]) for c in run.result["cliffs"]] == [(2, 0), (1000, 0), (1000, 500), (1000, 999)]


def test_fixed_has_no_cliff():
    assert check("fixed --op cross_entropy --dtype fp32").result["collapse_margin"] is None


def test_standard_distillation_cancels():
    result = check("standard --op distillation --dtype fp32").result
    assert ("cancellation", "gradient") in findings(result)
    assert result["noise_floor"] > 0


def test_upcasting_only_moves_the_cliff():
    result = check("upcast --op cross_entropy --dtype fp32").result
    assert result["collapse_margin"] == pytest.approx(36.7, abs=0.1)
    assert kinds(result) == {"collapse", "zero-sum"}


def test_subtracting_the_mean_spreads_the_error_to_the_other_classes():
    result = check("zero-sum --op cross_entropy --dtype fp32").result
    assert findings(result) == {("accuracy", "gradient"), ("collapse", "value")}


def test_stablemax_is_judged_by_its_own_definition_and_says_so():
    run = ulpgate("check stablemax --op softmax --dtype fp32 --effort quick --level textbook --json result.json")
    assert run.status == PASSED
    assert "StableMax is not softmax" in run.out
    assert read_json("result.json")["results"][0]["definition"] == "stablemax"
    # s(2) = 3 and s(-1) = 1/2
    exact = ulpgate("explain stablemax --op softmax --logits=2,-1 --json -").json["value"]["exact"]
    assert [float(x) for x in exact] == [6 / 7, 1 / 7]


def gap(logits):
    return max(logits) - min(logits)


def test_the_faults_of_the_papers_cross_entropy_are_found():
    result = check("paper --op cross_entropy --dtype fp32").result
    masked = finding(result, "mask", "gradient")
    assert masked["got"] == "nan"
    assert "-inf" in masked["witness"]["logits"]

    # It shifts by the target's logit, so a hopeless target rounds the other classes' gaps away.
    witness = finding(result, "accuracy", "gradient")["witness"]
    logits = numbers(witness["logits"])
    assert logits[witness["target"][0]] == min(logits)
    assert gap(logits) > 100


def test_the_faults_of_the_papers_distillation_are_found():
    result = check("paper --op distillation --dtype fp32").result
    masked = finding(result, "mask", "gradient")
    assert masked["got"] == "nan"
    assert "-inf" in masked["witness"]["logits"] + masked["witness"]["teacher"]

    sharp = finding(result, "non-finite", "gradient")
    assert sharp["got"] == "nan"
    assert 87 < gap(numbers(sharp["witness"]["teacher"])) < float("inf")


@pytest.mark.parametrize(
    ("op", "call", "kind"),
    [
        ("cross_entropy", "--logits=3,-inf,-inf --target 0", "mask"),
        ("cross_entropy", "--logits=0.1,0.7,-10000 --target 2", "accuracy"),
        ("distillation", "--logits=0,0 --teacher=0,-120", "non-finite"),
    ],
)
def test_the_papers_known_faults_get_their_kinds(op, call, kind):
    run = ulpgate("explain paper --json - --op", op, call)
    assert (kind, "gradient") in findings(run.json, "textbook")


def test_the_papers_distillation_fails_on_a_shared_mask():
    run = ulpgate("explain paper --json - --op distillation --logits=1,2,-inf --teacher=1,2,-inf")
    assert "nan" in run.json["gradient"]["got"]
    assert ("mask", "gradient") in findings(run.json)


@pytest.mark.parametrize("op", ["cross_entropy", "distillation"])
def test_the_papers_witnesses_are_small_and_come_back(op):
    run = ulpgate("check paper --dtype fp32 --effort quick --verbose --json result.json --op", op)
    found = read_json("result.json")["results"][0]["findings"]
    replayed = ulpgate("replay paper result.json --json -").results
    assert found
    for original, replay, line in zip(found, replayed, run.again, strict=True):
        assert original["witness"]["rows"] == 1
        assert original["witness"]["classes"] <= 4
        explained = shell(line + " --json -").json
        assert explained["input"] == original["witness"]
        for again in (replay, explained):
            same = finding(again, original["kind"], original["output"])
            assert (same["got"], same["exact"]) == (original["got"], original["exact"])
    assert ulpgate("replay fixed result.json").status == PASSED


def test_list_names_each_implementation_with_its_ops():
    run = ulpgate("list --json list.json")
    listed = {entry["name"]: entry for entry in read_json("list.json")["implementations"]}
    assert run.status == PASSED
    assert {"standard", "upcast", "paper", "fixed", "zero-sum", "stablemax", "onednn"} <= listed.keys()
    assert listed["standard"]["ops"] == dict.fromkeys(OPS, DTYPES)
    assert listed["fixed"]["ops"] == dict.fromkeys([*OPS, *MATRIX_OPS], DTYPES)
    assert [line.split()[0] for line in run.out.splitlines() if line[:1].strip()] == list(listed)


@pytest.mark.parametrize("name", ["fixed", "fixed-simd", "cuda-fixed-emulated"])
def test_an_overflow_is_not_hidden_from_a_loss_scaler(name):
    offered(name)
    for op in ("softmax", "log_softmax", "cross_entropy --target 1"):
        assert "nan" in explain(name, "--dtype fp16 --logits=inf,1 --op", op).json["gradient"]["got"]
    assert explain(name, "--op logsumexp --logits=inf,inf").json["value"]["got"] == ["inf"]


@pytest.mark.parametrize("name", ["fixed", "cuda-fixed-emulated"])
@pytest.mark.parametrize(
    ("op", "rows"),
    [
        ("distillation", "--logits=0,-inf --teacher=0,-200"),
        ("kl_divergence", "--logits=0,-inf,-inf --teacher=0,-200,-inf"),
        ("reverse_kl", "--logits=0,-200 --teacher=0,-inf"),
    ],
)
def test_a_mask_on_one_side_makes_the_loss_infinite_though_the_other_sides_probability_underflows(name, op, rows):
    offered(name)
    assert explain(name, "--dtype fp32 --op", op, rows).json["value"]["got"] == ["inf"]


@pytest.mark.parametrize("op", ["distillation", "kl_divergence", "reverse_kl", "jsd"])
def test_a_teachers_nan_reaches_the_gradient_of_a_certain_student(op):
    assert "nan" in explain("fixed --dtype fp32 --logits=200,0 --teacher=nan,0 --op", op).json["gradient"]["got"]
