"""The conditions that a ratio holds under. Results under different ones are never pooled."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import TypeVar

from wheelgap.measure.model import Comparison
from wheelgap.system import devices
from wheelgap.system.machine import Machine
from wheelgap.system.text import counted

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True)
class Hardware:
    """The part of a machine's description that a system update leaves as it is."""

    cpu: str
    cpu_id: str | None
    features: tuple[str, ...]
    cores: int
    gpus: tuple[str, ...]

    @staticmethod
    def of(machine: Machine) -> "Hardware":
        return Hardware(machine.cpu, machine.cpu_id, machine.features, machine.cores, machine.gpus)

    def __str__(self) -> str:
        model = f" ({self.cpu_id})" if self.cpu_id else ""
        return ", ".join([self.cpu + model, counted(self.cores, "core"), *self.gpus])


@dataclass(frozen=True)
class Conditions:
    workload: str
    device: str
    threads: int
    hardware: Hardware
    data: str | None
    # A side's own cap held it to fewer threads.
    capped: bool = False

    @staticmethod
    def of(each: Comparison) -> "Conditions":
        hardware = Hardware.of(each.machine)
        return Conditions(
            each.workload, each.device, each.threads, hardware, each.data, is_capped(each)
        )

    @property
    def work(self) -> str:
        return work(self.workload, self.device, self.threads, self.capped)


def is_capped(each: Comparison) -> bool:
    """Whether a side ran on fewer threads than it was offered, because its cap was left on."""
    sides = each.a_observed, each.b_observed
    return each.job.keeps_cap and any(side.threads.cap for side in sides)


def work(
    workload: str, device: str = "cpu", threads: int | None = None, capped: bool = False
) -> str:
    """A workload's name, with its device and threads where they are not the usual ones."""
    unusual = [device] if devices.is_accelerator(device) else []
    unusual += ["up to " * capped + counted(threads, "thread")] if threads and threads > 1 else []
    return f"{workload} ({', '.join(unusual)})" if unusual else workload


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)
