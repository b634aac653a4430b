"""Times cuda-fixed beside a plain copy, cuDNN and PyTorch, and prints the table of docs/gpu.md.

Each figure is a share of the copy's bandwidth. It counts the fewest bytes that the op must move: each input and each
output once.
"""

import argparse
import importlib.util
import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from gpu_memory import OnGpu, driver, stored
from plugins import bind

Step = Callable[[], object]
PATTERN_ROWS = 64
NAMES = ["cuda-fixed", "cuda-standard", "cudnn"]
# The op, and its tensors that have a number for each class beside the logits.
CASES = {
    "softmax, value alone": ("softmax", ["value"]),
    "softmax": ("softmax", ["value", "upstream", "gradient"]),
    "log_softmax": ("log_softmax", ["value", "upstream", "gradient"]),
    "logsumexp": ("logsumexp", ["gradient"]),
    "cross_entropy": ("cross_entropy", ["gradient"]),
    "soft_cross_entropy": ("soft_cross_entropy", ["second", "gradient"]),
    "distillation": ("distillation", ["second", "gradient"]),
    "kl_divergence": ("kl_divergence", ["second", "gradient"]),
    "kl_divergence, near": ("kl_divergence", ["second", "gradient"]),
}


def seconds_of(step: Step) -> float:
    """The median of five bursts. The launches overlap the work, so only the first one's is counted."""
    times = []
    for calls in (1, 10, 10, 10, 10, 10):
        start = time.perf_counter()
        for _ in range(calls):
            step()
        driver("cuCtxSynchronize")
        times.append((time.perf_counter() - start) / calls)
    return statistics.median(times[1:])


def has_torch() -> bool:
    return importlib.util.find_spec("torch") is not None and importlib.import_module("torch").cuda.is_available()


def torch_step(op: str, format: str, rows: int, inputs: dict[str, Any]) -> Step:
    import torch

    from ulpgate.worker.tensor import LONG_NAMES
    from ulpgate.worker.vendors import torch as stock

    def tensor(numbers: Any) -> Any:
        dtype = torch.int64 if numbers.dtype.kind == "i" else getattr(torch, LONG_NAMES[format])
        return torch.cat([torch.from_numpy(numbers).to("cuda", dtype)] * (rows // PATTERN_ROWS))

    arguments = [tensor(inputs[key]) for key in ("logits", "second") if key in inputs]
    if "gradient" not in inputs:
        return lambda: getattr(stock, op)(*arguments)
    leaf, upstream = arguments[0].requires_grad_(), tensor(inputs["upstream"])
    return lambda: torch.autograd.grad(getattr(stock, op)(*arguments), leaf, upstream)


def line(label: str, format: str, rows: int, classes: int, logits: Any, other: Any) -> str:
    op, wide = CASES[label]
    inputs = {
        "logits": logits,
        "value": other[:, 0].copy(),
        "upstream": other[:, 1].copy(),
        **dict.fromkeys(wide, other),
    }
    if op == "cross_entropy":
        inputs["second"] = other.argmax(1)
    elif op == "soft_cross_entropy":
        inputs["second"] = np.exp(other) / np.exp(other).sum(1, keepdims=True)
    elif label.endswith("near"):
        inputs["second"] = logits + other / 128
    if "gradient" not in wide:
        del inputs["upstream"]
    formats = {key: "int64" if x.dtype.kind == "i" else format for key, x in inputs.items()}
    memory = {key: OnGpu(stored(x, formats[key]), copies=rows // PATTERN_ROWS) for key, x in inputs.items()}
    arrays = {key: (memory[key].address, formats[key], (rows, *x.shape[1:])) for key, x in inputs.items()}

    source, sink = memory["logits"], memory[wide[-1]]
    floor = seconds_of(lambda: driver("cuMemcpyDtoDAsync_v2", sink.address, source.address, source.bytes, 0))
    floor *= (1 + len(wide)) / 2
    # cuda-standard always writes a gradient.
    steps = [bind(name, op, **arrays) if "gradient" in wide or name != "cuda-standard" else None for name in NAMES]
    steps.append(torch_step(op, format, rows, inputs) if has_torch() else None)
    times = [seconds_of(step) if step else None for step in steps]
    shares = " | ".join(f"{floor / each:.0%}" if each else "" for each in times)
    bandwidth = (1 + len(wide)) * source.bytes / floor / 1e9
    return f"| {label} | {format} | {classes:,} | {bandwidth:,.0f} | {1e3 * (times[0] or 0):.3f} | {shares} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=4096, help=f"a multiple of {PATTERN_ROWS}")
    parser.add_argument("--classes", type=int, nargs="+", default=[32768, 131072])
    parser.add_argument("--dtype", nargs="+", default=["fp32", "bf16"])
    options = parser.parse_args()
    print(
        f"| Op | Format | Classes | Copy, GB/s | `cuda-fixed`, ms | {' | '.join(f'`{x}`' for x in NAMES)} | `torch` |"
    )
    print("|---|---|" + "--:|" * (4 + len(NAMES)))
    for classes in options.classes:
        logits, other = 2 * np.random.default_rng(0).standard_normal((2, PATTERN_ROWS, classes), np.float32)
        for format in options.dtype:
            for label in CASES:
                print(line(label, format, options.rows, classes, logits, other), flush=True)


if __name__ == "__main__":
    main()
