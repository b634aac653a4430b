"""The paper's experiments, in their short forms."""

import importlib
from pathlib import Path

import pytest
from program import ROOT, read_json


@pytest.fixture
def example(monkeypatch):
    import torch

    monkeypatch.syspath_prepend(ROOT / "examples")
    threads = torch.get_num_threads()
    yield importlib.import_module
    torch.set_num_threads(threads)


def curves(module, *words):
    module.main(["--short", "--json", "curves.json", "--plot", "plot.png", *words])
    assert Path("plot.png").read_bytes().startswith(b"\x89PNG")
    return read_json("curves.json")


def test_the_fixed_loss_carries_its_gradient_past_the_cliff(example):
    measured = curves(example("slingshot"))
    standard, fixed = measured["runs"]
    assert max(fixed["collapsed"]) == 0
    if measured["cliff"] is not None:
        assert max(fixed["margin"]) > measured["cliff"] + 1
        assert max(standard["collapsed"]) > 0


@pytest.mark.full
def test_the_other_losses_learn(example):
    for run in curves(example("slingshot"), "--loss", "zero-sum", "stablemax", "--steps", "300")["runs"]:
        assert run["loss"][-1] < run["loss"][0] / 5


def test_a_spike_is_a_hundredfold_rise_and_counts_once(example):
    shaken, calm = [1, 1e-6, 1e-5, 1, 1e-6, 1], [1e-3] * 600
    assert example("slingshot").spikes([*shaken, *calm, 1e-7, 1e-2, *calm, 1e-2]) == [1, 606]


def test_only_the_standard_student_leaves_its_teacher(example):
    runs = {(run["name"], run["dtype"]): run for run in curves(example("distillation_drift"))["runs"]}
    for dtype in ("bf16", "fp32", "fp64"):
        assert (max(runs["fixed", dtype]["gradient"]), runs["fixed", dtype]["moved"]) == (0, 0)
    standard = runs["standard", "bf16"]
    assert (standard["moved"] > 1e-3) == (standard["gradient"][0] > 0)
