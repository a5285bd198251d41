"""From a path to its fingerprint or its analysis.

The readers are imported late, so that an answer from the cache comes quickly.
"""

import contextlib
import hashlib
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from wheelgap import cache
from wheelgap.errors import BadInput
from wheelgap.introspect import contents, fingerprint_cache
from wheelgap.introspect.contents import Contents
from wheelgap.introspect.model import (
    GATE_PARTS,
    Analysis,
    Audit,
    ElfFile,
    Fingerprint,
    Kind,
    Listing,
    Part,
    Record,
    as_text,
)
from wheelgap.system import progress
from wheelgap.system.text import decode
from wheelgap.wheelfile.archive import Archive

_LARGEST_TEXT = 16 << 20
_OTHER_BINARIES = {b"MZ\x90\x00": "Windows", b"\xcf\xfa\xed\xfe": "macOS"}


def fingerprint(path: Path, *, quick: bool = False) -> Fingerprint:
    """What is inside a wheel, a shared library, a built tree or a file of ldd's output.

    `quick` leaves out the host's ldd and auditwheel. Raises `BadInput` for anything else.
    """
    with _reading(path):
        if path.is_dir():
            return as_text(of_files("tree", contents.of_tree(path), quick))
        return as_text(_of_file(path, quick))


def analyse(path: Path, parts: Sequence[Part] = GATE_PARTS) -> Analysis:
    """The ELF files of a wheel, a library or a built tree, each with these parts read.

    Any other target gives an empty analysis. Raises as `fingerprint` does. Call it first where both
    are needed: a wheel is then unpacked only once.
    """
    with _reading(path):
        if path.is_dir():
            files = contents.of_tree(path)
            return analyse_in_place(of_files("tree", files), files.layout.places, parts)
        if path.is_file() and _is_wheel(path):
            return as_text(_analyse_wheel(path, parts))
        if path.is_file() and _head(path) == contents.ELF_MAGIC:
            return analyse_in_place(_of_library(path, True), _beside(path).layout.places, parts)
        return Analysis()


def of_files(kind: Kind, files: Contents, quick: bool = True) -> Fingerprint:
    """The fingerprint of files that are on disk already. Its hash covers their names and bytes."""
    from wheelgap.introspect import elf_files, fingerprinting, ldd

    paths = {name: Path(place) for name, place in files.layout.places.items()}
    hashes = {name: cache.sha256(path) for name, path in paths.items()}
    read = [elf_files.cached(path, name) for name, path in paths.items()]
    blank = Fingerprint(kind, digest(hashes), files.unpacked_size)
    found = fingerprinting.from_files(blank, files, read)
    return found if quick else replace(found, ldd=ldd.listings(found.binaries, files.layout))


def analyse_in_place(
    found: Fingerprint, places: Mapping[str, str], parts: Sequence[Part]
) -> Analysis:
    """As `analyse`, for files that are on disk already. `found` is their fingerprint."""
    from wheelgap.introspect import elf_files

    read = [elf_files.cached(Path(place), name, parts) for name, place in places.items()]
    return as_text(_together(found, read, places, parts))


def digest(hashes: object) -> str:
    """One hash for the files of a target, from a list or a table of theirs."""
    return hashlib.sha256(json.dumps(hashes).encode()).hexdigest()


def _together(
    found: Fingerprint,
    files: Sequence[ElfFile],
    places: Mapping[str, str],
    parts: Sequence[Part],
    wheel: Archive | None = None,
) -> Analysis:
    from wheelgap.introspect import analysis

    resolved = {binary.file: vars(binary) for binary in found.binaries}
    files = [replace(each, **resolved.get(each.file, {})) for each in files]
    return analysis.across(files, places, wheel) if "symbols" in parts else Analysis(tuple(files))


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        with progress.step(f"Inspecting {path.name or path}"):
            yield
    except (FileNotFoundError, PermissionError) as error:
        if error.filename and Path(os.fsdecode(error.filename)).is_relative_to(cache.root()):
            raise
        raise BadInput(f"Cannot read {error.filename or path}: {error.strerror}.") from None


def _of_file(path: Path, quick: bool) -> Fingerprint:
    # A pipe can be read only once, so it can only be text.
    if not path.is_file():
        return _of_text(path)
    if _is_wheel(path):
        return _of_wheel(path, quick)
    if (head := _head(path)) in _OTHER_BINARIES:
        raise BadInput(f"{path} is a binary for {_OTHER_BINARIES[head]}, which is out of scope.")
    if head == contents.ELF_MAGIC or re.search(r"\.so(\.\d+)*$", path.name):
        return _of_library(path, quick)
    return _of_text(path)


