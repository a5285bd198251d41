"""Differences in the shared libraries that were loaded, bundled or not."""

import contextlib
import functools
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path

from wheelgap import registry
from wheelgap.causes.difference import (
    ABSENT,
    A,
    B,
    Difference,
    Edit,
    Files,
    Sides,
    Swap,
    Value,
    any_of,
)
from wheelgap.causes.differences.packages import owner, same_code
from wheelgap.causes.knowledge import StandIn
from wheelgap.causes.profiling.footprint import Footprint
from wheelgap.environments import conda
from wheelgap.errors import EnvironmentLacks
from wheelgap.introspect.binaries import elf
from wheelgap.introspect.model import Component, stem
from wheelgap.introspect.signatures import families
from wheelgap.introspect.signatures.families import Family

# Two libraries are counterparts if both export this part of all that either exports.
_LEAST_ALIKE = 0.5
_LINKERS_OWN = {"_init", "_fini", "_end", "_edata", "__bss_start"}


def find(sides: Sides, covered: Collection[Path]) -> Iterator[Difference]:
    """A difference for each library that is not `covered`, and whose code differs.

    Libraries that can stand in for each other, as any two BLAS can, are one difference.
    """
    grouped = [_by_family(footprint) for footprint in sides.footprints]
    for name, other in _renamed(grouped[A], grouped[B]):
        grouped[B][name] = grouped[B].pop(other)
    for name in sorted(grouped[A].keys() | grouped[B].keys()):
        files = frozenset(grouped[A].get(name, ())), frozenset(grouped[B].get(name, ()))
        if (files[A] | files[B]).isdisjoint(covered) and not same_code(sides, *files):
            yield _library(sides, name, files)


def _by_family(footprint: Footprint) -> dict[str, list[Path]]:
    found = defaultdict(list)
    for file in footprint.libraries:
        found[families.of(footprint.component(file) or file.name).name].append(file)
    return found


def _renamed(a: dict[str, list[Path]], b: dict[str, list[Path]]) -> list[tuple[str, str]]:
    """A's and B's name for each library that has two, but exports much the same on both sides."""
    if not (a.keys() - b.keys() and b.keys() - a.keys()):
        return []
    ours, theirs = (
        {n: _exports(own[n]) for n in own.keys() - rest} for own, rest in ((a, b), (b, a))
    )
    likeness = {
        (name, other): len(one & two) / len(one | two)
        for name, one in ours.items()
        for other, two in theirs.items()
        if one & two
    }
    found: dict[str, str] = {}
    for name, other in sorted(sorted(likeness), key=likeness.__getitem__, reverse=True):
        if likeness[name, other] >= _LEAST_ALIKE and other not in found.values():
            found.setdefault(name, other)
    return list(found.items())


def _exports(files: Collection[Path]) -> set[str]:
    names: set[str] = set()
    for file in files:
        with contextlib.suppress(elf.DamagedElf), elf.open_elf(file) as opened:
            names.update(opened.dynamic_symbols.names(opened.dynamic_symbols.exported))
    return names - _LINKERS_OWN


def _library(sides: Sides, name: str, files: tuple[Files, Files]) -> Difference:
    family = next((each for each in families.known() if each.name == name), families.of(name))
    copies = [_copy(sides.footprints[at], files[at], family) for at in (A, B)]
    a, b = (_value(copy, own) for copy, own in zip(copies, files, strict=True))
    remedies = [
        f"Do without {b if at == A else a}" if value == ABSENT
        else f"Use {'AB'[at]}'s build of {value}" if a == b
        else f"Build against {value}"
        for at, value in enumerate((a, b))
    ]  # fmt: skip
    inside: Files = frozenset()
    if all(files):
        edits = [Edit(at, comes=files[1 - at], goes=files[at]) for at in sides.slow_first]
        swaps = any_of(*edits)
    else:
        at = A if files[A] else B
        swaps = functools.partial(_stand_in, at, files[at], copies[1 - at])
        inside = files[at] | sides.footprints[at].users(set(files[at]))
    named = copies[sides.slow] or copies[1 - sides.slow]
    same_library = len({copy and copy.name for copy in copies}) == 1
    subject = f"the {family.title}" if len(family.members) > 1 else f"the library {name}"
    if named and same_library:
        subject = named.name if a == b else f"the {named.name} release"
    owns = owner(sides, files)
    return Difference(
        f"library:{name}",
        "library",
        named.name if named else name,
        subject,
        (a, b),
        (remedies[A], remedies[B]),
        swaps,
        lambda spot: owns(spot) or spot.component in family.members,
        must_run=True,
        files=files,
        inside=inside,
    )


def _copy(footprint: Footprint, files: Files, family: Family) -> Component | None:
    """The known library in these files or, with none, one that is compiled into another file."""
    holders = sorted(files) or footprint.holders
    held = (footprint.build(file).active(*family.members) for file in holders)
    return next(filter(None, held), None)


def _value(copy: Component | None, files: Files) -> Value:
    if copy:
        return Value.of(copy)
    if not files:
        return ABSENT
    # What follows ".so" is the version of its interface, which need not be that of its release.
    suffix = min(files).name.partition(".so")[2]
    return Value(f"lib{stem(min(files).name)}.so{suffix}")


def _stand_in(at: int, files: Files, compiled_in: Component | None) -> list[Swap]:
    """The library is a file on one side only. conda-forge may have the other side's as one."""
    offers = {each.component: each for each in registry.collect("stand_ins", StandIn)}
    if not compiled_in or compiled_in.name not in offers:
        return []
    if not (spec := offers[compiled_in.name].spec(compiled_in)):
        return []
    folder = conda.environment(f"stand-in-{compiled_in.name}", [spec]) / "lib"
    stems = {stem(file.name) for file in files}
    comes = {file.resolve() for file in folder.glob("*.so*") if stem(file.name) in stems}
    if not comes:
        raise EnvironmentLacks(f"conda-forge's {spec} has no such library.")
    return [(Edit(at, comes=frozenset(comes), goes=files),)]
