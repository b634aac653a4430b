"""Correctly rounded reference values."""

from __future__ import annotations

import math
import tempfile
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from ._arrays import as_file, dtype_name, set_flags, to_numpy
from ._errors import UsageError
from ._program import run

if TYPE_CHECKING:
    from numpy.typing import NDArray

_NUMPY_TYPES = {"fp64": "float64", "fp32": "float32", "bf16": "float32", "fp16": "float16"}


class Exact(NamedTuple):
    value: NDArray[Any]
    gradient: NDArray[Any]


def exact(
    op: str,
    logits: Any,
    second: Any = None,
    *,
    target: Any = None,
    labels: Any = None,
    teacher: Any = None,
    upstream: Any = None,
    dtype: Any = None,
    options: Mapping[str, Any] | None = None,
) -> Exact:
    """The value and gradient of `op`, each correctly rounded to `dtype`. The classes lie along the last axis.

    `second` is the op's target, labels or teacher logits, and may be passed by that name instead. The inputs are first
    rounded to `dtype`, which is by default that of `logits`, or fp64 for a list. bf16 comes in float32 arrays.
    `upstream` is by default 1, and for the softmaxes one-hot at the top class. Rows with no agreed answer give NaN.
    `options` are those of docs/options.md. Under a reduction the value is one number.
    """
    import numpy as np

    given = {"target": target, "labels": labels, "teacher": teacher, "second": second}
    given = {name: values for name, values in given.items() if values is not None}
    if len(given) > 1:
        raise UsageError(f"give one of {' and '.join(given)}")
    numbers = to_numpy("logits", logits)
    if dtype is None:
        dtype = getattr(logits, "dtype", "fp64") if numbers.dtype.kind == "f" else "fp64"

    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as output:
        # The files are named for the arguments, so that the program's errors name those.
        arguments = ["exact", f"--op={op}", f"--dtype={dtype_name(dtype)}", *set_flags(options)]
        flags = {"logits": "inputs", "upstream": "upstream"}
        for name, values in {"logits": numbers, "upstream": upstream, **given}.items():
            if values is not None:
                as_file(name, to_numpy(name, values), folder)
                arguments.append(f"--{flags.get(name, 'targets')}={name}")
        complaint = run(arguments, output, folder=folder)
        if complaint:
            raise RuntimeError(complaint)
        output.seek(0)
        format, second_name, value_shape = output.readline().decode().split()
        table = np.frombuffer(output.read()).astype(_NUMPY_TYPES[format])

    if set(given) - {"second", second_name}:
        raise UsageError(f"{op} takes {second_name}, not {next(iter(given))}")
    *rows, classes = numbers.shape
    table = table.reshape(math.prod(rows), -1)
    value = table[:, :-classes].reshape(numbers.shape if value_shape == "per_class" else rows)
    if (options or {}).get("reduction") not in (None, "none"):
        value = value.ravel()[:1].reshape(())
    return Exact(value.copy(), table[:, -classes:].reshape(numbers.shape).copy())