def _head(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(4)


def _is_wheel(path: Path) -> bool:
    return _head(path).startswith(b"PK") or path.suffix.lower() == ".whl"


def _wheel_key(wheel: Path, *more: object) -> str:
    return fingerprint_cache.key(wheel.name, cache.sha256(wheel), *more)


def _seen_key(wheel: Path) -> str:
    return cache.key("seen", wheel.name, wheel.stat().st_size)


def _recall(wheel: Path, kind: type[Record], *more: object) -> Record | None:
    """What is cached of a wheel. A new one is not hashed first, so that unpacking starts sooner."""
    is_seen = fingerprint_cache.load(_seen_key(wheel), bool)
    return fingerprint_cache.load(_wheel_key(wheel, *more), kind) if is_seen else None


def _of_wheel(path: Path, quick: bool) -> Fingerprint:
    found = _recall(path, Fingerprint)
    if not quick:
        return _with_host_tools(path, found)
    if found:
        return found
    with _unpacked(Archive(path)) as (found, _, _):
        return found


def _with_host_tools(path: Path, known: Fingerprint | None) -> Fingerprint:
    """A wheel's fingerprint with ldd's and auditwheel's answers. `known` is the one without."""
    from wheelgap.introspect import host_tools

    if known and (found := _recall(path, Fingerprint, host_tools.state(known))):
        return found
    source = Archive(path)
    # auditwheel takes longest by far, so all the rest happens while it runs.
    with host_tools.auditwheel_show(path) as audited, _unpacked(source) as (found, files, _):
        from wheelgap.introspect import ldd

        key = _wheel_key(path, host_tools.state(found))
        found = replace(found, ldd=ldd.listings(found.binaries, files.layout))
        try:
            found = replace(found, auditwheel=audited() if found.binaries or found.opaque else None)
        except host_tools.Interrupted as trouble:
            return replace(found, auditwheel=Audit(problem=str(trouble)))
    fingerprint_cache.save(key, found)
    return found


def _analyse_wheel(path: Path, parts: Sequence[Part]) -> Analysis:
    if analysed := _recall(path, Analysis, "analysis", parts):
        return analysed
    with _unpacked(source := Archive(path)) as (found, files, read):
        from wheelgap.introspect import elf_files

        places = files.layout.places
        read = [elf_files.read_parts(Path(places[each.file]), each, parts) for each in read]
        analysed = _together(found, read, places, parts, source)
    fingerprint_cache.save(_wheel_key(path, "analysis", parts), analysed)
    return analysed


@contextlib.contextmanager
def _unpacked(source: Archive) -> Iterator[tuple[Fingerprint, Contents, list[ElfFile]]]:
    """Unpack a wheel's binaries for the length of the block, read them, and cache the result."""
    from wheelgap.introspect.unpacking import Unpacker

    with cache.scratch() as prefix:
        with Unpacker(source, prefix.resolve()) as unpacker:
            # The large members are being inflated meanwhile.
            from wheelgap.introspect import elf_files, fingerprinting
            from wheelgap.introspect.metadata import Metadata

            metadata, key = Metadata(source), _wheel_key(source.path)
            ready = unpacker.binaries(metadata.wheel)
            by_name = {name: elf_files.read(path, name) for name, path in ready}
            files = unpacker.contents(metadata)
        read = [by_name[name] for name in files.layout.places]
        blank = Fingerprint("wheel", cache.sha256(source.path), source.path.stat().st_size)
        fingerprint_cache.save(key, found := fingerprinting.from_files(blank, files, read))
        fingerprint_cache.save(_seen_key(source.path), True)
        yield found, files, read


def _of_library(path: Path, quick: bool) -> Fingerprint:
    found = of_files("library", _beside(path), quick)
    for opaque in found.opaque:
        if opaque.file == path.name and opaque.cause == "damaged":
            raise BadInput(f"{path} is a {opaque.reason}. Copy or build it again.")
    if not found.binaries:
        raise BadInput(f"{path} is an ELF file, but not a shared library or a program.")
    return replace(found, sha256=cache.sha256(path), size=path.stat().st_size)


def _beside(library: Path) -> Contents:
    """The library, and those that it reaches through $ORIGIN, since they travel with it."""
    from wheelgap.introspect.loaded_libraries import Mapped

    folder = library.absolute().parent.resolve()
    return Mapped([]).contents([folder / library.name], folder)


def _of_text(path: Path) -> Fingerprint:
    from wheelgap.introspect import fingerprinting, ldd

    with path.open("rb") as stream:
        raw = stream.read(_LARGEST_TEXT + 1)
    if len(raw) > _LARGEST_TEXT or not (libraries := ldd.parse(decode(raw))):
        what = "is not a wheel, an ELF file or the output of ldd" if raw.strip() else "is empty"
        raise BadInput(f"{path} {what}. Give a wheel, or the text that `ldd LIBRARY` prints.")
    blank = Fingerprint("ldd", hashlib.sha256(raw).hexdigest(), len(raw))
    return fingerprinting.from_listing(blank, Listing(path.name, libraries))
