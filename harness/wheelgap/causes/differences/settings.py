"""Differences that the workload can see: the sides' settings, and the versions that it is told."""

import functools
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from wheelgap.causes.difference import A, B, Difference, Sides, Swap, any_of
from wheelgap.causes.differences import packages
from wheelgap.causes.model import SETTINGS
from wheelgap.causes.profiling.attribution import WORKLOAD
from wheelgap.measure import catalog
from wheelgap.measure.model import Side

_THREADS, _VARIABLE = "threads", "env."


def of_sides(sides: Sides) -> Iterator[Difference]:
    typed = list(map(_typed, sides.case.sides))
    for key in sorted(typed[A].keys() | typed[B].keys()):
        a, b = values = typed[A].get(key), typed[B].get(key)
        if a == b:
            continue
        name = key.removeprefix(_VARIABLE)
        shown = [f"{name}={each}" if each is not None else "unset" for each in values]
        fixes = [f"Set {name}={each}" if each is not None else f"Drop {name}" for each in values]
        swaps = [Swap(at, functools.partial(_set, key, values[1 - at])) for at in sides.slow_first]
        yield Difference(
            f"setting:{key}",
            "setting",
            SETTINGS,
            name,
            (shown[A], shown[B]),
            (fixes[A], fixes[B]),
            any_of(*swaps),
        )


def of_versions(sides: Sides) -> Iterator[Difference]:
    """A script that asks for a version may do other work for another answer."""
    workload = catalog.find(sides.case.job.workload)
    text = workload.script.read_bytes() if workload.kind == "script" else workload.name.encode()
    if b"version" not in text.lower():
        return
    for pair in packages.paired(sides):
        one, other = pair
        if not (one and other and one.modules) or one.version == other.version:
            continue
        swaps = []
        for at, (own, taken) in zip((A, B), ((one, other), (other, one)), strict=True):
            stated = sides.footprints[1 - at].imported.versions
            attributes = tuple(
                (module, name, tuple(value) if isinstance(value, list) else value)
                for module in own.modules
                for name, value in stated.get(module, {}).items()
            )
            entries: list[tuple[Path, Path | None]] = []
            if own.metadata and taken.metadata:
                entries = [(own.root / own.metadata, None)]
                entries.append((own.root / taken.metadata, taken.root / taken.metadata))
            # A package may check its own version as it is imported.
            imports = tuple(own.modules)
            swaps.append(Swap(at, entries=tuple(entries), imports=imports, attributes=attributes))
        remedy = f"Make the workload do the same work under every version of {one.name}"
        yield Difference(
            f"version:{one.name}",
            "version",
            WORKLOAD,
            f"the version of {one.name} that the workload asks for",
            (str(one.version), str(other.version)),
            (remedy, remedy),
            any_of(*(swaps[at] for at in sides.slow_first)),
            inside=frozenset([*one.modules.values(), *other.modules.values()]),
        )


def _typed(side: Side) -> dict[str, str]:
    variables = {_VARIABLE + name: value for name, value in side.variables.items()}
    return {**side.arguments, **variables, _THREADS: str(side.threads)}


def _set(key: str, value: str | None, side: Side) -> Side:
    if key == _THREADS:
        return replace(side, threads=int(value or 1))
    is_variable, name = key.startswith(_VARIABLE), key.removeprefix(_VARIABLE)
    own = {**(side.variables if is_variable else side.arguments), name: value}
    kept = {name: value for name, value in own.items() if value is not None}
    return replace(side, variables=kept) if is_variable else replace(side, arguments=kept)
