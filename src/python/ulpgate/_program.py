"""Finds and runs the program."""

import contextlib
import ctypes
import os
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import IO, Any, NoReturn

from ._errors import UsageError
from ._openmp import passive_waiting
from .worker.channel import Channel
from .worker.server import serve

_BAD_INPUT = 2
_MFD_CLOEXEC = 1


def prefix() -> Path:
    """Where bin/ and include/ are: in a wheel, in a checkout, or after `cmake --install`."""
    package = Path(__file__).resolve().parent
    for folder in (package / "_native", package / "../../../build", package / "../../../.."):
        if (folder / "bin" / "ulpgate").is_file():
            return folder.resolve()
    raise FileNotFoundError(f"the ulpgate program is missing beside {package}. In a checkout, run ./dev build.")


def _environment() -> dict[str, str]:
    return {"ULPGATE_PYTHON": sys.executable, **os.environ}


def _shared_memory() -> int:
    """A Python that was built for an old glibc, as conda's are, has no os.memfd_create."""
    memory: int = ctypes.CDLL(None, use_errno=True).memfd_create(b"ulpgate", _MFD_CLOEXEC)
    if memory < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return memory


def get_include() -> str:
    """The folder to put on a compiler's include path for ulpgate/plugin.hpp and ulpgate/fixed.hpp."""
    return str(prefix() / "include")


def main() -> NoReturn:
    """The console script: becomes the program."""
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    program = str(prefix() / "bin" / "ulpgate")
    os.execve(program, [program, *sys.argv[1:]], _environment())


def run(arguments: list[str], output: IO[bytes], function: Any = None, folder: str | None = None) -> str:
    """Runs the program to its end, as its worker if there is a function. Returns what it wrote to standard error."""
    with contextlib.ExitStack() as stack:
        errors = stack.enter_context(tempfile.TemporaryFile())
        ours, theirs = map(stack.enter_context, socket.socketpair())
        memory = _shared_memory()
        stack.callback(os.close, memory)
        shared = () if function is None else (theirs.fileno(), memory)
        command = [str(prefix() / "bin" / "ulpgate"), *arguments, *(["--attach", *map(str, shared)] if shared else [])]
        process = stack.enter_context(
            subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
                pass_fds=shared,
                cwd=folder,
                env=_environment(),
            )
        )
        stack.callback(process.kill)
        theirs.close()
        if function is not None:
            # A function that prints would do so thousands of times.
            with open(os.devnull, "w") as nowhere, contextlib.redirect_stdout(nowhere), passive_waiting():
                serve(Channel(ours), memory, function)
        status = process.wait()
        errors.seek(0)
        message = errors.read().decode(errors="replace").removeprefix("ulpgate: ").rstrip()
    if status == _BAD_INPUT:
        raise UsageError(message)
    if status < 0:
        raise RuntimeError(f"the ulpgate program was killed by signal {-status}. {message}")
    return message
