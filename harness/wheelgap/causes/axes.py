"""The matrix as an experiment: what each axis does to the time per item.

Effects are read from cells that differ in that axis alone, so nothing is assumed about how axes
combine. They are times, not ratios: two costs that simply add up would interact as ratios.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import NormalDist, geometric_mean

import numpy as np

from wheelgap.causes.model import Estimate
from wheelgap.matrix.axes import shown
from wheelgap.matrix.cell import Cell
from wheelgap.measure.model import CONFIDENCE, Comparison

Weights = dict[Cell, float]  # a sum of cells' times


@dataclass(frozen=True)
class Move:
    axis: str
    before: str | None
    after: str | None
    # A published wheel brings its own libraries, which may change with it.
    with_libraries: bool = False
    # How to say that the axis has no value.
    unset: str = field(default="none", compare=False)


@dataclass(frozen=True)
class Effect:
    """Seconds per item that the moves add, averaged over the `cases` in which they were seen."""

    moves: tuple[Move, ...]
    seconds: Estimate
    cases: int


@dataclass(frozen=True)
class AxisEffects:
    """An interaction is what two moves add together, beyond the sum of what each adds alone.

    `confounded` holds axes that only ever change together, with their joint effect.
    """

    workload: str
    device: str
    threads: int
    item: str
    main: tuple[Effect, ...]
    interactions: tuple[Effect, ...]
    confounded: tuple[Effect, ...]


def effects(cells: Sequence[Cell], comparisons: Sequence[Comparison]) -> tuple[AxisEffects, ...]:
    """One result for each workload, and each set of cells that comparisons connect."""
    known = {cell.id: cell for cell in cells}
    jobs = defaultdict(list)
    for each in comparisons:
        a, b = each.a_observed.side, each.b_observed.side
        alike = (a.arguments, a.variables, a.threads) == (b.arguments, b.variables, b.threads)
        if alike and each.a != each.b and {each.a, each.b} <= known.keys() and each.interval[0]:
            jobs[each.workload, each.device, each.threads, each.item].append(each)
    found = []
    for job, measured in jobs.items():
        links = [(known[each.a], known[each.b]) for each in measured]
        for group in _connected([cell for link in links for cell in link], links):
            times = _Times(group, [each for each in measured if known[each.a] in group])
            parts = _main(group), _interactions(group), _confounded(group)
            found.append(AxisEffects(*job, *(times.average(part) for part in parts)))
    return tuple(found)


class _Times:
    """Each cell's time, fitted to the ratios: they are free of drift, and the raw times are not."""

    def __init__(self, cells: Sequence[Cell], comparisons: Sequence[Comparison]) -> None:
        self._cells = cells
        ids = [cell.id for cell in cells]
        links = np.array([[(i == c.a) - (i == c.b) for i in ids[1:]] for c in comparisons])
        weighted = links.T / np.array([_error(each) for each in comparisons]) ** 2
        covariance = np.linalg.inv(weighted @ links)
        logs = covariance @ weighted @ np.log([each.ratio for each in comparisons])
        unit = geometric_mean(each.a_seconds for each in comparisons if each.a == ids[0])
        self._seconds = unit * np.exp(np.concatenate([[0.0], logs]))
        self._covariance = np.pad(covariance, (1, 0)) * np.outer(self._seconds, self._seconds)

    def average(self, seen: Iterator[tuple[tuple[Move, ...], Weights]]) -> tuple[Effect, ...]:
        cases = defaultdict(list)
        for moves, weights in seen:
            cases[moves].append([weights.get(cell, 0.0) for cell in self._cells])
        found = []
        for moves, rows in cases.items():
            mean = np.mean(rows, axis=0)
            value = float(mean @ self._seconds)
            half = _quantile(CONFIDENCE) * math.sqrt(mean @ self._covariance @ mean)
            found.append(Effect(moves, Estimate(value, value - half, value + half), len(rows)))
        return tuple(found)


def _quantile(confidence: float) -> float:
    return NormalDist().inv_cdf((1 + confidence) / 2)


def _error(comparison: Comparison) -> float:
    """The standard error that would give the interval, so that few pairs count as less sure."""
    low, high = comparison.interval
    assert low and high
    return max(math.log(high / low) / 2 / _quantile(comparison.confidence), 1e-6)


def _axes(cell: Cell) -> list[str]:
    return [*cell.definition.axis, "variant"]


def _moves(before: Cell, after: Cell) -> tuple[Move, ...]:
    known = before.definition.axis
    moved = [axis for axis in _axes(before) if _level(before, axis) != _level(after, axis)]
    # A cell's `variant` is only the name that the axes without a part of their own have in its id.
    if any(not known[axis].id_part for axis in moved if axis in known):
        moved = [axis for axis in moved if axis != "variant"]
    as_given = all(cell.way.published or cell.way.in_place for cell in (before, after))
    unset = {key: axis.unset for key, axis in known.items()}
    return tuple(
        Move(axis, _level(before, axis), _level(after, axis), as_given, unset.get(axis, "none"))
        for axis in moved
    )


def _level(cell: Cell, axis: str) -> str | None:
    value = getattr(cell, axis, None)
    return shown(value) if value else None


def _single_moves(cells: Sequence[Cell]) -> Iterator[tuple[Move, Cell, Cell]]:
    """Pairs one move apart, always from the level that the cells show first."""
    for before, after in itertools.permutations(cells, 2):
        if len(moves := _moves(before, after)) == 1:
            levels = [_level(cell, moves[0].axis) for cell in cells]
            if levels.index(moves[0].before) < levels.index(moves[0].after):
                yield moves[0], before, after


def _main(cells: Sequence[Cell]) -> Iterator[tuple[tuple[Move, ...], Weights]]:
    for move, before, after in _single_moves(cells):
        yield (move,), {before: -1, after: 1}


def _interactions(cells: Sequence[Cell]) -> Iterator[tuple[tuple[Move, ...], Weights]]:
    steps = {(before, move): after for move, before, after in _single_moves(cells)}
    for ((corner, one), first), ((same, other), second) in itertools.permutations(steps.items(), 2):
        is_in_order = _axes(corner).index(one.axis) < _axes(corner).index(other.axis)
        if corner == same and is_in_order and (both := steps.get((first, other))):
            yield (one, other), {corner: 1, first: -1, second: -1, both: 1}


def _confounded(cells: Sequence[Cell]) -> Iterator[tuple[tuple[Move, ...], Weights]]:
    """The closest pair between each two groups of cells that no single moves connect."""
    groups = _connected(cells, [(before, after) for _, before, after in _single_moves(cells)])
    for position, group in enumerate(groups[1:], 1):
        earlier = [cell for other in groups[:position] for cell in other]
        before, after = min(itertools.product(earlier, group), key=lambda p: len(_moves(*p)))
        yield _moves(before, after), {before: -1, after: 1}


def _connected(cells: Sequence[Cell], links: Sequence[tuple[Cell, Cell]]) -> list[list[Cell]]:
    group_of = {cell: cell for cell in cells}
    for one, other in links:
        kept, merged = group_of[one], group_of[other]
        group_of = {cell: kept if group == merged else group for cell, group in group_of.items()}
    groups = defaultdict(list)
    for cell, group in group_of.items():
        groups[group].append(cell)
    return list(groups.values())
