"""Timing targets beside their baselines, with intervals that hold for all comparisons at once."""

from collections.abc import Sequence
from dataclasses import replace

from wheelgap import targets
from wheelgap.environments.wanted_dependencies import Dependencies
from wheelgap.errors import BadInput, BuildFailed, EnvironmentLacks
from wheelgap.gate.rule import Inspected, Subject
from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.measure import catalog, planner
from wheelgap.measure.model import BUDGET_SECONDS, Comparison, Job, Measuring, Side, Skipped
from wheelgap.measure.sampling import Rules
from wheelgap.measure.session import Ask

# These leave a target undecided, and the others to be timed.
_OBSTACLES = (BadInput, BuildFailed, EnvironmentLacks)


def measure(
    subjects: Sequence[Subject], workloads: Sequence[WorkloadSpec], measuring: Measuring
) -> list[tuple[Comparison | Skipped, ...]]:
    """For each subject, its result on each workload or benchmark, and thread count."""
    jobs = catalog.jobs(workloads, measuring)
    work = [(job, n) for job in jobs for n in measuring.threads or catalog.thread_counts(job)]
    wanted = [[_ask(subject, job, n, measuring) for job, n in work] for subject in subjects]
    asks = [each for own in wanted for each in own if isinstance(each, Ask)]
    rules = Rules.among(len(asks), measuring.margin, joint=True)
    results = planner.compare_all(asks, rules, _not_run)
    return [
        tuple(one for each in own for one in (results[each] if isinstance(each, Ask) else [each]))
        for own in wanted
    ]


def _ask(subject: Subject, job: Job, threads: int, measuring: Measuring) -> Ask | Skipped:
    assert isinstance(subject.baseline, Inspected)
    try:
        old, new = (
            Side(
                each.label,
                targets.runnable(each),
                threads=threads,
                python=each.python,
                dependencies=Dependencies(each.extras),
            )
            for each in (subject.baseline.target, subject.target)
        )
    except _OBSTACLES as error:
        return Skipped(subject.target.label, job.workload, str(error), threads)
    seconds, boundary = measuring.budget or BUDGET_SECONDS, 1 - subject.policy.max_slowdown
    ask = Ask(old, new, job, seconds, boundary, b_must_run_today=True)
    return replace(ask, has_default_budget=not measuring.budget)


def _not_run(ask: Ask, error: Exception) -> Skipped:
    if not isinstance(error, _OBSTACLES):
        raise error
    return Skipped.of(ask.b, ask.job.workload, str(error), ask.b.threads)
