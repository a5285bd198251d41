"""The cells and the pairs that one run covers."""

import difflib
import fnmatch
import functools
from collections.abc import Collection, Sequence

from wheelgap.errors import BadInput, did_you_mean
from wheelgap.matrix.cell import Cell
from wheelgap.matrix.model import Compare, Matrix, Pair
from wheelgap.matrix.workload_spec import WorkloadSpec

# How many ids a message offers.
_LISTED = 8


def select(
    matrix: Matrix, patterns: Sequence[str] = (), *, accelerated: bool = False
) -> tuple[Cell, ...]:
    """The cells that ids or globs name, in the matrix's order; with none, the default cells.

    With `accelerated`, those marked `default: DEVICE` are default cells too.
    """
    if not patterns:
        if defaults := tuple(cell for cell in matrix.cells if _is_default(cell, accelerated)):
            return defaults
        raise BadInput(
            f"{matrix.path} has no default cell. Name cells (`wheelgap matrix` lists them), "
            "or add a build without `default: false`."
        )
    ids = dict.fromkeys(cell.id for cell in matrix.cells)
    chosen: set[str] = set()
    for pattern in dict.fromkeys(patterns):
        if not (found := matching(pattern, ids)):
            raise BadInput(f"{matrix.path}: {no_match(pattern, ids)}")
        chosen.update(found)
    return tuple(cell for cell in matrix.cells if cell.id in chosen)


def compared_cells(matrix: Matrix, names: Sequence[str]) -> tuple[Cell, ...]:
    """Every cell, default or not, that the named comparisons refer to."""
    entries = _named(matrix, names)
    patterns = [pattern for entry in entries for pattern in (entry.baseline, *entry.candidates)]
    return select(matrix, patterns) if patterns else ()


def pairs(
    matrix: Matrix, cells: Sequence[Cell], names: Sequence[str] = (), *, accelerated: bool = False
) -> tuple[Pair, ...]:
    """What to compare among the given cells, by the named comparisons or else the default ones.

    A pair that several entries ask for comes once, with all their workloads. With
    `accelerated`, the entries marked `default: DEVICE` are default ones too.
    """
    selected = {cell.id: cell for cell in cells}
    entries = _named(matrix, names) or [
        entry for entry in matrix.compare if _is_default(entry, accelerated)
    ]
    matches = functools.cache(lambda pattern: matching(pattern, selected))
    found: dict[object, tuple[Compare, str, dict[WorkloadSpec, None]]] = {}
    for entry in (entry for entry in entries if entry.baseline in selected):
        settings = frozenset(entry.settings.args.items()), frozenset(entry.settings.env.items())
        for candidate in (each for pattern in entry.candidates for each in matches(pattern)):
            if candidate != entry.baseline or entry.settings:
                key = entry.baseline, candidate, settings, entry.device
                *_, workloads = found.setdefault(key, (entry, candidate, {}))
                workloads.update(dict.fromkeys(entry.workloads))
    return tuple(
        Pair(selected[e.baseline], selected[candidate], tuple(workloads), e.settings, e.device)
        for e, candidate, workloads in found.values()
    )


def _is_default(entry: Cell | Compare, accelerated: bool) -> bool:
    return entry.default or (accelerated and entry.default_on_gpu)


def _named(matrix: Matrix, names: Sequence[str]) -> list[Compare]:
    known = {entry.name: entry for entry in matrix.compare if entry.name}
    for name in names:
        if name.lower() not in known:
            advice = did_you_mean(name, known) if known else "Give an entry of `compare` a `name`."
            raise BadInput(f"{matrix.path} has no comparison named '{name}'. {advice}")
    return [known[name.lower()] for name in names]


def is_glob(pattern: str) -> bool:
    return any(mark in pattern for mark in "*?[")


def matching(pattern: str, ids: Collection[str]) -> list[str]:
    """The ids that an id or a glob pattern names, in any letter case."""
    pattern = pattern.lower()
    if is_glob(pattern):
        return fnmatch.filter(ids, pattern)
    return [pattern] if pattern in ids else []


def no_match(pattern: str, ids: Collection[str]) -> str:
    """Why a pattern selects nothing, with the nearest id."""
    problem = f"No cell {'matches' if is_glob(pattern) else 'has the id'} '{pattern}'."
    if close := difflib.get_close_matches(pattern.lower(), ids, n=1):
        return f"{problem} Did you mean '{close[0]}'?"
    if not ids:
        return f"{problem} The matrix has no `builds`."
    more = ", …" if len(ids) > _LISTED else "."
    return f"{problem} Choose from: {', '.join(list(ids)[:_LISTED])}{more}"
