"""Rewrites libmxnet.so with LIEF. Runs as a process of its own, because it needs much memory."""

import sys
from collections.abc import Collection
from pathlib import Path

import lief
import numpy as np

from wheelgap.plugin import elf, records
from wheelgap.plugins.mxnet.frontend import LIBRARY
from wheelgap.plugins.mxnet.patches import catalog, hooks
from wheelgap.plugins.mxnet.redirects import JUMP, JUMP_OPCODE, PREFIX
from wheelgap.plugins.mxnet.relink.plan import Plan

ELF = lief.ELF
_SLOT_SIZE = 8
_PAGE_SIZE = 4096
_TABLES = {
    ELF.DynamicEntry.TAG.RELA: ELF.DynamicEntry.TAG.RELASZ,
    ELF.DynamicEntry.TAG.JMPREL: ELF.DynamicEntry.TAG.PLTRELSZ,
}


def rewrite(tree: Path, plan: Plan) -> None:
    """Carry a plan out on an unpacked wheel, in place."""
    for file in sorted({LIBRARY, *plan.executable_stacks}):
        binary = ELF.parse(tree / file)
        assert binary is not None
        if file == LIBRARY:
            _redirect(binary, plan.entries)
            _hide(binary, set(plan.hidden))
            _import_hooks(binary, plan.bindings.values())
        if file in plan.executable_stacks:
            _protect_stack(binary)
        _write(binary, tree / file)
    if plan.bindings:
        hooks.rebind(tree / LIBRARY, plan.bindings)


def _redirect(binary: ELF.Binary, entries: dict[str, dict[str, int]]) -> None:
    """Make each function jump through a new slot, which the loader fills with the adapter's."""
    text = binary.get_section(".text")
    assert text is not None
    before = text.virtual_address
    slots = ELF.Segment()
    slots.type = ELF.Segment.TYPE.LOAD
    slots.flags = ELF.Segment.FLAGS.R | ELF.Segment.FLAGS.W
    slots.alignment = _PAGE_SIZE
    slots.content = memoryview(bytes(_PAGE_SIZE))
    added = binary.add(slots)
    assert added is not None
    slot = added.virtual_address
    # Making room for the new segment's header moves all the code.
    shift = text.virtual_address - before
    for adapter, functions in entries.items():
        binary.add_library(adapter)
        for name, address in functions.items():
            _bind(binary, slot, PREFIX + name)
            start = address + shift
            binary.patch_address(start, list(JUMP.pack(JUMP_OPCODE, slot - start - JUMP.size)))
            slot += _SLOT_SIZE


def _import_hooks(binary: ELF.Binary, names: Collection[str]) -> None:
    if names:
        binary.add_library(catalog.LIBRARY)
    for name in sorted(names):
        _import(binary, name)


def _import(binary: ELF.Binary, name: str) -> ELF.Symbol:
    symbol = ELF.Symbol()
    symbol.name = name
    symbol.type = ELF.Symbol.TYPE.FUNC
    symbol.binding = ELF.Symbol.BINDING.GLOBAL
    return binary.add_dynamic_symbol(symbol, ELF.SymbolVersion.global_)


def _bind(binary: ELF.Binary, slot: int, name: str) -> None:
    relocation = ELF.Relocation(
        slot, type=ELF.Relocation.TYPE.X86_64_GLOB_DAT, encoding=ELF.Relocation.ENCODING.RELA
    )
    relocation.symbol = _import(binary, name)
    binary.add_dynamic_relocation(relocation)


def _hide(binary: ELF.Binary, names: set[str]) -> None:
    """The library's own calls still reach these symbols, and no other file's do."""
    for symbol in binary.dynamic_symbols:
        if symbol.name in names:
            symbol.binding = ELF.Symbol.BINDING.LOCAL
            symbol.visibility = ELF.Symbol.VISIBILITY.HIDDEN


def _protect_stack(binary: ELF.Binary) -> None:
    # A file without this header keeps its executable stack, and then fails verification.
    for segment in binary.segments:
        if segment.type == ELF.Segment.TYPE.GNU_STACK:
            segment.remove(ELF.Segment.FLAGS.X)


def _write(binary: ELF.Binary, path: Path) -> None:
    """LIEF searches all the symbols for each relocation's, which takes minutes in a CUDA wheel.

    So it is given the null symbol, which it finds at once, and a number that it then writes in
    place of an index. The indexes are filled in afterwards, since writing reorders the symbols.
    """
    if not len(binary.dynamic_symbols):
        binary.write(str(path))
        return
    null, numbers = binary.dynamic_symbols[0], {"": 0}
    for relocation in (*binary.dynamic_relocations, *binary.pltgot_relocations):
        name = str(relocation.symbol.name) if relocation.symbol else ""
        relocation.symbol = null
        relocation.info = numbers.setdefault(name, len(numbers))
    binary.write(str(path))
    places: dict[str, int] = {}
    for place, symbol in enumerate(binary.dynamic_symbols):
        places.setdefault(str(symbol.name), place)
    indexes = np.array([places[name] for name in numbers])
    values = {entry.tag: entry.value for entry in binary.dynamic_entries}
    for start, size in _TABLES.items():
        if values.get(size):
            offset = binary.virtual_address_to_offset(values[start])
            assert isinstance(offset, int)
            table = np.memmap(
                path, elf.RELOCATION, "r+", offset, values[size] // elf.RELOCATION.itemsize
            )
            table["symbol"] = indexes[table["symbol"]]
            table.flush()


if __name__ == "__main__":
    rewrite(Path(sys.argv[1]), records.load(Path(sys.argv[2]), Plan))
