"""Ties patches to libmxnet.so, and finds them there again.

The library reaches each patched function through a slot that the loader fills: in its PLT, in a
virtual table, or on the way to the adapter. Patching changes only which symbol a slot's relocation
names. No instruction changes, so putting the names back gives the unpatched library.
"""

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from wheelgap.plugin import Elf, open_elf
from wheelgap.plugin import elf as layout
from wheelgap.plugins.mxnet import redirects
from wheelgap.plugins.mxnet.patches.catalog import PATCHES, PREFIX, Patch

_TABLES = {layout.DT_RELA: layout.DT_RELASZ, layout.DT_JMPREL: layout.DT_PLTRELSZ}


def misfit(patch: Patch, elf: Elf) -> str | None:
    """Why a library cannot take the patch; None if it can."""
    symbols, bound = elf.dynamic_symbols, _bound(elf)
    for function in patch.functions:
        places = symbols.named(function.symbol)
        is_own = function.symbol.startswith("_Z")
        if is_own and not (places & symbols.exported).any():
            return f"its library does not export {function.title} with the expected signature"
        if function not in patch.calls and not (places & bound).any():
            return f"its library does not call {function.title} through a slot that can be rebound"
    return None


def bindings(patches: Iterable[Patch], entries: Collection[str]) -> dict[str, str]:
    """The hook's symbol for each symbol that it stands in for. `entries` are the adapter's."""
    found: dict[str, str] = {}
    for patch in patches:
        own = {function.symbol: hook for hook, function in patch.hooks.items()}
        adapters = {
            redirects.PREFIX + entry: hook
            for hook, entry in patch.adapter_hooks.items()
            if entry in entries
        }
        found = {symbol: PREFIX + hook for symbol, hook in (own | adapters).items()} | found
    return found


def rebind(library: Path, renamed: Mapping[str, str]) -> None:
    """Make the relocations of each symbol name another, which the library must already list."""
    with open_elf(library) as elf:
        symbols = elf.dynamic_symbols
        indexes = np.arange(len(symbols), dtype=np.uint32)
        for old, new in renamed.items():
            indexes[symbols.named(old)] = np.flatnonzero(symbols.named(new))[0]
        tables = [
            (elf.offset_of(elf.tags[start]) or 0, elf.tags[size] // layout.RELOCATION.itemsize)
            for start, size in _TABLES.items()
            if elf.tags.get(size)
        ]
    for offset, count in tables:
        table = np.memmap(library, layout.RELOCATION, "r+", offset, count)
        table["symbol"] = indexes[table["symbol"]]
        table.flush()


def applied(elf: Elf) -> tuple[str, ...]:
    """The names of the patches that a library calls."""
    symbols = elf.dynamic_symbols
    imported = symbols.starting_with(PREFIX) & ~symbols.defined
    called = set(symbols.names(imported & _bound(elf))) if imported.any() else set()
    return tuple(patch.name for patch in PATCHES if patch.own_hook in called)


def _bound(elf: Elf) -> NDArray[np.bool_]:
    """A mask of the dynamic symbols that some relocation names."""
    named = np.concatenate([elf.relocations["symbol"], elf.plt_relocations["symbol"]])
    return np.isin(np.arange(len(elf.dynamic_symbols)), named)
