"""Reaches a cluster, or starts one."""

import asyncio
import contextlib
import logging
from collections.abc import Iterator

from distributed import Client, LocalCluster, Security, rpc

from .._errors import UsageError

_CONNECTING_SECONDS = 10


def local_cluster(workers: int) -> LocalCluster:
    """Listens on loopback alone. Dask serves HTTP even without a dashboard, so those ports need an address too."""
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        worker_dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        memory_limit=None,  # it would count the worker, not the program
        silence_logs=logging.ERROR,
    )


async def _greet(scheduler: str) -> None:
    """Dask's own time-out ends once a port accepts, so it would wait for ever on one that then says nothing."""
    async with rpc(scheduler, connection_args=Security().get_connection_args("client")) as peer:
        try:
            await asyncio.wait_for(peer.identity(), _CONNECTING_SECONDS)
        except asyncio.TimeoutError:
            raise OSError(f"no answer in {_CONNECTING_SECONDS} s") from None


@contextlib.contextmanager
def connect(scheduler: str, local_workers: int) -> Iterator[Client]:
    with contextlib.ExitStack() as stack:
        place = stack.enter_context(local_cluster(local_workers)) if scheduler == "local" else scheduler
        try:
            if scheduler != "local":
                asyncio.run(_greet(scheduler))
            client = Client(place, timeout=_CONNECTING_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise UsageError(
                f"--scheduler: no Dask scheduler at '{scheduler}': {error}\nGive tcp://HOST:PORT, or 'local'."
            ) from error
        yield stack.enter_context(client)
