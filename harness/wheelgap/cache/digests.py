"""Hashes of files and of source code. `cache.sha256` and `cache.code_digest` keep them on disk."""

import ast
import contextlib
import functools
import hashlib
import os
import time
from collections.abc import Iterable
from pathlib import Path

SECOND = 10**9
# A file written this recently could be written again within one tick of its file system's clock.
FINE_TICK, COARSE_TICK = SECOND // 50, 2 * SECOND

_known: dict[tuple[int, int, str], str] = {}


def stamp(status: os.stat_result) -> str | None:
    """A text that any write to the file would change; None for a file so new that it might not."""
    tick = FINE_TICK if status.st_ctime_ns % SECOND else COARSE_TICK
    if time.time_ns() - status.st_ctime_ns < tick:
        return None
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def of_file(path: Path) -> str:
    """A file's SHA-256. Each process reads the file once, and again if its `stamp` changes."""
    with path.open("rb") as stream:
        status = os.fstat(stream.fileno())
        settled = stamp(status)
        identity = status.st_dev, status.st_ino, settled or ""
        digest = _known.get(identity) or hashlib.file_digest(stream, "sha256").hexdigest()
    if settled:
        _known[identity] = digest
    return digest


def of_code(paths: Iterable[Path], *, by_syntax: bool = False) -> str:
    """One hash of some source files and folders, wherever they lie and in whatever order.

    With `by_syntax`, the comments, docstrings and layout of a `.py` file do not count.
    """

    def digest(file: Path) -> str:
        is_parsed = by_syntax and file.suffix == ".py"
        return (_of_syntax if is_parsed else _of_bytes)(file.read_bytes())

    named = sorted((file.parent.name, file.name, digest(file)) for file in source_files(paths))
    return _of_bytes(ascii(named).encode())


def source_files(paths: Iterable[Path]) -> set[Path]:
    """The files that paths name. A folder gives all below it but hidden files and bytecode."""
    files = set()
    for path in paths:
        if not path.is_dir():
            files.add(path)
        for parent, folders, names in os.walk(path):
            folders[:] = [name for name in folders if not name.startswith((".", "__pycache__"))]
            files.update(Path(parent, name) for name in names if not name.startswith("."))
    return files


def _of_bytes(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


@functools.cache
def _of_syntax(source: bytes) -> str:
    """A hash of Python source that ignores its comments, docstrings and layout."""
    with contextlib.suppress(SyntaxError, ValueError):  # what cannot be parsed counts as it is
        source = ascii(_outline(ast.parse(source))).encode()
    return _of_bytes(source)


def _outline(node: object) -> object:
    """A syntax tree as plain lists, without docstrings.

    Empty fields are left out, so that a later Python, whose nodes have more, gives the same.
    """
    if isinstance(node, list):
        return [_outline(each) for each in node if not _is_docstring(each)]
    if isinstance(node, ast.Constant):
        return [node.value]  # so that `None` differs from an empty place
    if not isinstance(node, ast.AST):
        return node
    fields = [(name, _outline(value)) for name, value in ast.iter_fields(node) if value]
    return type(node).__name__, fields


def _is_docstring(node: object) -> bool:
    match node:
        case ast.Expr(ast.Constant(str())):
            return True
    return False
