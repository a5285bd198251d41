"""A differential flame graph: each side's calls on one time scale, marked by how they changed."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace

from wheelgap.causes import calls
from wheelgap.causes.calls import Paths
from wheelgap.causes.difference import A, B
from wheelgap.causes.model import Call
from wheelgap.report.profiles import Row, Table

# A frame is drawn from this part of the graph's width, and down to this depth.
_LEAST_WIDTH, _MOST_DEPTH = 0.012, 22
# Calls that each hand this much of their time to the next are a chain, and a long one is folded.
_HANDED_ON, _LONGEST_CHAIN = 0.9, 4


@dataclass(frozen=True)
class Frame:
    """`seconds` on one side. `row` has the call's whole time on both, wherever it is made."""

    row: Row
    seconds: float
    trend: str
    parts: tuple["Frame", ...] = ()
    component: str = ""
    holds_gap: bool = False


@dataclass(frozen=True)
class Graph:
    """A's and B's outermost frames. Without trees, they are libraries, above their functions."""

    sides: tuple[tuple[Frame, ...], tuple[Frame, ...]]
    has_calls: bool


def graph(table: Table) -> Graph:
    """The graph of a table's profiles."""
    if not (both := calls.paired(table.profiles)):
        a, b = (_of_rows(table, table.total, side) for side in (A, B))
        return Graph((a, b), has_calls=False)
    on_a, on_b = map(calls.under, both)
    held = calls.holder(table.profiles, B if table.total.change > 0 else A)

    def frame(call: Call) -> Frame:
        row = Row(calls.title(call), on_a[call], on_b[call])
        noise = math.hypot(*map(calls.error, table.profiles, (row.a, row.b)))
        is_named = bool(held and call in (held.call, held.instead_of))
        return Frame(row, 0, table.trend(row, noise), (), call.component, is_named)

    least = _LEAST_WIDTH * table.total.longer
    a, b = (_cut(_of_paths(paths, frame, least), _MOST_DEPTH) for paths in both)
    return Graph((a, b), has_calls=True)


def _of_rows(table: Table, row: Row, side: int) -> tuple[Frame, ...]:
    return tuple(
        Frame(each, seconds, table.trend(each), _of_rows(table, each, side))
        for each in row.parts
        if (seconds := (each.a, each.b)[side]) > 0
    )


def _of_paths(
    paths: Paths, frame: Callable[[Call], Frame], least: float, room: int = 8 * _MOST_DEPTH
) -> tuple[Frame, ...]:
    """The frames go by name, so that a call lies in the same order on both sides."""
    below: dict[Call, dict[tuple[Call, ...], float]] = defaultdict(dict)
    for path, seconds in paths.items():
        if path and room:
            below[path[0]][path[1:]] = seconds
    return tuple(
        replace(frame(call), seconds=seconds, parts=_of_paths(below[call], frame, least, room - 1))
        for call in sorted(below, key=lambda each: each.name)
        if (seconds := sum(below[call].values())) >= least
    )


def _cut(frames: tuple[Frame, ...], depth: int) -> tuple[Frame, ...]:
    """The frames down to a depth, with the middle of each long chain folded into one."""
    folded = map(_folded, frames if depth else ())
    return tuple(replace(each, parts=_cut(each.parts, depth - 1)) for each in folded)


def _folded(frame: Frame) -> Frame:
    chain = [frame]
    while len(parts := chain[-1].parts) == 1 and parts[0].seconds >= _HANDED_ON * frame.seconds:
        chain.append(parts[0])
        if parts[0].holds_gap:
            break
    if len(chain) <= _LONGEST_CHAIN + 1:
        return frame
    first, between = chain[1], chain[1:-2]
    row = replace(first.row, name=f"… {len(between)} calls", is_rest=True)
    return replace(frame, parts=(replace(first, row=row, component="", parts=(chain[-2],)),))
