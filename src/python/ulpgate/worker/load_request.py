"""What the program asks a worker to load, and what it says of the ops and their options."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Op:
    name: str
    inputs: list[str]  # that a function takes by position
    on_matrices: bool
    second: str  # "", "target", "labels" or "teacher"
    per_class: bool
    options: list[str]
    drop_in: str


@dataclass(frozen=True)
class Option:
    name: str
    type: str  # "number", "integer", "flag", "word", "tensor" or "operand"
    neutral: float | None
    lowest: float
    highest: float
    choices: list[str]
    off: float | None
    none_is_off: bool
    mild: float

    def value(self, number: float | None) -> Any:
        """As a function is passed it."""
        if number is None or self.type in ("number", "tensor"):
            return number
        if self.type == "word":
            return self.choices[int(number)]
        return bool(number) if self.type == "flag" else int(number)

    def is_off(self, default: Any) -> bool:
        if default is None:
            return self.none_is_off
        return isinstance(default, int | float | str) and default in (self.value(self.off), self.neutral)

    def is_valid(self, default: Any) -> bool:
        if self.type == "operand":
            return False
        if self.type in ("word", "tensor"):
            return isinstance(default, str) and default != "" and default in self.choices
        return (
            isinstance(default, int | float if self.type == "number" else int)
            and self.lowest <= default <= self.highest
        )


@dataclass(frozen=True)
class LoadRequest:
    target: str
    ops: list[str]
    dtypes: list[str]
    framework: str
    reduction: str
    device: str
    isa: str
    emulation: str  # its folder, under --emulate
    axes: dict[str, Any]  # how many axes of rows lie before the classes, and after; and the order of attention's
    classes: int  # the only width that it takes, or 0
    likely_classes: int
    limit: dict[str, int]  # the most rows and classes that it is meant for, or 0
    value_only: bool
    listing: bool
    in_process: bool
    teacher_dtype: str  # of labels or a teacher, if not that of the logits
    parts: int  # the ranks that the classes are split over
    depth: int  # the only one that an op on matrices takes, or 0
    equal_lengths: bool
    operands: dict[str, str]  # the options that are tensors, if they are declared
    learnt: str  # by the trial, if an earlier worker has made it
    known_ops: list[dict[str, Any]]
    known_options: list[dict[str, Any]]

    def shape(self, rows: int, classes: int | None) -> tuple[int, ...]:
        """That of a tensor with the declared axes. All but one of the axes of rows have length 2."""
        shape = [2] * (self.axes["before"] + self.axes["after"] - 1) + [rows]
        return (*shape[: self.axes["before"]], *([classes] if classes else []), *shape[self.axes["before"] :])

    def op(self, name: str) -> Op:
        return next(op for op in self.all_ops() if op.name == name)

    def all_ops(self) -> list[Op]:
        return [Op(**fields) for fields in self.known_ops]

    def options_of(self, op: Op) -> dict[str, Option]:
        return {fields["name"]: Option(**fields) for fields in self.known_options if fields["name"] in op.options}

    def second_format(self, op: Op, format: str) -> str:
        return (self.teacher_dtype if op.second in ("labels", "teacher") else "") or format

    def switch(self, name: str) -> str:
        """An option that takes no value, as the user would type it."""
        return f"{name.replace('-', '_')}=True" if self.in_process else f"--{name}"

    def option(self, name: str, *values: str) -> str:
        """An option with its likely values, as the user would type it."""
        spelt = [f'{name}="{value}"' if self.in_process else f"--{name} {value}" for value in values]
        return " or ".join(filter(None, [", ".join(spelt[:-1]), spelt[-1]]))


def signature(op: str, dtype: str, **details: Any) -> dict[str, Any]:
    return {"op": op, "dtype": dtype, "value_dtype": dtype, "gradient_dtype": dtype, "reduction": "none", **details}
