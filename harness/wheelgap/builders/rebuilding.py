"""Building a wheel again from the inputs recorded in it, and saying how the two differ."""

import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from importlib import metadata
from pathlib import Path
from typing import Annotated

import msgspec

from wheelgap import builders, cache
from wheelgap.builders import condabuild, pins, releasing
from wheelgap.builders.model import BuiltWheel, record_of_inputs
from wheelgap.builders.source import profiles
from wheelgap.errors import BadInput
from wheelgap.matrix import axes
from wheelgap.matrix.cell import Cell
from wheelgap.matrix.nodes import Node
from wheelgap.system import progress, records
from wheelgap.system.text import some
from wheelgap.wheelfile.archive import Archive
from wheelgap.wheelfile.dist_info import RECORD_OF_INPUTS, DistInfo

# A package's name, version and build. Anything more could name another channel.
Pin = Annotated[str, msgspec.Meta(pattern=r"\A\w[\w.+-]* [\w.+!]+ [\w.+]+\Z")]


@dataclass(frozen=True)
class Hashed:
    name: str
    sha256: str


@dataclass(frozen=True)
class Record:
    """The part of a wheel's record of inputs that decides its bytes."""

    values: Cell
    # The id, which `values` may not give back: a secret among them is masked.
    cell: str = ""
    inputs: tuple[Hashed, ...] = ()
    recipes: tuple[Hashed, ...] = ()
    tools: dict[str, str] = field(default_factory=dict)
    pins: dict[str, tuple[Pin, ...]] | None = None
    # The keys of `values` as they were written, which differ between releases of wheelgap.
    fields: tuple[str, ...] = ()


@dataclass(frozen=True)
class Rebuilt:
    """`differences` is empty exactly when the two wheels are the same bytes."""

    original: Path
    wheel: BuiltWheel
    identical: bool
    differences: tuple[str, ...]


def rebuild(wheel: Path, matrix_cells: Callable[[], tuple[Cell, ...]]) -> Rebuilt:
    """Build a wheel again from its record, and compare the two.

    `matrix_cells` is asked only for a cell with sources or options of the user's own.
    """
    record = read(wheel)
    cell = _cell(wheel, record, matrix_cells)
    _check_recipes(wheel, record)
    if tools := _other_tools(record):
        progress.note(tools)
    files = [each.name for each in record.inputs]
    stored = {"files": files, "fields": record.fields, profiles.PIN: profiles.pins_from(wheel)}
    with pins.using({**(record.pins or {}), **stored}):
        built = builders.build(cell)
    if "+" not in DistInfo(Archive(wheel)).version:
        built = releasing.unlabelled(built)
    identical = built.sha256 == cache.sha256(wheel)
    found = () if identical else (*differences(wheel, built.path), *filter(None, [tools]))
    return Rebuilt(wheel, built, identical, found)


def read(wheel: Path) -> Record:
    """A wheel's record of inputs. Raises `BadInput` if it has none, or one that is damaged."""
    if not DistInfo(Archive(wheel)).has(RECORD_OF_INPUTS):
        raise BadInput(f"{wheel} has no record of its inputs. Give a wheel that wheelgap built.")
    try:
        data = record_of_inputs(wheel)
        return replace(records.convert(data, Record), fields=tuple(data["values"]))
    except ValueError as error:
        raise _unreadable(wheel, error) from None


def differences(original: Path, rebuilt: Path) -> Iterator[str]:
    """Why two wheels with records are not the same bytes: the inputs first, then the files."""
    before, after = (
        {each.name: each.sha256 for each in read(w).inputs} for w in (original, rebuilt)
    )
    if inputs := _unequal(before, after):
        yield f"These inputs are not the recorded ones: {inputs}."
    if files := _unequal(_members(original), _members(rebuilt)):
        yield f"These files differ: {files}."
    else:
        yield "Every file is the same, and only the packing differs, as with another compressor."


def _cell(wheel: Path, record: Record, matrix_cells: Callable[[], tuple[Cell, ...]]) -> Cell:
    """The cell that a record describes. Raises `BadInput` if it cannot be trusted or built.

    The wheel may come from anywhere, so paths and free options come only from the matrix.
    """
    cell = replace(record.values, origins={"route": str(wheel)})
    given = {cell.definition.axis[key]: value for key, value in cell.values.items()}
    if cell.variant or not all(axis.is_harmless(value) for axis, value in given.items()):
        wanted = record.cell or cell.id
        same = [c for c in matrix_cells() if (c.project, c.id) == (cell.project, wanted)]
        if not same:
            raise BadInput(
                f"{wheel} was built from sources or options of your own. "
                f"Give the matrix that has the cell {wanted}, with --matrix."
            )
        return same[0]
    for axis, value in given.items():
        typed = list(value) if isinstance(value, tuple) else [axes.shown(value)]
        try:
            is_same = axis.read(Node([Node(each, "") for each in typed], "")) == value
        except BadInput:
            is_same = False
        if not is_same:
            raise _unreadable(wheel, ValueError(f"'{value}' is no value of `{axis.name}`"))
    cell.check()
    return cell


def _unreadable(wheel: Path, error: Exception) -> BadInput:
    return BadInput(
        f"The record of inputs in {wheel} cannot be read ({str(error).rstrip('.')}). "
        "Give the wheel as wheelgap built it."
    )


def _check_recipes(wheel: Path, record: Record) -> None:
    known = {path.name for path in condabuild.recipes().iterdir() if path.is_dir()}
    changed = [
        recipe.name
        for recipe in record.recipes
        if recipe.name not in known or recipe.sha256 != condabuild.recipe_sha256(recipe.name)
    ]
    if changed or record.pins is None:
        why = f"another recipe for {' and '.join(changed)}" if changed else "no pinned packages"
        raise BadInput(
            f"{wheel} was built by wheelgap {record.tools.get('wheelgap', 'of unknown version')} "
            f"with {why}, so this one cannot give the same bytes. Use the wheelgap that built it, "
            f"or build {record.values.id} anew."
        )


def _other_tools(record: Record) -> str | None:
    held = {each.name.lower(): each.version for each in metadata.distributions()}
    other = [f"{name}=={was}" for name, was in record.tools.items() if held.get(name) != was]
    return f"It was built with other tools: install {' '.join(other)}." if other else None


def _members(wheel: Path) -> dict[str, str]:
    """Each member's size, checksum and mode, by its name.

    RECORD is left out: it differs whenever another file does.
    """
    with zipfile.ZipFile(wheel) as archive:
        listed = [each for each in archive.infolist() if not each.filename.endswith("/RECORD")]
    return {each.filename: f"{each.file_size} {each.CRC} {each.external_attr}" for each in listed}


def _unequal(a: dict[str, str], b: dict[str, str]) -> str:
    return some(sorted(name for name in a.keys() | b.keys() if a.get(name) != b.get(name)))
