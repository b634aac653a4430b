"""ulpgate.jax against JAX, optax and PyTorch on mild inputs, and against known answers on hard ones."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax  # type: ignore[import-untyped]
import pytest
import stock as plain
import torch
from jax import Array
from jax_versions import enable_x64
from program import slow_case

from ulpgate.jax import cross_entropy, distillation, jsd, kl_divergence, log_softmax, reverse_kl, softmax

Function = Callable[..., Array]
INF, NAN = math.inf, math.nan


def stock_distillation(z: Array, y: Array, axis: int = -1) -> Array:
    return -(jax.nn.softmax(y, axis) * jax.nn.log_softmax(z, axis)).sum(axis)


def stock_kl(z: Array, y: Array, axis: int = -1) -> Array:
    return stock_distillation(z, y, axis) - stock_distillation(y, y, axis)


def stock_jsd(z: Array, y: Array, beta: float = 0.5) -> Array:
    log_m = jnp.log(beta * jax.nn.softmax(y) + (1 - beta) * jax.nn.softmax(z))
    return beta * stock_kl(log_m, y) + (1 - beta) * stock_kl(log_m, z)


# name: (fixed, stock)
OPS: dict[str, tuple[Function, Function]] = {
    "softmax": (softmax, jax.nn.softmax),
    "log_softmax": (log_softmax, jax.nn.log_softmax),
    "index": (cross_entropy, optax.softmax_cross_entropy_with_integer_labels),
    "soft": (cross_entropy, optax.softmax_cross_entropy),
    "distillation": (distillation, stock_distillation),
    "kl": (kl_divergence, stock_kl),
    "reverse_kl": (reverse_kl, lambda z, y: stock_kl(y, z)),
    "jsd": (jsd, stock_jsd),
}
PLAIN = list(OPS)
TEACHER_OPS = ["distillation", "kl", "reverse_kl", "jsd"]
LONG_NAMES = {"index": "cross_entropy", "soft": "soft_cross_entropy", "kl": "kl_divergence"}

SCALING = {"temperature": 0.7, "softcap": 5.0}
OF_LABELS = {**SCALING, "weight": np.array([0.5, 2, 0, 1.25]), "label_smoothing": 0.1, "z_loss": 0.01}
OF_TEACHERS = {**SCALING, "temperature_squared": True}
OPTIONS = {
    **dict.fromkeys(["softmax", "log_softmax"], SCALING),
    "index": {**OF_LABELS, "ignore_index": -1},
    "soft": {**OF_LABELS, "temperature_squared": True},
    **dict.fromkeys(TEACHER_OPS, OF_TEACHERS),
    "jsd": {**OF_TEACHERS, "beta": 0.3},
}


def ops(*quick: str, among: Any = PLAIN) -> list[Any]:
    """Every op, of which the quick tests take some."""
    return [slow_case(op, quick=op in quick) for op in among]


@pytest.fixture(autouse=True)
def x64() -> Iterator[None]:
    with enable_x64():
        yield


def arguments(op: str, dtype: Any = np.float64) -> list[Any]:
    """Rows with a dominant class, a tie, a teacher that is near, and one that is equal."""
    z, y = np.random.default_rng(0).standard_normal((2, 5, 4))
    z[0, 1] += 6
    z[1, :2] = 3
    y[2], y[3] = z[2] + y[2] / 20, z[3]
    second = {"index": [np.array([1, 0, 3, -1, 2])], "soft": [np.exp(y) / 4], **{x: [y] for x in TEACHER_OPS}}
    return cast([z, *second.get(op, [])], dtype)


def cast(args: list[Any], dtype: Any) -> list[Any]:
    return [x if x.dtype.kind == "i" else x.astype(dtype) for x in args]


def floating(args: Any) -> tuple[int, ...]:
    return tuple(i for i, x in enumerate(args) if x.dtype.kind != "i")


def run(function: Function, *args: Any, upstream: Any = None) -> list[Array]:
    """The value, then the gradient for each floating-point argument."""
    value, pull_back = jax.vjp(function, *args)
    if upstream is None:
        upstream = (1 - np.arange(value.size) % 5 * 0.75).reshape(value.shape)
    gradients = pull_back(jnp.asarray(upstream, value.dtype))
    return [value, *[gradients[i] for i in floating(args)]]


def run_jitted(function: Function, *args: Any, upstream: Any = None) -> list[Array]:
    result: list[Array] = jax.jit(partial(run, function))(*args, upstream=upstream)
    return result


def assert_close(got: Any, right: Any, rtol: float = 1e-11, atol: float = 1e-13) -> None:
    for a, b in zip(jax.tree.leaves(got), jax.tree.leaves(right), strict=True):
        assert np.shape(a) == np.shape(b)
        np.testing.assert_allclose(np.asarray(a, float), np.asarray(b, float), rtol, atol, equal_nan=False)


def assert_relative(got: Any, right: Any, rtol: float = 2e-6) -> None:
    assert_close(got, np.array(right), rtol, 0)


def of_torch(op: str, args: list[Any], options: dict[str, Any]) -> tuple[Function, tuple[Any, ...]]:
    """The stock PyTorch function and its arguments. Its mean of a divergence is kl_div's, over all elements."""
    if op in TEACHER_OPS and options.get("reduction") == "mean":
        options = {**options, "reduction": "batchmean"}
    return partial(plain.loss, LONG_NAMES.get(op, op), **options), tuple(map(torch.tensor, args))


