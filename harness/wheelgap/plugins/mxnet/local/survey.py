"""What a build of the user's consists of: its library, its Python package and what it loads."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from packaging.version import InvalidVersion, Version

from wheelgap.plugin import BadInput, cache, fingerprint, progress, published
from wheelgap.plugins.mxnet import frontend

NAME = "libmxnet.so"
_PACKAGES = ("python/mxnet", "mxnet", ".")
# In the order in which MXNet itself looks, and then as in a build folder or an unpacked wheel.
_PLACES = ("python/mxnet", "lib", "build", "mxnet", ".")
_DEEPEST = 4  # folders between a tree's top and its library
_LISTED = 4  # builds that a message names
_ELF_MAGIC = b"\x7fELF"


@dataclass(frozen=True)
class Parts:
    """`package` is `None` for a library on its own, and `root` outside a source tree."""

    library: Path
    package: Path | None
    root: Path | None

    @property
    def version(self) -> str | None:
        """The release that the Python package says that it is."""
        if not self.package:
            return None
        text = (self.package / "libinfo.py").read_text(errors="replace")
        found = re.search(frontend.LAYOUT.version_patterns[0], text)
        return found[1] if found else None


@dataclass(frozen=True)
class Contents:
    """`published` is the wheel whose Python package stands in, for a library that has none."""

    own: Parts
    version: str
    libraries: dict[str, Path]
    published: Path | None

    @property
    def identity(self) -> list[object]:
        """A value that changes with anything that the wheel would hold."""
        binaries = [self.own.library, *self.libraries.values(), *filter(None, [self.published])]
        package, root = self.own.package, self.own.root
        members = frontend.members(package, root) | frontend.licences(root) if package else {}
        sources = {place: cache.sha256(file) for place, file in members.items()}
        return [self.version, list(self.libraries), list(map(cache.sha256, binaries)), sources]


def is_build(path: Path) -> bool:
    """Whether a path is MXNet's library, or a folder with that or with MXNet's Python package."""
    if not path.is_dir():
        return path.name == NAME or (_is_elf(path) and bool(fingerprint(path, quick=True).features))
    marks = [*(f"{place}/{NAME}" for place in _PLACES), frontend.LAYOUT.version_file]
    if any((path / mark).is_file() for mark in marks):
        return True
    # Another project's tree may hold a copy of MXNet.
    is_project = any((path / name).is_file() for name in ("pyproject.toml", "setup.py"))
    return not is_project and bool(_deeper(path))


def find(path: Path) -> Parts:
    """`path` is a library, a source tree, a build folder, or a folder that holds the package."""
    library = _library(path) if path.is_dir() else path
    # Only a library's own tree counts: one that merely lies near another MXNet is on its own.
    above = Path(os.path.abspath(library)).parents
    places = [path / place for place in _PACKAGES if path.is_dir()]
    places += [above[0], *(folder / _PACKAGES[0] for folder in list(above)[:_DEEPEST])]
    package = next((place for place in places if (place / "libinfo.py").is_file()), None)
    if not package:
        return Parts(library, None, None)
    package = Path(os.path.abspath(package))
    return Parts(library, package, package.parents[1] if package.parent.name == "python" else None)


def contents(path: Path, asked: str = "") -> Contents:
    """What a wheel of this build would hold. `asked` is the release that the user says it is."""
    # These load NumPy, which telling whose build a path is has no need of.
    from wheelgap.plugin import loaded_libraries
    from wheelgap.plugins.mxnet import feature_bits

    own = find(path)
    _check_library(own.library)
    compiled = feature_bits.release(own.library)
    if not (version := own.version or asked or compiled):
        raise BadInput(
            f"{own.library} does not say which release it is, so no Python package can be chosen "
            "for it. Give the tree that it was built in."
        )
    if asked and _base(asked) != _base(found := own.version or compiled or asked):
        raise BadInput(f"{path} is MXNet {found}, not {asked}. Correct `mxnet`, or remove it.")
    if compiled and _base(version) != compiled:
        raise BadInput(
            f"{own.library} is MXNet {compiled}, but {own.package} is {version}. Build it again."
        )
    libraries = loaded_libraries(own.library)
    stand_in = None if own.package else _published(own.library, version, exact=bool(asked))
    return Contents(own, asked or version, libraries, stand_in)


def _library(folder: Path) -> Path:
    usual = _distinct([folder / place / NAME for place in _PLACES])
    if len(usual) > 1:
        progress.note(f"Using {usual[0]}, as MXNet would. To use {usual[1]}, name that file.")
    found = usual[:1] or _distinct(_deeper(folder))
    if not found:
        raise BadInput(
            f"{folder} holds no {NAME}. Build MXNet there first, or give a wheel or env:PYTHON."
        )
    if len(found) > 1:
        listed = ", ".join(map(str, found[:_LISTED]))
        raise BadInput(f"{folder} holds several builds. Name one: {listed}.")
    return found[0]


def _deeper(folder: Path) -> list[Path]:
    return [
        path for depth in range(1, _DEEPEST) for path in sorted(folder.glob("*/" * depth + NAME))
    ]


def _distinct(paths: list[Path]) -> list[Path]:
    real: dict[Path, Path] = {}
    for path in filter(Path.is_file, paths):
        real.setdefault(path.resolve(), path)
    return list(real.values())


def _check_library(path: Path) -> None:
    why = ""
    if _is_elf(path):
        inside = fingerprint(path, quick=True)
        if inside.features:
            return
        why = f" ({inside.opaque[0].reason})" if inside.opaque else ""
    raise BadInput(
        f"{path} cannot be run: it is not a usable wheel, or MXNet's library{why}. "
        "Give a wheel, a built tree of MXNet, its libmxnet.so, or env:PYTHON."
    )


def _is_elf(path: Path) -> bool:
    if not path.is_file():
        return False
    try:
        with path.open("rb") as stream:
            return stream.read(len(_ELF_MAGIC)) == _ELF_MAGIC
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.") from None


def _base(version: str) -> str:
    try:
        return ".".join(map(str, (*Version(version).release, 0, 0)[:3]))
    except InvalidVersion:
        raise BadInput(f"'{version}' in libinfo.py is not a version. Correct it.") from None


def _published(library: Path, version: str, *, exact: bool) -> Path:
    """A library knows itself as 1.7.0 where the index has only 1.7.0.post2."""
    wanted = f"mxnet=={version}"
    try:
        return published.cached_wheel(wanted) or published.wheel(wanted if exact else f"{wanted}.*")
    except BadInput:
        raise BadInput(
            f"{library} is MXNet {version}, which has no published Python package to run it with. "
            "Give the tree that it was built in."
        ) from None
