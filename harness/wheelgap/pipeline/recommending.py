"""The fastest built wheel that may ship: chosen on a run's samples, and confirmed on fresh ones."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import geometric_mean

from packaging.version import Version

from wheelgap import builders
from wheelgap.builders.source.builder import BUILDER
from wheelgap.causes.model import Effort, Gap
from wheelgap.index import pythons
from wheelgap.measure import sampling, training
from wheelgap.measure.model import Comparison, Job, Side, Skipped
from wheelgap.measure.sampling import Rules
from wheelgap.measure.session import Ask
from wheelgap.pipeline import newer_cpus, take_home, worker_calls
from wheelgap.pipeline.executor import Worker
from wheelgap.pipeline.graph import Graph, Task
from wheelgap.pipeline.planning import Plan
from wheelgap.report.run_record import Recommendation, Run
from wheelgap.system import devices
from wheelgap.system.text import some, speed_interval, speed_ratio

Results = Sequence[Comparison | Skipped]

# The fresh samples get this part of the run's budget on top, up to these seconds for each workload.
_PART_OF_BUDGET = 0.5
_MOST_SECONDS, _SECONDS_FOR_A_LARGE_GAIN = 20.0, 8.0
# How many wheels are timed afresh, while each turns out to have a defect.
_MOST_TRIED = 3


@dataclass(frozen=True)
class Contest:
    """The published `baseline`, and the built cells that may ship in its place, the fastest first.

    `gains` has their speeds over it on the `jobs` that judge them, and `passed_over` says what
    rules out each of the other built cells.
    """

    baseline: str
    gains: dict[str, float]
    jobs: dict[str, list[Job]]
    passed_over: dict[str, str]


def contest(
    run: Run,
    is_trained: Callable[[Job], bool] = lambda _: False,
    recorded_flag: Callable[[str], str | None] = lambda _: None,
) -> Contest | None:
    """What a run's own samples say; None unless they link a built wheel to a published one.

    The baseline is the newest published wheel that has such a link, which may lead through other
    cells. Jobs on which some cell was trained judge only where there are no others.
    `recorded_flag` gives the flag for a newer CPU that is on record in a cell's wheel.
    """
    plain = [each for each in run.comparisons if _is_plain(each)]
    published = [cell for cell in run.cells.values() if cell.way.published]
    linked = {cell: _speeds(cell.id, plain, run.built) for cell in published}
    if not any(linked.values()):
        return None
    base = max(filter(linked.get, linked), key=lambda c: (Version(c.version), len(linked[c])))
    reasons = {cell: _objection(run, cell, base.id, plain, recorded_flag) for cell in run.built}
    speeds = {cell: own for cell, own in linked[base].items() if not reasons[cell]}
    unseen = {job for own in speeds.values() for job in own if not is_trained(job)}
    shared = [job for job in unseen if all(job in own for own in speeds.values())]
    jobs = {
        cell: sorted(shared or unseen & own.keys() or own, key=lambda job: job.workload)
        for cell, own in speeds.items()
    }
    gains = {cell: geometric_mean(speeds[cell][job] for job in own) for cell, own in jobs.items()}
    unlinked = f"it was not timed against {base.id}"
    return Contest(
        base.id,
        dict(sorted(gains.items(), key=lambda each: -each[1])),
        jobs,
        {cell: why or unlinked for cell, why in reasons.items() if cell not in gains},
    )


def recommend(run: Run, plan: Plan, graph: Graph) -> Run:
    """The run with its recommendation, for which the winner is timed again."""
    wheels = {each.cell: each.path for each in run.wheels}

    def is_trained(job: Job, cells: Iterable[str] = wheels) -> bool:
        return any(training.was_trained_on(run.cells[c], wheels[c], job) for c in cells)

    def recorded_flag(cell: str) -> str | None:
        is_compiled = cell in wheels and builders.builder(run.cells[cell]) is BUILDER
        return newer_cpus.flag_in(wheels[cell]) if is_compiled else None

    if not (found := contest(run, is_trained, recorded_flag)):
        return run
    run = decided(run, found, partial(_time_afresh, run, found, plan, graph), plan.margin)
    if not (best := run.recommended):
        return run
    only_on_training = all(is_trained(each.job, [best.cell]) for each in best.comparisons)
    settings = take_home.settings(run.cells[best.cell], wheels[best.cell])
    best = replace(best, only_on_training=only_on_training, settings=settings)
    return replace(run, recommended=best)


def decided(run: Run, found: Contest, time: Callable[[str], Results], margin: float) -> Run:
    """The run with the verdict of fresh samples, which `time` takes of a cell and the baseline.

    The next cell gets a turn only after a defect, since more tries would find a gain by luck.
    """
    passed_over, best = dict(found.passed_over), None
    for cell, gain in list(found.gains.items())[:_MOST_TRIED]:
        if gain <= 1 + margin:
            passed_over[cell] = f"it showed no gain, at {speed_ratio(gain)} as {found.baseline}"
            break
        results = time(cell)
        if defect := _defect(cell, results, results):
            passed_over[cell] = defect
            continue
        best = _combined(cell, found.baseline, [r for r in results if isinstance(r, Comparison)])
        if best.ratio <= 1 + margin or (best.interval[0] or 0) <= 1:
            again = f"{speed_ratio(best.ratio)} {speed_interval(best.ratio, best.interval)}"
            passed_over[cell], best = f"fresh samples did not confirm a gain: {again}", None
        break
    return replace(run, recommended=best, passed_over=passed_over)


def among_jobs(merged: Run, parts: Sequence[Run]) -> Run:
    """A merged run, recommending the fastest of the cells that their own jobs confirmed."""
    if not (found := contest(merged)):
        return replace(merged, recommended=None, passed_over=None)
    confirmed = {(r.cell, r.baseline): r for run in parts if (r := run.recommended)}
    best = next(filter(None, (confirmed.get((c, found.baseline)) for c in found.gains)), None)
    ahead = list(found.gains)[: list(found.gains).index(best.cell) if best else None]
    said = {cell: why for run in parts for cell, why in (run.passed_over or {}).items()}
    unconfirmed = f"no job confirmed a gain over {found.baseline}"
    reasons = {cell: said.get(cell, unconfirmed) for cell in ahead}
    return replace(merged, recommended=best, passed_over=found.passed_over | reasons)


def _is_plain(made: Comparison) -> bool:
    """Whether it compares two wheels as they are, on the CPU."""
    side = made.b_observed.side
    return not (side.arguments or side.variables or devices.is_accelerator(made.device))


def _speeds(
    baseline: str, comparisons: Sequence[Comparison], built: Sequence[str]
) -> dict[str, dict[Job, float]]:
    """Each built cell's speed over the baseline on the fewest threads, by the shortest link."""
    ratios: dict[Job, dict[str, dict[str, float]]] = defaultdict(lambda: defaultdict(dict))
    for each in sorted(comparisons, key=lambda each: -each.threads):
        own = ratios[each.job]
        own[each.a][each.b], own[each.b][each.a] = each.ratio, 1 / each.ratio
    found: dict[str, dict[Job, float]] = defaultdict(dict)
    for job, links in ratios.items():
        speeds, reached = {baseline: 1.0}, [baseline]
        for cell in reached:
            for other in [each for each in links[cell] if each not in speeds and each in built]:
                found[other][job] = speeds[other] = speeds[cell] * links[cell][other]
                reached.append(other)
    return found


