"""A graph that is recorded from ulpgate.torch has the derivatives of the eager functions, to the last bit."""

import io
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import pytest
import torch
from functorch.compile import make_boxed_func
from program import slow_case
from stock import value_and_gradients as run
from torch import Tensor
from torch._dynamo.backends.common import aot_autograd
from torch.fx.experimental.proxy_tensor import make_fx

from ulpgate.torch import (
    binary_cross_entropy,
    cross_entropy,
    distillation,
    entropy,
    jsd,
    kl_divergence,
    log_softmax,
    reverse_kl,
    softmax,
)

Function = Callable[..., Tensor]
SCALING = {"temperature": 0.7, "softcap": 50.0}
OF_LABELS = {**SCALING, "label_smoothing": 0.1, "z_loss": 0.01}
# name: (function, its second argument, its options)
OPS: dict[str, tuple[Function, str, dict[str, Any]]] = {
    "softmax": (softmax, "", SCALING),
    "log_softmax": (log_softmax, "", SCALING),
    "index": (cross_entropy, "index", OF_LABELS),
    "soft": (cross_entropy, "labels", OF_LABELS),
    "distillation": (distillation, "teacher", SCALING),
    "kl": (kl_divergence, "teacher", SCALING),
    "reverse_kl": (reverse_kl, "teacher", SCALING),
    "jsd": (jsd, "teacher", {**SCALING, "beta": 0.3}),
    "entropy": (entropy, "", SCALING),
    "binary": (binary_cross_entropy, "labels", {"pos_weight": torch.tensor([0.5, 2, 1])}),
}
# "name+" has its options on.
NAMES = [*OPS, *(f"{op}+" for op in OPS)]


class Model(torch.nn.Module):
    def __init__(self, function: Function) -> None:
        super().__init__()
        self.function = function

    def forward(self, *args: Tensor) -> Tensor:
        return self.function(*args)


def case(name: str, dtype: torch.dtype = torch.float32) -> tuple[Model, tuple[Tensor, ...]]:
    """Rows with a confident prediction, a tie, a masked class, and a teacher that is near or equal."""
    function, second, options = OPS[name.rstrip("+")]
    z = torch.tensor([[19, -9, -9.5], [3, 3, 1], [0.5, -torch.inf, 2], [0.25, 1, 2]], dtype=dtype)
    if function is binary_cross_entropy:
        z = z.nan_to_num(neginf=-200)
    teacher = z + torch.tensor([[3, 0, 1], [1e-5, 0, 0], [1, 0, 0], [0, 0, 0]], dtype=dtype)
    seconds = {
        "": (),
        "index": (torch.tensor([0, 1, 2, -100]),),
        "labels": (teacher.softmax(1),),
        "teacher": (teacher,),
    }
    return Model(partial(function, **options if name.endswith("+") else {})), (z, *seconds[second])


def assert_same(got: Any, right: Any) -> None:
    torch.testing.assert_close(got, right, rtol=0, atol=0)


def exported(model: Model, args: Any, **flags: Any) -> Function:
    return torch.export.export(model, args, **flags).module()


def decomposed(model: Model, args: Any, **flags: Any) -> Function:
    return torch.export.export(model, args, **flags).run_decompositions().module()


def jit_traced(model: Model, args: Any) -> Any:
    if not hasattr(torch.jit, "trace"):
        pytest.skip("this PyTorch has no torch.jit.trace")
    return torch.jit.trace(model, args)


def symbolically_traced(model: Model, args: Any) -> Function:
    function = model.function
    return torch.fx.symbolic_trace((lambda z: function(z)) if len(args) == 1 else lambda z, y: function(z, y))


def compiled_by_make_fx(model: Model, _: Any) -> Function:
    torch.compiler.reset()
    return torch.compile(model, backend=lambda graph, args: make_fx(graph)(*args), fullgraph=True)


def exported_then_compiled(model: Model, args: Any) -> Function:
    torch.compiler.reset()
    return torch.compile(exported(model, args), backend="aot_eager", fullgraph=True)


