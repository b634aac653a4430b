"""Reproducers in Python fail on a user's faulty function with the reported number, and pass once it is mended."""

import copy
import itertools
import json
import math
from pathlib import Path
from textwrap import dedent

import pytest
import reproduce
from program import check, kinds, offered, ulpgate

import ulpgate as api

FULL = pytest.mark.full
NAIVE = "import numpy as np\ndef softmax(z):\n    return np.exp(z) / np.exp(z).sum(-1, keepdims=True)\n"
SOUND = NAIVE.replace("    return", "    z = z - z.max(-1, keepdims=True)\n    return")
SOFTMAX = {"op": "softmax", "dtype": "fp32", "rows": 1, "classes": 3, "logits": [100, 99, 0], "upstream": [1, 0, 0]}


def replayed(name, witnesses, *flags):
    files = [Path(f"witness{number}.json") for number in range(len(witnesses))]
    for file, witness in zip(files, witnesses, strict=True):
        file.write_text(json.dumps(witness))
    return ulpgate("replay", Path(name), *files, "--json - --level textbook --op", witnesses[0]["op"], *flags).results


def assert_shown_until_mended(results, file, mended):
    assert all(result["findings"] for result in results)
    programs = [program for result in results for program in reproduce.assert_no_finding_is_false(result)]
    Path(file).write_text(mended)
    assert not any(shown.is_wrong for shown in reproduce.run_all(programs))
    return programs


