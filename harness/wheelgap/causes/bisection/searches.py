"""One job's search, from its builds to its explained steps. A suite is searched by benchmark."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from wheelgap.causes.bisection import walking
from wheelgap.causes.bisection.halving import Halving
from wheelgap.causes.bisection.model import Bisected, Step, Suspect
from wheelgap.causes.bisection.timing import Timing
from wheelgap.causes.explaining import explain, has_gap, unexplained
from wheelgap.causes.model import Effort, Gap
from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.measure import catalog, planner
from wheelgap.measure.model import Comparison, Job, Side, Skipped
from wheelgap.measure.planner import Planner
from wheelgap.measure.sampling import Rules
from wheelgap.measure.session import Ask
from wheelgap.system import progress
from wheelgap.system.text import speed_interval, speed_ratio
from wheelgap.targets.ranges import Range

_Pair = tuple[Side, Side]
_Result = Comparison | Skipped
_ABSENT = "Its suite has no such benchmark."


def halved(span: Range, timing: Timing, effort: Effort) -> Iterator[Bisected]:
    """The search of a range. Of a suite, it is of the benchmarks that differ between the ends."""
    yield Bisected((), (), (), notes=span.notes)
    if not catalog.is_suite(timing.job):
        yield _halved(span, timing, effort)
        return
    screened = timing.screen(span.line[0], span.line[-1])
    compared = tuple(each for each in screened if isinstance(each, Comparison))
    moved, steps = sorted(filter(has_gap, compared), key=_largest_first), list[Step]()
    rules = replace(timing.rules, alpha=timing.rules.alpha / max(len(moved), 1))
    for each in moved:
        yield (
            found := _halved(
                span, Timing(timing.sides, each.job, rules, timing.seconds), effort, steps
            )
        )
        steps += found.steps
    yield Bisected((), compared, tuple(each for each in screened if isinstance(each, Skipped)))


def _halved(span: Range, timing: Timing, effort: Effort, known: Sequence[Step] = ()) -> Bisected:
    """`known` are the steps of other benchmarks. They are tried first, and not explained again."""
    places = {(each.a, each.b) for each in known}
    halving = Halving(span, timing, timing.rules.margin, {end for place in places for end in place})
    halving.run()
    found = sorted(halving.steps, key=lambda step: _largest_first(step[1]))
    gaps = {(each.a, each.b): unexplained(each) for _, each in found}
    if effort.profiles or effort.experiments:
        new = [gap.comparison for place, gap in gaps.items() if place not in places]
        for each in new:
            subject = f" ({said})" if (said := span.subject(each.b)) else ""
            progress.note(f"Found a step at {each.b}{subject}. Explaining it.")
        with Planner(Rules.among(len(new), timing.rules.margin)) as fresh:
            gaps |= {(g.a, g.b): g for g in _explained(fresh, new, timing.seconds, effort)}
    steps = tuple(
        Step(
            **vars(gaps[each.a, each.b]),
            subject=span.subject(each.b),
            between=tuple(Suspect(target, span.subject(target)) for target in line[1:-1]),
        )
        for line, each in found
    )
    skipped, notes = tuple(halving.broken.values()), tuple(halving.notes())
    return Bisected(steps, tuple(timing.comparisons), skipped, tuple(timing.looks), notes)


def walked(
    builds: Sequence[Side], job: Job, rules: Rules, seconds: float, effort: Effort
) -> Bisected:
    """The search of a list. Each pair is timed once, for all the benchmarks of a suite."""
    results: dict[tuple[str, str], dict[str, _Result]] = {}
    with Planner(rules, remembers=True) as remembering:

        def timed(name: str, pairs: Sequence[_Pair]) -> list[_Result]:
            new = [(a, b) for a, b in pairs if (a.label, b.label) not in results]
            asks = [Ask(a, b, job, seconds) for a, b in new]
            for ask, own in planner.by_ask(asks, remembering.answer(asks)).items():
                results[ask.a.label, ask.b.label] = {_name(each): each for each in own}
            # What failed as a whole has failed for each benchmark.
            answers = ((b, results[a.label, b.label]) for a, b in pairs)
            return [
                own.get(name) or own.get(whole) or Skipped.of(b, WorkloadSpec(name), _ABSENT)
                for b, own in answers
            ]

        timed(whole := job.workload.name, list(itertools.pairwise(builds)))
        names = dict.fromkeys(name for own in results.values() for name in own if name != whole)
        searches = [walking.search(builds, partial(timed, name)) for name in names or [whole]]
        measured = [step for each in searches for step in each.steps]
        steps = tuple(Step(**vars(g)) for g in _explained(remembering, measured, seconds, effort))
    # The explanation's rounds count for its comparison too.
    latest = {(each.a, each.b, each.workload): each.comparison for each in steps}
    compared = (latest.get((c.a, c.b, c.workload), c) for one in searches for c in one.comparisons)
    skipped = dict.fromkeys(build for each in searches for build in each.skipped)
    return Bisected(steps, tuple(compared), tuple(skipped))


def _name(result: _Result) -> str:
    return result.workload if isinstance(result, Comparison) else result.workload.name


def _largest_first(each: Comparison) -> float:
    return -abs(math.log(each.ratio))


def _explained(
    using: Planner, steps: Sequence[Comparison], seconds: float, effort: Effort
) -> list[Gap]:
    """Each step with its causes. It stands even if a build has failed since, or time ran out."""
    asks = [Ask(c.a_observed.side, c.b_observed.side, c.job, seconds) for c in steps]
    results, gaps = dict(explain(using, asks, effort)), []
    for measured, found in zip(steps, map(results.get, asks), strict=True):
        if isinstance(found, Skipped):
            found = unexplained(measured, f"Not explained: {found.reason}")
        elif found and found.verdict != measured.verdict:
            again = f"{speed_ratio(found.ratio)} {speed_interval(found.ratio, found.interval)}"
            found = unexplained(measured, f"Not explained, since further samples gave {again}.")
        gaps.append(found or unexplained(measured))
    return gaps
