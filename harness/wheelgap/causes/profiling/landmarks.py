"""Places in a library's code whose component is certain, even where the library is stripped.

Code gives itself away by an exported name, or by referring to a text or a table that only one
component has. Plug-ins list those as `Landmarks`, or else a library's signature stands in.
"""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from wheelgap import cache, registry
from wheelgap.causes.knowledge import Landmarks
from wheelgap.introspect import fingerprint_cache
from wheelgap.introspect.binaries.elf import (
    PF_W,
    PF_X,
    R_X86_64_RELATIVE,
    SHF_ALLOC,
    SHF_EXECINSTR,
    SHF_WRITE,
    STB_WEAK,
    Elf,
)
from wheelgap.introspect.signatures import families
from wheelgap.introspect.signatures.families import Signature

Addresses = NDArray[np.int64]


def _of_signature(signature: Signature) -> Landmarks:
    """A signature's symbols and marks are the library's own, so they show where its code lies."""
    marks = dict.fromkeys(mark for group in signature.marks for mark in group)
    functions = (f"{each}\0" for each in marks if isinstance(each, str))
    texts = tuple(re.escape(each) for each in marks if isinstance(each, bytes))
    return Landmarks((signature.name,), (*signature.prefixes, *functions), texts)


_OFFERED = registry.collect("landmarks", Landmarks)
# The libraries that a plug-in gives landmarks for. Any other has only those of its signature,
# which may leave most of its code in a stripped file unclaimed.
WELL_MARKED = {name for each in _OFFERED for name in each.components}
KNOWN = (*_OFFERED, *(_of_signature(s) for s in families.signatures() if s.name not in WELL_MARKED))
OPERATIONS = {n: re.compile(m.operations) for m in KNOWN if m.operations for n in m.components}

_CHUNK = 1 << 23
# `lea` or `mov` of a 64-bit register from an address relative to the next instruction.
_REX_W, _LEA, _MOV, _RIP_RELATIVE, _LENGTH = 0x48, 0x8D, 0x8B, 0x05, 7


class Pointers:
    """The pointers that the loader writes into a library's data."""

    def __init__(self, elf: Elf) -> None:
        table = elf.relocations[elf.relocations["type"] == R_X86_64_RELATIVE]
        table = table[np.argsort(table["offset"])]
        self.slots: Addresses = table["offset"].astype(np.int64)
        self.targets: Addresses = table["addend"].astype(np.int64)

    def follow(self, addresses: Addresses) -> Addresses:
        """Each address, or what it points to if it holds a pointer."""
        if not self.slots.size:
            return addresses
        at = np.searchsorted(self.slots, addresses).clip(max=self.slots.size - 1)
        return np.where(self.slots[at] == addresses, self.targets[at], addresses)

    def at(self, address: int) -> int | None:
        """What an address points to, if it holds a pointer to somewhere else."""
        index = self.slots.searchsorted(address)
        if index == self.slots.size or self.slots[index] != address:
            return None
        return None if (target := int(self.targets[index])) == address else target


def of_file(path: Path, elf: Elf) -> tuple[Addresses, Addresses]:
    """`find` for the file that `elf` reads. That reads all the code, so it is cached."""
    finders = fingerprint_cache.code_version(), cache.code_digest([Path(__file__)]), repr(KNOWN)
    key = cache.key("landmarks", cache.sha256(path), finders)
    if not (kept := fingerprint_cache.load(key, tuple[list[int], list[int]])):
        addresses, owners = find(elf)
        fingerprint_cache.save(key, kept := (addresses.tolist(), owners.tolist()))
    return np.array(kept[0], np.int64), np.array(kept[1], np.int64)


def find(elf: Elf) -> tuple[Addresses, Addresses]:
    """The landmarks' addresses in order, and for each the place of its component in `KNOWN`."""
    found = [*_named(elf), *_referring(elf, Pointers(elf))]
    addresses = np.concatenate([places for places, _ in found])
    owners = np.concatenate([np.full(places.size, KNOWN.index(marks)) for places, marks in found])
    order = np.argsort(addresses, kind="stable")
    return addresses[order], owners[order]