def _objection(
    run: Run,
    cell: str,
    baseline: str,
    plain: Sequence[Comparison],
    recorded_flag: Callable[[str], str | None],
) -> str | None:
    """Why a built cell may not be recommended, whatever its speed."""
    gate = run.gate.only([cell])
    if any(each.cell == cell for each in run.failed):
        return "it has no wheel"
    if flag := newer_cpus.flag_of(run.cells[cell]) or recorded_flag(cell):
        return f"{flag} needs a newer CPU"
    if any(each.rule == "cpu-baseline" for each in gate.findings):
        return "its code may need a newer CPU"
    if not gate.passed:
        return "it does not pass the gate"
    own, published = _pythons(cell, plain), _pythons(baseline, plain)
    if own and own.isdisjoint(published):
        return f"it ran on Python {min(own)}, and {baseline} on {min(published)}"
    crashes = [each for each in run.skipped if each.target == cell and each.failed]
    return _defect(cell, [*_of_output(cell, baseline, plain), *crashes], plain)


def _pythons(cell: str, plain: Sequence[Comparison]) -> set[str]:
    """Those that a cell was timed on, such as "3.11" or "3.14t"."""
    sides = (pair for c in plain for pair in ((c.a, c.a_observed), (c.b, c.b_observed)))
    seen = {observed.python for name, observed in sides if name == cell}
    return {pythons.release(each) + "t" * pythons.is_free_threaded(each) for each in seen}


