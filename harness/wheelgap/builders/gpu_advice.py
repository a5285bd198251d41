"""What a project knows of GPUs that its wheels fit badly. The registry's topic is `gpu_advice`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from wheelgap import registry
from wheelgap.introspect.model import Fingerprint
from wheelgap.introspect.signatures import feature_sets
from wheelgap.system.devices import Accelerator


@dataclass(frozen=True)
class GpuAdvice:
    """For the package whose `FeatureSet` has this name.

    - `other_build` names a build for a GPU that no published wheel has code for, or gives "".
    - `nvrtc_feature` is what the package compiles with NVRTC as it runs, and can do without.
    - `nvrtc_off` holds the variables that switch that feature off.
    """

    name: str
    other_build: Callable[[Accelerator], str]
    nvrtc_feature: str
    nvrtc_off: Mapping[str, str]


def of(inside: Fingerprint) -> GpuAdvice | None:
    owner = feature_sets.of(inside)
    offered = registry.collect("gpu_advice", GpuAdvice)
    return next((each for each in offered if owner and each.name == owner.name), None)
