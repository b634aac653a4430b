"""Prints the time and peak memory of forward and backward passes of the drop-ins, over those of eager stock PyTorch.

Compiled stock PyTorch and jitted Optax stand beside them. Calls take turns, so that other load falls on all alike.
"""

import argparse
import gc
import os
import re
import statistics
import subprocess
import sys
import time
from functools import partial
from itertools import product
from pathlib import Path

import jax
import optax
import torch
from torch.nn import functional

import ulpgate.jax
import ulpgate.torch as fixed

LARGE, SMALL, DEPTH = (512, 50257), (32, 10), 256
LARGEST, LARGEST_DEPTH = (8192, 128256), 2048  # on a GPU, where the host's work still shows at LARGE


def stock_kl(student, teacher, temperature=None):
    if temperature:
        student, teacher = student / temperature, teacher / temperature
    return functional.kl_div(student.log_softmax(1), teacher.log_softmax(1), reduction="batchmean", log_target=True)


def optax_kl(student, teacher):
    return optax.losses.kl_divergence_with_log_targets(jax.nn.log_softmax(student), jax.nn.log_softmax(teacher))


def stock_jsd(student, teacher):
    log_m = torch.logaddexp(student.log_softmax(1), teacher.log_softmax(1))
    return (stock_kl(log_m, student) + stock_kl(log_m, teacher)) / 2


def stock_entropy(logits):
    log_q = logits.log_softmax(1)
    return -(log_q.exp() * log_q).sum(1)


def stock_kl_estimator(own, reference):
    d = reference - own
    return d.exp() - d - 1


def stock_linear(hidden, matrix, targets):
    return functional.cross_entropy(functional.linear(hidden, matrix), targets)


def both(stock, ours, **options):
    return partial(stock, **options), partial(ours, **options)


# name: (the arguments, stock, ours)
LOSSES = {
    "cross_entropy": ("logits targets", functional.cross_entropy, fixed.cross_entropy),
    "kl_divergence": ("logits teacher", stock_kl, fixed.kl_divergence),
    "smoothed": ("logits targets", *both(functional.cross_entropy, fixed.cross_entropy, label_smoothing=0.1)),
    "cooled_kl": ("logits teacher", *both(stock_kl, fixed.kl_divergence, temperature=2.0)),
    "reverse_kl": ("logits teacher", lambda z, y: stock_kl(y, z), fixed.reverse_kl),
    "jsd": ("logits teacher", stock_jsd, fixed.jsd),
    "entropy": ("logits", stock_entropy, fixed.entropy),
    "softmax": ("logits", *both(functional.softmax, fixed.softmax, dim=1)),
    "log_softmax": ("logits", *both(functional.log_softmax, fixed.log_softmax, dim=1)),
    "binary": ("logits labels", functional.binary_cross_entropy_with_logits, fixed.binary_cross_entropy),
    "kl_estimator": ("logits teacher", stock_kl_estimator, fixed.kl_estimator),
    "linear": ("hidden matrix targets", stock_linear, fixed.linear_cross_entropy),
}
# Their memory is not shown: XLA keeps some buffers from one call until the next.
JAX_LABELS = "Optax", "ours in JAX"
OF_JAX = {
    "cross_entropy": (optax.softmax_cross_entropy_with_integer_labels, ulpgate.jax.cross_entropy),
    "kl_divergence": (optax_kl, ulpgate.jax.kl_divergence),
}


def argument(name, rows, classes, dtype):
    if name == "targets":
        return torch.randint(classes, (rows,))
    if name == "labels":
        return torch.rand(rows, classes, dtype=dtype)
    depth = LARGEST_DEPTH if (rows, classes) == LARGEST else DEPTH
    shape = {"hidden": (rows, depth), "matrix": (classes, depth)}.get(name, (rows, classes))
    return (torch.randn(shape, dtype=dtype) * (depth**-0.5 if name == "matrix" else 3)).requires_grad_(
        name != "teacher"
    )


def torch_step(loss, args):
    leaves, upstream = [x for x in args if x.requires_grad], torch.randn_like(loss(*args))
    return lambda: torch.autograd.grad(loss(*args), leaves, upstream)


