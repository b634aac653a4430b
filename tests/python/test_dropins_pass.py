"""The drop-in functions pass strict with their options, eager and compiled, by kernels and by formulas."""

from functools import partial

import pytest
import torch
from program import DTYPES, EXHAUSTIVE, FULL, slow_case

import ulpgate
import ulpgate.jax
import ulpgate.torch

SCALING = {"temperature": 0.7, "softcap": 30.0}
OF_LABELS = {**SCALING, "label_smoothing": 0.1, "z_loss": 1e-4}
OF_TEACHERS = {**SCALING, "temperature_squared": True}
# For each op, the options that one number sets.
SETTINGS = {
    "softmax": SCALING,
    "log_softmax": SCALING,
    "cross_entropy": {**OF_LABELS, "ignore_index": -100},
    "soft_cross_entropy": {**OF_LABELS, "temperature_squared": True},
    "distillation": OF_TEACHERS,
    "kl_divergence": OF_TEACHERS,
    "reverse_kl": OF_TEACHERS,
    "jsd": {**OF_TEACHERS, "beta": 0.3},
    "entropy": SCALING,
    "token_log_probability": {**SCALING, "ignore_index": -100},
    "binary_cross_entropy": {},
    "kl_estimator": {},
    "linear_cross_entropy": {**OF_LABELS, "ignore_index": -100},
}
OPS = list(SETTINGS)


def pairs(*quick):
    """Each op in each format, of which the quick tests take some."""
    return [slow_case(op, x, quick=(op, x) in quick) for op in OPS for x in DTYPES]


def drop_in(module, op):
    return getattr(module, op.removeprefix("soft_"))


def passed(function, op, dtype, **flags):
    is_whole = EXHAUSTIVE if "derivatives" in flags else FULL
    limits = {} if is_whole else {"max_rows": 64, "max_classes": 4100}
    result, *_ = ulpgate.assert_passes(function, op, dtype, effort="quick", **limits, **flags).results
    assert "options" in flags or result.collapse_margin is None
    return result


def assert_passes_with_every_option(module, op, dtype):
    expected = set(SETTINGS[op])
    expected |= set() if op.endswith("softmax") else {"reduction"}
    expected |= {"weight"} if op.endswith("cross_entropy") and not op.startswith("binary") else set()
    expected |= {"bias"} if op.startswith("linear") else set()
    assert set(passed(drop_in(module, op), op, dtype).json["varied"]) == expected


@pytest.mark.parametrize(
    ("op", "dtype"),
    pairs(
        ("log_softmax", "fp64"),
        ("cross_entropy", "fp16"),
        ("kl_divergence", "bf16"),
        ("jsd", "fp32"),
        ("entropy", "fp32"),
        ("binary_cross_entropy", "bf16"),
        ("kl_estimator", "fp32"),
    ),
)
@pytest.mark.in_turn("dtype")
def test_torch_eager(op, dtype):
    assert_passes_with_every_option(ulpgate.torch, op, dtype)


@pytest.mark.parametrize("module", [ulpgate.torch, ulpgate.jax], ids=["torch", "jax"])
@pytest.mark.parametrize(("op", "dtype"), pairs())
@pytest.mark.in_turn("dtype")
def test_the_formulas_that_other_devices_get(module, op, dtype, without_kernels):
    assert_passes_with_every_option(module, op, dtype)


def test_jaxs_formulas_for_a_softmax_are_computed_in_fp32():
    report = ulpgate.explain(ulpgate.jax.log_softmax, "log_softmax", "fp16", logits=[0, 0], derivatives="second")
    assert report.passed, report.text


@pytest.mark.parametrize("module", [ulpgate.torch, ulpgate.jax], ids=["torch", "jax"])
def test_a_teachers_gradient_whose_costs_add_up_past_the_range(module):
    row = {"logits": [1e37, *[0] * 40], "teacher": [0] * 41}
    report = ulpgate.explain(module.distillation, "distillation", "fp32", **row, derivatives="teacher")
    assert report.passed, report.text


@pytest.mark.parametrize("module", [ulpgate.torch, ulpgate.jax], ids=["torch", "jax"])
@pytest.mark.parametrize(("op", "dtype"), [x for x in pairs() if x.values[0] != "linear_cross_entropy"])
@pytest.mark.in_turn("dtype")
def test_further_derivatives(module, op, dtype):
    has_teacher = op not in ("softmax", "log_softmax", "cross_entropy", "entropy", "token_log_probability")
    passed(drop_in(module, op), op, dtype, derivatives=["forward", "second", *["teacher"] * has_teacher])


@pytest.mark.full
@pytest.mark.parametrize("module", [ulpgate.torch, ulpgate.jax], ids=["torch", "jax"])
@pytest.mark.parametrize("dtype", DTYPES)
def test_the_fused_loss_in_many_chunks(module, dtype, small_chunks):
    assert_passes_with_every_option(module, "linear_cross_entropy", dtype)


def compiled(op, **options):
    """It has no keywords, since each set of options would be compiled anew."""
    torch.compiler.reset()
    function = partial(drop_in(ulpgate.torch, op), **options, **{} if op.endswith("softmax") else {"reduction": "none"})
    return torch.compile(lambda *tensors: function(*tensors), fullgraph=True, dynamic=True)


@pytest.mark.parametrize(("op", "dtype"), pairs())
@pytest.mark.in_turn("dtype")
def test_torch_compiled(op, dtype):
    passed(compiled(op), op, dtype)


@pytest.mark.parametrize(("op", "dtype"), pairs())
@pytest.mark.in_turn("dtype")
def test_torch_compiled_with_options(op, dtype):
    passed(compiled(op, **SETTINGS[op]), op, dtype, options=SETTINGS[op])


@pytest.mark.parametrize(("op", "dtype"), pairs(("cross_entropy", "fp32")))
@pytest.mark.in_turn("dtype")
def test_jax(op, dtype):
    assert_passes_with_every_option(ulpgate.jax, op, dtype)


@pytest.mark.parametrize(("op", "dtype"), pairs())
@pytest.mark.in_turn("dtype")
def test_jax_with_options_at_every_width(op, dtype):
    """A check that varies the options of compiled code does so on one width."""
    passed(drop_in(ulpgate.jax, op), op, dtype, options=SETTINGS[op], vary=[])


@pytest.mark.parametrize(("op", "dtype"), [x for x in pairs() if x.values[0] != "linear_cross_entropy"])
@pytest.mark.in_turn("dtype")
def test_jax_eager(op, dtype):
    function = drop_in(ulpgate.jax, op)

    def needs_values(logits, *second):
        bool(logits[0, 0] > 0)
        return function(logits, *second)

    ulpgate.assert_passes(needs_values, op, dtype, effort="quick", framework="jax")
