"""What an answer rests on, as text: the timing, the swaps, and what became of each difference."""

import textwrap
from collections.abc import Iterator

from wheelgap.causes.knowledge import profiler_of
from wheelgap.causes.model import Gap, Offer, of_estimate, of_experiment, per_item
from wheelgap.report import answer, bench, profiles
from wheelgap.report.conditions import grouped
from wheelgap.system.progress import duration
from wheelgap.system.text import some

_WIDTH = 100
_SHOWN_KERNELS = 5
_SHOWN_FUNCTIONS = 6
_SHOWN_DIFFERENCES = 6

Line = tuple[str, str]  # a part that is never broken, and the text beside it


def render(gap: Gap, *, profile: bool = True, whole: bool = False) -> str:
    """With `whole`, as for a browser, no list is cut short and no line is wrapped."""
    table = profiles.table(gap, _SHOWN_FUNCTIONS) if profile else None
    most = len(gap.differences) if whole else _SHOWN_DIFFERENCES
    lines = [*_timing(gap), *_causes(gap), *_others(gap, most), *_further(gap)]
    device = profiler_of(gap.device)
    blocks = [
        profiles.lines(table) if table else (),
        _stages(gap),
        [device.tables(gap.kernels, _SHOWN_KERNELS)] if gap.kernels and device else (),
        [lead + text if whole else wrap(lead, text) for lead, text in lines],
    ]
    return "\n\n".join(filter(None, map("\n".join, blocks)))


def notes(gap: Gap) -> list[str]:
    """The notes that the answer does not give already."""
    said = {*answer.warnings(gap.comparison), *answer.why_no_cause(gap)}
    return [note for note in dict.fromkeys([*gap.comparison.notes, *gap.notes]) if note not in said]


def wrap(lead: str, text: str) -> str:
    """Text beside its label. Lines of a tool's output keep their breaks."""
    indent = " " * len(lead)
    lines = [
        wrapped
        for line in text.splitlines()
        for wrapped in textwrap.wrap(
            line, max(_WIDTH - len(lead), 40), break_long_words=False, break_on_hyphens=False
        )
    ]
    return (lead + f"\n{indent}".join(lines)).rstrip()


def _timing(gap: Gap) -> Iterator[Line]:
    each = gap.comparison
    times = f"A {bench.duration(each.a_seconds)}, B {bench.duration(each.b_seconds)}"
    yield "timed: ", f"{times} per {each.item}, {bench.basis(each)}"
    if each.outputs.summary not in answer.warnings(each):
        yield "", each.outputs.summary


def _stages(gap: Gap) -> Iterator[str]:
    if gap.stages:
        yield f"{'stage':<20}{'A':>10}{'B':>10}   B − A"
    unit = gap.comparison.a_seconds
    for stage in gap.stages:
        times = "".join(f"{per_item(each, like=unit):>10}" for each in (stage.a, stage.b))
        held = f"  holds {stage.share:.0%} of the gap" if stage.holds_gap else ""
        yield f"  {stage.name:<18}{times}   {of_estimate(stage.difference, unit)}{held}"


def _causes(gap: Gap) -> Iterator[Line]:
    for cause, share in zip(gap.causes, answer.shares(gap), strict=False):
        if cause.evidence:
            blamed = " with ".join([cause.component, *cause.together_with])
            named = blamed if share.subject in ("", blamed) else f"{share.subject} ({blamed})"
            yield "", f"evidence for {named}:"
        yield from (("  - ", line) for line in cause.evidence)


def _others(gap: Gap, most: int) -> Iterator[Line]:
    """Each difference that is not a cause. Those with one standing for one reason share a line."""
    tried = [each for each in gap.experiments if each.outcome not in ("confirmed", "cleared")]
    lines = [
        ("ruled out", f"{', '.join(each.subject for each in together)}. {reason}")
        for reason, together in grouped(gap.cleared, lambda each: each.reason).items()
    ]
    lines += [(each.outcome, f"{each.subject}. {of_experiment(each)}") for each in tried]
    said = {each.subject for each in gap.cleared} | {each.subject for each in tried}
    rest = (e for e in gap.differences if e.standing != "cause" and e.subject not in said)
    for (standing, detail), group in grouped(rest, lambda e: (e.standing, e.detail)).items():
        names = [f"{e.subject} ({e.a} → {e.b})" if e.a != e.b else e.subject for e in group]
        lines.append((standing, ". ".join(filter(None, [some(names, most), detail]))))
    for label, text in sorted(lines, key=lambda line: (line[0] != "ruled out", line[0])):
        yield f"{label}: ", text


def _further(gap: Gap) -> Iterator[Line]:
    yield from map(_offer, gap.offers)
    if gap.probe and (device := profiler_of(gap.device)):
        yield f"to test {device.probed} alone: {gap.probe}", ""
    yield from (("note: ", note) for note in notes(gap))


def _offer(offer: Offer) -> Line:
    price = f"about {duration(offer.seconds)} and {offer.megabytes:.0f} MB to build"
    price = price if offer.seconds else "already built"
    return "--rebuild: ", f"would test {offer.component} alone with {offer.cell} ({price})"
