"""What `wheelgap doctor` tries of the GPU."""

from wheelgap.plugin import EnvironmentLacks, Probe, process
from wheelgap.plugins.gpu import nvidia

_PATIENCE_SECONDS = 30.0


def _gpu() -> str:
    found = nvidia.gpus()
    if not (cuda := found[0].driver_cuda):
        raise EnvironmentLacks(
            f"nvidia-smi lists {found[0]}, but the driver's {nvidia.LIBRARY} does not load. Start "
            "a container with NVIDIA_DRIVER_CAPABILITIES=compute,utility, or reinstall the driver."
        )
    return f"{', '.join(map(str, found))}; driver {found[0].driver}, for CUDA up to {cuda}"


def _profilers() -> str:
    from wheelgap.plugins.gpu.kernels import capture

    found = list(capture.programs())
    for program in found:
        process.run([program, "--version"], what=str(program), timeout=_PATIENCE_SECONDS)
    if not found:
        raise EnvironmentLacks(
            "Neither nsys nor nvprof is on PATH or under CUDA_HOME. Install Nsight Systems. "
            "Without them, `explain` uses the profiler of a package that has one, such as PyTorch, "
            "and `wheelgap kernels` reads saved profiles."
        )
    return ", ".join(map(str, found))


READINESS = (
    Probe("gpu", _gpu, "--device gpu"),
    Probe("gpu-profilers", _profilers, "kernel tables in `explain --device gpu`"),
)