def _of_output(cell: str, baseline: str, plain: Sequence[Comparison]) -> list[Comparison]:
    """A cell's comparisons with the baseline, or with a cell whose output there is the same."""
    alike = {(baseline, each.job) for each in plain}
    for each in (each for each in plain if each.outputs.equal and baseline in (each.a, each.b)):
        alike |= {(side, each.job) for side in (each.a, each.b) if side != cell}
    return [
        each
        for each in plain
        if any(one == cell and (other, each.job) in alike for one, other in _both_ways(each))
    ]


def _both_ways(made: Comparison) -> list[tuple[str, str]]:
    return [(made.a, made.b), (made.b, made.a)]


def _defect(cell: str, direct: Results, others: Results) -> str | None:
    """What its `direct` results with the baseline, or a leak in `others`, hold against a cell."""
    for each in (each for each in direct if isinstance(each, Skipped)):
        return f"{each.workload.text} did not run. {each.reason.splitlines()[0].rstrip('.')}"
    if leaking := list(_leaks(cell, others)):
        return f"it leaks memory in {some(leaking)}"
    # A suite's benchmarks return nothing to compare, and make their own assertions.
    compared = [each for each in direct if isinstance(each, Comparison) and not each.job.suite]
    if differing := [each.title for each in compared if each.outputs.equal is False]:
        return f"its output differs in {some(list(dict.fromkeys(differing)))}"
    if compared and not any(each.outputs.equal for each in compared):
        return f"its output is not known to be equal ({compared[0].outputs.summary})"
    return None


def _leaks(cell: str, results: Results) -> Iterator[str]:
    for each in (each for each in results if isinstance(each, Comparison)):
        growth = each.excess("growth")
        if growth and growth.is_leak and (each.a, each.b)[growth.side] == cell:
            yield each.title


def _combined(cell: str, baseline: str, fresh: Sequence[Comparison]) -> Recommendation:
    """Geometric means, also of the intervals' ends, which errs on the wide side."""
    low, high = (
        geometric_mean(filter(None, ends)) if all(ends) else None
        for ends in zip(*(each.interval for each in fresh), strict=True)
    )
    ratio = geometric_mean(each.ratio for each in fresh)
    return Recommendation(cell, ratio, (low, high), baseline, tuple(fresh))


def _time_afresh(run: Run, found: Contest, plan: Plan, graph: Graph, cell: str) -> Results:
    """New samples of a cell against the baseline, on the jobs that judge it."""
    wheels, jobs = {each.cell: each.path for each in run.wheels}, found.jobs[cell]
    threads = min(each.threads for each in run.comparisons if each.job in jobs)
    a, b = (
        Side(each, wheels[each], threads=threads, python=run.cells[each].runs_on, cell=each)
        for each in (found.baseline, cell)
    )
    most = _SECONDS_FOR_A_LARGE_GAIN if sampling.is_large(found.gains[cell]) else _MOST_SECONDS
    seconds = min(most, _PART_OF_BUDGET * plan.seconds / len(jobs))
    # A suite's benchmarks are asked for together, so that they share their processes.
    groups: dict[Job, list[str]] = defaultdict(list)
    for job in jobs:
        groups[replace(job, workload=job.suite or job.workload, suite=None)].append(job.workload)
    asks = [
        Ask(a, b, job if job in jobs else replace(job, select=tuple(names)), seconds * len(names))
        for job, names in groups.items()
    ]
    task = Task[Results](
        f"time {cell} again",
        partial(_compare, asks, Rules.among(len(asks), plan.margin)),
        lambda reason: [Skipped.of(b, jobs[0].workload, reason, failed=True)],
        alone=True,
    )
    graph.complete([task])
    wanted = {name for job in jobs for name in (job.workload, job.suite)}
    lost = Skipped.of(b, jobs[0].workload, "It gave no result.")
    return [each for each in task.result if each.workload in wanted] or [lost]


def _compare(asks: Sequence[Ask], rules: Rules, worker: Worker) -> Results:
    answers: list[Gap | Skipped] = []
    effort = Effort(False, False, built_in_stages=False, other_measures=())
    worker_calls.measure(worker, asks, rules, effort, lambda _, own: answers.extend(own))
    return [each.comparison if isinstance(each, Gap) else each for each in answers]
