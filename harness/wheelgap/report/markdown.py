"""Markdown in which text from users, wheels and logs stays text, and which fits a size limit."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from wheelgap.system.text import printable

# Inline markup, the starts of a list or a rule, and what makes GitHub link a bare address.
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~#$@]|^[-+=]|:(?=//)|(?<=www)\.", re.I)
_NUMBERED = re.compile(r"^(\d+)([.)])(?= |$)")
# GitHub finds mentions, references and emoji after the escapes are gone. An unseen space stops it.
_NOTIFYING = re.compile(r"(?<![A-Za-z0-9])\\@(?=\w)|\\#(?=\d)|(?<![\w:]):(?=[\w+\\-]{1,60}:)")
_NOTE_BYTES = 200


@dataclass(frozen=True)
class Section:
    """Blocks that can each be left out, the most important first, under a lead that cannot."""

    lead: str
    blocks: Sequence[str]
    separator: str = "\n\n"
    most: int | None = None


def escaped(text: str) -> str:
    plain = _MARKUP.sub(r"\\\g<0>", printable(" ".join(text.split())))
    return _NOTIFYING.sub(r"\g<0>&#8203;", _NUMBERED.sub(r"\1\\\2", plain))


def fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{printable(text)}\n{fence}"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join([row(header), "|" + " --- |" * len(header), *map(row, rows)])


def row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(map(escaped, cells))} |"


def fitted(sections: Sequence[Section], limit: int) -> str:
    """The sections in at most `limit` bytes. Short ones stay whole, and long ones share the rest.

    Only whole blocks are left out, so that no table row or code fence is ever cut.
    """
    filled = [each for each in sections if each.blocks]
    sizes = [sum(map(_size, each.blocks[: each.most])) for each in filled]
    texts, left = [""] * len(filled), limit
    for done, at in enumerate(sorted(range(len(filled)), key=sizes.__getitem__)):
        texts[at] = _within(filled[at], left // (len(filled) - done))
        left -= _size(texts[at])
    return "\n\n".join(texts) + "\n"


def _within(section: Section, room: int) -> str:
    room -= _size(section.lead) + _NOTE_BYTES
    kept = []
    for block in section.blocks[: section.most]:
        if (size := _size(block)) <= room:
            kept.append(block)
            room -= size
    text = section.separator.join(filter(None, [section.lead, *kept]))
    if rest := len(section.blocks) - len(kept):
        return f"{text}\n\n*{rest:,} more left out here: the HTML report has them all.*"
    return text


def _size(block: str) -> int:
    return len(block.encode()) + len("\n\n")
