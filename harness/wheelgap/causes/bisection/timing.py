"""The timing that a halving asks for. A build is made or fetched when it is first compared."""

import contextlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean, variance

from wheelgap.causes.bisection.model import Look
from wheelgap.causes.explaining import explain
from wheelgap.causes.model import Effort, Gap
from wheelgap.errors import BadInput, BuildFailed, ToolFailed
from wheelgap.measure import statistics
from wheelgap.measure.model import Comparison, Job, Side, Skipped
from wheelgap.measure.planner import Planner
from wheelgap.measure.sampling import SHORT_SECONDS, Next, Rules, Sampling
from wheelgap.measure.session import Ask, Session
from wheelgap.measure.stretches import Length
from wheelgap.system import progress

# A look ends once its mean is this many standard errors from its boundary, or after so many rounds.
_ERRORS, _MOST_ROUNDS = 3.0, 5
# The ends get this many rounds, which also show how much a pair of processes varies.
_ROUNDS_FOR_ENDS = 3
# So few rounds can agree by chance, so the noise is never taken to be less than this.
_LEAST_NOISE = 0.015
# These are one build's own. Whatever the machine lacks would stop the others too.
_OF_ONE_BUILD = (BadInput, BuildFailed, ToolFailed)


@dataclass
class Noise:
    """The spread between rounds, pooled over the looks of one search."""

    looks: list[list[float]] = field(default_factory=list)

    def is_clear(self, gaps: Sequence[float], boundary: float) -> bool:
        """Whether the mean of one look's rounds is clear of a boundary."""
        repeated = [each for each in (*self.looks, gaps) if each[1:]]
        pooled = (
            fmean(map(variance, repeated), [len(each) - 1 for each in repeated]) if repeated else 0
        )
        error = max(math.sqrt(pooled), _LEAST_NOISE) / math.sqrt(len(gaps))
        return abs(fmean(gaps) - boundary) > _ERRORS * error

    def suffices(self, gaps: Sequence[float], boundary: float | None) -> bool:
        """Whether a look has had its rounds. The ends have no boundary."""
        if boundary is None:
            return len(gaps) >= _ROUNDS_FOR_ENDS
        return len(gaps) >= _MOST_ROUNDS or (bool(gaps) and self.is_clear(gaps, boundary))


@dataclass(kw_only=True)
class _Glance(Sampling):
    """Short rounds with no stretch, until their gaps are `enough`."""

    enough: Callable[[Sequence[float]], bool]

    def turn_seconds(self, first_look: float) -> float:
        return SHORT_SECONDS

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
    effort: Effort
    looks: list[Look] = field(default_factory=list)
    comparisons: list[Comparison] = field(default_factory=list)
    _noise: Noise = field(default_factory=Noise)

    def look(self, a: str, b: str, boundary: float | None) -> float | Skipped | None:
        if isinstance(ask := self._ask(a, b), Skipped):
            return ask
        session = Session(self.job, ask.a.threads, self.rules)
        with contextlib.closing(session.runner):
            question = session.add(ask)
            question.sampling = _Glance(
                self.rules, self.seconds, enough=lambda gaps: self._noise.suffices(gaps, boundary)
            )
            session.work(self.seconds)
            if isinstance(result := session.result(question), Skipped):
                return result
        gaps = statistics.log_ratios(question.sampling.raw)
        gap, edge = fmean(gaps), math.log1p(self.rules.margin)
        differs = abs(gap) > edge and self._noise.is_clear(gaps, math.copysign(edge, gap))
        self._noise.looks.append(gaps)
        self.looks.append(Look(a, b, result.workload, result.threads, math.exp(gap), len(gaps)))
        return gap if differs or boundary is not None else None

    def confirm(self, a: str, b: str, *, explained: bool) -> Gap | Skipped:
        if isinstance(ask := self._ask(a, b), Skipped):
            return ask
        self.rules = replace(self.rules, alpha=self.rules.alpha / 2)
        if explained:
            progress.note(f"The step seems to be from {a} to {b}. Confirming that.")
        with Planner(self.rules) as planner:
            ((_, found),) = explain(planner, [ask], self.effort if explained else Effort())
        assert found  # only a job that keeps its cap on threads can repeat another
        if isinstance(found, Gap):
            self.comparisons.append(found.comparison)
        return found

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
