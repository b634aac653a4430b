"""Learns from a few mild calls which formats a function takes and what it returns."""

from typing import Any

import numpy as np

from .._errors import Unsupported
from .errors import RefusedError, UnavailableError, shown
from .opening import Op, Opening, signature
from .subject import Subject
from .tensor import Tensor

# A kernel may insist on aligned widths or whole blocks of rows. No shape is square, so a transposed result shows.
_SHAPES = ((3, 5), (8, 128), (64, 4096))
_AS_WIDE = {
    "fp64": {"fp64"},
    "fp32": {"fp64", "fp32"},
    "bf16": {"fp64", "fp32", "bf16"},
    "fp16": {"fp64", "fp32", "fp16"},
}


def try_out(subject: Subject, opening: Opening, pairs: list[tuple[str, str]]) -> dict[str, Any]:
    """The signatures of the ops and formats that work, and remarks on those that do not."""
    signatures, remarks, failures = [], [], []
    for name, format in pairs:
        try:
            signatures.append(_signature(subject, opening, opening.op(name), format))
        except UnavailableError as error:
            remarks.append(f"{name} {format}: {error}")
        except (Exception, SystemExit) as error:
            remarks.append(f"{name} {format}: it fails on ordinary logits: {shown(error, frames=0)}")
            failures.append((name, format, error))
    if failures and not signatures and subject.is_users:
        name, format, cause = min(failures, key=lambda failure: failure[1] != "fp32")
        if isinstance(cause, RefusedError):
            raise cause
        advice = _other_second_argument(subject, opening, opening.op(name), format)
        raise RefusedError(f"it fails on ordinary {format} logits:\n{shown(cause)}{advice}")
    return {"signatures": signatures, "remarks": remarks}


def _mild_inputs(second: str, format: str, rows: int, classes: int) -> list[Tensor]:
    places = np.arange(rows * classes).reshape(rows, classes)
    targets = np.arange(rows) * 3 % classes
    seconds = {
        "target": lambda: Tensor.holding(targets, "int64"),
        "labels": lambda: Tensor.holding(
            (np.arange(classes) == targets[:, None]) / 2 + (places % classes == 1) / 2, format
        ),
        "teacher": lambda: Tensor.holding((places * 5 % 13 - 6) / 4, format),
    }
    return [Tensor.holding((places * 7 % 11 - 4) / 4, format), *([seconds[second]()] if second else [])]


def _first_result(subject: Subject, op: Op, format: str) -> tuple[list[Tensor], Tensor, Tensor | None]:
    """The inputs after the first call that returns, with its outputs. Raises what the first call raised."""
    errors: list[Exception] = []
    for shape in _SHAPES:
        inputs = _mild_inputs(op.second, format, *shape)
        try:
            return inputs, *subject.framework.call(subject.functions[op.name], inputs, None)
        except Exception as error:
            errors.append(error)
    if all(isinstance(error, Unsupported) for error in errors):
        raise UnavailableError(f"it declines every shape that was tried: {errors[0]}")
    raise next(error for error in errors if not isinstance(error, Unsupported))


def _signature(subject: Subject, opening: Opening, op: Op, format: str) -> dict[str, Any]:
    subject.framework.require_format(format)
    inputs, value, gradient = _first_result(subject, op, format)
    rows, classes = inputs[0].bits.shape
    reduction = _reduction(opening, op, value.bits.shape, rows, classes)
    if value.format not in _AS_WIDE[format]:
        raise UnavailableError(f"it returns {value.format}, which cannot hold {format}'s numbers")
    before = _mild_inputs(op.second, format, rows, classes)
    return signature(
        op.name,
        format,
        value_dtype=value.format,
        gradient_dtype=gradient.format if gradient else "",
        reduction=reduction,
        compiles_each_shape=subject.framework.compiles_each_shape,
        overwrites_inputs=any(a.bits.tobytes() != b.bits.tobytes() for a, b in zip(inputs, before, strict=True)),
    )


def _reduction(opening: Opening, op: Op, shape: tuple[int, ...], rows: int, classes: int) -> str:
    per_class, per_row, scalar = shape == (rows, classes), shape in ((rows,), (rows, 1)), shape in ((), (1,), (1, 1))
    returns = f"for logits of shape {(rows, classes)} it returns shape {shape}"
    if not (per_class if op.per_class else per_row or scalar):
        fitting = [
            other.name
            for other in opening.all_ops()
            if other.second == op.second and (per_class if other.per_class else per_row or scalar)
        ]
        needs = "the logits' shape" if op.per_class else "one number a row, or one in all"
        advice = " Does it lack the sum over the classes?" if per_class else ""
        raise RefusedError(
            f"{returns}, and {op.name} has {needs}."
            + (f" Is it {opening.option('op', *fitting)}?" if fitting else advice)
        )
    reduction = opening.reduction or ("mean" if scalar else "none")
    if (reduction == "none") == scalar:
        raise RefusedError(f"{returns}, which does not fit {opening.option('reduction', reduction)}")
    return reduction


def _other_second_argument(subject: Subject, opening: Opening, op: Op, format: str) -> str:
    """Advice for a function that runs once its arguments, or class indices and rows, are exchanged."""

    def runs(inputs: list[Tensor]) -> bool:
        try:
            subject.framework.call(subject.functions[op.name], inputs, None)
        except (Exception, SystemExit):
            return False
        return True

    others = [
        other for other in opening.all_ops() if other.second and (other.second == "target") != (op.second == "target")
    ]
    if not op.second:
        return ""
    if not runs(_mild_inputs(others[0].second, format, *_SHAPES[0])):
        return f"\nIt is called as function(logits, {op.second}), in that order."
    second = "a row of numbers" if op.second == "target" else "a class index"
    return f"\nIt runs with {second} as its second argument. Is it {opening.option('op', *(x.name for x in others))}?"
