"""Learns from a few mild calls which formats and options a function takes, and what it returns."""

import math
from typing import Any

import numpy as np

from .._errors import Unsupported
from .errors import RefusedError, UnavailableError, shown
from .frameworks import Call
from .keywords import REDUCTIONS
from .opening import Op, Opening, signature
from .subject import Subject
from .tensor import Tensor

# A kernel may insist on aligned widths or whole blocks of rows. No shape is square, so a transposed result shows.
_SHAPES = ((3, 5), (8, 128), (64, 4096))
_MILD_OPTIONS = {
    "ignore_index": -1,
    "label_smoothing": 0.1,
    "temperature": 2.0,
    "temperature_squared": True,
    "softcap": 30.0,
    "z_loss": 1e-4,
    "beta": 0.3,
}
_AS_WIDE = {
    "fp64": {"fp64"},
    "fp32": {"fp64", "fp32"},
    "bf16": {"fp64", "fp32", "bf16"},
    "fp16": {"fp64", "fp32", "fp16"},
}


def try_out(subject: Subject, opening: Opening, pairs: list[tuple[str, str]]) -> dict[str, Any]:
    """The signatures of the ops and formats that work, and remarks on those that do not."""
    signatures, remarks, failures = [], [], []
    known: dict[str, Any] = {}
    for name, format in pairs:
        try:
            signatures.append(_signature(subject, opening, opening.op(name), format, known))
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


def _mild_inputs(opening: Opening, second: str, format: str, rows: int, classes: int) -> list[Tensor]:
    places = np.arange(math.prod(opening.shape(rows, classes))).reshape(*opening.shape(rows, None), classes)
    targets = places[..., 0] // classes * 3 % classes

    def laid_out(numbers: Any) -> Tensor:
        return Tensor.holding(np.ascontiguousarray(np.moveaxis(numbers, -1, opening.axes["before"])), format)

    seconds = {
        "target": lambda: Tensor.holding(targets, "int64"),
        "labels": lambda: laid_out(
            (np.arange(classes) == targets[..., None]) / 2 + (places % classes == 1 % classes) / 2
        ),
        "teacher": lambda: laid_out((places * 5 % 13 - 6) / 4),
    }
    return [laid_out((places * 7 % 11 - 4) / 4), *([seconds[second]()] if second else [])]


def _shapes(opening: Opening) -> list[tuple[int, int]]:
    if opening.classes:
        return [(rows + (rows == opening.classes), opening.classes) for rows, _ in _SHAPES[:2]]
    return [*_SHAPES, *[(3 + (opening.likely_classes == 3), opening.likely_classes)] * (opening.likely_classes > 0)]


class _MildCalls:
    """Calls on the first shape that the function takes."""

    def __init__(self, subject: Subject, opening: Opening, op: Op, format: str) -> None:
        """Raises what the first call raised, if none returns."""
        self._subject, self._opening, self._op, self._format = subject, opening, op, format
        errors: list[Exception] = []
        for self.rows, self.classes in _shapes(opening):
            try:
                self.inputs, self.value, self.gradient = self._call({})
                return
            except Exception as error:
                errors.append(error)
        if all(isinstance(error, Unsupported) for error in errors):
            raise UnavailableError(f"it declines every shape that was tried: {errors[0]}")
        raise next(error for error in errors if not isinstance(error, Unsupported))

    def fresh_inputs(self) -> list[Tensor]:
        return _mild_inputs(self._opening, self._op.second, self._format, self.rows, self.classes)

    def takes(self, name: str, setting: Any = None) -> bool:
        """A parameter of that name may mean something else, and then fails or changes the result's form."""
        if name != "reduction":
            setting = Tensor.holding(np.ones(self.classes), self._format) if name == "weight" else _MILD_OPTIONS[name]
        try:
            _, value, _ = self._call({name: setting})
        except (Exception, SystemExit):
            return False
        rows = math.prod(self._opening.shape(self.rows, None))
        size = self.value.bits.size if name != "reduction" else rows if setting == "none" else 1
        return (value.format, value.bits.size) == (self.value.format, size)

    def _call(self, options: dict[str, Any]) -> tuple[list[Tensor], Tensor, Tensor | None]:
        inputs, name = self.fresh_inputs(), self._op.name
        options = {**self._subject.keywords[name].required, **options}
        return inputs, *self._subject.framework.call(Call(self._subject.functions[name], inputs, None, options))


