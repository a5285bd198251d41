"""From a path to its fingerprint. The readers are imported late, which keeps a repeat quick."""

import contextlib
import hashlib
import importlib
import os
import re
from collections.abc import Iterator
from dataclasses import is_dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from wheelgap import cache
from wheelgap.errors import BadInput
from wheelgap.introspect import host_tools, stored
from wheelgap.introspect.examination.model import Examination
from wheelgap.introspect.model import Audit, Fingerprint, Kind, Listing
from wheelgap.system import progress
from wheelgap.system.text import decode, one_line
from wheelgap.wheelfile.archive import Archive

if TYPE_CHECKING:
    from wheelgap.introspect.builds import Build
    from wheelgap.introspect.contents import Contents
    from wheelgap.introspect.metadata import Metadata

_Found = TypeVar("_Found", Fingerprint, Examination, "Build")

_LARGEST_TEXT = 16 << 20
_ELF = b"\x7fELF"
_OTHER_BINARIES = {b"MZ\x90\x00": "Windows", b"\xcf\xfa\xed\xfe": "macOS"}


def fingerprint(path: Path, *, quick: bool = False) -> Fingerprint:
    """What is inside a wheel, a shared library, a built tree or a file of ldd's output.

    `quick` leaves out the host's ldd and auditwheel. Raises `BadInput` for anything else.
    """
    with _reading(path):
        return as_text(_of_tree(path, quick) if path.is_dir() else _of_file(path, quick))


def examine(path: Path) -> Examination:
    """What the code, segments and symbols of a target's files show.

    Call it before `fingerprint` where both are needed: a wheel is then unpacked only once.
    """
    with _reading(path):
        if path.is_file() and _is_wheel(path):
            blank, key = _blank(path)
            own_key = cache.key(key, "examination")
            if not (examined := stored.load(own_key, Examination)):
                stored.save(own_key, examined := _examine_wheel(path, blank, key))
            return as_text(examined)
        if not path.is_dir() and not (path.is_file() and _head(path) == _ELF):
            return Examination()
        from wheelgap.introspect import analysis, contents

        found = _of_tree(path, True) if path.is_dir() else _of_library(path, True)
        files = contents.of_tree(path) if path.is_dir() else contents.of_library(path)
        return as_text(analysis.examine(found, files.layout.places))


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        with progress.step(f"Inspecting {path.name or path}"):
            yield
    except (FileNotFoundError, PermissionError) as error:
        if error.filename and Path(os.fsdecode(error.filename)).is_relative_to(cache.root()):
            raise
        raise BadInput(f"Cannot read {error.filename or path}: {error.strerror}.") from None


def as_text(found: _Found) -> _Found:
    """With line breaks and controls spelled out, so that no name in a wheel can forge a line."""
    return replace(found, **_spelled_out(vars(found)))


def _spelled_out(value: Any) -> Any:
    if isinstance(value, str):
        return one_line(value)
    if isinstance(value, tuple):
        return tuple(map(_spelled_out, value))
    if isinstance(value, dict):
        return {_spelled_out(key): _spelled_out(each) for key, each in value.items()}
    is_record = is_dataclass(value) and not isinstance(value, type)
    return replace(value, **_spelled_out(vars(value))) if is_record else value


def _of_file(path: Path, quick: bool) -> Fingerprint:
    # A pipe can be read only once, so it can only be text.
    if not path.is_file():
        return _of_text(path)
    if _is_wheel(path):
        return _of_wheel(path, quick)
    if (head := _head(path)) in _OTHER_BINARIES:
        raise BadInput(f"{path} is a binary for {_OTHER_BINARIES[head]}, which is out of scope.")
    if head == _ELF or re.search(r"\.so(\.\d+)*$", path.name):
        return _of_library(path, quick)
    return _of_text(path)


