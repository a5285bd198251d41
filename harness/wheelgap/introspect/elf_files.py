"""Everything that one ELF file says by itself."""

import contextlib
import re
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from wheelgap.introspect import policy
from wheelgap.introspect.binaries import elf, packed
from wheelgap.introspect.binaries.constants import Image
from wheelgap.introspect.binaries.elf import DamagedElf, Elf, UnsupportedElf
from wheelgap.introspect.model import Binary, Component, Opaque
from wheelgap.introspect.signatures import components, feature_sets
from wheelgap.plugins.gpu import fatbin

_GPU_ARCHITECTURES = ("cuda", "amdgpu")
_COMPILERS = {
    "GCC": rb"GCC: \([^\0]*?\) (\d+(?:\.\d+)+)",
    "Clang": rb"clang version (\d+(?:\.\d+)+)",
    "rustc": rb"rustc version (\d+(?:\.\d+)+)",
    "Intel": rb"Intel\(R\) [^\0]{0,200}?(?:Compiler|Version) (\d+(?:\.\d+)+)",
}


@dataclass(frozen=True)
class Scanned:
    """`binary` is `None` if not even the headers can be read; its `needed` is yet to be resolved.

    `imports` holds only the symbols that some policy forbids.
    """

    binary: Binary | None = None
    needed: tuple[str, ...] = ()
    imports: frozenset[str] = frozenset()
    components: tuple[Component, ...] = ()
    gpu_code: Counter[frozenset[fatbin.Target]] = field(default_factory=Counter)
    features: dict[str, bool] = field(default_factory=dict)
    opaque: Opaque | None = None
    toolkit: int = 0
    features_of: str | None = None
    patches: tuple[str, ...] = ()


def scan(path: Path, file: str) -> Scanned:
    """Read the file at `path`, which the target calls `file`. Damage is reported, not raised."""
    scanned = Scanned()
    try:
        with elf.open_elf(path) as opened:
            if not _is_loadable(opened):
                return scanned
            scanned = _declared(opened, file)
            if reason := packed.packer(opened):
                return replace(scanned, opaque=Opaque(file, reason, "packed"))
            return _embedded(opened, file, scanned)
    except UnsupportedElf as error:
        with path.open("rb") as stream:
            binary = Binary(file, path.stat().st_size, elf.architecture(stream.read(64)))
        return Scanned(binary, opaque=Opaque(file, f"not read: {error}", "unsupported"))
    except DamagedElf as error:
        return replace(scanned, opaque=Opaque(file, f"damaged ELF file: {error}", "damaged"))


def search_path(opened: Elf, tag: int) -> tuple[str, ...]:
    """The folders of DT_RPATH or DT_RUNPATH. The loader takes the last such entry."""
    entries = opened.dynamic_strings(tag)
    return tuple(entries[-1].split(":")) if entries and entries[-1] else ()


def _is_loadable(opened: Elf) -> bool:
    """Object files, GPU code and detached debug data are ELF files that no loader takes."""
    if opened.type not in (elf.ET_EXEC, elf.ET_DYN) or opened.architecture in _GPU_ARCHITECTURES:
        return False
    if not opened.loads:
        raise DamagedElf("it has no segment to load")
    dynamic = opened.segment(elf.PT_DYNAMIC)
    return not dynamic or dynamic.file_size > 0


def _declared(opened: Elf, file: str) -> Scanned:
    needed = tuple(dict.fromkeys(opened.dynamic_strings(elf.DT_NEEDED)))
    symbols, stack = opened.dynamic_symbols, opened.segment(elf.PT_GNU_STACK)
    required = ~symbols.defined & (symbols.table["info"] >> 4 == elf.STB_GLOBAL)
    soname = next(iter(opened.dynamic_strings(elf.DT_SONAME)), None)
    binary = Binary(
        file,
        size=len(opened.data),
        architecture=opened.architecture,
        role=_role(opened, file),
        libc=_libc(needed),
        soname=soname,
        rpath=search_path(opened, elf.DT_RPATH),
        runpath=search_path(opened, elf.DT_RUNPATH),
        exec_stack=bool(stack.flags & elf.PF_X) if stack else opened.architecture == "x86_64",
        symbol_versions=opened.version_needs,
        compilers=_compilers(opened),
    )
    return Scanned(binary, needed, policy.forbidden_anywhere() & set(symbols.names(required)))


def _embedded(opened: Elf, file: str, scanned: Scanned) -> Scanned:
    assert scanned.binary
    image = Image(opened)
    held = tuple(components.held(image, file, scanned.binary.soname))
    needed = set(filter(None, map(components.component_name, scanned.needed)))
    stated = ((each, each.read(image, held, needed)) for each in feature_sets.known())
    owner, features = next((pair for pair in stated if pair[1]), (None, {}))
    return replace(
        scanned,
        components=held,
        gpu_code=fatbin.targets(opened),
        toolkit=fatbin.toolkit(opened),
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
