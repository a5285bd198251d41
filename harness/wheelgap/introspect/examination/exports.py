"""Exported symbols that seem to be another library's, for which no signature is needed."""

import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from wheelgap.introspect.binaries import elf
from wheelgap.introspect.binaries.elf import Elf
from wheelgap.introspect.examination.model import SymbolGroup

# A module's own helpers share a prefix too, but seldom so many of them as a library's functions.
FEWEST_OF_A_LIBRARY = 200
# The run time alone defines these: its handler of exceptions, and std::locale::classic().
_CPP_RUNTIME = ("__gxx_personality_v0", "_ZNSt6locale7classicEv", "_ZNSt3__16locale7classicEv")
_NAMESPACE = re.compile(r"_Z(?:T[VIS])?NK?(\d{1,3})")
# A name's first word: xml of xmlParseFile, ZSTD of ZSTD_compress, X509 of X509_free.
_FIRST_WORD = re.compile(r"(?!_Z)_*([A-Z]?[a-z][a-z\d]*|[A-Z][A-Z\d]*(?![a-z]))")


def groups(opened: Elf) -> Iterator[SymbolGroup]:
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
