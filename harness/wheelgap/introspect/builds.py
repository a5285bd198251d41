"""How one ELF file was built: what its code is, which libraries it holds, and its flags."""

import contextlib
import hashlib
import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from wheelgap import cache
from wheelgap.introspect import analysis, contents, inspection, stored
from wheelgap.introspect.binaries import compiler_switches, elf
from wheelgap.introspect.elf_files import scan
from wheelgap.introspect.metadata import Metadata
from wheelgap.introspect.model import Component, Fingerprint
from wheelgap.system import progress
from wheelgap.wheelfile.archive import Archive

# Repair tools rewrite the other sections, which changes nothing that runs.
_CODE_SECTIONS = (".text", ".rodata", ".data", ".nv_fatbin")
_CHUNK = 1 << 24
# Between these shares of unoptimised code, a file is neither one thing nor the other.
_OPTIMISED, _UNOPTIMISED = 0.2, 0.5
_IDLE_FLAGS = re.compile(r"-g.*|-f(no-)?(PIC|pic|record-|diagnostics|message|\w+-prefix-map).*")


@dataclass(frozen=True)
class Build:
    """`code` is a hash of the instructions and constants. `flags` is empty if none is recorded."""

    code: str
    components: tuple[Component, ...] = ()
    compilers: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    optimised: bool | None = None
    is_module: bool = False
    packed: bool = False
    features: dict[str, bool] = field(default_factory=dict)
    patches: tuple[str, ...] = ()

    @property
    def library(self) -> Component | None:
        """The known library that the whole file is."""
        return next((each for each in self.components if each.linkage == "bundled"), None)

    def active(self, *names: str) -> Component | None:
        """The copy in use of the first of these libraries that the file holds."""
        return next((c for c in self.components if c.active and c.name in names), None)


def read(path: Path) -> Build:
    """Damage leaves the parts that it hides unknown."""
    key = cache.key("build", path.name, cache.sha256(path), stored.code_version())
    if not (found := stored.load(key, Build)):
        stored.save(key, found := _read(path))
    return inspection.as_text(found)


def of_target(path: Path, inside: Fingerprint) -> dict[str, Build]:
    """Each readable ELF file of a target, by its name in the fingerprint."""
    if inside.kind == "wheel":
        key = cache.key("builds", inside.sha256, stored.code_version())
        if (found := stored.load(key, dict[str, Build])) is None:
            stored.save(key, found := _of_wheel(path))
        return found
    if inside.installed:
        return _all({b.file: Path(inside.installed.folder, b.file) for b in inside.binaries})
    if inside.kind == "ldd":
        return {}
    files = contents.of_tree(path) if path.is_dir() else contents.of_library(path)
    return _all(files.layout.places)


def stem(file: str) -> str:
    """A file's name without `lib`, a repair tool's hash, and any version or suffix.

    >>> stem("shapely.libs/libgeos-8f1ab2c4.so.3.11.2"), stem("_imaging.abi3.so")
    ('geos', '_imaging')
    """
    name = posixpath.basename(file).partition(".")[0]
    return re.sub(r"(-([0-9a-f]{8}|r0|\d+))+$", "", name).removeprefix("lib") or name


def _of_wheel(path: Path) -> dict[str, Build]:
    source = Archive(path)
    with cache.scratch() as prefix, progress.step(f"Reading the code of {path.name}"):
        return _all(contents.of_wheel(source, Metadata(source), prefix.resolve()).layout.places)


def _all(places: Mapping[str, str | Path]) -> dict[str, Build]:
    return {file: read(Path(place)) for file, place in places.items() if Path(place).is_file()}


def _read(path: Path) -> Build:
    scanned = scan(path, path.name)
    found = Build(
        cache.sha256(path),
        scanned.components,
        compilers=scanned.binary.compilers if scanned.binary else (),
        is_module=bool(scanned.binary and scanned.binary.role == "extension"),
        packed=bool(scanned.opaque and scanned.opaque.cause == "packed"),
        features=scanned.features,
        patches=scanned.patches,
    )
    with contextlib.suppress(elf.DamagedElf), elf.open_elf(path) as opened:
        if scanned.opaque or not opened.section(".text"):
            return found
        found = replace(found, code=_hash_of_code(opened), flags=_flags(opened))
        share = analysis.unoptimised_share(opened)
        if share is not None and not _OPTIMISED < share < _UNOPTIMISED:
            found = replace(found, optimised=share <= _OPTIMISED)
    return found


def _hash_of_code(opened: elf.Elf) -> str:
    digest = hashlib.sha256()
    for section in filter(None, map(opened.section, _CODE_SECTIONS)):
        for start in range(0, section.size if section.type != elf.SHT_NOBITS else 0, _CHUNK):
            digest.update(opened.slice(section.offset + start, min(_CHUNK, section.size - start)))
            opened.release()
    return digest.hexdigest()


def _flags(opened: elf.Elf) -> tuple[str, ...]:
    words = {word for each in compiler_switches.stated(opened) for word in each.values()}
    return tuple(sorted(word for word in words if not _IDLE_FLAGS.fullmatch(word)))
