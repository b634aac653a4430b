"""On the CPU the PyTorch drop-ins run the C++ kernels, and give what the formulas give wherever those take over."""

from functools import partial

import pytest
import torch
from program import slow_case
from torch.utils.checkpoint import checkpoint

import ulpgate.torch as fixed
from ulpgate._dropins.options import checked


def logits(*shape, dtype=torch.float32):
    return torch.randn(shape, generator=torch.manual_seed(0)).to(dtype)


def indices(z):
    return torch.arange(z[:, 0].numel()).reshape(z[:, 0].shape) % z.shape[1]


def none(function, **options):
    return partial(function, reduction="none", **options)


SCALING = {"temperature": 0.7, "softcap": 5.0}
# name: (the function, with classes along axis 1, and its further arguments for given logits)
LOSSES = {
    "softmax": (partial(fixed.softmax, dim=1), lambda z: []),
    "log_softmax": (partial(fixed.log_softmax, dim=1, **SCALING), lambda z: []),
    "entropy": (partial(fixed.entropy, dim=1), lambda z: []),
    "index": (none(fixed.cross_entropy), lambda z: [indices(z)]),
    "index+": (
        partial(fixed.cross_entropy, ignore_index=1, label_smoothing=0.1, z_loss=0.01, **SCALING),
        lambda z: [indices(z), logits(z.shape[1]).exp()],
    ),
    "soft": (none(fixed.cross_entropy), lambda z: [z.flip(1).softmax(1)]),
    "distillation": (none(fixed.distillation, dim=1), lambda z: [z.flip(1)]),
    "kl": (none(fixed.kl_divergence, dim=1, **SCALING), lambda z: [z.flip(1).float()]),
    "reverse_kl": (partial(fixed.reverse_kl, dim=1), lambda z: [z.flip(1)]),
    "jsd": (none(fixed.jsd, dim=1, beta=0.3), lambda z: [z.flip(1)]),
    "binary": (fixed.binary_cross_entropy, lambda z: [z.flip(1).sigmoid(), logits(z.shape[-1]).exp()]),
    "estimator": (partial(fixed.kl_estimator, reduction="batchmean"), lambda z: [z.flip(1)]),
}
each_loss = pytest.mark.parametrize(("loss", "more_of"), LOSSES.values(), ids=LOSSES)
VIEWS = [lambda z: z, lambda z: z.mT, lambda z: z[:, ::2, 0], lambda z: z[:1].expand_as(z), lambda z: z[:, None, 1:]]


def step(loss, z, more):
    z = z.detach().requires_grad_()
    value = loss(z, *more)
    return value, *torch.autograd.grad(value, z, logits(1, dtype=value.dtype)[0].expand_as(value))


@each_loss
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_results_are_the_only_large_arrays(loss, more_of, dtype):
    z = logits(4096, 2, 16, dtype=dtype).transpose(0, 1)[..., 1:]
    more = more_of(z)
    with torch.profiler.profile(profile_memory=True) as profile:
        value, gradient = step(loss, z, more)
    allocated = sum(max(x.self_cpu_memory_usage, 0) for x in profile.events())
    assert gradient.nbytes <= allocated - value.nbytes < 1.1 * gradient.nbytes


@each_loss
def test_any_layout_gives_what_the_formulas_give(loss, more_of, request):
    formats = torch.float64, torch.float32, torch.bfloat16, torch.float16
    cases = [view(logits(3, 37, 5, dtype=dtype)) for view in VIEWS for dtype in formats]
    by_kernels = [step(loss, z, more_of(z)) for z in cases]
    request.getfixturevalue("without_kernels")
    torch.testing.assert_close(by_kernels, [step(loss, z, more_of(z)) for z in cases])


@each_loss
def test_threads_change_no_bit(loss, more_of):
    z, before, results = logits(7, 30000, dtype=torch.bfloat16), torch.get_num_threads(), []
    more = more_of(z)
    for threads in (1, 3, before):
        torch.set_num_threads(threads)
        results.append(step(loss, z, more))
    torch.testing.assert_close(results[0], results[1], rtol=0, atol=0)


