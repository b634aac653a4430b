"""Tells which framework a function is written for, where that is certain."""

import contextlib
import dis
import functools
import inspect
from collections.abc import Iterable, Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

_FRAMEWORK_OF_PACKAGE = {
    "jax": "jax",
    "jaxlib": "jax",
    "numpy": "numpy",
    "optax": "jax",
    "scipy": "numpy",
    "tensorflow": "tensorflow",
    "torch": "torch",
}


def framework_of(function: Any, home: ModuleType | None) -> str | None:
    """Goes by the surest sign that there is. `home` is the module that the function was found in."""
    while isinstance(function, functools.partial):
        function = function.func
    body = _body(function)
    namespace = {**(vars(home) if home else {}), **(body.__globals__ if body else {})}
    declared = _frameworks(_homes(getattr(function, "__self__", function))) or _frameworks(_annotated(body))
    used = _frameworks(_used(body, set()))
    imported = _frameworks(name for value in namespace.values() for name in _homes(value))
    # Tensor methods and np.inf look like NumPy code.
    found = declared or (used | imported if used == {"numpy"} else used) or imported
    return found.pop() if len(found) == 1 else None


def _frameworks(modules: Iterable[str]) -> set[str]:
    packages = {name.removeprefix("ulpgate.").partition(".")[0] for name in modules}
    found = {framework for package, framework in _FRAMEWORK_OF_PACKAGE.items() if package in packages}
    return found - {"numpy"} or found  # code for any framework uses NumPy on the side


def _body(function: Any) -> FunctionType | None:
    """The Python code behind a decorated function, a method or a callable object."""
    for candidate in (function, getattr(function, "__func__", None), type(function).__call__):
        if isinstance(inner := inspect.unwrap(candidate), FunctionType):  # type: ignore[arg-type]
            return inner
    return None


def _homes(value: Any) -> list[str]:
    """The modules that define a value, its class and that class's bases."""
    if isinstance(value, ModuleType):
        return [value.__name__]
    classes = (value if isinstance(value, type) else type(value)).__mro__
    return [str(getattr(owner, "__module__", "")) for owner in (*classes, *[value] * inspect.isroutine(value))]


def _annotated(body: FunctionType | None) -> Iterator[str]:
    for annotation in body.__annotations__.values() if body else ():
        if body and isinstance(annotation, str):
            yield from _homes(body.__globals__.get(annotation.partition("[")[0].partition(".")[0]))
        else:
            yield from _homes(getattr(annotation, "__origin__", annotation))


def _instructions(code: CodeType) -> Iterable[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _used(body: FunctionType | None, seen: set[FunctionType]) -> Iterator[str]:
    """The modules of all that the code imports or refers to, through the helpers in its own module."""
    if body is None or body in seen:
        return
    seen.add(body)
    values = []
    for cell in body.__closure__ or ():
        with contextlib.suppress(ValueError):  # it was never assigned
            values.append(cell.cell_contents)
    for instruction in _instructions(body.__code__):
        if instruction.opname == "IMPORT_NAME":
            yield instruction.argval
        elif instruction.opname == "LOAD_GLOBAL":
            values.append(body.__globals__.get(instruction.argval))
    for value in values:
        yield from _homes(value)
        if isinstance(value, FunctionType) and value.__globals__ is body.__globals__:
            yield from _used(value, seen)
