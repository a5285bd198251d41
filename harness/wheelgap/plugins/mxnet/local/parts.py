"""Where a build of the user's keeps its library and its Python package."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from wheelgap.errors import BadInput
from wheelgap.plugins.mxnet import layouts
from wheelgap.system import progress

NAME = "libmxnet.so"
_PACKAGES = ("python/mxnet", "mxnet", ".")
# In the order in which MXNet itself looks, and then as in a build folder or an unpacked wheel.
_PLACES = ("python/mxnet", "lib", "build", "mxnet", ".")
_DEEPEST = 4
_LISTED = 4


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
        found = re.search(layouts.MXNET.version_patterns[0], text)
        return found[1] if found else None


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


def _library(folder: Path) -> Path:
    usual = _distinct([folder / place / NAME for place in _PLACES])
    if len(usual) > 1:
        progress.note(f"Using {usual[0]}, as MXNet would. To use {usual[1]}, name that file.")
    found = usual[:1] or _distinct(
        [path for depth in range(1, _DEEPEST) for path in sorted(folder.glob("*/" * depth + NAME))]
    )
    if not found:
        raise BadInput(
            f"{folder} holds no {NAME}. Build MXNet there first, or give a wheel or env:PYTHON."
        )
    if len(found) > 1:
        listed = ", ".join(map(str, found[:_LISTED]))
        raise BadInput(f"{folder} holds several builds. Name one: {listed}.")
    return found[0]


def _distinct(paths: list[Path]) -> list[Path]:
    real: dict[Path, Path] = {}
    for path in filter(Path.is_file, paths):
        real.setdefault(path.resolve(), path)
    return list(real.values())