def assert_matches_torch(op: str, options: dict[str, Any]) -> None:
    args = arguments(op)
    if op == "index" and "ignore_index" not in options:
        args[1] %= 4
    stock, tensors = of_torch(op, args, options)
    leaves = [tensors[i].requires_grad_() for i in floating(args)]
    value = stock(*tensors)
    upstream = torch.arange(value.numel()).cos().reshape(value.shape).double()
    right = [value.detach(), *torch.autograd.grad(value, leaves, upstream)]
    got = run_jitted(partial(OPS[op][0], **options), *args, upstream=upstream.numpy())
    assert_close(got, [x.numpy() for x in right])


@pytest.mark.parametrize("op", ops("log_softmax", "index", "soft", "kl", "jsd"))
def test_all_options_together_match_torch(op: str) -> None:
    assert_matches_torch(op, OPTIONS[op] | ({} if op.endswith("softmax") else {"reduction": "mean"}))


@pytest.mark.full
@pytest.mark.parametrize("op", PLAIN)
def test_each_option_and_reduction_matches_torch(op: str) -> None:
    for name, value in OPTIONS[op].items():
        assert_matches_torch(op, {name: value})
    for reduction in () if op.endswith("softmax") else ("none", "sum", "batchmean"):
        assert_matches_torch(op, {**OPTIONS[op], "reduction": reduction})


@pytest.mark.full
@pytest.mark.parametrize("op", PLAIN)
def test_options_under_transforms(op: str) -> None:
    fixed, args = partial(OPS[op][0], **OPTIONS[op]), arguments(op)
    right = run(fixed, *args)
    assert_close(run_jitted(jax.vmap(fixed), *args), right)
    assert_close(run_jitted(lambda *xs: fixed(*[x.T for x in xs], axis=0).T, *args), right)

    which, (stock, tensors) = floating(args), of_torch(op, args, OPTIONS[op])
    second = jax.tree.map(np.asarray, torch.func.jacrev(torch.func.jacrev(stock, which), which)(*tensors))
    for outer, inner in [(jax.jacfwd, jax.jacrev), (jax.jacrev, jax.jacfwd)]:
        assert_close(jax.jit(outer(inner(fixed, which), which))(*args), second, 1e-10, 1e-12)


@pytest.mark.parametrize("op", ops("reverse_kl", among=TEACHER_OPS))
def test_student_equal_to_teacher_gives_exactly_zero(op: str) -> None:
    z = 8 * np.random.default_rng(0).standard_normal((6, 37), np.float32)
    z[0, 3:] = -INF
    value, gradient, _ = run_jitted(partial(OPS[op][0], **OPTIONS[op]), z, z)
    assert not np.any(np.asarray(gradient))
    assert op == "distillation" or not np.any(np.asarray(value))


