"""The work of `wheelgap explain` and `wheelgap bisect`: targets as typed, to explained gaps."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from wheelgap.causes.bisection import walking
from wheelgap.causes.bisection.halving import Halving
from wheelgap.causes.bisection.model import Bisected, Step, Suspect
from wheelgap.causes.bisection.timing import Timing
from wheelgap.causes.explaining import explain, unexplained
from wheelgap.causes.model import Effort, Explained, Gap
from wheelgap.errors import BadInput
from wheelgap.introspect import fingerprint, installations
from wheelgap.introspect.model import Fingerprint
from wheelgap.measure import catalog, requests, settings
from wheelgap.measure.model import (
    BUDGET_SECONDS,
    Comparison,
    Job,
    Measuring,
    Observed,
    Side,
    Skipped,
)
from wheelgap.measure.planner import Planner
from wheelgap.measure.sampling import Rules
from wheelgap.measure.scaling import curves
from wheelgap.measure.session import Ask
from wheelgap.system import progress
from wheelgap.system.text import speed_interval, speed_ratio
from wheelgap.targets import ranges

SECONDS_A_WORKLOAD = 200.0


def explain_pair(
    typed: tuple[str, str], measuring: Measuring, effort: Effort, matrix: Path | None = None
) -> Explained:
    """Each workload adds the budget once, whatever the number of its thread counts."""
    (a, b), jobs = requests.sides_and_jobs(typed, measuring, matrix)
    seconds = measuring.budget or SECONDS_A_WORKLOAD
    asks = [
        Ask(*sides, job, seconds / len(counts))
        for job in jobs
        for counts in [requests.at_each_count(a, b, job, measuring)]
        for sides in counts
    ]
    with Planner(Rules.among(len(asks), measuring.margin)) as planner:
        found = dict(explain(planner, asks, effort))
    gaps = tuple(each for ask in asks if isinstance(each := found[ask], Gap))
    skipped = dict.fromkeys(each for ask in asks if isinstance(each := found[ask], Skipped))
    prints = {}
    for one, other in [(g.comparison.a_observed, g.comparison.b_observed) for g in gaps[-1:]]:
        prints = {a.label: _inside(one, other), b.label: _inside(other, one)}
    return Explained(gaps, tuple(skipped), tuple(curves([g.comparison for g in gaps])), prints)


def bisect(
    typed: Sequence[str], measuring: Measuring, effort: Effort, matrix: Path | None = None
) -> Bisected:
    """A search for each workload and thread count: of a range, or of the builds as listed."""
    target, own = settings.split(typed[0])[0] if typed else "", ""
    if span := ranges.read(target) if len(typed) == 1 else None:
        own = typed[0].removeprefix(target)
    elif len(typed) < 2:
        raise BadInput(
            "Give git:GOOD..BAD, a range of releases such as 'NAME>=1,<=2', or two builds or more, "
            "oldest first."
        )
    if not measuring.workloads:
        raise BadInput(f"Say what to time with --workload. {catalog.HOW_TO_GIVE_ONE}")
    builds, jobs = (
        ([], requests.jobs(measuring))
        if span
        else requests.sides_and_jobs(typed, measuring, matrix)
    )
    searches = [(job, count) for job in jobs for count in measuring.threads or (1,)]
    verdicts = 1 if span else walking.most_comparisons(len(builds))
    rules = Rules.among(len(searches) * verdicts, measuring.margin)
    seconds = measuring.budget or BUDGET_SECONDS

    def sides(names: Sequence[str], count: int) -> list[Side]:
        found = requests.sides([name + own for name in names], matrix)
        named = zip(names, found, strict=True)
        return [requests.at_threads(replace(side, label=name), count) for name, side in named]

    found = [
        _halved(span, Timing(partial(sides, count=count), job, rules, seconds), effort)
        if span
        else _walked([requests.at_threads(b, count) for b in builds], job, rules, seconds, effort)
        for job, count in searches
    ]
    return Bisected(
        tuple(step for each in found for step in each.steps),
        tuple(comparison for each in found for comparison in each.comparisons),
        tuple(build for each in found for build in each.skipped),
        tuple(look for each in found for look in each.looks),
        tuple(dict.fromkeys(note for each in found for note in each.notes)),
    )


def _halved(span: ranges.Range, timing: Timing, effort: Effort) -> Bisected:
    halving = Halving(span, timing, timing.rules.margin)
    halving.run()
    found = sorted(halving.steps, key=lambda step: -abs(math.log(step[1].ratio)))
    measured = [each for _, each in found]
    gaps = [unexplained(each) for each in measured]
    if effort.profiles or effort.experiments:
        for each in measured:
            subject = span.subject(each.b)
            progress.note(
                f"Found a step at {each.b}{f' ({subject})' if subject else ''}. Explaining it."
            )
        with Planner(Rules.among(len(measured), timing.rules.margin)) as planner:
            gaps = _explained(planner, measured, timing.seconds, effort)
    steps = tuple(
        Step(
            **vars(gap),
            subject=span.subject(gap.b),
            between=tuple(Suspect(each, span.subject(each)) for each in line[1:-1]),
        )
        for (line, _), gap in zip(found, gaps, strict=True)
    )
    notes = (*span.notes, *halving.notes())
    skipped = tuple(halving.broken.values())
    return Bisected(steps, tuple(timing.comparisons), skipped, tuple(timing.looks), notes)


def _walked(
    builds: Sequence[Side], job: Job, rules: Rules, seconds: float, effort: Effort
) -> Bisected:
    with Planner(rules, remembers=True) as planner:

        def timed(pairs: Sequence[tuple[Side, Side]]) -> list[Comparison | Skipped]:
            asks = [Ask(a, b, job, seconds) for a, b in pairs]
            results = dict(planner.answer(asks))
            return [each for ask in asks if (each := results[ask])]

        found = walking.search(builds, timed)
        steps = tuple(
            Step(**vars(each)) for each in _explained(planner, found.steps, seconds, effort)
        )
    # The explanation's rounds count for its comparison too.
    latest = {(each.a, each.b): each.comparison for each in steps}
    comparisons = tuple(latest.get((each.a, each.b), each) for each in found.comparisons)
    return Bisected(steps, comparisons, found.skipped)


def _explained(
    planner: Planner, steps: Sequence[Comparison], seconds: float, effort: Effort
) -> list[Gap]:
    """Each step with its causes. It stands even if a build has failed since, or time ran out."""
    asks = [Ask(c.a_observed.side, c.b_observed.side, c.job, seconds) for c in steps]
    results, gaps = dict(explain(planner, asks, effort)), []
    for measured, found in zip(steps, map(results.get, asks), strict=True):
        if isinstance(found, Skipped):
            found = unexplained(measured, f"Not explained: {found.reason}")
        elif found and found.verdict != measured.verdict:
            again = f"{speed_ratio(found.ratio)} {speed_interval(found.ratio, found.interval)}"
            found = unexplained(measured, f"Not explained, since further samples gave {again}.")
        gaps.append(found or unexplained(measured))
    return gaps


def _inside(observed: Observed, other: Observed) -> Fingerprint:
    """A wheel's fingerprint or, for an interpreter, that of what its worker had mapped."""
    if observed.sha256:
        return fingerprint(observed.side.wheel, quick=True)
    beside = fingerprint(other.side.wheel, quick=True).wheel if other.sha256 else None
    found = installations.of_process(list(map(Path, observed.libraries)), beside)
    # Two environments can differ in more than their compiled code.
    return replace(found, sha256=str(observed.side.wheel))