def _named(elf: Elf) -> Iterator[tuple[Addresses, Landmarks]]:
    for symbols in (elf.dynamic_symbols, elf.static_symbols):
        strong = symbols.table["info"] >> 4 != STB_WEAK
        for marks in KNOWN:
            chosen = symbols.functions & symbols.starting_with(*marks.symbols)
            if not marks.is_linked_first:
                chosen &= strong
            yield symbols.table["value"][chosen].astype(np.int64), marks


def _referring(elf: Elf, pointers: Pointers) -> Iterator[tuple[Addresses, Landmarks]]:
    constants = list(_constants(elf))
    texts = [_texts(constants, marks) for marks in KNOWN]
    tables = [_tables(constants, marks) for marks in KNOWN]
    every_table = [address for each in tables for address in each]
    everything = [*every_table, *(address for each in texts for address in each)]
    for sites, targets, takes_address in _references(elf):
        # A table of texts is two pointers away: the offset table's entry, then its own first entry.
        taken = pointers.follow(pointers.follow(targets[takes_address]))
        # Few of the references are to a landmark, so the others are dropped once for all libraries.
        taking, taken = _among(everything, sites[takes_address], taken)
        reading, read = _among(every_table, sites, targets)
        for marks, its_texts, its_tables in zip(KNOWN, texts, tables, strict=True):
            yield taking[np.isin(taken, its_texts + its_tables)], marks
            # SIMD routines read their few tables in place.
            yield reading[np.isin(read, its_tables)], marks


def _among(wanted: list[int], sites: Addresses, targets: Addresses) -> tuple[Addresses, Addresses]:
    """The sites whose targets are wanted, and those targets."""
    kept = np.isin(targets, wanted)
    return sites[kept], targets[kept]


def _texts(constants: list[tuple[int, bytes]], marks: Landmarks) -> list[int]:
    return [
        address + data.rfind(b"\0", 0, found.start() + 1) + 1
        for address, data in constants
        for text in marks.texts
        for found in re.finditer(text, data)
    ]


def _tables(constants: list[tuple[int, bytes]], marks: Landmarks) -> list[int]:
    return [
        address + found.start()
        for address, data in constants
        for table in marks.tables
        for found in re.finditer(table, data)
    ]


def _constants(elf: Elf) -> Iterator[tuple[int, bytes]]:
    if not elf.sections:
        for load in elf.loads:
            if not load.flags & PF_W:
                yield load.address, elf.slice(load.offset, load.file_size)
    for section in elf.sections:
        kind = section.flags & (SHF_ALLOC | SHF_WRITE | SHF_EXECINSTR)
        if kind == SHF_ALLOC and "rodata" in section.name:
            yield section.address, elf.contents(section)


def _references(elf: Elf) -> Iterator[tuple[Addresses, Addresses, NDArray[np.bool_]]]:
    """What looks like an operand in memory: where, its target, and whether `lea` or `mov` has it.

    Disassembling all the code would take minutes.
    """
    for load in elf.loads if elf.architecture == "x86_64" else ():
        for start in range(0, load.file_size if load.flags & PF_X else 0, _CHUNK):
            size = min(_CHUNK + _LENGTH - 1, load.file_size - start)
            code = np.frombuffer(elf.slice(load.offset + start, size), np.uint8)
            at = np.flatnonzero(code[2 : 3 - _LENGTH] & 0xC7 == _RIP_RELATIVE)
            # The four bytes from each offset on, as a number.
            words = np.ndarray((max(size - 3, 0),), "<i4", code, strides=(1,))
            distances, opcodes = words[at + 3], code[at + 1]
            sites = at + load.address + start
            takes_address = (code[at] & 0xFB == _REX_W) & ((opcodes == _LEA) | (opcodes == _MOV))
            yield sites, sites + _LENGTH + distances, takes_address
