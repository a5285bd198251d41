"""A cuBLAS build as the user typed it: a file, a folder, a CUDA version or a requirement."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from wheelgap.plugin import BadInput, cache, conda, progress, published, unpack
from wheelgap.plugins.gpu import packages
from wheelgap.plugins.gpu.releases import TOOLKITS, major

_VERSION = re.compile(r"(?:cuda[-=]*)?(\d{1,2}\.\d{1,2})(?:\.\d+)?", re.I)
_LIBRARY = re.compile(r"libcublas(-[0-9a-f]{8})?\.so[.\d]*")
# Where toolkits, conda and NVIDIA's wheels keep it.
_FOLDERS = (".", "lib64", "lib", "targets/*/lib", "*/lib", "nvidia/*/lib")
_KINDS = (
    "Give the path of libcublas.so or of its folder, a CUDA version such as 10.0, or a "
    "requirement such as nvidia-cublas-cu12==12.4.5.8."
)


def resolver(typed: str) -> Callable[[], Path]:
    """Check what was typed, with no download. The result fetches the library if need be."""
    if os.path.exists(typed):
        path = Path(typed)
        if path.suffix == ".whl":
            return lambda: _in_wheel(path, typed)
        library = _in_folder(path, typed) if path.is_dir() else _checked(path)
        return lambda: library
    if version := _VERSION.fullmatch(typed):
        release = version[1]
        if release not in TOOLKITS and major(release) <= major(TOOLKITS[-1]):
            choices = f"{', '.join(TOOLKITS)}, or one from {major(TOOLKITS[-1]) + 1}.0 on"
            raise BadInput(f"There is no CUDA {release} to fetch. Choose from: {choices}.")
        return lambda: _from_conda(release)
    if os.sep in typed or _LIBRARY.fullmatch(typed):
        raise BadInput(f"There is no file '{typed}'. Check the path.")
    try:
        name = Requirement(typed).name
    except InvalidRequirement:
        name = ""
    if "cublas" not in name.lower():
        raise BadInput(f"'{typed}' names no cuBLAS. {_KINDS}")
    return lambda: _in_wheel(published.wheel(typed), typed)


def _from_conda(release: str) -> Path:
    try:
        prefix = packages.runtime(release)
    except conda.Unsolvable:
        raise BadInput(f"conda-forge has no cuBLAS for CUDA {release}. {_KINDS}") from None
    # A wheel can run on the next release, but here the release is the very thing under test.
    if not (held := conda.held(prefix).get("cudatoolkit", f"{release}.")).startswith(f"{release}."):
        raise BadInput(f"conda-forge has no CUDA {release}; the next that it has is {held}.")
    return _in_folder(prefix, f"CUDA {release}")


def _in_wheel(wheel: Path, typed: str) -> Path:
    def fill(folder: Path) -> None:
        with progress.step(f"Unpacking {wheel.name}"):
            unpack(wheel, folder)
        _in_folder(folder, typed)

    name = cache.key(wheel.stem, cache.sha256(wheel))
    return _in_folder(cache.entry("cublas", name, fill), typed)


def _in_folder(folder: Path, typed: str) -> Path:
    for pattern in _FOLDERS:
        files = folder.glob(f"{pattern}/libcublas*")
        found = sorted({f.resolve() for f in files if _LIBRARY.fullmatch(f.name) and f.is_file()})
        if len(found) > 1:
            raise BadInput(f"{typed} holds several: {', '.join(map(str, found))}. Name one.")
        if found:
            return _checked(found[0])
    raise BadInput(f"{typed} holds no libcublas.so. {_KINDS}")


def _checked(library: Path) -> Path:
    with library.open("rb") as stream:
        if stream.read(4) != b"\x7fELF":
            raise BadInput(f"{library} is not a shared library. {_KINDS}")
    return library.resolve()
