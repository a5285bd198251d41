"""Each cell to an inspected wheel. Nothing is timed yet, so cells may overlap."""

import contextlib
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from wheelgap import builders, cache, introspect
from wheelgap.builders.model import BuiltWheel, Failure
from wheelgap.errors import WheelgapError
from wheelgap.introspect.model import Fingerprint
from wheelgap.matrix import Cell
from wheelgap.pipeline import cached_cells
from wheelgap.pipeline.cached_cells import PACKAGES
from wheelgap.pipeline.executor import Lost, Worker, has_accelerator
from wheelgap.pipeline.graph import Graph, Task
from wheelgap.pipeline.planning import Plan
from wheelgap.system import progress


@dataclass(frozen=True)
class Ready:
    """A cell that has its wheel, and has been inspected."""

    wheel: BuiltWheel
    fingerprint: Fingerprint
    python: str | None = None  # the one that the cell names


class Preparation:
    """A plan's cells. What is not available is refused at once, before any of them is built."""

    def __init__(self, plan: Plan, graph: Graph) -> None:
        # A published wheel is the one for the Python in `plan.pythons`.
        self._asked = {
            cell: cell.replaced(python=plan.pythons[cell.id]) if cell.id in plan.pythons else cell
            for cell in plan.cells
        }
        self._builds = _Builds(list(self._asked.values()), graph)
        self._outcomes: dict[Cell, Ready | Failure] = {}

    def prepare(self, cells: Sequence[Cell]) -> list[Ready | Failure]:
        """Each cell's outcome. None is prepared twice."""
        new = [cell for cell in cells if cell not in self._outcomes]
        for cell, each in zip(
            new, self._builds.prepare([self._asked[c] for c in new]), strict=True
        ):
            self._outcomes[cell] = (
                replace(each, cell=cell.id)
                if isinstance(each, Failure)
                else replace(each, wheel=replace(each.wheel, cell=cell.id), python=cell.runs_on)
            )
        return [self._outcomes[cell] for cell in cells]


def prepare_cells(cells: Sequence[Cell], graph: Graph) -> list[Ready | Failure]:
    """Build and inspect cells that are in no plan. Returns their outcomes in the same order."""
    return _Builds(cells, graph).prepare(cells)


class _Builds:
    def __init__(self, cells: Sequence[Cell], graph: Graph) -> None:
        self._graph, workers = graph, graph.executor.workers()
        self.package_tasks: dict[tuple[str, ...], Task[str | None]] = {}
        # Within one process, the cache's locks are enough to build each thing once.
        self._spread = not workers[0].in_process
        self._here = cached_cells.held(cells) if self._spread else frozenset()
        # The libraries that a user's own build links to are on this machine.
        self._here |= {cell.id for cell in cells if cell.way.in_place}
        # So are the files that a training run reads.
        self._here |= {cell.id for cell in cells if self._spread and cell.value("pgo")}
        wanted = [cell for cell in cells if cell.id not in self._here]
        self._held = cached_cells.survey(wanted, workers)
        unheld = [cell for cell in wanted if not self._holders(cell.id, workers)]
        earlier = () if workers[0].shares_files else unheld
        self._wheels = {cell: wheel for cell in earlier if (wheel := cached_cells.arrived(cell))}
        self._new = [cell for cell in unheld if cell not in self._wheels]
        self._check_available(workers)

    def prepare(self, cells: Sequence[Cell]) -> list[Ready | Failure]:
        tasks = {cell: self._task(cell) for cell in sorted(cells, key=_longest_first)}
        packages = [each for each in self.package_tasks.values() if not each.done]
        self._graph.complete([*packages, *tasks.values()])
        return [tasks[cell].result for cell in cells]

    def _check_available(self, workers: Sequence[Worker]) -> None:
        """Ask with a worker's index settings, since those are the ones that will be used."""
        for worker in workers if self._new else ():
            with contextlib.suppress(Lost):
                cells = [cell for cell in self._new if worker.shares_files or not cell.files]
                return worker.call(_check_available, cells, worker.shares_files)
        return None

    def _task(self, cell: Cell) -> Task[Ready | Failure]:
        keys = _shared(cell) if self._spread and cell in self._new else ()
        packages = None if self._here.issuperset(keys) else self._package_task(cell, keys)
        return Task(
            f"build and inspect {cell.id}",
            partial(self._prepare, cell, keys, packages),
            failed=partial(_failure, cell),
            needs=[packages] if packages else [],
            suits=lambda workers: self._holders(cell.id, workers) or _builders(cell, workers),
        )

    def _prepare(
        self, cell: Cell, keys: Sequence[str], packages: Task[str | None] | None, worker: Worker
    ) -> Ready | Failure:
        if packages and packages.result:
            return _failure(cell, packages.result)
        # A wheel that has arrived outlives its worker: only the inspection is done again.
        if cell not in self._wheels:
            self._wheels[cell] = (
                builders.build(cell) if cell.id in self._here else _build(cell, keys, worker)
            )
        wheel = self._wheels[cell]
        inside = worker.call(introspect.fingerprint, worker.send(wheel.path))
        return Ready(wheel, inside, cell.runs_on)

    def _package_task(self, cell: Cell, keys: tuple[str, ...]) -> Task[str | None]:
        """It brings the packages to this machine's cache. Its result is why it could not."""
        if keys not in self.package_tasks:
            self.package_tasks[keys] = Task[str | None](
                f"build the libraries of {cell.id}",
                partial(_obtain_packages, cell, keys),
                failed=str,
                suits=lambda workers: self._holders(keys[0], workers) or workers,
                affinity=builders.builder(cell).affinity(cell),
            )
        return self.package_tasks[keys]

    def _holders(self, name: str, workers: Sequence[Worker]) -> list[Worker]:
        return [worker for worker in workers if name in self._held.get(worker, ())]


