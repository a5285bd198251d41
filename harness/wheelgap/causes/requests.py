"""The work of `wheelgap explain` and `wheelgap bisect`: targets as typed, to explained gaps."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from wheelgap.causes.bisection import searches, walking
from wheelgap.causes.bisection.model import Bisected
from wheelgap.causes.bisection.timing import Timing
from wheelgap.causes.model import Effort, Explained, Gap
from wheelgap.causes.suites.explaining import explain as explain_any
from wheelgap.errors import BadInput
from wheelgap.introspect import fingerprint, installations
from wheelgap.introspect.model import Fingerprint
from wheelgap.measure import catalog, requests, settings
from wheelgap.measure.model import (
    BUDGET_SECONDS,
    Measuring,
    Observed,
    Side,
    Skipped,
)
from wheelgap.measure.planner import Planner
from wheelgap.measure.sampling import Rules
from wheelgap.measure.scaling import curves
from wheelgap.measure.session import Ask
from wheelgap.targets import ranges

SECONDS_A_WORKLOAD = 200.0


def explain_pair(
    typed: tuple[str, str], measuring: Measuring, effort: Effort, matrix: Path | None = None
) -> Explained:
    """Each workload adds the budget once, whatever the number of its thread counts."""
    (a, b), jobs = requests.sides_and_jobs(typed, measuring, matrix)
    seconds = measuring.budget or SECONDS_A_WORKLOAD
    asks = [
        Ask(*sides, job, seconds / len(counts), has_default_budget=not measuring.budget)
        for job in jobs
        for counts in [requests.at_each_count(a, b, job, measuring)]
        for sides in counts
    ]
    with Planner(Rules.among(len(asks), measuring.margin)) as planner:
        found = dict(explain_any(planner, asks, effort))
    gaps = tuple(each for ask in asks for each in found[ask] if isinstance(each, Gap))
    skipped = dict.fromkeys(e for ask in asks for e in found[ask] if isinstance(e, Skipped))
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
    work = [(job, count) for job in jobs for count in measuring.threads or (1,)]
    verdicts = 1 if span else walking.most_comparisons(len(builds))
    rules = Rules.among(len(work) * verdicts, measuring.margin)
    seconds = measuring.budget or BUDGET_SECONDS

    def sides(names: Sequence[str], count: int) -> list[Side]:
        found = requests.sides([name + own for name in names], matrix)
        named = zip(names, found, strict=True)
        return [requests.at_threads(replace(side, label=name), count) for name, side in named]

    found: list[Bisected] = []
    for job, count in work:
        if span:
            timing = Timing(partial(sides, count=count), job, rules, seconds)
            found += searches.halved(span, timing, effort)
        else:
            listed = [requests.at_threads(each, count) for each in builds]
            found.append(searches.walked(listed, job, rules, seconds, effort))
    return Bisected(
        tuple(step for each in found for step in each.steps),
        tuple(comparison for each in found for comparison in each.comparisons),
        tuple(build for each in found for build in each.skipped),
        tuple(look for each in found for look in each.looks),
        tuple(dict.fromkeys(note for each in found for note in each.notes)),
    )


def _inside(observed: Observed, other: Observed) -> Fingerprint:
    """A wheel's fingerprint or, for an interpreter, that of what its worker had mapped."""
    if observed.sha256:
        return fingerprint(observed.side.wheel, quick=True)
    beside = fingerprint(other.side.wheel, quick=True).wheel if other.sha256 else None
    found = installations.of_process(list(map(Path, observed.libraries)), beside)
    # Two environments can differ in more than their compiled code.
    return replace(found, sha256=str(observed.side.wheel))
