"""Finds the function that file.py:function or package.module:function names."""

import difflib
import importlib
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from .errors import RefusedError, shown


def load(target: str) -> tuple[Any, ModuleType]:
    """Returns the function and the module that it was found in."""
    place, _, name = target.rpartition(":")
    if not place or not name:
        raise RefusedError("name a function as file.py:function or package.module:function")
    is_file = place.endswith(".py") or "/" in place
    if is_file and not Path(place).is_file():
        raise RefusedError(f"{place}: no such file")
    sys.path.insert(0, str(Path.cwd()))
    try:
        module = _run_file(Path(place).resolve()) if is_file else importlib.import_module(place)
    except (Exception, SystemExit) as error:
        interpreter = f"\nThe interpreter is {sys.executable}." if isinstance(error, ModuleNotFoundError) else ""
        raise RefusedError(f"it cannot be imported:\n{shown(error)}{interpreter}") from error

    found: Any = module
    for part in name.split("."):
        if not hasattr(found, part):
            nearest = "".join(f" Did you mean '{x}'?" for x in difflib.get_close_matches(part, dir(found), n=1))
            raise RefusedError(f"there is no '{part}' in {place if found is module else name}.{nearest}")
        found = getattr(found, part)
    return found, module


def _run_file(path: Path) -> ModuleType:
    """Runs the source itself: cached bytecode can be stale just after an edit."""
    root = path.parent
    while (root / "__init__.py").is_file() and root != root.parent:
        root = root.parent
    package = path.parent.relative_to(root).parts
    sys.path.insert(0, str(root))
    module = ModuleType(".".join((*package, path.stem)))
    module.__file__ = str(path)
    module.__package__ = ".".join(package)
    sys.modules.setdefault(module.__name__, module)
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module
