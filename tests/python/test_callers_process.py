"""A check of a function in the caller's own process leaves that process as it was."""

import os

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from jax_versions import enable_x64
from plain_losses import quick
from program import wait_until

import ulpgate


@pytest.mark.parametrize("wide", [False, True])
def test_jax_keeps_its_width(wide):
    with enable_x64(wide):
        assert ulpgate.check(jax.nn.softmax, "softmax", ["fp64", "fp32"], inputs=np.eye(3), level="textbook")
        assert jnp.ones(1).dtype == (np.float64 if wide else np.float32)
    assert jnp.ones(1).dtype == np.float32


def test_a_compiled_function_can_still_be_compiled_for_the_users_shapes():
    graphs = []

    def backend(graph, _):
        graphs.append(graph)
        return graph

    compiled = torch.compile(lambda logits: logits.softmax(-1), backend=backend, dynamic=False, fullgraph=True)
    assert quick(compiled, "softmax", framework="torch", max_rows=2, max_classes=8)
    assert len(graphs) > torch._dynamo.config.recompile_limit
    graphs.clear()
    compiled(torch.zeros(5, 1234))
    assert len(graphs) == 1


def test_gradient_mode_and_random_state_are_left_alone():
    states = torch.get_rng_state(), np.random.get_state()[1].copy()
    with torch.no_grad():
        assert quick(lambda logits: torch.softmax(logits, -1), "softmax", framework="torch", max_rows=4, max_classes=4)
        assert not torch.is_grad_enabled()
    assert torch.equal(states[0], torch.get_rng_state())
    assert np.array_equal(states[1], np.random.get_state()[1])


def test_openmps_idle_threads_leave_the_cores_to_the_judge(monkeypatch):
    """By GNU's rule, which is that they hardly spin while they outnumber the cores. None is left behind."""
    monkeypatch.delenv("OMP_WAIT_POLICY")
    cores, counts = len(os.sched_getaffinity(0)), []

    def threads():
        return len(os.listdir("/proc/self/task"))

    def softmax(logits):
        counts.append(threads())
        return torch.softmax(logits, 1)

    before = threads()
    ulpgate.explain(softmax, "softmax", "fp32", logits=[0, 1], framework="torch")
    assert cores > 16 or max(counts) > before + cores
    assert wait_until(lambda: threads() <= max(counts) - cores)
