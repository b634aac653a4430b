"""ulpgate.jax takes `where` and tuples of axes as JAX and Optax do, and has the ops that training needs beside them."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from jax_versions import enable_x64
from program import slow_case

import ulpgate.jax as fixed

Z, Y = np.random.default_rng(0).standard_normal((2, 2, 3, 4))
CLASSES = np.array([[1, 1, 0, 1], [0, 0, 0, 0], [1, 1, 1, 1]], bool)[None]
ROWS = np.array([[1, 0, 1], [0, 1, 1]], bool)
INDEX = np.array([[0, 1, 3], [3, 0, 2]])


@pytest.fixture(autouse=True)
def x64():
    with enable_x64():
        yield


def results(function, *args):
    def step(*args):
        value, pull_back = jax.vjp(function, *args)
        return value, pull_back(jnp.cos(jnp.arange(value.size)).reshape(value.shape))

    return jax.jit(step)(*args)


def assert_agree(ours, stock, *args, given=None):
    """`given` is for ours, if it is to get other arguments."""
    got, right = results(ours, *(given or args)), results(stock, *args)
    jax.tree.map(partial(np.testing.assert_allclose, rtol=1e-10, atol=1e-13, equal_nan=False, strict=True), got, right)


def full(*values):
    return slow_case(*values)


@pytest.mark.parametrize("name", ["softmax", full("log_softmax")])
@pytest.mark.parametrize(
    ("axis", "where"), [(-1, CLASSES[0]), ((2, 0), Y > -1), full(None, None), full(-1, ROWS[..., None]), full((), None)]
)
def test_softmaxes(name, axis, where):
    def stock(z):
        # Its gradient is NaN for a row that keeps no class.
        is_empty = False if where is None else ~np.broadcast_to(where, z.shape).any(axis, keepdims=True)
        result = getattr(jax.nn, name)(z, axis, None if where is None else where | is_empty)
        return jnp.where(is_empty, 0 if name == "softmax" else -np.inf, result)

    spoilt = Z if where is None else np.where(where, Z, np.nan)
    assert_agree(partial(getattr(fixed, name), axis=axis, where=where), stock, Z, given=[spoilt])


@pytest.mark.parametrize(
    ("axis", "where"), [(-1, CLASSES), full(-1, ROWS), full((0, 2), Y > -1), ((2, 1), np.array([True, False]))]
)
def test_cross_entropy(axis, where):
    stock = partial(optax.softmax_cross_entropy, axis=axis, where=where)
    np.testing.assert_allclose(fixed.cross_entropy(Z, np.exp(Y), axis, where), stock(Z, np.exp(Y)), equal_nan=False)
    is_kept = np.broadcast_to(where if where.ndim == 3 else np.expand_dims(where, axis), Z.shape)
    index = (
        INDEX if axis == -1 else np.moveaxis(is_kept, axis, (-2, -1)).reshape(-1, Z.size // len(Z.sum(axis))).argmax(1)
    )
    is_empty = ~is_kept.any(axis, keepdims=True)

    def of_indices(z):
        losses = optax.softmax_cross_entropy_with_integer_labels(z, index, axis, is_kept | is_empty)
        return jnp.where(is_empty.squeeze(axis), 0, losses)

    assert_agree(
        lambda z: fixed.cross_entropy(z, index, axis, where), of_indices, Z, given=[np.where(is_kept, Z, np.nan)]
    )


@pytest.mark.parametrize(
    "loss",
    [
        partial(fixed.kl_divergence, softcap=2, temperature=0.7),
        full(fixed.jsd),
        full(lambda z, y, **where: fixed.cross_entropy(z, jnp.exp(y), label_smoothing=0.1, z_loss=0.1, **where)),
        lambda z, y, **where: fixed.cross_entropy(z, INDEX % 2, label_smoothing=0.1, softcap=2, **where),
        full(lambda z, y, **where: fixed.entropy(z, softcap=2, **where)),
    ],
)
def test_a_class_that_is_left_out_acts_as_deleted_under_any_option(loss):
    assert_agree(partial(loss, where=np.arange(4)[None, None] < 3), lambda z, y: loss(z[..., :3], y[..., :3]), Z, Y)


@pytest.mark.parametrize("name", ["kl_divergence", full("distillation"), full("reverse_kl"), full("jsd")])
def test_a_token_mask_and_a_temperature_for_each_row(name, both_ways):
    loss, temperature = getattr(fixed, name), np.exp(Y[..., 0])

    def ours(z, y, temperature):
        return loss(z, y, where=ROWS, reduction="mean", temperature=temperature, temperature_squared=True)

    def stock(z, y, temperature):
        return (loss(z / temperature[..., None], y / temperature[..., None]) * temperature**2)[ROWS].mean()

    spoilt = np.where(ROWS[..., None], Z, np.nan)
    assert_agree(ours, stock, Z, Y, temperature, given=[spoilt, Y, temperature])
    assert_agree(lambda z: ours(z, Y, temperature), lambda z: stock(z, Y, temperature), Z, given=[spoilt])


def test_a_traced_temperature_out_of_range_gives_nan():
    assert np.isnan(jax.jit(fixed.entropy)(Z[:, 0], temperature=np.array([0, 2.0]))).tolist() == [True, False]


def stock_entropy(z):
    return -(jax.nn.softmax(z) * jax.nn.log_softmax(z)).sum(-1)


def stock_estimator(own, reference):
    return (jnp.exp(reference - own) - (reference - own) - 1).mean(where=CLASSES)


@pytest.mark.parametrize(
    ("ours", "stock", "args"),
    [
        (fixed.entropy, stock_entropy, [Z]),
        (fixed.binary_cross_entropy, optax.sigmoid_binary_cross_entropy, [Z.round(), (Y[0] % 1)]),
        (partial(fixed.kl_estimator, where=CLASSES, reduction="mean"), stock_estimator, [Z, Y]),
        (
            lambda z: fixed.token_log_probability(z, INDEX),
            lambda z: -optax.softmax_cross_entropy_with_integer_labels(z, INDEX),
            [Z],
        ),
    ],
)
def test_the_ops_of_training(ours, stock, args):
    assert_agree(ours, stock, *args)


@pytest.mark.parametrize("reduction", ["mean", full("none")])
def test_chunks_give_the_unfused_loss(reduction, small_chunks):
    rng = np.random.default_rng(0)
    layer, index = (
        [rng.standard_normal(shape) for shape in [(2, 10, 3), (5, 3), (5,)]],
        np.arange(20).reshape(2, 10) % 5,
    )
    options = {
        "weight": np.arange(5.0),
        "ignore_index": 2,
        "label_smoothing": 0.1,
        "z_loss": 0.1,
        "reduction": reduction,
    }
    assert_agree(
        lambda hidden, matrix, bias: fixed.linear_cross_entropy(hidden, matrix, index, bias=bias, **options),
        lambda hidden, matrix, bias: fixed.cross_entropy(hidden @ matrix.T + bias, index, **options),
        *layer,
    )


def test_the_fused_loss_holds_a_part_of_the_logits():
    rows, classes = 4096, 32768
    layer = [jax.ShapeDtypeStruct(shape, jnp.bfloat16) for shape in [(rows, 8), (classes, 8)]]
    step = jax.jit(jax.value_and_grad(partial(fixed.linear_cross_entropy, reduction="mean"), (0, 1)))
    program = step.lower(*layer, jax.ShapeDtypeStruct((rows,), jnp.int32)).compile()
    assert program.memory_analysis().temp_size_in_bytes < 4 * rows * classes / 8
