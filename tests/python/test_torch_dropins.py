"""ulpgate.torch against the stock functions on mild inputs, and against known answers on hard ones."""

import itertools
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import pytest
import stock as plain
import torch
from program import slow_case
from torch import Tensor
from torch.nn import functional

from ulpgate.torch import cross_entropy, distillation, jsd, kl_divergence, log_softmax, reverse_kl, softmax

Function = Callable[..., Tensor]
INF, NAN = math.inf, math.nan
DTYPES = [torch.float64, torch.float32, torch.bfloat16, torch.float16]


def stock_distillation(z: Tensor, y: Tensor, dim: int = -1) -> Tensor:
    return -(y.softmax(dim) * z.log_softmax(dim)).sum(dim)


def stock_kl(z: Tensor, y: Tensor, dim: int = -1) -> Tensor:
    return functional.kl_div(z.log_softmax(dim), y.log_softmax(dim), reduction="none", log_target=True).sum(dim)


def stock_reverse_kl(z: Tensor, y: Tensor, dim: int = -1) -> Tensor:
    return stock_kl(y, z, dim)


def stock_jsd(z: Tensor, y: Tensor, dim: int = -1) -> Tensor:
    log_m = ((z.softmax(dim) + y.softmax(dim)) / 2).log()
    return (stock_kl(log_m, y, dim) + stock_kl(log_m, z, dim)) / 2


# name: (fixed, stock), each without a reduction
OPS: dict[str, tuple[Function, Function]] = {
    "softmax": (partial(softmax, dim=-1), partial(torch.softmax, dim=-1)),
    "log_softmax": (partial(log_softmax, dim=-1), partial(torch.log_softmax, dim=-1)),
    "index": (partial(cross_entropy, reduction="none"), partial(functional.cross_entropy, reduction="none")),
    "soft": (partial(cross_entropy, reduction="none"), partial(functional.cross_entropy, reduction="none")),
    "distillation": (partial(distillation, reduction="none"), stock_distillation),
    "kl": (partial(kl_divergence, reduction="none"), stock_kl),
    "reverse_kl": (partial(reverse_kl, reduction="none"), stock_reverse_kl),
    "jsd": (partial(jsd, reduction="none"), stock_jsd),
}
PLAIN = list(OPS)
TEACHER_OPS = ["distillation", "kl", "reverse_kl", "jsd"]
LONG_NAMES = {"index": "cross_entropy", "soft": "soft_cross_entropy", "kl": "kl_divergence"}

SCALING = {"temperature": 0.7, "softcap": 5.0}
OF_LABELS = {**SCALING, "weight": torch.tensor([0.5, 2, 0, 1.25]).double(), "label_smoothing": 0.1, "z_loss": 0.01}
OF_TEACHERS = {**SCALING, "temperature_squared": True}
OPTIONS = {
    **dict.fromkeys(["softmax", "log_softmax"], SCALING),
    "index": OF_LABELS,
    "soft": {**OF_LABELS, "temperature_squared": True},
    **dict.fromkeys(TEACHER_OPS, OF_TEACHERS),
    "jsd": {**OF_TEACHERS, "beta": 0.3},
}


def with_options(op: str, **options: Any) -> tuple[Function, Function]:
    return partial(OPS[op][0], **options), partial(plain.loss, LONG_NAMES.get(op, op), **options)


# "name+" has all of its options on.
OPS |= {f"{op}+": with_options(op, **options) for op, options in OPTIONS.items()}


def ops(*quick: str) -> list[Any]:
    """Every op, of which the quick tests take some."""
    return [slow_case(op, quick=op in quick) for op in OPS]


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
    second = {"index": [torch.tensor([1, 0, 3, -100, 2])], "soft": [y.sigmoid()], **{x: [y] for x in TEACHER_OPS}}
    return [z, *second.get(op.rstrip("+"), [])]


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


@pytest.mark.parametrize("op", PLAIN)
def test_every_set_of_options_matches_stock(op: str) -> None:
    args = arguments(op)
    # The stock mean of a divergence is kl_div's, over all elements.
    reductions = ["none", "sum", "batchmean", *["mean"] * (op not in ("kl", "reverse_kl", "jsd"))]
    choices = [[{}, {name: value}] for name, value in OPTIONS[op].items()]
    choices.append([{}] if op.endswith("softmax") else [{"reduction": x} for x in reductions])
    for chosen in itertools.product(*choices):
        options = {name: value for choice in chosen for name, value in choice.items()}
        got, right = (run(f, *args) for f in with_options(op, **options))
        torch.testing.assert_close(got, right, rtol=1e-11, atol=1e-13, msg=lambda text, x=options: f"{x}: {text}")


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
    settings = itertools.product([*cases, (torch.rand_like(z), -100)], [None, randn(4).exp()], [0.0, 0.2])
    for (target, ignore_index), weight, smoothing in settings:
        options = {"weight": weight, "ignore_index": ignore_index, "label_smoothing": smoothing, "reduction": reduction}
        got, right = (run(partial(f, **options), z, target) for f in (cross_entropy, functional.cross_entropy))
        torch.testing.assert_close(got, right, equal_nan=True)


