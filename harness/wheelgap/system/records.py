"""Frozen dataclasses to JSON and back."""

import json
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from wheelgap.system import secrets

FORMAT = 1
# A password may happen to be a field's name or a verdict, and the record must still open.
_FIELD, _WORD = re.compile(r"[a-z_]+"), re.compile(r"[a-z]{,12}")

Record = TypeVar("Record")


def plain(record: object) -> Any:
    """A record as dicts, lists and scalars."""
    return msgspec.to_builtins(record, enc_hook=_encoded)


def document(**fields: object) -> str:
    """A JSON document of the current format, without credentials."""
    return _masked_json({"format": FORMAT, **plain(fields)}, secrets.redact)


def reproducible_document(**fields: object) -> str:
    """As `document`, but the same whatever secrets this process happens to know."""
    return _masked_json({"format": FORMAT, **plain(fields)}, secrets.redact_evident)


def save(path: Path, record: object) -> None:
    """Write a record exactly, for wheelgap's own use."""
    write_atomically(path, json.dumps(plain(record), indent=1) + "\n")


def save_masked(path: Path, record: object) -> None:
    """Write a record without credentials."""
    write_atomically(path, _masked_json(plain(record), secrets.redact, allow_nan=True))


def load(path: Path, kind: type[Record]) -> Record:
    """Read a record back. Raises `ValueError` if the file holds no such record."""
    return convert(json.loads(path.read_bytes()), kind)


def convert(data: object, kind: type[Record]) -> Record:
    """A record from dicts, lists and scalars. Raises `ValueError` if they are no such record."""
    try:
        return msgspec.convert(data, kind, dec_hook=decoded)
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None


def decoded(wanted: type[Any], value: object) -> Any:
    """msgspec's hook for a type that it does not know: a path, or one that has `from_plain`."""
    return getattr(wanted, "from_plain", wanted)(value)


def _encoded(value: Any) -> object:
    """The reverse of `decoded`: a path's text, or what `to_plain` gives."""
    return value.to_plain() if hasattr(value, "to_plain") else os.fspath(value)


def write_atomically(path: Path, text: str) -> None:
    """Replace a file in one step, so that no reader ever sees half of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        partial.write_text(text, encoding="utf-8", errors="backslashreplace")
        partial.replace(path)
    except OSError as error:
        # A failed write names no file, and the other errors name the temporary one.
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        partial.unlink(missing_ok=True)


def _masked_json(data: object, redact: Callable[[str], str], *, allow_nan: bool = False) -> str:
    text = json.dumps(data, indent=2, allow_nan=allow_nan)
    if redact(text) != text:
        text = json.dumps(_masked(data, redact), indent=2, allow_nan=allow_nan)
    # The same JSON, without what a CI system would take for a command.
    return text.replace("##", r"#\u0023") + "\n"


def _masked(data: object, redact: Callable[[str], str], name: object = "") -> object:
    if isinstance(data, dict):
        return {
            key if _FIELD.fullmatch(str(key)) else _masked(key, redact): _masked(value, redact, key)
            for key, value in data.items()
        }
    if isinstance(data, list | tuple):
        return [_masked(each, redact) for each in data]
    if not isinstance(data, str):
        return data
    if secrets.is_secret(str(name), data):
        return secrets.MASK
    return data if _WORD.fullmatch(data) else redact(data)
