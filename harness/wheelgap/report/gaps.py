"""A gap as blocks: its result, its causes with their shares, and the remedy."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from wheelgap.causes.model import Gap, OtherGap, SlowImport, of_experiment
from wheelgap.measure.model import Comparison, Skipped
from wheelgap.measure.suites.model import MARK
from wheelgap.measure.usage import wording
from wheelgap.report import changes, comparisons, evidence, terminal
from wheelgap.report.document import (
    Badge,
    Block,
    Fold,
    Group,
    Paragraph,
    Span,
    Table,
    Text,
    paragraphs,
)
from wheelgap.system.text import counted, some, speed_ratio

AnyGap = TypeVar("AnyGap", bound=Gap)

_LEAST_SHOWN = 0.005  # a smaller share would print as 0%
_MOST_NAMED = 3  # differences of one standing, so that they fit on a line


@dataclass(frozen=True)
class _Share:
    """One part of a gap. `kind` is a cause's status, `interaction` or `unexplained`."""

    kind: str
    value: float | None
    interval: tuple[float, float] | None
    text: Text

    @property
    def percent(self) -> str:
        return "?%" if self.value is None else f"{self.value:z.0%}"


def render(gaps: Sequence[Gap], skipped: Sequence[Skipped] = ()) -> str:
    """What `explain` prints: each answer with its evidence, in the order given."""
    footer = comparisons.footer([gap.comparison for gap in gaps])
    tables = comparisons.suites(gap.comparison for gap in gaps)
    answers = [with_evidence(with_sharers(answer(gap), gap, gaps), gap) for gap in leading(gaps)]
    return terminal.render([*tables, *answers, *comparisons.not_run(skipped), *footer])


def leading(gaps: Iterable[AnyGap]) -> list[AnyGap]:
    """Those that get a block of their own: of a suite, the benchmarks that had a search."""
    return [
        gap
        for gap in gaps
        if not gap.comparison.job.suite
        or ((comparisons.has_gap(gap.comparison) or gap.other_gaps) and not gap.same_cause_as)
    ]


def with_sharers(said: Group, lead: Gap, gaps: Iterable[Gap]) -> Group:
    """A gap's `answer`, with the other benchmarks that its cause explains."""
    key = lead.workload, lead.a, lead.b, lead.threads
    rows = [
        (
            "" if each.unexplained is None else f"{1 - each.unexplained:z.0%}",
            Badge(each.verdict, speed_ratio(each.ratio)),
            each.workload.removeprefix(lead.workload.partition(MARK)[0] + MARK),
        )
        for each in gaps
        if (each.same_cause_as, each.a, each.b, each.threads) == key
    ]
    table = Table(("share of its gap", "B", "benchmark"), rows, right=(0,))
    shared = Group(f"The same cause explains {counted(len(rows), 'more benchmark')}", [table])
    return replace(said, blocks=[*said.blocks, shared]) if rows else said


def render_brief(gaps: Sequence[Gap]) -> str:
    """Only the answers, in a report's order."""
    order = reading_order([gap.comparison for gap in gaps])
    ordered = sorted(leading(gaps), key=lambda gap: order(gap.comparison))
    tables = comparisons.suites(gap.comparison for gap in gaps)
    return terminal.render([*tables, *(with_sharers(answer(gap), gap, gaps) for gap in ordered)])


def answer(gap: Gap, heading: str = "", *, explained: bool = True) -> Group:
    """A gap's result, its causes or why it has none, what is no cause, and the remedy.

    Unless it was `explained`, nobody has looked for its causes.
    """
    blocks: list[Block] = []
    if shares := list(_shares(gap)):
        blocks.append(_table(shares))
    elif comparisons.has_gap(gap.comparison) and not explained:
        blocks.append(Paragraph("No cause was looked for: `wheelgap explain` does that."))
    else:
        blocks += paragraphs(_why_no_cause(gap))
    blocks += _after_causes(gap)
    blocks += (_other_gap(each, gap.comparison.item) for each in gap.other_gaps)
    return comparisons.statement(gap.comparison, blocks, heading)


def _after_causes(gap: Gap | OtherGap) -> Iterator[Block]:
    worse = _worse(gap)
    yield from changes.brief(gap.causes)
    yield from (_slow_import(each, worse) for each in gap.imports)
    yield from (Paragraph(text, standing, "quiet") for standing, text in _others(gap).items())
    if gap.remedy:
        # A reader takes B for the side to mend, unless told otherwise.
        yield Paragraph(gap.remedy, "remedy" + " for A" * (worse == "A"), "remedy")


def _other_gap(gap: OtherGap, item: str) -> Group:
    shares = list(_shares(gap))
    causes = [_table(shares)] if shares else paragraphs(["No cause was found.", *gap.notes])
    a, b = (wording.figure(gap.measure, each) for each in (gap.a, gap.b))
    values = Span(f"{a} → {b}" + f" per {item}" * (gap.measure == "growth"), "quiet")
    return Group(wording.TITLES[gap.measure], [*causes, *_after_causes(gap)], values)


def _slow_import(slow: SlowImport, worse: str) -> Paragraph:
    by = f", by {' → '.join(slow.imported_by)}" if slow.imported_by else ""
    seconds = wording.figure("startup", slow.seconds)
    cost = f"takes {seconds}, and only {worse} imports it"
    cost = cost if slow.is_new else f"takes {seconds} longer in {worse}"
    return Paragraph((Span(slow.module, "strong"), f"{cost}{by}"), "import")


