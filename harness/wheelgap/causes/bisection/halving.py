"""Halves a range of builds down to the steps in its speed. It is pure: `Trials` does the timing.

Quick looks only steer the search. A step is reported once fresh samples confirm it, and whatever
of the gap is still open then is sought on either side of it. That finds a second step, and also
makes good a look that misled.

A gap here is the logarithm of B's speed over A's.
"""

import math
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from typing import Protocol

from wheelgap.causes.model import LEAST_SHARE
from wheelgap.measure.model import Comparison, Skipped
from wheelgap.targets.ranges import Line, Range

# A gap that takes more halvings than this is a drift, which is given as a range.
MOST_SEARCHES = 5
# If this many builds fail at the ends, the workload or the machine is likelier to be at fault.
MOST_FAILED_ENDS = 4
# From this many failures in what is left, those between them are taken to fail too.
_A_BROKEN_STRETCH = 6
# A rest of under this many margins may be no more than the error of the looks that gave it.
_MARGINS_TO_SEEK = 1.5


class Trials(Protocol):
    """Times two builds. A `Skipped` names the one that did not build or run."""

    def look(self, a: str, b: str, boundary: float | None) -> float | Skipped | None:
        """A rough gap, just sharp enough to lie on one side of `boundary`.

        Without one, it is None unless the two plainly differ.
        """

    def confirm(self, a: str, b: str, *, is_step: bool) -> Comparison | Skipped:
        """A verdict from fresh samples. With `is_step`, looks have shown a gap there."""


@dataclass
class Halving:
    """One search. After `run`, each of `steps` is a confirmed gap with the builds that it spans."""

    span: Range
    trials: Trials
    margin: float
    likely: Collection[str] = ()  # builds to try first
    steps: list[tuple[Line, Comparison]] = field(default_factory=list)
    broken: dict[str, Skipped] = field(default_factory=dict)
    searched: Line = ()  # from the oldest to the newest build that ran
    _searches: int = 0
    _least: float = 0.0

    def run(self) -> None:
        """Find the steps, if the ends differ."""
        self.searched, gap = self._running(self.span.line, self._between_ends)
        self._least = max(_MARGINS_TO_SEEK * math.log1p(self.margin), LEAST_SHARE * abs(gap))
        if gap:
            self._search(self.searched, gap)

    def notes(self) -> Iterator[str]:
        """What a reader must know of the search, beside its steps."""
        line, searched = self.span.line, self.searched
        if not searched:
            return
        ends = f"{searched[0]} and {searched[-1]}"
        if searched != line:
            yield f"An end of the range does not build or run, so the search was between {ends}."
        if not self._searches:
            yield (
                f"No gap is established between {ends}, so nothing was halved. To find a change "
                "that was undone in between, list the builds."
            )
        for step, gap in self.steps:
            if step[2:] and self.broken.keys() >= {step[1], step[-2]}:
                yield f"The answer is a range, since the builds just before {gap.b} fail."
            elif step[2:]:
                yield f"No one build between {gap.a} and {gap.b} could be shown to make the gap."
            elif self.span.branches(*step):
                yield f"{gap.b} is a merge, and no commit of its branch showed the gap by itself."

    def _running(
        self, line: Line, time: Callable[[str, str], float | Skipped | None]
    ) -> tuple[Line, float]:
        """The line, less any ends that fail, and the gap between its ends. It may be empty."""
        for _ in range(min(MOST_FAILED_ENDS, len(line) - 1)):
            if not isinstance(gap := time(line[0], line[-1]), Skipped):
                return line, gap or 0.0
            failed = line[0] if gap.target == line[0] else line[-1]
            self.broken[failed] = gap
            line = tuple(each for each in line if each != failed)
        return (), 0.0

    def _between_ends(self, a: str, b: str) -> float | Skipped:
        if (rough := self.trials.look(a, b, None)) is not None:
            return rough
        found = self.trials.confirm(a, b, is_step=False)
        return found if isinstance(found, Skipped) else _established(found)

    def _search(self, line: Line, gap: float) -> float:
        """Find the steps in a line whose ends differ by `gap`. Returns their sum."""
        if self._searches >= MOST_SEARCHES:
            return self._confirm(line)
        self._searches += 1
        low, high, part = self._halve(line, gap)
        step = line[low : high + 1]
        found = self._in_branches(step, part) or self._confirm(step)
        for rest in (before := line[: low + 1]), line[high:]:
            if not found or abs(gap - found) > self._least:
                found += self._seek(rest, (gap - found) / 2, min(self._least, abs(gap) / 2))
            elif rest is before:
                # A misled search can end at a true step that is undone later, and hide the first.
                found += self._seek(rest, gap / 2, abs(gap) / 2)
        # With no step anywhere, the gap has crept in.
        return found if found or step == line else self._confirm(line)

    def _seek(self, line: Line, boundary: float, least: float) -> float:
        """Search a line if a look shows over `least` between its ends. Returns the steps' sum."""
        own = self.trials.look(line[0], line[-1], boundary) if line[1:] else None
        return self._search(line, own) if isinstance(own, float) and abs(own) > least else 0.0

    def _halve(self, line: Line, gap: float) -> tuple[int, int, float]:
        """The closest builds that run on either side of half the gap, and the gap between them.

        Each is set against the first build, so that the errors of the looks do not add up. The
        build after the two must have the gap as well: any edit can move code to a place where it
        is slower, and the next one moves it back.
        """
        levels = {0: 0.0, len(line) - 1: gap}
        while True:
            low = max(at for at, level in levels.items() if level / gap <= 0.5)
            high = min(at for at in levels if at > low)
            if (at := self._next(line, low, high)) is None:
                at = high + 1
            if at in levels or at == len(line) or line[at] in self.broken:
                return low, high, levels[high] - levels[low]
            level = self.trials.look(line[0], line[at], gap / 2)
            if isinstance(level, Skipped):
                self.broken[line[at]] = level
            elif level is not None:
                levels[at] = level

    def _next(self, line: Line, low: int, high: int) -> int | None:
        """A likely build, or the furthest from all that were tried: failures come in stretches."""
        failed = [at for at in range(low + 1, high) if line[at] in self.broken]
        passed_over = (
            range(failed[0], failed[-1] + 1) if failed[_A_BROKEN_STRETCH - 1 :] else failed
        )
        untried = (at for at in range(low + 1, high) if at not in passed_over)
        tried = low, *failed, high

        def worth(at: int) -> tuple[bool, int]:
            return line[at] in self.likely, min(abs(at - each) for each in tried)

        return max(untried, key=worth, default=None)

    def _in_branches(self, step: Line, gap: float) -> float:
        """Go on in a merged branch that has the gap by itself. If none has, the merge made it."""
        for branch in self.span.branches(*step) if len(step) == 2 else ():
            line, own = self._running(branch, lambda a, b: self.trials.look(a, b, gap / 2))
            if own / gap > 0.5:
                self._searches -= 1  # it is the same step, which is counted again
                return self._search(line, own)
        return 0.0

    def _confirm(self, line: Line) -> float:
        found = self.trials.confirm(line[0], line[-1], is_step=True)
        if isinstance(found, Skipped):
            self.broken[found.target] = found
            return 0.0
        if gap := _established(found):
            self.steps.append((line, found))
        return gap


def _established(found: Comparison) -> float:
    return math.log(found.ratio) if found.verdict in ("faster", "slower") else 0.0