def _head(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(4)


def _is_wheel(path: Path) -> bool:
    return _head(path).startswith(b"PK") or path.suffix.lower() == ".whl"


def _blank(wheel: Path) -> tuple[Fingerprint, str]:
    """A fingerprint with only the wheel's hash and size, and the key of the full one."""
    blank = Fingerprint("wheel", cache.sha256(wheel), wheel.stat().st_size)
    return blank, cache.key(wheel.name, blank.sha256, stored.code_version())


def _examine_wheel(path: Path, blank: Fingerprint, key: str) -> Examination:
    from wheelgap.introspect.metadata import Metadata

    source = Archive(path)
    metadata = Metadata(source)
    with cache.scratch() as prefix:
        unpacked = _unpack(source, metadata, prefix)
        from wheelgap.introspect import analysis, fingerprinting

        if not (found := stored.load(key, Fingerprint)):
            stored.save(key, found := fingerprinting.from_contents(blank, unpacked))
        return analysis.examine(found, unpacked.layout.places, source)


def _of_wheel(path: Path, quick: bool) -> Fingerprint:
    blank, key = _blank(path)
    found = stored.load(key, Fingerprint)
    if found and not quick:
        found = stored.load(_host_key(key, found), Fingerprint)
    return found or _read_wheel(path, blank, key, quick)


def _read_wheel(path: Path, blank: Fingerprint, key: str, quick: bool) -> Fingerprint:
    from wheelgap.introspect.metadata import Metadata

    source = Archive(path)
    metadata = Metadata(source)
    with cache.scratch() as prefix, contextlib.ExitStack() as stack:
        # auditwheel takes longest by far, so all the rest happens while it runs.
        audited = None if quick else stack.enter_context(host_tools.started(path))
        unpacked = _unpack(source, metadata, prefix)
        from wheelgap.introspect import fingerprinting, ldd

        found = fingerprinting.from_contents(blank, unpacked)
        stored.save(key, found)
        if not audited:
            return found
        host_key = _host_key(key, found)
        found = replace(found, ldd=tuple(ldd.listings(found.binaries, unpacked.layout)))
        try:
            found = replace(found, auditwheel=audited() if found.binaries or found.opaque else None)
        except host_tools.Interrupted as trouble:
            return replace(found, auditwheel=Audit(problem=str(trouble)))
    stored.save(host_key, found)
    return found


def _unpack(source: Archive, metadata: "Metadata", prefix: Path) -> "Contents":
    """Inflating leaves the interpreter free, so another thread imports the readers meanwhile."""
    from concurrent.futures import ThreadPoolExecutor

    from wheelgap.introspect import contents
    from wheelgap.introspect.signatures import families

    with ThreadPoolExecutor(1) as pool:
        pool.submit(importlib.import_module, "wheelgap.introspect.elf_files")
        pool.submit(families.known)
        return contents.of_wheel(source, metadata, prefix.resolve())


def _host_key(key: str, found: Fingerprint) -> str:
    entries = {entry for binary in found.binaries for entry in binary.rpath + binary.runpath}
    entries |= {
        need.name for binary in found.binaries for need in binary.needed if "/" in need.name
    }
    return cache.key(key, stored.host_state(sorted(e for e in entries if not e.startswith("$"))))


def _of_tree(path: Path, quick: bool) -> Fingerprint:
    from wheelgap.introspect import contents

    return in_place("tree", contents.of_tree(path), quick)


def _of_library(path: Path, quick: bool) -> Fingerprint:
    from wheelgap.introspect import contents

    found = in_place("library", contents.of_library(path), quick)
    for opaque in found.opaque:
        if opaque.file == path.name and opaque.cause == "damaged":
            raise BadInput(f"{path} is a {opaque.reason}. Copy or build it again.")
    if not found.binaries:
        raise BadInput(f"{path} is an ELF file, but not a shared library or a program.")
    return replace(found, sha256=cache.sha256(path), size=path.stat().st_size)


def in_place(kind: Kind, files: "Contents", quick: bool) -> Fingerprint:
    """The fingerprint of files that are on disk already."""
    from wheelgap.introspect import fingerprinting, ldd

    layout = files.layout
    hashes = {file: cache.sha256(Path(place)) for file, place in layout.places.items()}
    digest = stored.digest(hashes)
    key = cache.key(kind, digest, layout.links, sorted(layout.folders), stored.code_version())
    if not (found := stored.load(key, Fingerprint)):
        found = fingerprinting.from_contents(Fingerprint(kind, digest, files.unpacked_size), files)
        stored.save(key, found)
    return found if quick else replace(found, ldd=tuple(ldd.listings(found.binaries, layout)))


def _of_text(path: Path) -> Fingerprint:
    from wheelgap.introspect import fingerprinting, ldd

    with path.open("rb") as stream:
        raw = stream.read(_LARGEST_TEXT + 1)
    if len(raw) > _LARGEST_TEXT or not (libraries := ldd.parse(decode(raw))):
        what = "is not a wheel, an ELF file or the output of ldd" if raw.strip() else "is empty"
        raise BadInput(f"{path} {what}. Give a wheel, or the text that `ldd LIBRARY` prints.")
    blank = Fingerprint("ldd", hashlib.sha256(raw).hexdigest(), len(raw))
    return fingerprinting.from_listing(blank, Listing(path.name, libraries))
