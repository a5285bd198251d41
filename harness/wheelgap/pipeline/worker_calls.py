"""The measuring that a worker does for a run, and how its inputs get there."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from wheelgap.builders import installed
from wheelgap.cache import failure_reasons
from wheelgap.causes.model import Effort, Gap
from wheelgap.causes.suites import explaining
from wheelgap.environments.creating import Environment
from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.measure import catalog, workload_files
from wheelgap.measure.model import Comparison, Inputs, Job, Side, Skipped
from wheelgap.measure.planner import Planner
from wheelgap.measure.sampling import Rules
from wheelgap.measure.session import Ask
from wheelgap.measure.suites import finding
from wheelgap.measure.suites.model import MARK
from wheelgap.measure.workers import timing_inputs
from wheelgap.pipeline.executor import Worker
from wheelgap.system import devices, secrets

Sides = tuple[Side, Side]
# One, or one for each benchmark of a suite, or none for an ask that would only repeat another.
Answer = Sequence[Gap | Skipped]
# Takes the answer to the ask at a place in the list.
Take = Callable[[int, Answer], None]


def measure(worker: Worker, asks: Sequence[Ask], rules: Rules, effort: Effort, take: Take) -> float:
    """Time and explain the asks. Returns the seconds that it took, installs aside.

    Within this process, each answer is taken as soon as it is final.
    """
    sent = [_sent(worker, ask) for ask in asks]
    early = take if worker.in_process else None
    answers, seconds = worker.call(_measure, sent, rules, effort, early, alone=True)
    for at, answer in () if early else enumerate(answers):
        take(at, [_as_asked(each, asks[at].job, sent[at].job) for each in answer])
    return seconds


def why_not_kept(worker: Worker, kept: Comparison, sides: Sides) -> str | None:
    """Why an unfinished run's comparison of the same wheels and script may no longer hold."""
    observed = kept.a_observed, kept.b_observed
    if not all(each.inputs for each in observed):
        return "the files that it reads are not known. A script can list them in READS."
    for each, side in zip(observed, sides, strict=True):
        if (each.side.arguments, each.side.variables) != (side.arguments, side.variables):
            return "a secret setting of it was not stored."
    there = _sent(worker, Ask(*sides, kept.job, 0))
    if not worker.call(_unchanged, there, [each.inputs for each in observed], alone=True):
        return "a dependency, or a file that it reads, has changed."
    return None


def _sent(worker: Worker, ask: Ask) -> Ask:
    """The ask, with its files on the worker. Of the data, only the sample goes."""
    if worker.shares_files:
        return ask
    sample = ask.job.data and worker.send(
        catalog.data_kind(ask.job).portable(ask.job.data, ask.a.threads)
    )
    a, b = (replace(side, wheel=worker.send(side.wheel)) for side in (ask.a, ask.b))
    job = replace(ask.job, workload=send_workload(ask.job.workload, worker), data=sample)
    return replace(ask, a=a, b=b, job=job)


def _as_asked(answer: Gap | Skipped, job: Job, sent: Job) -> Gap | Skipped:
    """The answer with the job as the user gave it, and not as it was sent."""
    if catalog.find(job.workload).suite and answer.workload != sent.workload:
        own, there = (each.workload.partition(MARK)[0] for each in (job, sent))

        def named(name: str) -> WorkloadSpec:
            file, mark, rest = name.partition(MARK)
            # The worker has already put the one file by which it knows the suite back in its place.
            suite = there if Path(file).is_relative_to(there) else os.path.realpath(own)
            path = os.path.normpath(os.path.join(own, os.path.relpath(file, suite)))
            return WorkloadSpec(path + mark + rest)

        job = replace(job, workload=named(answer.workload), suite=job.workload)
        if isinstance(answer, Gap) and answer.same_cause_as:
            answer = replace(answer, same_cause_as=named(answer.same_cause_as).name)
    if isinstance(answer, Gap):
        measured = replace(answer.comparison, workload=job.workload.name, job=job)
        return replace(answer, workload=job.workload.name, comparison=measured)
    return replace(answer, workload=job.workload)


def _unchanged(ask: Ask, inputs: list[Inputs]) -> bool:
    a, b = ask.a, ask.b
    places = installed.for_wheels(
        [a.wheel, b.wheel],
        on_device=devices.is_accelerator(ask.job.device),
        pythons=[a.python, b.python],
        dependencies=[ask.job.dependencies_of(a), ask.job.dependencies_of(b)],
    )
    return all(
        isinstance(place, Environment) and timing_inputs.unchanged(each, place)
        for each, place in zip(inputs, places, strict=True)
    )


def _measure(
    asks: Sequence[Ask], rules: Rules, effort: Effort, take: Take | None
) -> tuple[list[Answer], float]:
    # A cluster's worker has not read the matrix, and keeps logs of its own.
    for side in (side for ask in asks for side in (ask.a, ask.b)):
        secrets.learn(side.arguments, variables=False)
        secrets.learn(side.variables)
    answers: dict[Ask, Answer] = {}
    with Planner(rules, _failed) as planner:
        for ask, answer in explaining.explain(planner, asks, effort):
            answers[ask] = answer
            if take:
                take(asks.index(ask), answer)
    return [answers[ask] for ask in asks], planner.spent


def _failed(ask: Ask, error: Exception) -> Skipped:
    reason = failure_reasons.reason(error, ask.b.label)
    return Skipped.of(ask.b, ask.job.workload, reason, failed=True)


def send_workload(workload: WorkloadSpec, worker: Worker) -> WorkloadSpec:
    """The workload as it is asked for on the worker."""
    if not worker.shares_files and (suite := catalog.find(workload).suite):
        first, *others = finding.own_files(suite)
        root = worker.send(
            suite.root / first.relative_to(suite.root).parts[0], beside=others
        ).parent
        path = root / Path(os.path.realpath(suite.typed)).relative_to(suite.root)
        return WorkloadSpec(f"{path}{MARK * bool(suite.within)}{suite.within}")
    if worker.shares_files or catalog.find(workload).kind != "script":
        return workload
    beside = workload_files.of(workload)[1:]
    return WorkloadSpec(str(worker.send(Path(workload.text), beside=beside)))
