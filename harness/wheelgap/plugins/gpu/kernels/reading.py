"""A GPU profile, from what nvprof or `nsys stats` printed, or from a trace."""

import html
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from wheelgap.plugin import BadInput, Usage, counted, decode
from wheelgap.plugins.gpu.kernels import Listing, Summary, names, tables, traces

# nvprof's warning when its buffers overflow. The table that follows looks whole.
DROPPED = re.compile(r"\b\d+ records were dropped")
_MOST_BYTES = 32 << 20
_LONGEST_LINE = 100_000  # within the csv module's limit; only a flattened table is longer
_HOW = (
    "Give the summary that `nvprof --print-gpu-summary` or `nsys stats REPORT` prints, as a table "
    "or as CSV, with its header"
)
_RECORDINGS = (b"NVIDIA Tegra Profiler Report", b"SQLite format 3")
# Terminal colours, a mail's quoting, and the marks that only ever group digits.
_CLUTTER = re.compile(
    r"\x1b\[[\d;]*m|\ufeff|\ufffd$|^[ \t]*(?:>[ \t]?)+|(?<=\d)['\u2019\u202f](?=\d{3})"
)
_BORDER = re.compile(r"(?<!\S)\|(?!\S)")
_ROUNDING_PERCENT = 0.1
_NUMBER = r"\d[\d.,]{0,30}"
# Whatever starts a line in either tool's output. Each match takes in all that could be mistaken
# for another start.
_START = re.compile(
    rf"""(?<![^ ])(?:
        =+\d*=+
      | "?(?:{tables.LABEL})"?(?::(?!:)\s*(?:{_NUMBER}%)?|[,;\t|](?=\s*"?(?:\d|$)))
      | (?:"?Type"?\W+)?"?Time\ ?\(%\)
      | "?Total\ \([KMG]?i?B\)
      | {_NUMBER}%
      | (?:\d+[.,]\d\ +)(?:{_NUMBER}\ +)*{_NUMBER}
      | "?{_NUMBER}"?[,;\t|]"?{_NUMBER}"?[,;\t|]"?\d
      | (?:"")?[,;\t|]"?%
      | [+:]?-{{3,}}
      | \*\*\ (?:CUDA|NVTX|OS)
      | \[\d+/\d+\]
      | (?:Generating\ )?(?:CUDA|NVTX|Operating\ System)[\w -]{{0,40}}\ Statistics
      | (?:Generating|Generated|Exporting|Processing|Using|SKIPPED|NOTICE)[: ]
    )""",
    re.X,
)


@dataclass(frozen=True)
class _Row:
    name: str
    usage: Usage
    columns: tuple[str, ...]
    unlisted_us: float  # of its table
    ends_file: bool


def read(path: Path) -> Summary:
    """The profile in a file. Raises `BadInput` if it cannot be read, or lists no kernel."""
    try:
        with path.open("rb") as stream:
            if traces.is_trace(stream):
                return traces.read_kernels(stream)
            raw = stream.read(_MOST_BYTES + 1)
    except OSError as error:
        raise BadInput(f"Cannot read the profile {path}: {error.strerror}.") from None
    if raw.startswith(_RECORDINGS) or len(raw) > _MOST_BYTES:
        raise BadInput(f"{path} is a whole recording, not a summary of one. {_HOW}.")
    # A file in UTF-16 may have been cut within a character.
    text = decode(raw[: len(raw) & ~1] if b"\0" in raw[:8] else raw)
    summary = parse(text)
    if not summary.kernels.rows:
        raise BadInput(f"{path} has no kernel rows{_why_none(text, summary)}. {_HOW}.")
    return summary


def parse(text: str) -> Summary:
    """The profile in a text, which may be empty."""
    text = html.unescape(text) if "&lt;" in text else text
    lines = [_BORDER.sub(" ", _CLUTTER.sub("", s)).replace("\xa0", " ") for s in text.splitlines()]
    is_open = not text.endswith(("\n", "\r"))
    readings = _rows(lines, is_open), _rows(_relined(lines), is_open, is_relined=True)
    is_flat = sum(bool(line.strip()) for line in lines) == 1
    rows, notes = readings[1] if is_flat else max(readings, key=lambda reading: len(reading[0]))
    if dropped := DROPPED.search(text):
        notes[f"says that {dropped[0]}, so its calls and totals are too low."] = None
    kernels, copies = ([r for r in rows if names.is_copy(r.name) == c] for c in (False, True))
    # nvprof has one table for both, whereas nsys may not have been asked for the copies.
    shared = max((row.unlisted_us for row in kernels if not _is_nsys(row)), default=math.inf)
    return Summary(_listing(kernels, math.inf), _listing(copies, shared), tuple(notes))


def _is_nsys(row: _Row) -> bool:
    return "instances" in row.columns


