"""This machine's NVIDIA GPUs, their driver and their clocks."""

import csv
import json
import os
import sys
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from wheelgap.plugin import Accelerator, Clocks, EnvironmentLacks, NoDevice, ToolFailed, process

LIBRARY = "libcuda.so.1"
_TIMEOUT_SECONDS = 60
_PROBE = Path(__file__).parent / "workloads" / "driver_probe.py"
FIELDS = (
    *("name", "driver_version", "compute_cap", "memory.total"),
    *("clocks.max.sm", "clocks.max.mem", "uuid"),
)
CLOCK_FIELDS = (
    "index,uuid,driver_version,clocks.sm,clocks.max.sm,clocks.mem,temperature.gpu,utilization.gpu,"
    "clocks_throttle_reasons.active,name"
)
# nvml.h: the nvmlClocksThrottleReason bits that are neither idleness nor a chosen setting.
_THROTTLES = {"its power limit": 0x04 | 0x80, "heat": 0x20 | 0x40, "a hardware slowdown": 0x08}


@dataclass(frozen=True)
class Driver:
    """A real libcuda. `path` is a bare name where the loader finds it unaided.

    `devices` maps the UUID of each GPU that it shows to its `sm`, in CUDA's order.
    """

    path: Path
    cuda: str
    devices: dict[str, int]


def gpus() -> tuple[Accelerator, ...]:
    """The GPUs that CUDA shows a worker. Raises `NoDevice`, with the reason, if none."""
    listed = _listed(FIELDS)
    chosen = _visible(listed)
    # Old drivers' nvidia-smi has no compute capability, and CUDA orders unlike GPUs its own way.
    unsure = len({gpu.name for gpu in listed}) > 1 or not all(gpu.sm for gpu in listed)
    if found := driver(devices=unsure):
        by_uuid = {str(gpu.uuid): gpu for gpu in listed}
        if found.devices and found.devices.keys() <= by_uuid.keys():
            chosen = [replace(by_uuid[uuid], sm=sm) for uuid, sm in found.devices.items()]
        chosen = [replace(gpu, driver_cuda=found.cuda) for gpu in chosen]
    if not chosen:
        raise _no_gpu("CUDA_VISIBLE_DEVICES hides every GPU")
    return tuple(chosen)


def driver(*, devices: bool = False) -> Driver | None:
    """The driver's library as the user's loader finds it. A stub is no driver."""
    folders = os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)
    holders = [folder for folder in folders if folder and os.path.isfile(f"{folder}/{LIBRARY}")]
    command = [sys.executable, "-I", "-S", str(_PROBE), "devices" if devices else "version"]
    command += [os.path.abspath(f"{folder}/{LIBRARY}") for folder in holders]
    what = "Asking the NVIDIA driver"
    # Those folders leave the path, where a stub could hide the system's driver.
    others = os.pathsep.join(folder for folder in folders if folder not in holders)
    env = {**os.environ, "LD_LIBRARY_PATH": others}
    try:
        done = process.run(command, what=what, env=env, timeout=_TIMEOUT_SECONDS)
    except ToolFailed as error:
        raise EnvironmentLacks(f"The NVIDIA driver does not answer. {error}") from None
    found = json.loads(done.stdout.splitlines()[-1])
    return Driver(Path(found["path"]), found["cuda"], found["devices"]) if found else None


def clocks(uuids: Collection[str]) -> tuple[Clocks, ...]:
    """The clocks just now of the GPUs with these UUIDs, in bare hex; none if they are not told."""
    command = ["nvidia-smi", f"--query-gpu={CLOCK_FIELDS}", "--format=csv,noheader,nounits"]
    try:
        return parse_clocks(process.run(command, what="nvidia-smi", timeout=20).stdout, uuids)
    except (EnvironmentLacks, ToolFailed):
        return ()


def parse_clocks(table: str, uuids: Collection[str]) -> tuple[Clocks, ...]:
    """The rows of these GPUs in nvidia-smi's answer to `CLOCK_FIELDS`."""
    count = CLOCK_FIELDS.count(",")
    rows = [[cell.strip() for cell in line.split(",", count)] for line in table.splitlines()]
    whole = [row for row in rows if len(row) > count and row[0].isdecimal()]
    return tuple(_clocks(r) for r in whole if r[1].removeprefix("GPU-").replace("-", "") in uuids)


def _listed(fields: tuple[str, ...]) -> list[Accelerator]:
    command = ["nvidia-smi", f"--query-gpu={','.join(fields)}", "--format=csv,noheader,nounits"]
    try:
        done = process.run(command, what="nvidia-smi", timeout=_TIMEOUT_SECONDS, check=False)
    except EnvironmentLacks:
        raise _no_gpu("nvidia-smi is not installed, so there is no NVIDIA driver") from None
    except ToolFailed:
        raise _no_gpu(f"nvidia-smi did not answer within {_TIMEOUT_SECONDS} s") from None
    said = " ".join((done.stdout + done.stderr).split())
    if done.returncode and "compute_cap" in said and "compute_cap" in fields:
        return _listed(tuple(field for field in fields if field != "compute_cap"))
    rows = csv.reader(done.stdout.splitlines(), skipinitialspace=True)
    found = [_gpu(dict(zip(fields, row, strict=False))) for row in rows if len(row) > 1]
    if done.returncode or not found:
        raise _no_gpu(f"nvidia-smi says '{said[:200]}'")
    return found


def _gpu(row: dict[str, str]) -> Accelerator:
    def number(field: str) -> int | None:
        """A missing value reads "[N/A]" or "[Not Supported]"."""
        digits = row.get(field, "").replace(".", "").strip()
        return int(digits) if digits.isdecimal() else None

    sm, memory, sm_clock, memory_clock = map(number, FIELDS[2:6])
    name, version = row["name"], row["driver_version"].strip()
    return Accelerator(name, version, sm, memory, sm_clock, memory_clock, row.get("uuid"))


def _visible(listed: list[Accelerator]) -> list[Accelerator]:
    """CUDA_VISIBLE_DEVICES holds indices or starts of UUIDs, and ends at one that names no GPU."""
    if (typed := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return listed
    chosen = []
    for word in map(str.strip, typed.split(",")):
        if word.startswith("MIG-"):  # a slice of a GPU, under a UUID of its own
            return listed[:1]
        named = [
            gpu
            for index, gpu in enumerate(listed)
            if word == str(index) or (word.startswith("GPU-") and str(gpu.uuid).startswith(word))
        ]
        if len(named) != 1:
            break
        chosen += named
    return chosen


def _no_gpu(reason: str) -> NoDevice:
    return NoDevice(f"There is no usable GPU: {reason}.")


def _clocks(row: list[str]) -> Clocks:
    index, _, version, *figures, reasons, name = row
    sm, most, memory, celsius, busy = (int(each) if each.isdecimal() else None for each in figures)
    try:
        bits = int(reasons, 16)
    except ValueError:  # "[N/A]"
        bits = 0
    throttled = tuple(cause for cause, mask in _THROTTLES.items() if bits & mask)
    return Clocks(int(index), name, version, sm, most, memory, celsius, busy, throttled)
