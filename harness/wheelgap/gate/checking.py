"""From targets and a policy to the gate's result."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from wheelgap import targets
from wheelgap.errors import BadInput, WheelgapError
from wheelgap.gate import baselines, judging, overrides, this_machine
from wheelgap.gate.model import EVERY_RULE, NotChecked, OutOfScope, Result
from wheelgap.gate.rule import Defect, Inspected, Subject
from wheelgap.gate.rules import RULES
from wheelgap.introspect.model import Analysis
from wheelgap.matrix import Policy
from wheelgap.matrix.projects import LATEST
from wheelgap.measure.model import Measuring
from wheelgap.targets import Target, project_of

_WHEEL_PLATFORMS = re.compile(r"[^-]+-[^-]+(?:-\d[^-]*)?-[^-]+-[^-]+-([^-]+)\.whl", re.I)
_OTHER_SYSTEM = re.compile(r"(macosx|win|ios|android|pyodide|pyemscripten|emscripten|freebsd)[_\d]")
# The processors whose ELF files are 32-bit or big-endian.
_OTHER_PROCESSOR = re.compile(r"(many|musl)?linux\w*_(i686|armv[67]l|s390x|ppc64)$")
_SDIST = re.compile(r".+-\d[^-]*\.(tar\.gz|zip)")
_BESIDE = re.compile(r".+\.(whl|tar\.gz)\.(asc|sigstore(\.json)?|metadata|sha256|\w+\.attestation)")
_LIBRARY = re.compile(r".*\.so(\.\d+)*")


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
    in_scope, out_of_scope = _in_scope(targets)
    chosen = baseline or policy.baseline
    if chosen and not project:
        # 'latest' would read as a requirement.
        sides = [*in_scope, chosen] if str(chosen).lower() != LATEST else []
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


def _in_scope(targets: Sequence[Target | str]) -> tuple[list[Target | str], tuple[OutOfScope, ...]]:
    """The targets to check, with each folder of wheels opened, and the files that are left out.

    Where that would leave nothing to check, nothing is left out, so that the check cannot pass.
    """
    opened = list(dict.fromkeys(file for target in targets for file in _opened(target)))
    reasons = {each: _why_left_out(each) for each in opened if isinstance(each, str)}
    left_out = {name: reason for name, reason in reasons.items() if reason}
    if len(left_out) == len(opened):
        return opened, ()
    kept = [each for each in opened if each not in left_out]
    return kept, tuple(OutOfScope(name, reason) for name, reason in left_out.items())


def _opened(target: Target | str) -> Sequence[Target | str]:
    """A folder with wheels or sdists, and no shared library, is a release and not a built tree."""
    if not isinstance(target, str) or not os.path.isdir(target) or targets.is_source(target):
        return [target]
    files = []
    for folder, children, names in os.walk(target):
        children[:] = [child for child in children if not child.startswith(".")]
        if any(map(_LIBRARY.fullmatch, names)):
            return [target]
        files += [os.path.join(folder, name) for name in names]
    released = [file for file in files if file.lower().endswith(".whl") or _why_left_out(file)]
    return sorted(released) or [target]


def _why_left_out(typed: str) -> str | None:
    name = Path(typed).name
    if not os.path.isfile(typed):
        return None
    if found := _WHEEL_PLATFORMS.fullmatch(name):
        platforms = found[1].lower().split(".")
        if all(_OTHER_SYSTEM.match(each) or _OTHER_PROCESSOR.match(each) for each in platforms):
            return f"a wheel for {platforms[0]}"
        return None
    if _SDIST.fullmatch(name):
        return "a source distribution"
    return "a signature or metadata file" if _BESIDE.fullmatch(name) else None
