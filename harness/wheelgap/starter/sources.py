"""What a project's sources say is worth trying: its languages, its switches and its benchmarks."""

import contextlib
import os
import re
import shutil
import tarfile
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from wheelgap import cache
from wheelgap.builders.source import project_source
from wheelgap.errors import BadInput
from wheelgap.measure.suites import finding

_C_SOURCES = (".c", ".cc", ".cpp", ".cxx", ".pyx")
_MYPYC_SWITCH = re.compile(r"""(?:environ|getenv)\b[^\n]{,20}?["']([A-Z_]*MYPYC[A-Z_]*)["']""")
# Where projects keep their benchmarks, the likeliest first.
_SUITES = ("*bench*", "perf*", "test*/*bench*", "test*/perf*", "test*")


@dataclass(frozen=True)
class Languages:
    """What an sdist compiles. `env` has the variables without which it would compile nothing."""

    c: bool = False  # or whatever becomes C, as with Cython and mypyc
    rust: bool = False
    env: tuple[str, ...] = ()


def languages(sdist: Path) -> Languages:
    """None at all for an archive that cannot be read."""
    try:
        files = project_source.texts(sdist, project_source.BUILD_FILES)
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError):
        return Languages()
    if project_source.has_rust(sdist):
        return Languages(rust=True)
    if any(Path(name).name == "Cargo.toml" for name in files):
        return Languages()  # by a backend that gets no Rust
    top = "\n".join(text for name, text in files.items() if name.count("/") == 1)
    switches = _MYPYC_SWITCH.findall(top)[:1] or ["HATCH_BUILD_HOOKS_ENABLE"] * (
        "hatch-mypyc" in top
    )
    is_c = "mypycify" in top or any(Path(name).suffix in _C_SOURCES for name in files)
    return Languages(c=is_c or bool(switches), env=tuple(switches))


def is_checkout(folder: Path, project: str) -> bool:
    """Whether a folder holds this project's own sources."""
    with contextlib.suppress(BadInput, OSError):
        return canonicalize_name(project_source.identify(folder)[0]) == project
    return False


def suite_in(root: Path) -> str | None:
    """The path of a project's benchmarks from its top folder, if it has any that can be timed."""
    for path in (path for pattern in _SUITES for path in sorted(root.glob(pattern))):
        with contextlib.suppress(BadInput):
            if path.is_dir() and not path.name.startswith(".") and finding.workload(str(path)):
                return os.path.relpath(path, root)
    return None


def unpacked(sdist: Path) -> Path | None:
    """An sdist's top folder in the cache; None if it has no single one, or cannot be unpacked."""

    def fill(folder: Path) -> None:
        if tarfile.is_tarfile(sdist):
            shutil.unpack_archive(sdist, folder, filter="data")
        else:
            shutil.unpack_archive(sdist, folder)

    # Before 3.11.4, Python has no filter with which to unpack a stranger's archive safely.
    with contextlib.suppress(tarfile.TarError, shutil.ReadError, zlib.error, EOFError, TypeError):
        folder = cache.entry("sources", cache.key("unpacked", cache.sha256(sdist)), fill)
        tops = [each for each in folder.iterdir() if each.is_dir()]
        return tops[0] if len(tops) == 1 else None
    return None