def _worse(gap: Gap | OtherGap) -> str:
    return "A" if (gap.ratio > 1 if isinstance(gap, Gap) else gap.a > gap.b) else "B"


def with_evidence(said: Group, gap: Gap) -> Group:
    """A gap's `answer`, with what it rests on folded under it."""
    return replace(said, blocks=[*said.blocks, grounds(gap)])


def grounds(gap: Gap, *, profile: bool = True, whole: bool = False) -> Fold:
    """The evidence, and the notes that the answer does not give. With `whole`, no list is cut."""
    said = {*comparisons.warnings(gap.comparison), *_why_no_cause(gap)}
    notes = [n for n in dict.fromkeys([*gap.comparison.notes, *gap.notes]) if n not in said]
    title = f"Evidence, and {counted(len(notes), 'note')}" if notes else "Evidence"
    found = evidence.blocks(gap, profile=profile, whole=whole)
    swaps = [
        Paragraph(of_experiment(one), wording.TITLES[each.measure])
        for each in gap.other_gaps
        for one in each.experiments
        if whole or one.outcome == "confirmed"
    ]
    causes = [*gap.causes, *(cause for each in gap.other_gaps for cause in each.causes)]
    return Fold(title, [*found, *changes.whole(causes), *swaps, *paragraphs(notes, "note")])


def rank(each: Comparison) -> tuple[int, float]:
    """Sorts gaps from the largest down, then other differences, then what is inconclusive."""
    if comparisons.has_gap(each):
        return 0, -max(each.ratio, 1 / each.ratio)
    differs = each.outputs.equal is False or each.excesses
    return 1 if differs else 2 if each.verdict == "inconclusive" else 3, 0


def reading_order(compared: Sequence[Comparison]) -> Callable[[Comparison], tuple[float, ...]]:
    """Sorts as `rank` does, but keeps the gaps of one baseline together, in the matrix's order."""
    baselines = {label: at for at, label in enumerate(dict.fromkeys(c.a for c in compared))}
    return lambda each: (rank(each)[0], baselines[each.a], rank(each)[1])


def _shares(gap: Gap | OtherGap) -> Iterator[_Share]:
    """The causes, their interaction and what is left, which together make up the gap."""
    if not gap.causes:
        return
    before = None
    for cause in gap.causes:
        text = "likewise" if cause.subject and cause.detail == before else cause.detail
        before = cause.detail
        if cause.share is not None and cause.share < 0:
            which = "the slower side" if isinstance(gap, Gap) else "which needs more"
            text += f" (this favours {_worse(gap)}, {which})"
        subject = Span(f"{cause.subject}:", "strong") if cause.subject else ""
        yield _Share(cause.status, cause.share, cause.interval, (subject, text))
    if (both := gap.interaction) and abs(both.value) >= _LEAST_SHOWN:
        text = f"swapped together, the causes move {'more' if both.value > 0 else 'less'} than"
        said = Span(f"{text} their sum", "quiet")
        yield _Share("interaction", both.value, (both.low, both.high), said)
    if (rest := gap.unexplained) is not None and abs(rest) >= _LEAST_SHOWN:
        text = "the shares add up to more than the gap" if rest < 0 else ""
        yield _Share("unexplained", rest, None, Span(text, "quiet"))


def _table(shares: Sequence[_Share]) -> Table:
    width = max(len(each.percent) for each in shares)
    rows: list[tuple[Text, ...]] = []
    for each in shares:
        ends = [f"{100 * end:z.0f}" for end in each.interval or ()]
        bounds = Span(f"[{', '.join(ends)}]" if ends else "", "quiet")
        is_cause = each.kind in ("confirmed", "likely")
        kind = Badge(each.kind) if is_cause else Span(each.kind, "quiet")
        rows.append(((Span(each.percent.rjust(width), "strong"), bounds), kind, each.text))
    steps = [(each.kind, each.value) for each in shares]
    return Table(("share of the gap", "status", "cause"), rows, headed=False, steps=steps)


def _why_no_cause(gap: Gap) -> list[str]:
    """What stands in place of the causes where there are none. Its notes may give the reason."""
    if gap.causes or gap.verdict == "same":
        return []
    if gap.verdict == "inconclusive":
        which = " in speed" * bool(gap.other_gaps)
        return [
            f"No gap{which} is established, so no cause is named. A larger --budget may settle it."
        ]
    notes = [note for note in gap.notes if note not in gap.comparison.notes]
    return notes if gap.out_of_time else ["No cause was found.", *notes]


def _others(gap: Gap | OtherGap) -> dict[str, str]:
    """The differences that are not causes, in a few words for each standing."""
    found = {}
    cleared = list(dict.fromkeys(each.subject for each in gap.cleared))
    count = sum(each.standing == "ruled out" for each in gap.differences)
    if count > len(cleared):
        named = f"{some(cleared, _MOST_NAMED)} ({count} in all)"
        found["ruled out"] = named if cleared else counted(count, "difference")
    elif cleared:
        found["ruled out"] = some(cleared, _MOST_NAMED)
    for standing in ("inconclusive", "not swappable", "not tested"):
        if names := [each.subject for each in gap.differences if each.standing == standing]:
            found[standing] = some(names, _MOST_NAMED)
    return found
