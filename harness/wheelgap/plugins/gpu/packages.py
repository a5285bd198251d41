"""CUDA's run time, cuDNN and NCCL from conda-forge, and a stub where there is no driver."""

import contextlib
import fnmatch
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from wheelgap.plugin import EnvironmentLacks, Libraries, cache, conda, progress
from wheelgap.plugins.gpu import nvidia
from wheelgap.plugins.gpu.releases import STABLE_MINORS, TOOLKITS, major

if TYPE_CHECKING:
    from rattler import RepoDataRecord

# Each library of the driver, and the package that holds a stub of it.
_STUBS = {nvidia.LIBRARY: "cuda-driver-dev_linux-64", "libnvidia-ml.so.1": "cuda-nvml-dev"}
_STUB_RELEASE = "cuda-version=12"  # its stubs still define every call of CUDA 9
# Patterns for what a wheel must not bundle, or leaves out for its size.
_DRIVER = ("libcuda.so*", "libnvidia-*")
LEFT_OUT = (
    *_DRIVER,
    *("libcudart.so*", "libcublas*", "libcufft*", "libcurand.so*", "libcusolver*", "libcusparse*"),
    *("libnvrtc*", "libnvToolsExt.so*", "libnvjpeg.so*", "libnvJitLink.so*", "libnpp*"),
    *("libcudnn*", "libnccl.so*", "libcutensor*", "libcupti.so*"),
)
_APART = re.compile(r"lib(cudnn|nccl)\w*\.so\.(\d+)")
_TITLES = {"cudatoolkit": "CUDA", "cudnn": "cuDNN", "nccl": "NCCL"}


@dataclass(frozen=True)
class Wanted:
    """A CUDA release, as "11.7", and the sonames of the NVIDIA libraries that a build needs."""

    release: str | None
    libraries: frozenset[str]

    @property
    def extras(self) -> list[str]:
        """The packages besides the toolkit, as in `cudnn=8`."""
        found = filter(None, map(_APART.match, self.libraries))
        return sorted({f"{name[1]}={name[2]}" for name in found})


def is_left_out(library: str) -> bool:
    """Whether a needed library is one of NVIDIA's, which the environment supplies."""
    return any(fnmatch.fnmatchcase(library, pattern) for pattern in LEFT_OUT)


def is_driver(library: str) -> bool:
    """Whether a needed library comes with the driver, so that no package can supply it."""
    return any(fnmatch.fnmatchcase(library, pattern) for pattern in _DRIVER)


def runtime(release: str, extras: Sequence[str] = ()) -> Path:
    """A prefix whose `lib` holds this release's run time and cuBLAS, and packages as `cudnn=8`."""
    return conda.environment(f"cuda-{release}", extras, lambda: solve(release, extras))


def solve(release: str, extras: Sequence[str] = ()) -> list["RepoDataRecord"]:
    """The packages of `runtime`. Where conda-forge lacks a build, the next release's stands in."""
    if major(release) > major(TOOLKITS[-1]):
        return conda.solve([f"cuda-version={release}", "cuda-cudart", "libcublas", *extras])
    later = TOOLKITS[TOOLKITS.index(release) :] if release in TOOLKITS else ()
    alike = [each for each in later if major(each) == major(release)]
    toolkits = alike if major(release) >= STABLE_MINORS else alike[:1]
    with contextlib.suppress(conda.Unsolvable):
        return _first(f"CUDA {release}", toolkits[:1], list(extras))[1]
    specs, records = _first(f"CUDA {release}", toolkits, [])
    borrowed = []
    for extra in extras:
        try:
            records, specs = conda.solve([*specs, extra]), [*specs, extra]
        except conda.Unsolvable:
            # NCCL holds a run time of its own, while cuDNN calls the toolkit's cuBLAS.
            name = extra.partition("=")[0]
            donors = later if name == "nccl" else alike
            _, others = _first(f"{extra} for CUDA {release}", donors, [extra])
            borrowed += [record for record in others if record.name.normalized == name]
    return [*records, *borrowed]


def libraries(wanted: Wanted, *, gpu: bool = False) -> Libraries:
    """What a build needs in order to load. With `gpu`, a stub never stands in for the driver."""
    folders, notes = [], []
    if wanted.release in TOOLKITS and not all(map(is_driver, wanted.libraries)):
        try:
            prefix = runtime(str(wanted.release), wanted.extras)
        except EnvironmentLacks as error:
            # The machine may have them all the same.
            notes.append(f"CUDA {wanted.release} is left to this machine. {error}")
        else:
            folders.append(prefix / "lib")
            notes.append(_described(prefix, str(wanted.release)))
    if driver := nvidia.driver():
        folders += [driver.path.parent] if driver.path.is_absolute() else []
    elif not gpu and (missing := wanted.libraries & _STUBS.keys()):
        folders += map(_stub, sorted(missing))
        notes.append("There is no NVIDIA driver, so a stub stands in for it; no GPU code can run.")
    return Libraries(tuple(folders), tuple(notes))


def _first(
    what: str, releases: Iterable[str], extras: list[str]
) -> tuple[list[str], list["RepoDataRecord"]]:
    for release in releases:
        specs = [f"cudatoolkit={release}", *extras]
        try:
            return specs, conda.solve(specs)
        except conda.Unsolvable:
            continue
    raise conda.Unsolvable(
        f"{conda.CHANNEL} has no {what}. Install it, and put its folder on LD_LIBRARY_PATH."
    )


def _described(prefix: Path, release: str) -> str:
    held = conda.held(prefix)
    named = ", ".join(f"{title} {held[name]}" for name, title in _TITLES.items() if name in held)
    exact = held["cudatoolkit"].startswith(f"{release}.")
    return f"From {conda.CHANNEL}{'' if exact else f', which has no CUDA {release}'}: {named}."


def _stub(library: str) -> Path:
    """A folder that holds nothing but the stub, under the name that the loader looks for."""
    specs = [_STUBS[library], _STUB_RELEASE]

    def fill(prefix: Path) -> None:
        with progress.step(f"Installing a stub of {library} from {conda.CHANNEL}"):
            conda.install(specs, prefix)
        (prefix / "stub").mkdir()
        stub = next(prefix.glob(f"targets/*/lib/stubs/{library.removesuffix('.1')}"))
        (prefix / "stub" / library).symlink_to(".." / stub.relative_to(prefix))

    return cache.entry("environments", cache.key(f"stub-{library}", specs), fill) / "stub"
