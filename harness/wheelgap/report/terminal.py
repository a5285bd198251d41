"""The terminal's printer: blocks as plain text, with no credentials or control characters."""

import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from wheelgap.report.document import (
    Block,
    Fold,
    Group,
    Paragraph,
    Piece,
    Span,
    Table,
    Text,
    Verbatim,
    pieces,
    words,
)
from wheelgap.system.text import printable

WIDTH = 100
# Text beside a long label runs past WIDTH, since a narrower column could not be read.
_LEAST_WIDTH = 30
_INDENT = "  "


def render(blocks: Iterable[Block]) -> str:
    """The blocks as lines, with no newline at the end.

    Tables are wrapped to WIDTH. Prose is wrapped only on a terminal, so that a search of a pipe or
    a log finds a whole sentence on one line.
    """
    # Once more after wrapping, which may start a line with what CI takes for a command.
    return printable("\n".join(_spaced(list(blocks), "")))


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    """Indented lines with the cells under one another, however wide that makes them."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [_INDENT + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _spaced(blocks: Sequence[Block], indent: str) -> Iterator[str]:
    """With an empty line between any two blocks that are not both paragraphs."""
    for before, block in pairwise([None, *blocks]):
        if before and block and not all(isinstance(each, Paragraph) for each in (before, block)):
            yield ""
        yield from _lines(block, indent) if block else ()


def _lines(block: Block, indent: str) -> Iterator[str]:
    match block:
        case Paragraph(text, label):
            lead = f"{printable(label)}: " if label else "- " * (block.kind == "item")
            wraps = sys.stdout.isatty() and block.kind != "sides"
            yield from _beside(indent + lead, _plain(text), WIDTH if wraps else sys.maxsize)
        case Verbatim(text):
            yield textwrap.indent(printable(text), indent)
        case Table():
            yield from _table(block, indent)
        case Group(title, blocks, status):
            yield from _heading(title, status, indent)
            for each in blocks:
                yield from _lines(each, indent + _INDENT)
        case Fold(_, blocks):
            yield ""
            yield from _spaced(blocks, indent)


def _heading(title: Text, status: Text, indent: str) -> list[str]:
    """One line, so that a search finds a result with its subject. Only a name may stand alone."""
    start, said = indent + _plain(title), _plain(status)
    line = f"{start}   {said}".rstrip()
    is_name = isinstance(title, Span) and title.style == "name"
    if is_name and said and len(line) > WIDTH:
        return [start, *_beside(indent + _INDENT, said)]
    return [line]


def _table(table: Table, indent: str) -> Iterator[str]:
    rows = [[*map(_plain, row)] for row in [*[table.header] * table.headed, *table.rows]]
    for row in rows:
        while row[1:] and not row[-1]:
            row.pop()
    # The text that ends a row pushes no other row's cells along.
    widths = [
        max((len(row[at]) for row in rows if row[at + (at not in table.right) :]), default=0)
        for at in range(len(table.header))
    ]
    for row in rows:
        *first, last = (
            cell.rjust(widths[at]) if at in table.right else cell.ljust(widths[at])
            for at, cell in enumerate(row)
        )
        yield from _beside(indent + "".join(f"{cell}  " for cell in first), last)


def _beside(lead: str, text: str, edge: int = WIDTH) -> list[str]:
    """Text wrapped to the right of its lead. Any further lines of it keep their shape."""
    prose, *quoted = text.split("\n")
    width = max(edge - len(lead), _LEAST_WIDTH)
    wrapped = textwrap.wrap(prose, width, break_long_words=False, break_on_hyphens=False)
    first, *rest = [*(wrapped or [""]), *quoted]
    return [(lead + first).rstrip(), *(" " * len(lead) + line for line in rest)]


def _plain(text: Text) -> str:
    return printable(" ".join(map(_piece, pieces(text))))


def _piece(piece: Piece) -> str:
    style = piece.style if isinstance(piece, Span) else ""
    return {"letter": "{} ", "part": "  {}"}.get(style, "{}").format(words(piece))
