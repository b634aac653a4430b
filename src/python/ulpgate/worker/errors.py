"""What can stand in the way of a check, and how a user's exception is shown."""

import importlib.util
import sys
import traceback
from pathlib import Path

_OWN_CODE = (str(Path(__file__).parent), "<frozen importlib")


class RefusedError(Exception):
    """The user's to mend: exit status 2."""


class NoGradientError(RefusedError):
    """The value came, and no gradient."""


class UnavailableError(Exception):
    """It cannot run on this machine: exit status 3."""


class DeviceFaultError(Exception):
    """What the emulation of CUDA found in a call. `kind` is a misuse of memory, "crash" or "unsupported"."""

    def __init__(self, message: str, kind: str, cause: str) -> None:
        super().__init__(message)
        self.kind, self.cause = kind, cause


def require(package: str) -> None:
    if importlib.util.find_spec(package) is None:
        raise UnavailableError(f"{package} is not installed for {sys.executable}")


def shown(error: BaseException, frames: int = 8) -> str:
    """The exception with its first few frames outside the worker, which are the user's own."""
    if isinstance(error, RefusedError | UnavailableError):
        return str(error)
    stack = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(_OWN_CODE)]
    lines = traceback.format_list(stack[:frames]) + traceback.format_exception_only(error)
    return "".join(lines).rstrip()[:4000]
