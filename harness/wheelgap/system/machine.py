"""The machine that a result holds for, and the cores to measure on."""

import math
import os
import platform
import time
from dataclasses import dataclass
from pathlib import Path

from wheelgap.system import cgroups
from wheelgap.system.devices import CPU, Accelerator, Device

_VECTOR_FEATURES = ("sse4_2", "avx", "avx2", "fma", "avx512f", "asimd", "sve")
_LOAD_SAMPLE_SECONDS = 0.05


@dataclass(frozen=True)
class Machine:
    """What a timing was made on. Ratios from different machines need not agree."""

    cpu: str
    cpu_id: str | None  # family, model and stepping: virtual machines blur the name
    features: tuple[str, ...]
    cores: int
    memory_gb: float
    system: str
    libc: str
    gpus: tuple[str, ...] = ()  # the accelerators, listed only for work on them
    gpu_details: tuple[Accelerator, ...] = ()


def describe(device: Device = CPU) -> Machine:
    """This machine, with its accelerators of that device. Raises `NoDevice` if it has none."""
    first = _text("/proc/cpuinfo").split("\n\n")[0].splitlines()
    cpu = {name.strip(): value.strip() for name, _, value in (s.partition(":") for s in first)}
    flags = (cpu.get("flags") or cpu.get("Features", "")).split()
    identity = [
        f"{name} {cpu[name]}" for name in ("cpu family", "model", "stepping") if name in cpu
    ]
    found = device.find()
    return Machine(
        cpu=cpu.get("model name", platform.machine()),
        cpu_id=", ".join(identity) or None,
        features=tuple(feature for feature in _VECTOR_FEATURES if feature in flags),
        cores=core_count(),
        memory_gb=round(_physical_bytes() / 2**30, 1),
        system=f"{platform.system()} {platform.release()} {platform.machine()}",
        libc=" ".join(platform.libc_ver()),
        gpus=tuple(f"{each.name}, {each.driver}" for each in found),
        gpu_details=found,
    )


def allowed_cores() -> list[int]:
    """The numbers of the cores that this process may run on."""
    return sorted(os.sched_getaffinity(0))


def core_count() -> int:
    """How many cores this process can keep busy, within its container's quota."""
    count = len(allowed_cores())
    return min(count, math.ceil(cgroups.cores() or count))


def memory_bytes() -> int:
    """How much memory this process and its children may use, within their container's limit."""
    return min(_physical_bytes(), cgroups.memory_bytes() or _physical_bytes())


def quietest_cores(count: int) -> list[int]:
    """The cores with least to do just now; two halves of one core only if there are no others."""
    before = _busy_ticks()
    time.sleep(_LOAD_SAMPLE_SECONDS)
    after = _busy_ticks()
    by_load = sorted(allowed_cores(), key=lambda core: after.get(core, 0) - before.get(core, 0))
    physical = [
        _text(f"/sys/devices/system/cpu/cpu{core}/topology/thread_siblings_list") or str(core)
        for core in by_load
    ]
    ranked = sorted(range(len(by_load)), key=lambda at: physical[:at].count(physical[at]))
    return [by_load[at] for at in ranked[:count]]


def _physical_bytes() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def _busy_ticks() -> dict[int, int]:
    # proc_stat(5): user, nice, system, idle, iowait, irq, softirq, steal
    rows = [line.split() for line in _text("/proc/stat").splitlines()]
    return {
        int(row[0][3:]): sum(map(int, row[1:4] + row[6:9]))
        for row in rows
        if row[0].startswith("cpu") and row[0][3:].isdigit()
    }


def _text(path: str) -> str:
    try:
        return Path(path).read_text()
    except OSError:
        return ""
