"""The fuzzer on each vendor. No finding counts until the library itself has given the same number."""

import os
from pathlib import Path

import pytest
import reproduce
from program import EXHAUSTIVE, FINDINGS, PASSED, offered, read_json, slow_case, ulpgate

WITNESSES = Path(__file__).parents[1] / "data" / "campaigns"
SECONDS = os.environ.get("ULPGATE_FUZZ_SECONDS", "20" if EXHAUSTIVE else "4")
CAMPAIGNS = {
    "onednn": ["softmax fp32", "log_softmax fp32", "log_softmax bf16", "log_softmax fp32 --isa sse4"],
    "onednn3": ["softmax fp32", "softmax bf16", "log_softmax fp32", "log_softmax fp32 --isa avx2"],
    "ggml": ["softmax fp32", "cross_entropy fp32", "soft_cross_entropy fp32"],
    "xnnpack": ["softmax fp32", "softmax fp32 --isa sse2"],
    "liger": ["cross_entropy fp32", "cross_entropy fp16", "softmax fp32"],
    "torch": ["cross_entropy fp32", "softmax bf16", "kl_divergence fp32", "logsumexp fp32 --isa avx2"],
    "torch-compile": ["cross_entropy bf16"],
    "jax": ["softmax fp32", "log_softmax bf16"],
    "optax": ["cross_entropy fp32", "kl_divergence fp32"],
    "tensorflow": ["cross_entropy fp32", "softmax fp32"],
    "scipy": ["logsumexp fp32", "log_softmax fp64"],
    "onnxruntime": ["softmax fp32", "cross_entropy fp32"],
}


@pytest.mark.full
@pytest.mark.parametrize(("vendor", "subject"), [(name, x) for name, subjects in CAMPAIGNS.items() for x in subjects])
def test_a_campaigns_findings_are_real(vendor, subject):
    offered(vendor)
    op, rest = subject.split(maxsplit=1)
    run = ulpgate(f"fuzz {vendor} --op {op} --dtype {rest} --time {SECONDS} --jobs 1 --json result.json")
    assert run.status in (PASSED, FINDINGS), run.out + run.err
    (result,) = read_json("result.json")["results"]
    assert result["logits_checked"] >= result["search"]["calls"] > 0
    assert bool(result["findings"]) == (run.status == FINDINGS)
    reproduce.assert_no_finding_is_false(result)


@pytest.mark.parametrize(
    "path",
    [
        slow_case(path, id=path.stem, quick=path.stem in ("ggml", "onednn3"))
        for path in sorted(WITNESSES.glob("*.json"))
    ],
)
def test_a_stored_witness_fails_for_as_long_as_the_library_does(path):
    formats = offered(path.stem)["ops"]
    stored = [found for result in read_json(path)["results"] for found in result["findings"]]
    replays = ulpgate("replay", path.stem, path, "--json -").results
    for replay, found in zip(replays, stored, strict=True):
        if found["witness"]["dtype"] not in formats.get(found["witness"]["op"], []):
            assert replay["status"] == "unavailable"  # as oneDNN's bf16 is without AVX-512
            continue
        reproduce.assert_no_finding_is_false(replay)
        # A stored number that the library still gives is still wrong.
        if found["output"] not in {again["output"] for again in replay["findings"]}:
            assert not reproduce.same(*reproduce.directly(replay, found), float(found["got"])), found
