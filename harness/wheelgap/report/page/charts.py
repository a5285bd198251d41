"""The charts. They hold marks and numbers only: names stand beside them as HTML, which can wrap."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from markupsafe import Markup
from matplotlib import ticker
from matplotlib.axes import Axes

from wheelgap.measure.model import Comparison
from wheelgap.measure.scaling import Scaling
from wheelgap.report.conditions import grouped
from wheelgap.report.page import svg
from wheelgap.report.series import Point

# A verdict has a shape as well as a colour.
_MARKERS = {"faster": "^", "slower": "v", "same": "s", "inconclusive": "o"}
CURVES = {"●": "o", "■": "s", "▲": "^", "◆": "D", "▼": "v"}
_MARKER_SIZE = 9
# An interval runs off the chart where it would squeeze the estimates together.
_REACH = 1.6
_MOST_TICKS = 5
_LABEL_ROOM = 0.2  # of a ratio's chart

Ratio = Comparison | Point


def ratio(each: Comparison, ends: tuple[float, float]) -> Markup:
    """One ratio and its interval, on the scale that `span` gave for all of a page's ratios."""
    with svg.canvas() as axes:
        axes.axvspan(*_margin([each]), gid="margin")
        axes.axvline(0, gid="parity")
        if logs := _interval(each):
            axes.hlines(0, *logs, gid=f"interval {each.verdict}")
        _mark(axes, [math.log(each.ratio)], [0], each.verdict)
        axes.set_xticks(*_ratio_ticks(*ends))
        axes.set_xlim(*ends)
        _as_strip(axes)
        return svg.inline(axes, "The ratio with its interval")


def scaling(curves: Sequence[Scaling]) -> Markup:
    """As many curves as there are `CURVES` to tell them apart."""
    with svg.canvas() as axes:
        counts = sorted({point.threads for curve in curves for point in curve.points})
        axes.plot(counts, [count / counts[0] for count in counts], gid="ideal")
        for number, (curve, marker) in enumerate(zip(curves, CURVES.values(), strict=False)):
            threads = [point.threads for point in curve.points]
            speedups = [point.speedup for point in curve.points]
            axes.plot(threads, speedups, marker=marker, markersize=7, gid=f"curve c{number}")
        axes.xaxis.set_major_locator(ticker.MaxNLocator(6, integer=True))
        axes.yaxis.set_major_locator(ticker.MaxNLocator(_MOST_TICKS, steps=[1, 2, 2.5, 5, 10]))
        axes.yaxis.set_major_formatter("{x:g}×")
        axes.margins(y=0.1)
        axes.grid(axis="y", gid="grid")
        return svg.inline(axes, "Speed-up against the number of threads")


def trend(points: Sequence[Point]) -> Markup:
    """A ratio and its interval at each time."""
    with svg.canvas() as axes:
        low, high = span(points)
        days = [_day(point.started) for point in points]
        axes.axhspan(*_margin(points), gid="margin")
        axes.axhline(0, gid="parity")
        axes.plot(days, [math.log(point.ratio) for point in points], gid="joint")
        dated = zip(days, points, strict=True)
        for verdict, group in grouped(dated, lambda each: each[1].verdict).items():
            if ends := [(day, *logs) for day, each in group if (logs := _interval(each))]:
                axes.vlines(*zip(*ends, strict=True), gid=f"interval {verdict}")
            logs_of_ratios = [math.log(each.ratio) for _, each in group]
            _mark(axes, [day for day, _ in group], logs_of_ratios, verdict)
        axes.set_yticks(*_ratio_ticks(low, high))
        axes.set_ylim(low, high)
        axes.grid(axis="y", gid="grid")
        _as_dates(axes, [point.started for point in points])
        return svg.inline(axes, "The ratio and its interval in each run")


def _mark(axes: Axes, across: Sequence[float], up: Sequence[float], verdict: str) -> None:
    size = _MARKER_SIZE - 2 * (verdict == "same")
    axes.plot(across, up, _MARKERS[verdict], markersize=size, gid=f"mark {verdict}")


def _interval(each: Ratio) -> tuple[float, float] | None:
    low, high = each.interval
    return (math.log(low), math.log(high)) if low and high else None


def _margin(rows: Sequence[Ratio]) -> tuple[float, float]:
    edge = math.log1p(min(each.margin for each in rows))
    return -edge, edge


def span(rows: Sequence[Ratio]) -> tuple[float, float]:
    """The ends of a logarithmic axis, on which half the speed is as far out as twice."""
    shown = [*_margin(rows), *(math.log(each.ratio) for each in rows)]
    ends = [*shown, *(end for each in rows for end in _interval(each) or ())]
    low = max(min(ends), min(shown) - math.log(_REACH))
    high = min(max(ends), max(shown) + math.log(_REACH))
    room = 0.08 * (high - low) + 0.005
    return low - room, high + room


def _ratio_ticks(low: float, high: float) -> tuple[list[float], list[str]]:
    doublings = (high - low) / math.log(2)
    if doublings < 2:
        locator = ticker.MaxNLocator(_MOST_TICKS, steps=[1, 2, 2.5, 5, 10])
        values = list(locator.tick_values(math.exp(low), math.exp(high)))
    else:
        stride = math.ceil(doublings / _MOST_TICKS)
        values = [2.0 ** (stride * power) for power in range(-_MOST_TICKS, _MOST_TICKS + 1)]
    shown = [value for value in values if value > 0 and low <= math.log(value) <= high]
    return [math.log(value) for value in shown], [f"{value:.4g}×" for value in shown]


def _as_strip(axes: Axes) -> None:
    axes.set_ylim(-1, 1)
    axes.yaxis.set_visible(False)
    axes.grid(axis="x", gid="grid")
    axes.set_axisbelow(True)
    # There is room only for the label at zero, and those well apart from it.
    low, high = axes.get_xlim()
    kept: list[float] = []
    labels = zip(axes.get_xticks(), axes.get_xticklabels(), strict=True)
    for at, label in sorted(labels, key=lambda each: abs(each[0])):
        if all(abs(at - other) > _LABEL_ROOM * (high - low) for other in kept):
            kept.append(at)
        else:
            label.set_visible(False)


def _as_dates(axes: Axes, times: Sequence[datetime]) -> None:
    """Label the first run, the last, and one between them if it stands clear of both."""
    first, last = times[0], times[-1]
    room = max((last - first) / 20, timedelta(minutes=10))
    axes.set_xlim(_day(first - room), _day(last + room))
    between = [each for each in times if min(each - first, last - each) > 0.4 * (last - first)]
    ticks = list(dict.fromkeys([first, *between[:1], last]))
    form = "%d %b %H:%M" if last - first < timedelta(days=3) else "%d %b %Y"
    axes.set_xticks([*map(_day, ticks)], [f"{each.astimezone(UTC):{form}}" for each in ticks])


def _day(time: datetime) -> float:
    return time.timestamp() / timedelta(days=1).total_seconds()
