"""Two profiles side by side: time per item by library, then by function, in rows that add up."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from wheelgap.causes.model import Gap, Profile, Spot
from wheelgap.report import comparisons, document
from wheelgap.report.conditions import grouped
from wheelgap.system.text import printable

# A row is shown if it holds this much of the gap, or four times as much of the whole time.
_LEAST_WEIGHT = 0.02
_SIZE_WEIGHT = 0.25
_MOST_LIBRARIES = 6
# A change is marked if it is this much of the gap, and this far beyond the noise of sampling.
_LEAST_MARKED = 0.05
_STANDARD_ERRORS = 2
_NAME_WIDTH = 60


@dataclass(frozen=True)
class Row:
    """Seconds per item in A and in B. `parts` add up to them. `is_rest` marks a remainder."""

    name: str
    a: float
    b: float
    parts: tuple["Row", ...] = ()
    is_rest: bool = False

    @property
    def change(self) -> float:
        return self.b - self.a

    @property
    def longer(self) -> float:
        return max(self.a, self.b)


@dataclass(frozen=True)
class Table:
    """The parts of `total` are libraries, and theirs are functions, the largest change first."""

    total: Row
    item: str
    profiles: tuple[Profile, Profile]

    @property
    def rows(self) -> list[tuple[str, Row]]:
        """Each `library`, its `function`s and the `total`. A sole function shares its library's."""
        found = []
        for library in self.total.parts:
            if len(library.parts) == 1:
                found += [
                    ("library", replace(library, name=f"{library.name}: {library.parts[0].name}"))
                ]
            else:
                found += [("library", library), *(("function", each) for each in library.parts)]
        return [*found, ("total", self.total)]

    @property
    def caption(self) -> str:
        return f"{self._unit[0]} per {self.item}"

    def figures(self, row: Row) -> tuple[str, str, str]:
        """A, B and B − A in the unit of `caption`, with the decimals that suit the total."""
        size = self._unit[1]
        digits = 2 if self.total.longer < 10 * size else 1
        change = f"{row.change / size:+.{digits}f}"
        a, b = (f"{seconds / size:z.{digits}f}" for seconds in (row.a, row.b))
        return a, b, change if float(change) else change[1:]

    def trend(self, row: Row, error: float | None = None) -> str:
        """Whether the time `grew` or `shrank` from A to B, or is `level`.

        `error` is the standard error of the change, if that is not from the spots' samples.
        """
        variance = sum(
            max(seconds * (each.seconds - seconds), 0) / max(each.samples or each.polls, 1)
            for seconds, each in zip((row.a, row.b), self.profiles, strict=True)
        )
        error = math.sqrt(variance) if error is None else error
        least = max(_LEAST_MARKED * abs(self.total.change), _STANDARD_ERRORS * error)
        if abs(row.change) <= least:
            return "level"
        return "grew" if row.change > 0 else "shrank"

    @property
    def _unit(self) -> tuple[str, float]:
        return comparisons.unit(self.total.longer)


def table(gap: Gap, most_functions: int) -> Table | None:
    """The libraries and functions that changed most or take longest, and rows for the rest."""
    if not gap.profiles or not all(each.spots for each in gap.profiles):
        return None
    sided = [(side, spot) for side, each in enumerate(gap.profiles) for spot in each.spots]
    by_library = grouped(sided, lambda each: each[1].component)
    libraries = [_sum(name, _functions(spots)) for name, spots in by_library.items()]
    total = _sum("total", libraries)
    kept = _heaviest(libraries, total, _MOST_LIBRARIES)
    functions = _heaviest([one for each in kept for one in each.parts], total, most_functions)
    rows = [
        replace(each, parts=_with_rest(each.parts, functions, "other functions"))
        for each in _with_rest(libraries, kept, "everything else")
    ]
    return Table(replace(total, parts=tuple(rows)), gap.comparison.item, gap.profiles)


def block(found: Table) -> document.Table:
    """The rows as a block, with long names cut short."""
    rows = []
    for kind, row in found.rows:
        name = printable(row.name)
        shown = name if len(name) <= _NAME_WIDTH else f"{name[: _NAME_WIDTH - 1]}…"
        styled = document.Span(shown, "part") if kind == "function" else shown
        rows.append((styled, *found.figures(row)))
    return document.Table((found.caption, "A", "B", "B − A"), rows, right=(1, 2, 3))


def _functions(spots: Sequence[tuple[int, Spot]]) -> list[Row]:
    """A library that is entered by several operations is split by those.

    Two builds share the names of their operations, such as cv::resize, but seldom those of the
    functions beneath, which may be stripped, inlined or named for an instruction set.
    """
    by_operation = len({spot.operation for _, spot in spots} - {None}) > 1
    seconds: defaultdict[str, list[float]] = defaultdict(lambda: [0.0, 0.0])
    for side, spot in spots:
        own = f"{spot.function} (Python)" if spot.interpreted else spot.function
        seconds[spot.operation if by_operation and spot.operation else own][side] += spot.seconds
    return [Row(name, a, b) for name, (a, b) in seconds.items()]


def _sum(name: str, rows: Sequence[Row]) -> Row:
    return Row(name, sum(each.a for each in rows), sum(each.b for each in rows), tuple(rows))


def _heaviest(rows: Sequence[Row], total: Row, most: int) -> list[Row]:
    def weight(row: Row) -> float:
        of_gap = abs(row.change / total.change) if total.change else 0
        return max(of_gap, _SIZE_WEIGHT * row.longer / total.longer)

    return sorted((r for r in rows if weight(r) >= _LEAST_WEIGHT), key=weight, reverse=True)[:most]


def _with_rest(rows: Sequence[Row], kept: Sequence[Row], name: str) -> tuple[Row, ...]:
    """Those of `rows` that are kept, then the sum of the others. Empty if none is kept."""
    ids = set(map(id, kept))
    shown = sorted((each for each in rows if id(each) in ids), key=lambda each: -abs(each.change))
    rest = [each for each in rows if id(each) not in ids]
    if shown and rest:
        shown.append(replace(_sum(name, rest), parts=(), is_rest=True))
    return tuple(shown)
