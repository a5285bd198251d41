"""The HTML reports: single files that load nothing and run no script."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from wheelgap.measure import scaling
from wheelgap.report import overview
from wheelgap.report.conditions import grouped
from wheelgap.report.overview import Overview, Stored
from wheelgap.report.page import charts, components, grid
from wheelgap.report.page.templating import template
from wheelgap.report.series import History

# Drawing takes far longer than text does, and nobody reads hundreds of charts.
MOST_CHARTS = 12


def render(stored: Stored, *, most_charts: int | None = MOST_CHARTS) -> str:
    """`most_charts` bounds each section's charts. Every figure is there as text in any case."""
    view = Overview(stored)
    baselines = Counter(each.a for each in view.comparisons)
    return template("run.html").render(
        view=view,
        run=view.run,
        most_charts=most_charts,
        baselines=baselines,
        by_id={each.id: each for each in view.candidates},
        grids=list(grid.grids(view.run.cells)) if view.run else [],
        span=charts.span(view.comparisons) if view.comparisons else None,
        curves=list(_curves(view)),
        effects=view.effects(),
        axes_left_out=overview.axes_left_out(view.comparisons) and overview.MOST_CELLS_FOR_AXES,
        table=components.side_by_side(
            stored.fingerprints, max(baselines, key=baselines.__getitem__, default=None)
        ),
    )


def render_history(history: History, *, most_charts: int | None = 4 * MOST_CHARTS) -> str:
    return template("history.html").render(history=history, most_charts=most_charts)


def _curves(view: Overview) -> Iterator[tuple[str, list[scaling.Scaling]]]:
    """Scaling rests on absolute times, so it spans only what one host is known to have timed."""
    groups = grouped(
        view.timed,
        lambda each: (
            view.title(replace(each.conditions, threads=1, capped=False)),
            (each.comparison.a, each.comparison.b) if view.is_spread else None,
        ),
    )
    size = len(charts.CURVES)
    for (title, _), group in groups.items():
        found = scaling.curves([each.comparison for each in group])
        yield from ((title, found[at : at + size]) for at in range(0, len(found), size))
