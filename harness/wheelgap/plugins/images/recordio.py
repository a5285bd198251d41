"""RecordIO files of images, as dmlc-core's recordio.h and MXNet's image_recordio.h lay them out."""

import struct
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from wheelgap.plugin import BadInput

MAGIC = struct.pack("<I", 0xCED7230A)
_FRAME = struct.Struct("<4sI")  # the magic, then 3 bits of flag above 29 of length
_LENGTH_BITS = 29
_WHOLE, _FIRST, _MIDDLE, _LAST = range(4)
_IMAGE_HEADER = struct.Struct("<IfQQ")  # count of extra labels, label, two ids
_WORD = 4


def write(path: Path, images: Iterable[bytes]) -> None:
    """Write encoded images as a `.rec` file, labelled by their numbers."""
    with path.open("wb") as stream:
        for number, image in enumerate(images):
            parts = _split(_IMAGE_HEADER.pack(0, number % 1000, number, 0) + image)
            flags = [_FIRST, *[_MIDDLE] * (len(parts) - 2), _LAST] if parts[1:] else [_WHOLE]
            for flag, part in zip(flags, parts, strict=True):
                stream.write(_FRAME.pack(MAGIC, flag << _LENGTH_BITS | len(part)))
                stream.write(part + bytes(-len(part) % _WORD))


def offsets(path: Path) -> list[int]:
    """Where each record starts. Raises `BadInput`, with the offset, if the file is damaged."""
    size, starts = path.stat().st_size, [0]
    with path.open("rb", buffering=0) as stream:
        while starts[-1] < size:
            *_, (position, length) = _parts(stream, path, starts[-1], size)
            starts.append(position + length + -length % _WORD)
    return starts[:-1]


def listed_beyond(path: Path) -> int:
    """How many records the `.idx` file beside it, if any, places past its end."""
    size = path.stat().st_size
    try:
        with path.with_suffix(".idx").open("rb") as index:
            rows = (line.split() for line in index)
            return sum(len(row) == 2 and row[1].isdigit() and int(row[1]) >= size for row in rows)
    except (OSError, ValueError):
        return 0


def image_at(path: Path, offset: int) -> bytes:
    """The encoded image in a record; empty if the record is too short to hold one."""
    with path.open("rb") as stream:
        parts = _parts(stream, path, offset, path.stat().st_size)
        record = MAGIC.join(stream.read(length) for _, length in parts)
    labels = int.from_bytes(record[:_WORD], "little")
    return record[_IMAGE_HEADER.size + labels * _WORD :]


def _parts(stream: BinaryIO, path: Path, start: int, size: int) -> Iterator[tuple[int, int]]:
    """The position and length of each part of a record, with the stream left at that position."""
    position, allowed = start, (_WHOLE, _FIRST)
    while True:
        stream.seek(position)
        frame = stream.read(_FRAME.size)
        if not MAGIC.startswith(frame[:_WORD]):
            raise _damaged(path, position)
        flag, length = divmod(int.from_bytes(frame[_WORD:], "little"), 1 << _LENGTH_BITS)
        if position + _FRAME.size + length > size:
            raise BadInput(
                f"{path} is truncated: the record at offset {start} runs past the end of the "
                f"file, at {size} bytes. Copy the file again, or cut it to {start} bytes."
            )
        if flag not in allowed:
            raise _damaged(path, position)
        yield position + _FRAME.size, length
        if flag in (_WHOLE, _LAST):
            return
        position, allowed = position + _FRAME.size + length + -length % _WORD, (_MIDDLE, _LAST)


def _split(record: bytes) -> list[bytes]:
    """The record, cut wherever an aligned word of it would read as the start of another."""
    parts, start, found = [], 0, record.find(MAGIC)
    while found >= 0:
        if found % _WORD == 0:
            parts.append(record[start:found])
            start = found + _WORD
        found = record.find(MAGIC, found + 1)
    return [*parts, record[start:]]


def _damaged(path: Path, offset: int) -> BadInput:
    if offset == 0:
        return BadInput(f"{path} is not a RecordIO file. Give a .rec file or a folder of images.")
    return BadInput(f"{path} is damaged: no record starts at offset {offset}. Make it again.")
