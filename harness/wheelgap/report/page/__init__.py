"""The HTML reports: single files that load nothing and run no script.

The macros of templates/blocks.html are the page's printer of blocks. Whatever a template prints is
text, and holds no credentials.
"""

import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime

import jinja2
from markupsafe import Markup, escape

from wheelgap.measure import scaling
from wheelgap.report import (
    comparisons,
    document,
    gaps,
    history,
    overview,
    profiles,
    recommendation,
    sections,
)
from wheelgap.report.conditions import Hardware, grouped
from wheelgap.report.overview import Overview, Stored
from wheelgap.report.page import charts, flame, grid, reproducing
from wheelgap.report.series import History
from wheelgap.system import progress
from wheelgap.system.text import counted, printable, speed_interval, speed_ratio

# In each section. Nobody reads hundreds of charts, and they would make up most of the file.
MOST_CHARTS = 12
_CODE = re.compile(r"`([^`\n]+)`|(?<!\S)(--?[A-Za-z][\w=-]*)")


def render(stored: Stored, *, most_charts: int | None = MOST_CHARTS) -> str:
    """`most_charts` bounds each section's charts. Every figure is there as text in any case."""
    view = Overview(stored)
    return _template("run.html").render(
        view=view,
        run=view.run,
        most_charts=most_charts,
        by_id={each.id: each for each in view.candidates},
        grids=list(grid.grids(view.run.cells)) if view.run else [],
        span=charts.span(view.comparisons) if view.comparisons else None,
        curves=list(_curves(view)),
        axes_left_out=view.axes_left_out and overview.MOST_CELLS_FOR_AXES,
    )


def render_history(past: History, *, most_charts: int | None = 4 * MOST_CHARTS) -> str:
    """The stored runs, and a plot of each ratio over time for the first `most_charts`."""
    return _template("history.html").render(history=past, most_charts=most_charts)


def _curves(view: Overview) -> Iterator[tuple[str, list[scaling.Scaling]]]:
    """Scaling rests on absolute times, so it spans only what one host is known to have timed."""
    groups = grouped(
        view.timed,
        lambda each: (
            view.title(replace(each.conditions, threads=1, capped=False)),
            (each.comparison.a, each.comparison.b) if view.is_spread else None,
        ),
    )
    size = len(charts.SHAPES)
    for (title, _), group in groups.items():
        found = scaling.curves([each.comparison for each in group])
        yield from ((title, found[at : at + size]) for at in range(0, len(found), size))


@functools.cache
def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        finalize=_shown,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        chunks=_chunks,
        counted=counted,
        duration=progress.duration,
        pieces=document.pieces,
        prose=_prose,
        speed_interval=speed_interval,
        speed_ratio=speed_ratio,
        type=lambda value: type(value).__name__,
        when=_when,
    )
    environment.globals.update(
        charts=charts,
        comparisons=comparisons,
        course=history,
        flames=flame,
        gaps=gaps,
        hardware=Hardware.of,
        profiles=profiles,
        recommendation=recommendation,
        replace=replace,
        reproducing=reproducing,
        sections=sections,
    )
    return environment.get_template(name)


def _shown(value: object) -> object:
    return value if isinstance(value, Markup) else printable(str(value))


def _prose(text: str) -> Markup:
    """A message, with its flags and what it quotes in backticks set as code."""
    return Markup(_CODE.sub(r"<code>\1\2</code>", str(escape(printable(text)))))


def _chunks(items: Sequence[object], first: int) -> tuple[Sequence[object], Sequence[object]]:
    """What is shown and what is folded away. A fold is not worth it for an item or two."""
    return (items, []) if len(items) <= first + 2 else (items[:first], items[first:])


def _when(started: str | datetime) -> str:
    return f"{str(started)[:16].replace('T', ' ')} UTC"
