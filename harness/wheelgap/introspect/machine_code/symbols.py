"""What a file's dynamic symbols show: its imports, init functions, exports and thread storage."""

import posixpath
import re
import struct
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from wheelgap.introspect.binaries import elf
from wheelgap.introspect.binaries.elf import Elf
from wheelgap.introspect.model import SymbolGroup

# The prefixes of the C interfaces of CPython, PyPy and HPy.
PYTHON = ("Py", "_Py", "pypy_", "_pypy_", "HPy", "_HPy")
_INIT_PREFIXES = ("PyInit_", "PyModExport_", "HPyInit_", "_cffi_pypyinit_")
_CREATES_MODULE = ("PyModule_Create2", "PyModuleDef_Init", "PyPyModule_Create2")
_DT_VERSYM, _DT_VERDEF = 0x6FFFFFF0, 0x6FFFFFFC
_FIRST_VERSION = 2
_VERSIONS = "the table of symbol versions"
# A module's own helpers share a prefix too, but seldom so many of them as a library's functions.
FEWEST_OF_A_LIBRARY = 200
# The run time alone defines these: its handler of exceptions, and std::locale::classic().
_CPP_RUNTIME = ("__gxx_personality_v0", "_ZNSt6locale7classicEv", "_ZNSt3__16locale7classicEv")
_NAMESPACE = re.compile(r"_Z(?:T[VIS])?NK?(\d{1,3})")
# A name's first word: xml of xmlParseFile, ZSTD of ZSTD_compress, X509 of X509_free.
_FIRST_WORD = re.compile(r"(?!_Z)_*([A-Z]?[a-z][a-z\d]*|[A-Z][A-Z\d]*(?![a-z]))")
_PT_TLS = 7
# The relocation of the initial-exec model: R_X86_64_TPOFF64 and R_AARCH64_TLS_TPREL.
_INITIAL_EXEC = {"x86_64": 18, "aarch64": 1030}


def own_module(file: str) -> str:
    """The last part of the name under which Python would import a file."""
    folder, name = posixpath.split(file)
    stem = name.partition(".")[0]
    return posixpath.basename(folder) if stem == "__init__" else stem


def module_state(opened: Elf, file: str) -> Literal["sound", "misnamed", "no-init"] | None:
    """See `ElfFile.module`. `None` for a file that shows no sign of being a module."""
    symbols, name = opened.dynamic_symbols, own_module(file)
    own = [prefix + name for prefix in (*_INIT_PREFIXES, "init")]  # the last is Python 2's
    if not name.isascii():
        own.append("PyInitU_" + name.encode("punycode").decode().replace("-", "_"))
    if (symbols.named(*own) & symbols.defined).any():
        return "sound"
    if (symbols.starting_with(*_INIT_PREFIXES) & symbols.defined).any():
        return "misnamed"
    return "no-init" if (symbols.named(*_CREATES_MODULE) & ~symbols.defined).any() else None


def unversioned_imports(opened: Elf) -> tuple[str, ...]:
    """The symbols that relocations require. One with a version was found by the linker."""
    symbols = opened.dynamic_symbols
    required = ~symbols.defined & (symbols.table["info"] >> 4 == elf.STB_GLOBAL)
    used = np.zeros(len(symbols), bool)
    for table in (opened.relocations, opened.plt_relocations):
        used[table["symbol"][table["symbol"] < len(symbols)]] = True
    required &= _version_indices(opened) < _FIRST_VERSION
    return tuple(sorted(filter(None, symbols.names(required & used))))


def export_versions(opened: Elf) -> dict[str, set[str]]:
    """Each symbol that a file defines, with its versions, as in {"getrandom": {"GLIBC_2.25"}}."""
    symbols, found = opened.dynamic_symbols, defaultdict(set)
    versions, address = {}, opened.tags.get(_DT_VERDEF)
    while address is not None:
        index, first, following = struct.unpack("<4xH6xII", opened.read(address, 20, _VERSIONS))
        start = int.from_bytes(opened.read(address + first, 4, _VERSIONS), "little")
        versions[index] = symbols.text(start) if index >= _FIRST_VERSION else ""
        address = address + following if following else None
    indices = _version_indices(opened)[symbols.defined].tolist()
    for name, index in zip(symbols.names(symbols.defined), indices, strict=True):
        found[name].add(versions.get(index, ""))
    return dict(found)


