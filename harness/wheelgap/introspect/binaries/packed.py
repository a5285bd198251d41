"""Whether an ELF file is packed: compressed, with a stub that unpacks it as it loads."""

import numpy as np

from wheelgap.introspect.binaries.elf import PF_X, DamagedElf, Elf

_UPX_MAGIC = b"UPX!"
_EDGE = 4096
_SAMPLES, _SAMPLE_SIZE = 32, 2048
# Machine code stays under 7 bits a byte; compressed data comes close to 8.
_COMPRESSED_BITS = 7.6


def packer(elf: Elf) -> str | None:
    """Why the file looks packed, if it does."""
    try:
        text, has_sections = elf.section(".text"), bool(elf.sections)
    except DamagedElf:
        text, has_sections = None, False
    in_header = _UPX_MAGIC in elf.data[:_EDGE] and not has_sections
    # UPX ends a file with a 32-byte record that starts with its magic, and a 4-byte offset.
    if in_header or elf.data[-36:-32] == _UPX_MAGIC:
        return "packed with UPX"
    spans = [(load.offset, load.file_size) for load in elf.loads if load.flags & PF_X]
    if has_sections:
        spans = [(text.offset, text.size)] if text else []
    offset, size = max(spans, key=lambda span: span[1], default=(0, 0))
    if size >= _SAMPLES * _SAMPLE_SIZE and _entropy(elf, offset, size) > _COMPRESSED_BITS:
        return "packed: its code is compressed or encrypted"
    return None


def _entropy(elf: Elf, offset: int, size: int) -> float:
    starts = (offset + size // _SAMPLES * index for index in range(_SAMPLES))
    sample = b"".join(elf.data[start : start + _SAMPLE_SIZE] for start in starts)
    counts = np.bincount(np.frombuffer(sample, np.uint8))
    shares = counts[counts > 0] / len(sample)
    return float(-(shares * np.log2(shares)).sum())
