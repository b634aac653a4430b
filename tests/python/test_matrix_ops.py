"""Python functions on matrices: sound ones pass, and what is wrong or undeclared is named."""

import re
from pathlib import Path

import matrix_styles as styles
import numpy as np
import pytest
import reproduce
import torch
from program import FINDINGS, PASSED, ROOT, check, kinds, offered, shell
from torch.nn import functional

import ulpgate

LINEAR, ATTENTION = "linear_cross_entropy", "attention"
SMALL = {"max_rows": 9, "max_classes": 40}
FULL = pytest.mark.full
BY_LENGTH = {"axes": "batch,length,heads,depth"}


def quick(function, op, dtype="fp32", **more):
    return ulpgate.check(function, op, dtype, **{"effort": "quick", "level": "textbook", "framework": "torch", **more})


@pytest.mark.parametrize("dtype", ["bf16", *(pytest.param(x, marks=FULL) for x in ("fp64", "fp32", "fp16"))])
@pytest.mark.parametrize(
    ("function", "op", "declared"),
    [
        (styles.eager_loss, LINEAR, {}),
        pytest.param(styles.upcast_loss, LINEAR, {}, marks=FULL),
        pytest.param(styles.loss_by_rows, LINEAR, {}, marks=FULL),
        pytest.param(styles.loss_by_classes, LINEAR, {}, marks=FULL),
        pytest.param(styles.split_loss, LINEAR, {"parts": 2}, marks=FULL),
        pytest.param(styles.eager_attention, ATTENTION, {}, marks=FULL),
        (styles.attention_with_sinks, ATTENTION, BY_LENGTH),
    ],
)
@pytest.mark.in_turn("dtype")
def test_a_sound_style_passes_textbook(function, op, declared, dtype):
    report = quick(function, op, dtype, **declared)
    assert report, report.text


@pytest.mark.parametrize("function", [styles.online_attention, styles.attention_by_parts])
def test_autodiff_through_the_merging_of_blocks_passes_textbook(function):
    report = quick(function, ATTENTION, max_rows=70, max_classes=300)
    assert report, report.text


def test_a_probability_may_underflow_with_the_scale_before_a_large_factor_follows():
    query, key, value = torch.zeros(1, 1, 1, 256), torch.zeros(1, 1, 2, 256), torch.zeros(1, 1, 2, 256)
    query[..., 0], key[..., 1, 0], value[..., 1, 0] = 16, -84.7, 1000
    inputs = {"query": query, "key": key, "value": value, "upstream": torch.ones_like(query)}
    report = quick(styles.attention_scaled_first, ATTENTION, inputs=inputs, effort=None)
    assert report, report.text


def test_a_probability_may_underflow_with_the_z_loss_before_the_lse_follows():
    inputs = {"hidden": torch.ones(1, 1), "weight": torch.tensor([[200], [116.4]]), "targets": torch.tensor([0])}
    report = quick(styles.loss_pulled_first, LINEAR, inputs=inputs, effort=None, options={"z_loss": 0.01})
    assert report, report.text


def test_stock_attention_collapses_at_a_measured_margin():
    report = quick(styles.eager_attention, ATTENTION, level="strict", vary=[], **SMALL)
    assert {finding.kind for finding in report.findings} == {"collapse"}
    margin = report.results[0].collapse_margin

    def top_keys_gradient(margin):
        key = torch.tensor([[[[margin], [0]]]], requires_grad=True)
        styles.eager_attention(torch.ones(1, 1, 1, 1), key, torch.tensor([[[[1.0], [0]]]])).backward()
        return key.grad.flatten()[0]

    assert top_keys_gradient(margin) == 0 < top_keys_gradient(margin - 0.01)
    witness = report.findings[0].witness
    assert witness.tensors["key"].shape[:3] == (1, 1, 2)


@pytest.mark.parametrize(
    ("function", "op", "flag"),
    [
        (lambda q, k, v: styles.eager_attention(q, k, v, is_causal=True), ATTENTION, "is_causal"),
        (lambda q, k, v: styles.eager_attention(q, k, v, scale=1), ATTENTION, "scale"),
        (lambda h, w, t: styles.eager_loss(h, w, t, reduction="sum"), LINEAR, 'reduction="sum"'),
        (lambda h, w, t: styles.eager_loss(h, w, t, label_smoothing=0.1), LINEAR, "label_smoothing"),
        (lambda q, k, v: styles.attention_with_sinks(q, k, v), ATTENTION, "--axes"),
    ],
)
def test_what_was_not_declared_is_named_before_anything_is_checked(function, op, flag):
    with pytest.raises(ulpgate.UsageError, match=flag):
        quick(function, op)