def _options(subject: Subject, op: Op, calls: _MildCalls) -> dict[str, Any]:
    keywords = subject.keywords[op.name]
    # A vendor's are known to be right, and each call of a compiled function takes seconds.
    trusted = not subject.is_users or subject.framework.is_compiled(subject.functions[op.name])
    usual = [name for name in REDUCTIONS if name != "batchmean" or op.second == "teacher"]
    reductions = [
        x
        for x in REDUCTIONS
        if "reduction" in keywords.names and (x in usual if trusted else calls.takes("reduction", x))
    ]
    names = [x for x in keywords.names if (reductions if x == "reduction" else trusted or calls.takes(x))]
    defaults = {name: value for name, value in keywords.defaults.items() if name != "reduction"}
    keywords.names = names
    return {"options": defaults, "accepts": names, "varied": names, "reductions": reductions}


def _signature(subject: Subject, opening: Opening, op: Op, format: str, known: dict[str, Any]) -> dict[str, Any]:
    """`known` keeps what was found of each op's options, for its other formats."""
    subject.framework.require_format(format)
    calls = _MildCalls(subject, opening, op, format)
    if calls.value.format not in _AS_WIDE[format]:
        raise UnavailableError(f"it returns {calls.value.format}, which cannot hold {format}'s numbers")
    if op.name not in known:
        known[op.name] = _options(subject, op, calls)
    # One that it accepts is passed, whatever the default. A vendor's is the program's to refuse.
    asked = "" if "reduction" in known[op.name]["accepts"] or not subject.is_users else opening.reduction
    default = subject.keywords[op.name].defaults.get("reduction", "mean")
    changed = (a.bits.tobytes() != b.bits.tobytes() for a, b in zip(calls.inputs, calls.fresh_inputs(), strict=True))
    return signature(
        op.name,
        format,
        value_dtype=calls.value.format,
        gradient_dtype=calls.gradient.format if calls.gradient else None,
        reduction=_reduction(opening, op, calls, asked, default),
        layouts=[x for x in subject.framework.layouts if calls.gradient or x != "backward_twice"],
        compiles_each_shape=subject.framework.compiles_each_shape,
        overwrites_inputs=any(changed),
        **known[op.name],
    )


def _reduction(opening: Opening, op: Op, calls: _MildCalls, asked: str, of_one_number: str) -> str:
    shape, matrix, rows = (
        calls.value.bits.shape,
        opening.shape(calls.rows, calls.classes),
        opening.shape(calls.rows, None),
    )
    per_row = shape in (rows, opening.shape(calls.rows, 1), (math.prod(rows),))
    per_class, scalar = shape == matrix, math.prod(shape) == 1
    returns = f"for logits of shape {matrix} it returns shape {shape}"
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
    reduction = asked or (of_one_number if scalar else "none")
    if (reduction == "none") == scalar:
        raise RefusedError(f"{returns}, which does not fit {opening.option('reduction', reduction)}")
    return reduction


def _other_second_argument(subject: Subject, opening: Opening, op: Op, format: str) -> str:
    """Advice for a function that runs once its arguments, or class indices and rows, are exchanged."""

    def runs(inputs: list[Tensor]) -> bool:
        try:
            subject.framework.call(Call(subject.functions[op.name], inputs))
        except (Exception, SystemExit):
            return False
        return True

    others = [
        other for other in opening.all_ops() if other.second and (other.second == "target") != (op.second == "target")
    ]
    if not op.second:
        return ""
    if not runs(_mild_inputs(opening, others[0].second, format, *_SHAPES[0])):
        return (
            f"\nIt is called as function(logits, {op.second}), in that order. "
            "Other axes than [rows, classes] need --axes, and one fixed width --classes."
        )
    second = "a row of numbers" if op.second == "target" else "a class index"
    return f"\nIt runs with {second} as its second argument. Is it {opening.option('op', *(x.name for x in others))}?"
