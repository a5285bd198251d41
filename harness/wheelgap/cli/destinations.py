"""The files that a command writes for the user: checked before the work, and written after it."""

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path

from wheelgap.errors import BadInput
from wheelgap.system import records

# What a report starts with, by the suffix that it usually has.
_OPENINGS = {".json": b"{", ".xml": b"<"}
_ARCHIVES = (b"PK\x03\x04", b"\x7fELF")


def check(reports: Iterable[tuple[Path, str]], inputs: Iterable[Path]) -> None:
    """Refuse reports that would replace an input, a file of another kind, or one another.

    Each report is a path, with the suffix of its format.
    """
    read = [path for path in inputs if os.path.isfile(path)]
    taken: set[str] = set()
    for path, suffix in reports:
        if is_device(path):
            continue
        if (real := os.path.realpath(path)) in taken:
            raise BadInput(f"Two results would be written to {path}. Give one another name.")
        taken.add(real)
        if not path.exists():
            continue
        if any(map(path.samefile, read)):
            raise BadInput(f"{path} is an input, and would be replaced. Write to another name.")
        if not is_replaceable(path, suffix):
            raise BadInput(
                f"{path} is not an earlier report, and would be replaced. "
                f"Give a name such as report{suffix}."
            )


def is_replaceable(path: Path, suffix: str) -> bool:
    """Whether an existing path is an empty file, or has the name or the look of such a report."""
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        head = stream.read(4)
    is_named_so = path.resolve().suffix == suffix and head not in _ARCHIVES
    return is_named_so or head[:1] in (b"", _OPENINGS[suffix])


def is_device(path: Path) -> bool:
    """Whether a path leads to a device, a pipe or this process's own output."""
    return _own_stream(path) is not None or (
        path.exists() and not (path.is_file() or path.is_dir())
    )


def write(path: Path, text: str) -> None:
    """Replace a file in one step. A link stays a link, and a device or a pipe is written to."""
    if not is_device(path):
        records.write_atomically(Path(os.path.realpath(path)), text)
        return
    # Opened anew, a log that stdout leads to would be emptied.
    stream = _own_stream(path)
    with open(path if stream is None else os.dup(stream), "wb") as device:
        device.write(text.encode(errors="backslashreplace"))


def _own_stream(path: Path) -> int | None:
    """The descriptor of stdout or stderr, if the path leads there."""
    for stream in (1, 2):
        with contextlib.suppress(OSError):
            if os.path.samestat(path.stat(), os.fstat(stream)):
                return stream
    return None
