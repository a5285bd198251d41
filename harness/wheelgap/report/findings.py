"""The gate's result as blocks: the verdict, then each target's findings."""

from collections import Counter
from collections.abc import Container, Iterator

from wheelgap.gate.model import EVERY_RULE, FAILED, Finding, Result
from wheelgap.matrix.model import SEVERITIES
from wheelgap.report import terminal
from wheelgap.report.conditions import grouped
from wheelgap.report.document import Badge, Block, Group, Paragraph, Span, paragraphs
from wheelgap.system.text import counted, one_line

_RUN_THE_TARGET = ("import", "speed")


def render(result: Result) -> str:
    """What `check` prints."""
    return terminal.render(blocks(result))


def blocks(result: Result) -> Iterator[Block]:
    """The verdict, each target with its findings (those that fail first), and what was left out."""
    yield Paragraph(headline(result))
    has_run = any(rule in each.rules for each in result.checked for rule in _RUN_THE_TARGET)
    if result.passed and result.checked and not has_run:
        yield Paragraph(
            "The gate read only the bytes: nothing was installed or imported. --import does that."
        )
    baselines = {entry.target: entry.baseline for entry in result.checked}
    for target, part in sorted(by_target(result).items(), key=lambda pair: pair[1].passed):
        against = f" against {baselines[target]}" if baselines.get(target) else ""
        yield Group(f"{target}{against}: {_verdict(part)}", items(part))
    if result.out_of_scope:
        lines = (f"{one_line(each.target)}: {each.reason}" for each in result.out_of_scope)
        yield Group("Out of scope", paragraphs(lines))
    if result.unused_waivers:
        lines = (
            one_line(f"{each.rule}{'' if each.target == '*' else '@' + each.target}: {each.reason}")
            for each in result.unused_waivers
        )
        yield Group("Waivers that matched nothing", paragraphs(lines))


def headline(result: Result) -> str:
    """As in `Gate FAILED: 1 error in 2 targets`."""
    return f"Gate {_verdict(result)}: {tally(result)} in {counted(len(_targets(result)), 'target')}"


def tally(result: Result) -> str:
    """As in `1 error, 2 warnings, 1 waived`, or else `no findings`."""
    counts = Counter("waived" if each.waived else each.severity for each in result.findings)
    counts["waived"] += sum(bool(entry.waiver) for entry in result.not_checked)
    counts["not checked"] = sum(not entry.waiver for entry in result.not_checked)
    parts = [counted(counts[name], name) for name in SEVERITIES if counts[name]]
    parts += [f"{counts[name]} {name}" for name in ("not checked", "waived") if counts[name]]
    return ", ".join(parts) or "no findings"


def items(result: Result, only: Container[str] | None = None) -> list[Group]:
    """A block for each finding, each reason not to check, and each rule that reports what it saw.

    `only` keeps those of some statuses: a severity, `waived`, `not checked` or `ok`.
    """
    found = [
        ("waived" if each.waived else each.severity, each.rule, details(each))
        for each in sorted(result.findings, key=lambda each: SEVERITIES.index(each.severity))
    ]
    unchecked = grouped(result.not_checked, lambda each: (each.reason, each.waiver))
    for (reason, waiver), entries in unchecked.items():
        rules = ", ".join("any rule" if each.rule == EVERY_RULE else each.rule for each in entries)
        found.append(("not checked", rules, (reason, f"Waived: {waiver}") if waiver else (reason,)))
    for checked in result.checked:
        found += [("ok", rule, seen) for rule, seen in checked.rules.items() if seen]
    return [
        Group(
            Badge(status),
            [Paragraph(text[0]), *paragraphs(text[1:], kind="quiet")],
            Span(rule, "strong"),
        )
        for status, rule, text in found
        if only is None or status in only
    ]


def details(finding: Finding) -> tuple[str, ...]:
    """A finding's message, its fix, and the user's reason for waiving or re-rating it."""
    lines = [finding.message, f"Fix: {finding.fix}"]
    if finding.reason:
        lines.append(f"{'Waived' if finding.waived else 'Severity set'}: {finding.reason}")
    return tuple(lines)


def by_target(result: Result) -> dict[str, Result]:
    """Each target's own verdict, from one pass over the findings."""
    found = grouped(result.findings, lambda each: each.target)
    open_ = grouped(result.not_checked, lambda each: each.target)
    checked = grouped(result.checked, lambda each: each.target)
    return {
        target: Result.of(found.get(target, ()), open_.get(target, ()), checked.get(target, ()))
        for target in _targets(result)
    }


def _targets(result: Result) -> list[str]:
    named = [entry.target for entry in result.checked]
    named += [entry.target for entry in result.not_checked]
    return list(dict.fromkeys(named + [finding.target for finding in result.findings]))


def _verdict(result: Result) -> str:
    return {0: "passed", FAILED: "FAILED"}.get(result.exit_code, "NOT DECIDED")
