"""Explains any asks. Of a suite, it explains the benchmarks that moved, the largest gap first."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from time import monotonic

from wheelgap.cache import failure_reasons
from wheelgap.causes import explaining
from wheelgap.causes.explaining import OUT_OF_TIME, has_gap, unexplained
from wheelgap.causes.model import Effort, Gap
from wheelgap.causes.proofs import Proof
from wheelgap.causes.suites import grouping
from wheelgap.measure import catalog
from wheelgap.measure.model import Comparison, Skipped
from wheelgap.measure.planner import Planner, by_ask
from wheelgap.measure.sampling import Rules
from wheelgap.measure.session import Ask
from wheelgap.system import progress
from wheelgap.system.text import speed_interval, speed_ratio

# Of a budget that the user gave, this part is for finding out which benchmarks moved.
_PART_FOR_VERDICTS = 0.5
# A search gets this part of what is left while others wait, and needs at least these seconds.
_PART_FOR_ONE, _LEAST_SECONDS = 0.5, 5.0
# A whole release explains any benchmark, and says little. So it is tried on the others only once
# this many searches have got no deeper, or when the time is up.
_MOST_WIDE = 2

Answer = Gap | Skipped


def explain(
    planner: Planner, asks: Sequence[Ask], effort: Effort
) -> Iterator[tuple[Ask, list[Answer]]]:
    """Each ask with its answers, as soon as they are final: one, or one for each benchmark.

    An ask that only repeats another gets none. A suite's gaps come first, the largest leading.
    """
    suites = [each for each in asks if catalog.is_suite(each.job)]
    for ask, answer in explaining.explain(planner, [a for a in asks if a not in suites], effort):
        yield ask, [answer] if answer else []
    verdicts = [replace(each, seconds=_PART_FOR_VERDICTS * each.seconds) for each in suites]
    before = planner.spent
    results = by_ask(verdicts, planner.answer(verdicts))
    spent = planner.spent - before
    for ask, own in zip(suites, results.values(), strict=True):
        left = ask.seconds - (0 if ask.has_default_budget else spent / len(suites))
        yield ask, list(of_results(planner, replace(ask, seconds=left), own, effort))


def of_results(
    planner: Planner, suite: Ask, results: Sequence[Comparison | Skipped], effort: Effort
) -> Iterator[Answer]:
    """A suite's results, with the causes that can be found in the ask's seconds."""
    compared = [each for each in results if isinstance(each, Comparison)]
    moved = by_size(filter(has_gap, compared))
    # Of benchmarks that only leak, one is enough to find the leak.
    leaks = [
        each for each in compared if each.excess("growth") and "growth" in effort.other_measures
    ]
    waiting = [*moved, *(leaks[:1] if not any(map(has_gap, leaks)) else ())]
    gaps = (
        _Searches(planner, suite, effort).run(waiting)
        if effort.profiles or effort.experiments
        else {}
    )
    for name, each in {each.workload: each for each in (*waiting, *compared)}.items():
        yield gaps.get(name) or unexplained(each)
    yield from (each for each in results if isinstance(each, Skipped))


def by_size(compared: Iterable[Comparison]) -> list[Comparison]:
    """The slowdowns first, and of each kind the largest."""
    return sorted(compared, key=lambda each: (each.ratio > 1, -abs(math.log(each.ratio))))


def _failed(ask: Ask, error: Exception) -> Skipped:
    return Skipped.of(ask.b, ask.job.workload, failure_reasons.reason(error, ask.b.label))


class _Searches:
    """A full search for one benchmark after another, less those that an earlier one explains."""

    def __init__(self, planner: Planner, suite: Ask, effort: Effort) -> None:
        self._planner, self._suite, self._effort = planner, suite, effort
        self._left = suite.seconds
        self._gaps: dict[str, Gap] = {}

    def run(self, waiting: Sequence[Comparison]) -> dict[str, Gap]:
        """A gap for each of these, by name."""
        wide: list[tuple[Gap, list[Proof]]] = []
        while self._left >= _LEAST_SECONDS or not self._gaps:
            if not (waiting := [each for each in waiting if each.workload not in self._gaps]):
                break
            lead, proofs = self._search(waiting[0], is_last=not waiting[1:])
            self._gaps[lead.workload] = lead
            self._group(lead, [each for each in proofs if not each.is_wide], waiting[1:])
            wide += [(lead, proofs)] * any(each.is_wide for each in proofs)
            if len(wide) == _MOST_WIDE:
                self._group(*wide.pop(), waiting)
        if wide:
            self._group(*wide[0], waiting)
        late = (replace(unexplained(each, OUT_OF_TIME), out_of_time=True) for each in waiting)
        return {each.workload: each for each in late} | self._gaps

    def _search(self, measured: Comparison, *, is_last: bool) -> tuple[Gap, list[Proof]]:
        """The benchmark as an ordinary workload. The suite's verdict on it stands either way."""
        seconds = max(self._left * (1 if is_last else _PART_FOR_ONE), _LEAST_SECONDS)
        ask = Ask(self._suite.a, self._suite.b, measured.job, seconds)
        proofs: dict[Ask, list[Proof]] = {}
        # These samples give no verdict of their own, so they need no part of the error rate.
        with Planner(Rules(measured.margin), _failed) as planner:
            ((_, found),) = explaining.explain(planner, [ask], self._effort, proofs)
        self._spend(planner.spent)
        if not isinstance(found, Gap):
            reason = found.reason if found else ""
            return unexplained(measured, f"Not explained, since it failed by itself: {reason}"), []
        if found.verdict == measured.verdict:
            return found, proofs.get(ask, [])
        again = f"{speed_ratio(found.ratio)} {speed_interval(found.ratio, found.interval)}"
        note = f"Not explained, since in processes of its own it gave {again}."
        gap = unexplained(measured, *[note] * has_gap(measured))
        return replace(gap, other_gaps=found.other_gaps), []

    def _group(self, lead: Gap, proofs: Sequence[Proof], waiting: Sequence[Comparison]) -> None:
        others = [each for each in waiting if has_gap(each) and each.workload not in self._gaps]
        if not proofs or not others:
            return
        began = monotonic()
        try:
            # It is the cheapest way to explain them, so it gets its time even when little is left.
            seconds = max(self._left, _PART_FOR_ONE * self._suite.seconds)
            self._gaps |= grouping.explained_by(lead, proofs, self._suite, others, seconds)
        except Exception as error:  # They can still have searches of their own.
            progress.note(
                f"The cause was not tried on others: {failure_reasons.reason(error, lead.b)}"
            )
        self._spend(monotonic() - began)

    def _spend(self, seconds: float) -> None:
        self._left -= seconds
        self._planner.spent += seconds
