"""What a Dask worker does for a run. The client names these functions, and `serve` calls them."""

import contextlib
import os
import pickle
import time
from dataclasses import dataclass
from pathlib import Path

import dask.config
from distributed import get_worker
from distributed.worker import WORKER_ANY_RUNNING

from wheelgap import cache
from wheelgap.cache import in_use
from wheelgap.pipeline.cluster import file_transfer, task_subprocess
from wheelgap.pipeline.executor import Accelerators, Host, Lost, these_accelerators, this_host
from wheelgap.pipeline.executor import edition as edition

_ABANDONED_SECONDS = 3600


@dataclass(frozen=True)
class Greeting:
    """What a worker says of itself when it joins a run."""

    name: str
    host: Host
    accelerators: dict[str, Accelerators]


@dataclass(frozen=True)
class _Arrival:
    folder: Path
    scratch: contextlib.ExitStack
    began: float


_arriving: dict[str, _Arrival] = {}


def serve(request: bytes) -> bytes:
    """The pickled result or error. Raising would read as a fault of the cluster's."""
    function, arguments = pickle.loads(request)
    try:
        result = function(*arguments)
    except Lost as loss:
        result = loss
    except KeyboardInterrupt:
        result = Lost("it is closing")
    except Exception as error:
        result = task_subprocess.explained(error, function.__name__)
    return pickle.dumps(result)


def greet() -> Greeting:
    """Describe this worker to the client."""
    return Greeting(str(get_worker().name), this_host(), these_accelerators())


def call(pickled: bytes, alone: bool, topic: str, label: str, is_client: bool) -> object:
    """`is_client` says that this worker is a thread of the run's own process."""
    worker = get_worker()
    key = worker.get_current_task()

    def wanted() -> bool:
        # Dask cannot stop a running task. It only marks it, once its client has gone.
        task = worker.state.tasks.get(key)
        is_open = worker.status in WORKER_ANY_RUNNING
        return is_open and task is not None and task.state != "cancelled"

    def say(text: str) -> None:
        worker.log_event(topic, [label, text])

    try:
        return task_subprocess.run(
            pickled, alone, say, wanted, _users_environment() if worker.nanny else None
        )
    finally:
        # A worker lives on between runs, and would keep all that it ever received from pruning.
        if not is_client:
            in_use.release()


def _users_environment() -> dict[str, str]:
    """Without the allocator and thread settings that Dask's supervisor adds for Dask's own sake."""
    added = dask.config.get("distributed.nanny.pre-spawn-environ", {})
    dasks = {(name, str(value)) for name, value in added.items()}
    return dict(each for each in os.environ.items() if each not in dasks)


def take(parcel: file_transfer.Parcel, transfer: str, offset: int, chunk: bytes) -> Path | None:
    """Receive one chunk. The last gives the path of the whole."""
    if not offset:
        for name, arrival in list(_arriving.items()):
            if time.monotonic() - arrival.began > _ABANDONED_SECONDS:
                _arriving.pop(name, arrival).scratch.close()
        stack = contextlib.ExitStack()
        _arriving[transfer] = _Arrival(
            stack.enter_context(cache.scratch()), stack, time.monotonic()
        )
    arrival = _arriving.pop(transfer)
    with arrival.scratch:
        file_transfer.write(arrival.folder, offset, chunk)
        if offset == parcel.offsets[-1]:
            return file_transfer.unwrap(parcel, arrival.folder)
        _arriving[transfer] = _Arrival(arrival.folder, arrival.scratch.pop_all(), time.monotonic())
    return None
