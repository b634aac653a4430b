"""Real vendors' kernels. What each gives is taken from a direct call, so these hold after the vendor mends it."""

import direct
import numpy as np
import pytest
import reproduce
from program import check, explain, finding, findings, offered, read_json, shell, ulpgate


def row(logits, **more):
    return {key: np.array([x]) for key, x in {"logits": logits, "upstream": np.zeros(len(logits)), **more}.items()}


def log_softmax_at_top(*logits):
    return direct.got("onednn", "log_softmax", "fp32", row(logits), "value")


def test_explain_shows_the_vendors_own_bits():
    assert explain("onednn --op log_softmax --logits=9,-9,-9").json["value"]["got"][0] == log_softmax_at_top(9, -9, -9)


def test_positive_log_probabilities_are_found_if_and_only_if_there_are_any():
    result = check("onednn --op log_softmax --dtype fp32").result
    assert result["logits_checked"] > 1e7
    assert (("range", "value") in findings(result)) == any(log_softmax_at_top(margin, 0) > 0 for margin in range(60))
    reproduce.assert_no_finding_is_false(result)


def test_ggmls_leaking_mask_is_found_while_it_is_there():
    offered("ggml")
    call = row([0, 1, -np.inf], labels=[0.5, 0.5, 0], upstream=[1])
    leaks = np.isnan(direct.got("ggml", "soft_cross_entropy", "fp32", call, "value"))
    assert (("mask", "value") in findings(check("ggml --op soft_cross_entropy").result)) == leaks


@pytest.mark.parametrize(
    ("vendor", "op"),
    [
        ("onednn", "log_softmax"),
        ("onednn3", "log_softmax"),
        ("ggml", "softmax"),
        ("ggml", "cross_entropy"),
        ("xnnpack", "softmax"),
    ],
)
def test_each_witness_is_small_real_and_comes_back(vendor, op):
    offered(vendor)
    # The limit makes sure of a finding, however good the kernel becomes.
    limit = "--max-ulp 0.25"
    run = ulpgate("check", vendor, "--op", op, "--dtype fp32 --effort quick --json result.json", limit)
    found = read_json("result.json")["results"][0]["findings"]
    replayed = ulpgate("replay", vendor, "result.json --json -", limit).results
    assert found
    reproduce.in_a_new_process("result.json")
    for original, replay, line in zip(found, replayed, run.again, strict=True):
        assert original["witness"]["rows"] == 1
        assert original["witness"]["classes"] <= 4
        for again in (replay, shell(line + " --json -").json):
            assert finding(again, original["kind"], original["output"])["got"] == original["got"]
