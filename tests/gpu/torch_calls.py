"""Calls PyTorch's drop-ins on a GPU as no check does, and holds them against the CPU's kernels in fp64.

The checks vary the options. These calls have masks, mixed formats, other axes, streams, graphs and stray targets.
"""

import subprocess
import sys

import torch

import ulpgate.torch as fixed

TOLERANCES = {torch.float64: 1e-11, torch.float32: 2e-5, torch.bfloat16: 1e-2, torch.float16: 2e-3}
ROWS, CLASSES = 6, 37


def random(*shape, dtype=torch.float32):
    return (2 * torch.randn(shape or (ROWS, CLASSES))).to(dtype)


def bf16(*shape):
    return random(*shape, dtype=torch.bfloat16)


def targets(*shape):
    indices = torch.randint(CLASSES, shape or (ROWS,))
    indices.view(-1)[1] = -100
    return indices


def mask(*shape):
    return torch.rand(shape or (ROWS,)) < 0.7


def positive(*shape):
    return torch.rand(shape) + 0.5


def on_view(function, view):
    return lambda logits, *others, **options: function(view(logits), *others, **options)


def case(function, *tensors, **options):
    return function, tensors, options


CASES = {
    "a mean over rows that count": lambda: case(fixed.cross_entropy, random(), targets()),
    "a mean of many rows": lambda: case(fixed.cross_entropy, random(300, CLASSES), targets(300)),
    "no row counts": lambda: case(fixed.cross_entropy, random(), torch.full((ROWS,), -100)),
    "wider weights": lambda: case(fixed.cross_entropy, bf16(), targets(), positive(CLASSES), z_loss=0.1),
    "smoothing": lambda: case(
        fixed.cross_entropy, bf16(), targets(), label_smoothing=0.2, z_loss=0.1, reduction="none"
    ),
    "a cap": lambda: case(fixed.cross_entropy, random(), targets(), positive(CLASSES), softcap=3, z_loss=0.1),
    "an image": lambda: case(fixed.cross_entropy, random(2, CLASSES, 3, 4), targets(2, 3, 4)),
    "transposed": lambda: case(on_view(fixed.cross_entropy, lambda x: x.mT), random(2, 3, CLASSES), targets(2, 3)),
    "one row": lambda: case(fixed.cross_entropy, random(CLASSES), torch.tensor(3)),
    "labels": lambda: case(fixed.cross_entropy, bf16(), random().softmax(1), temperature=2, temperature_squared=True),
    "a wide loss": lambda: case(fixed.causal_lm_loss, bf16(2, 4, CLASSES), targets(2, 4)),
    "sliced": lambda: case(
        on_view(fixed.token_log_probability, lambda x: x[:, 1:]), bf16(2, 4, CLASSES), targets(2, 3)
    ),
    "temperatures": lambda: case(fixed.entropy, random(), mask=mask(), temperature=positive(ROWS), reduction="mean"),
    "masked tokens": lambda: case(fixed.kl_divergence, bf16(), bf16(), mask=mask(), temperature=positive(ROWS)),
    "a wider teacher": lambda: case(fixed.reverse_kl, bf16(), random(), reduction="batchmean"),
    "a teacher in fp64": lambda: case(fixed.distillation, random(), random(dtype=torch.float64), 0, reduction="none"),
    "a mixture": lambda: case(fixed.jsd, random(), random(), mask=mask(), temperature=positive(ROWS), beta=0.3),
    "from the value": lambda: case(fixed.softmax, random(), 1),
    "the first axis": lambda: case(fixed.log_softmax, random(dtype=torch.float64), 0),
    "a wider value": lambda: case(fixed.softmax, bf16(), -1, dtype=torch.float32, temperature=positive(ROWS)),
    "binary weights": lambda: case(
        fixed.binary_cross_entropy, bf16(), random().sigmoid(), positive(ROWS, 1), pos_weight=positive(CLASSES)
    ),
    "one element": lambda: case(fixed.binary_cross_entropy, torch.tensor(2.0), torch.tensor(0.25)),
    "masked elements": lambda: case(fixed.kl_estimator, random(), random(), mask=mask(ROWS, CLASSES), reduction="mean"),
    "each element": lambda: case(fixed.kl_estimator, bf16(), bf16(), mask=mask(CLASSES)),
}


def made(name):
    torch.manual_seed(0)
    return CASES[name]()


def results(function, tensors, options, convert):
    """The value, and the first tensor's gradient."""
    first, *others = (convert(x) if torch.is_tensor(x) else x for x in tensors)
    leaf = first.detach().requires_grad_()
    value = function(leaf, *others, **{key: convert(x) if torch.is_tensor(x) else x for key, x in options.items()})
    upstream = (torch.arange(value.numel(), device=value.device) % 7 - 2).to(value.dtype).view(value.shape)
    return value.detach(), *torch.autograd.grad(value, leaf, upstream)


def right_results(name):
    function, tensors, options = made(name)
    options.pop("dtype", None)
    return results(function, tensors, options, lambda x: x.double() if x.is_floating_point() else x)


def assert_right(got, right, name):
    for ours, exact in zip(got, right, strict=True):
        tolerance = TOLERANCES[ours.dtype]
        floor = tolerance * float(exact.nan_to_num().abs().max()) / 100
        torch.testing.assert_close(
            ours.cpu().double(), exact, rtol=tolerance, atol=floor, equal_nan=True, msg=lambda text: f"{name}: {text}"
        )


def check_cases():
    for name in CASES:
        with torch.profiler.profile() as profile:
            got = results(*made(name), torch.Tensor.cuda)
        assert any("ulpgate::" in x.name for x in profile.events() if x.device_type.name == "CUDA"), name
        assert_right(got, right_results(name), name)


def check_compiled():
    for name in ("a mean over rows that count", "masked tokens", "from the value"):
        function, tensors, options = made(name)
        got = results(torch.compile(function, fullgraph=True), tensors, options, torch.Tensor.cuda)
        assert_right(got, right_results(name), name)


def check_a_graph_on_a_stream():
    """A capture takes only the work of its own stream, and allows no waiting."""
    logits, labels = random(64, 50_257).cuda(), targets(64).cuda()
    step = fixed.cross_entropy, (logits, labels), {}, lambda x: x
    results(*step)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        got = results(*step)
    logits.mul_(2)
    graph.replay()
    torch.testing.assert_close(got, results(*step), rtol=0, atol=0)


def check_a_stray_target():
    program = (
        "import torch, ulpgate.torch\n"
        "ulpgate.torch.cross_entropy(torch.zeros(2, 3).cuda(), torch.tensor([0, 3]).cuda()).item()"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert "a target is out of bounds" in done.stderr + done.stdout, done.stderr


def fused_in_small_chunks(hidden, matrix, targets, bias=None, ignore_index=-100, reduction="mean"):
    """For a check, few of whose calls have two chunks of the usual size."""
    fixed._linear.rows_of_chunk = lambda classes: max(1, len(hidden) // 3)
    return fixed.linear_cross_entropy(
        hidden, matrix, targets, bias=bias, ignore_index=ignore_index, reduction=reduction
    )


if __name__ == "__main__":
    if sys.argv[1:] == ["sanitized"]:  # a sanitizer excludes the profiler
        for name in CASES:
            results(*made(name), torch.Tensor.cuda)
    else:
        check_cases()
        check_a_graph_on_a_stream()
        check_compiled()
        check_a_stray_target()