def jax_step(loss, args):
    arrays = [jax.dlpack.from_dlpack(x.detach() if x.is_floating_point() else x.int()) for x in args]
    step = jax.jit(jax.value_and_grad(lambda *xs: loss(*xs).mean()))
    return lambda: jax.block_until_ready(step(*arrays))


def peak_kilobytes():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def measured_on_gpu(step, calls):
    torch.cuda.synchronize()
    torch.cuda.reset_peak_memory_stats()
    before, start = torch.cuda.memory_allocated(), time.perf_counter()
    for _ in range(calls):
        step()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / calls, torch.cuda.max_memory_allocated() - before


def measured(step, calls):
    """The seconds of a step, and how much it raises the peak of memory."""
    if calls == 1:
        time.sleep(0.05)
        gc.collect(0)  # JAX frees its last results on another thread, or at a collection
    Path("/proc/self/clear_refs").write_text("5")
    before, start = peak_kilobytes(), time.perf_counter()
    for _ in range(calls):
        step()
    return (time.perf_counter() - start) / calls, peak_kilobytes() - before


def compare(name, shape, dtype, repeats, on_gpu=False):
    names, stock, ours = LOSSES[name]
    with torch.device("cuda" if on_gpu else "cpu"):
        args = [argument(x, *shape, dtype) for x in names.split()]
    steps = {"stock": torch_step(stock, args), "ours": torch_step(ours, args)}
    if shape != SMALL and name in OF_JAX:
        torch.compiler.reset()
        for label, loss in (("compiled stock", stock), ("compiled ours", ours)):
            steps[label] = torch_step(torch.compile(loss, fullgraph=True), args)
        steps |= {label: jax_step(loss, args) for label, loss in zip(JAX_LABELS, OF_JAX[name], strict=True)}
    calls, repeats = (1, repeats) if shape != SMALL else (20, 20 * repeats)
    measure, calls, repeats = (
        (measured_on_gpu, 3 if shape == LARGEST else 20, 5) if on_gpu else (measured, calls, repeats)
    )
    _, *rounds = [[measure(step, calls) for step in steps.values()] for _ in range(repeats + 1)]
    cells = [f"stock {statistics.median(x[0][0] for x in rounds) * 1e3:.3g} ms"]
    for k, label in list(enumerate(steps))[1:]:
        slower, larger = (statistics.median(x[k][what] / (x[0][what] or 1) for x in rounds) for what in (0, 1))
        cells.append(
            f"{label} {slower:.2f}" + (f" ({larger:.2f})" if shape != SMALL and label not in JAX_LABELS else "")
        )
    place = "GPU" if on_gpu else f"{torch.get_num_threads()} threads"
    print(f"{name}, {dtype}, {shape}, {place}:", "; ".join(cells), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--loss", nargs="+", choices=LOSSES, default=list(LOSSES))
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--threads", type=int, help="by default one, and then all")
    parser.add_argument("--gpu", action="store_true")
    options = parser.parse_args()
    if options.gpu:
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        for name, shape, dtype in product(options.loss, (LARGEST, LARGE, SMALL), (torch.float32, torch.bfloat16)):
            compare(name, shape, dtype, options.repeats, on_gpu=True)
            torch.cuda.empty_cache()
        return
    cores = sorted(os.sched_getaffinity(0))
    if options.threads is None:
        print("Time, and in brackets peak memory, over eager stock PyTorch's", flush=True)
        for threads in sorted({1, len(cores)}):
            subprocess.run([sys.executable, *sys.argv, f"--threads={threads}"], check=True)
        return
    os.sched_setaffinity(0, cores[: options.threads])  # XLA sizes its pool by the cores that it may use
    torch.set_num_threads(options.threads)
    for name in options.loss:
        for shape in (LARGE, SMALL) if options.threads == 1 else (LARGE,):
            for dtype in (torch.float32, torch.bfloat16):
                compare(name, shape, dtype, options.repeats)


if __name__ == "__main__":
    main()
