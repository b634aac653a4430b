"""Stands in for load_inline and load of torch.utils.cpp_extension."""

import difflib
import importlib.machinery
import importlib.util
import inspect
import linecache
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from torch.utils import cpp_extension

from ..errors import RefusedError, UnavailableError

_BAD_INPUT = 2
# Those that PyTorch gives nvcc.
_MACROS = [
    f"-D__CUDA_NO_{x}__" for x in ("HALF_OPERATORS", "HALF_CONVERSIONS", "BFLOAT16_CONVERSIONS", "HALF2_OPERATORS")
]


class Extensions:
    def __init__(self, compiler: Path) -> None:
        self._compiler = compiler
        self.failure: Exception | None = None

    def install(self) -> None:
        for name, load in (("load_inline", self._load_inline), ("load", self._load)):
            setattr(cpp_extension, name, _with_arguments_of(getattr(cpp_extension, name), load))

    def build(self, sources: Sequence[Path], flags: Sequence[str], text_folder: str | None = None) -> Path:
        home = Path(torch.__file__).parent
        includes = (home / "include", home / "include/torch/csrc/api/include", sysconfig.get_path("include"))
        own_flags = [
            *(f"-isystem{x}" for x in includes),
            *_MACROS,
            "-DTORCH_API_INCLUDE_EXTENSION_H",
            f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}",
            f"-L{home / 'lib'}",
            *("-lc10", "-ltorch_cpu", "-ltorch", "-ltorch_python"),
        ]
        command: list[str | Path] = [self._compiler, "--torch", *sources, "--", *own_flags, *flags]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", cwd=text_folder)
        if done.returncode == 0:
            return Path(done.stdout.removesuffix("\n"))
        error = RefusedError if done.returncode == _BAD_INPUT else UnavailableError
        self.failure = error((done.stdout + done.stderr).strip())
        raise self.failure

    def _load_inline(self, given: dict[str, Any]) -> Any:
        cpp, cuda = (_listed(given.get(x)) for x in ("cpp_sources", "cuda_sources"))
        caller = _callers_file()
        cpp, cuda = ([_with_lines_of(caller, text) for text in texts] for texts in (cpp, cuda))
        if not given.get("no_implicit_headers"):
            cpp.insert(0, "#include <torch/extension.h>")
            cuda[:0] = ["#include <torch/types.h>"] if cuda else []
        if functions := _listed(given.get("functions")):
            guarded = "torch::wrap_pybind_function({})" if given.get("with_pytorch_error_handling", True) else "{}"
            bindings = "".join(f'm.def("{name}", {guarded.format(name)});' for name in functions)
            cpp.append(f"PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {{ {bindings} }}")
        with tempfile.TemporaryDirectory() as folder:
            # The CUDA file comes first, so that the linker keeps its watched copy of any inline function.
            files = {Path(name): "\n".join(texts) for name, texts in (("cuda.cu", cuda), ("main.cpp", cpp)) if texts}
            for name, text in files.items():
                (folder / name).write_text(text, encoding="utf-8")
            return self._imported(given, list(files), folder)

    def _load(self, given: dict[str, Any]) -> Any:
        sources = sorted((Path(x).resolve() for x in _listed(given["sources"])), key=lambda x: x.suffix != ".cu")
        return self._imported(given, sources, None)

    def _imported(self, given: dict[str, Any], sources: list[Path], text_folder: str | None) -> Any:
        name = given["name"]
        flags = [
            f"-DTORCH_EXTENSION_NAME={name}",
            *(f"-I{Path(x).resolve()}" for x in _listed(given.get("extra_include_paths"))),
            *(x for key in ("extra_cflags", "extra_cuda_cflags", "extra_ldflags") for x in _listed(given.get(key))),
        ]
        library = str(self.build(sources, flags, text_folder))
        if not given.get("is_python_module", True):
            torch.ops.load_library(library)  # type: ignore[no-untyped-call]
            return library
        loader = importlib.machinery.ExtensionFileLoader(name, library)
        module = importlib.util.module_from_spec(importlib.machinery.ModuleSpec(name, loader, origin=library))
        loader.exec_module(module)
        return module


def _with_arguments_of(original: Callable[..., Any], load: Callable[[dict[str, Any]], Any]) -> Callable[..., Any]:
    signature = inspect.signature(original)
    return lambda *args, **keywords: load(signature.bind(*args, **keywords).arguments)


def _listed(items: Any) -> list[str]:
    return [str(items)] if isinstance(items, str | Path) else [str(x) for x in items or ()]


def _callers_file() -> str:
    frame = sys._getframe()
    while frame.f_back and frame.f_code.co_filename == __file__:
        frame = frame.f_back
    return frame.f_code.co_filename


def _with_lines_of(file: str, text: str) -> str:
    """Numbers the lines of a string as they stand in the Python file, for errors and findings to point there."""
    lines = text.splitlines()
    of_string, of_file = ([x.strip() for x in some] for some in (lines, linecache.getlines(file)))
    matches = difflib.SequenceMatcher(None, of_string, of_file, autojunk=False).get_matching_blocks()
    # A lone brace or an empty line matches anywhere.
    starts = {x.a: x.b + 1 for x in matches if len("".join(lines[x.a : x.a + x.size]).replace(" ", "")) > 8}
    name = file.replace("\\", "\\\\").replace('"', '\\"')

    def numbered() -> Iterator[str]:
        for k, line in enumerate(lines):
            if k in starts and not (k and lines[k - 1].endswith("\\")):
                yield f'#line {starts[k]} "{name}"'
            yield line

    return "\n".join(numbered())
