"""Which caches of a cluster already hold which cells, so that none is built a second time."""

import contextlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from wheelgap import builders, cache
from wheelgap.builders.model import BuiltWheel
from wheelgap.errors import WheelgapError
from wheelgap.matrix import Cell
from wheelgap.pipeline.cluster import file_transfer
from wheelgap.pipeline.executor import Lost, Worker, edition

PACKAGES = "packages"

# The ids of cells, and the keys of conda packages.
Held = frozenset[str]


def survey(cells: Sequence[Cell], workers: Sequence[Worker]) -> dict[Worker, Held]:
    """What each worker that has a cache of its own holds."""
    apart = [worker for worker in workers if not worker.shares_files]
    shipments: dict[Cell, dict[str, Path]] = {}
    for cell in cells if apart else ():
        # Its own task will say what is wrong with a cell.
        with contextlib.suppress(WheelgapError, OSError):
            shipments[cell] = builders.shipment(cell)
    with ThreadPoolExecutor() as pool:
        return dict(zip(apart, pool.map(lambda w: _ask(w, shipments), apart), strict=True))


def held(cells: Sequence[Cell]) -> Held:
    """What this machine's cache holds of the cells."""
    names: set[str] = set()
    for cell in cells:
        with contextlib.suppress(WheelgapError, OSError):
            names.update(key for key in builders.shared(cell) if cache.find(PACKAGES, key))
            names.update([cell.id] if builders.is_cached(cell) else [])
    return frozenset(names)


def note_arrival(cell: Cell, wheel: BuiltWheel) -> None:
    """Remember that a worker built this cell's wheel, which is now in this machine's cache."""
    cache.remember(file_transfer.KIND, _arrival_key(cell), wheel)


def arrived(cell: Cell) -> BuiltWheel | None:
    """The wheel that a worker built in an earlier run. The worker and its cache may be gone."""
    with contextlib.suppress(WheelgapError, OSError):
        wheel = cache.recall(file_transfer.KIND, _arrival_key(cell), BuiltWheel)
        if wheel and cache.find(file_transfer.KIND, wheel.path.parent.name) == wheel.path.parent:
            return replace(wheel, cached=True)
    return None


def with_files(cell: Cell, files: dict[str, Path]) -> Cell:
    """The cell with its paths replaced by these, by axis."""
    return cell.replaced(**{key: str(path) for key, path in files.items()})


def _arrival_key(cell: Cell) -> str:
    """A cell keeps its id when its options, its sources or an outside plug-in change."""
    files = {key: cache.sha256(path) for key, path in builders.shipment(cell).items()}
    values = {key: repr(value) for key, value in cell.values.items()} | files
    return cache.key(cell.id, cell.project, values, edition())


def _ask(worker: Worker, shipments: dict[Cell, dict[str, Path]]) -> Held:
    with contextlib.suppress(Lost):
        known = []
        for cell, files in shipments.items():
            there = {key: found for key, path in files.items() if (found := worker.holds(path))}
            known += [with_files(cell, there)] if there.keys() == files.keys() else []
        return worker.call(held, known)
    return frozenset()
