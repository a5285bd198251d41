"""Writes what a script's `sample()` returned in a form that the harness can read. Needs no NumPy.

A value becomes a list of `[place, kind, content]`, one for each of its parts. The kinds are
"array" (its bytes lie in a file), "numbers" (a list of Python's own) and "exact" (text).
"""

from __future__ import annotations

import array
import dataclasses
import datetime
import decimal
import enum
import fractions
import hashlib
import os
import sys
from collections import deque
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

MOST_PARTS = 100_000
_MOST_MEMBERS = 32  # a longer tuple is a series of like values, and no record
_WRITTEN_OUT = (datetime.date, datetime.time, datetime.timedelta, enum.Enum, os.PathLike, range)
_EXACT = (decimal.Decimal, fractions.Fraction, *_WRITTEN_OUT)
# The codes of the buffer protocol, as the kinds of the array interface.
_BUFFER_KINDS = {"i": "bhilq", "u": "BHILQ", "f": "efd", "b": "?"}


class Unreadable(Exception):
    """The value cannot be compared; the message says why."""


def parts(value: Any, folder: Path) -> list[list[Any]]:
    found: list[list[Any]] = []
    try:
        for place, kind, content in _parts(value, ""):
            if kind == "array":
                path = folder / f"{len(found)}.bytes"
                path.write_bytes(content["data"])
                content["data"] = str(path)
            found.append([place, kind, content])
            if len(found) > MOST_PARTS:
                raise Unreadable(f"over {MOST_PARTS} separate parts; return fewer, or an array")
    except RecursionError:
        raise Unreadable("a value that holds itself") from None
    return found


def _parts(value: Any, place: str) -> Iterator[tuple[str, str, Any]]:
    if value is None or isinstance(value, (str, bytes, bytearray, *_EXACT)):
        yield place, "exact", _text(value)
    elif hasattr(value, "__array_interface__") and not isinstance(value, (float, complex)):
        yield from _array(value, place)
    elif isinstance(value, (int, float, complex)):
        yield place, "numbers", _numbers([value], [], [])
    elif isinstance(value, Mapping):
        yield place, "exact", _text(sorted(map(_key, value)), "keys ")
        for key in sorted(value, key=_key):
            yield from _parts(value[key], f"{place}[{_key(key)}]")
    elif isinstance(value, (set, frozenset)):
        yield place, "exact", _text(sorted(map(_key, value)), "a set of ")
    elif isinstance(value, (list, tuple, deque)):
        yield from _sequence(value, place)
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = dataclasses.fields(value)
        yield from _parts({field.name: getattr(value, field.name) for field in fields}, place)
    elif isinstance(value, (array.array, memoryview)):
        view = memoryview(value)
        kind = next((k for k, codes in _BUFFER_KINDS.items() if view.format[-1] in codes), "V")
        order = view.format[0].replace("!", ">") if view.format[0] in "<>!" else "="
        yield _block(place, f"{order}{kind}{view.itemsize}", view.shape, view.tobytes())
    elif hasattr(value, "index") and hasattr(value, "axes"):
        yield from _labelled(value, place)
    elif isinstance(_column_names(value), list):
        yield from _columns([(name, value[name]) for name in _column_names(value)], place)
    else:
        yield from _through_numpy(value, place)


def _labelled(value: Any, place: str) -> Iterator[tuple[str, str, Any]]:
    """A series or a table, whose rows' labels are part of the output."""
    yield from _through_numpy(value.index, f"{place}.index")
    if len(value.axes) > 1:
        yield from _columns(list(value.items()), place)
    else:
        yield from _through_numpy(value, place)


def _column_names(value: Any) -> Any:
    return getattr(value, "column_names", None) or getattr(value, "columns", None)


def _columns(columns: list[tuple[Any, Any]], place: str) -> Iterator[tuple[str, str, Any]]:
    """Each by itself, since in one array a table's integers would become floats."""
    yield place, "exact", _text([_key(name) for name, _ in columns], "columns ")
    for at, (_, column) in enumerate(columns):
        yield from _through_numpy(column, f"{place}.columns[{at}]")