def test_a_file_in_a_package_and_a_module(monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    Path("package").mkdir()
    Path("package/__init__.py").touch()
    Path("package/inner.py").write_text(NAIVE)
    Path("package/outer.py").write_text(
        "import numpy\nfrom .inner import softmax\n"
        "class Ops:\n    class Softmax:\n        __call__ = lambda self, z: softmax(z)\n"
    )
    names = ["package/outer.py:Ops.Softmax", "package.outer:softmax"]
    results = [result for name in names for result in replayed(name, [SOFTMAX], "--framework numpy")]
    programs = [reproduce.program_for(result, result["findings"][0]) for result in results]
    assert all(reproduce.run(program).is_wrong for program in programs)
    Path("package/inner.py").write_text(SOUND)
    assert not any(reproduce.run(program).is_wrong for program in programs)


def test_a_function_that_was_passed_to_check_is_named_on_the_command_line():
    Path("naive.py").write_text(NAIVE)
    Path("sound.py").write_text(SOUND)
    namespace = {}
    exec(NAIVE, namespace)
    result = api.explain(namespace["softmax"], "softmax", "fp32", logits=[100, 99], framework="numpy").json
    program = reproduce.program_for(result, result["findings"][0])
    assert reproduce.run(program, "naive:softmax").is_wrong
    assert not reproduce.run(program, "sound:softmax").is_wrong


def test_names_stay_text():
    odd = 'coding=x """ \'\n1 \\\n$x @y {z} \r ü'
    file = Path(f"{odd}.py")
    file.write_text(f"{NAIVE}globals()[{odd!r}] = softmax\n")
    (result,) = replayed(f"{file}:{odd}", [SOFTMAX])
    result["version"] = result["findings"][0]["detail"] = odd
    assert reproduce.run(reproduce.program_for(result, result["findings"][0])).is_wrong


@pytest.mark.parametrize(
    ("fault", "kind", "says"),
    [
        ("raise ValueError('too wide')", "crash", "too wide"),
        ("os.abort()", "crash", "signal 6"),
        ("os._exit(0)", "crash", "exit status 0"),
        ("z -= z.max()", "memory", "it changed the logits"),
        pytest.param("z = z[:, :2]", "crash", "it returns float32 [1, 2]", marks=FULL),
        pytest.param("time.sleep(60)", "crash", "signal 14", marks=FULL),
    ],
)
def test_crashes_and_changed_inputs(fault, kind, says):
    faulty = SOUND.replace("    z =", f"    if z.max() > 50:\n        {fault}\n    z =")
    Path("mine.py").write_text("import os, time\n" + faulty)
    (result,) = replayed("mine.py:softmax", [SOFTMAX], "--timeout 2")
    assert kinds(result) == {kind}
    program = reproduce.program_for(result, result["findings"][0])
    shown = reproduce.run(program)
    assert shown.is_wrong
    assert says in shown.out
    Path("mine.py").write_text(SOUND)
    assert not reproduce.run(program).is_wrong


def test_a_fault_that_comes_and_goes_is_tried_often():
    flaky = (
        "import itertools\ncalls = itertools.count()\n"
        + SOUND.rstrip()
        + " * (2 if z.min() < -50 and next(calls) % 7 == 3 else 1)"
    )
    Path("mine.py").write_text(flaky)
    results = replayed("mine.py:softmax", [SOFTMAX])
    assert kinds(results[0]) == {"batch"}
    assert_shown_until_mended(results, "mine.py", SOUND)


# It is wrong by an amount that tells the shape, the strides and the alignment of each argument.
TELLING = """
import zlib
import {framework} as xp

def lie(x):
    if hasattr(x, "stride"):
        return tuple(x.shape), x.stride(), x.data_ptr() % 16
    return x.shape, tuple(s // x.itemsize for s in x.strides), x.ctypes.data % 16

def loss(z, y):
    shape, strides, alignment = zip(lie(z), lie(y))
    steps = [[s for n, s in zip(*x) if n > 1] for x in zip(shape, strides)]
    code = zlib.crc32(repr((shape, alignment, steps)).encode())
    z, y = xp.moveaxis(z, {axis}, -1), xp.moveaxis(y, {axis}, -1)
    return xp.log(xp.exp(z).sum(-1)) - (z * y).sum(-1) + float(z.max() > 8) * (1 + code % 9973)
"""


@pytest.mark.parametrize(
    ("framework", "axes"),
    [
        ("numpy", "batch,classes"),
        ("numpy", "batch,classes,height,width"),
        pytest.param("numpy", "classes,batch", marks=FULL),
        pytest.param("torch", "batch,classes", marks=FULL),
        pytest.param("torch", "batch,time,classes", marks=FULL),
        pytest.param("torch", "batch,classes,height,width", marks=FULL),
    ],
)
def test_arrays_lie_as_they_did_in_the_check(framework, axes):
    Path("mine.py").write_text(TELLING.format(framework=framework, axis=axes.split(",").index("classes")))
    views = ["packed", "offset", "padded", "transposed", "stepped", "expanded"]
    arrays = {"logits": [9, 1, 2] * 11 + [0, 1, 2], "labels": [0.25, 0.25, 0.5] * 12, "upstream": [1] * 12}
    call = {"op": "soft_cross_entropy", "dtype": "fp32", "rows": 12, "classes": 3, **arrays}
    witnesses = [call | {"layout": {"logits": a, "second": b}} for a, b in itertools.pairwise([*views, "packed"])]
    results = replayed("mine.py:loss", witnesses, "--axes", axes, "--framework", framework)
    assert len({result["findings"][0]["got"] for result in results}) == len(views)
    for result in results:
        reproduce.assert_no_finding_is_false(result)


def test_options_are_passed_and_defaults_are_switched_off():
    sound = dedent("""
        import numpy as np
        def loss(z, t, weight, ignore_index=0, label_smoothing=0.25, softcap=0, temperature=None, reduction="mean"):
            assert softcap is not None
            z = z.astype(float) / (temperature or 1)
            l = np.log(np.exp(z).sum(-1, keepdims=True)) - z
            p = (1 - label_smoothing) * (np.arange(z.shape[1]) == t[:, None]) + label_smoothing / z.shape[1]
            w = np.ones(z.shape[1]) if weight is None else weight
            rows = (t != ignore_index) * (w * p * l).sum(-1) * FACTOR
            divisor = np.where(t != ignore_index, w[t % len(w)], 0).sum()
            return np.float32({"none": rows, "sum": rows.sum(), "mean": rows.sum() / divisor}[reduction])
    """)
    Path("mine.py").write_text(sound.replace("FACTOR", "(2 if (z == 8).any() else 1)"))
    arrays = {"logits": [8, 16, 0, 1, 2, 3], "target": [0, 2], "upstream": [1, 1]}
    call = {"op": "cross_entropy", "dtype": "fp32", "rows": 2, "classes": 3, **arrays}
    every = {"weight": [0.5, 2, 3], "ignore_index": 2, "label_smoothing": 0.1, "temperature": 2, "reduction": "mean"}
    results = replayed(
        "mine.py:loss", [call | {"options": x} for x in ({}, every, {"reduction": "sum"})], "--dtype fp32"
    )
    assert_shown_until_mended(results, "mine.py", sound.replace("FACTOR", "1"))


@FULL
def test_a_second_backward_pass_and_work_in_place():
    sound = dedent("""
        import torch
        class Softmax(torch.autograd.Function):
            @staticmethod
            def forward(context, z):
                context.q = z.softmax(-1)
                return context.q.clone()
            @staticmethod
            def backward(context, v):
                return context.q.mul(v - (context.q * v).sum(-1, keepdim=True))
        def softmax(z):
            return Softmax.apply(z.mul_(1))
    """)
    Path("mine.py").write_text(sound.replace("q.mul(", "q.mul_("))
    layouts = [{"backward_twice": True}, {"backward_twice": True, "logits": "padded", "upstream": "stepped"}]
    results = replayed("mine.py:softmax", [SOFTMAX | {"layout": layout} for layout in layouts])
    results += replayed("mine.py:Softmax", [SOFTMAX | {"layout": layouts[0]}])
    assert [kinds(result) for result in results] == [{"layout"}] * 3
    assert_shown_until_mended(results, "mine.py", sound)


@FULL
@pytest.mark.parametrize(
    ("framework", "dtype", "header", "maximum"),
    [
        ("torch", "bf16", "import torch as xp", "z.amax(-1, keepdim=True).detach()"),
        ("jax", "bf16", "import jax, jax.numpy as xp", "jax.lax.stop_gradient(z.max(-1, keepdims=True))"),
        ("jax", "fp64", "import jax, jax.numpy as xp", "jax.lax.stop_gradient(z.max(-1, keepdims=True))"),
        ("numpy", "fp16", "import numpy as xp", "z.max(-1, keepdims=True)"),
        ("tensorflow", "fp32", "import tensorflow as xp", "xp.stop_gradient(xp.reduce_max(z, -1, keepdims=True))"),
    ],
)
def test_each_framework(framework, dtype, header, maximum):
    offered({"numpy": "scipy"}.get(framework, framework))
    total = {
        "tensorflow": "xp.reduce_sum(e, -1, keepdims=True)",
        "numpy": "e.sum(-1, float, keepdims=True).astype(e.dtype)",
    }
    body = (
        f"{header}\ndef softmax(z):\n    e = xp.exp(z)\n    return e / {total.get(framework, 'e.sum(-1)[:, None]')}\n"
    )
    Path("mine.py").write_text(body)
    call = SOFTMAX | {"dtype": dtype}
    witnesses = [call | {"logits": logits} for logits in ([1000, 996, 0], [-1000, str(-math.inf), -1004])]
    assert_shown_until_mended(
        replayed("mine.py:softmax", witnesses), "mine.py", body.replace("exp(z)", f"exp(z - {maximum})")
    )


@FULL
def test_a_jax_function_that_needs_its_inputs_values():
    sound = "import jax\ndef softmax(z):\n    return jax.nn.softmax(z) * (FACTOR if z.max() > 50 else 1)\n"
    Path("mine.py").write_text(sound.replace("FACTOR", "2"))
    assert_shown_until_mended(replayed("mine.py:softmax", [SOFTMAX]), "mine.py", sound.replace("FACTOR", "1"))


@FULL
@pytest.mark.parametrize(
    "subject",
    [
        "torch --op cross_entropy,distillation,kl_divergence,softmax --axes batch,time,classes",
        "torch --op soft_cross_entropy,kl_divergence,logsumexp --axes batch,classes,height,width",
        "torch --op log_softmax --isa baseline",
        "jax --op log_softmax --axes batch,classes,time --isa sse4",
    ],
)
def test_vendors_with_other_axes_and_instruction_sets(subject):
    for result in check(subject, "--dtype fp32 --max-ulp 0.25").results:
        assert reproduce.assert_no_finding_is_false(result)


@FULL
def test_a_fault_in_the_code_that_torch_compile_makes_for_a_wider_call_is_not_taken_for_mended(monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    source = dedent("""
        import torch

        def backend(graph, inputs):
            is_wide = inputs[-1].shape[1] > 5
            return lambda *inputs: [x * (1.001 if is_wide else 1) for x in graph(*inputs)]

        @torch.compile(backend=backend)
        def softmax(logits):
            return logits.softmax(-1)
    """)
    mended = source.replace("1.001", "1")
    Path("compiled.py").write_text(source)
    witness = {**SOFTMAX, "logits": [1, 0, -1]}
    (result,) = replayed("compiled.py:softmax", [witness], "--framework torch")
    assert result["findings"]
    as_searched = copy.deepcopy(result)
    for finding in as_searched["findings"]:
        del finding["witness"]["earlier"]
    assert_shown_until_mended([result, as_searched], "compiled.py", mended)
    assert not replayed("compiled.py:softmax", [witness], "--framework torch")[0]["findings"]