def _rows(
    lines: list[str], is_open: bool, *, is_relined: bool = False
) -> tuple[list[_Row], dict[str, None]]:
    """The rows of kernels and copies, and the notes. An open text has no final line end."""
    lines = [line for line in lines if line.strip() and len(line) < _LONGEST_LINE]
    rows: list[_Row] = []
    notes: dict[str, None] = {}
    for table in tables.find(lines):
        mark = tables.decimal_mark(table)
        read = [(r, _name(r["name"], is_relined), tables.usage(r, table, mark)) for r in table.rows]
        kept = [(r, name, use) for r, name, use in read if use and name and not _holds_more(name)]
        shares = [(usage, tables.percent(row, mark)) for row, _, usage in kept]
        missing, most = _unlisted(shares, has_holes=kept != read[: len(kept)])
        # A few short rows can be lost within the rounding of the percentages.
        stops_here = is_open and int(table.rows[-1]["line"]) >= len(lines) - 2
        most = most if missing or stops_here or len(kept) < len(read) else 0.0
        wanted = [
            _Row(name, usage, table.columns, most, int(row["line"]) == len(lines) - 1)
            for row, name, usage in kept
            if row["kind"] != "host" and (row["kind"] != "copy" or names.is_copy(name))
        ]
        if wanted:
            notes |= dict.fromkeys(_doubts(wanted, len(read) - len(kept), missing))
        rows += wanted
    return rows, notes


def _name(text: str, is_relined: bool) -> str:
    # Dots that stand apart mark the rows that were left out, not the end of this name.
    name = re.sub(r"(?<![,(<])(^|\s+)(\.\.\.|\[\.\.\.\]|\[…\])$", "", text.strip())
    name = " ".join(name.split())
    name = _name_at_start(name) if is_relined else name
    if names.is_copy(name):
        return names.of_copy(name) if name.endswith("]") else ""
    return name


def _unlisted(
    rows: Sequence[tuple[Usage, float | None]], *, has_holes: bool
) -> tuple[float, float]:
    """The part of a table's time that its rows leave out, and the most that one row could hold."""
    largest, percent = max(rows, key=lambda row: row[1] or 0, default=(None, None))
    # Both tools list the rows from the longest down.
    shortest = math.inf if has_holes else min((usage.total_us for usage, _ in rows), default=0.0)
    if not largest or not percent or not largest.total_us:
        return 0.0, shortest
    whole = largest.total_us / percent * 100
    missing = whole - sum(usage.total_us for usage, _ in rows)
    rounding = whole * _ROUNDING_PERCENT / percent
    return missing / whole if missing > rounding else 0.0, min(max(missing, 0) + rounding, shortest)


def _doubts(rows: Sequence[_Row], unread: int, missing: float) -> Iterator[str]:
    if missing:
        yield f"is cut short: rows with {missing:.1%} of a table's time are missing."
    if unread:
        yield f"has {counted(unread, 'row')} left out, for want of a name or of readable figures."
    for row in rows:
        if not tables.adds_up(row.usage, 0.5):
            yield f"gives {row.name} an average that its total belies. The total is used."


def _listing(rows: Sequence[_Row], unlisted_if_empty: float) -> Listing:
    if not rows:
        return Listing({}, unlisted_if_empty)
    # Several reports of Nsight Systems list the same kernels; several processes add up.
    rows = [row for row in rows if row.columns == rows[0].columns or not _is_nsys(row)]
    same_name = defaultdict(list)
    for row in rows:
        same_name[row.name].append(row.usage)
    last = rows[-1]
    return Listing(
        {name: _summed(usages) for name, usages in same_name.items()},
        max(row.unlisted_us for row in rows),
        last.name if last.ends_file and last.unlisted_us else None,
    )


def _summed(usages: Sequence[Usage]) -> Usage:
    calls, total = sum(each.calls for each in usages), sum(each.total_us for each in usages)
    if len(usages) == 1:
        # In a large unit, the average may have been rounded to a digit or two.
        is_exact = tables.adds_up(usages[0], 1e-3)
        return usages[0] if is_exact else replace(usages[0], avg_us=total / calls)
    least = min((each.min_us for each in usages if each.min_us is not None), default=None)
    most = max((each.max_us for each in usages if each.max_us is not None), default=None)
    return Usage(calls, total / calls, total, least, most)


def _why_none(text: str, summary: Summary) -> str:
    if summary.copies.rows:
        return ", only copies"
    if re.search(r"Start\b.{0,20}Duration", text):
        return ": it is a trace of single calls"
    if re.search(r'Time\(%\)"?[,;\t]"?Time\b', text) and not re.search(r'%"?[,;\t]', text):
        return " that can be read: the line of units below its header is missing"
    if re.search(r"GPU activities|Instances\b.{0,200}\bName", text):
        return " that can be read: each needs its total time, its calls and its name"
    if re.search(r"API calls|Num Calls|CUDA API", text):
        return ", only API calls"
    return "" if text.strip() else ": it is empty"


def _holds_more(name: str) -> bool:
    """Whether what was taken for a name runs on into the next line of the table."""
    return bool(_START.search(name, 1))


def _relined(lines: list[str]) -> list[str]:
    """The lines of a profile whose line ends were lost or moved on its way through mail."""
    joined = " ".join(line.strip(" ") for line in lines)
    return _START.sub(lambda start: f"\n{start[0]}", joined).split("\n")


def _name_at_start(text: str) -> str:
    """A kernel's name, without the words of a mail that follow it."""
    depth, word = 0, 0
    for at, letter in enumerate(text):
        depth += (letter in "<([") - (letter in ">)]")
        if letter == "…":
            return text[: at + 1]
        if letter in ' "' and depth <= 0:
            if not re.fullmatch(r"void|.*(::type|_t<.*>)", text[word:at]):
                return text[:at]
            word = at + 1
    return text
