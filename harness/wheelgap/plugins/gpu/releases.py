"""CUDA's releases, written as "11.7", and the key with which a matrix chooses one."""

import re
from typing import TYPE_CHECKING

from wheelgap.plugin import Axis

if TYPE_CHECKING:
    from wheelgap.plugin import Accelerator

# Those that conda-forge packs as one `cudatoolkit`. CUDA 12 dropped calls that MXNet makes.
TOOLKITS = ("9.2", "10.0", "10.1", "10.2", *(f"11.{minor}" for minor in range(9)))
# The first driver branch that runs each release in full, from NVIDIA's release notes.
BRANCHES = {"7.5": 352, "8.0": 367, "9.0": 384, "9.1": 390, "9.2": 396, "10.0": 410, "10.1": 418}
BRANCHES |= {"10.2": 440, "11.0": 450, "11.1": 455, "11.2": 460, "11.3": 465, "11.4": 470}
BRANCHES |= {"11.5": 495, "11.6": 510, "11.7": 515, "11.8": 520, "12.0": 525, "13.0": 580}
# From this major release on, sonames and the oldest driver stay the same through the minor ones.
STABLE_MINORS = 11
# From each of these releases on, the newest GPU that NVRTC compiles for.
_NEWEST_SM = {"9.0": 70, "10.0": 75, "11.0": 80, "11.1": 86, "11.8": 90}


def numbers(release: str) -> tuple[int, ...]:
    """A release in a form that sorts: "11.7" is (11, 7)."""
    return tuple(map(int, release.split(".")))


def major(release: str) -> int:
    return numbers(release)[0]


def least_driver(release: str) -> str:
    """The oldest CUDA release whose driver runs this one's SASS."""
    return f"{major(release)}.0" if major(release) >= STABLE_MINORS else release


def driver_runs(gpu: "Accelerator", release: str) -> bool | None:
    """Whether a GPU's driver runs all of a release, its PTX included."""
    if gpu.driver_cuda:
        return numbers(gpu.driver_cuda) >= numbers(release)
    branch = gpu.driver.partition(".")[0]
    return int(branch) >= BRANCHES[release] if branch.isdigit() and release in BRANCHES else None


def nvrtc_knows(release: str, sm: int) -> bool:
    """Whether a release's NVRTC can compile for a compute capability, such as 89."""
    return any(sm <= top for since, top in _NEWEST_SM.items() if numbers(since) <= numbers(release))


def _release(text: str) -> str:
    if re.fullmatch(r"[1-9]\d?\.\d", text):
        return text
    advice = "Write MAJOR.MINOR, such as 11.7, or none."
    if found := re.fullmatch(r"(?:cu)?(1\d|[7-9])\.?(\d)?(?:\.\d+)?", text):
        advice = f"Did you mean '{found[1]}.{found[2] or 0}'?"
    raise ValueError(f"'{text}' is not a CUDA version. {advice}")


AXIS = Axis(
    "cuda",
    "A CUDA release, such as 11.7, or none.",
    _release,
    pattern=r"[1-9]\d?\.\d",
    id_part=lambda release: f"cu{release.replace('.', '')}",
    example="11.7",
    chosen_by_device=True,
)
