"""The drop-in functions pass strict, eager and compiled."""

from functools import partial

import pytest
import torch
from program import DTYPES

import ulpgate
import ulpgate.jax
import ulpgate.torch

OPS = ["softmax", "log_softmax", "cross_entropy", "soft_cross_entropy", "distillation", "kl_divergence"]


def pairs(*quick):
    """Each op in each format, of which the quick tests take some."""
    return [pytest.param(op, x, marks=() if (op, x) in quick else pytest.mark.full) for op in OPS for x in DTYPES]


def of_torch(op):
    options = {"dim": -1} if op.endswith("softmax") else {"reduction": "none"}
    return partial(getattr(ulpgate.torch, op.removeprefix("soft_")), **options)


@pytest.mark.parametrize(("op", "dtype"), pairs(*zip(OPS, DTYPES + DTYPES, strict=False)))
def test_torch_eager(op, dtype):
    assert ulpgate.assert_passes(of_torch(op), op, dtype, effort="quick").results[0].collapse_margin is None


@pytest.mark.parametrize(("op", "dtype"), pairs(("cross_entropy", "bf16")))
def test_torch_compiled(op, dtype):
    torch.compiler.reset()
    function = of_torch(op)
    compiled = torch.compile(lambda *tensors: function(*tensors), fullgraph=True, dynamic=True)
    assert ulpgate.assert_passes(compiled, op, dtype, effort="quick").results[0].collapse_margin is None


@pytest.mark.parametrize(("op", "dtype"), pairs(("cross_entropy", "fp32"), ("kl_divergence", "bf16")))
def test_jax(op, dtype):
    function = getattr(ulpgate.jax, op.removeprefix("soft_"))
    assert ulpgate.assert_passes(function, op, dtype, effort="quick").results[0].collapse_margin is None


@pytest.mark.full
@pytest.mark.parametrize("op", OPS)
def test_jax_eager(op):
    function = getattr(ulpgate.jax, op.removeprefix("soft_"))

    def needs_values(logits, *second):
        bool(logits[0, 0] > 0)
        return function(logits, *second)

    assert len(ulpgate.assert_passes(needs_values, op, effort="quick", framework="jax").results) == len(DTYPES)


def test_the_default_mean_passes_too():
    assert ulpgate.assert_passes(ulpgate.torch.cross_entropy, "cross_entropy", "fp16", effort="quick")
