"""Runs a Python function for the program, which does all the judging. Its protocol.hpp has the messages."""

import ctypes
import faulthandler
import resource
import socket
import sys

from .channel import Channel
from .server import serve

_SOCKET_DESCRIPTOR = 3
_MEMORY_DESCRIPTOR = 4
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def main() -> None:
    """Serves the program that started this interpreter."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    faulthandler.enable(all_threads=False)
    # Arrays of megabytes come and go with every call, and would each be mapped, faulted in and unmapped.
    for setting, size in ((_M_MMAP_THRESHOLD, 32 << 20), (_M_TRIM_THRESHOLD, 128 << 20)):
        ctypes.CDLL(None).mallopt(setting, size)
    sys.argv = ["ulpgate"]
    serve(Channel(socket.socket(fileno=_SOCKET_DESCRIPTOR)), _MEMORY_DESCRIPTOR)