@pytest.mark.parametrize("options", [{"ignore_index": -1}, slow_case(OPTIONS["index"])])
def test_ignored_row_may_hold_anything(options: dict[str, Any]) -> None:
    z, index = arguments("index")
    step = jax.jit(partial(run, partial(cross_entropy, **options, reduction="mean")))
    right = step(z, index)
    assert not np.asarray(right[1])[3].any()
    for fill in (NAN, INF, -INF):
        assert_close(step(np.where(index[:, None] == -1, fill, z), index), right, 0, 0)


@pytest.mark.parametrize("op", ops("softmax", "log_softmax", "index", "distillation", "reverse_kl"))
def test_matches_stock_in_fp64(op: str) -> None:
    fixed, stock = OPS[op]
    reference = jax.jit(partial(run, stock))
    for dtype, rtol, atol in [(np.float64, 1e-11, 1e-13), (jnp.bfloat16, 2**-8, 1e-6), (np.float16, 2**-11, 1e-6)]:
        args = arguments(op, dtype)
        got = run_jitted(fixed, *args)
        assert all(x.dtype == dtype for x in got)
        assert_close(got, reference(*cast(args, np.float64)), rtol, atol)


@pytest.mark.parametrize("op", ops("log_softmax", "index", "kl"))
def test_axis_and_vmap(op: str) -> None:
    fixed, args = OPS[op][0], arguments(op)
    right = run(fixed, *args)
    assert_close(run_jitted(jax.vmap(fixed), *args), right)
    assert_close(run_jitted(lambda *xs: fixed(*[x.T for x in xs], axis=0).T, *args), right)


def test_label_conventions() -> None:
    z, index = np.random.default_rng(0).standard_normal((2, 3, 300)), np.array([[0, 1, 255], [7, 200, 3]])
    right = optax.softmax_cross_entropy_with_integer_labels(z, index)
    assert_close(cross_entropy(z, index.astype(np.uint8)), right)
    assert_close(cross_entropy(z, np.eye(300, dtype=int)[index]), right)
    assert_close(kl_divergence(z, z[0, 0]), stock_kl(jnp.asarray(z), z[0, 0]))
    assert np.isnan(cross_entropy(z[0], np.array([300, -301, 0]))).tolist() == [True, True, False]
    assert distillation(z.astype(jnp.bfloat16), z.astype(np.float32)).dtype == np.float32
    assert softmax(z[..., :0]).shape == (2, 3, 0)


@pytest.mark.parametrize(
    ("shape", "own", "axis"),
    [((5, 3), (3,), -1), ((5, 3), (1, 3), 1), ((2, 5, 3), (5, 3), 2), ((3, 3, 3), (3,), -1), ((2, 3, 5), (3, 1), 1)],
)
def test_an_integer_one_hot_is_broadcast(shape: tuple[int, ...], own: tuple[int, ...], axis: int) -> None:
    z = np.random.default_rng(0).standard_normal(shape)
    hot = (np.indices(own)[own.index(3)] == 1).astype(np.int32)
    right = run_jitted(partial(optax.softmax_cross_entropy, axis=axis), z, hot)
    for runner in (run, run_jitted):
        assert_close(runner(partial(cross_entropy, axis=axis), z, hot), right)


def test_indices_for_the_wrong_rows_are_no_probabilities_under_jit() -> None:
    assert np.isnan(jax.jit(cross_entropy)(np.zeros((5, 3)), np.array([2, 0, 1]))).all()


@pytest.mark.parametrize(("shape", "axis"), [((1, 3), 1), ((3, 1), 0)])
def test_indices_with_a_spare_axis_are_no_probabilities(shape: tuple[int, ...], axis: int) -> None:
    z, index = np.zeros((3, 3)), np.array([2, -100, 1]).reshape(shape)
    loss = partial(cross_entropy, axis=axis, ignore_index=-100)
    with pytest.raises(ValueError, match=r"one-hot, or class indices of shape \(3,\)"):
        loss(z, index)
    assert np.isnan(jax.jit(loss)(z, index)).all()


