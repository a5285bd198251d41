"""What does a run's tasks: the interface, and the executor that needs only this process."""

import contextlib
import functools
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Protocol, TypeVar

from wheelgap import cache, registry
from wheelgap.builders import condabuild
from wheelgap.errors import EnvironmentLacks
from wheelgap.system import devices, machine, process
from wheelgap.system.machine import Machine

Result = TypeVar("Result")

# A compile takes every core by itself; a second task fills the time in which it takes only one.
_TASKS_AT_ONCE = 2


class Lost(BaseException):
    """The worker died. Not an `Exception`, so that no guard takes it for the work's own failure."""


@dataclass(frozen=True)
class Host:
    """`kernel` is equal for all that compete for the same cores, containers included."""

    kernel: str
    name: str
    machine: Machine


def this_host() -> Host:
    """The host on which this process runs."""
    name = kernel = os.uname().nodename
    with contextlib.suppress(OSError):
        kernel = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return Host(kernel, name, machine.describe())


@dataclass(frozen=True)
class Accelerators:
    """What a worker has of one kind of device. If it has none, `problem` says why."""

    found: tuple[devices.Accelerator, ...] = ()
    problem: str = ""
    refusal: str = ""  # the problem, with what to do for a user who asked for the device


def these_accelerators() -> dict[str, Accelerators]:
    """What this process may use of each device but the CPU, by the device's name."""
    answers = {}
    for device in (each for each in devices.known().values() if each.is_accelerator):
        try:
            answers[device.name] = Accelerators(device.find())
        except EnvironmentLacks as error:
            problem = error.problem if isinstance(error, devices.NoDevice) else str(error)
            answers[device.name] = Accelerators((), problem, str(error))
    return answers


class Worker(Protocol):
    """One place that does one task at a time. Its methods may raise `Lost`."""

    name: str
    host: Host
    in_process: bool
    shares_files: bool

    @property
    def accelerators(self) -> Mapping[str, Accelerators]: ...

    def call(
        self, function: Callable[..., Result], *arguments: object, alone: bool = False
    ) -> Result:
        """Call a module's function there. Paths from `send` come back as they were given."""

    def send(self, path: Path, *, beside: Sequence[Path] = ()) -> Path:
        """Where the worker has this file or folder. `beside` are files under the same parent."""

    def holds(self, path: Path) -> Path | None:
        """Where the worker has this file, if nothing need be sent."""

    def fetch(self, path: Path) -> Path:
        """Where this machine has a file or folder of the worker's."""


def has_accelerator(worker: Worker, device: str | None = None) -> bool:
    """Whether a worker has this device or, with none named, any device but the CPU."""
    return any(each.found for name, each in worker.accelerators.items() if device in (None, name))


class Executor(Protocol):
    """The workers of a run: this process, or a cluster."""

    def workers(self) -> Sequence[Worker]:
        """Those alive now, at least one."""

    def interrupting(self) -> contextlib.AbstractContextManager[None]:
        """During the block, work in progress ends with `KeyboardInterrupt`."""


class ThisProcess:
    """A worker that calls functions directly, and so needs no file sent or fetched."""

    name = "this process"
    in_process = shares_files = True

    def __init__(self) -> None:
        self.host = this_host()

    @functools.cached_property
    def accelerators(self) -> Mapping[str, Accelerators]:
        return these_accelerators()

    def call(
        self, function: Callable[..., Result], *arguments: object, alone: bool = False
    ) -> Result:
        return function(*arguments)

    def send(self, path: Path, *, beside: Sequence[Path] = ()) -> Path:
        return path

    def holds(self, path: Path) -> Path | None:
        return path

    def fetch(self, path: Path) -> Path:
        return path


class InProcess:
    """The executor of a run without --jobs or --scheduler."""

    def __init__(self) -> None:
        self._workers = [ThisProcess() for _ in range(_TASKS_AT_ONCE)]

    def workers(self) -> Sequence[Worker]:
        return self._workers

    def interrupting(self) -> contextlib.AbstractContextManager[None]:
        return process.interrupting()


@functools.cache
def edition() -> str:
    """Which wheelgap this is, as in "0.3.0 (1a2b3c4d)".

    Checkouts share their version, so a digest of the code, the recipes and the plug-ins follows it.
    """
    plugins = [file for each in registry.source_files().values() for file in each]
    digest = cache.code_digest([Path(__file__).parents[1], condabuild.recipes(), *plugins])
    return f"{metadata.version('wheelgap')} ({digest[:8]})"
