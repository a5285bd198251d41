"""Gaps and their causes, for the terminal: the answer first, then the evidence."""

import textwrap
from collections.abc import Iterator, Sequence

from wheelgap.causes.model import Bisected, Gap
from wheelgap.measure.model import Skipped
from wheelgap.report import answer, bench, evidence
from wheelgap.report.conditions import Conditions
from wheelgap.report.evidence import wrap


def render(gaps: Sequence[Gap], skipped: Sequence[Skipped] = (), *, brief: bool = False) -> str:
    """With `brief`, only the answers, in a report's order. Otherwise in the order given."""
    if brief:
        order = answer.reading_order([gap.comparison for gap in gaps])
        gaps = sorted(gaps, key=lambda gap: order(gap.comparison))
    blocks = []
    for gap in gaps:
        blocks.append("\n".join(_answer(gap)))
        if not brief:
            blocks.append(textwrap.indent(evidence.render(gap), "  "))
    return "\n\n".join(filter(None, [*blocks, bench.render([], skipped)]))


def render_bisection(found: Bisected) -> str:
    """Where the speed changes, each step with its causes, and the comparisons that show no step."""
    steps, comparisons, skipped = found.steps, found.comparisons, found.skipped
    undecided = sum(each.verdict == "inconclusive" for each in comparisons)
    if steps:
        places = dict.fromkeys(f"from {step.a} to {step.b}" for step in steps)
        lead = f"The speed changes {', and '.join(places)}."
    else:
        lead = "No step in speed was found." if comparisons else "Fewer than two builds ran."
    if undecided:
        lead += f" {undecided} of {len(comparisons)} comparisons were inconclusive."
    explained = {(step.a, step.b, Conditions.of(step.comparison)) for step in steps}
    rest = [each for each in comparisons if (each.a, each.b, Conditions.of(each)) not in explained]
    listing = "\n".join(map(bench.headline, rest))
    blocks = [lead, render(steps), listing, bench.render([], skipped), bench.footer(comparisons)]
    return "\n\n".join(filter(None, blocks))


def _answer(gap: Gap) -> Iterator[str]:
    each = gap.comparison
    yield f"{answer.title(each)}   {answer.result(each)}"
    yield f"  A  {each.a}"
    yield f"  B  {each.b}"
    yield from (wrap("  warning: ", line) for line in answer.warnings(each))
    yield from (wrap("  ", line) for line in [*answer.details(each), *answer.why_no_cause(gap)])
    yield from _shares(answer.shares(gap))
    yield from (wrap(f"  {standing}: ", text) for standing, text in answer.others(gap).items())
    if gap.remedy:
        yield wrap("  remedy: ", gap.remedy)


def _shares(shares: Sequence[answer.Share]) -> Iterator[str]:
    width = max((len(each.percent) for each in shares), default=0)
    figures = [f"{each.percent:>{width}} {each.bounds}".rstrip() for each in shares]
    kinds = max((len(each.kind) for each in shares if each.sentence), default=0)
    for figure, each in zip(figures, shares, strict=True):
        yield wrap(f"  {figure:<{max(map(len, figures))}}  {each.kind:<{kinds}}  ", each.sentence)
