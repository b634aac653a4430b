"""Runs the program's shards on a Dask cluster. The program starts this, and does all the judging and merging.

It asks with a line break, and gets one answer: a head, a body, and a NUL for each line break in and between them.

    result COMMAND SHARD DONE WORKER   a shard's JSON. Commands and shards count from 0, and DONE from 0 to 1
    note, remark                       a line for standard error, or for the text report
    done, refused, failed              the last answer; the latter two say why, for the exit statuses 2 and 3
"""

import fcntl
import os
import signal
import socket
import sys

from .._errors import UsageError
from .driver import ClusterError, drive
from .request import Request

_SOCKET_DESCRIPTOR = 3
_LIFELINE_DESCRIPTOR = 5


def main() -> None:
    """Serves the program that started this interpreter."""
    program = socket.socket(fileno=_SOCKET_DESCRIPTOR)

    def answer(head: str, body: str = "") -> None:
        program.sendall(os.fsencode(f"{head}\n{body}".replace("\n", "\0") + "\n"))
        program.recv(1)

    program.recv(1)
    # When the program ends, Linux would kill our whole group. We have shards to cancel and a cluster to close first.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    fcntl.fcntl(_LIFELINE_DESCRIPTOR, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(_LIFELINE_DESCRIPTOR, fcntl.F_SETSIG, signal.SIGTERM)
    try:
        drive(Request.parse(sys.argv[1:]), answer)
    except UsageError as error:
        answer("refused", str(error))
    except (ClusterError, OSError) as error:
        answer("failed", str(error))
    else:
        answer("done")
