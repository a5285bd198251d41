"""Unified diffs of definitions and of files."""

import ast
import re
from pathlib import Path

from wheelgap.causes.inside.outline import Definition
from wheelgap.causes.inside.parts import unified

# A larger file is not meant to be read.
_MOST_BYTES = 1 << 20
_HUNK = re.compile(r"^@@ -(\d+)(\S*) \+(\d+)(\S*) @@$", re.M)


def of_definitions(a: Definition | None, b: Definition | None) -> str:
    """From A's to B's, without their docstrings. Lines have the numbers of their files."""
    ours, theirs = (_numbered(each) if each else [] for each in (a, b))
    places = [each.source.place for each in (a, b) if each]
    return of_lines(ours, theirs, (places[0], places[-1]))


def of_lines(
    ours: list[tuple[int, str]], theirs: list[tuple[int, str]], files: tuple[str, str]
) -> str:
    """From some of A's lines to some of B's, each after its number in its file."""
    diff = unified([t for _, t in ours], [t for _, t in theirs], files)

    def renumbered(hunk: re.Match[str]) -> str:
        old, new = (
            lines[max(int(at) - 1, 0)][0] if lines else 0
            for lines, at in ((ours, hunk[1]), (theirs, hunk[3]))
        )
        return f"@@ -{old}{hunk[2]} +{new}{hunk[4]} @@"

    return _HUNK.sub(renumbered, diff)


def of_files(a: Path, b: Path, place: str) -> str | None:
    """None unless both are text of a readable size. A missing file is an empty one."""
    if any(each.is_file() and each.stat().st_size > _MOST_BYTES for each in (a, b)):
        return None
    try:
        ours, theirs = (each.read_text("utf-8") if each.is_file() else "" for each in (a, b))
    except (OSError, UnicodeError):
        return None
    is_text = "\0" not in ours + theirs
    return unified(ours.splitlines(), theirs.splitlines(), (place, place)) if is_text else None


def _numbered(definition: Definition) -> list[tuple[int, str]]:
    function, hidden = definition.function, range(0)
    if function and ast.get_docstring(function, clean=False) and function.body[1:]:
        said, following = function.body[:2]
        if function.lineno < said.lineno and (said.end_lineno or 0) < following.lineno:
            hidden = range(said.lineno, (said.end_lineno or 0) + 1)
    return [
        (number, line)
        for each in definition.statements
        for number, line in enumerate(each.text, each.first + 1)
        if number not in hidden and number <= (each.body or each.end)
    ]