@each_loss
def test_other_backward_passes_follow_a_native_forward_pass(loss, more_of):
    z, hooked = logits(2, 5).requires_grad_(), []

    def total(z):
        return loss(z, *more_of(z.detach())).square().sum()

    (right,) = torch.autograd.grad(total(z), z)
    z.register_hook(hooked.append)
    further = torch.autograd.grad(total(z), z, create_graph=True)
    assert (len(hooked), further[0].requires_grad) == (1, True)
    batched = torch.autograd.grad(total(z), z, torch.ones(1), is_grads_batched=True)[0]
    again = torch.autograd.grad(checkpoint(total, z, use_reentrant=False), z)
    checkpoint(total, z, use_reentrant=True).backward()
    torch.testing.assert_close([further[0], batched[0], again[0], z.grad], [right] * 4)


@pytest.mark.parametrize("shape", [(70, 3), (2, 37, 3, 70)])
@pytest.mark.parametrize("reduction", ["none", "mean"])
def test_many_short_rows_give_what_the_formulas_give(shape, reduction, request):
    z = logits(*shape)
    z[0, 0], z[1, 1] = z[0, 0] + 30, torch.nan
    more = indices(z).where(z[:, 1] == z[:, 1], -100), logits(shape[1]).exp()
    by_kernels = step(partial(fixed.cross_entropy, reduction=reduction), z, more)
    with pytest.raises(IndexError, match="out of bounds"):
        fixed.cross_entropy(z, more[0], ignore_index=0)
    request.getfixturevalue("without_kernels")
    torch.testing.assert_close(
        by_kernels, step(partial(fixed.cross_entropy, reduction=reduction), z, more), rtol=1e-5, atol=0
    )


@pytest.mark.parametrize("name", ["softmax", "log_softmax"])
def test_a_softmax_is_packed_and_lets_its_logits_be_overwritten(name, both_ways):
    def overwriting(module, z):
        scores = z.T * 2
        return getattr(module, name)(scores, 1).view(-1) * scores.exp_().flatten()

    torch.testing.assert_close(*(step(partial(overwriting, module), logits(3, 5), []) for module in (fixed, torch)))


def test_tensors_whose_memory_is_not_their_numbers():
    z = logits(2, 5).requires_grad_()
    torch.testing.assert_close(fixed.entropy(torch._neg_view(z)), fixed.entropy(-z))
    # The gradient of sgn is a tensor of zeros that has no memory.
    assert not torch.autograd.grad(fixed.entropy(z).sgn().sum(), z)[0].any()
    assert fixed.entropy(z.to("meta")).shape == (2,)


@pytest.mark.parametrize("target", [-1, 5, 2**32, -(2**63)])
def test_a_stray_target_raises(target):
    with pytest.raises(IndexError, match="out of bounds"):
        fixed.cross_entropy(logits(2, 5), torch.tensor([0, target]), logits(5))


def operator_calls():
    z, y, rows = logits(3, 5).requires_grad_(), logits(5, 3).T.requires_grad_(), torch.tensor([1, -100, 4])
    hidden, matrix, bias = (logits(*shape).requires_grad_() for shape in [(3, 2), (5, 2), (5,)])
    of_indices = checked(ignore_index=-100, label_smoothing=0.1, reduction="mean")
    calls = {
        "index": (z, rows, logits(5).exp(), None, None, None, "index", -1, torch.float32, *of_indices),
        "jsd": (y, z, None, rows > 0, logits(3).exp(), None, "jsd", -1, torch.float32, *checked(softcap=3)),
        "softmax": (y.bfloat16().detach().requires_grad_(), *[None] * 5, "softmax", -2, torch.float32, *checked()),
        "binary": (z, y.detach().sigmoid(), *[None] * 3, y.detach().exp(), "binary", -1, torch.float32, *checked()),
    }
    for name, call in calls.items():
        marks = () if name == "index" else pytest.mark.full
        upstream = torch.ones_like(torch.ops.ulpgate.rows(*call))
        yield pytest.param("rows", call, id=name, marks=marks)
        yield slow_case("rows_gradient", (upstream, *call), id=f"{name}-gradient")
    layer = hidden, matrix, bias, rows, None
    yield pytest.param("linear", (*layer, *of_indices), id="linear")
    yield pytest.param(
        "linear_gradients",
        (torch.ones(()), *layer, [True, False, True], *of_indices),
        id="linear-gradients",
        marks=pytest.mark.full,
    )


@pytest.mark.parametrize(("name", "args"), list(operator_calls()))
def test_opcheck(name, args):
    assert set(torch.library.opcheck(getattr(torch.ops.ulpgate, name).default, args).values()) == {"SUCCESS"}