def _sequence(items: Any, place: str) -> Iterator[tuple[str, str, Any]]:
    """Rows of equal length that hold numbers are one block, and anything else goes by item."""
    shape, flat = [len(items)], list(items)
    members = [0] if _is_record(items) else []
    while flat and all(isinstance(row, (list, tuple)) and len(row) == len(flat[0]) for row in flat):
        if len(shape) > 32:
            raise RecursionError
        members += [len(shape)] if _is_record(flat[0]) else []
        shape.append(len(flat[0]))
        flat = [item for row in flat for item in row]
    if all(isinstance(item, (int, float, complex)) for item in flat) and (
        # Beside floats, an integer would be rounded.
        len({isinstance(item, int) for item in flat}) <= 1
    ):
        yield place, "numbers", _numbers(flat, shape, members)
    elif all(isinstance(item, (str, bytes)) for item in items):
        yield place, "exact", _text([_plain(item) for item in items])
    else:
        yield place, "exact", f"{len(items)} items"
        for at, item in enumerate(items):
            yield from _parts(item, f"{place}[{at}]")


def _is_record(items: Any) -> bool:
    return isinstance(items, tuple) and len(items) <= _MOST_MEMBERS


def _numbers(flat: list[Any], shape: list[int], members: list[int]) -> dict[str, Any]:
    values: list[Any]
    if flat and all(isinstance(each, bool) for each in flat):
        kind, values = "bool", flat
    elif flat and isinstance(flat[0], int):
        kind, values = "int", [hex(each) for each in flat]  # Python limits the length of decimals
    elif any(isinstance(each, complex) for each in flat):
        kind, values = "complex", [[each.real, each.imag] for each in map(complex, flat)]
    else:
        kind, values = "float", list(map(float, flat))
    return {"type": kind, "shape": shape, "values": values, "members": members}


def _array(value: Any, place: str) -> Iterator[tuple[str, str, Any]]:
    about = value.__array_interface__
    shape, kind = about["shape"], about["typestr"]
    if isinstance(about.get("data"), bytes):
        # An imaging library's picture. With a palette, its numbers are indices and no grey levels.
        has_palette = getattr(value, "mode", None) in ("P", "PA")
        yield _block(place, kind, shape, about["data"], is_indexed=has_palette)
        if has_palette:
            yield f"{place}.palette", "exact", _text(value.getpalette())
    elif not hasattr(value, "dtype") or not hasattr(value, "tobytes"):
        yield from _through_numpy(value, place)
    elif value.dtype.names:
        yield from _parts({name: value[name] for name in value.dtype.names}, place)
    elif hasattr(value, "mask") and hasattr(value, "filled"):
        # What lies under a mask is no part of the output.
        yield from _parts(sys.modules["numpy.ma"].getmaskarray(value), f"{place}.mask")
        yield from _parts(value.filled(sys.modules["numpy"].zeros((), value.dtype)), place)
    elif value.dtype.kind in "biufcmM":
        yield _block(place, kind, shape, value.tobytes())
    else:
        yield from _parts(value.tolist(), place)


def _through_numpy(value: Any, place: str) -> Iterator[tuple[str, str, Any]]:
    """Tensors and tables, which NumPy can read where the script has loaded it."""
    numpy = sys.modules.get("numpy")
    read = numpy.asarray(value) if numpy else None
    if read is None or (read.dtype.kind == "O" and not read.shape):
        raise Unreadable(f"a {type(value).__name__}, which is not numbers, text or a container")
    yield from _array(read, place)


def _block(
    place: str, kind: str, shape: Any, data: bytes, is_indexed: bool = False
) -> tuple[str, str, Any]:
    return place, "array", {"type": kind, "shape": shape, "data": data, "is_indexed": is_indexed}


def _plain(value: Any) -> Any:
    """Python's own value in place of a library's scalar, whose repr changes between releases."""
    if isinstance(value, tuple):
        return tuple(map(_plain, value))
    if isinstance(value, bytearray):
        return bytes(value)
    return value.item() if hasattr(value, "dtype") and hasattr(value, "item") else value


def _key(value: Any) -> str:
    return repr(_plain(value))


def _text(value: Any, before: str = "") -> str:
    """The value written out, or its start and a hash of the whole."""
    text = before + (str(value) if isinstance(value, _WRITTEN_OUT) else ascii(_plain(value)))
    if len(text) <= 60:
        return text
    return f"{text[:40]}... (sha256 {hashlib.sha256(ascii(text).encode()).hexdigest()[:16]})"
