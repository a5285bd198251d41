"""The charts, as inline SVG that takes its size, fonts and colours from the page.

Every place is a percentage of the chart's box. So lines stretch with the page while marks and
labels keep their size, and one chart reads well on a phone and on a monitor. Charts hold marks and
numbers only: names stand beside them as HTML, which can wrap.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, timedelta
from itertools import accumulate, pairwise
from xml.etree.ElementTree import Element, SubElement, tostring

from markupsafe import Markup

from wheelgap.measure.model import Comparison
from wheelgap.measure.scaling import Scaling
from wheelgap.report.series import Point

Ratio = Comparison | Point
Span = tuple[float, float]

# The sign that a legend shows for each shape, and the shape's outline in pixels.
SHAPES = {
    "●": "M-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0Z",
    "■": "M-3.5-3.5h7v7h-7Z",
    "▲": "M0-4.5l4.5 9h-9Z",
    "◆": "M0-5l5 5l-5 5l-5-5Z",
    "▼": "M0 4.5l4.5-9h-9Z",
}
# A verdict has a shape as well as a colour.
_VERDICTS = {"faster": "▲", "slower": "▼", "same": "■", "inconclusive": "●"}
# An interval runs off the chart this far beyond the estimates, or it would squeeze them together.
_REACH = 1.6
# The ratios that get a label where there is room, the most wanted first.
_ROUND_RATIOS = (2, 10, 100, 1000, 4, 1.5, 1.2, 1.1, 1.05, 1.02)
# The part of an axis that one label needs, along the bottom and up the side.
_ROOM_ACROSS, _ROOM_UP = 0.23, 0.16


@dataclass(frozen=True)
class Bar:
    """Its place on the track, in percent of the track's width."""

    left: float
    width: float


class _Chart:
    """A drawing whose box covers the values `across` and `up`. Its classes are in charts.css."""

    def __init__(self, description: str, across: Span, up: Span) -> None:
        self.across, self.up = across, up
        self.root = Element("svg", {"class": "chart", "role": "img", "aria-label": description})

    def line(self, kind: str, places: Iterable[tuple[float, float]]) -> None:
        for start, end in pairwise(places):
            self._add("line", kind, **self._place(*start, "1"), **self._place(*end, "2"))

    def band(self, kind: str, across: Span, up: Span) -> None:
        width = _percent(_part(across[1], self.across) - _part(across[0], self.across))
        height = _percent(_part(up[1], self.up) - _part(up[0], self.up))
        self._add("rect", kind, **self._place(across[0], up[1]), width=width, height=height)

    def mark(self, kind: str, sign: str, x: float, y: float) -> None:
        marker = self._add("svg", "marker", **self._place(x, y))
        SubElement(marker, "path", {"class": kind, "d": SHAPES[sign]})

    def x_ticks(self, labels: dict[float, str], *, grid: bool = False) -> None:
        for x, label in labels.items():
            self.line("grid", [(x, y) for y in self.up if grid])
            self._add("text", "x", **self._place(x, self.up[0])).text = label

    def y_ticks(self, labels: dict[float, str]) -> None:
        for y, label in labels.items():
            self.line("grid", [(x, y) for x in self.across])
            self._add("text", "y", **self._place(self.across[0], y)).text = label

    def markup(self) -> Markup:
        return Markup(tostring(self.root, "unicode"))

    def _add(self, tag: str, kind: str, **attributes: str) -> Element:
        return SubElement(self.root, tag, {"class": kind, **attributes})

    def _place(self, x: float, y: float, suffix: str = "") -> dict[str, str]:
        across, down = _part(x, self.across), 1 - _part(y, self.up)
        return {f"x{suffix}": _percent(across), f"y{suffix}": _percent(down)}


def span(rows: Sequence[Ratio]) -> Span:
    """The ends of a logarithmic axis, on which half the speed is as far out as twice."""
    shown = [*_margin(rows), *(math.log(each.ratio) for each in rows)]
    ends = [*shown, *(end for each in rows for end in _interval(each))]
    low = max(min(ends), min(shown) - math.log(_REACH))
    high = min(max(ends), max(shown) + math.log(_REACH))
    return _padded([low, high], 0.08, 0.005)


def ratio(each: Comparison, ends: Span) -> Markup:
    """One ratio and its interval, on the scale that `span` gave for all of a page's ratios."""
    chart = _Chart("The ratio with its interval", ends, (-1, 1))
    chart.x_ticks(_ratio_ticks(ends, _ROOM_ACROSS), grid=True)
    chart.band("margin", _margin([each]), chart.up)
    chart.line("parity", [(0, y) for y in chart.up])
    chart.line(f"interval {each.verdict}", [(end, 0) for end in _interval(each)])
    chart.mark(f"mark {each.verdict}", _VERDICTS[each.verdict], math.log(each.ratio), 0)
    return chart.markup()


