"""Differences that the workload can see: the sides' settings, and the versions that it is told."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from wheelgap.causes.difference import A, B, Difference, Edit, Sides, Value, any_of
from wheelgap.causes.differences import packages
from wheelgap.causes.model import SETTINGS, WORKLOAD
from wheelgap.measure.model import Side


def of_sides(sides: Sides) -> Iterator[Difference]:
    """A difference for each of the workload's arguments, each variable and the thread count."""
    given = [_given(each) for each in sides.settings]
    for setting in sorted(given[A].keys() | given[B].keys(), key=lambda each: each.key):
        name, values = setting.name, [each.get(setting) for each in given]
        if values[A] == values[B]:
            continue
        # A value stays whole and beside its name, since a piece of a secret would not be masked.
        a, b = (Value("unset" if each is None else f"{name}={each}") for each in values)
        fixes = [f"Drop {name}" if each is None else f"Set {name}={each}" for each in values]
        edits = [
            Edit(at, functools.partial(setting.set, values[1 - at])) for at in sides.slow_first
        ]
        yield Difference(
            f"setting:{setting.key}",
            "setting",
            SETTINGS,
            name,
            (a, b),
            (fixes[A], fixes[B]),
            any_of(*edits),
        )


def of_versions(sides: Sides) -> Iterator[Difference]:
    """A difference for each package's stated version, if the workload's text mentions versions.

    A script that asks for a version may do other work for another answer.
    """
    workload = sides.workload
    text = workload.script.read_bytes() if workload.kind == "script" else workload.name.encode()
    if b"version" not in text.lower():
        return
    for pair in packages.paired(sides):
        one, other = pair
        if not (one and other and one.modules) or one.version == other.version:
            continue
        edits = []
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
            edits.append(Edit(at, entries=tuple(entries), imports=imports, attributes=attributes))
        remedy = f"Make the workload do the same work under every version of {one.name}"
        yield Difference(
            f"version:{one.name}",
            "version",
            WORKLOAD,
            f"the version of {one.name} that the workload asks for",
            (Value(str(one.version)), Value(str(other.version))),
            (remedy, remedy),
            any_of(*(edits[at] for at in sides.slow_first)),
            inside=frozenset([*one.modules.values(), *other.modules.values()]),
        )


@dataclass(frozen=True)
class _Setting:
    kind: Literal["argument", "variable", "threads"]
    name: str

    @property
    def key(self) -> str:
        """As it is typed after a target."""
        return f"env.{self.name}" if self.kind == "variable" else self.name

    def set(self, value: str | None, side: Side) -> Side:
        """The side with this value, or without the setting."""
        if self.kind == "threads":
            return replace(side, threads=int(value or 1))
        is_variable = self.kind == "variable"
        own = {**(side.variables if is_variable else side.arguments), self.name: value}
        kept = {name: value for name, value in own.items() if value is not None}
        return replace(side, variables=kept) if is_variable else replace(side, arguments=kept)


def _given(side: Side) -> dict[_Setting, str]:
    return {
        **{_Setting("argument", name): value for name, value in side.arguments.items()},
        **{_Setting("variable", name): value for name, value in side.variables.items()},
        _Setting("threads", "threads"): str(side.threads),
    }
