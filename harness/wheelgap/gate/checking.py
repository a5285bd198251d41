"""From targets and a policy to the gate's result."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from wheelgap import targets
from wheelgap.errors import BadInput, WheelgapError
from wheelgap.gate import baselines, judging, overrides, release, this_machine
from wheelgap.gate.model import EVERY_RULE, NotChecked, Result
from wheelgap.gate.rule import Defect, Inspected, Subject
from wheelgap.gate.rules import RULES
from wheelgap.introspect.model import Analysis
from wheelgap.matrix import Policy
from wheelgap.measure.model import Measuring
from wheelgap.targets import Target, project_of


def validate(policy: Policy) -> None:
    """Refuse a policy that cannot be applied, before any work is done."""
    overrides.check_rules(policy.overrides, [rule.id for rule in RULES])
    if policy.workloads:
        from wheelgap.measure import catalog

        if not policy.baseline:
            raise BadInput(
                "A workload is timed against a baseline. "
                "Add --baseline, or `baseline` under `gate` in the matrix."
            )
        for workload in policy.workloads:
            catalog.find(workload)


def check(
    targets: Sequence[Target | str],
    policy: Policy,
    *,
    matrix_file: Path | None = None,
    measuring: Measuring | None = None,
    baseline: Target | None = None,
    project: str | None = None,
) -> Result:
    """Gate each target, resolved or as typed. One that cannot be read does not stop the others.

    A folder of wheels stands for its files. `baseline` is the policy's, if it has been resolved
    already. `project` is the distribution to look at in an installation; by default, that of the
    wheel which it is set against.
    """
    validate(policy)
    in_scope, out_of_scope = release.sort_out(targets)
    chosen = baseline or policy.baseline
    if chosen and not project:
        # 'latest' would read as a requirement.
        sides = [*in_scope, chosen] if str(chosen).lower() != baselines.LATEST else []
        project = project_of(sides, matrix_file)
    find_baseline = baselines.finder(chosen, matrix_file, project) if chosen else None
    subjects, unreadable = [], []
    for target in in_scope:
        try:
            own, analysis = _inspect(
                target
                if isinstance(target, Target)
                else baselines.resolve_beside(target, chosen, matrix_file, project)
            )
        except WheelgapError as error:
            label = target.label if isinstance(target, Target) else target
            unreadable.append(NotChecked(label, EVERY_RULE, str(error), exit_code=error.exit_code))
            continue
        # A run gates its baseline's cell with the others; there, it is asked for no comparison.
        is_reference = isinstance(target, Target) and target.label == policy.baseline
        paired = find_baseline(own) if find_baseline and not is_reference else None
        subjects.append(Subject(own.target, own.fingerprint, policy, paired, (), analysis))
    if policy.workloads:
        subjects = list(_timed(subjects, policy, measuring or Measuring()))
    judged = judging.judge(*subjects)
    not_checked = [*unreadable, *judged.not_checked]
    result = Result.of(judged.findings, not_checked, judged.checked, judged.comparisons)
    return replace(result, out_of_scope=out_of_scope, unused_waivers=judged.unused_waivers)


def _inspect(target: Target) -> tuple[Inspected, Analysis]:
    analysis = targets.analysis(target)
    fingerprint = targets.fingerprint(target, quick=True)
    if fingerprint.kind == "ldd":
        raise BadInput(_too_little(Subject(target, fingerprint, Policy())))
    return Inspected(target, fingerprint), analysis


def _too_little(listing: Subject) -> str:
    """Why pasted ldd output gets no verdict, and any defect that shows in it all the same."""
    answers = (each for rule in RULES if rule.reads_ldd for each in rule.judge(listing))
    shown = [each.message for each in answers if isinstance(each, Defect)]
    return " ".join(
        ["ldd's output is too little to gate on. Give the wheel or the library.", *shown]
    )


def _timed(subjects: list[Subject], policy: Policy, measuring: Measuring) -> Iterator[Subject]:
    from wheelgap.gate import timing  # which loads the whole measuring engine

    timings = iter(timing.measure([*filter(_can_be_timed, subjects)], policy.workloads, measuring))
    for subject in subjects:
        yield replace(subject, timings=next(timings)) if _can_be_timed(subject) else subject


def _can_be_timed(subject: Subject) -> bool:
    return isinstance(subject.baseline, Inspected) and not this_machine.why_it_cannot_run(subject)