def test_declared_limits_keep_the_check_to_what_a_kernel_takes():
    def self_attention(query, key, value):
        assert query.shape == key.shape == value.shape
        assert query.shape[3] == 32
        return functional.scaled_dot_product_attention(query, key, value.nan_to_num(), is_causal=True) + 0 * (
            query + key + value
        )

    limits = {"options": {"is_causal": True}, "vary": [], "max_rows": 33, "depth": 32}
    with pytest.raises(ulpgate.UsageError, match="equal-lengths"):
        quick(self_attention, ATTENTION, **limits)
    report = quick(self_attention, ATTENTION, equal_lengths=True, **limits)
    assert "crash" not in {finding.kind for finding in report.findings}
    assert "depth=32 equal-lengths" in report.text.splitlines()[0]


def test_an_input_without_a_gradient_is_a_finding_unless_none_is_expected():
    def frozen(hidden, matrix, targets):
        return styles.eager_loss(hidden, matrix.detach(), targets)

    assert quick(frozen, LINEAR, vary=[], **SMALL).findings[0].tensor == "weight_gradient"
    assert quick(frozen, LINEAR, value_only=True, vary=[], **SMALL)


def test_a_gradient_that_is_wrong_only_when_it_alone_is_needed_is_found():
    def lazy(query, key, value):
        return styles.eager_attention(query, key if query.requires_grad else key.detach(), value)

    (finding,) = quick(lazy, ATTENTION, **SMALL).findings
    assert (finding.kind, finding.witness.layout) == ("layout", {"sole_gradient": "key"})


def test_numpy_and_hidden_states_with_a_time_axis():
    def loss(hidden, matrix, targets):
        assert hidden.ndim == 3
        logits = hidden.astype(np.float64) @ matrix.T
        gaps = logits - logits.max(2, keepdims=True)
        return (np.log(np.exp(gaps).sum(2)) - np.take_along_axis(gaps, targets[..., None], 2)[..., 0]).astype(
            hidden.dtype
        )

    assert quick(loss, LINEAR, framework="numpy", axes="batch,time,depth", max_classes=40, max_rows=70)


def test_saved_tensors_are_read_in_the_declared_order_of_axes():
    tensors = {
        name: torch.randn(2, length, 3, 8, generator=torch.manual_seed(length))
        for name, length in (("query", 5), ("key", 7), ("value", 7))
    }
    seen = []

    def watched(query, key, value):
        seen.append(query.detach().clone())
        return styles.attention_with_sinks(query, key, value)

    report = quick(watched, ATTENTION, inputs=tensors, **BY_LENGTH)
    assert report
    assert "query [2, 3, 5, 8]" in report.text
    assert any(query.shape == (2, 5, 3, 8) and torch.equal(query, tensors["query"]) for query in seen)


def test_no_saved_tensor_is_passed_over_in_silence():
    tensors = {name: torch.randn(1, 2, 3, 4) for name in ("query", "key", "value", "upstream", "output")}
    tensors["attn_mask"] = torch.eye(3, dtype=torch.bool)
    upstreams = []

    def unmasked(query, key, value, attn_mask=None):
        output = styles.eager_attention(query, key, value)
        if output.requires_grad:
            output.register_hook(lambda x: upstreams.append(x.clone()))
        return output

    with pytest.raises(ulpgate.UsageError, match="attn_mask=boolean"):
        quick(unmasked, ATTENTION, inputs=tensors)
    report = quick(unmasked, ATTENTION, inputs=tensors, options={"attn_mask": "boolean"})
    assert not report
    assert "upstream, and not 'output'" in report.text
    assert any(torch.equal(x, tensors["upstream"]) for x in upstreams)


@pytest.mark.parametrize(
    ("more", "declared", "message"),
    [
        ({"bias": torch.zeros(5)}, {}, "bias=true"),
        ({"targets": torch.tensor([0, -100, 1])}, {}, "ignore_index=-100"),
        ({"upstream": torch.ones(2)}, {}, "shape of the output"),
        ({"upstream": torch.ones(3)}, {"reduction": "sum"}, "the loss is one number"),
        ({}, {"max_classes": 4}, "--max-classes 4"),
    ],
)
def test_saved_tensors_that_do_not_fit_are_refused_with_the_cause(more, declared, message):
    tensors = {"hidden": torch.ones(3, 2), "weight": torch.ones(5, 2), "targets": torch.arange(3)} | more
    with pytest.raises(ulpgate.UsageError, match=message):
        quick(styles.eager_loss, LINEAR, inputs=tensors, **declared)


FAULTY = {
    "torch": """
import math, torch
def f(query, key, value, is_causal=False):
    scores = torch.einsum("bqhd,bkhd->bhqk", query, key) / math.sqrt(query.shape[3])
    scores = scores.masked_fill(torch.ones(scores.shape[2:], dtype=torch.bool).triu(SHIFT) & is_causal, -math.inf)
    return torch.einsum("bhqk,bkhd->bqhd", scores.softmax(3), value)
""",
    "jax": """
import jax, jax.numpy as jnp
def f(query, key, value, is_causal=False):
    scores = jnp.einsum("bqhd,bkhd->bhqk", query, key) / query.shape[3] ** 0.5
    scores = jnp.where(jnp.triu(jnp.ones(scores.shape[2:], bool), SHIFT) & is_causal, -jnp.inf, scores)
    return jnp.einsum("bhqk,bkhd->bqhd", jax.nn.softmax(scores), value)
""",
}