@pytest.mark.filterwarnings("error")
def test_as_many_rows_as_classes() -> None:
    z, labels = np.random.default_rng(0).standard_normal((3, 3)), np.array([0, 1, 0])
    of_indices = optax.softmax_cross_entropy_with_integer_labels
    with pytest.warns(UserWarning, match="could be a one-hot"):
        assert_close(cross_entropy(z, labels), of_indices(z, labels))
    assert_close(cross_entropy(z, labels, ignore_index=-1), of_indices(z, labels))
    assert_close(cross_entropy(z, 2 * labels), of_indices(z, 2 * labels))
    assert_close(cross_entropy(z[:2, :2], labels[:2]), of_indices(z[:2, :2], labels[:2]))
    for dtype in (bool, float):
        assert_close(cross_entropy(z, labels.astype(dtype)), optax.softmax_cross_entropy(z, labels))


def test_an_index_past_32_bits_is_no_other_class() -> None:
    z, index = np.zeros((2, 3), np.float32), np.array([2**32, 1])
    assert_relative(cross_entropy(z, index, ignore_index=2**32), [0, math.log(3)])
    with enable_x64(False), pytest.raises(ValueError, match="do not fit in int32"):
        cross_entropy(z, index, ignore_index=2**32)


def test_an_ignore_index_that_jit_has_wrapped_is_refused() -> None:
    z, index = np.zeros((2, 3), np.float32), np.array([2**32, 1])
    step = jax.jit(partial(cross_entropy, ignore_index=2**32))
    assert_relative(step(z, index), [0, math.log(3)])
    with enable_x64(False), pytest.raises(ValueError, match="does not fit in int32"):
        step(z, index)


@pytest.mark.parametrize(
    ("dtype", "first", "ignore_index"),
    [(np.uint8, 255, 255), (np.uint8, 156, -100), (np.int32, -100, -100), (np.uint32, 2**32 - 1, 2**32 - 1)],
)
def test_narrow_indices_are_ignored_by_value(dtype: Any, first: int, ignore_index: int) -> None:
    z, index = np.random.default_rng(0).standard_normal((3, 300), np.float32), np.array([first, 43, 1], dtype)
    counted = np.array([first != ignore_index, True, True])
    right = run(lambda z: counted * optax.softmax_cross_entropy_with_integer_labels(z, np.array([156, 43, 1])), z)
    with enable_x64(False):
        assert_close(run(lambda z: cross_entropy(z, index, ignore_index=ignore_index), z), right, 1e-5, 0)


@pytest.mark.parametrize("rows", [0, 5])
def test_a_mean_of_no_counted_row_has_gradient_zero(rows: int) -> None:
    z, index = arguments("index")[0][:rows], np.full(rows, -1)
    for options in ({"ignore_index": -1}, OPTIONS["index"]):
        value, gradient = run_jitted(partial(cross_entropy, reduction="mean", **options), z, index)
        assert np.isnan(value)
        assert_close(gradient, np.zeros_like(z), 0, 0)


def test_integers_are_not_rounded_to_the_logits_format() -> None:
    z, teacher = np.arange(4.0), 1000 + np.arange(4)
    assert kl_divergence(z.astype(jnp.bfloat16), teacher) == 0
    counts = np.array([70000, 0], np.int32)
    assert_relative(cross_entropy(np.array([8, 0], np.float16), counts), 70000 * math.log1p(math.exp(-8)), 2**-11)