@pytest.mark.parametrize(
    ("fixed", "stock"),
    [(distillation, stock_distillation), (kl_divergence, stock_kl), (reverse_kl, stock_reverse_kl), (jsd, stock_jsd)],
)
@pytest.mark.parametrize("dim", [0, 1, -1])
def test_teacher_conventions(fixed: Function, stock: Function, dim: int) -> None:
    z, y = randn(2, 3, 4), randn(2, 3, 4)
    rows = stock(z, y, dim)
    got = [fixed(z, y, dim, reduction=r) for r in ("none", "sum", "batchmean")]
    torch.testing.assert_close(got, [rows, rows.sum(), rows.mean()])
    torch.testing.assert_close(fixed(z, y, dim, reduction="none", temperature=2), stock(z / 2, y / 2, dim))
    torch.testing.assert_close(run(partial(fixed, dim=dim), z, y), run(lambda z, y: stock(z, y, dim).mean(), z, y))
    assert [x.dtype for x in run(fixed, z.bfloat16(), y.float())] == [torch.float32, torch.bfloat16, torch.float32]


@pytest.mark.parametrize(("beta", "op"), [(0, "kl"), (1.0, "reverse_kl")])
def test_jsd_is_a_kl_divergence_at_each_end(beta: float, op: str) -> None:
    args = arguments(op)
    for options in ({}, OF_TEACHERS):
        got = run(partial(jsd, beta=beta, reduction="none", **options), *args)
        torch.testing.assert_close(got, run(with_options(op, **options)[1], *args))


@pytest.mark.parametrize(
    ("dtype", "first", "ignore_index"),
    [
        (torch.uint8, 255, 255),
        (torch.uint8, 156, -100),
        (torch.int32, -100, -100),
        (torch.int32, 1, 2**32 + 1),
        (torch.int64, 2**32 + 1, 2**32 + 1),
    ],
)
def test_indices_of_any_width_are_ignored_by_value(dtype: torch.dtype, first: int, ignore_index: int) -> None:
    z, index = randn(3, 300), torch.tensor([first, 43, 1])
    for options in ({}, {"weight": randn(300).exp(), "label_smoothing": 0.1}):
        got = run(partial(cross_entropy, ignore_index=ignore_index, **options), z, index.to(dtype))
        right = run(partial(functional.cross_entropy, ignore_index=ignore_index, **options), z, index)
        torch.testing.assert_close(got, right)


@pytest.mark.parametrize("rows", [0, 5])
@pytest.mark.parametrize("op", ["index", "index+"])
def test_a_mean_of_no_counted_row_has_gradient_zero(op: str, rows: int) -> None:
    z = randn(rows, 4)
    value, gradient = run(partial(OPS[op][0], reduction="mean"), z, torch.full((rows,), -100))
    assert value.isnan()
    assert torch.equal(gradient, torch.zeros_like(z))


@pytest.mark.parametrize("op", OPS)
def test_a_call_without_gradients_has_the_same_value(op: str) -> None:
    fixed, args = OPS[op][0], arguments(op)
    right = run(fixed, *args)[0]
    for mode in (torch.enable_grad, torch.no_grad, torch.inference_mode):
        with mode():
            assert torch.equal(fixed(*args), right)


