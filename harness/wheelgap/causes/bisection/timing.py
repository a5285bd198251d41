"""The timing that a halving asks for. A build is made or fetched when it is first compared."""

import contextlib
import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from statistics import median

from wheelgap.causes.bisection.model import Look
from wheelgap.errors import BadInput, BuildFailed, ToolFailed
from wheelgap.measure import planner, statistics
from wheelgap.measure.model import Comparison, Job, Side, Skipped
from wheelgap.measure.sampling import Next, Rules, Sampling
from wheelgap.measure.session import Ask, Session
from wheelgap.measure.stretches import Length

# A look ends once it is this many standard errors from its boundary, or after so many rounds.
_ERRORS, _MOST_ROUNDS = 3.0, 5
# The ends' first rounds also show the noise. More of them cost less than a full comparison would.
_ROUNDS_FOR_ENDS, _MOST_ROUNDS_FOR_ENDS = 3, 10
# The turns of one side in a round of a look: enough of them to drop the slowest and the quickest.
_TURN_SECONDS = 0.1
# So few rounds can agree by chance, so the noise is never taken to be less than this.
_LEAST_NOISE = 0.015
# A step is a gap that looks have seen, so more processes confirm it sooner than longer turns do.
# Its rounds and stretches are as short as under this budget, though it has all of its own.
_BRIEF_BUDGET = 5.0
# These are one build's own. Whatever the machine lacks would stop the others too.
_OF_ONE_BUILD = (BadInput, BuildFailed, ToolFailed)


@dataclass
class Noise:
    """The spread between rounds, pooled over the looks of one search.

    All goes by medians, since a busy machine spoils a short round now and then.
    """

    margin: float
    looks: list[list[float]] = field(default_factory=list)

    def suffices(self, gaps: Sequence[float], boundary: float | None) -> bool:
        """Whether a look has had its rounds. The ends have no boundary."""
        if boundary is not None:
            return len(gaps) >= _MOST_ROUNDS or (bool(gaps) and self._is_clear(gaps, boundary))
        if not _ROUNDS_FOR_ENDS <= len(gaps) < _MOST_ROUNDS_FOR_ENDS:
            return len(gaps) >= _MOST_ROUNDS_FOR_ENDS
        return self._differ(gaps) or abs(median(gaps)) <= math.log1p(self.margin)

    def conclude(self, gaps: list[float], boundary: float | None) -> float | None:
        """Take in a finished look, and give its gap. For the ends, only if that is plain."""
        is_given = boundary is not None or self._differ(gaps)
        self.looks.append(gaps)
        return median(gaps) if is_given else None

    def _differ(self, gaps: Sequence[float]) -> bool:
        gap, edge = median(gaps), math.log1p(self.margin)
        return abs(gap) > edge and self._is_clear(gaps, math.copysign(edge, gap))

    def _is_clear(self, gaps: Sequence[float], boundary: float) -> bool:
        # Two draws of a normal law differ by a median of about its deviation.
        apart = [abs(a - b) for own in (*self.looks, gaps) for a, b in combinations(own, 2)]
        error = max(median(apart or [0]), _LEAST_NOISE) / math.sqrt(len(gaps))
        return abs(median(gaps) - boundary) > _ERRORS * error


@dataclass(kw_only=True)
class _Glance(Sampling):
    """Short rounds with no stretch, until their gaps are `enough`."""

    enough: Callable[[Sequence[float]], bool]

    def turn_seconds(self, first_look: float) -> float:
        return _TURN_SECONDS

    def wanted(self, affords: Callable[[Length | None], bool]) -> Next | None:
        is_over = self.enough(statistics.log_ratios(self.raw)) or (self.raw and not affords(None))
        return None if is_over else Next(None, 1)


@dataclass
class Timing:
    """The trials of one job. `sides` resolves typed targets together, and raises as it does.

    Each verdict gets `seconds`, and half of the error rate that the ones before it have left.
    """

    sides: Callable[[Sequence[str]], Sequence[Side]]
    job: Job
    rules: Rules
    seconds: float
    looks: list[Look] = field(default_factory=list)
    comparisons: list[Comparison] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._noise = Noise(self.rules.margin)

    def look(self, a: str, b: str, boundary: float | None) -> float | Skipped | None:
        enough = functools.partial(self._noise.suffices, boundary=boundary)
        result = self._timed(a, b, lambda own: _Glance(own.rules, own.budget, enough=enough))
        if isinstance(result, Skipped):
            return result
        gaps = statistics.log_ratios(result.pairs)
        ratio = math.exp(median(gaps))
        self.looks.append(Look(a, b, result.title, result.threads, ratio, len(gaps)))
        return self._noise.conclude(gaps, boundary)

    def confirm(self, a: str, b: str, *, is_step: bool) -> Comparison | Skipped:
        self.rules = replace(self.rules, alpha=self.rules.alpha / 2)
        lengths = min(self.seconds, _BRIEF_BUDGET) if is_step else self.seconds
        result = self._timed(a, b, lambda own: replace(own, budget=lengths))
        if isinstance(result, Comparison):
            self.comparisons.append(result)
        return result

    def screen(self, a: str, b: str) -> list[Comparison | Skipped]:
        """The result of each benchmark, where the job is a suite."""
        if isinstance(ask := self._ask(a, b), Skipped):
            return [ask]
        (results,) = planner.compare_all([ask], self.rules).values()
        return results

    def _timed(self, a: str, b: str, how: Callable[[Sampling], Sampling]) -> Comparison | Skipped:
        """Time two builds in fresh processes. `how` changes the usual way to sample them."""
        if isinstance(ask := self._ask(a, b), Skipped):
            return ask
        session = Session(self.job, ask.a.threads, self.rules)
        with contextlib.closing(session.runner):
            question = session.add(ask)
            question.sampling = how(question.sampling)
            session.work(self.seconds)
            return session.result(question)

    def _ask(self, a: str, b: str) -> Ask | Skipped:
        try:
            one, other = self.sides([a, b])
        except _OF_ONE_BUILD as error:
            failed, reason = b, str(error)
            if all(a not in (each.a, each.b) for each in self.looks):
                try:
                    self.sides([a])
                except _OF_ONE_BUILD as own:
                    failed, reason = a, str(own)
            return Skipped(
                failed, self.job.workload, reason, failed=not isinstance(error, BadInput)
            )
        return Ask(one, other, self.job, self.seconds)
