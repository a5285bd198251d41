"""What does a run's tasks: the interface, and the executor that needs only this process."""

import contextlib
import functools
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Protocol, TypeVar

from wheelgap import cache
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
    name = kernel = os.uname().nodename
    with contextlib.suppress(OSError):
        kernel = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return Host(kernel, name, machine.describe())


@dataclass(frozen=True)
class Gpus:
    """The GPUs that one worker may use, or why it has none."""

    found: tuple[devices.Accelerator, ...] = ()
    reason: str = ""


def these_gpus() -> Gpus:
    try:
        return Gpus(devices.accelerators())
    except EnvironmentLacks as error:
        return Gpus(reason=str(error))


class Worker(Protocol):
    """One place that does one task at a time. Its methods may raise `Lost`."""

    name: str
    host: Host
    in_process: bool
    shares_files: bool

    @property
    def gpus(self) -> Gpus: ...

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


class Executor(Protocol):
    def workers(self) -> Sequence[Worker]:
        """Those alive now, at least one."""

    def interrupting(self) -> contextlib.AbstractContextManager[None]:
        """During the block, work in progress ends with `KeyboardInterrupt`."""


class ThisProcess:
    name = "this process"
    in_process = shares_files = True

    def __init__(self) -> None:
        self.host = this_host()

    @functools.cached_property
    def gpus(self) -> Gpus:
        return these_gpus()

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
    def __init__(self) -> None:
        self._workers = [ThisProcess() for _ in range(_TASKS_AT_ONCE)]

    def workers(self) -> Sequence[Worker]:
        return self._workers

    def interrupting(self) -> contextlib.AbstractContextManager[None]:
        return process.interrupting()


@functools.cache
def edition() -> str:
    """Which wheelgap this is, as in "0.3.0 (1a2b3c4d)".

    Checkouts share their version, so a digest of the code and the recipes follows it.
    """
    digest = cache.code_digest([Path(__file__).parents[1], condabuild.recipes()])
    return f"{metadata.version('wheelgap')} ({digest[:8]})"
