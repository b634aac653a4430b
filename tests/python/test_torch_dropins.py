"""ulpgate.torch against the stock functions on mild inputs, and against known answers on hard ones."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import pytest
import torch
from torch import Tensor
from torch.nn import functional

from ulpgate.torch import cross_entropy, distillation, kl_divergence, log_softmax, softmax

Function = Callable[..., Tensor]
INF, NAN = math.inf, math.nan
DTYPES = [torch.float64, torch.float32, torch.bfloat16, torch.float16]


def stock_distillation(z: Tensor, y: Tensor, dim: int = -1) -> Tensor:
    return -(y.softmax(dim) * z.log_softmax(dim)).sum(dim)


def stock_kl(z: Tensor, y: Tensor, dim: int = -1) -> Tensor:
    return functional.kl_div(z.log_softmax(dim), y.log_softmax(dim), reduction="none", log_target=True).sum(dim)


# name: (fixed, stock), each without a reduction
OPS: dict[str, tuple[Function, Function]] = {
    "softmax": (partial(softmax, dim=-1), partial(torch.softmax, dim=-1)),
    "log_softmax": (partial(log_softmax, dim=-1), partial(torch.log_softmax, dim=-1)),
    "index": (partial(cross_entropy, reduction="none"), partial(functional.cross_entropy, reduction="none")),
    "soft": (partial(cross_entropy, reduction="none"), partial(functional.cross_entropy, reduction="none")),
    "distillation": (partial(distillation, reduction="none"), stock_distillation),
    "kl": (partial(kl_divergence, reduction="none"), stock_kl),
}


@pytest.fixture(autouse=True)
def seed() -> None:
    torch.manual_seed(0)


def randn(*shape: int) -> Tensor:
    return torch.randn(shape, dtype=torch.float64)


def arguments(op: str) -> list[Tensor]:
    """Rows with a dominant class, a tie, a teacher that is near, and one that is equal."""
    z, y = randn(5, 4), randn(5, 4)
    z[0, 1] += 6
    z[1, :2] = 3
    y[2], y[3] = z[2] + y[2] / 20, z[3]
    second = {"index": [torch.tensor([1, 0, 3, -100, 2])], "soft": [y.sigmoid()], "distillation": [y], "kl": [y]}
    return [z, *second.get(op, [])]


def run(function: Function, *args: Tensor, upstream: Tensor | None = None) -> list[Tensor]:
    """The value, then the gradient for each floating-point argument."""
    leaves = [x.detach().requires_grad_(x.is_floating_point()) for x in args]
    value = function(*leaves)
    if upstream is None:
        upstream = torch.arange(value.numel()).cos().reshape(value.shape).to(value.dtype)
    return [value.detach(), *torch.autograd.grad(value, [x for x in leaves if x.requires_grad], upstream)]


def assert_relative(got: Tensor, right: Any, rtol: float = 2e-6) -> None:
    torch.testing.assert_close(got.double(), torch.as_tensor(right, dtype=torch.float64), rtol=rtol, atol=0)


@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize("dtype", DTYPES)
def test_matches_stock_in_fp64(op: str, dtype: torch.dtype) -> None:
    fixed, stock = OPS[op]
    args = [x.to(dtype) if x.is_floating_point() else x for x in arguments(op)]
    upstream = torch.randn(stock(*args).shape).to(dtype)
    right = run(stock, *[x.double() if x.is_floating_point() else x for x in args], upstream=upstream.double())
    torch.testing.assert_close(run(fixed, *args, upstream=upstream), [x.to(dtype) for x in right])


@pytest.mark.parametrize(("fixed", "stock"), [(softmax, functional.softmax), (log_softmax, functional.log_softmax)])
def test_softmax_conventions(fixed: Function, stock: Function) -> None:
    for shape, dim in [((3, 4, 5), 0), ((3, 4, 5), 1), ((3, 4, 5), -1), ((), 0), ((0, 3), 1), ((3, 0), 1)]:
        z = randn(*shape)
        torch.testing.assert_close(run(partial(fixed, dim=dim), z), run(partial(stock, dim=dim), z))
    for z in (randn(3, 4).half(), randn(4, 3).T, torch.arange(6).view(2, 3)):
        torch.testing.assert_close(fixed(z, dtype=torch.float32), stock(z, 1, dtype=torch.float32))


@pytest.mark.parametrize("reduction", ["none", "sum", "mean"])
@pytest.mark.parametrize("shape", [(4,), (6, 4), (2, 4, 3, 5), (0, 4)])
def test_cross_entropy_conventions(shape: tuple[int, ...], reduction: str) -> None:
    z = randn(*shape)
    index = torch.randint(4, shape[:1] + shape[2:] if len(shape) > 1 else ())
    cases = [(index, -100), (index, 2), (torch.where(index == 1, -100, index), -100), (index * 0 - 100, -100)]
    for target, ignore_index in [*cases, (torch.rand_like(z), -100)]:
        got, right = (
            run(partial(f, reduction=reduction, ignore_index=ignore_index), z, target)
            for f in (cross_entropy, functional.cross_entropy)
        )
        torch.testing.assert_close(got, right, equal_nan=True)


@pytest.mark.parametrize(("fixed", "stock"), [(distillation, stock_distillation), (kl_divergence, stock_kl)])
@pytest.mark.parametrize("dim", [0, 1, -1])
def test_teacher_conventions(fixed: Function, stock: Function, dim: int) -> None:
    z, y = randn(2, 3, 4), randn(2, 3, 4)
    rows = stock(z, y, dim)
    torch.testing.assert_close([fixed(z, y, dim, reduction=r) for r in ("none", "sum")], [rows, rows.sum()])
    torch.testing.assert_close(run(partial(fixed, dim=dim), z, y), run(lambda z, y: stock(z, y, dim).mean(), z, y))
    assert [x.dtype for x in run(fixed, z.bfloat16(), y.float())] == [torch.float32, torch.bfloat16, torch.float32]


def test_autocast_returns_what_stock_does() -> None:
    z, target = randn(2, 3).bfloat16(), torch.tensor([0, 1])
    with torch.autocast("cpu"):
        torch.testing.assert_close(cross_entropy(z, target), functional.cross_entropy(z, target))
        assert softmax(z).dtype == z.softmax(1).dtype


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda z, t: cross_entropy(z, t, torch.ones(3)), NotImplementedError, "weight"),
        (lambda z, t: cross_entropy(z, t, label_smoothing=0.1), NotImplementedError, "label_smoothing"),
        (lambda z, t: cross_entropy(z, t, reduction="batchmean"), ValueError, "reduction"),
        (lambda z, t: cross_entropy(z, t[:1]), ValueError, "shape"),
        (lambda z, t: cross_entropy(z, t.bool()), TypeError, "class indices"),
        (lambda z, t: cross_entropy(z, z, ignore_index=1), ValueError, "ignore_index"),
        (lambda z, t: cross_entropy(z, t + 3), RuntimeError, "out of bounds"),
        (lambda z, t: cross_entropy(z, t - 1), RuntimeError, "out of bounds"),
        (lambda z, t: kl_divergence(z, z[:1]), ValueError, "shape"),
        (lambda z, t: distillation(z, z, 2), ValueError, "no classes"),
        (lambda z, t: softmax(t), TypeError, "floating point"),
        (lambda z, t: softmax(z[None]), ValueError, "dim is required"),
    ],
)
def test_refuses(call: Function, error: type[Exception], message: str) -> None:
    with pytest.raises(error, match=message):
        call(randn(2, 3), torch.tensor([0, 1]))


@pytest.mark.parametrize(
    ("op", "z", "second", "value", "gradient"),
    [
        ("index", [9, -9, -9], 0, 3.0459959e-8, [-3.0459959e-8, 1.5229979e-8, 1.5229979e-8]),
        ("soft", [9, -9, -9], [1.0, 0, 0], 3.0459959e-8, [-3.0459959e-8, 1.5229979e-8, 1.5229979e-8]),
        ("index", [2**25] * 3, 0, 1.09861229, [-2 / 3, 1 / 3, 1 / 3]),
        ("index", [3, -INF, -INF], 0, 0, [0, 0, 0]),
        ("index", [3, -INF], 1, INF, [1, -1]),
        ("index", [0.1, 0.7, -10000], 2, 10001.137, [0.3543437, 0.6456563, -1]),
        ("index", [NAN, -INF], -100, 0, [0, 0]),
        ("index", [5], 0, 0, [0]),
        ("soft", [0, 1, -INF], [0.5, 0.5, 0], 0.813261688, [-0.231058579, 0.231058579, 0]),
        ("kl", [0, 2], [0.0, 2], 0, [0, 0]),
        ("kl", [1, 2, -INF], [1.0, 2, -INF], 0, [0, 0, 0]),
        ("kl", [0, -INF], [0.0, -200], INF, [0, 0]),
        ("distillation", [0, 0], [0.0, -120], math.log(2), [-0.5, 0.5]),
        ("distillation", [0, 2**-30], [0.0, 0], math.log(2), [-(2**-32), 2**-32]),
        ("distillation", [30, 0], [0.0, -INF], math.exp(-30), [-math.exp(-30), math.exp(-30)]),
    ],
)
def test_known_losses(op: str, z: list[float], second: Any, value: float, gradient: list[float]) -> None:
    got = run(OPS[op][0], torch.tensor(z, dtype=torch.float32), torch.tensor(second))
    assert_relative(got[0], value)
    assert_relative(got[1], gradient)


@pytest.mark.parametrize("dtype", DTYPES[:3])
def test_softmaxes_keep_the_top_class(dtype: torch.dtype) -> None:
    z, upstream = torch.tensor([[40, 0], [1, 0]], dtype=dtype)
    small, rtol = 4.24835426e-18, max(4 * torch.finfo(dtype).eps, 1e-8)
    assert_relative(log_softmax(z), [-small, -40], rtol)
    for function in (softmax, log_softmax):
        assert_relative(run(function, z, upstream=upstream)[1], [small, -small], rtol)


def test_sums_are_wide() -> None:
    zeros = torch.zeros(65536, 2, dtype=torch.float16)
    assert_relative(cross_entropy(zeros[:, 0], torch.tensor(0)), 11.0903549, 1e-3)
    value, gradient = run(cross_entropy, zeros, zeros[:, 0].long())
    assert_relative(value, 0.693147181, 1e-3)
    assert_relative(gradient[-1], [-(2**-17), 2**-17])
    assert_relative(cross_entropy(torch.tensor([32, 32, 31]).bfloat16(), torch.tensor(0)), 0.861994804, 2**-8)
    assert_relative(cross_entropy(torch.tensor([[0, -3e38]] * 2), torch.tensor([1, 1])), 3e38)


@pytest.mark.parametrize("op", OPS)
def test_nan_stays_in_its_row(op: str) -> None:
    for which, argument in enumerate(arguments(op)):
        if argument.is_floating_point():
            args = arguments(op)
            args[which][2, 0] = NAN
            for x in run(OPS[op][0], *args)[:2]:
                assert x[2].isnan().all()
                assert x[[0, 1, 3, 4]].isfinite().all()


@pytest.mark.parametrize("op", OPS)
def test_derivatives_match_finite_differences(op: str) -> None:
    args = [x.requires_grad_(x.is_floating_point()) for x in arguments(op)]
    assert torch.autograd.gradcheck(OPS[op][0], args, check_forward_ad=True, check_batched_grad=True)
    assert torch.autograd.gradgradcheck(OPS[op][0], args, check_fwd_over_rev=True)


@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize("outer", [torch.func.jacfwd, torch.func.jacrev])
@pytest.mark.parametrize("inner", [torch.func.jacfwd, torch.func.jacrev])
def test_second_derivatives_match_stock(op: str, outer: Any, inner: Any) -> None:
    args = arguments(op)
    which = tuple(i for i, x in enumerate(args) if x.is_floating_point())
    with torch.no_grad():
        got, right = (outer(inner(f, which), which)(*args) for f in OPS[op])
    torch.testing.assert_close(got, right)


@pytest.mark.parametrize("op", ["soft", "distillation", "kl"])
def test_masked_class_acts_as_deleted_to_second_order(op: str) -> None:
    args = arguments(op)
    fills = -INF, 0 if op == "soft" else -INF

    def masked(*args: Tensor) -> Tensor:
        return OPS[op][0](*[functional.pad(x, (0, 1), value=fill) for x, fill in zip(args, fills, strict=True)])

    got, right = (torch.func.jacrev(torch.func.jacrev(f, (0, 1)), (0, 1))(*args) for f in (masked, OPS[op][1]))
    torch.testing.assert_close(got, right)


@pytest.mark.parametrize("op", OPS)
def test_vmap(op: str) -> None:
    fixed, args = OPS[op][0], arguments(op)
    torch.testing.assert_close(run(torch.func.vmap(fixed), *args), run(fixed, *args))
    per_row = torch.func.vmap(torch.func.grad(lambda *row: fixed(*row).square().sum()))(*args)
    torch.testing.assert_close(per_row, run(lambda *rows: fixed(*rows).square().sum(), *args)[1])


def test_compiled_keeps_small_results() -> None:
    """All ops share one graph, since each compilation takes seconds. 35 classes cover vector code and its tail."""

    def all_ops(copies: Tensor, index: Tensor, labels: Tensor, teacher: Tensor) -> Tensor:
        seconds = [[], [], [index], [labels], [teacher], [teacher]]
        return torch.cat([f(copies[i], *seconds[i]).flatten() for i, (f, _) in enumerate(OPS.values())])

    z = torch.randn(4, 35)
    z[0, 3] = z[1, 34] = 30
    z[2, 5:] = -INF
    teacher = z + 1e-6 * torch.randn(4, 35)
    teacher[1, 34], teacher[3] = 40, z[3]
    index = z.argmax(1)
    second = index, functional.one_hot(index, 35).float(), teacher
    copies, compiled = z.repeat(len(OPS), 1, 1), torch.compile(all_ops, fullgraph=True)
    upstream = torch.cat([second[1].flatten(), second[1].flatten(), torch.full((16,), -1024.0)])
    got, right = (run(lambda x, f=f: f(x, *second), copies, upstream=upstream) for f in (compiled, all_ops))
    assert_relative(got[0][:-4], right[0][:-4], 1e-5)
    torch.testing.assert_close(got[0][-4:], right[0][-4:], rtol=1e-5, atol=1e-12)  # KL is second order in the gap
    assert_relative(got[1], right[1], 1e-4)


@pytest.mark.parametrize("op", OPS)
def test_transforms_compile(op: str) -> None:
    fixed, args = OPS[op][0], arguments(op)
    gradient = torch.func.grad(lambda *row: fixed(*row).square().sum())
    function = torch.func.vmap(torch.func.grad(lambda *row: gradient(*row).square().sum()))
    torch.compiler.reset()
    torch.testing.assert_close(torch.compile(function, fullgraph=True, backend="aot_eager")(*args), function(*args))


@pytest.mark.parametrize("op", OPS)
def test_hessian_of_vmap(op: str) -> None:
    (fixed, stock), args = OPS[op], arguments(op)
    torch.testing.assert_close(torch.func.hessian(torch.func.vmap(fixed))(*args), torch.func.hessian(stock)(*args))
