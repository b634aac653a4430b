"""check, explain and assert_passes. Each runs the program, with this process as the worker that calls the function."""

import json
import os
import tempfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

from ._arrays import as_file, dtype_name, set_flags, to_numpy
from ._errors import UsageError
from ._naming import former_name, name_of
from ._program import run
from ._report import Report

# A function, or anything that the command line takes as an implementation.
Implementation = Callable[..., Any] | str | os.PathLike[str]


def check(
    implementation: Implementation,
    op: str | Iterable[str] | None = None,
    dtype: Any = None,
    *,
    level: Literal["strict", "textbook"] = "strict",
    allow: str | Iterable[str] = (),
    max_ulp: float | None = None,
    seed: int | None = None,
    effort: Literal["quick", "normal", "deep"] | None = None,
    inputs: Any = None,
    targets: Any = None,
    framework: str | None = None,
    reduction: str | None = None,
    device: Any = None,
    isa: str | None = None,
    emulate: bool = False,
    threads: int | None = None,
    options: Mapping[str, Any] | None = None,
    vary: str | Iterable[str] | None = None,
    axes: str | Iterable[str] | None = None,
    classes: int | None = None,
    depth: int | None = None,
    equal_lengths: bool = False,
    parts: int | None = None,
    huge: bool = False,
    shape: Any = None,
    max_rows: int | None = None,
    max_classes: int | None = None,
    max_logit: float | None = None,
    no_masks: bool = False,
    value_only: bool = False,
    overwrites_inputs: bool = False,
    compute: Any = None,
    exp_error: float | None = None,
    tanh_error: float | None = None,
    teacher_dtype: Any = None,
    derivatives: str | Iterable[str] = (),
    baseline: str | os.PathLike[str] | None = None,
    update_baseline: bool = False,
    adam_eps: float | None = None,
    html: str | os.PathLike[str] | None = None,
    junit: str | os.PathLike[str] | None = None,
    markdown: str | os.PathLike[str] | None = None,
    name: str | None = None,
    verbose: bool = False,
) -> Report:
    """Checks an implementation as `ulpgate check` does, in each of the formats `dtype`, or else in all that it takes.

    A function is called in this process, so it may be a lambda or a closure, but a hang or a segfault is not survived.
    `inputs` and `targets` are arrays or paths, and for an op on matrices `inputs` is a dict of arrays or a path.
    `options` is what --set declares. `shape` is a shape that you run, such as (4096, 128256), or a list of them.
    `name` stands for a function in reports and baselines, in place of its own.
    Raises UsageError where the program would exit with 2.
    """
    with tempfile.TemporaryDirectory() as folder:
        files = {"inputs": inputs, "targets": targets}
        paths = {name: as_file(name, values, folder) for name, values in files.items() if values is not None}
        return _report(
            "check",
            implementation,
            op=_listed(op, str),
            dtype=_listed(dtype, dtype_name),
            level=level,
            allow=_listed(allow, str),
            max_ulp=max_ulp,
            seed=seed,
            effort=effort,
            framework=framework,
            reduction=reduction,
            device=device,
            isa=isa,
            emulate=emulate or None,
            threads=threads,
            options=options,
            vary=None if vary is None else _listed(vary, str) or "none",
            axes=_listed(axes, str),
            classes=classes,
            depth=depth,
            equal_lengths=equal_lengths or None,
            parts=parts,
            huge=huge or None,
            shape=_shapes(shape),
            max_rows=max_rows,
            max_classes=max_classes,
            max_logit=max_logit,
            no_masks=no_masks or None,
            verbose=verbose or None,
            value_only=value_only or None,
            overwrites_inputs=overwrites_inputs or None,
            compute=_listed(compute, dtype_name),
            exp_error=exp_error,
            tanh_error=tanh_error,
            teacher_dtype=_listed(teacher_dtype, dtype_name),
            derivatives=_listed(derivatives, str),
            baseline=baseline,
            update_baseline=update_baseline or None,
            adam_eps=adam_eps,
            html=html,
            junit=junit,
            markdown=markdown,
            name=name,
            **paths,
        )


