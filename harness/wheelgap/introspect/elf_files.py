"""Reads one ELF file into its `ElfFile`. Damage is reported in the record, and never raised."""

import contextlib
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from wheelgap import cache
from wheelgap.introspect import device_code, fingerprint_cache, policy
from wheelgap.introspect.binaries import elf
from wheelgap.introspect.binaries.constants import Image
from wheelgap.introspect.binaries.elf import DamagedElf, Elf, UnsupportedElf
from wheelgap.introspect.model import BUILD_PARTS, ElfFile, Opaque, Part, as_text
from wheelgap.introspect.signatures import components, feature_sets

_COMPILERS = {
    "GCC": rb"GCC: \([^\0]*?\) (\d+(?:\.\d+)+)",
    "Clang": rb"clang version (\d+(?:\.\d+)+)",
    "rustc": rb"rustc version (\d+(?:\.\d+)+)",
    "Intel": rb"Intel\(R\) [^\0]{0,200}?(?:Compiler|Version) (\d+(?:\.\d+)+)",
}
_UPX_MAGIC = b"UPX!"
_EDGE = 4096
_SAMPLES, _SAMPLE_SIZE = 32, 2048
# Machine code stays under 7 bits a byte; compressed data comes close to 8.
_COMPRESSED_BITS = 7.6


def read(path: Path, name: str) -> ElfFile:
    """The headers, libraries, features and device code of a file that its target calls `name`."""
    found = ElfFile(name, path.stat().st_size, architecture="")
    try:
        with elf.open_elf(path) as opened:
            if not _is_loadable(opened):
                return found
            found = _headers(opened, name)
            if reason := _packer(opened):
                return replace(found, opaque=Opaque(name, reason, "packed"))
            return _contents(opened, found)
    except UnsupportedElf as error:
        with path.open("rb") as stream:
            header = stream.read(64)
        processor = device_code.machines().get(elf.machine(header)) or elf.architecture(header)
        opaque = Opaque(name, f"not read: {error}", "unsupported")
        return replace(found, architecture=processor, opaque=opaque)
    except DamagedElf as error:
        return replace(found, opaque=Opaque(name, f"damaged ELF file: {error}", "damaged"))


def read_parts(path: Path, found: ElfFile, parts: Sequence[Part]) -> ElfFile:
    """The record that `read` gave, with these parts added as far as the file can be read."""
    if parts and found.readable:
        from wheelgap.introspect.machine_code import parts as readers  # loads the disassembler

        with elf.open_elf(path) as opened:
            found = readers.read(opened, found, parts)
    return replace(found, code=cache.sha256(path)) if "build" in parts and not found.code else found


def cached(path: Path, name: str, parts: Sequence[Part] = ()) -> ElfFile:
    """As `read` and `read_parts`, for a file that stays on disk. The same bytes are read once."""
    key = fingerprint_cache.key("file", name, cache.sha256(path), parts)
    if not (found := fingerprint_cache.load(key, ElfFile)):
        found = read_parts(path, cached(path, name), parts) if parts else read(path, name)
        fingerprint_cache.save(key, found)
    return found


def build(path: Path) -> ElfFile:
    """How a file was built: what it holds, the hash of its code, its flags and optimisation."""
    return as_text(cached(path, path.name, BUILD_PARTS))


def _is_loadable(opened: Elf) -> bool:
    """Object files, device code and detached debug data are ELF files that no loader takes."""
    is_for_device = elf.machine(opened.data) in device_code.machines()
    if opened.type not in (elf.ET_EXEC, elf.ET_DYN) or is_for_device:
        return False
    if not opened.loads:
        raise DamagedElf("it has no segment to load")
    dynamic = opened.segment(elf.PT_DYNAMIC)
    return not dynamic or dynamic.file_size > 0


