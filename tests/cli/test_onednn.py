"""A real vendor's kernel. What it gives is taken from a direct call, so these hold after the vendor mends it."""

import ctypes

import pytest
from program import PLUGINS, explain, finding, findings, numbers, read_json, shell, ulpgate


@pytest.fixture(scope="module")
def log_softmax():
    path = PLUGINS / "onednn_direct.so"
    assert path.exists(), "these tests need oneDNN 2: install libdnnl-dev and build again"
    library = ctypes.CDLL(str(path))

    def call(logits, upstream=(), output="value"):
        row = ctypes.c_float * len(logits)
        outputs = {"value": row(), "gradient": row()}
        assert library.log_softmax(len(logits), row(*logits), row(*upstream), *outputs.values()) == 0
        return list(outputs[output])

    return call


def test_explain_shows_the_vendors_own_bits(log_softmax):
    assert explain("onednn --op log_softmax --logits=9,-9,-9").json["value"]["got"] == log_softmax([9, -9, -9])


def test_positive_log_probabilities_are_found_if_and_only_if_there_are_any(log_softmax):
    result = ulpgate("check onednn --op log_softmax --dtype fp32 --effort quick --json -").result
    positive = any(log_softmax([margin, 0])[0] > 0 for margin in range(60))
    assert result["logits_checked"] > 1e7
    assert (("range", "value") in findings(result)) == positive
    if positive:
        found = finding(result, "range", "value")
        assert found["witness"]["classes"] <= 4
        assert log_softmax(numbers(found["witness"]["logits"]))[found["column"]] == found["got"] > 0


def test_each_witness_is_small_real_and_comes_back(log_softmax):
    # The limit makes sure of a finding, however good the kernel becomes.
    limit = "--max-ulp 0.25"
    run = ulpgate("check onednn --op log_softmax --dtype fp32 --effort quick --json result.json", limit)
    found = read_json("result.json")["results"][0]["findings"]
    replayed = ulpgate("replay onednn result.json --json -", limit).results
    assert found
    for original, replay, line in zip(found, replayed, run.again, strict=True):
        witness = original["witness"]
        assert witness["rows"] == 1
        assert witness["classes"] <= 4
        direct = log_softmax(numbers(witness["logits"]), numbers(witness["upstream"]), original["output"])
        assert direct[original["column"]] == float(original["got"])
        for again in (replay, shell(line + " --json -").json):
            assert finding(again, original["kind"], original["output"])["got"] == original["got"]
