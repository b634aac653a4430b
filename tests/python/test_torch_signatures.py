"""ulpgate.torch takes what the stock functions and modules take, and masks and temperatures that are tensors."""

import inspect
import pickle
from functools import partial

import pytest
import stock as plain
import torch
from torch import nn
from torch.nn import functional

import ulpgate.torch as fixed

OF_TEACHERS = ["distillation", "kl_divergence", "reverse_kl", "jsd"]


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def randn(*shape):
    return torch.randn(shape, dtype=torch.float64)


def assert_agree(ours, stock, *args):
    torch.testing.assert_close(plain.value_and_gradients(ours, *args), plain.value_and_gradients(stock, *args))


@pytest.mark.parametrize(
    "name", ["softmax", "log_softmax", "cross_entropy", "binary_cross_entropy_with_logits", "linear_cross_entropy"]
)
def test_the_stock_parameters_come_first(name):
    ours, stock = (
        [(x.name, x.kind, x.default) for x in inspect.signature(getattr(module, name)).parameters.values()]
        for module in (fixed, functional)
    )
    assert ours[: len(stock)] == stock


@pytest.mark.parametrize(("size_average", "reduce"), [(False, None), (None, False), (True, True)])
def test_deprecated_reductions(size_average, reduce):
    args = randn(4, 3), torch.tensor([0, 2, 1, 2]), randn(3).exp(), size_average, 1, reduce, "none", 0.1
    with pytest.warns(UserWarning, match="size_average and reduce"):
        got = fixed.cross_entropy(*args)
    with pytest.warns(UserWarning, match="size_average and reduce"):
        torch.testing.assert_close(got, functional.cross_entropy(*args))


@pytest.mark.parametrize(("shape", "dim"), [((2, 3, 4), 0), ((2, 3, 4, 5), 1)])
@pytest.mark.parametrize("function", [fixed.log_softmax, fixed.LogSoftmax()])
def test_the_implicit_dimension_is_stock_s_and_the_warning_is_the_caller_s(shape, dim, function):
    z = randn(*shape)
    with pytest.warns(UserWarning, match=f"takes dimension {dim}") as caught:
        torch.testing.assert_close(function(z), z.log_softmax(dim))
    assert caught[0].filename == __file__


MODULES = {
    "Softmax": ((1,), lambda: [randn(2, 3, 4)]),
    "LogSoftmax": ((0,), lambda: [randn(2, 3)]),
    "CrossEntropyLoss": ((randn(3).exp(), None, 2, None, "sum", 0.1), lambda: [randn(4, 3), torch.arange(4) % 3]),
    "BCEWithLogitsLoss": (
        (randn(4, 1).exp(), None, None, "none", randn(3).exp()),
        lambda: [randn(4, 3), randn(4, 3).sigmoid()],
    ),
}


@pytest.mark.parametrize("name", MODULES)
def test_a_module_stands_in_for_the_stock_one(name):
    settings, arguments = MODULES[name]
    ours, stock = (getattr(module, name)(*settings) for module in (fixed, nn))
    assert isinstance(ours, type(stock))
    ours.load_state_dict(stock.state_dict())
    for form in (ours, pickle.loads(pickle.dumps(ours)), torch.fx.symbolic_trace(ours)):
        assert_agree(form, stock, *arguments())


def test_a_module_takes_our_options_and_learns_a_temperature():
    z, y, mask = randn(4, 3), randn(4, 3), torch.tensor([1, 1, 0, 1])
    module = fixed.JSDLoss(beta=0.3, temperature=nn.Parameter(torch.tensor(2.0)))
    assert (repr(module), list(module.state_dict())) == ("JSDLoss(beta=0.3)", ["temperature"])
    module(z, y, mask).backward()
    temperature = torch.tensor(2.0, requires_grad=True)
    plain.loss("jsd", z, y, beta=0.3, temperature=temperature)[mask == 1].mean().backward()
    torch.testing.assert_close(module.temperature.grad, temperature.grad)
    for module, op in [
        (fixed.DistillationLoss, "distillation"),
        (fixed.KLDivergenceLoss, "kl_divergence"),
        (fixed.ReverseKLLoss, "reverse_kl"),
    ]:
        assert_agree(module(reduction="none", softcap=2), partial(plain.loss, op, softcap=2), z, y)
    assert_agree(
        fixed.CrossEntropyLoss(z_loss=0.1), partial(plain.loss, "cross_entropy", z_loss=0.1, reduction="mean"), z, mask
    )
    with pytest.raises(TypeError, match="temprature"):
        fixed.CrossEntropyLoss(temprature=2)


