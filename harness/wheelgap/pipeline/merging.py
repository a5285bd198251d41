"""The stored runs of several jobs, joined into one."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import TypeVar

from wheelgap.builders.model import Failure
from wheelgap.causes.model import Gap
from wheelgap.errors import BadInput
from wheelgap.gate.model import Result
from wheelgap.measure.model import Comparison
from wheelgap.pipeline import recommending, store
from wheelgap.report.run_record import Run
from wheelgap.system.text import counted

Entry = TypeVar("Entry")


def find(out: Path, typed: Sequence[str]) -> list[Path]:
    """The records that the ids, files and folders stand for."""
    found = []
    for each in typed:
        if not Path(each).is_dir():
            if not (Path(each).is_file() or (out / each / store.RECORD).is_file()):
                raise BadInput(f"'{each}' is no file, folder or id of a run in {out}. Check it.")
            found.append(store.find(out, each))
        elif inside := sorted(Path(each).rglob(store.RECORD)):
            found += inside
        else:
            raise BadInput(f"{each} holds no {store.RECORD}. Give the jobs' --out folders.")
    return list({path.resolve(): path for path in found}.values())


def merge(runs: Sequence[Run]) -> Run:
    """One run with all their results. Where two hold the same result, the later one's stands."""
    # An id does not name its project, so two projects' cells could be taken for one.
    if len(projects := sorted({cell.project for run in runs for cell in run.cells.values()})) > 1:
        raise BadInput(f"These runs are of {' and '.join(projects)}. Merge those of one project.")
    parts = _current(runs)
    owners = {cell: run for run in parts for cell in run.cells}
    # Other jobs have a cell only as their baseline.
    owners |= {run.candidate: run for run in parts if run.candidate and run.candidate in run.cells}
    selection = dict.fromkeys(cell for run in parts for cell in run.selection)
    order = dict.fromkeys(cell for cell in (*selection, *owners) if cell in owners)
    owned = [(cell, owners[cell]) for cell in order]
    # Jobs that each did a candidate's part; a whole run answers for all of its cells.
    done = {cell for run in parts for cell in ([run.candidate] if run.candidate else run.cells)}
    lacking = "Its job's run is not among those merged, so its comparisons are missing too."
    gates = [run.gate.only([cell]) for cell, run in owned]
    timed = {_series(each): run for run in parts for each in run.comparisons}
    ended = max(_began(run) + run.elapsed_seconds for run in parts)
    merged = replace(
        parts[0],
        elapsed_seconds=round(ended - _began(parts[0]), 1),
        cells={cell: run.cells[cell] for cell, run in owned},
        built=tuple(cell for cell, run in owned if cell in run.built),
        wheels=tuple(wheel for cell, run in owned for wheel in run.wheels if wheel.cell == cell),
        failed=(
            *(each for cell, run in owned for each in run.failed if each.cell == cell),
            *(Failure(cell, lacking) for cell in selection if cell not in done),
        ),
        fingerprints={c: run.fingerprints[c] for c, run in owned if c in run.fingerprints},
        differences=_latest((d for run in parts for d in run.differences), lambda d: (d.a, d.b)),
        gate=Result.of(
            (finding for each in gates for finding in each.findings),
            (entry for each in gates for entry in each.not_checked),
            (entry for each in gates for entry in each.checked),
            (comparison for each in gates for comparison in each.comparisons),
        ),
        comparisons=tuple(c for run in parts for c in run.comparisons if timed[_series(c)] is run),
        skipped=tuple(dict.fromkeys(each for run in parts for each in run.skipped)),
        gaps=tuple(gap for run in parts for gap in run.gaps if timed.get(_series(gap)) is run),
        notes=tuple(dict.fromkeys(_notes(runs, parts, owners))),
        workers={name: machine for run in parts for name, machine in run.workers.items()},
        placements=(),
        candidate=None,
        selection=tuple(selection),
        merged_from=tuple(run.id for run in parts),
    )
    return recommending.among_jobs(merged, parts)


def _current(runs: Sequence[Run]) -> list[Run]:
    """Oldest first, without the attempts at a job that was run again, or an earlier merge of it."""
    ids = {run.id for run in runs if not run.merged_from}
    own = [run for run in runs if not (run.merged_from and ids >= set(run.merged_from))]
    in_order = sorted(own, key=lambda run: (_began(run), run.id))
    # Which other cells a job takes depends on its runner's devices.
    latest = _latest(in_order, lambda r: (r.command or id(r), r.candidate or tuple(r.cells)))
    return sorted(latest, key=_began)


def _notes(given: Sequence[Run], parts: Sequence[Run], owners: dict[str, Run]) -> Iterator[str]:
    yield from (note for run in parts for note in run.notes)
    for run in given:
        if not run.merged_from and run not in parts:
            yield f"Run {run.id} is left out, for a later run of `{run.command}`."
    made = Counter(key for run in parts for key in set(map(_series, run.comparisons)))
    if repeated := sum(count > 1 for count in made.values()):
        yield f"More than one run made {counted(repeated, 'comparison')}; the latest is shown."
    if len(versions := sorted({run.version for run in parts})) > 1:
        yield f"The jobs ran different releases of wheelgap: {', '.join(versions)}."
    if len({run.matrix for run in parts if run.matrix}) > 1:
        yield f"The jobs read different matrices; the one shown is that of run {parts[0].id}."
    hashes: dict[str, set[str]] = {}
    for wheel in (wheel for run in parts for wheel in run.wheels):
        hashes.setdefault(wheel.cell, set()).add(wheel.sha256)
    for cell, seen in hashes.items():
        if len(seen) > 1:
            yield (
                f"The jobs had {len(seen)} different wheels for {cell}. Its contents and findings "
                f"are those of run {owners[cell].id}; each comparison records the hashes it timed."
            )


def _series(measured: Comparison | Gap) -> Hashable:
    """All thread counts come from one run, since reports compare their absolute times."""
    return measured.a, measured.b, measured.workload, measured.device


def _latest(entries: Iterable[Entry], key: Callable[[Entry], Hashable]) -> tuple[Entry, ...]:
    return tuple({key(entry): entry for entry in entries}.values())


def _began(run: Run) -> float:
    try:
        return datetime.fromisoformat(run.started).timestamp()
    except ValueError:
        raise BadInput(f"The run {run.id} is damaged: '{run.started}' is not a time.") from None