def _builders(cell: Cell, workers: Sequence[Worker]) -> Sequence[Worker]:
    """The workers that should build a cell."""
    is_preferred = builders.builder(cell).prefers_accelerator_worker(cell)
    return [worker for worker in workers if is_preferred and has_accelerator(worker)] or workers


def _check_available(cells: Sequence[Cell], builds_all: bool) -> None:
    builders.check_available(cells, here=builds_all)


def _shared(cell: Cell) -> tuple[str, ...]:
    # Its own task will say what is wrong with a cell.
    with contextlib.suppress(WheelgapError, OSError):
        return builders.shared(cell)
    return ()


def _obtain_packages(cell: Cell, keys: Sequence[str], worker: Worker) -> None:
    # Routes share some packages and not others, so an earlier task may have brought a few.
    if missing := [key for key in keys if not cache.find(PACKAGES, key)]:
        known = [key for key in keys if key not in missing]
        there = worker.call(_build_packages, _shipped(cell, worker), _sent(known, worker))
        _adopt({key: worker.fetch(there[key]) for key in missing})


def _build(cell: Cell, keys: Sequence[str], worker: Worker) -> BuiltWheel:
    wheel = worker.call(_build_wheel, _shipped(cell, worker), _sent(keys, worker))
    wheel = replace(wheel, path=worker.fetch(wheel.path))
    if not worker.shares_files:
        cached_cells.note_arrival(cell, wheel)
    return wheel


def _shipped(cell: Cell, worker: Worker) -> Cell:
    files = {} if worker.shares_files else builders.shipment(cell)
    return cached_cells.with_files(cell, {key: worker.send(path) for key, path in files.items()})


def _sent(keys: Sequence[str], worker: Worker) -> dict[str, Path]:
    return {key: worker.send(cache.folder(PACKAGES) / key) for key in keys}


def _build_wheel(cell: Cell, packages: dict[str, Path]) -> BuiltWheel:
    _adopt(packages)
    return builders.build(cell)


def _build_packages(cell: Cell, packages: dict[str, Path]) -> dict[str, Path]:
    _adopt(packages)
    builders.build_shared(cell)
    return {key: cache.folder(PACKAGES) / key for key in builders.shared(cell)}


def _adopt(packages: dict[str, Path]) -> None:
    """Put another machine's packages where a build here looks for them."""
    own_notes = shutil.ignore_patterns(".*")
    for key, folder in packages.items():
        copy = partial(shutil.copytree, folder, ignore=own_notes, dirs_exist_ok=True)
        cache.entry(PACKAGES, key, copy)


def _failure(cell: Cell, reason: str) -> Failure:
    progress.note(f"{cell.id} failed: {reason}")
    return Failure(cell.id, reason)


def _longest_first(cell: Cell) -> float:
    with contextlib.suppress(WheelgapError, OSError):
        return -builders.cost([cell]).wall_seconds()
    return 0
