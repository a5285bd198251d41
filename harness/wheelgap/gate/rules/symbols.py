"""`missing-symbol`: symbols that a file requires, and that nothing is seen to supply.

The analysis has set aside those that the target exports, and those with a version, which the
linker found. What Python and the platform export is asked of this machine's copies, whose symbol
versions tell what an older system lacks.
"""

import ctypes
import functools
import platform
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from wheelgap.gate import scope
from wheelgap.gate.rule import Answer, Defect, Seen, Severity, Subject, listed
from wheelgap.gate.rules.libraries import required_projects
from wheelgap.introspect import policy
from wheelgap.introspect.binaries import elf
from wheelgap.introspect.machine_code.symbols import PYTHON, export_versions
from wheelgap.introspect.model import Binary, Fingerprint

# The C library, whose symbols every Python process has, and the compiler's run-time libraries.
_C_LIBRARY = (
    "libc.so.6", "libm.so.6", "libpthread.so.0", "libdl.so.2", "librt.so.1",
    "libutil.so.1",
)  # fmt: skip
_VERSIONED = ("libstdc++.so.6", "libgcc_s.so.1")
_CPP = "_Z"
_MAPS = Path("/proc/self/maps")
_LOADERS = ("ld-linux", "ld64.", "libc.musl-", "ld-musl-")


def missing(subject: Subject) -> Iterator[Answer]:
    fingerprint = subject.fingerprint
    by_file = {binary.file: binary for binary in fingerprint.binaries}
    # Another package, or the wheel's own Python code, may load a library for all to see.
    is_closed = (
        fingerprint.wheel
        and not required_projects(fingerprint)
        and not scope.hidden(fingerprint)
        and not (subject.analysis and subject.analysis.changes_binding)
    )
    loads = [scope.loaded_with(module, fingerprint) for module in scope.modules(subject)]
    imported = {file for files in loads for file in files}
    is_musl = any(binary.libc == "musl" for binary in by_file.values())
    if is_musl:
        yield Seen("musl has no symbol versions, so only C++ and Python symbols were looked up.")
    found: dict[Severity, dict[str, list[str]]] = {"error": {}, "warning": {}}
    for binary in scope.analysed(subject):
        names = [name for name in binary.undefined if _is_lacking(name, binary, fingerprint)]
        if is_musl:
            names = [name for name in names if name.startswith((_CPP, *PYTHON))]
        if not names or binary.role == "program":
            continue
        beside = [file for files in loads if binary.file in files for file in files]
        outside = _outside_libraries(beside or scope.loaded_with(binary.file, fingerprint), by_file)
        if not all(map(_is_known, outside)):
            continue  # any library from outside may export them
        names = [name for name in names if not _supplies(outside, name, binary, fingerprint)]
        # These differ between builds of Python, and between processors.
        is_plain = any(not name.startswith((*PYTHON, "__")) for name in names)
        is_certain = is_closed and is_plain and binary.file in imported
        if names and (binary.file in imported or binary.use == "main"):
            found["error" if is_certain else "warning"][binary.file] = names
    for severity, files in found.items():
        if files:
            symbols = listed((name for names in files.values() for name in names), 5)
            unless = "" if severity == "error" else "Unless something that loads first does, "
            yield Defect(
                severity,
                f"{listed(files, 3)} needs {symbols}, which neither the wheel, Python nor "
                f"{fingerprint.platform.policy or 'the platform'} supplies. "
                f"{unless}{'l' if unless else 'L'}oading fails with 'undefined symbol'.",
                "Link the source file or the library that defines it. If newer systems have it, "
                "compile all the code, static libraries included, in the image of the tag.",
                tuple(files),
            )
    yield from scope.unread(subject, "symbols")


def _is_lacking(name: str, binary: Binary, fingerprint: Fingerprint) -> bool:
    """Python's symbols can be judged only in a wheel for the Python that runs this."""
    if not name.startswith(PYTHON):
        return not _supplies(_C_LIBRARY, name, binary, fingerprint)
    here = f"cp{sys.version_info.major}{sys.version_info.minor}"
    tags = fingerprint.wheel.tags if fingerprint.wheel else ()
    is_for_here = any(tag.startswith(f"{here}-{here}{sys.abiflags}-") for tag in tags)
    return is_for_here and not hasattr(ctypes.pythonapi, name)


def _outside_libraries(files: list[str], by_file: dict[str, Binary]) -> set[str]:
    needs = (need for file in files for need in by_file[file].needed)
    names = {need.name for need in needs if need.resolution != "bundled"}
    return {name for name in names if not name.startswith(_LOADERS)}


def _is_known(library: str) -> bool:
    return library in (*_C_LIBRARY, *_VERSIONED) and _exports(library) is not None


def _supplies(libraries: Iterable[str], name: str, binary: Binary, inside: Fingerprint) -> bool:
    """Whether one of the libraries has a name, on the oldest system that the tag includes.

    A name that this machine cannot look up counts as supplied.
    """
    oldest = policy.claimed([f"{inside.platform.policy}_{binary.architecture}"])
    # Versions differ between processors, and musl has none.
    if binary.architecture != platform.machine() or (oldest and oldest.family != "manylinux"):
        oldest = None
    for library in libraries:
        if (exports := _exports(library)) is None:
            return True
        for version in exports.get(name, ()):
            if not oldest or not version[-1:].isdigit():
                return True
            if oldest.has_version(version, binary.architecture, library):
                return True
    return False


@functools.cache
def _exports(library: str) -> dict[str, set[str]] | None:
    """The symbols of this machine's copy of a library from the lists above, with their versions."""
    stem = re.compile(rf"/.*/({re.escape(library.partition('.')[0])}[-.]|ld-)[^/\n]*$", re.M)
    names: dict[str, set[str]] = {}
    try:
        ctypes.CDLL(library)
        for path in {found[0] for found in stem.finditer(_MAPS.read_text(errors="replace"))}:
            with elf.open_elf(Path(path)) as opened:
                for name, versions in export_versions(opened).items():
                    names.setdefault(name, set()).update(versions)
    except (OSError, elf.DamagedElf):
        return None
    return names or None
