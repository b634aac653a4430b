"""ulpgate.torch.linear_cross_entropy against the unfused loss, and what it holds in memory."""

from functools import partial

import pytest
import stock as plain
import torch
from program import slow_case
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from ulpgate.torch import LinearCrossEntropyLoss, linear_cross_entropy

OPTIONS = {"label_smoothing": 0.1, "temperature": 0.7, "softcap": 5.0, "z_loss": 0.01}


def randn(*shape, dtype=torch.float64):
    return torch.randn(shape, generator=torch.manual_seed(sum(shape))).to(dtype)


def layer(dtype=torch.float64):
    """Two chunks of 7 rows, and a short one."""
    targets = torch.arange(17) % 5
    return randn(17, 3, dtype=dtype), randn(5, 3, dtype=dtype), randn(5, dtype=dtype), targets.where(targets != 3, -100)


def ours(hidden, matrix, bias, targets, **options):
    return linear_cross_entropy(hidden, matrix, targets, bias=bias, **options)


def stock(hidden, matrix, bias, targets, reduction="mean", **options):
    return plain.loss("cross_entropy", functional.linear(hidden, matrix, bias), targets, reduction=reduction, **options)


def assert_agree(first, second, *args):
    torch.testing.assert_close(plain.value_and_gradients(first, *args), plain.value_and_gradients(second, *args))


@pytest.mark.parametrize("reduction", ["none", "sum", "mean", "batchmean"])
@pytest.mark.parametrize("options", [{}, {"weight": randn(5).exp()}, {"weight": randn(5).exp(), **OPTIONS}])
def test_chunks_give_the_unfused_loss(reduction, options, both_ways, small_chunks):
    assert_agree(*(partial(f, reduction=reduction, **options) for f in (ours, stock)), *layer())


@pytest.mark.parametrize("reduction", ["none", "mean"])
def test_the_stock_function_s_other_shapes(reduction, both_ways, small_chunks):
    hidden, matrix, _, targets = layer()
    pair = [partial(f, reduction=reduction) for f in (linear_cross_entropy, functional.linear_cross_entropy)]
    assert_agree(*pair, hidden[0], matrix, targets[0])
    assert_agree(*pair, hidden, matrix, randn(17, 5).softmax(1))
    assert_agree(*(partial(f, target=randn(17, 5).softmax(1)) for f in pair), hidden, matrix)
    assert_agree(
        *(partial(f, linear_bias=randn(5, 2)) for f in pair), hidden, randn(5, 2, 3), targets[:, None].expand(17, 2)
    )
    batched = pair[0](hidden[:16].view(2, 8, 3), matrix, targets[:16].view(2, 8))
    torch.testing.assert_close(batched, pair[1](hidden[:16], matrix, targets[:16]).view(batched.shape))
    assert batched.shape == ((2, 8) if reduction == "none" else ())


def test_the_module_takes_the_stock_one_s_state():
    settings = {
        "out_features": (2,),
        "bias": True,
        "dtype": torch.float64,
        "weight": randn(5).exp(),
        "label_smoothing": 0.1,
    }
    module, stock_module = (x(3, 5, **settings) for x in (LinearCrossEntropyLoss, torch.nn.LinearCrossEntropyLoss))
    module.load_state_dict(stock_module.state_dict())
    assert_agree(module, stock_module, randn(4, 3), torch.arange(8).view(4, 2) % 5)


@pytest.mark.parametrize("reduction", ["none", "mean"])
def test_no_array_is_as_large_as_the_logits(reduction):
    rows, classes = 1024, 32768
    args = randn(rows, 2, dtype=torch.float32), randn(classes, 2, dtype=torch.float32), torch.arange(rows)
    with torch.profiler.profile(profile_memory=True) as profile:
        plain.value_and_gradients(partial(linear_cross_entropy, reduction=reduction), *args)
    assert 0 < sum(max(x.self_cpu_memory_usage, 0) for x in profile.events()) < 4 * rows * classes / 3


def test_further_derivatives(small_chunks):
    *tensors, targets = layer()
    function, leaves = partial(ours, targets=targets, **OPTIONS), [x.requires_grad_() for x in tensors]
    assert torch.autograd.gradcheck(function, leaves, check_forward_ad=True, check_batched_grad=True, fast_mode=True)
    assert torch.autograd.gradgradcheck(function, leaves, fast_mode=True)


class Model(torch.nn.Module):
    def forward(self, hidden, matrix, bias, targets):
        return ours(hidden, matrix, bias, targets)


def exported(model):
    rows = {0: torch.export.Dim("rows")}
    few = [x[:4] if len(x) == 17 else x for x in layer()]
    return torch.export.export(model, tuple(few), dynamic_shapes=(rows, None, None, rows)).run_decompositions().module()


WRAPPERS = {
    "checkpoint": lambda model: partial(checkpoint, model, use_reentrant=False),
    "vmap": lambda model: lambda hidden, *rest: torch.vmap(model, (0, None, None, None))(hidden[None], *rest)[0],
    "symbolic_trace": torch.fx.symbolic_trace,
    "export": exported,
    "aot": partial(torch.compile, fullgraph=True, backend="aot_eager"),
    "inductor": slow_case(partial(torch.compile, fullgraph=True, dynamic=True)),
}


@pytest.mark.parametrize("wrapper", WRAPPERS.values(), ids=WRAPPERS)
def test_it_composes(wrapper, small_chunks):
    torch.compiler.reset()
    assert_agree(wrapper(Model()), stock, *layer())


@pytest.mark.parametrize("rows", [5, 17])
def test_autocast_rounds_no_logit(rows, small_chunks):
    hidden, matrix, bias, targets = layer(torch.float32)
    args = hidden[:rows].bfloat16(), matrix, bias, targets[:rows]
    with torch.autocast("cpu"):
        got = ours(*args)
    torch.testing.assert_close(got, stock(args[0].float(), *args[1:]).float())


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda h, m, b, t: ours(h, m.T, b, t), ValueError, r"linear_weight \[classes, depth\]"),
        (lambda h, m, b, t: ours(h, m, b[1:], t), ValueError, "bias must have shape"),
        (lambda h, m, b, t: ours(h, m, b, t[1:]), ValueError, "class indices must have shape"),
        (lambda h, m, b, t: make_fx(Model())(h, m, b, t)(h[:5], m, b, t[:1]), ValueError, "indices must have shape"),
        (lambda h, m, b, t: ours(h, m, b, t.abs()), IndexError, "out of bounds"),
        (lambda h, m, b, t: ours(h.long(), m, b, t), TypeError, "input must be floating point"),
        (lambda h, m, b, t: ours(h, m, b, t, linear_bias=b), TypeError, "not both"),
    ],
)
def test_refuses(call, error, message, small_chunks):
    with pytest.raises(error, match=message):
        call(*layer())
