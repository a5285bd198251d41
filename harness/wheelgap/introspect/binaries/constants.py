"""Searches in the parts of an ELF file that hold constants, which are a small share of it."""

import re
import struct
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from wheelgap.introspect import device_code
from wheelgap.introspect.binaries.elf import PF_W, SHF_ALLOC, SHF_EXECINSTR, SHT_PROGBITS, Elf

_NOT_CONSTANTS = (".eh_frame", ".gcc_except_table", ".got")
# Windows fit the CPU's cache, so that each further needle costs no trip to memory.
_WINDOW = 1 << 20
_RELEASE_EVERY = 32
_MOST_HITS = 64
_CONTEXT = 256
# A linker keeps one library's constants together, mostly within this distance.
_NEAR = 1 << 18
# Sifting a window for needles takes as long as searching it for about this many.
_FEWEST_TO_SIFT = 4
_WORD, _HASH_BITS, _MULTIPLIER = 8, 18, np.uint64(0x9E3779B97F4A7C15)


class _Sieve:
    """Tells in one pass which of many needles some bytes may hold.

    Wherever a needle of 15 bytes or more lies, it covers aligned words of eight bytes. So it is
    absent if, for each of its eight alignments, one such word is. Shorter ones are always possible.
    """

    def __init__(self, needles: Iterable[bytes]) -> None:
        self._covered = [
            (needle, set(struct.unpack_from(f"<{max(len(needle) - at, 0) // _WORD}Q", needle[at:])))
            for needle in needles
            for at in range(_WORD)
        ]
        self._is_wanted = np.zeros(1 << _HASH_BITS, bool)
        every = np.array([word for _, words in self._covered for word in words], np.uint64)
        self._is_wanted[self._hashes(every)] = True

    def possible(self, data: bytes) -> set[bytes]:
        words = np.frombuffer(data, "<u8", len(data) // _WORD)
        seen = set(words[self._is_wanted.take(self._hashes(words))].tolist())
        return {needle for needle, covered in self._covered if covered <= seen}

    @staticmethod
    def _hashes(words: NDArray[np.uint64]) -> NDArray[np.int64]:
        hashes = words * _MULTIPLIER
        hashes >>= np.uint64(64 - _HASH_BITS)
        return hashes.view(np.int64)


class Image:
    """An ELF file as signatures see it: its constants to search, and its functions by name."""

    def __init__(self, elf: Elf) -> None:
        self.elf = elf
        loaded = [s for s in elf.sections if s.type == SHT_PROGBITS and s.flags & SHF_ALLOC]
        everything = [(load.offset, load.file_size) for load in elf.loads]
        self._code = [(s.offset, s.size) for s in loaded if s.flags & SHF_EXECINSTR] or everything
        skipped = (*_NOT_CONSTANTS, *device_code.sections())
        self._constants = [
            (s.offset, s.size)
            for s in loaded
            if not s.flags & SHF_EXECINSTR and not s.name.startswith(skipped)
        ] or everything
        self._hits: dict[bytes, list[int]] = {}

    def prepare(self, needles: Iterable[bytes]) -> None:
        """Look for many needles in one pass."""
        self._hits |= self._scan(self._constants, set(needles) - self._hits.keys())

    def find(self, needle: bytes) -> list[int]:
        """The offsets of a needle's first occurrences among the constants."""
        self.prepare([needle])
        return self._hits[needle]

    def holds(self, needle: bytes, near: bytes) -> bool:
        """Whether `find` gives anything. It is quicker if the needle lies close to `near`."""
        for offset in self.find(near)[:1] if needle not in self._hits else ():
            start, size = next(span for span in self._constants if 0 <= offset - span[0] < span[1])
            first, last = max(offset - _NEAR, start), min(offset + _NEAR, start + size)
            if needle in self.elf.data[first:last]:
                return True
        return bool(self.find(needle))

    def find_in_code(self, needle: bytes) -> list[int]:
        """As `find`, among the instructions."""
        return self._scan(self._code, {needle})[needle]

    def search(self, anchor: bytes, pattern: bytes) -> re.Match[bytes] | None:
        """The first match of a regular expression close to some literal text."""
        for offset in self.find(anchor):
            around = self.elf.data[max(offset - _CONTEXT, 0) : offset + _CONTEXT]
            if found := re.search(pattern, around):
                return found
        return None

    def matches(self, pattern: bytes) -> Iterator[tuple[int, bytes]]:
        """The offset and bytes of each short match among the constants. It reads all of them."""
        for start, window in self._windows(self._constants, overlap=_CONTEXT):
            for found in re.finditer(pattern, window):
                if found.start() < _WINDOW:
                    yield start + found.start(), found[0]

    def text_at(self, offset: int, longest: int) -> str:
        """The C string at an offset of the file, cut at `longest` bytes."""
        return self.elf.data[offset : offset + longest].partition(b"\0")[0].decode(errors="replace")

    def is_pointed_to(self, offset: int) -> bool:
        """Whether a variable starts out as a pointer to this offset of the file."""
        if (address := self.elf.address_of(offset)) is None:
            return False
        # Packed relocations leave the address in the variable itself.
        data = (load for load in self.elf.loads if load.flags & PF_W)
        return address in self.elf.relocations["addend"] or any(
            address.to_bytes(_WORD, "little") in self.elf.slice(load.offset, load.file_size)
            for load in data
        )

    def function(self, name: str) -> tuple[int, int] | None:
        """The address and size of a function that the file defines."""
        for symbols in (self.elf.dynamic_symbols, self.elf.static_symbols):
            for row in symbols.table[symbols.named(name) & symbols.functions]:
                return int(row["value"]), int(row["size"])
        return None

    def _scan(self, spans: list[tuple[int, int]], needles: set[bytes]) -> dict[bytes, list[int]]:
        hits: dict[bytes, list[int]] = {needle: [] for needle in needles}
        if not needles:
            return hits
        sieve = _Sieve(needles) if len(needles) >= _FEWEST_TO_SIFT else None
        for start, window in self._windows(spans, overlap=max(map(len, needles)) - 1):
            for needle in sieve.possible(window) if sieve else needles:
                found, at = hits[needle], window.find(needle)
                while 0 <= at < _WINDOW and len(found) < _MOST_HITS:
                    found.append(start + at)
                    at = window.find(needle, at + 1)
        return hits

    def _windows(self, spans: list[tuple[int, int]], overlap: int) -> Iterator[tuple[int, bytes]]:
        done = 0
        # Spans may overlap in a damaged file; each byte is read once all the same.
        for offset, size in sorted(spans):
            end = offset + size
            for count, start in enumerate(range(max(offset, done), end, _WINDOW), 1):
                yield start, self.elf.slice(start, min(_WINDOW + overlap, end - start), "a section")
                if count % _RELEASE_EVERY == 0:
                    self.elf.release()
            done = max(done, end)