@pytest.mark.parametrize("op", [*OF_TEACHERS, "entropy"])
@pytest.mark.parametrize("reduction", ["none", "sum", "mean", "batchmean"])
def test_a_masked_token_is_left_out_whatever_it_holds(op, reduction, both_ways):
    mask = torch.tensor([[1, 1, 0], [1, 0, 0]])
    args = [randn(2, 3, 5) for _ in range(1 if op == "entropy" else 2)]
    spoilt = [x.masked_fill(mask[..., None] == 0, torch.nan) for x in args]

    def stock(*args):
        losses = plain.loss(op, *(x.flatten(0, 1) for x in args), temperature=2).view(2, 3) * mask
        return losses if reduction == "none" else losses.sum() / {"sum": 1, "mean": 3, "batchmean": 6}[reduction]

    ours = partial(getattr(fixed, op), mask=mask, reduction=reduction, temperature=2)
    torch.testing.assert_close(plain.value_and_gradients(ours, *spoilt), plain.value_and_gradients(stock, *args))
    value, *gradients = plain.value_and_gradients(partial(ours, mask=0 * mask), *spoilt)
    assert value.isnan().all() if reduction == "mean" else not value.any()
    assert not any(x.any() for x in gradients)


def test_the_estimator_leaves_out_masked_elements(both_ways):
    own, reference, mask = randn(2, 3), randn(2, 3), torch.tensor([True, False, True])
    got = plain.value_and_gradients(
        partial(fixed.kl_estimator, mask=mask, reduction="mean"), own.where(mask, torch.nan), reference
    )
    right = plain.value_and_gradients(lambda *x: plain.loss("kl_estimator", *x)[:, mask].mean(), own, reference)
    torch.testing.assert_close(got, right)


@pytest.mark.parametrize("op", OF_TEACHERS)
@pytest.mark.parametrize("shape", [(), (4,), (4, 1)])
def test_a_temperature_may_be_a_tensor_and_gets_its_gradient(op, shape, both_ways):
    z, y, temperature = randn(4, 5), randn(4, 5), randn(*shape).exp()
    y[0] = z[0] + y[0] / 100

    def ours(z, y, temperature):
        z, y = (functional.pad(x, (0, 1), value=-torch.inf) for x in (z, y))
        return getattr(fixed, op)(z, y, temperature=temperature, temperature_squared=True, reduction="none")

    def stock(z, y, temperature):
        return plain.loss(op, z / temperature.view(-1, 1), y / temperature.view(-1, 1)) * temperature.view(-1) ** 2

    assert_agree(ours, stock, z, y, temperature)
    assert_agree(partial(ours, temperature=temperature), partial(stock, temperature=temperature), z, y)


def test_a_traced_temperature_out_of_range_gives_nan():
    z = randn(2, 3)
    losses = torch.vmap(lambda z, temperature: fixed.entropy(z, temperature=temperature))(z, torch.tensor([-1.0, 2]))
    assert losses.isnan().tolist() == [True, False]


def test_token_log_probability_takes_the_classes_last(both_ways):
    z, targets = randn(2, 3, 5), torch.tensor([[0, 4, -100], [1, 2, 3]])
    assert_agree(
        fixed.token_log_probability, lambda z, t: -functional.cross_entropy(z.mT, t, reduction="none"), z, targets
    )


SAMPLED = {
    "softmax": fixed.softmax,
    "log_softmax": fixed.log_softmax,
    "nn.functional.cross_entropy": fixed.cross_entropy,
    "nn.functional.binary_cross_entropy_with_logits": fixed.binary_cross_entropy_with_logits,
    "nn.functional.linear_cross_entropy": fixed.linear_cross_entropy,
}


@pytest.mark.full
@pytest.mark.parametrize("name", SAMPLED)
@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.bfloat16, torch.float16], ids=str)
def test_pytorch_s_own_samples(name, dtype):
    """Stock runs in fp64 on the same numbers. Each result may be off by some roundings of its largest element.

    As in the rule, a logit that holds a large bias is rounded at that size, and exp makes that a relative error.
    """
    from torch.testing._internal.common_methods_invocations import op_db

    def widened(x):
        return x.detach().double() if isinstance(x, torch.Tensor) and x.is_floating_point() else x

    samples = [(x, sample) for x in op_db if x.name == name for sample in x.sample_inputs("cpu", dtype)]
    assert samples
    for info, sample in samples:
        tensors = [sample.input, *(x for x in sample.args if isinstance(x, torch.Tensor))]
        settings, keywords = sample.args[len(tensors) - 1 :], sample.kwargs
        wide = {key: widened(x) for key, x in keywords.items() if key != "options"}
        got = plain.value_and_gradients(lambda *x: SAMPLED[name](*x, *settings, **keywords), *tensors)  # noqa: B023
        right = plain.value_and_gradients(lambda *x: info.op(*x, *settings, **wide), *map(widened, tensors))  # noqa: B023
        assert got[0].dtype == info.op(*tensors, *settings, **keywords).dtype
        limits, bias = torch.finfo(dtype), keywords.get("linear_bias")
        relative = limits.eps if dtype.itemsize == 2 else 64 * limits.eps
        if bias is not None and bias.numel():
            relative += min(limits.eps, 2**-23) * float(bias.abs().max())
        for ours, stock in zip(got, right, strict=True):
            size = float(stock.nan_to_num(0, 0, 0).abs().max()) if stock.numel() else 0
            allowed = relative * max(size, limits.tiny)
            torch.testing.assert_close(
                ours.double(), stock, rtol=0, atol=allowed, equal_nan=True, msg=lambda text, x=sample: f"{x}: {text}"
            )
