"""An explanation as a short text for a project's tracker: the gap, the change and the command."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace

from wheelgap.causes.model import Gap
from wheelgap.measure.model import Skipped
from wheelgap.report import changes, comparisons, gaps, markdown
from wheelgap.report.conditions import Hardware
from wheelgap.report.document import Block, Fold, Group, Paragraph, Verbatim
from wheelgap.report.markdown import Section
from wheelgap.system.text import some

_MOST_GAPS = 5  # a report of more is not read
_ABOUT_OUTPUT = ("--json", "--out")


def comment(
    found: Sequence[Gap],
    skipped: Sequence[Skipped],
    command: str | None,
    lead: Sequence[Block] = (),
) -> str:
    """The largest gaps as Markdown, without what was ruled out. `lead` comes before them."""
    ordered = sorted(found, key=lambda gap: gaps.rank(gap.comparison))
    parts = [
        Section("### Where the time goes", [*lead, *map(_short, ordered)], len(lead) + _MOST_GAPS),
        Section("#### Not run", comparisons.not_run(skipped), _MOST_GAPS),
        Section("#### To see it", _repeating(found, command)),
    ]
    return markdown.render(parts, markdown.COMMENT_BYTES)


def _short(gap: Gap) -> Group:
    said = gaps.answer(replace(gap, differences=(), cleared=()))
    rest = list(changes.whole(gap.causes))
    return replace(said, blocks=[*said.blocks, Fold("Evidence", rest)]) if rest else said


def _repeating(found: Sequence[Gap], command: str | None) -> Iterator[Block]:
    if command:
        yield Verbatim(_without_output_options(command), "command")
    specs = (gap.comparison.job.workload for gap in found)
    own = (each.text for each in specs if not each.setup and each.command is None)
    if files := [text for text in dict.fromkeys(own) if text.endswith(".py")]:
        yield Paragraph(f"It needs {some(files)}.")
    for gap in found[:1]:
        each = gap.comparison
        pythons = dict.fromkeys([each.a_observed.python, each.b_observed.python])
        yield Paragraph(
            f"Measured with wheelgap on {Hardware.of(each.machine)}, with Python "
            f"{' and '.join(pythons)}. A cause is confirmed when swapping it between the "
            f"sides moves the gap. Intervals are {each.confidence:.0%}."
        )


def _without_output_options(command: str) -> str:
    try:
        words = shlex.split(command)
    except ValueError:  # A masked secret may have taken a quote with it.
        return command
    before = ["", *words]
    kept = (w for at, w in enumerate(words) if before[at] != "--out")
    return shlex.join(word for word in kept if word.partition("=")[0] not in _ABOUT_OUTPUT)