@pytest.mark.parametrize(("beta", "op"), [(0, "kl"), (1.0, "reverse_kl")])
def test_jsd_is_a_kl_divergence_at_each_end(beta: float, op: str) -> None:
    args = arguments(op)
    assert_close(run_jitted(partial(jsd, beta=beta), *args), run_jitted(OPS[op][1], *args))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda z, t: cross_entropy(z, t[:1]), ValueError, "shape"),
        (lambda z, t: cross_entropy(z, t[:, None]), ValueError, "same classes"),
        (lambda z, t: kl_divergence(z, z[:, :1]), ValueError, "same classes"),
        (lambda z, t: distillation(z, z, 2), ValueError, "no classes"),
        (lambda z, t: softmax(t), TypeError, "floating point"),
        (lambda z, t: cross_entropy(z, t, weight=np.ones(2)), ValueError, r"weight must have shape \(3,\)"),
        (lambda z, t: cross_entropy(z, t, label_smoothing=-0.1), ValueError, "label_smoothing must be from 0 to 1"),
        (lambda z, t: cross_entropy(z, t, temperature_squared=True), ValueError, "not to class indices"),
        (lambda z, t: cross_entropy(z, z, ignore_index=0), ValueError, "not to probabilities"),
        (lambda z, t: reverse_kl(z, z, reduction="average"), ValueError, "reduction"),
        (lambda z, t: jsd(z, z, beta=1e-4), ValueError, "beta must be from"),
        (lambda z, t: cross_entropy(z, np.array([2, 0, 1])), ValueError, r"one-hot, or class indices of shape \(2,\)"),
        (lambda z, t: cross_entropy(z, np.array([0, 1, 0]), ignore_index=-1), ValueError, "indices must have shape"),
        (lambda z, t: cross_entropy(z, z + 1j), TypeError, "must be real"),
        (lambda z, t: cross_entropy(z, t, weight=z[0] + 1j), TypeError, "must be real"),
        (lambda z, t: jax.jit(softmax)(z, softcap=2.0), TypeError, "softcap must be a Python number"),
        (lambda z, t: jsd(z, z, temperature=t), ValueError, "every temperature must be from"),
        (lambda z, t: jsd(z, z, where=z), TypeError, "booleans or integers"),
        (lambda z, t: jsd(z, z, where=np.ones(3, bool)), ValueError, r"cannot be broadcast to \(2,\)"),
        (lambda z, t: softmax(z, (0, -2)), ValueError, "not distinct axes"),
        (lambda z, t: softmax(z, (0, 2)), ValueError, "not distinct axes"),
    ],
)
def test_refuses(call: Function, error: type[Exception], message: str) -> None:
    with pytest.raises(error, match=message):
        call(np.zeros((2, 3)), np.array([0, 1]))


@pytest.mark.parametrize(
    ("op", "z", "second", "value", "gradient"),
    [
        ("index", [9, -9, -9], 0, 3.0459959e-8, [-3.0459959e-8, 1.5229979e-8, 1.5229979e-8]),
        ("soft", [9, -9, -9], [1, 0, 0], 3.0459959e-8, [-3.0459959e-8, 1.5229979e-8, 1.5229979e-8]),
        ("index", [2**25] * 3, 0, 1.09861229, [-2 / 3, 1 / 3, 1 / 3]),
        ("index", [3, -INF, -INF], 0, 0, [0, 0, 0]),
        ("index", [3, -INF, -INF], 1, INF, [1, -1, 0]),
        ("index", [0.1, 0.7, -10000], 2, 10001.137, [0.3543437, 0.6456563, -1]),
        ("index", [5], 0, 0, [0]),
        ("soft", [0, 1, -INF], [0.5, 0.5, 0], 0.813261688, [-0.231058579, 0.231058579, 0]),
        ("soft", [0, -(2.0**127), -INF], [1, 2**-130, 0], 0.125, [0, 0, 0]),
        ("kl", [0, 2], [0, 2], 0, [0, 0]),
        ("kl", [1, 2, -INF], [1, 2, -INF], 0, [0, 0, 0]),
        ("kl", [0, -INF], [0, -200], INF, [0, 0]),
        ("distillation", [0, 0], [0, -120], math.log(2), [-0.5, 0.5]),
        ("distillation", [0, 2**-30], [0, 0], math.log(2), [-(2**-32), 2**-32]),
        ("distillation", [30, 0], [0, -INF], math.exp(-30), [-math.exp(-30), math.exp(-30)]),
        slow_case("reverse_kl", [0, 2**-30], [0, 0], 2**-63, [-(2**-32), 2**-32]),
        ("jsd", [0, 2**-30], [0, 0], 2**-65, [-(2**-34), 2**-34]),
        ("jsd", [0, -INF], [-INF, 0], math.log(2), [0, 0]),
    ],
)
def test_known_losses(op: str, z: list[float], second: Any, value: float, gradient: list[float]) -> None:
    with enable_x64(False):
        got = run(OPS[op][0], np.array(z, np.float32), np.array(second, np.int32 if op == "index" else np.float32))
    assert_relative(got[0], value)
    assert_relative(got[1], gradient)


