"""The Dask executor, and its workers as the client sees them."""

import contextlib
import dataclasses
import pickle
import re
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from distributed import Future

from wheelgap.errors import EnvironmentLacks, WheelgapError
from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.pipeline.cluster import file_transfer, serving
from wheelgap.pipeline.executor import Lost, Result, Worker
from wheelgap.system import process, progress

WAIT_FOR_WORKERS_SECONDS = 120.0
_POLL_SECONDS = 0.5


class Dask:
    """An `Executor` on a connected client. It admits only workers that have this same wheelgap."""

    def __init__(self, client: Any, address: str, *, shares_files: bool) -> None:
        self.shares_files = shares_files
        self.topic = f"wheelgap-{uuid.uuid4().hex}"
        self._client = client
        self._address = address
        self._known: dict[str, Remote | None] = {}
        self._closing = threading.Event()
        self._client.subscribe_topic(self.topic, _show)

    def workers(self) -> Sequence[Worker]:
        return self._living() or self._awaited()

    @contextlib.contextmanager
    def interrupting(self) -> Iterator[None]:
        self._closing.set()
        with process.interrupting():
            yield

    def ask(self, address: str, function: Callable[..., Result], *arguments: object) -> Result:
        """Call a light function in the Dask worker itself."""
        request = pickle.dumps((function, arguments))
        answer: Result = pickle.loads(
            self._result(self._submit(address, "serve", request), address)
        )
        if isinstance(answer, BaseException):
            raise answer
        return answer

    def _submit(self, address: str | None, name: str, *arguments: bytes) -> Future[Any]:
        module = serving.__name__

        # Nested, so that it is pickled whole: the scheduler then needs no wheelgap.
        def enter(*arguments: bytes) -> object:
            import importlib

            try:
                function = getattr(importlib.import_module(module), name)
            except Exception as error:
                return f"none that loads ({error})"
            return function(*arguments)

        key, workers = f"wheelgap-{uuid.uuid4().hex}", address and [address]
        with _as_loss():
            future: Future[Any] = self._client.submit(enter, *arguments, key=key, workers=workers)
        return future

    def _result(self, future: Any, address: str) -> Any:
        try:
            with _as_loss():
                while not self._closing.is_set():
                    with contextlib.suppress(TimeoutError):
                        return future.result(_POLL_SECONDS)
                    # A task that is tied to a worker would wait for it for ever.
                    if address not in self._client.nthreads():
                        raise Lost("it has left the cluster")
            raise KeyboardInterrupt
        finally:
            future.release()

    def _living(self) -> list[Worker]:
        try:
            addresses = sorted(self._client.nthreads())
        except Exception:
            raise EnvironmentLacks(
                f"Lost the Dask scheduler at {self._address}. Run again once it is back: "
                "finished builds and timings are kept."
            ) from None
        new = {each: self._submit(each, "edition") for each in addresses if each not in self._known}
        starting = not any(self._known.values())
        for address, edition in new.items():
            with contextlib.suppress(Lost), progress.step(f"Greeting the worker at {address}"):
                self._known[address] = self._admitted(address, edition, starting)
        return [worker for each in addresses if (worker := self._known.get(each))]

    def _admitted(self, address: str, edition: Future[Any], starting: bool) -> "Remote | None":
        theirs = self._result(edition, address)
        if theirs == serving.edition():
            return Remote(self, address, self.ask(address, serving.greet))
        problem = (
            f"This is wheelgap {serving.edition()}, but the worker at {address} has {theirs}. "
            "Install the same wheelgap on every worker, and restart them."
        )
        if starting:
            raise EnvironmentLacks(problem)
        progress.note(f"{problem} The run goes on without it.")
        return None

    def _awaited(self) -> list[Worker]:
        # A cluster that scales with its load starts a worker only for a task that waits.
        demand: Any = self._submit(None, "edition")
        deadline = time.monotonic() + WAIT_FOR_WORKERS_SECONDS
        with progress.step(f"Waiting for a worker to join {self._address}"):
            while not (living := self._living()):
                if time.monotonic() > deadline:
                    raise EnvironmentLacks(
                        f"The scheduler at {self._address} has no worker. "
                        f"Start one with `dask worker {self._address}`."
                    )
                time.sleep(_POLL_SECONDS)
        demand.release()
        return living