def test_autocast_returns_what_stock_does() -> None:
    z, target = randn(2, 3).bfloat16(), torch.tensor([0, 1])
    with torch.autocast("cpu"):
        torch.testing.assert_close(cross_entropy(z, target), functional.cross_entropy(z, target))
        assert softmax(z).dtype == z.softmax(1).dtype


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda z, t: cross_entropy(z, t, torch.ones(2)), ValueError, r"weight must have shape \(3,\)"),
        (lambda z, t: cross_entropy(z, t, [1, 1, 1]), TypeError, "weight must be a tensor"),
        (lambda z, t: cross_entropy(z, t, label_smoothing=1.1), ValueError, "label_smoothing must be from 0 to 1"),
        (lambda z, t: cross_entropy(z, t, z_loss=-1), ValueError, "z_loss must be from"),
        (lambda z, t: cross_entropy(z, t, ignore_index=0.5), TypeError, "ignore_index must be an integer"),
        (lambda z, t: cross_entropy(z, t, ignore_index=None), TypeError, "ignore_index must be an integer"),
        (lambda z, t: cross_entropy(z, t - 100, ignore_index=2**64 - 100), ValueError, "must fit in int64"),
        (lambda z, t: cross_entropy(z, t, temperature_squared=True), ValueError, "not to class indices"),
        (lambda z, t: cross_entropy(z, t, reduction="average"), ValueError, "reduction"),
        (lambda z, t: softmax(z, temperature=0), ValueError, "temperature must be from"),
        (lambda z, t: softmax(z, temperature=NAN), ValueError, "temperature must be from"),
        (lambda z, t: softmax(z, softcap=z[0, 0]), TypeError, "softcap must be a Python number"),
        (lambda z, t: jsd(z, z, temperature=t), ValueError, "every temperature must be from"),
        (lambda z, t: jsd(z, z, temperature=z[0].exp()), ValueError, r"cannot be broadcast to \(2,\)"),
        (lambda z, t: jsd(z, z, mask=t.float()), TypeError, "booleans or integers"),
        (lambda z, t: jsd(z, z, mask=z > 0), ValueError, "mask of shape"),
        (lambda z, t: log_softmax(z, softcap=-30), ValueError, "softcap must be from"),
        (lambda z, t: reverse_kl(z, z, temperature_squared="yes"), ValueError, "True or False"),
        (lambda z, t: jsd(z, z, beta=0.9999), ValueError, "beta must be from"),
        (lambda z, t: cross_entropy(z, t, z[0] + 1j), TypeError, "weight must be real"),
        (lambda z, t: cross_entropy(z, functional.one_hot(t, 3)), ValueError, "class indices must have shape"),
        (lambda z, t: cross_entropy(z, t[:1]), ValueError, "shape"),
        (lambda z, t: cross_entropy(z, t.bool()), TypeError, "class indices"),
        (lambda z, t: cross_entropy(z, z, ignore_index=1), ValueError, "ignore_index"),
        (lambda z, t: cross_entropy(z, t + 3), RuntimeError, "out of bounds"),
        (lambda z, t: cross_entropy(z, t - 1), RuntimeError, "out of bounds"),
        (lambda z, t: kl_divergence(z, z[:1]), ValueError, "shape"),
        (lambda z, t: distillation(z, z, 2), ValueError, "no classes"),
        (lambda z, t: softmax(t), TypeError, "floating point"),
        (lambda z, t: softmax([1.0]), TypeError, "must be a tensor"),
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
        ("distillation", [0, -INF], [0.0, -200], INF, [0, 0]),
        ("distillation", [0, 0], [0.0, -120], math.log(2), [-0.5, 0.5]),
        ("distillation", [0, 2**-30], [0.0, 0], math.log(2), [-(2**-32), 2**-32]),
        ("distillation", [30, 0], [0.0, -INF], math.exp(-30), [-math.exp(-30), math.exp(-30)]),
        ("reverse_kl", [0, 2**-30], [0.0, 0], 2**-63, [-(2**-32), 2**-32]),
        ("reverse_kl", [0, -INF], [0.0, 0], math.log(2), [0, 0]),
        ("jsd", [0, 2**-30], [0.0, 0], 2**-65, [-(2**-34), 2**-34]),
        ("jsd", [0, -INF], [-INF, 0], math.log(2), [0, 0]),
    ],
)
def test_known_losses(op: str, z: list[float], second: Any, value: float, gradient: list[float]) -> None:
    got = run(OPS[op][0], torch.tensor(z, dtype=torch.float32), torch.tensor(second))
    assert_relative(got[0], value)
    assert_relative(got[1], gradient)


@pytest.mark.parametrize("op", [x for x in OPS if x.rstrip("+") in TEACHER_OPS])
@pytest.mark.parametrize("dtype", DTYPES)
def test_student_equal_to_teacher_gives_exactly_zero(op: str, dtype: torch.dtype) -> None:
    z = (8 * randn(6, 37)).to(dtype)
    z[0, 3:] = -INF
    value, gradient, _ = run(OPS[op][0], z, z)
    assert not gradient.any()
    assert op.startswith("distillation") or not value.any()


def test_options_keep_small_results() -> None:
    target, small = torch.tensor(0), math.exp(-30)
    # 2^20 / 3 would round away the margin's last digits.
    got = run(partial(cross_entropy, temperature=3), torch.tensor([2.0**20 + 90, 2.0**20]), target)
    assert_relative(got[0], small)
    assert_relative(got[1], [-small / 3, small / 3])
    # The cap's slope at 15 times the cap is 4 exp(-30), where 1 - tanh^2 is 0. It makes -inf a logit like any other.
    got = run(partial(cross_entropy, softcap=2), torch.tensor([30, -INF]), target)
    assert_relative(got[0], math.log1p(math.exp(-4)))
    assert_relative(got[1], [-4 * small / (1 + math.exp(4)), 0])


