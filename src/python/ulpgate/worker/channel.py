"""The worker's end of the socket: a line of JSON for each message, and empty lines while a compiler is at work."""

import contextlib
import json
import socket
import sys
import threading
import time
import traceback
from collections.abc import Generator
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
    "triton/compiler/",
    "triton/runtime/build.py",
    "triton/runtime/interpreter.py",
)
_BEAT_SECONDS = 0.2
_LONGEST_COMPILATION_SECONDS = 600


def _is_compiling() -> bool:
    frames = (frame for top in sys._current_frames().values() for frame, _ in traceback.walk_stack(top))
    return any(part in frame.f_code.co_filename for frame in frames for part in _COMPILERS)


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._lock = threading.Lock()
        self._asked_at: float | None = None

    def messages(self) -> Generator[Message, None, None]:
        """Yields each message until the program hangs up. Each must be answered."""
        finished = threading.Event()
        heart = threading.Thread(target=self._beat, args=(finished,), daemon=True)
        heart.start()
        try:
            with self._connection.makefile("rb") as lines, contextlib.suppress(ConnectionResetError):
                for line in lines:
                    self._asked_at = time.monotonic()
                    yield json.loads(line)
        finally:
            finished.set()
            heart.join()

    def answer(self, message: Message) -> None:
        line = json.dumps(message, ensure_ascii=False).encode(errors="replace") + b"\n"
        with self._lock, contextlib.suppress(BrokenPipeError):
            self._asked_at = None
            self._connection.sendall(line)

    def _beat(self, finished: threading.Event) -> None:
        while not finished.wait(_BEAT_SECONDS):
            with self._lock, contextlib.suppress(OSError):
                waited = time.monotonic() - self._asked_at if self._asked_at is not None else 0
                if _BEAT_SECONDS / 2 < waited < _LONGEST_COMPILATION_SECONDS and _is_compiling():
                    self._connection.sendall(b"\n")
