"""The user's CUDA toolkit. conda-forge has the run times of CUDA 9 to 11, but no compiler."""

import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from wheelgap.plugin import EnvironmentLacks, WheelgapError, process
from wheelgap.plugins.gpu import releases

_VARIABLES = ("CUDA_HOME", "CUDA_PATH", "CUDAToolkit_ROOT")
_USUAL_PLACES = ("usr/local/cuda*", "opt/cuda*")
_SECONDS = 60
# From each release on, the newest GCC that its nvcc accepts and whose headers it can read.
_GCC = {(11, 7): 11, (11, 1): 10, (11, 0): 9, (10, 1): 8, (0,): 7}
# The GPUs to compile for, each with the first release that knows it: those of the published wheels,
# then Ada and Hopper, and PTX for whatever comes later.
_ARCHITECTURES = {"5.0": (0,), "6.0": (0,), "7.0": (0,), "8.0": (11, 0), "8.6": (11, 1)}
_ARCHITECTURES |= {"8.9": (11, 8), "9.0+PTX": (11, 8)}
# What MXNet includes and links, besides cuBLAS. A toolkit can be installed in parts.
_PARTS = (
    *(f"include/{name}.h" for name in ("cuda", "cufft", "curand", "cusolverDn", "nvrtc")),
    "lib64/stubs/libcuda.so",
)
_CUBLAS_HEADER = "cublas_v2.h"
# NVIDIA's packages of these releases share one cuBLAS 10, whose headers are installed here or in
# the folder of CUDA 10.2.
_SHARING_CUBLAS, _SYSTEM_HEADERS = ("10.1", "10.2"), Path("/usr/include")


@dataclass(frozen=True)
class Toolkit:
    """`release` is as "11.7", and `missing` lists the files that it lacks for MXNet."""

    home: Path
    release: str
    missing: tuple[str, ...]
    cublas_headers: Path | None


def installed() -> Iterator[Toolkit]:
    """Each toolkit whose nvcc runs: those that variables name, the one on PATH, then the rest."""
    homes = [Path(named) for name in _VARIABLES if (named := os.environ.get(name))]
    if nvcc := shutil.which("nvcc"):
        homes.append(_home(Path(nvcc)))
    homes += [home for pattern in _USUAL_PLACES for home in sorted(Path("/").glob(pattern))]
    for home in dict.fromkeys(home.resolve() for home in homes):
        if release := _release(home / "bin/nvcc"):
            missing = tuple(part for part in _PARTS if not (home / part).exists())
            headers = _cublas_headers(home, release)
            missing += () if headers else (f"include/{_CUBLAS_HEADER}",)
            yield Toolkit(home, release, missing, headers)


def find(release: str) -> Toolkit:
    """A whole toolkit of this release. Raises `EnvironmentLacks`, with what there is instead."""
    others = []
    for each in installed():
        if each.release == release and not each.missing:
            return each
        lacking = f", without {', '.join(each.missing)}" if each.release == release else ""
        others.append(f"{each.home} has {each.release}{lacking}")
    raise EnvironmentLacks(
        f"Compiling for CUDA {release} needs NVIDIA's toolkit of that release, and "
        f"{'; '.join(others) or 'no nvcc was found'}. Install the whole toolkit and set CUDA_HOME "
        "to its folder, or use `route: relink`, which needs none."
    )


def gcc(release: str) -> int:
    return next(major for first, major in _GCC.items() if releases.numbers(release) >= first)


def architectures(release: str) -> list[str]:
    return [name for name, first in _ARCHITECTURES.items() if releases.numbers(release) >= first]


def _cublas_headers(home: Path, release: str) -> Path | None:
    if (home / "include" / _CUBLAS_HEADER).exists():
        return home / "include"
    later = home.parent / "cuda-10.2"
    shared = (_SYSTEM_HEADERS, later / "include", later / "targets/x86_64-linux/include")
    return next(filter(_holds_cublas_10, shared if release in _SHARING_CUBLAS else ()), None)


def _holds_cublas_10(folder: Path) -> bool:
    try:
        declared = (folder / "cublas_api.h").read_bytes()
    except OSError:
        return False
    is_10 = re.search(rb"#define\s+CUBLAS_VER_MAJOR\s+10\b", declared)
    return bool(is_10) and (folder / _CUBLAS_HEADER).exists()


def _home(nvcc: Path) -> Path:
    """The toolkit's folder for an nvcc.

    The nvcc on PATH may be a script that starts the real one, whose dry run says where it is.
    """
    home = nvcc.resolve().parents[1]
    if (home / _PARTS[0]).exists():
        return home
    here = _asked(nvcc, ["--dryrun", "-E", "-x", "cu", os.devnull], r"#\$ _HERE_=(/.+)")
    return Path(here).parent if here else home


def _release(nvcc: Path) -> str | None:
    return _asked(nvcc, ["--version"], r"release (\d+\.\d+)")


def _asked(nvcc: Path, options: list[str], answer: str) -> str | None:
    try:
        done = process.run([nvcc, *options], what="nvcc", timeout=_SECONDS)
    except WheelgapError:
        return None
    return found[1] if (found := re.search(answer, done.stdout + done.stderr)) else None
