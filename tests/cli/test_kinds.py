"""Each fault gets its own kind and no other, and sound code gets no textbook finding."""

import pytest
from program import EXAMPLE, FINDINGS, NUMERIC, PASSED, PLAIN_C, check, finding, findings, kinds, read_json, ulpgate


def both(kind):
    return {(kind, "value"), (kind, "gradient")}


TEXTBOOK_FAULTS = {
    "maximum-of-the-batch": both("batch"),
    "online-without-masks": both("mask"),
    "log-added-to-maximum": {("shift", "value")},
    "log-of-an-underflow": {("non-finite", "value")},
    "swallowed-nan": {("non-finite", "value")},
    "negative-loss": {("range", "value")},
    "upstream-ignored": {("accuracy", "gradient")},
    "narrow-accumulator": both("accuracy"),
}
STRICT_FAULTS = {
    "log-of-rounded-sum": {("collapse", "value")},
    "one-subtracted": {("collapse", "gradient"), ("zero-sum", "gradient")},
    "probabilities-subtracted": {("collapse", "gradient"), ("zero-sum", "gradient"), ("cancellation", "gradient")},
    "narrow-gaps": both("rounding"),
}


def check_and_replay(variant):
    """Checks a faulty kernel, and sees that each witness fails again in the same way and passes in sound code."""
    assert ulpgate("check", NUMERIC, "--effort quick --json result.json", variant=variant).status == FINDINGS
    (result,) = read_json("result.json")["results"]
    replayed = ulpgate("replay", NUMERIC, "result.json --json -", variant=variant).results
    for original, again in zip(result["findings"], replayed, strict=True):
        assert (original["kind"], original["output"]) in findings(again)
    assert ulpgate("replay fixed result.json").status == PASSED
    return result


@pytest.mark.parametrize("variant", TEXTBOOK_FAULTS)
def test_a_textbook_fault_gets_its_kind(variant):
    result = check_and_replay(variant)
    assert findings(result, "textbook") == TEXTBOOK_FAULTS[variant]
    for kind, output in TEXTBOOK_FAULTS[variant]:
        witness = finding(result, kind, output)["witness"]
        assert witness["rows"] == (2 if kind == "batch" else 1)
        assert witness["classes"] <= 4


@pytest.mark.parametrize("variant", STRICT_FAULTS)
def test_a_strict_fault_gets_its_kinds(variant):
    result = check_and_replay(variant)
    assert findings(result) == findings(result, "strict") == STRICT_FAULTS[variant]
    assert {f["witness"]["classes"] for f in result["findings"]} == {2}


@pytest.mark.parametrize("width", [77, 4097])
def test_a_tail_that_is_dropped_at_one_width_is_found_there(width):
    result = check_and_replay(f"tail-at-{width}")
    assert findings(result, "textbook") == both("accuracy")
    assert {f["witness"]["classes"] for f in result["findings"] if f["level"] == "textbook"} == {width}


def test_a_result_that_is_wrong_only_on_some_repeats_is_a_batch_finding():
    result = check(NUMERIC, "--threads 1", variant="wrong-on-a-repeat").result
    assert findings(result) == {("batch", "value")}
    assert result["repeatable"] is False


def test_a_sum_that_only_stalls_in_long_rows_is_found():
    witness = finding(check_and_replay("all-bf16-accumulator"), "accuracy", "value")["witness"]
    assert 4 < witness["classes"] <= 512


def test_the_kernel_that_the_faults_are_put_into_passes_strict():
    run = check(NUMERIC, variant="sound")
    assert (run.status, run.result["findings"]) == (PASSED, [])


def test_a_plugin_in_plain_c_is_checked():
    run = check(PLAIN_C)
    assert run.status == PASSED
    assert (run.result["op"], run.result["dtype"], run.result["version"]) == ("softmax", "fp64", "1.2-c")


def test_the_example_plugin_shows_the_usual_collapse():
    result = check(EXAMPLE).result
    assert kinds(result) == {"collapse", "zero-sum"}
    assert result["collapse_margin"] == pytest.approx(16.64, abs=0.01)