def trend(points: Sequence[Point]) -> Markup:
    """A ratio and its interval at each time. The first run, the last and one between are dated."""
    places = [(each.started.timestamp(), math.log(each.ratio)) for each in points]
    across = _padded([x for x, _ in places], 0.05, timedelta(minutes=10).total_seconds())
    chart = _Chart("The ratio and its interval in each run", across, span(points))
    first, last = points[0].started, points[-1].started
    clear = 0.4 * (last - first)
    between = [e.started for e in points if min(e.started - first, last - e.started) > clear]
    form = "%d %b %H:%M" if last - first < timedelta(days=3) else "%d %b %Y"
    chart.x_ticks(
        {t.timestamp(): f"{t.astimezone(UTC):{form}}" for t in (first, *between[:1], last)}
    )
    chart.y_ticks(_ratio_ticks(chart.up, _ROOM_UP))
    chart.band("margin", across, _margin(points))
    chart.line("parity", [(x, 0) for x in across])
    chart.line("joint", places)
    for each, (x, y) in zip(points, places, strict=True):
        chart.line(f"interval {each.verdict}", [(x, end) for end in _interval(each)])
        chart.mark(f"mark {each.verdict}", _VERDICTS[each.verdict], x, y)
    return chart.markup()


def scaling(curves: Sequence[Scaling]) -> Markup:
    """Speed-up against threads, for as many curves as there are `SHAPES` to tell them apart."""
    counts = sorted({point.threads for curve in curves for point in curve.points})
    ideal = [(count, count / counts[0]) for count in counts]
    lines = [[(point.threads, point.speedup) for point in curve.points] for curve in curves]
    across = _padded(counts, 0.05, 0.01)
    up = _padded([y for line in (ideal, *lines) for _, y in line], 0.1, 0.01)
    chart = _Chart("Speed-up against the number of threads", across, up)
    spaced = _apart([counts[0], *reversed(counts)], across, _ROOM_ACROSS / 2)
    chart.x_ticks({count: str(count) for count in spaced})
    chart.y_ticks({value: f"{value:g}×" for value in _round_values(up)})
    chart.line("ideal", ideal)
    for number, (line, sign) in enumerate(zip(lines, SHAPES, strict=False)):
        chart.line(f"curve c{number}", line)
        for place in line:
            chart.mark(f"curve c{number}", sign, *place)
    return chart.markup()


def waterfall(shares: Sequence[float | None]) -> list[Bar | None]:
    """A bar for each share, which starts where the one before it ends.

    A share that was not measured gets no bar, which would claim a size for it.
    """
    ends = list(accumulate((each or 0 for each in shares), initial=0.0))
    low = min(ends)
    scale = 100 / (max(1, *ends) - low)
    return [
        None if each is None else Bar((min(start, end) - low) * scale, abs(each) * scale)
        for each, start, end in zip(shares, ends, ends[1:], strict=False)
    ]


def _interval(each: Ratio) -> list[float]:
    return [math.log(end) for end in each.interval if end]


def _margin(rows: Sequence[Ratio]) -> Span:
    edge = math.log1p(min(each.margin for each in rows))
    return -edge, edge


def _ratio_ticks(ends: Span, room: float) -> dict[float, str]:
    """▲2× is twice as fast, and ▼2× twice as long."""
    labels = {0.0: "1×"}
    for factor in _ROUND_RATIOS:
        labels |= {math.log(factor): f"▲{factor}×", -math.log(factor): f"▼{factor}×"}
    return {place: labels[place] for place in _apart(labels, ends, room)}


def _apart(places: Iterable[float], ends: Span, room: float) -> list[float]:
    """Those on the axis that lie `room` away from each one that was kept before them."""
    kept: list[float] = []
    for place in places:
        is_clear = all(abs(place - other) > room * (ends[1] - ends[0]) for other in kept)
        if is_clear and ends[0] <= place <= ends[1]:
            kept.append(place)
    return kept


def _round_values(ends: Span) -> list[float]:
    """Evenly spaced round numbers on a linear axis."""
    least = _ROOM_UP * (ends[1] - ends[0])
    power = 10.0 ** math.floor(math.log10(least))
    step = next(each * power for each in (1, 2, 2.5, 5, 10) if each * power >= least)
    return [at * step for at in range(math.ceil(ends[0] / step), math.floor(ends[1] / step) + 1)]


def _padded(values: Sequence[float], part: float, least: float) -> Span:
    room = part * (max(values) - min(values)) + least
    return min(values) - room, max(values) + room


def _part(value: float, ends: Span) -> float:
    """How far along an axis a value is. One beyond an end is at that end."""
    return min(max((value - ends[0]) / (ends[1] - ends[0]), 0), 1)


def _percent(part: float) -> str:
    return f"{100 * part:.3f}%"
