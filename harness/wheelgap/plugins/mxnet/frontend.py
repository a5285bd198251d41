"""A compiled libmxnet.so and MXNet's Python package, put together as an unpacked wheel.

MXNet's own `python/setup.py` is of no use for this: it installs the library outside the package.
"""

import re
import shutil
import stat
import zipfile
from pathlib import Path

from packaging.version import Version
from wheel.wheelfile import WheelFile

from wheelgap import cache
from wheelgap.introspect import unpack
from wheelgap.introspect.binaries.elf import MAGIC
from wheelgap.plugins.mxnet import numpy_bound

LIBRARY = "mxnet/libmxnet.so"

_METADATA = """\
Metadata-Version: 2.1
Name: {name}
Version: {version}
Summary: A build of Apache MXNet, packed by wheelgap
License: Apache-2.0
Requires-Dist: numpy<2,>1.16.0
Requires-Dist: requests<3,>=2.20.0
Requires-Dist: graphviz<0.9.0,>=0.8.1
"""
_WHEEL = "Wheel-Version: 1.0\nGenerator: wheelgap\nRoot-Is-Purelib: false\nTag: py3-none-{}\n"
# What the published wheels hold besides the package, and where a source tree has it.
_EXTRAS = {
    "include": "mxnet/include",
    "tools/im2rec.py": "mxnet/tools/im2rec.py",
    "3rdparty/dmlc-core/tracker/dmlc_tracker": "dmlc_tracker",
}
_TERMS = ("LICENSE", "NOTICE", "DISCLAIMER*", "licenses")
# Cython's modules are for one Python; without them MXNet calls its library through ctypes.
_COMPILED = re.compile(r"__pycache__|\..*|.*\.(pyc|o|a|so(\.\d+)*)")
_ZIP_EPOCH = (1980, 1, 1, 0, 0, 0)


def assemble(
    tree: Path, library: Path, package: Path, root: Path | None, name: str, version: str
) -> Path:
    """Lay the wheel out in `tree`. `root` is the top of the source tree. Returns the dist-info."""
    dist_info = tree / f"{name.replace('-', '_')}-{version}.dist-info"
    dist_info.mkdir(parents=True)
    for place, file in ({LIBRARY: library} | members(package, root, dist_info.name)).items():
        (tree / place).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, tree / place)
    (dist_info / "METADATA").write_text(_METADATA.format(name=name, version=version))
    set_platform(dist_info, "linux_x86_64")
    return dist_info


def members(package: Path, root: Path | None, dist_info: str = "") -> dict[str, Path]:
    """The files besides the library, by their place in the wheel."""
    parts = {package: "mxnet"}
    if root:
        parts |= {root / origin: place for origin, place in _EXTRAS.items()}
        terms = sorted(path for pattern in _TERMS for path in root.glob(pattern))
        parts |= {path: f"{dist_info}/licenses/mxnet/{path.name}" for path in terms}
    return {
        (place / file.relative_to(origin)).as_posix(): file
        for origin, place in parts.items()
        for file in _files(origin)
    }


def set_platform(dist_info: Path, platform: str) -> None:
    (dist_info / "WHEEL").write_text(_WHEEL.format(platform))


def pack(tree: Path, file: Path, *, compress: bool) -> Path:
    """Write a wheel whose bytes depend on the tree's content alone."""
    method = zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED
    names = [path.relative_to(tree).as_posix() for path in tree.rglob("*") if path.is_file()]
    with _TimelessWheel(file, "w", compression=method) as wheel:
        for name in sorted(names, key=lambda name: (".dist-info/" in name, name)):
            if name != wheel.record_path:
                wheel.writestr(name, (tree / name).read_bytes())
    return file


def with_numpy_bound(wheel: Path, below: str, folder: Path) -> Path:
    """A copy of a wheel in `folder`, whose metadata keeps out NumPy from `below` on."""
    with cache.scratch() as tree:
        unpack(wheel, tree)
        (metadata,) = tree.glob("*.dist-info/METADATA")
        metadata.write_text(numpy_bound.declare(metadata.read_text(), Version(below)))
        return pack(tree, folder / wheel.name, compress=True)


class _TimelessWheel(WheelFile):  # type: ignore[misc]
    """RECORD is written through `writestr` too, and would get the time of the build."""

    def writestr(self, name: str, data: bytes | str) -> None:
        member = zipfile.ZipInfo(name, _ZIP_EPOCH)
        is_program = data[: len(MAGIC)] == MAGIC
        member.external_attr = (stat.S_IFREG | (0o755 if is_program else 0o644)) << 16
        super().writestr(member, data, self.compression)


def _files(top: Path) -> list[Path]:
    """The files under a folder.

    Links are followed, since include/ consists of them.
    """
    found, seen = [], set()
    queue = [top]
    for path in queue:
        if path.is_file():
            found.append(path)
        elif path.is_dir() and (real := path.resolve()) not in seen:
            seen.add(real)
            queue += sorted(each for each in path.iterdir() if not _COMPILED.fullmatch(each.name))
    return found
