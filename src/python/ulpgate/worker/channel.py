"""The worker's end of the socket: a line of JSON for each message, and empty lines that restart the time-out."""

import contextlib
import json
import socket
import sys
import threading
import time
import traceback
from collections.abc import Generator
from pathlib import Path
from types import FrameType
from typing import Any

Message = dict[str, Any]

# Parts of the paths of code that compiles, imports or emulates. None of them is on the stack while compiled code runs.
_COMPILERS = (
    "<frozen importlib",
    "jax/_src/compiler.py",
    "jax/_src/interpreters/mlir.py",
    "numba/core/compiler",
    "torch/_dynamo/convert_frame.py",
    "torch/_inductor/compile_fx.py",
    "torch/utils/cpp_extension.py",
    "ulpgate/worker/emulation/extensions.py",
    "triton/compiler/",
    "triton/runtime/build.py",
    "triton/runtime/interpreter.py",
)
_BEAT_SECONDS = 0.2
_LONGEST_COMPILATION_SECONDS = 600
_WORKER = str(Path(__file__).parent)


def _is_compiling() -> bool:
    frames = (frame for top in sys._current_frames().values() for frame, _ in traceback.walk_stack(top))
    return any(part in frame.f_code.co_filename for frame in frames for part in _COMPILERS)


def _call_under_way(thread: int) -> FrameType | None:
    """The frame that the worker's own code waits in. Each call of the function has a new one."""
    top = sys._current_frames().get(thread)
    frames = (frame for frame, _ in traceback.walk_stack(top)) if top else ()
    return next((frame for frame in frames if frame.f_code.co_filename.startswith(_WORKER)), None)


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._lock = threading.Lock()
        self._asked_at: float | None = None
        self._in_trial = False

    def messages(self) -> Generator[Message, None, None]:
        """Yields each message until the program hangs up. Each must be answered."""
        finished = threading.Event()
        heart = threading.Thread(target=self._beat, args=(threading.get_ident(), finished), daemon=True)
        heart.start()
        try:
            with self._connection.makefile("rb") as lines, contextlib.suppress(ConnectionResetError):
                for line in lines:
                    message = json.loads(line)
                    self._asked_at, self._in_trial = time.monotonic(), "trial" in message
                    yield message
        finally:
            finished.set()
            heart.join()

    def answer(self, message: Message) -> None:
        line = json.dumps(message, ensure_ascii=False).encode(errors="replace") + b"\n"
        with self._lock, contextlib.suppress(BrokenPipeError):
            self._asked_at = None
            self._connection.sendall(line)

    def _beat(self, thread: int, finished: threading.Event) -> None:
        """Compiling is no hang. And a trial makes many calls, each of which has the whole time."""
        call = None
        while not finished.wait(_BEAT_SECONDS):
            with self._lock, contextlib.suppress(OSError):
                waited = time.monotonic() - self._asked_at if self._asked_at is not None else 0
                last_call, call = call, _call_under_way(thread) if self._in_trial and waited else None
                if _BEAT_SECONDS / 2 < waited < _LONGEST_COMPILATION_SECONDS and (
                    call is not last_call or _is_compiling()
                ):
                    self._connection.sendall(b"\n")
