"""The blocks that a result is written in, once, for the terminal, Markdown and the page to print.

Every string in them is plain text, never markup: it may come from a user, a wheel or a log, and
each printer escapes it. A `kind` names what a block is, so that the page can style it.

    Group("normalize", [Paragraph("use 1.10.1", label="remedy")], status="B takes 2.00× as long")
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

# A `name` is a cell, a wheel or a file. A `letter` is a side, A or B. A `part` belongs to the row
# above it. What `differs` is not as in its table's first row.
Style = Literal["strong", "quiet", "name", "letter", "part", "differs"]


@dataclass(frozen=True)
class Span:
    """A few words that stand out, where the printer can show that."""

    text: str
    style: Style


@dataclass(frozen=True)
class Badge:
    """A state, such as `confirmed` or `error`. It reads as `text`, or else as its own name.

    `link` is the id of the place on the page that says more.
    """

    state: str
    text: str = ""
    link: str = ""

    def __str__(self) -> str:
        return self.text or self.state


Piece = str | Span | Badge
# Several pieces are printed with a space between them.
Text = Piece | tuple[Piece, ...]


@dataclass(frozen=True)
class Paragraph:
    """Prose, after a `label` such as `note`. Lines after the first are a tool's own output."""

    text: Text
    label: str = ""
    kind: str = ""


@dataclass(frozen=True)
class Verbatim:
    """A log, a command or a diff, which keeps its lines and spaces."""

    text: str
    kind: Literal["log", "command", "diff"] = "log"


@dataclass(frozen=True)
class Table:
    """Rows of cells. `right` holds the numbers of the columns that are aligned to the right.

    Markdown needs a header, so every table has one: `headed` says whether the others show it.
    `steps` has each row's kind and its part of a whole, which the page draws as a waterfall.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[Text]]
    right: Sequence[int] = ()
    headed: bool = True
    steps: Sequence[tuple[str, float | None]] = ()


@dataclass(frozen=True)
class Group:
    """Blocks under one line, which names their subject and its `status`. `anchor` is its id."""

    title: Text
    blocks: Sequence["Block"] = ()
    status: Text = ()
    anchor: str = ""


@dataclass(frozen=True)
class Fold:
    """Blocks that a reader opens by their `title`. The terminal just prints them."""

    title: str
    blocks: Sequence["Block"]


Block = Paragraph | Verbatim | Table | Group | Fold


def pieces(text: Text) -> list[Piece]:
    """The pieces of a text, without the empty ones."""
    whole = text if isinstance(text, tuple) else (text,)
    return [each for each in whole if words(each)]


def words(piece: Piece) -> str:
    """What a piece says, without its style."""
    return piece.text if isinstance(piece, Span) else str(piece)


def paragraphs(lines: Iterable[str], label: str = "", kind: str = "") -> list[Paragraph]:
    """A paragraph for each line, all with one label and kind."""
    return [Paragraph(line, label, kind) for line in lines]
