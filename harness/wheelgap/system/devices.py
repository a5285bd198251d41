"""The devices that workloads run on: the CPU, and those that plug-ins offer, such as GPUs."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from wheelgap import registry
from wheelgap.errors import BadInput, EnvironmentLacks


@dataclass(frozen=True)
class Accelerator:
    """One card of a machine. `sm` is its architecture, as 86 for sm_86. `None` is unknown."""

    name: str
    driver: str
    sm: int | None = None
    memory_mb: int | None = None
    max_sm_mhz: int | None = None
    max_memory_mhz: int | None = None
    uuid: str | None = None
    # The newest run time that the driver's library says it serves, which may outdo its version.
    driver_cuda: str | None = None

    def __str__(self) -> str:
        return f"{self.name} (sm_{self.sm})" if self.sm else self.name


@dataclass(frozen=True)
class Clocks:
    """One accelerator while a side was at work. What its driver does not report is None."""

    index: int  # as the vendor's tools count them
    name: str
    driver: str
    sm_mhz: int | None
    max_sm_mhz: int | None
    memory_mhz: int | None
    celsius: int | None
    busy_percent: int | None
    throttled: tuple[str, ...] = ()  # what held its clocks down


class NoDevice(EnvironmentLacks):
    """The machine has no such device. `problem` says why, and the message adds what to do."""

    def __init__(self, problem: str) -> None:
        super().__init__(problem)
        self.problem = problem

    def __str__(self) -> str:
        return f"{self.problem} Use a machine that has one, or --device cpu."


@dataclass(frozen=True)
class Device:
    """What `--device NAME` chooses, and how to time work on it. The defaults are the CPU's.

    On any device but the CPU, each pair of sides has it to itself, a process may use every core,
    and the time that the first processes take to start is not taken from the budget.
    """

    name: str
    title: str  # its name in a sentence
    # Those that a worker would see, in its order. Raises `NoDevice` if there is none.
    find: Callable[[], tuple[Accelerator, ...]] = tuple
    # The least length of a turn, and of the untimed work before a process's first turn.
    turn_seconds: float = 0.025
    warm_seconds: float = 0.0
    # How much longer than usual a process may take to set itself up.
    start_seconds: float = 0.0
    starts_one_at_a_time: bool = False
    most_processes: int = 20  # in one round
    variables: Mapping[str, str] = field(default_factory=dict)  # for every worker
    # From the paths of a worker's libraries, why its work cannot have run on the device.
    why_unused: Callable[[Collection[str]], str | None] = lambda libraries: None
    # A module for the worker, with `synchronise()`, which waits for all queued work; the context
    # manager `capturing()`, which marks a turn for a profiler; and `in_use()`, a list of ids.
    script: Path | None = None
    # The clocks of the accelerators with those ids, and the reasons why there may be none.
    clocks: Callable[[Collection[str]], tuple[Clocks, ...]] = lambda ids: ()
    why_no_clocks: str = "they were not reported"
    # The last stage of a built-in workload that has stages, such as a copy to the device.
    extra_stage: str | None = None

    @property
    def is_accelerator(self) -> bool:
        """Whether it is any device but the CPU."""
        return self is not CPU


CPU = Device("cpu", "CPU")


def known() -> dict[str, Device]:
    """The CPU and every plug-in's devices, by name."""
    return {each.name: each for each in registry.collect("devices", Device, [CPU])}


def named(name: str) -> Device:
    """The device that --device calls so. Raises `BadInput` if there is none."""
    if name == CPU.name:
        return CPU
    if name not in (offered := known()):
        raise BadInput(f"There is no device '{name}'. Give {' or '.join(map(repr, offered))}.")
    return offered[name]


def is_accelerator(name: str | None) -> bool:
    """Whether a device is named, and is not the CPU. It need not be one that a plug-in offers."""
    return name not in (None, CPU.name)


def accelerators() -> tuple[Accelerator, ...]:
    """Those of the first device that this machine has. Raises `EnvironmentLacks` if it has none."""
    errors = []
    for device in known().values():
        try:
            if found := device.find():
                return found
        except EnvironmentLacks as error:
            errors.append(error)
    raise errors[0] if errors else NoDevice("No plug-in offers a device besides the CPU.")
