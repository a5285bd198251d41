"""A comparison's answer in the words that the terminal, Markdown and the page all use."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from wheelgap.causes.model import Gap
from wheelgap.measure.model import Comparison
from wheelgap.report import bench
from wheelgap.report.conditions import is_capped, work
from wheelgap.system.text import counted, some

_LEAST_SHOWN = 0.005  # a smaller share would print as 0%
_MOST_NAMED = 3


@dataclass(frozen=True)
class Share:
    """One part of a gap. `kind` is a cause's status, `interaction` or `unexplained`."""

    kind: str
    value: float | None
    interval: tuple[float, float] | None = None
    subject: str = ""
    text: str = ""

    @property
    def percent(self) -> str:
        return "?" if self.value is None else f"{self.value:z.0%}"

    @property
    def bounds(self) -> str:
        return (
            "[{:z.0f}, {:z.0f}]".format(*(100 * e for e in self.interval)) if self.interval else ""
        )

    @property
    def sentence(self) -> str:
        return f"{self.subject}: {self.text}" if self.subject else self.text


def has_gap(each: Comparison) -> bool:
    return each.verdict in ("faster", "slower")


def rank(each: Comparison) -> tuple[int, float]:
    """Sorts gaps from the largest down, then differing outputs, then what is inconclusive."""
    if has_gap(each):
        return 0, -max(each.ratio, 1 / each.ratio)
    return 1 if each.outputs.equal is False else 2 if each.verdict == "inconclusive" else 3, 0


def reading_order(comparisons: Sequence[Comparison]) -> Callable[[Comparison], tuple[float, ...]]:
    """Sorts as `rank` does, but keeps the gaps of one baseline together, in the matrix's order."""
    baselines = {label: at for at, label in enumerate(dict.fromkeys(c.a for c in comparisons))}
    return lambda each: (rank(each)[0], baselines[each.a], rank(each)[1])


def title(each: Comparison) -> str:
    """The work, as in `resnet50-input, 1 decode thread`."""
    name, capped = each.title, is_capped(each)
    a, b = (side.threads.granted for side in (each.a_observed, each.b_observed))
    if each.item != "image" or not a or not b:
        return work(name, each.device, each.threads, capped)
    decoding = counted(a, "decode thread") if a == b else f"{a} → {b} decode threads"
    offered = None if each.threads == a == b else each.threads
    return f"{work(name, each.device, offered, capped)}, {decoding}"


def verdict(each: Comparison) -> str:
    """B's speed over A's, as in `B is 1.71× as fast`."""
    ratio = f"{_ratio(each.ratio)}×"
    return {
        "faster": f"B is {ratio} as fast",
        "slower": f"B is slower, {ratio} as fast",
        "same": f"B is the same speed, {ratio}",
        "inconclusive": f"inconclusive, {ratio}",
    }[each.verdict]


def interval(each: Comparison) -> str:
    low, high = each.interval
    if low is None or high is None:
        return "(too few pairs for an interval)"
    return f"[{_ratio(low)}, {_ratio(high)}]"


def amounts(each: Comparison) -> str:
    """A's figure and B's: images a second, or else the time for one item."""
    if each.item == "image":
        return f"{bench.rate(each.a_seconds)} → {bench.rate(each.b_seconds)} images/s"
    return f"{bench.duration(each.a_seconds)} → {bench.duration(each.b_seconds)} per {each.item}"


def result(each: Comparison) -> str:
    return f"{verdict(each)} {interval(each)}: {amounts(each)}"


def warnings(each: Comparison) -> list[str]:
    """Why the two sides may not have done the same work."""
    differs = [each.outputs.summary] if each.outputs.equal is False else []
    return [*differs, *each.runtime_differences]


def details(each: Comparison) -> list[str]:
    return bench.details(each, ("A", "B"))


def slower_side(each: Comparison) -> str:
    """The one that a remedy is for."""
    return "A" if each.ratio > 1 else "B"


def shares(gap: Gap) -> list[Share]:
    """The causes, their interaction and what is left, which together make up the gap."""
    if not gap.causes:
        return []
    found = list(_causes(gap))
    if (both := gap.interaction) and abs(both.value) >= _LEAST_SHOWN:
        text = f"swapped together, the causes move {'more' if both.value > 0 else 'less'} than"
        bounds = both.low, both.high
        found.append(Share("interaction", both.value, bounds, text=f"{text} their sum"))
    if (rest := gap.unexplained) is not None and abs(rest) >= _LEAST_SHOWN:
        text = "the shares add up to more than the gap" if rest < 0 else ""
        found.append(Share("unexplained", rest, text=text))
    return found


def why_no_cause(gap: Gap) -> list[str]:
    """What stands in place of the causes where there are none. Its notes may give the reason."""
    if gap.causes or gap.verdict == "same":
        return []
    if gap.verdict == "inconclusive":
        return ["No gap is established, so no cause is named. A larger --budget may settle it."]
    notes = [note for note in gap.notes if note not in gap.comparison.notes]
    return notes if gap.out_of_time else ["No cause was found.", *notes]


def others(gap: Gap) -> dict[str, str]:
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


def _causes(gap: Gap) -> Iterator[Share]:
    before = None
    for cause in gap.causes:
        subject, what = cause.subject, cause.detail
        text = "likewise" if subject and what == before else what
        before = what
        if cause.share is not None and cause.share < 0:
            text += f" (this favours {slower_side(gap.comparison)}, the slower side)"
        yield Share(cause.status, cause.share, cause.interval, subject, text)


def _ratio(value: float) -> str:
    return f"{value:.2f}" if value >= 0.1 else f"{value:#.2g}"