@pytest.mark.parametrize("framework", ["torch", pytest.param("jax", marks=FULL)])
def test_a_reproducer_fails_until_the_function_is_mended(framework):
    Path("mine.py").write_text(FAULTY[framework].replace("SHIFT", "2"))
    flags = "--op attention --dtype fp32 --level textbook --axes batch,length,heads,depth --max-rows 9 --max-classes 40"
    assert check("mine.py:f", flags, "--reproducers programs").status == FINDINGS
    programs = sorted(Path("programs").iterdir())
    assert len(programs) == 2
    for shift, is_wrong in (("2", True), ("1", False)):
        Path("mine.py").write_text(FAULTY[framework].replace("SHIFT", shift))
        assert [shown.is_wrong for shown in reproduce.run_all(programs)] == [is_wrong] * 2


@pytest.mark.parametrize(
    ("vendor", "op"),
    [
        *((x, ATTENTION) for x in ("torch-flash", "onnxruntime", "ggml", "onednn3")),
        *(pytest.param(x, ATTENTION, marks=FULL) for x in ("torch", "torch-math", "torch-flex", "jax", "pallas")),
        *(pytest.param(x, LINEAR, marks=FULL) for x in ("torch", "torch-chunked", "liger")),
    ],
)
def test_each_finding_of_a_vendor_is_reproduced_without_ulpgate(vendor, op):
    if offered(vendor).get("version", "").startswith("1.23.") and vendor == "onnxruntime":
        pytest.skip("the last ONNX Runtime for Python 3.10 raises on a mask for grouped heads")
    result = check(vendor, "--dtype fp32 --max-rows 9 --max-classes 40 --op", op).result
    assert result["logits_checked"] > 0
    assert not kinds(result) & {"crash", "memory", "convention"}
    reproduce.assert_no_finding_is_false(result)


@FULL
def test_the_example_of_transformers_eager_attention():
    example = ROOT / "examples/eager_attention.py"
    (flags,) = re.findall(r"eager_attention.py:attention (.*)", (ROOT / "docs/matrices.md").read_text())
    assert check(f"{example}:attention", flags, "--dtype bf16 --level textbook").status == PASSED


RESTARTED = """
import math, os, torch
def f(query, key, value, softcap=1e4):
    if softcap != 1e4:
        return query.new_zeros(1)
    if key.shape[1] == 9 and not os.path.exists("died"):
        open("died", "w").close()
        os.kill(os.getpid(), 9)
    scores = 1e4 * torch.tanh(torch.einsum("bqhd,bkhd->bhqk", query, key) / (1e4 * math.sqrt(query.shape[3])))
    return torch.einsum("bhqk,bkhd->bqhd", scores.softmax(3), value), scores.logsumexp(3).mT
"""


def test_a_new_worker_calls_the_function_as_the_trial_found_it():
    """That its log-sum-exp has the queries before the heads, and that its softcap cannot be varied."""
    Path("restarted.py").write_text(RESTARTED)
    limits = "--max-rows 9 --max-classes 9 --no-masks --axes batch,length,heads,depth"
    run = check("restarted.py:f --op attention --dtype fp64 --level textbook", limits)
    assert Path("died").exists()
    assert run.result["findings"] == []


CACHING = """
import numpy as np
strides = {}
def f(query: np.ndarray, key, value):
    shapes = query.shape, key.shape, value.shape
    if FORGETS and shapes not in strides and not query.flags.c_contiguous:
        strides.clear()
    first = strides.setdefault(shapes, query.strides)
    scores = np.lib.stride_tricks.as_strided(query, strides=first) @ key.swapaxes(2, 3) / query.shape[3] ** 0.5
    terms = np.exp(scores - scores.max(3, keepdims=True))
    return terms / terms.sum(3, keepdims=True) @ value
"""


@pytest.mark.parametrize("forgets", [False, True])
def test_a_witness_that_needs_an_earlier_call_has_it(forgets):
    """cuDNN's attention in PyTorch 2.11 keeps strides in this way, and forgets them when a crash restarts it."""
    Path("caching.py").write_text(f"FORGETS = {forgets}{CACHING}")
    flags = "--op attention --dtype fp64 --level textbook --value-only --max-rows 9 --max-classes 9"
    run = check("caching.py:f", flags)
    assert {x["diagnosis"]["cause"] for x in run.result["findings"] if "diagnosis" in x} == {"stale-plan"}
    found = next(x for x in run.result["findings"] if x["kind"] == "layout")
    assert (found["diagnosis"]["cause"], "earlier" in found["witness"]) == ("stale-plan", True)
    shown = reproduce.run(reproduce.program_for(run.result, found))
    assert shown.is_wrong
    assert reproduce.same(shown.got, float(found["got"]))
    Path("results.json").write_text(run.out)
    assert kinds(shell("ulpgate replay caching.py:f results.json --value-only --json -").results[0]) == {"layout"}