# name: (tracer, the ops that the quick tests give it)
TRACERS: dict[str, tuple[Callable[..., Function], list[str]]] = {
    "export": (exported, NAMES[len(OPS) :]),
    "symbolic": (symbolically_traced, ["index+", "jsd+"]),
    "strict": (partial(exported, strict=True), ["soft+"]),
    "decomposed": (decomposed, ["index+", "kl"]),
    "strict-decomposed": (partial(decomposed, strict=True), ["log_softmax+"]),
    "without-gradients": (torch.no_grad()(exported), ["index"]),
    "make_fx": (lambda model, args: make_fx(model)(*args), NAMES[: len(OPS)]),
    "pre-dispatch": (lambda model, args: make_fx(model, pre_dispatch=True)(*args), ["distillation"]),
    "jit": (jit_traced, ["index+"]),
    "backend": (compiled_by_make_fx, ["softmax"]),
    "compiled": (exported_then_compiled, ["kl"]),
}


@pytest.mark.parametrize(
    ("tracer", "name"),
    [
        slow_case(tracer, name, quick=name in quick, id=f"{label}-{name}")
        for label, (tracer, quick) in TRACERS.items()
        for name in NAMES
    ],
)
def test_a_graph_has_the_eager_value_and_gradients(tracer: Any, name: str, both_ways: str, request: Any) -> None:
    if tracer is jit_traced:  # which records no operator of ours
        request.getfixturevalue("without_kernels")
    model, args = case(name)
    graph = tracer(model, tuple(torch.zeros_like(x) for x in args))
    assert_same(run(graph, *args), run(model, *args))


@pytest.mark.parametrize("name", ["softmax+", "index", "jsd+"])
def test_a_graph_has_the_other_derivatives(name: str) -> None:
    model, args = case(name, torch.float64)
    graph = exported(model, args)
    assert_same(torch.func.hessian(graph)(*args), torch.func.hessian(model)(*args))
    gradient = Model(torch.func.grad(lambda *xs: model(*xs).square().sum()))
    assert_same(run(make_fx(gradient)(*args), *args), run(gradient, *args))


def test_a_graph_runs_where_there_are_no_kernels(request: Any) -> None:
    model, args = case("kl+")
    graph = exported(model, args)
    assert "ulpgate.rows" in graph.code
    request.getfixturevalue("without_kernels")
    assert_same(run(graph, *args), run(model, *args))
    with torch.inference_mode():
        assert_same(graph(*args), model(*args))


def test_a_graph_refuses_a_teacher_that_it_would_read_past() -> None:
    model, (z, teacher) = case("kl")
    with pytest.raises(ValueError, match=r"second must be like torch.float32 \(4, 3\)"):
        make_fx(model)(z, teacher)(z, teacher[:1])


def test_vmap_is_exported() -> None:
    model, args = case("kl+")
    model = Model(torch.vmap(model))
    assert_same(run(exported(model, args), *args), run(model, *args))


def test_rows_may_vary_in_number() -> None:
    model, args = case("index", torch.bfloat16)
    rows = {0: torch.export.Dim("rows")}
    graph, args = exported(model, args, dynamic_shapes=((rows, rows),)), [x.repeat_interleave(2, 0)[1:] for x in args]
    assert_same(run(graph, *args), run(model, *args))


def test_compile_gets_the_kernels_or_else_formulas_to_fuse(both_ways: str) -> None:
    codes = []
    backend = aot_autograd(fw_compiler=lambda graph, _: codes.append(graph.code) or make_boxed_func(graph))
    model, args = case("index+")
    torch.compiler.reset()
    run(torch.compile(model, backend=backend, fullgraph=True), *args)
    assert [code.count("ulpgate.rows") for code in codes] == [both_ways == "kernels"] * 2
    assert both_ways == "kernels" or "ulpgate" not in "".join(codes)


LOAD = """
import io, sys, torch, ulpgate.torch
z = torch.tensor([[9.0, -9, -9]], requires_grad=True)
torch.export.load(io.BytesIO(sys.stdin.buffer.read())).module()(z, torch.tensor([0])).backward()
print(*z.grad[0].tolist())
"""


@pytest.mark.full
def test_a_saved_program_has_its_gradient_in_another_process() -> None:
    file = io.BytesIO()
    torch.export.save(torch.export.export(Model(cross_entropy), (torch.zeros(1, 3), torch.tensor([1]))), file)
    done = subprocess.run([sys.executable, "-c", LOAD], input=file.getvalue(), capture_output=True, check=True)
    assert list(map(float, done.stdout.split())) == pytest.approx([-3.0459959e-8, 1.5229979e-8, 1.5229979e-8], 1e-6, 0)
