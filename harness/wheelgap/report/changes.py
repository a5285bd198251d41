"""The changes behind a gap's causes as blocks, each with its diff."""

import textwrap
from collections.abc import Iterator, Sequence

from wheelgap.causes.model import Cause, Change
from wheelgap.report.document import Badge, Group, Span, Verbatim
from wheelgap.system.text import counted

# The answer has to fit on one screen, so it shows this many changes, and lines of each.
_MOST_CHANGES, _MOST_LINES = 3, 14
_HEADER_LINES = 2  # which name the two files


def brief(causes: Sequence[Cause]) -> Iterator[Group]:
    """The largest changes, each with the start of its diff."""
    for change in _of(causes)[:_MOST_CHANGES]:
        lines = _body(change)
        if more := lines[_MOST_LINES:]:
            lines = [*lines[:_MOST_LINES], f"\\ {counted(len(more), 'more line')} in the evidence"]
        yield _group(change, lines)


def whole(causes: Sequence[Cause]) -> Iterator[Group]:
    """The changes that `brief` leaves out or cuts short."""
    for at, change in enumerate(_of(causes)):
        if at >= _MOST_CHANGES or _body(change)[_MOST_LINES:]:
            yield _group(change, _body(change))


def _of(causes: Sequence[Cause]) -> list[Change]:
    return [each for cause in causes for each in cause.changes if each.diff]


def _body(change: Change) -> list[str]:
    """The hunks, without the indentation that all their lines have."""
    lines = (change.diff or "").split("\n")[_HEADER_LINES:]
    code = [each[1:] for each in lines if each.startswith((" ", "+", "-"))]
    flush = iter(textwrap.dedent("\n".join(code)).split("\n"))
    return [f"{e[0]} {next(flush)}" if e.startswith((" ", "+", "-")) else e for e in lines]


def _group(change: Change, lines: Sequence[str]) -> Group:
    title = " in ".join(filter(None, [change.function, change.file]))
    share = "" if change.share is None else f"{change.share:z.0%} of the gap"
    if change.together_with:
        share += f"{', ' * bool(share)}swapped with {', '.join(change.together_with)}"
    return Group(
        title, [Verbatim("\n".join(lines), "diff")], (Badge(change.status), Span(share, "quiet"))
    )
