"""Resolves the sides of a comparison so that, where they can, all run on one Python."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from wheelgap import builders, targets
from wheelgap.environments import creating
from wheelgap.errors import WheelgapError
from wheelgap.index import published, pythons
from wheelgap.matrix import Cell
from wheelgap.system import process
from wheelgap.targets import Target, sources


def resolve(
    typed: Iterable[str], matrix_file: Path | None, resolve_one: Callable[[str], Target]
) -> dict[str, Target]:
    """Each target by what was typed. `resolve_one` is given those that have only one file.

    A requirement, a source tree, or a published cell that names no Python, gets its wheel for a
    Python that every other side has too, if there is one.
    """
    names = list(dict.fromkeys(typed))
    # First, so that a mistake is refused before another side is built.
    trees = {each: tree for each in names if (tree := targets.source(each))}
    others = [each for each in names if each not in trees]
    wanted = {each: choice for each in others if (choice := open_choice(each, matrix_file))}
    found = {each: resolve_one(each) for each in others if each not in wanted}
    if wanted or trees:
        sides: list[str | Path] = [requirement for _, requirement in wanted.values()]
        sides += [each.path for each in found.values()]
        admitted = {each: sources.pythons_for(tree) for each, tree in trees.items()}
        shared = [p for p in pythons.PYTHONS if all(p in own for own in admitted.values())]
        named = list(filter(None, map(_python, found.values())))
        python = published.common_python(sides, first=named or shared)
        for each, (label, requirement) in wanted.items():
            found[each] = targets.download(label, requirement, python)
        for each, tree in trees.items():
            found[each] = targets.built(each, tree, python if python in admitted[each] else None)
    return {each: found[each] for each in names}


def resolve_pair(a: str, b: str, matrix_file: Path | None, project: str | None) -> list[Target]:
    """Two sides. Unless `project` is given, an installation's is that of the other side."""
    project = project or targets.project_of([a, b], matrix_file)
    found = resolve((a, b), matrix_file, lambda one: targets.resolve(one, matrix_file, project))
    return [found[a], found[b]]


def of_cells(pairs: Sequence[tuple[Cell, Cell]]) -> dict[str, str]:
    """By id, a Python for each compared published cell that names none. Nothing is downloaded.

    All get the same one if that can be, and otherwise those of one baseline do. A cell is left out
    if there is none, or if the index cannot tell.
    """
    by_baseline: dict[Cell, list[Cell]] = defaultdict(list)
    for baseline, candidate in pairs:
        by_baseline[baseline] += [baseline, candidate]
    chosen: dict[str, str] = {}
    for group in [cell for pair in pairs for cell in pair], *by_baseline.values():
        named = {python for cell in group if (python := cell.runs_on or chosen.get(cell.id))}
        choices = {cell.id: builders.builder(cell).open_requirement(cell) for cell in group}
        wanted = {name: each for name, each in choices.items() if each and name not in chosen}
        files = [path for cell in group if cell.way.in_place for path in cell.files.values()]
        with contextlib.suppress(WheelgapError):  # the cell's own check says what is wrong
            if wanted and (python := published.common_python([*wanted.values(), *files], [*named])):
                chosen |= dict.fromkeys(wanted, python)
    return chosen


def open_choice(typed: str, matrix_file: Path | None) -> tuple[str, str] | None:
    """The label and the requirement of a target that may have a wheel for each Python."""
    if targets.is_requirement(typed, matrix_file):
        published.offered(typed)
        return typed, typed
    cell = targets.cell(typed, matrix_file)
    if not cell or not (requirement := builders.builder(cell).open_requirement(cell)):
        return None
    builders.check_available([cell])
    return cell.id, requirement


def _python(target: Target) -> str | None:
    """The Python that a cell names, or that an installation has."""
    interpreter = target.interpreter or target.path
    if not creating.is_interpreter(interpreter):
        return target.python
    command: process.Command = [interpreter, "-Ic", pythons.PRINT_NAME]
    done = process.run(command, what=target.label, timeout=60, check=False)
    return done.stdout.strip()
