"""What `bisect` prints."""

import re
from collections.abc import Iterator

from wheelgap.causes.bisection.model import Bisected, Step
from wheelgap.report import comparisons, filing, gaps, terminal
from wheelgap.report.conditions import Conditions, grouped
from wheelgap.report.document import Block, Group, Paragraph, Table, paragraphs
from wheelgap.system.text import some, speed_ratio

_HASH = re.compile(r"^(git:[0-9a-f]{10})[0-9a-f]+")


def render(found: Bisected) -> str:
    """Where the speed changes, each step with its causes, and the comparisons that show no step."""
    steps, compared = found.steps, found.comparisons
    explained = {(step.a, step.b, Conditions.of(step.comparison)) for step in steps}
    rest = [each for each in compared if (each.a, each.b, Conditions.of(each)) not in explained]
    return terminal.render(
        [
            *_lead(found),
            *(
                gaps.with_evidence(gaps.answer(step, explained=_is_explained(step)), step)
                for step in steps
            ),
            *(comparisons.statement(each) for each in rest if not each.job.suite),
            *comparisons.suites(rest),
            *_looks(found),
            *comparisons.not_run(found.skipped),
            *comparisons.footer(compared),
        ]
    )


def _is_explained(step: Step) -> bool:
    """Whether its causes were looked for, which leaves differences or a note of its own."""
    return bool(step.causes or step.differences) or step.notes != step.comparison.notes


def as_comment(found: Bisected) -> str:
    """The steps as a short text for the project's tracker."""
    return filing.comment(found.steps, (), found.command, _lead(found))


def _lead(found: Bisected) -> list[Block]:
    steps, compared = found.steps, found.comparisons
    if steps:
        lead = f"The speed changes {', and '.join(dict.fromkeys(map(_place, steps)))}."
    else:
        lead = "No step in speed was found." if compared else "Fewer than two builds ran."
    if undecided := sum(each.verdict == "inconclusive" for each in compared):
        lead += f" {undecided} of {len(compared)} comparisons were inconclusive."
    return [Paragraph(lead), *paragraphs(found.notes)]


def _place(step: Step) -> str:
    if step.between:
        names = [_named(each.target, each.subject) for each in step.between]
        return f"at one of {some([*names, _named(step.b, step.subject)])}"
    return (
        f"from {step.a} to {step.b}"
        if step.subject is None
        else f"at {_named(step.b, step.subject)}"
    )


def _named(target: str, subject: str | None) -> str:
    return target if subject is None else f'{_short(target)} ("{subject}")'


def _looks(found: Bisected) -> Iterator[Block]:
    for work, own in grouped(
        found.looks if found.steps else (), lambda each: each.workload
    ).items():
        rows = [(_short(each.a), _short(each.b), speed_ratio(each.ratio)) for each in own]
        title = f"Quick looks at {work}, which only steered the search"
        yield Group(title, [Table(("A", "B", "roughly"), rows)])


def _short(target: str) -> str:
    return _HASH.sub(r"\1", target)
