"""The records in which a plug-in tells `explain` what it knows. This module is quick to import."""

import re
import struct
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from wheelgap import registry
from wheelgap.introspect.model import Component
from wheelgap.system import devices

if TYPE_CHECKING:
    from wheelgap.causes.difference import Difference, Sides
    from wheelgap.causes.model import KernelChanges, Spot


@dataclass(frozen=True)
class Finder:
    """`find` lists what differs inside a project's own files, which the core sees only whole."""

    find: Callable[["Sides"], Iterable["Difference"]]


@dataclass(frozen=True)
class Switch:
    """A feature of one of `components`, which setting `variables` turns off.

    The feature is a copy's `trait`, or with none the whole component. `remedy` says how a copy that
    lacks it can get it. A feature that `needs_cores` does nothing on one core.
    """

    components: tuple[str, ...]
    subject: str
    variables: dict[str, str]
    remedy: Callable[[Component | None], str]
    trait: str | None = None
    needs_cores: bool = False


@dataclass(frozen=True)
class StandIn:
    """A shared build of `component`, to swap in where the other side has it compiled in.

    `spec` gives the conda-forge package that is like that copy, or None if there is none.
    """

    component: str
    spec: Callable[[Component], str | None]


@dataclass(frozen=True)
class Landmarks:
    """What tells the code of one of `components` apart inside a stripped file.

    - `symbols` are the starts of its functions' names. A weak function lies with its first user,
      so it counts only for the code that `is_linked_first`.
    - `texts` and `tables` are regular expressions for constants that only its code refers to.
    - `operations` matches the functions under which its time is grouped.
    - `parameters` matches the C++ class of an operator's parameters, and its group is the operator.
      A stripped function that checks for that type is named after the operator.
    - With `generates_code`, code in memory of no file is taken for its own.
    """

    components: tuple[str, ...]
    symbols: tuple[str, ...] = ()
    texts: tuple[bytes, ...] = ()
    tables: tuple[bytes, ...] = ()
    is_linked_first: bool = False
    operations: str | None = None
    generates_code: bool = False
    parameters: str | None = None


@dataclass(frozen=True)
class DeviceProfile:
    """Both sides' work on a device, compared.

    `spots` has A's and B's: where that side takes longer than the other, in seconds per item.
    """

    kernels: "KernelChanges"
    spots: tuple[tuple["Spot", ...], tuple["Spot", ...]]


@dataclass(frozen=True)
class DeviceProfiler:
    """How `explain` profiles work on the device of this `name`, where perf sees only waiting.

    - `profile` runs both sides under a profiler. It raises `EnvironmentLacks` or `ToolFailed`.
    - `tables` gives a gap's `kernels` as text, with at most so many rows in each table.
    - `probe` takes the differences that are not ruled out. It gives the command that would time
      the library `probed` alone, if that is among them.
    """

    name: str
    profile: Callable[["Sides"], DeviceProfile]
    tables: Callable[["KernelChanges", int], str]
    probe: Callable[[Sequence["Difference"]], str | None] = lambda suspected: None
    probed: str = "it"


def profiler_of(device: str) -> DeviceProfiler | None:
    """The profiler that a plug-in offers for a device, if one does."""
    if not devices.is_accelerator(device):
        return None
    offered = registry.collect("device_profilers", DeviceProfiler)
    return next((each for each in offered if each.name == device), None)


def namespaces(*names: str) -> tuple[str, ...]:
    """How the mangled names in these C++ namespaces start."""
    return tuple(f"{lead}{len(name)}{name}" for name in names for lead in ("_ZN", "_ZNK", "_ZZN"))


def table(code: str, *values: int) -> bytes:
    """A regular expression for integers in memory. `code` is their type, as `struct` writes it."""
    return re.escape(struct.pack(f"<{len(values)}{code}", *values))
