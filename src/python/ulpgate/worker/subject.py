"""The code under test: a function for each op, and the framework that calls them."""

import importlib
import json
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from .detection import framework_of
from .errors import RefusedError, UnavailableError, require, shown
from .frameworks import Framework, framework_named
from .keywords import Keywords, parameters_of
from .load_request import LoadRequest, Op
from .loading import load
from .vendors import FORMATS, VENDORS, Vendor


@dataclass(frozen=True)
class Subject:
    framework: Framework
    functions: dict[str, Callable[..., Any]]
    keywords: dict[str, Keywords]
    formats: tuple[str, ...]
    version: str
    is_users: bool = True
    instruction_sets: list[str] = field(default_factory=list)
    overwriting: tuple[str, ...] = ()
    value_only: bool = False
    lse_order: list[int] = field(default_factory=list)  # that makes it [batch, heads, queries], if the trial finds one

    def learnt(self) -> str:
        """What the trial has changed here. A later worker makes none, and must call the function alike."""
        return json.dumps([self.lse_order, {op: keywords.names for op, keywords in self.keywords.items()}])

    def recall(self, learnt: str) -> None:
        self.lse_order[:], names = json.loads(learnt)
        for op, keywords in self.keywords.items():
            keywords.names = names[op]

    def replacements(self, ops: list[Op]) -> dict[str, str]:
        modules = self.framework.drop_ins
        return {
            op.name: " or ".join(f"ulpgate.{module}.{op.drop_in}" for module in modules) for op in ops if op.drop_in
        }


def open_subject(load_request: LoadRequest, function: Any = None) -> Subject:
    """Loads what the request names, unless the function is given."""
    device = load_request.device or "cpu"
    if not re.fullmatch(r"cpu|cuda(:\d+)?", device):
        raise RefusedError(f"the device must be cpu, cuda or cuda:N, not '{device}'")
    if function is None and (vendor := VENDORS.get(load_request.target)):
        return _open_vendor(vendor, load_request)

    if load_request.emulation:
        return _open_emulated(load_request)
    function, home = load(load_request.target) if function is None else (function, None)
    return _open_function(function, home, load_request, partial(_framework_for, device, load_request))


def _open_emulated(load_request: LoadRequest) -> Subject:
    require("torch")
    from .emulation import Emulation
    from .frameworks.emulated_torch import Adapter

    emulation = Emulation(Path(load_request.emulation))
    try:
        function, home = load(load_request.target)
        return _open_function(function, home, replace(load_request, framework="torch"), lambda *_: Adapter(emulation))
    finally:
        emulation.require_builds()


def _open_function(
    function: Any, home: ModuleType | None, load_request: LoadRequest, framework_for: Callable[[str, Op], Framework]
) -> Subject:
    if not callable(function):
        raise RefusedError(f"it is a {type(function).__name__}, not a function")
    if len(load_request.ops) != 1:
        names = load_request.ops or [op.name for op in load_request.all_ops()]
        raise RefusedError(f"say which one op it computes, with {load_request.option('op', *names)}")
    name = load_request.framework or framework_of(function, home)
    if name is None:
        choices = load_request.option("framework", "torch", "jax", "numpy", "tensorflow")
        raise RefusedError(f"its annotations and imports do not tell its framework. Add {choices}.")
    op = load_request.op(load_request.ops[0])
    framework = framework_for(name, op)
    try:
        # KernelBench's files say what their classes are made with.
        if isinstance(function, type) and hasattr(function, "state_dict") and hasattr(home, "get_init_inputs"):
            function = function(*home.get_init_inputs())  # type: ignore[union-attr]
        function = framework.prepare(function)
    except Exception as error:
        raise RefusedError(f"it is a class that needs arguments, so name an instance:\n{shown(error)}") from error
    keywords = Keywords(function, op, load_request)
    _require_arguments(function, keywords, load_request)
    return Subject(framework, {op.name: function}, {op.name: keywords}, FORMATS, framework.version)


def _framework_for(device: str, load_request: LoadRequest, name: str, op: Op) -> Framework:
    if load_request.parts == 1:
        return framework_named(name, device)
    if (name, device) != ("torch", "cpu"):
        raise RefusedError("only PyTorch functions on the CPU can be split over ranks")
    require(name)
    from .frameworks.ranks import Ranks

    return Ranks(load_request.parts, load_request.axes["before"], op.per_class)


def _open_vendor(vendor: Vendor, load_request: LoadRequest) -> Subject:
    version = vendor.version()
    vendor.instruction_sets.choose(load_request.isa)
    try:
        if "triton" in vendor.packages:
            framework = _framework_for_triton(load_request.device)
        else:
            framework = framework_named(vendor.framework, load_request.device or "cpu")
        functions = vendor.functions()
    except ImportError as error:
        raise UnavailableError(f"it cannot be imported: {error}") from error
    choices = vendor.instruction_sets.on_this_machine() if framework.device == "cpu" else []
    keywords = {op: Keywords(function, load_request.op(op), load_request) for op, function in functions.items()}
    if load_request.axes != {"before": 1, "after": 0, "order": [0, 1, 2, 3]}:
        functions = {op: f for op, f in functions.items() if not load_request.op(op).on_matrices}
        if not vendor.axis_keyword or any(load_request.op(op).on_matrices for op in load_request.ops):
            raise RefusedError("it is called on [rows, classes] alone. For other axes, name a function of your own.")
        functions = {
            op: partial(f, **{vendor.axis_keyword: load_request.axes["before"]}) for op, f in functions.items()
        }
    return Subject(
        framework, functions, keywords, vendor.formats, version, False, choices, vendor.overwriting, vendor.value_only
    )


def _framework_for_triton(device: str) -> Framework:
    """Triton's kernels go to a GPU if there is one, and else to its interpreter."""
    import torch

    device = device or ("cuda" if torch.cuda.is_available() else "cpu")
    os.environ["TRITON_INTERPRET"] = str(int(device == "cpu"))
    importlib.import_module("triton")
    return framework_named("torch", device)


def _require_arguments(function: Callable[..., Any], keywords: Keywords, load_request: LoadRequest) -> None:
    parameters = parameters_of(function)
    if parameters is None:
        return  # its first call will tell

    def takes(count: int) -> bool:
        try:
            parameters.bind(*range(count), **keywords.required)
        except TypeError:
            return False
        return True

    op = load_request.op(load_request.ops[0])
    if takes(len(op.inputs)):
        return
    fitting = [other.name for other in load_request.all_ops() if takes(len(other.inputs))]
    advice = (
        f"Is it {load_request.option('op', *fitting)}?" if fitting else "Wrap it in a function that supplies the rest."
    )
    passed = ", ".join(op.inputs)
    raise RefusedError(
        f"{op.name} is called with ({passed}), but it takes ({', '.join(parameters.parameters)}). {advice}"
    )