def exported_among(opened: Elf, names: Collection[str]) -> set[str]:
    """Those of the names that a file defines for others."""
    symbols = opened.dynamic_symbols
    offered = symbols.defined & (symbols.table["info"] >> 4 != elf.STB_LOCAL)
    # Comparing the first three bytes spares decoding most names of a large library.
    text = np.frombuffer(symbols.strings + b"\0", np.uint8)
    starts = text.take(symbols.table["name"].astype(np.int64)[:, None] + (0, 1, 2), mode="clip")
    wanted = np.array([name.encode()[:3] for name in names], "S3")
    starts[starts[:, 1] == 0, 2] = 0
    offered &= np.isin(starts.view("S3")[:, 0], wanted)
    return set(symbols.names(offered)).intersection(names)


def _version_indices(opened: Elf) -> NDArray[np.uint16]:
    count = len(opened.dynamic_symbols)
    address = opened.tags.get(_DT_VERSYM)
    raw = opened.read(address, 2 * count, _VERSIONS) if address else bytes(2 * count)
    return np.asarray(np.frombuffer(raw, "<u2") & 0x7FFF, np.uint16)


def export_groups(opened: Elf) -> Iterator[SymbolGroup]:
    """The large groups of exported symbols with one prefix or C++ namespace, largest first.

    A group counts only if the file itself reaches some of it through the loader, which may then
    bind those uses to another copy. Weak symbols are left out: they are inline functions.
    """
    symbols = opened.dynamic_symbols
    strong = np.flatnonzero(symbols.exported & (symbols.table["info"] >> 4 == elf.STB_GLOBAL))
    used = np.concatenate([opened.relocations["symbol"], opened.plt_relocations["symbol"]])
    found: dict[str, dict[str, bool]] = defaultdict(dict)
    for name, is_used in zip(symbols.names(strong), np.isin(strong, used).tolist(), strict=True):
        if prefix := _prefix(name):
            found[prefix][name] = is_used
    for prefix, names in sorted(found.items(), key=lambda item: (-len(item[1]), item[0])):
        if len(names) >= FEWEST_OF_A_LIBRARY and any(names.values()):
            example = min(filter(names.get, names))
            yield SymbolGroup(prefix, len(names), example, _library_named(opened, prefix))


def offers_cpp_runtime(opened: Elf) -> bool:
    """Whether a file exports what only a copy of libstdc++, libc++ or libc++abi defines."""
    symbols = opened.dynamic_symbols
    return bool((symbols.named(*_CPP_RUNTIME) & symbols.exported).any())


def _prefix(name: str) -> str | None:
    if found := _NAMESPACE.match(name):
        return name[found.end() : found.end() + int(found[1])] + "::"
    return found[1] if (found := _FIRST_WORD.match(name)) else None


def _library_named(opened: Elf, prefix: str) -> str | None:
    """The library of that prefix, such as libxml2 for xml, if the file's text mentions one."""
    word = re.escape(prefix.removesuffix("::").lower().encode())
    found: list[bytes] = re.findall(rb"lib%s\d?(?![a-z\d])" % word, opened.data)
    return max(found).decode() if found else None


def static_tls(opened: Elf) -> int:
    """The bytes of thread-local storage at a fixed place; 0 if it can be allocated on demand.

    One initial-exec access to a variable of the file's own makes its whole block static.
    """
    block, rows, symbols = opened.segment(_PT_TLS), opened.relocations, opened.dynamic_symbols
    accessed = rows["symbol"][rows["type"] == _INITIAL_EXEC.get(opened.architecture, -1)]
    is_own = (accessed == 0) | np.isin(accessed, np.flatnonzero(symbols.defined))
    return block.memory_size if block and is_own.any() else 0
