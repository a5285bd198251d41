"""The gate's result for the terminal and for Markdown: the verdict, then each target's findings."""

import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from wheelgap.gate.model import EVERY_RULE, FAILED, Finding, Result
from wheelgap.matrix.model import SEVERITIES
from wheelgap.report.conditions import grouped
from wheelgap.report.markdown import escaped
from wheelgap.system.text import counted, one_line, printable

_RUN_THE_TARGET = ("import", "speed")
_WIDTH = 100
_INDENT = " " * 6


@dataclass(frozen=True)
class Item:
    status: str
    rule: str
    text: tuple[str, ...]


def headline(result: Result) -> str:
    counts = Counter("waived" if each.waived else each.severity for each in result.findings)
    counts["waived"] += sum(bool(entry.waiver) for entry in result.not_checked)
    counts["not checked"] = sum(not entry.waiver for entry in result.not_checked)
    parts = [counted(counts[name], name) for name in SEVERITIES if counts[name]]
    parts += [f"{counts[name]} {name}" for name in ("not checked", "waived") if counts[name]]
    targets = counted(len(_targets(result)), "target")
    return f"Gate {_verdict(result)}: {', '.join(parts) or 'no findings'} in {targets}"


def details(finding: Finding) -> tuple[str, ...]:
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


def terminal(result: Result) -> str:
    lines = [headline(result), *_only_bytes(result)]
    for title, found in _sections(result):
        lines += ["", title]
        for item in found:
            lines.append(f"  {item.status}  {item.rule}")
            lines += [line for text in item.text for line in _wrapped(text)]
    for title, entries in _asides(result):
        lines += ["", title, *(f"  {entry}" for entry in entries)]
    return printable("\n".join(lines))


def markdown(result: Result) -> str:
    blocks = [bullets(title, found) for title, found in _sections(result)]
    blocks += [
        "\n".join([f"- {title}", *(f"  - {escaped(entry)}" for entry in entries)])
        for title, entries in _asides(result)
    ]
    return "\n\n".join([f"**{headline(result)}**", *map(escaped, _only_bytes(result)), *blocks])


def _only_bytes(result: Result) -> list[str]:
    """What a pass does not say, where no rule ran a target's code."""
    has_run = any(rule in each.rules for each in result.checked for rule in _RUN_THE_TARGET)
    if has_run or not (result.passed and result.checked):
        return []
    return ["The gate read only the bytes: nothing was installed or imported. --import does that."]


def _asides(result: Result) -> Iterator[tuple[str, list[str]]]:
    if result.out_of_scope:
        yield "Out of scope", [f"{one_line(e.target)}: {e.reason}" for e in result.out_of_scope]
    if result.unused_waivers:
        entries = (
            f"{each.rule}{'' if each.target == '*' else '@' + each.target}: {each.reason}"
            for each in result.unused_waivers
        )
        yield "Waivers that matched nothing", list(map(one_line, entries))


def bullets(title: str, found: Iterable[Item]) -> str:
    """One target's findings as a Markdown list."""
    lines = [
        f"  - **{escaped(item.status)}** {escaped(' '.join([f'{item.rule}:', *item.text]))}"
        for item in found
    ]
    return "\n".join([f"- {escaped(title)}", *lines])


def _sections(result: Result) -> Iterator[tuple[str, list[Item]]]:
    baselines = {entry.target: entry.baseline for entry in result.checked}
    for target, part in sorted(by_target(result).items(), key=lambda pair: pair[1].passed):
        against = f" against {baselines[target]}" if baselines.get(target) else ""
        yield f"{target}{against}: {_verdict(part)}", list(items(part))


def items(result: Result) -> Iterator[Item]:
    for finding in sorted(result.findings, key=lambda each: SEVERITIES.index(each.severity)):
        yield Item("waived" if finding.waived else finding.severity, finding.rule, details(finding))
    by_reason: dict[tuple[str, str | None], list[str]] = defaultdict(list)
    for entry in result.not_checked:
        rule = "any rule" if entry.rule == EVERY_RULE else entry.rule
        by_reason[entry.reason, entry.waiver].append(rule)
    for (reason, waiver), rules in by_reason.items():
        text = (reason, f"Waived: {waiver}") if waiver else (reason,)
        yield Item("not checked", ", ".join(rules), text)
    for checked in result.checked:
        yield from (Item("ok", rule, seen) for rule, seen in checked.rules.items() if seen)


def _targets(result: Result) -> list[str]:
    named = [entry.target for entry in result.checked]
    named += [entry.target for entry in result.not_checked]
    return list(dict.fromkeys(named + [finding.target for finding in result.findings]))


def _verdict(result: Result) -> str:
    return {0: "passed", FAILED: "FAILED"}.get(result.exit_code, "NOT DECIDED")


def _wrapped(text: str) -> list[str]:
    """The first line is prose; any others are a tool's output, and keep their shape."""
    prose, *quoted = text.split("\n")
    wrapped = textwrap.wrap(
        prose, _WIDTH - len(_INDENT), break_long_words=False, break_on_hyphens=False
    )
    return [_INDENT + line for line in wrapped + quoted]
