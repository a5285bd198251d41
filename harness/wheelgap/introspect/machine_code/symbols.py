"""The symbols that a file asks for, and the init functions that it offers."""

import posixpath
import struct
from collections import defaultdict
from collections.abc import Collection
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from wheelgap.introspect.binaries import elf
from wheelgap.introspect.binaries.elf import Elf

# The prefixes of the C interfaces of CPython, PyPy and HPy.
PYTHON = ("Py", "_Py", "pypy_", "_pypy_", "HPy", "_HPy")
_INIT_PREFIXES = ("PyInit_", "PyModExport_", "HPyInit_", "_cffi_pypyinit_")
_CREATES_MODULE = ("PyModule_Create2", "PyModuleDef_Init", "PyPyModule_Create2")
_DT_VERSYM, _DT_VERDEF = 0x6FFFFFF0, 0x6FFFFFFC
_FIRST_VERSION = 2
_VERSIONS = "the table of symbol versions"


def own_module(file: str) -> str:
    """The last part of the name under which Python would import a file."""
    folder, name = posixpath.split(file)
    stem = name.partition(".")[0]
    return posixpath.basename(folder) if stem == "__init__" else stem


def module_state(opened: Elf, file: str) -> Literal["sound", "misnamed", "no-init"] | None:
    """See `Examined.module`. `None` for a file that shows no sign of being a module."""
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
