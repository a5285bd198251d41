"""The stored runs, and how each ratio changed from one to the next."""

import fnmatch
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from wheelgap.errors import BadInput, did_you_mean
from wheelgap.matrix import selection
from wheelgap.measure.model import Comparison
from wheelgap.pipeline import store
from wheelgap.report.conditions import Conditions
from wheelgap.report.overview import Overview
from wheelgap.report.run_record import Run
from wheelgap.report.series import Damaged, History, Listed, Point, Series
from wheelgap.system import progress


def read(out: Path) -> History:
    """All runs under `out`, oldest first. A damaged one is listed as such, and raises nothing."""
    runs: list[Listed] = []
    damaged: list[Damaged] = []
    points: dict[Series, list[Point]] = defaultdict(list)
    merges: set[str] = set()
    merged_into: dict[str, str] = {}
    with progress.step(f"Reading the runs in {out}"):
        for name in store.ids(out):
            try:
                run = store.load(out / name / store.RECORD)
            except BadInput as error:
                damaged.append(Damaged(name, str(error)))
                continue
            runs.append(listed := _listed(name, run))
            merged_into |= dict.fromkeys(set(run.merged_from) - {name}, name)
            merges |= {name} if run.merged_from else set()
            for each in run.comparisons:
                points[_empty_series(listed.project, each)].append(_point(listed, each))
    runs = [replace(run, merged_into=merged_into.get(run.id)) for run in runs]
    return History(
        tuple(sorted(runs, key=lambda run: run.started)),
        tuple(_series(key, _once(found, merges, merged_into)) for key, found in points.items()),
        tuple(damaged),
    )


def select(
    history: History,
    cells: Collection[str] = (),
    baseline: str | None = None,
    workloads: Collection[str] = (),
) -> History:
    """The series of the given candidates, baseline and workloads. Cells may be patterns."""
    found = list(history.series)
    for cell in cells:
        if not any(_is(each.b, each.b_cell, cell) for each in found):
            raise BadInput(_never_timed(cell, found))
    found = [
        each for each in found if not cells or any(_is(each.b, each.b_cell, cell) for cell in cells)
    ]
    if baseline:
        known = dict.fromkeys(each.a for each in found)
        if not (found := [each for each in found if _is(each.a, each.a_cell, baseline)]):
            raise BadInput(_absent(f"against '{baseline}'", baseline, known))
    known = dict.fromkeys(each.workload.name for each in found)
    for workload in workloads:
        if not any(workload in _names(each) for each in found):
            raise BadInput(_absent(f"on '{workload}'", workload, known))
    found = [each for each in found if not workloads or _names(each) & {*workloads}]
    return replace(history, series=tuple(sorted(found, key=_urgency)))


def _listed(name: str, run: Run) -> Listed:
    view, started = Overview(run), datetime.fromisoformat(run.started)
    return Listed(
        id=name,
        started=started.replace(tzinfo=started.tzinfo or UTC).astimezone(UTC),
        outcome=view.outcome,
        headline=view.headline,
        exit_code=run.exit_code,
        cells=len(run.cells),
        comparisons=view.tally,
        machines=tuple(view.machines),
        project=next((cell.project for cell in run.cells.values()), ""),
    )


def _point(run: Listed, each: Comparison) -> Point:
    return Point(
        run=run.id,
        started=run.started,
        ratio=each.ratio,
        interval=each.interval,
        verdict=each.verdict,
        margin=each.margin,
        outputs_equal=each.outputs.equal,
        a_sha256=each.a_observed.sha256,
        b_sha256=each.b_observed.sha256,
    )


def _once(points: list[Point], merges: Collection[str], parts: Collection[str]) -> list[Point]:
    """A merged run repeats the measurements of its parts, and each of those counts once."""
    shared = {(each.ratio, each.interval): each for each in points if each.run in parts}
    shared |= {(each.ratio, each.interval): each for each in points if each.run in merges}
    own = [each for each in points if each.run not in parts and each.run not in merges]
    return [*own, *shared.values()]


def _empty_series(project: str, each: Comparison) -> Series:
    """The series that a comparison belongs to. A cell's id does not name its project."""
    under = Conditions.of(each)
    return Series(
        each.a,
        each.b,
        each.job.workload,
        under.device,
        under.threads,
        under.hardware,
        under.data,
        (),
        under.capped,
        project,
        each.a_observed.side.cell,
        each.b_observed.side.cell,
    )


def _series(empty: Series, points: list[Point]) -> Series:
    course = _with_changes(sorted(points, key=lambda each: each.started))
    return replace(empty, points=tuple(course))


def _with_changes(points: list[Point]) -> Iterator[Point]:
    for before, point in zip([points[0], *points], points, strict=False):
        changed = {
            "baseline": before.a_sha256 != point.a_sha256,
            "candidate": before.b_sha256 != point.b_sha256,
        }
        yield replace(point, new_wheels=tuple(side for side in changed if changed[side]))


def _urgency(series: Series) -> tuple[object, ...]:
    return series.move != "down", series.b, series.workload.name, series.a, series.threads


def _is(label: str, cell: str | None, typed: str) -> bool:
    """A cell's id also stands for that cell under any settings."""
    names = {label.lower(), (cell or label).lower()}
    return typed.lower() in names or bool(fnmatch.filter(names, typed.lower()))


def _names(series: Series) -> set[str]:
    """A workload's name also stands for each of its shapes and variants."""
    return {series.workload.name, series.workload.family, series.workload.text}


def _never_timed(cell: str, series: Collection[Series]) -> str:
    if any(_is(each.a, each.a_cell, cell) for each in series):
        return f"'{cell}' was only ever a baseline. Use `wheelgap history --baseline {cell}`."
    if not series:
        return "No stored run holds a comparison."
    return selection.no_match(cell, dict.fromkeys(each.b for each in series))


def _absent(what: str, typed: str, known: Collection[str]) -> str:
    return f"Nothing was timed {what}. {did_you_mean(typed, known) if known else ''}".rstrip()
