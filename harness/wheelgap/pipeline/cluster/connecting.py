"""Starting a cluster on this machine, and reaching the user's."""

import contextlib
import logging
from collections.abc import Iterator
from typing import Any

import dask.config
from distributed import Client, LocalCluster

from wheelgap import cache
from wheelgap.errors import EnvironmentLacks
from wheelgap.pipeline.cluster.remote import Dask

CONNECT_SECONDS = 10.0
_LOOPBACK = "127.0.0.1"
_LOCAL_SETTINGS = {
    # Dask always opens a web server, even with no dashboard. This leaves it nothing to serve.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # These would wake a hundred times a second beside each timing.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    # A suspended laptop has not lost its workers.
    "distributed.scheduler.worker-ttl": None,
}


@contextlib.contextmanager
def on_loopback(jobs: int) -> Iterator[Dask]:
    """The workers are threads, so none can outlive the run; each task is still a process."""
    with _quiet(), dask.config.set(_LOCAL_SETTINGS), cache.scratch() as folder:
        cluster: Any = LocalCluster(  # type: ignore[no-untyped-call]
            n_workers=jobs,
            threads_per_worker=1,
            processes=False,
            # Without a host, Dask finds its own address by probing an outside one.
            host=_LOOPBACK,
            # Keys made for this run alone: whoever can reach a scheduler can run code through it.
            protocol="tls",
            security=True,
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": f"{_LOOPBACK}:0", "local_directory": folder},
            local_directory=folder,
            memory_limit=0,
            silence_logs=logging.CRITICAL,
        )
        with cluster, _client(cluster) as client:
            yield Dask(client, cluster.scheduler_address, shares_files=True)


@contextlib.contextmanager
def to_scheduler(address: str) -> Iterator[Dask]:
    with _quiet():
        try:
            client = _client(address.rstrip("/"))
        except Exception as error:
            cause = error.__cause__ or error
            raise EnvironmentLacks(
                f"Cannot reach a Dask scheduler at {address}: {str(cause) or 'no answer'}\n"
                "  Check the address, and that `dask scheduler` is running there."
            ) from None
        with client:
            yield Dask(client, address, shares_files=False)


def _client(target: object) -> Any:
    # All goes through the scheduler, so workers need not be reachable from here.
    return Client(  # type: ignore[no-untyped-call]
        target, timeout=CONNECT_SECONDS, set_as_default=False, direct_to_workers=False
    )


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """Dask logs a traceback for each broken connection; the run says what matters of it."""
    loggers = [logging.getLogger(name) for name in ("distributed", "distributed.client", "tornado")]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
