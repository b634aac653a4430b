"""Keeps OpenMP's idle threads from spinning on the cores that the judge needs, in a process that is already running."""

import contextlib
import ctypes
import os
import threading
from collections.abc import Iterator

_MOST_CORES = 16  # with more, the judge finds free ones


@contextlib.contextmanager
def passive_waiting() -> Iterator[None]:
    """GNU's runtime hardly spins while it has more threads than cores. So another thread keeps an idle team."""
    cores, runtime = len(os.sched_getaffinity(0)), None
    with contextlib.suppress(OSError):
        runtime = ctypes.CDLL("libgomp.so.1", os.RTLD_NOLOAD)
    finished = threading.Event()

    def keep_a_team() -> None:
        if runtime is not None and cores <= _MOST_CORES and "OMP_WAIT_POLICY" not in os.environ:
            runtime.GOMP_parallel(runtime.omp_get_thread_num, None, cores + 1, 0)
            finished.wait()

    keeper = threading.Thread(target=keep_a_team, daemon=True)
    keeper.start()
    try:
        yield
    finally:
        finished.set()
        keeper.join()
