"""The clocks of a side's GPUs while it is at work, as nvidia-smi reports them."""

import time
from collections.abc import Collection, Iterator

from wheelgap.errors import WheelgapError
from wheelgap.measure.model import GpuState, Observed
from wheelgap.measure.workers.worker import Worker
from wheelgap.system import process

LOAD_SECONDS = 2.0
FIELDS = (
    "index,uuid,driver_version,clocks.sm,clocks.max.sm,clocks.mem,temperature.gpu,utilization.gpu,"
    "clocks_throttle_reasons.active,name"
)
# nvml.h: the nvmlClocksThrottleReason bits that are neither idleness nor a chosen setting.
_THROTTLES = {"its power limit": 0x04 | 0x80, "heat": 0x20 | 0x40, "a hardware slowdown": 0x08}


def under_load(worker: Worker) -> tuple[GpuState, ...]:
    """Read during a turn that is not timed, since an idle GPU's clocks say nothing."""
    # On a shared machine, a GPU that is busy may be someone else's.
    worker.send("gpus")
    if not (uuids := worker.receive()["uuids"]):
        return ()
    worker.send("turn", lane=0, seconds=LOAD_SECONDS)
    # The driver averages utilisation over as much as a second.
    time.sleep(LOAD_SECONDS / 2)
    command = ["nvidia-smi", f"--query-gpu={FIELDS}", "--format=csv,noheader,nounits"]
    try:
        table = process.run(command, what="nvidia-smi", timeout=20).stdout
    except WheelgapError:
        table = ""
    worker.receive(LOAD_SECONDS)
    return parse(table, uuids)


def parse(table: str, uuids: Collection[str]) -> tuple[GpuState, ...]:
    """The rows of these GPUs, whose UUIDs are in bare hex."""
    count = FIELDS.count(",")
    rows = [[cell.strip() for cell in line.split(",", count)] for line in table.splitlines()]
    whole = [row for row in rows if len(row) > count and row[0].isdecimal()]
    return tuple(_state(r) for r in whole if r[1].removeprefix("GPU-").replace("-", "") in uuids)


def notes(observed: Observed) -> Iterator[str]:
    if not observed.gpus:
        yield (
            f"No GPU is seen at work for {observed.side.label}, so its clocks are unknown: "
            "it has no primary CUDA context, or nvidia-smi did not answer."
        )
    for gpu in observed.gpus:
        if gpu.throttled:
            causes = " and ".join(gpu.throttled)
            yield f"GPU {gpu.index} was slowed by {causes} while {observed.side.label} ran."


def _state(row: list[str]) -> GpuState:
    index, _, driver, *figures, reasons, name = row
    sm, most, memory, celsius, busy = (int(each) if each.isdecimal() else None for each in figures)
    try:
        bits = int(reasons, 16)
    except ValueError:  # "[N/A]"
        bits = 0
    throttled = tuple(cause for cause, mask in _THROTTLES.items() if bits & mask)
    return GpuState(int(index), name, driver, sm, most, memory, celsius, busy, throttled)
