"""What `check` stored, as Markdown: a CI job's summary, and a pull request's comment."""

from collections.abc import Iterator, Sequence

from wheelgap.gate.model import FAILED, Result
from wheelgap.measure.model import Comparison
from wheelgap.measure.usage import wording
from wheelgap.report import comparisons, findings, gaps, markdown
from wheelgap.report.document import Block, Group, Paragraph, Span, Table
from wheelgap.report.markdown import Section

_MARKS = {0: "✅", FAILED: "❌"}
_HOLDING_BACK = ("error", "not checked")
_COMMENT_ROWS = 15  # a comment is read at a glance


def as_comment(result: Result) -> str:
    """The verdict, what holds it back, the warnings, and the timings that moved most."""
    parts = [
        Section("### wheelgap", _verdict(result)),
        Section("#### What stops it", _with(result, _HOLDING_BACK), _COMMENT_ROWS),
        Section("#### Speed", _timings(result.comparisons), _COMMENT_ROWS),
        Section("#### Warnings", _with(result, ["warning"]), _COMMENT_ROWS),
        Section("---", comparisons.footer(result.comparisons)),
    ]
    return markdown.render(parts, markdown.COMMENT_BYTES, rest="the job's summary")


def as_markdown(result: Result) -> str:
    """All that `check` printed, with every timing."""
    parts = [
        Section("# wheelgap check", _verdict(result)),
        Section("## Speed", _timings(result.comparisons)),
        Section("## Findings", findings.blocks(result)),
        Section("---", comparisons.footer(result.comparisons)),
    ]
    return markdown.render(parts, markdown.SUMMARY_BYTES, rest="check.json")


def _verdict(result: Result) -> Iterator[Block]:
    yield Paragraph((_MARKS.get(result.exit_code, "⚠️"), Span(findings.headline(result), "strong")))


def _with(result: Result, statuses: Sequence[str]) -> Iterator[Block]:
    """Each finding is a block of its own, so that a long list can be cut between two."""
    parts = findings.by_target(result)
    for target, part in parts.items():
        for one in findings.items(part, statuses):
            yield Group(Span(target, "name"), [one]) if len(parts) > 1 else one


def _timings(compared: Sequence[Comparison]) -> list[Table]:
    """A row for each, the losses first. B is the target, and A its baseline."""
    ordered = sorted(compared, key=lambda each: (each.verdict != "slower", gaps.rank(each)))
    rows = [
        (
            comparisons.title(each),
            comparisons.result(each),
            "; ".join([*comparisons.warnings(each), *_excesses(each)]),
            each.a,
            each.b,
        )
        for each in ordered
    ]
    return [Table(("work", "result", "also", "A", "B"), rows)] if rows else []


def _excesses(each: Comparison) -> Iterator[str]:
    return (wording.of(excess, each.item) for excess in each.excesses)
