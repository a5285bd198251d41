"""Which of its setup's values a statement changes, as `a.sort()` does and `sorted(a)` does not."""

from __future__ import annotations

import contextlib
import io
import pickle
import types
import zlib
from collections.abc import Collection, Iterator
from typing import Any

# Of a larger value, only this much is looked at, so that a worker still starts quickly.
MOST_BYTES = 64 << 20
_SAMPLED_ELEMENTS = 4096
_SMALL_BYTES = 4000  # less than the sample of a large array takes
# How far to look into a value that cannot be pickled whole.
_DEPTH = 3
_CODE = (types.ModuleType, types.FunctionType, type)


class Watch:
    """Made before a statement runs, on the names that its setup defined."""

    def __init__(self, names: dict[str, Any]) -> None:
        self._names = names
        self._before = {
            name: _digest(value)
            for name, value in names.items()
            if not name.startswith("__") and name != "context" and not isinstance(value, _CODE)
        }

    def small(self) -> list[str]:
        """The names of the values that cost next to nothing to copy."""
        sizes = {name: each[0] for name, each in self._before.items() if isinstance(each, tuple)}
        return [name for name, size in sizes.items() if size <= _SMALL_BYTES]

    def changed(self, used: Collection[str] = ()) -> list[str]:
        """The names whose values differ now. An iterator in `used` counts if it has run out."""
        return [name for name in self._before if self._has_changed(name, name in used)]

    def _has_changed(self, name: str, is_used: bool) -> bool:
        if name not in self._names:
            return True
        value = self._names[name]
        if isinstance(value, Iterator) and not isinstance(value, io.IOBase):
            # One that goes on is a stream, from which each run is meant to take the next part.
            return is_used and next(value, self) is self
        # A value that never pickles the same way twice tells nothing.
        now = _digest(value)
        return bool(now != self._before[name] and now == _digest(value))


class _Full(Exception):
    pass


class _Checksum:
    """A file for a pickler to write to."""

    size = value = 0

    def write(self, data: Any) -> None:
        view = data.raw() if hasattr(data, "raw") else memoryview(data)
        self.size += len(view)
        self.value = zlib.crc32(view[:MOST_BYTES], self.value)
        if self.size > MOST_BYTES:
            raise _Full


def _digest(value: Any, depth: int = _DEPTH) -> Any:
    """Something that is equal for as long as a value stays as it is."""
    checksum = _Checksum()
    with contextlib.suppress(Exception):
        if isinstance(value, io.IOBase):
            return value.closed or value.tell()
        if isinstance(value, Iterator):
            return None
        if hasattr(type(value), "flat") and value.nbytes > MOST_BYTES:
            value = value.flat[:: value.size // _SAMPLED_ELEMENTS + 1]
        with contextlib.suppress(_Full):
            pickle.dump(value, checksum, pickle.HIGHEST_PROTOCOL)
        return checksum.size, checksum.value
    if not depth or isinstance(value, _CODE):
        return None
    if isinstance(value, (list, tuple, dict)):
        members = list(value.values() if isinstance(value, dict) else value)
    else:  # What a pool or a connection keeps to itself is no input.
        members = [v for name, v in getattr(value, "__dict__", {}).items() if name[:1] != "_"]
    return [_digest(each, depth - 1) for each in members]
