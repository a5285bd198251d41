"""MXNet's source tree, and a wheel laid out from it and a compiled libmxnet.so.

MXNet's own `python/setup.py` is of no use for this: it installs the library outside the package.
"""

import re
from pathlib import Path

from wheelgap.plugin import CMakeSource, WheelDraft

LIBRARY = "mxnet/libmxnet.so"
LAYOUT = CMakeSource(
    "MXNet",
    "mxnet",
    "source",
    "mxnet_source",
    "python/mxnet/libinfo.py",
    (r"__version__ *= *['\"]([\w.]+)['\"]",),
    tuple(
        f"3rdparty/{name}"
        for name in ("dmlc-core", "dlpack", "tvm", "googletest", "mkldnn", "intgemm")
    ),
)

_METADATA = """\
Summary: A build of Apache MXNet, packed by wheelgap
License: Apache-2.0
Requires-Dist: numpy<2,>1.16.0
Requires-Dist: requests<3,>=2.20.0
Requires-Dist: graphviz<0.9.0,>=0.8.1
"""
# What the published wheels hold besides the package, and where a source tree has it.
_EXTRAS = {
    "include": "mxnet/include",
    "tools/im2rec.py": "mxnet/tools/im2rec.py",
    "3rdparty/dmlc-core/tracker/dmlc_tracker": "dmlc_tracker",
}
_TERMS = ("LICENSE", "NOTICE", "DISCLAIMER*", "licenses")
# Cython's modules are for one Python; without them MXNet calls its library through ctypes.
_COMPILED = re.compile(r"__pycache__|\..*|.*\.(pyc|o|a|so(\.\d+)*)")


def lay_out(
    draft: WheelDraft, name: str, version: str, library: Path, package: Path, root: Path | None
) -> None:
    """Start a draft with a library and the Python package. `root` is the source tree's top."""
    draft.start_with(name, version, _METADATA, {LIBRARY: library} | members(package, root))
    draft.add_licences(licences(root))


def members(package: Path, root: Path | None) -> dict[str, Path]:
    """The files besides the library and the licences, by their place in the wheel."""
    extras = {root / origin: place for origin, place in _EXTRAS.items()} if root else {}
    return _placed({package: "mxnet"} | extras)


def licences(root: Path | None) -> dict[str, Path]:
    """A source tree's terms, by their place among a wheel's licences."""
    terms = sorted(path for pattern in _TERMS for path in root.glob(pattern)) if root else []
    return _placed({path: f"mxnet/{path.name}" for path in terms})


def _placed(places: dict[Path, str]) -> dict[str, Path]:
    return {
        (place / file.relative_to(origin)).as_posix(): file
        for origin, place in places.items()
        for file in _files(origin)
    }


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