def _headers(opened: Elf, file: str) -> ElfFile:
    needed = tuple(dict.fromkeys(opened.dynamic_strings(elf.DT_NEEDED)))
    symbols, stack = opened.dynamic_symbols, opened.segment(elf.PT_GNU_STACK)
    required = ~symbols.defined & (symbols.table["info"] >> 4 == elf.STB_GLOBAL)
    soname = next(iter(opened.dynamic_strings(elf.DT_SONAME)), None)
    return ElfFile(
        file,
        size=len(opened.data),
        architecture=opened.architecture,
        role=_role(opened, file),
        libc=_libc(needed),
        soname=soname,
        rpath=opened.search_path(elf.DT_RPATH),
        runpath=opened.search_path(elf.DT_RUNPATH),
        exec_stack=bool(stack.flags & elf.PF_X) if stack else opened.architecture == "x86_64",
        symbol_versions=opened.version_needs,
        compilers=_compilers(opened),
        needed_names=needed,
        restricted_imports=tuple(sorted(policy.forbidden_anywhere() & {*symbols.names(required)})),
    )


def _contents(opened: Elf, found: ElfFile) -> ElfFile:
    image = Image(opened)
    held = tuple(components.held(image, found.file, found.soname))
    needed = set(filter(None, map(components.component_name, found.needed_names)))
    stated = ((each, each.read(image, held, needed)) for each in feature_sets.known())
    owner, features = next((pair for pair in stated if pair[1]), (None, {}))
    return replace(
        found,
        components=held,
        kernels=tuple(each for reader in device_code.readers() for each in reader.read(opened)),
        features=features,
        features_of=owner.name if owner else None,
        patches=owner.find_patches(opened) if owner else (),
    )


def _role(opened: Elf, file: str) -> Literal["extension", "library", "program"]:
    named_as_library = re.search(r"\.so(\.|$)", file)
    symbols = opened.dynamic_symbols
    module = file.rpartition("/")[2].partition(".")[0]
    if named_as_library and (symbols.named(f"PyInit_{module}") & symbols.defined).any():
        return "extension"
    starts = opened.segment(elf.PT_INTERP) or opened.entry
    return (
        "program" if opened.type == elf.ET_EXEC or (starts and not named_as_library) else "library"
    )


def _libc(needed: tuple[str, ...]) -> Literal["glibc", "musl"] | None:
    if any(name == "libc.so" or name.startswith(("libc.musl-", "ld-musl-")) for name in needed):
        return "musl"
    return "glibc" if any(name.startswith(("libc.so.6", "ld-linux")) for name in needed) else None


def _compilers(opened: Elf) -> tuple[str, ...]:
    comment = b""
    with contextlib.suppress(DamagedElf):  # a packed file has no usable section table
        if section := opened.section(".comment"):
            comment = opened.contents(section)[: 1 << 20]
    found = {
        f"{name} {version.decode()}"
        for name, pattern in _COMPILERS.items()
        for version in re.findall(pattern, comment)
    }
    return tuple(sorted(found))


def _packer(opened: Elf) -> str | None:
    """Why the file looks packed (compressed, with a stub that unpacks it), if it does."""
    try:
        text, has_sections = opened.section(".text"), bool(opened.sections)
    except DamagedElf:
        text, has_sections = None, False
    in_header = _UPX_MAGIC in opened.data[:_EDGE] and not has_sections
    # UPX ends a file with a 32-byte record that starts with its magic, and a 4-byte offset.
    if in_header or opened.data[-36:-32] == _UPX_MAGIC:
        return "packed with UPX"
    spans = [(load.offset, load.file_size) for load in opened.loads if load.flags & elf.PF_X]
    if has_sections:
        spans = [(text.offset, text.size)] if text else []
    offset, size = max(spans, key=lambda span: span[1], default=(0, 0))
    if size >= _SAMPLES * _SAMPLE_SIZE and _entropy(opened, offset, size) > _COMPRESSED_BITS:
        return "packed: its code is compressed or encrypted"
    return None


def _entropy(opened: Elf, offset: int, size: int) -> float:
    starts = (offset + size // _SAMPLES * index for index in range(_SAMPLES))
    sample = b"".join(opened.data[start : start + _SAMPLE_SIZE] for start in starts)
    counts = np.bincount(np.frombuffer(sample, np.uint8))
    shares = counts[counts > 0] / len(sample)
    return float(-(shares * np.log2(shares)).sum())
