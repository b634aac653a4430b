"""Times fixed-simd beside PyTorch and oneDNN in fp32 on one thread, and prints the table of docs/performance.md."""

import argparse
import ctypes
import os
import statistics
import time
from collections.abc import Callable
from typing import Any

from plugins import BUILD, Array, bind

Step = Callable[[], object]


def medians(steps: dict[str, Step], seconds: float) -> dict[str, float]:
    """They take turns, so that a change in the machine's speed falls on all alike."""
    times: dict[str, list[float]] = {name: [] for name in steps}
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        for name, step in steps.items():
            step()
            start = time.perf_counter()
            step()
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(each) for name, each in times.items()}


def array(tensor: Any) -> Array:
    return tensor.data_ptr(), "fp32" if tensor.is_floating_point() else "int64", tuple(tensor.shape)


def cases(rows: int, classes: int) -> dict[str, dict[str, Step | None]]:
    import torch

    logits, output = 2 * torch.randn(rows, classes), torch.empty(rows, classes)
    targets, upstream, losses = torch.randint(classes, (rows,)), torch.randn(rows), torch.empty(rows)
    leaf = logits.detach().requires_grad_()

    def torch_loss() -> object:
        return torch.autograd.grad(torch.nn.functional.cross_entropy(leaf, targets, reduction="none"), leaf, upstream)

    def plugins(names: list[str], op: str, **tensors: Any) -> dict[str, Step | None]:
        alive.append(tensors)
        return {name: bind(name, op, **{key: array(x) for key, x in tensors.items()}) for name in names}

    loss = {"logits": logits, "second": targets, "upstream": upstream, "value": losses, "gradient": output}
    return {
        "cross-entropy with gradient": {
            **plugins(["fixed-simd", "fixed"], "cross_entropy", **loss),
            "torch": torch_loss,
        },
        "softmax": {
            **plugins(["fixed-simd", "fixed", "onednn", "onednn3"], "softmax", logits=logits, value=output),
            "torch": lambda: torch.softmax(logits, 1, out=output),
        },
    }


alive: list[object] = []  # the plugins hold only addresses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--classes", type=int, default=32768)
    parser.add_argument("--rows", type=int, nargs="+", default=[4, 64, 1024])
    parser.add_argument("--seconds", type=float, default=4, help="for each line")
    options = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    if (newer := BUILD / "lib/ulpgate/onednn3.libs/libstdc++.so.6").exists():
        ctypes.CDLL(str(newer))
    # Without these PyTorch would pay for fresh pages in every call: M_TRIM_THRESHOLD, M_MMAP_MAX.
    for option, value in ((-1, 2**31 - 1), (-4, 0)):
        ctypes.CDLL(None).mallopt(option, value)

    names = ["torch", "onednn", "onednn3", "fixed"]
    print(f"| Op | Rows | `fixed-simd`, ns a logit | {' | '.join(f'`{name}`' for name in names)} |")
    print("|---|--:|--:|" + "--:|" * len(names))
    for rows in options.rows:
        for label, steps in cases(rows, options.classes).items():
            times = medians({name: step for name, step in steps.items() if step}, options.seconds)
            own = times["fixed-simd"]
            ratios = " | ".join(f"{times[name] / own:.2f}" if name in times else "" for name in names)
            print(f"| {label} | {rows} | {own / rows / options.classes * 1e9:.2f} | {ratios} |", flush=True)


if __name__ == "__main__":
    main()