def assert_passes(
    implementation: Implementation, op: str | Iterable[str] | None = None, *args: Any, **options: Any
) -> Report:
    """Like check(), but raises AssertionError with the report unless all that was asked for was checked and passed."""
    __tracebackhide__ = True
    report = check(implementation, op, *args, **options)
    if not report.passed:
        raise AssertionError(report.text)
    return report


def explain(
    implementation: Implementation,
    op: str,
    dtype: Any = "fp32",
    *,
    logits: Any,
    target: int | None = None,
    labels: Any = None,
    teacher: Any = None,
    upstream: Any = None,
    direction: Any = None,
    level: Literal["strict", "textbook"] = "strict",
    max_ulp: float | None = None,
    framework: str | None = None,
    reduction: str | None = None,
    device: Any = None,
    isa: str | None = None,
    emulate: bool = False,
    options: Mapping[str, Any] | None = None,
    axes: str | Iterable[str] | None = None,
    classes: int | None = None,
    depth: int | None = None,
    equal_lengths: bool = False,
    parts: int | None = None,
    value_only: bool = False,
    overwrites_inputs: bool = False,
    compute: Any = None,
    exp_error: float | None = None,
    tanh_error: float | None = None,
    teacher_dtype: Any = None,
    derivatives: str | Iterable[str] = (),
) -> Report:
    """Shows one row's call beside its exact answer, as `ulpgate explain` does."""
    rows = {"logits": logits, "labels": labels, "teacher": teacher, "upstream": upstream, "direction": direction}
    return _report(
        "explain",
        implementation,
        op=op,
        dtype=dtype_name(dtype),
        target=None if target is None else to_numpy("target", target).item(),
        level=level,
        max_ulp=max_ulp,
        framework=framework,
        reduction=reduction,
        device=device,
        isa=isa,
        emulate=emulate or None,
        options=options,
        axes=_listed(axes, str),
        classes=classes,
        depth=depth,
        equal_lengths=equal_lengths or None,
        parts=parts,
        value_only=value_only or None,
        overwrites_inputs=overwrites_inputs or None,
        compute=_listed(compute, dtype_name),
        exp_error=exp_error,
        tanh_error=tanh_error,
        teacher_dtype=_listed(teacher_dtype, dtype_name),
        derivatives=_listed(derivatives, str),
        **{name: _typed_row(name, row) for name, row in rows.items() if row is not None},
    )


def _typed_row(name: str, row: Any) -> str:
    numbers = to_numpy(name, row).squeeze()
    if numbers.ndim > 1 or numbers.size > 4096:
        raise UsageError(f"{name} must be one row of at most 4,096 numbers. check() takes more, as `inputs`.")
    return ",".join(repr(float(x)) for x in numbers.ravel())


def _shapes(given: Any) -> str | None:
    if given is None or isinstance(given, str):
        return given
    shapes = list(given)
    several = all(isinstance(x, str | Iterable) for x in shapes)
    return _listed(shapes if several else [shapes], lambda x: x if isinstance(x, str) else "x".join(map(str, x)))


def _listed(names: Any, spelling: Callable[[Any], str]) -> str | None:
    if names is None:
        return None
    several = isinstance(names, Iterable) and not isinstance(names, str | type)
    return ",".join(map(spelling, names if several else [names])) or None


def _report(
    command: str,
    implementation: Implementation,
    options: Mapping[str, Any] | None,
    name: str | None = None,
    **given: Any,
) -> Report:
    if isinstance(implementation, str | os.PathLike):
        function, given["name"], name = None, name, os.fspath(implementation)
    else:
        function = implementation
        given["former_name"] = former_name(function) if given.get("baseline") and not name else None
        name = name or name_of(function)
    flags = [f"--{option.replace('_', '-')}={value}" for option, value in given.items() if value is not None]
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as text:
        stored = Path(folder) / "result.json"
        complaint = run([command, name, *flags, *set_flags(options), f"--json={stored}"], text, function)
        if not stored.exists():
            raise RuntimeError(complaint)
        text.seek(0)
        return Report._from_json(json.loads(stored.read_bytes()), text.read().decode(errors="replace").rstrip())
