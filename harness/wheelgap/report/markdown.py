"""Markdown's printer: text from users, wheels and logs stays text, and the whole fits a limit."""

import html
import re
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

from wheelgap.report.document import (
    Badge,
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

# GitHub takes 1 MiB from a step, and 65,536 characters in a comment. The rest is the user's.
SUMMARY_BYTES, COMMENT_BYTES = 1_000_000, 64_000
# Inline markup, the starts of a list or a rule, and what makes GitHub link a bare address.
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~#$@]|^[-+=]|:(?=//)|(?<=www)\.", re.I)
_NUMBERED = re.compile(r"^(\d+)([.)])(?= |$)")
# GitHub finds mentions, references and emoji after the escapes are gone. An unseen space stops it.
_NOTIFYING = re.compile(r"(?<![A-Za-z0-9])\\@(?=\w)|\\#(?=\d)|(?<![\w:]):(?=[\w+\\-]{1,60}:)")
_NOTE_BYTES = 200  # kept free in a section, to say how much of it is left out
_LOG_CHARACTERS = 4_000  # so that one log cannot crowd out the rest
_STYLES = {"strong": "**{}**", "letter": "**{}**", "part": "&emsp;{}"}


@dataclass(frozen=True)
class Section:
    """Blocks that can each be left out, the most important first, under a lead that cannot.

    `lead` is Markdown, and so never a user's text. At `most` so many blocks or rows are shown.
    """

    lead: str
    blocks: Iterable[Block]
    most: int | None = None


@dataclass(frozen=True)
class _Printed:
    lead: str
    parts: Sequence[str]
    most: int | None


def render(sections: Iterable[Section], limit: int, rest: str = "the HTML report") -> str:
    """The sections in at most `limit` bytes. Short ones stay whole, and long ones share the rest.

    Only whole blocks and rows are left out, and they are counted; `rest` says where they are to be
    had. An empty section is not printed.
    """
    filled = [each for each in map(_printed, sections) if each.parts]
    sizes = [sum(map(_size, each.parts[: each.most])) for each in filled]
    texts, left = [""] * len(filled), limit
    for done, at in enumerate(sorted(range(len(filled)), key=sizes.__getitem__)):
        texts[at] = _within(filled[at], left // (len(filled) - done), rest)
        left -= _size(texts[at])
    return "\n\n".join(texts) + "\n"


def escaped(text: str) -> str:
    """A text on one line that reads as itself, links nothing and notifies nobody."""
    plain = _MARKUP.sub(r"\\\g<0>", printable(" ".join(text.split())))
    return _NOTIFYING.sub(r"\g<0>&#8203;", _NUMBERED.sub(r"\1\\\2", plain))


def _printed(section: Section) -> _Printed:
    """Each part starts with the line breaks that set it off. A first table is cut by its rows."""
    blocks, lead, parts = list(section.blocks), section.lead, []
    if blocks and isinstance(first := blocks[0], Table):
        header, *rows = _table(first)
        blocks, lead, parts = blocks[1:], f"{lead}\n\n{header}", [f"\n{row}" for row in rows]
    return _Printed(lead, parts + [f"\n\n{_block(each)}" for each in blocks], section.most)


def _within(section: _Printed, room: int, where: str) -> str:
    room -= _size(section.lead) + _NOTE_BYTES
    kept = []
    for part in section.parts[: section.most]:
        if (size := _size(part)) <= room:
            kept.append(part)
            room -= size
    text = section.lead + "".join(kept)
    if rest := len(section.parts) - len(kept):
        return f"{text}\n\n*{rest:,} more left out here: {where} has them all.*"
    return text


def _size(part: str) -> int:
    return len(part.encode()) + len("\n\n")


def _block(block: Block) -> str:
    match block:
        case Paragraph(text, label):
            sign = "⚠️ " if block.kind == "warned" else ""
            return sign + _inline((Span(f"{label}:", "strong") if label else "", *pieces(text)))
        case Verbatim():
            return _fenced(block)
        case Table():
            return "\n".join(_table(block))
        case Group(title, blocks, status):
            subject = Span(" ".join(map(words, pieces(title))), "strong")
            heading = " · ".join(filter(None, [_inline(subject), _inline(status)]))
            return "\n\n".join([heading, *_contents(blocks)])
        case Fold(title, blocks):
            summary = (
                f"<details><summary>{html.escape(printable(' '.join(title.split())))}</summary>"
            )
            return "\n\n".join([summary, *_contents(blocks), "</details>"])


def _contents(blocks: Sequence[Block]) -> Iterable[str]:
    """Paragraphs and groups inside another block are the items of a list."""
    for is_listed, run in groupby(blocks, lambda each: isinstance(each, Paragraph | Group)):
        texts = map(_block, run)
        if is_listed:
            yield "\n".join(f"- {textwrap.indent(text, '  ').lstrip()}" for text in texts)
        else:
            yield from texts


def _table(table: Table) -> list[str]:
    """The header, and then each row."""
    header, *rows = (f"| {' | '.join(map(_inline, row))} |" for row in (table.header, *table.rows))
    rule = "".join(" ---: |" if at in table.right else " --- |" for at in range(len(table.header)))
    return [f"{header}\n|{rule}", *rows]


def _fenced(block: Verbatim) -> str:
    """Of a long log, its start and its end, which names the file that holds the rest."""
    # Masked before it is cut, since half of an address would no longer be known for one.
    text, half = printable(block.text), _LOG_CHARACTERS // 2
    if block.kind != "command" and len(text) > _LOG_CHARACTERS:
        text = printable(f"{text[:half]}\n[…]\n{text[-half:]}")
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    language = "diff" if block.kind == "diff" else "text"
    return f"{fence}{language}\n{text}\n{fence}"


def _inline(text: Text) -> str:
    return " ".join(_marks(each).format(escaped(words(each))) for each in pieces(text))


def _marks(piece: Piece) -> str:
    if isinstance(piece, Badge):
        return "*{}*" if piece.state == "likely" else "**{}**"
    return _STYLES.get(piece.style, "{}") if isinstance(piece, Span) else "{}"
