"""Prints the cost of the drop-in functions over the stock ones: compiled, forward plus backward, on one CPU core."""

import argparse
import ctypes
import math
import os
import platform
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

Step = Callable[[], object]
Case = tuple[str, Step, Step]

GOALS = {
    "softmax": 1.3,
    "log_softmax": 1.3,
    "cross_entropy": 1.3,
    "soft_cross_entropy": 1.3,
    "distillation": 3.0,
    "kl_divergence": 3.0,
    "reverse_kl": 3.0,
    "jsd": 3.0,
}
DTYPES = {"fp64": "float64", "fp32": "float32", "bf16": "bfloat16", "fp16": "float16"}


def inputs(op: str, rows: int, classes: int) -> tuple[list[Any], Any]:
    """The arguments of `op`, and an upstream gradient."""
    rng = np.random.default_rng(0)
    logits, other = 2 * rng.standard_normal((2, rows, classes))
    if op in ("softmax", "log_softmax"):
        return [logits], other
    if op == "cross_entropy":
        other = rng.integers(classes, size=rows)
    elif op == "soft_cross_entropy":
        other = np.exp(other) / np.exp(other).sum(1, keepdims=True)
    return [logits, other], rng.standard_normal(rows)


def torch_cases(ops: list[str], dtype: str, rows: int, classes: int) -> Iterator[Case]:
    import torch
    from torch.nn import functional

    import ulpgate.torch as fixed

    torch.set_num_threads(1)

    def distillation(z: Any, y: Any) -> Any:
        return functional.cross_entropy(z, y.softmax(1), reduction="none")

    def kl_divergence(z: Any, y: Any) -> Any:
        return functional.kl_div(z.log_softmax(1), y.log_softmax(1), reduction="none", log_target=True).sum(1)

    def jsd(z: Any, y: Any) -> Any:
        log_q, log_p = z.log_softmax(1), y.log_softmax(1)
        log_m = torch.logaddexp(log_q, log_p) - math.log(2)
        return (log_q.exp() * (log_q - log_m) + log_p.exp() * (log_p - log_m)).sum(1) / 2

    entropies = partial(functional.cross_entropy, reduction="none"), partial(fixed.cross_entropy, reduction="none")
    pairs: dict[str, tuple[Any, Any]] = {
        "softmax": (partial(functional.softmax, dim=1), fixed.softmax),
        "log_softmax": (partial(functional.log_softmax, dim=1), fixed.log_softmax),
        "cross_entropy": entropies,
        "soft_cross_entropy": entropies,
        "distillation": (distillation, partial(fixed.distillation, reduction="none")),
        "kl_divergence": (kl_divergence, partial(fixed.kl_divergence, reduction="none")),
        "reverse_kl": (lambda z, y: kl_divergence(y, z), partial(fixed.reverse_kl, reduction="none")),
        "jsd": (jsd, partial(fixed.jsd, reduction="none")),
    }

    def tensor(x: Any) -> torch.Tensor:
        return torch.tensor(x, dtype=getattr(torch, dtype) if x.dtype.kind == "f" else None)

    def step(function: Any, args: list[torch.Tensor], upstream: torch.Tensor) -> Step:
        compiled = torch.compile(function, fullgraph=True, dynamic=False)
        return lambda: torch.autograd.grad(compiled(*args), args[0], upstream)

    for op in ops:
        torch.compiler.reset()
        arrays, weights = inputs(op, rows, classes)
        args, upstream = [tensor(x) for x in arrays], tensor(weights)
        args[0].requires_grad_()
        yield op, step(pairs[op][0], args, upstream), step(pairs[op][1], args, upstream)


