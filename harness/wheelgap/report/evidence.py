"""What an answer rests on, as blocks: profiles, timing, swaps, and each difference's fate."""

from collections.abc import Iterator

from wheelgap.causes.knowledge import profiler_of
from wheelgap.causes.model import Gap, Offer, of_estimate, of_experiment, per_item
from wheelgap.report import comparisons, profiles
from wheelgap.report.conditions import grouped
from wheelgap.report.document import Block, Group, Paragraph, Table, Verbatim, paragraphs
from wheelgap.system.progress import duration
from wheelgap.system.text import some

# Rows or names in one list: more would push the answer off a terminal's screen.
_MOST_SHOWN = 6


def blocks(gap: Gap, *, profile: bool, whole: bool) -> Iterator[Block]:
    """The evidence, with the table of the two profiles if `profile`. `whole` cuts no list short."""
    if profile and (table := profiles.table(gap, _MOST_SHOWN)):
        yield profiles.block(table)
    if gap.stages:
        yield _stages(gap)
    device = profiler_of(gap.device)
    if gap.kernels and device:
        yield Verbatim(device.tables(gap.kernels, _MOST_SHOWN))
    yield from comparisons.basis(gap.comparison)
    yield from _causes(gap)
    yield from _others(gap, len(gap.differences) if whole else _MOST_SHOWN)
    yield from map(_offer, gap.offers)
    if gap.probe and device:
        yield Group(f"to test {device.probed} alone:", [Verbatim(gap.probe, "command")])


def _stages(gap: Gap) -> Table:
    unit = gap.comparison.a_seconds
    rows = [
        (
            stage.name,
            per_item(stage.a, like=unit),
            per_item(stage.b, like=unit),
            of_estimate(stage.difference, unit),
            f"holds {stage.share:.0%} of the gap" if stage.holds_gap else "",
        )
        for stage in gap.stages
    ]
    return Table(("stage", "A", "B", "B − A", ""), rows, right=(1, 2))


def _causes(gap: Gap) -> Iterator[Group]:
    for cause in gap.causes:
        if cause.evidence:
            blamed = " with ".join([cause.component, *cause.together_with])
            named = blamed if cause.subject in ("", blamed) else f"{cause.subject} ({blamed})"
            yield Group(f"evidence for {named}:", paragraphs(cause.evidence, kind="item"))


def _others(gap: Gap, most: int) -> list[Paragraph]:
    """Each difference that is not a cause. Those with one standing for one reason share a line."""
    tried = [each for each in gap.experiments if each.outcome not in ("confirmed", "cleared")]
    lines = [
        Paragraph(f"{', '.join(each.subject for each in together)}. {reason}", "ruled out")
        for reason, together in grouped(gap.cleared, lambda each: each.reason).items()
    ]
    lines += [Paragraph(f"{each.subject}. {of_experiment(each)}", each.outcome) for each in tried]
    said = {each.subject for each in gap.cleared} | {each.subject for each in tried}
    rest = (e for e in gap.differences if e.standing != "cause" and e.subject not in said)
    for (standing, detail), group in grouped(rest, lambda e: (e.standing, e.detail)).items():
        names = [f"{e.subject} ({e.a} → {e.b})" if e.a != e.b else e.subject for e in group]
        lines.append(Paragraph(". ".join(filter(None, [some(names, most), detail])), standing))
    return sorted(lines, key=lambda line: (line.label != "ruled out", line.label))


def _offer(offer: Offer) -> Paragraph:
    price = f"about {duration(offer.seconds)} and {offer.megabytes:.0f} MB to build"
    price = price if offer.seconds else "already built"
    return Paragraph(f"would test {offer.component} alone with {offer.cell} ({price})", "--rebuild")