class Remote:
    """A `Worker` of a Dask cluster. Files travel to and from it through the client."""

    in_process = False

    def __init__(self, dask: Dask, address: str, greeting: serving.Greeting) -> None:
        self.name = f"worker {greeting.name}"
        self.host, self.accelerators = greeting.host, greeting.accelerators
        self.shares_files = dask.shares_files
        self._dask = dask
        self._address = address
        self._originals: dict[str, str] = {}
        self._fetched: dict[Path, file_transfer.Parcel] = {}

    def call(
        self, function: Callable[..., Result], *arguments: object, alone: bool = False
    ) -> Result:
        pickled = pickle.dumps((function, arguments))
        progress_to = self._dask.topic, self.name
        result: Result = self._ask(serving.call, pickled, alone, *progress_to, self.shares_files)
        return relocated(result, self._originals)

    def send(self, path: Path, *, beside: Sequence[Path] = ()) -> Path:
        if self.shares_files:
            return path
        parcel = self._fetched.get(path) or file_transfer.wrap(path, beside)
        there: Path | None = self._ask(file_transfer.find, parcel)
        if not there:
            parcel, transfer = file_transfer.wrap(path, beside), uuid.uuid4().hex
            with progress.step(f"Sending {parcel.name} to {self.name}"):
                for at in parcel.offsets:
                    there = self._ask(
                        serving.take, parcel, transfer, at, file_transfer.read(parcel, at)
                    )
        assert there
        self._originals[str(there)] = str(path)
        return there

    def holds(self, path: Path) -> Path | None:
        return (
            path if self.shares_files else self._ask(file_transfer.find, file_transfer.wrap(path))
        )

    def fetch(self, path: Path) -> Path:
        # A result may name a file that was sent, and then does so by its path here.
        if self.shares_files or str(path) in self._originals.values():
            return path
        parcel = self._ask(file_transfer.wrap, path)
        with progress.step(f"Fetching {parcel.name} from {self.name}"):
            here = file_transfer.receive(
                parcel, lambda at: self._ask(file_transfer.read, parcel, at)
            )
        # So that it is never sent back to the worker that made it.
        self._fetched[here] = parcel
        return here

    def _ask(self, function: Callable[..., Any], *arguments: object) -> Any:
        try:
            return self._dask.ask(self._address, function, *arguments)
        except WheelgapError as error:
            if self.shares_files:
                raise
            # The paths in the message, its log's above all, are not this machine's.
            raise type(error)(f"On {self.name} ({self.host.name}): {error}") from None


@contextlib.contextmanager
def _as_loss() -> Iterator[None]:
    """The work's own errors come back as values, so any other is of the connection."""
    try:
        yield
    except Exception as error:
        raise Lost(f"the connection broke: {type(error).__name__}") from None


def _show(event: tuple[float, Sequence[str]]) -> None:
    label, text = event[1]
    progress.note("\n".join(f"[{label}] {line}" for line in text.splitlines()))


def relocated(record: Result, places: Mapping[str, str]) -> Result:
    """A copy with each key of `places` replaced by its value, in paths and within sentences."""
    if not places:
        return record
    known = re.compile("|".join(map(re.escape, sorted(places, key=len, reverse=True))))

    def moved(value: Any) -> Any:
        if isinstance(value, WorkloadSpec):
            return WorkloadSpec(moved(value.text), moved(value.setup))
        if isinstance(value, str):
            return known.sub(lambda found: places[found[0]], value)
        if isinstance(value, Path):
            return Path(moved(str(value)))
        if type(value) in (tuple, list):
            return type(value)(map(moved, value))
        if isinstance(value, dict):
            return {moved(key): moved(each) for key, each in value.items()}
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            names = [field.name for field in dataclasses.fields(value) if field.init]
            return dataclasses.replace(value, **{n: moved(getattr(value, n)) for n in names})
        return value

    copy: Result = moved(record)
    return copy
