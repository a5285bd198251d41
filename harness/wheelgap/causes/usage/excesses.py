"""An excess as a gap: the samples that its search reads, and the record that comes of it."""

from collections.abc import Collection
from dataclasses import replace
from typing import TypeVar

from wheelgap.causes.model import Cause, Gap, OtherGap
from wheelgap.measure.model import Comparison, Excess
from wheelgap.measure.rounds import Row
from wheelgap.measure.sampling import SHORT_SECONDS
from wheelgap.measure.usage import readings, wording
from wheelgap.measure.usage.readings import Usage

AnyGap = TypeVar("AnyGap", Gap, OtherGap)

# A process first fills the memory that its imports have freed. So in a round, a hybrid that leaks
# gets the time to gain this many bytes, up to these seconds.
_TELLING_BYTES, _MOST_SECONDS = 8_000_000, 3.0


def samples(row: Row, variants: Collection[int], excess: Excess) -> dict[int, float]:
    """Each variant's value in one round, where it has one, raised by the size of the excess.

    Shares come from differences, which stay as they are. The model of the noise needs values that
    are well above zero, which growth and start-up need not be.
    """
    found = {at: _value(row.usage.get(at, Usage()), excess) for at in variants}
    return {at: value + _size(excess) for at, value in found.items() if value is not None}


def turn_seconds(excess: Excess, measured: Comparison) -> float:
    """How long a hybrid must work in a round to show whether it has the excess."""
    if excess.measure != "growth":
        return SHORT_SECONDS
    items = _TELLING_BYTES / _size(excess)
    seconds = items * (measured.a_seconds, measured.b_seconds)[excess.side]
    return min(max(seconds, SHORT_SECONDS), _MOST_SECONDS)


def record(excess: Excess, searched: Excess, found: Gap) -> OtherGap:
    """An excess with what was `found`, by a search that took it to be as in `searched`."""
    experiments = (
        replace(
            each, samples=tuple(tuple(v - _size(searched) for v in own) for own in each.samples)
        )
        for each in found.experiments
    )
    return OtherGap(
        excess.measure,
        excess.a,
        excess.b,
        found.causes,
        found.remedy,
        found.unexplained,
        found.interaction,
        tuple(experiments),
        found.cleared,
        found.differences,
        found.imports,
        tuple(note for note in found.notes if note not in found.comparison.notes),
    )


def without_leaking_remedies(gap: Gap) -> Gap:
    """The gap with a warning in place of each remedy that takes from a side which may leak.

    A remedy stands if a swap has ruled out, as causes of the leak, the differences that it takes.
    """
    if not (leak := gap.comparison.excess("growth")):
        return gap
    leaking = leak.side
    searched = (each for each in gap.other_gaps if each.measure == "growth")
    safe = {one.id for each in searched for one in each.differences if one.standing == "ruled out"}
    warning = (
        f"None is given, since it would come from {'AB'[leaking]}, which "
        f"{'leaks' if leak.is_leak else 'may leak'} "
        f"{wording.figure('growth', max(leak.a, leak.b))} per {gap.comparison.item}"
    )

    def guarded(cause: Cause, better: int) -> Cause:
        source = better if (cause.share or 0) >= 0 else 1 - better
        is_safe = source != leaking or safe.issuperset(cause.differences)
        return cause if is_safe else replace(cause, remedy=warning)

    def checked(found: AnyGap, better: int) -> AnyGap:
        causes = tuple(guarded(each, better) for each in found.causes)
        is_unsafe = better == leaking and causes != found.causes
        return replace(found, causes=causes, remedy=warning if is_unsafe else found.remedy)

    others = tuple(checked(each, int(each.b < each.a)) for each in gap.other_gaps)
    return replace(checked(gap, int(gap.ratio > 1)), other_gaps=others)


def _value(usage: Usage, excess: Excess) -> float | None:
    if excess.measure == "growth":
        return readings.slope(usage.late)
    return usage.peak if excess.measure == "peak" else usage.start_seconds


def _size(excess: Excess) -> float:
    return abs(excess.b - excess.a)
