"""What `wheelgap doctor` tries of the GPU."""

from wheelgap.plugin import EnvironmentLacks, Probe
from wheelgap.plugins.gpu import nvidia


def _gpu() -> str:
    found = nvidia.gpus()
    if not (cuda := found[0].driver_cuda):
        raise EnvironmentLacks(
            f"nvidia-smi lists {found[0]}, but the driver's {nvidia.LIBRARY} does not load. Start "
            "a container with NVIDIA_DRIVER_CAPABILITIES=compute,utility, or reinstall the driver."
        )
    return f"{', '.join(map(str, found))}; driver {found[0].driver}, for CUDA up to {cuda}"


READINESS = (Probe("gpu", _gpu, "--device gpu"),)