def jax_cases(ops: list[str], dtype: str, rows: int, classes: int) -> Iterator[Case]:
    os.environ["JAX_PLATFORMS"] = "cpu"
    import jax
    import jax.numpy as jnp
    import optax  # type: ignore[import-untyped]

    import ulpgate.jax as fixed

    def distillation(z: Any, y: Any) -> Any:
        return optax.softmax_cross_entropy(z, jax.nn.softmax(y))

    def kl_divergence(z: Any, y: Any) -> Any:
        return optax.losses.kl_divergence_with_log_targets(jax.nn.log_softmax(z), jax.nn.log_softmax(y))

    def jsd(z: Any, y: Any) -> Any:
        log_q, log_p = jax.nn.log_softmax(z), jax.nn.log_softmax(y)
        log_m = jnp.logaddexp(log_q, log_p) - math.log(2)
        return (jnp.exp(log_q) * (log_q - log_m) + jnp.exp(log_p) * (log_p - log_m)).sum(1) / 2

    stock: dict[str, Any] = {
        "softmax": jax.nn.softmax,
        "log_softmax": jax.nn.log_softmax,
        "cross_entropy": optax.softmax_cross_entropy_with_integer_labels,
        "soft_cross_entropy": optax.softmax_cross_entropy,
        "distillation": distillation,
        "kl_divergence": kl_divergence,
        "reverse_kl": lambda z, y: kl_divergence(y, z),
        "jsd": jsd,
    }

    def array(x: Any) -> jax.Array:
        return jnp.asarray(x, dtype if x.dtype.kind == "f" else "int32")

    def step(function: Any, args: list[jax.Array], upstream: jax.Array) -> Step:
        @jax.jit
        def both(upstream: jax.Array, logits: jax.Array, *second: jax.Array) -> Any:
            value, pull_back = jax.vjp(lambda z: function(z, *second), logits)
            return value, pull_back(upstream)

        return lambda: both(upstream, *args)[1][0].block_until_ready()

    with jax.enable_x64(dtype == "float64"):
        for op in ops:
            arrays, weights = inputs(op, rows, classes)
            args, upstream = [array(x) for x in arrays], array(weights)
            yield op, step(stock[op], args, upstream), step(getattr(fixed, op.removeprefix("soft_")), args, upstream)


def measure(stock: Step, fixed: Step, repeats: int) -> tuple[float, float, float]:
    """Median seconds of each, and the median ratio. Calls alternate, so that other load falls on both alike."""

    def seconds(step: Step) -> float:
        start = time.perf_counter()
        step()
        return time.perf_counter() - start

    for _ in range(3):
        stock()
        fixed()
    pairs = [(seconds(stock), seconds(fixed)) for _ in range(repeats)]
    median = statistics.median
    return median(a for a, _ in pairs), median(b for _, b in pairs), median(b / a for a, b in pairs)


def steady_process() -> None:
    """Use one core, and keep freed memory: page faults on fresh buffers would outweigh the arithmetic."""
    # XLA sizes its thread pool by the cores that the process may use.
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max, arena_max = -1, -4, -8  # from malloc.h
        for parameter, value in ((trim_threshold, 2**31 - 1), (mmap_max, 0), (arena_max, 1)):
            ctypes.CDLL(None).mallopt(parameter, value)


def main() -> None:
    frameworks = {"torch": torch_cases, "jax": jax_cases}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--framework", nargs="+", choices=frameworks, default=list(frameworks))
    parser.add_argument("--op", nargs="+", choices=GOALS, default=list(GOALS))
    parser.add_argument("--dtype", nargs="+", choices=DTYPES, default=["fp32", "bf16"])
    parser.add_argument("--rows", nargs="+", type=int, default=[256])
    parser.add_argument("--classes", type=int, default=32768)
    parser.add_argument("--repeats", type=int, default=21)
    options = parser.parse_args()

    steady_process()
    print(f"{'':6}{'op':20}{'dtype':6}{'rows':>5}{'stock ms':>10}{'fixed ms':>10}{'ratio':>7}{'goal':>6}")
    for framework in options.framework:
        for dtype in options.dtype:
            for rows in options.rows:
                for op, stock, fixed in frameworks[framework](options.op, DTYPES[dtype], rows, options.classes):
                    before, after, ratio = measure(stock, fixed, options.repeats)
                    print(
                        f"{framework:6}{op:20}{dtype:6}{rows:5}{before * 1e3:10.2f}{after * 1e3:10.2f}"
                        f"{ratio:7.2f}{GOALS[op]:6.1f}{'' if ratio <= GOALS[op] else '  missed'}",
                        flush=True,
                    )


if __name__ == "__main__":
    main()