def test_ignored_row_may_hold_anything() -> None:
    z, target = arguments("index")
    right = run(partial(OPS["index+"][0], reduction="mean"), z, target)
    for fill in (NAN, INF, -INF):
        z[3] = fill
        torch.testing.assert_close(run(partial(OPS["index+"][0], reduction="mean"), z, target), right, rtol=0, atol=0)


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


@pytest.mark.parametrize("op", ops(*PLAIN[:6], "jsd+"))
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


@pytest.mark.parametrize("op", ["soft", *TEACHER_OPS])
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


@pytest.mark.parametrize(
    "names",
    [
        ["log_softmax", "index+", "kl"],
        slow_case(PLAIN),
        slow_case([f"{op}+" for op in PLAIN]),
    ],
    ids=",".join,
)
def test_compiled_keeps_small_results(names: list[str]) -> None:
    """The ops share one graph, since each compilation takes seconds. 35 classes cover vector code and its tail."""
    z = torch.randn(4, 35)
    z[0, 3] = z[1, 34] = 30
    z[2, 5:] = -INF
    teacher = z + 1e-6 * torch.randn(4, 35)
    teacher[1, 34], teacher[3] = 40, z[3]
    index = z.argmax(1)
    hot = functional.one_hot(index, 35).float()
    seconds = {"index": [index], "soft": [hot], **{op: [teacher] for op in TEACHER_OPS}}
    weight = {"weight": torch.rand(35)}
    functions = [partial(OPS[op][0], **weight if op in ("index+", "soft+") else {}) for op in names]

    def all_ops(copies: Tensor) -> list[Tensor]:
        return [f(copies[i], *seconds.get(names[i].rstrip("+"), [])) for i, f in enumerate(functions)]

    def results(function: Any) -> tuple[list[Tensor], Tensor]:
        copies = z.repeat(len(names), 1, 1).requires_grad_()
        values = function(copies)
        upstream = [hot if x.ndim == 2 else torch.full((4,), -1024.0) for x in values]
        return values, torch.autograd.grad(values, copies, upstream)[0]

    torch.compiler.reset()
    got, right = results(torch.compile(all_ops, fullgraph=True)), results(all_ops)
    for op, value, right_value in zip(names, got[0], right[0], strict=True):
        # A divergence is second order in the gap.
        torch.testing.assert_close(value, right_value, rtol=1e-5, atol=1e-12 * (op.rstrip("+") in TEACHER_OPS[1:]))
    assert_relative(got[1], right[1], 1e-4)


@pytest.mark.parametrize("op", [op for op in ops("soft+") if op.values[0].endswith("+")])
def test_compiled_follows_a_schedule_of_options(op: str) -> None:
    """From the second value on, Dynamo makes a float symbolic."""
    fixed, args = OPS[op][0], arguments(op)

    def scheduled(scale: float, *tensors: Tensor) -> Tensor:
        numbers = {name: x * scale for name, x in OPTIONS[op.rstrip("+")].items() if isinstance(x, float)}
        return fixed(*tensors, **numbers)

    torch.compiler.reset()
    compiled = torch.compile(scheduled, fullgraph=True, backend="aot_eager")
    for scale in (1.0, 0.9, 0.8):
        torch.testing.assert_close(run(partial(compiled, scale), *args), run(partial(scheduled, scale), *args))


@pytest.mark.parametrize("op", ops("softmax", "index", "jsd"))
def test_transforms_compile(op: str) -> None:
    fixed, args = OPS[op][0], arguments(op)
    gradient = torch.func.grad(lambda *row: fixed(*row).square().sum())
    function = torch.func.vmap(torch.func.grad(lambda *row: gradient(*row).square().sum()))
    torch.compiler.reset()
    torch.testing.assert_close(torch.compile(function, fullgraph=True, backend="aot_eager")(*args), function(*args))


@pytest.mark.parametrize("op", ops("index+", "jsd"))
def test_forward_mode_compiles(op: str) -> None:
    (fixed, stock), (z, *second) = OPS[op], arguments(op)
    tangent = randn(*z.shape)

    def derivative(function: Function, z: Tensor) -> Any:
        return torch.func.jvp(lambda z: function(z, *second), (z,), (tangent,))

    torch.compiler.reset()
    compiled = torch.compile(partial(derivative, fixed), fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(compiled(z), derivative(stock, z))


@pytest.mark.parametrize("op", OPS)
def test_hessian_of_vmap(op: str) -> None:
    (fixed, stock), args = OPS[op], arguments(op)
    torch.testing.assert_close(torch.func.hessian(torch.func.vmap(fixed))(*args), torch.func.hessian(stock)(*args))
