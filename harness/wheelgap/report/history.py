"""The stored runs and the course of a ratio, for the terminal."""

import math
from collections.abc import Iterator

from wheelgap.report.series import History, Point, Series
from wheelgap.report.terminal import columns
from wheelgap.system.text import counted, speed_interval, speed_ratio

_WIDTH = 25


def runs(history: History) -> str:
    """Each stored run in a line, and the ratios that fell when they were last measured."""
    rows = [
        (
            run.id,
            f"exit {run.exit_code}",
            counted(run.cells, "cell"),
            ", ".join(f"{count} {verdict}" for verdict, count in run.comparisons.items()),
            history.label(run, run.headline)
            + (f" (merged into {run.merged_into})" if run.merged_into else ""),
        )
        for run in history.runs
    ]
    lines = [f"{counted(len(rows), 'stored run')}, oldest first", *columns(rows)]
    if fallen := [each for each in history.series if each.move == "down"]:
        lines += ["", f"{counted(len(fallen), 'ratio')} fell when last measured:"]
        lines += [f"  {history.label(each, _title(each))}" for each in fallen]
    if history.series:
        lines += ["", "`wheelgap history CELL` shows a cell's ratio to its baseline over time."]
    return "\n".join([*lines, *_damaged(history)])


def ratios(history: History) -> str:
    """Each ratio in each run, with a plot of it."""
    blocks = [history.label(each, "\n".join(_series(each))) for each in history.series]
    key = "Plots are logarithmic: | is the baseline's speed, o the ratio, and - its interval."
    return "\n".join(["\n\n".join([*blocks, key]), *_damaged(history)])


def latest(series: Series) -> str:
    """Where the ratio stands now, and whether it has just moved."""
    *earlier, last = series.points
    if not earlier:
        return f"{speed_ratio(last.ratio)} in its only run"
    if series.move:
        return f"{speed_ratio(last.ratio)} now, {series.move} from {speed_ratio(earlier[-1].ratio)}"
    steady = f"{speed_ratio(last.ratio)} now, no clear change from the run before"
    # A slow drift, or a step on a night when nobody looked, shows only against the start.
    if drift := series.move_from(earlier[0]):
        return f"{steady}, but {drift} from {speed_ratio(earlier[0].ratio)} in the first"
    return steady


def remarks(point: Point) -> str:
    """What may explain a step at this point: a new wheel, or another output."""
    new = [f"new {side} wheel" for side in point.new_wheels]
    return ", ".join([*new, *(["the output differs"] if point.outputs_equal is False else [])])


def _title(series: Series) -> str:
    return f"{series.work}  {series.a} → {series.b}   {latest(series)}"


def _series(series: Series) -> Iterator[str]:
    yield _title(series)
    yield f"  on {series.machine}" + (f"; {series.data}" if series.data else "")
    shown = [1.0, *(end for each in series.points for end in (each.ratio, *each.interval) if end)]
    span = math.log(min(shown)), math.log(max(shown))
    yield from columns(
        [
            (each.run, _ratio(each), each.verdict, _plot(each, *span), remarks(each))
            for each in series.points
        ]
    )


def _ratio(point: Point) -> str:
    return f"{speed_ratio(point.ratio)} {speed_interval(point.ratio, point.interval)}"


def _plot(point: Point, least: float, most: float) -> str:
    def column(ratio: float) -> int:
        return round((_WIDTH - 1) * (math.log(ratio) - least) / (most - least or 1))

    low, high = (column(end or point.ratio) for end in point.interval)
    marks = {**dict.fromkeys(range(low, high + 1), "-"), column(1): "|", column(point.ratio): "o"}
    return "".join(marks.get(at, " ") for at in range(_WIDTH))


def _damaged(history: History) -> Iterator[str]:
    if history.damaged:
        yield ""
    yield from (f"Left out: {each.reason}" for each in history.damaged)
