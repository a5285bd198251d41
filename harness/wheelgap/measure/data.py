"""The data that workloads read. Plug-ins offer its kinds, such as images."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from wheelgap import registry
from wheelgap.errors import BadInput


@dataclass(frozen=True)
class DataSet:
    """Data that is ready for a workload, in a folder of the cache that is named by its content."""

    folder: Path
    description: str  # for the result, as in "32 generated JPEGs of 110 kB on average"
    context: Mapping[str, object]  # the paths that a script gets, by their names in its context
    notes: tuple[str, ...] = ()  # on those of the user's files that were left out


@dataclass(frozen=True)
class DataKind:
    """A kind of data. Its functions take a path from --data and the most threads that will read it.

    They raise `BadInput` for a path that holds no such data.
    """

    name: str  # a plural, such as "images"
    accepts: str  # what --data takes, for its help
    # The keys of a `DataSet.context`. A user's script that mentions one gets this kind of data.
    attributes: tuple[str, ...]
    # A sample of the user's data or, with no path, generated data.
    prepare: Callable[[Path | None, int], DataSet]
    # A small folder that `prepare` reads, on any machine, just as it reads the user's data.
    portable: Callable[[Path, int], Path]
    # Work that is counted in this `item` is reported as a rate, and its threads are called so.
    item: str | None = None
    thread: str = "thread"


def kinds() -> tuple[DataKind, ...]:
    """Every plug-in's kinds of data."""
    return registry.collect("data_kinds", DataKind)


def kind(name: str | None = None) -> DataKind:
    """The kind with this name, or else the first, by which --data is read where no workload does.

    Raises `BadInput` if no plug-in offers it.
    """
    if found := next((each for each in kinds() if name in (None, each.name)), None):
        return found
    raise BadInput(f"No plug-in prepares {name or 'data'} for a workload. Install one that does.")


def mentioned_in(names: Collection[object]) -> str | None:
    """The kind of data that code with these names reads, if any. `*` could be any name."""
    asked = (each for each in kinds() if any(name in names for name in ("*", *each.attributes)))
    return next((each.name for each in asked), None)


def for_scripts(prepared: DataSet | None) -> dict[str, object]:
    """Every kind's names in a script's context, with None for those that were not prepared."""
    absent = dict.fromkeys(name for each in kinds() for name in each.attributes)
    return {**absent, **(prepared.context if prepared else {})}
