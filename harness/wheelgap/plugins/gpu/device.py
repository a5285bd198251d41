"""The device `gpu`. Reading a matrix imports this, so the driver's code is imported late."""

from collections.abc import Collection
from pathlib import Path

from wheelgap.plugin import Accelerator, Clocks, Device


def _find() -> tuple[Accelerator, ...]:
    from wheelgap.plugins.gpu import nvidia

    return nvidia.gpus()


def _clocks(uuids: Collection[str]) -> tuple[Clocks, ...]:
    from wheelgap.plugins.gpu import nvidia

    return nvidia.clocks(uuids)


def _why_unused(libraries: Collection[str]) -> str | None:
    if any("/libcuda.so" in path for path in libraries):
        return None
    return "It never loaded the CUDA driver, so it did not run on the GPU."


GPU = Device(
    "gpu",
    "GPU",
    find=_find,
    # Long enough for the switch from one process's context to the other's to count for nothing.
    turn_seconds=0.1,
    # An idle GPU's clocks take a while to rise.
    warm_seconds=1.0,
    # Compiling a wheel's PTX for a newer GPU can take this long.
    start_seconds=1800.0,
    # Autotuning beside another process picks other algorithms.
    starts_one_at_a_time=True,
    # They share the GPU's memory.
    most_processes=6,
    # The driver caches what it compiles for a newer GPU only if it is allowed the room.
    variables={"CUDA_CACHE_MAXSIZE": str(4 << 30)},
    why_unused=_why_unused,
    script=Path(__file__).parent / "workloads" / "gpu_driver.py",
    clocks=_clocks,
    why_no_clocks="it has no primary CUDA context, or nvidia-smi did not answer",
    extra_stage="copy to the device",
)