@pytest.mark.parametrize("function", [softmax, log_softmax])
@pytest.mark.parametrize("runner", [run, run_jitted])
@pytest.mark.parametrize("classes", [2, 5000])  # XLA sums wide rows with other kernels
def test_softmaxes_keep_the_top_class(function: Function, runner: Any, classes: int) -> None:
    margins = np.arange(1.0, 80, 0.5)
    z, upstream = np.full((len(margins), classes), -INF, np.float32), np.zeros((len(margins), classes))
    z[:, 0], z[:, -1], upstream[:, 0] = margins, 0, 1.7
    value, gradient = runner(function, z, upstream=upstream)
    small = 1 / (1 + np.exp(margins))
    assert_relative(np.asarray(value)[:, 0], 1 - small if function is softmax else np.log1p(-small))
    slope = 1.7 * small * (1 - small if function is softmax else 1)
    assert_relative(np.asarray(gradient)[:, [0, -1]], np.stack([slope, -slope], 1))


@pytest.mark.parametrize("function", [softmax, log_softmax])
@pytest.mark.parametrize("classes", [130, 5000])
def test_subnormal_terms_reach_the_top_class(function: Function, classes: int) -> None:
    z, upstream = np.full(classes, -82, np.float32), np.zeros(classes)
    z[0], upstream[0] = 0, 2**-10
    assert_relative(run_jitted(function, z, upstream=upstream)[1][0], (classes - 1) * math.exp(-82) / 1024, 1e-3)


def test_sums_are_wide() -> None:
    assert_relative(cross_entropy(np.zeros(65536, np.float16), 0), 11.0903549, 1e-3)
    assert_relative(cross_entropy(np.array([32, 32, 31], jnp.bfloat16), 0), 0.861994804, 2**-8)


@pytest.mark.parametrize("op", ops("softmax", "log_softmax", "index", "soft", "kl"))
def test_nan_stays_in_its_row(op: str) -> None:
    for which in floating(arguments(op)):
        args = arguments(op)
        args[which][2, 0] = NAN
        for x in map(np.asarray, run(OPS[op][0], *args)[:2]):
            assert np.isnan(x[2]).all()
            assert np.isfinite(x[[0, 1, 3, 4]]).all()


@pytest.mark.parametrize("op", ops("softmax", "index", "kl"))
@pytest.mark.parametrize(("outer", "inner"), [(jax.jacfwd, jax.jacrev), (jax.jacrev, jax.jacfwd)])
def test_second_derivatives_match_stock_beside_a_masked_class(op: str, outer: Any, inner: Any) -> None:
    args = arguments(op)
    which, fills = floating(args), (-INF, 0 if op == "soft" else -INF)

    def masked(*args: Array) -> Array:
        padded = [jnp.insert(x, 2, fills[i], 1) if i in which else x % 4 + (x % 4 >= 2) for i, x in enumerate(args)]
        result = OPS[op][0](*padded)
        return result if result.ndim == 1 else jnp.delete(result, 2, 1)

    got, right = (jax.jit(outer(inner(f, which), which))(*args) for f in (masked, OPS[op][1]))
    assert_close(got, right)


@pytest.mark.parametrize("classes", [3, 1000])
@pytest.mark.parametrize("op", ops("softmax", "log_softmax", "index", "soft"))
def test_products_made_in_the_same_program_keep_the_small_results(op: str, classes: int) -> None:
    """XLA may fuse the caller's multiplication into the drop-in's subtraction."""
    rng = np.random.default_rng(0)
    z, y = rng.normal(size=(2, 5, classes)).astype(np.float32) + np.float32(80) * (np.arange(classes) == 1)
    hot = rng.uniform(0.5, 1, size=z.shape).astype(np.float32) * (np.arange(classes) == 1)

    def results(z: Array, y: Array, hot: Array) -> list[Array]:
        second = {"index": [np.ones(len(z), int)], "soft": [hot]}.get(op, [y] if op in TEACHER_OPS else [])
        return run(OPS[op][0], z, *second, upstream=np.ones(len(z)) if second else hot)

    def scaled(*arrays: Any) -> list[Any]:
        return [x * np.float32(0.3) for x in arrays]

    fused, apart = jax.jit(lambda *arrays: results(*scaled(*arrays)))(z, y, hot), jax.jit(results)(*scaled(z, y, hot))
    np.testing.assert_allclose(fused[0], apart[0], rtol=1e-3)
    np.testing.assert_allclose(fused[1][:, 1], apart[1][:, 1], rtol=1e-3)
