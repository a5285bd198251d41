"""Every rule that applies, put to each subject."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from wheelgap.errors import WheelgapError
from wheelgap.gate import overrides, scope, this_machine
from wheelgap.gate.model import Checked, Result
from wheelgap.gate.rule import Answer, Defect, Inspected, Rule, Seen, Subject, Undecided, listed
from wheelgap.gate.rules import RULES
from wheelgap.measure.model import Comparison

_OWN_BYTES = ("binaries", "wheel")


def judge(*subjects: Subject) -> Result:
    """The verdict on subjects that share one policy."""
    answered: list[overrides.Answered] = []
    checked = []
    for subject in subjects:
        answers = {
            rule.id: list(dict.fromkeys(_answers(rule, subject)))
            for rule in RULES
            if _applies(rule, subject)
        }
        answered += [(subject.target, rule, each) for rule in answers for each in answers[rule]]
        baseline = (
            subject.baseline.target.label if isinstance(subject.baseline, Inspected) else None
        )
        seen = {r: tuple(a.detail for a in answers[r] if isinstance(a, Seen)) for r in answers}
        checked.append(Checked(subject.target.label, subject.fingerprint.sha256, baseline, seen))
    policy = overrides.Overrides(subjects[0].policy.overrides if subjects else (), answered)
    result = Result.of(
        (policy.finding(t, rule, a) for t, rule, a in answered if isinstance(a, Defect)),
        (policy.not_checked(t, rule, a) for t, rule, a in answered if isinstance(a, Undecided)),
        checked,
        (each for subject in subjects for each in subject.timings if isinstance(each, Comparison)),
    )
    return replace(result, unused_waivers=tuple(policy.unused()))


def _applies(rule: Rule, subject: Subject) -> bool:
    return {
        "binaries": True,
        "wheel": bool(subject.fingerprint.wheel),
        "import": subject.policy.imports,
        "baseline": subject.baseline is not None,
        "workload": bool(subject.policy.workloads) and subject.baseline is not None,
    }[rule.needs]


def _answers(rule: Rule, subject: Subject) -> Iterator[Answer]:
    if rule.needs in ("baseline", "workload") and isinstance(subject.baseline, Undecided):
        yield subject.baseline
        return
    if rule.needs == "import" and not subject.fingerprint.wheel:
        yield Undecided("Only a wheel can be installed and imported.")
        return
    if rule.needs in ("import", "workload") and (reason := this_machine.why_it_cannot_run(subject)):
        yield Undecided(reason)
        return
    try:
        answers = rule.judge(subject)
        yield from _spare_unused(answers, subject) if rule.needs in _OWN_BYTES else answers
    except WheelgapError as error:
        yield Undecided(str(error))
    if rule.looks_inside and (hidden := scope.hidden(subject.fingerprint)):
        files = listed(opaque.file for opaque in hidden)
        yield Undecided(f"What is inside {files} cannot be seen.", because="packed-binary")


def _spare_unused(answers: Iterable[Answer], subject: Subject) -> Iterator[Answer]:
    """An error that lies only in libraries which nothing loads becomes a warning."""
    unused = scope.unused(subject)
    for each in answers:
        is_error = isinstance(each, Defect) and each.severity == "error"
        if isinstance(each, Defect) and is_error and each.files and unused.issuperset(each.files):
            message = f"{each.message} Nothing in the wheel is seen to load that code."
            yield replace(each, severity="warning", message=message)
        else:
            yield each
