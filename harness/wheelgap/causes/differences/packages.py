"""Differences in Python and in the installed packages: releases, sources, data and modules."""

import filecmp
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from wheelgap.causes.difference import (
    ABSENT,
    A,
    B,
    Difference,
    Edit,
    Files,
    Kind,
    Sides,
    Value,
    any_of,
    by_side,
)
from wheelgap.causes.model import Spot
from wheelgap.causes.profiling.distributions import Package
from wheelgap.causes.profiling.footprint import PYTHON, Footprint
from wheelgap.introspect.model import stem
from wheelgap.system.text import some

# Installers write their prefix into scripts and settings, which are no larger than this.
_MOST_TEXT_BYTES = 1 << 20
# A script's first line names that Python. If its path is long, a shell starts it from the second.
_START = re.compile(rb"""\A#!/bin/sh\n'''exec' ['"]?(.+?)['"]? "\$0" "\$@"\n' '''""")

Pair = tuple[Package | None, Package | None]


def find(sides: Sides, covered: Collection[Path]) -> Iterator[Difference]:
    """The differences in the interpreter, and in each package whose files are not `covered`."""
    yield from _python(sides)
    pairs = list(paired(sides))
    # A package that only one side's release needs is a part of that release.
    along = {
        each
        for one, other in pairs
        if one and other and one.release != other.release
        for each in (*needed(sides, A, one), *needed(sides, B, other))
    }
    for one, other in pairs:
        loaded = [set(each.modules.values()) for each in (one, other) if each and each.modules]
        if any(files.issubset(covered) for files in loaded):
            continue
        if one and other:
            yield from _of_both(sides, (one, other))
        elif (package := one or other) and package not in along:
            yield from _of_one(sides, A if one else B, package)


def paired(sides: Sides) -> Iterator[Pair]:
    """A's and B's package that have one name, or else that are imported under one."""
    a, b = sides.footprints
    left = dict(b.packages)
    for package in sorted(a.packages.values(), key=lambda each: each.name not in b.packages):
        match = b.counterpart(package)
        yield package, left.pop(match.name, None) if match else None
    yield from ((None, each) for each in left.values())


def same_code(sides: Sides, a: Collection[Path], b: Collection[Path]) -> bool:
    """Whether two sets of ELF files hold the same instructions and constants."""
    one, other = sides.footprints
    return set(a) == set(b) or {one.build(f).code for f in a} == {other.build(f).code for f in b}


def owner(sides: Sides, files: tuple[Files, Files], python_of: str = "") -> Callable[[Spot], bool]:
    """A test for the spots in these files, and in the Python code of the package `python_of`."""
    binaries = [
        (side, f)
        for side, own in zip(sides.footprints, files, strict=True)
        for f in own & side.binaries
    ]
    names = {file.name for _, file in binaries}
    # A device's kernels are known only by the library that they come from.
    held = {side.component(file) for side, file in binaries}
    held |= {each.name for side, file in binaries for each in side.build(file).components}

    def owns(spot: Spot) -> bool:
        if spot.interpreted:
            return spot.component == python_of
        return spot.file in names if spot.file else spot.component in held

    return owns


def _python(sides: Sides) -> Iterator[Difference]:
    a, b = (frozenset(each.interpreter) for each in sides.footprints)
    if not same_code(sides, a, b):
        names = {file.name for file in a | b}
        one, other = (Value("Python", each.python) for each in sides.observed)
        remedies = [
            f"Run on {value}" if one != other else f"Run on the Python of {'AB'[at]}"
            for at, value in enumerate((one, other))
        ]
        yield Difference(
            PYTHON,
            "python",
            PYTHON,
            "the interpreter",
            (one, other),
            (remedies[A], remedies[B]),
            any_of(*(Edit(at, python=True) for at in sides.slow_first)),
            lambda spot: spot.file in names,
            files=(a, b),
        )


def _of_both(sides: Sides, pair: tuple[Package, Package]) -> Iterator[Difference]:
    one, other = pair
    # A module that the other side has in Python, or within one release not at all.
    lost = [
        {
            name: file
            for name, file in own.compiled.items()
            if name not in rest.compiled and (name in rest.modules or one.release == other.release)
            if not (rest.root / sides.footprints[at].places[file][1]).exists()
            or name in rest.modules
        }
        for at, (own, rest) in enumerate(((one, other), (other, one)))
    ]
    yield from (_compiled(sides, at, pair, lost[at]) for at in (A, B) if lost[at])
    if one.release != other.release:
        yield _release(sides, pair)
        return
    changed = changed_files(sides, pair)
    if sources := [name for name in changed if name.endswith(".py")]:
        yield _of_files(sides, pair, "sources", f"the Python files of {one.name}", sources)
    if data := [name for name in changed if not name.endswith(".py")]:
        names = some([Path(name).name for name in data], 3)
        subject = f"the file{'s' * (len(data) > 1)} {names} of {one.name}"
        yield _of_files(sides, pair, "data", subject, data)
    for name in sorted(one.compiled.keys() & other.compiled.keys()):
        files = frozenset([one.modules[name]]), frozenset([other.modules[name]])
        if not same_code(sides, *files):
            edits = [Edit(at, comes=files[1 - at], goes=files[at]) for at in sides.slow_first]
            module = _difference(sides, pair, "module", f"the module {name}", files, edits)
            yield replace(module, id=f"module:{name}", owns=owner(sides, files), must_run=True)


def _release(sides: Sides, pair: tuple[Package, Package]) -> Difference:
    """All that a release installs, with the packages that it needs and the other side lacks."""
    files = _own_files(sides.footprints[A], pair[A]), _own_files(sides.footprints[B], pair[B])

    def edit(at: int) -> Edit:
        own, taken, along = pair[at], pair[1 - at], needed(sides, 1 - at, pair[1 - at])
        entries = [*_hidden(own), *shown(taken, own.root)]
        entries += [e for each in along for e in shown(each, sides.footprints[at].root_for(each))]
        comes = files[1 - at].union(*(each.modules.values() for each in along))
        return Edit(at, comes=comes, goes=files[at], entries=tuple(entries))

    subject = f"the {pair[A].name} release"
    return _difference(sides, pair, "release", subject, files, map(edit, sides.slow_first))


def _of_files(
    sides: Sides, pair: tuple[Package, Package], kind: Kind, subject: str, names: Sequence[str]
) -> Difference:
    """Some files of one release, by their paths from its root."""
    paths = [Package.paths(each.root, names) for each in pair]
    a, b = (
        frozenset(map(Path.resolve, own)).intersection(each.modules.values())
        for each, own in zip(pair, paths, strict=True)
    )
    files = a, b

    def edit(at: int) -> Edit:
        return Edit(at, comes=files[1 - at], goes=files[at], entries=exchanged(pair, names, at))

    return _difference(sides, pair, kind, subject, files, map(edit, sides.slow_first))


def exchanged(
    pair: tuple[Package, Package], names: Sequence[str], at: int
) -> tuple[tuple[Path, Path | None], ...]:
    """The entries that give a side the other's files of these names, or hide those it lacks."""
    places, sources = (Package.paths(pair[side].root, names) for side in (at, 1 - at))
    return tuple(zip(places, (each if each.exists() else None for each in sources), strict=True))


def _difference(
    sides: Sides,
    pair: tuple[Package, Package],
    kind: Kind,
    subject: str,
    files: tuple[Files, Files],
    edits: Iterable[Edit],
) -> Difference:
    """`files` are those of its files that each side's worker loaded."""
    name, (a, b) = pair[A].name, map(_value, pair)
    remedies = [f"Use {a}", f"Use {b}"] if a != b else [f"Use {n}'s build of {a}" for n in "AB"]
    return Difference(
        f"{kind}:{name}",
        kind,
        name,
        subject,
        (a, b),
        (remedies[A], remedies[B]),
        any_of(*edits),
        owner(sides, files, name) if any(files) else None,
        is_unloaded=not any(files),
        files=files,
    )


def _compiled(
    sides: Sides, at: int, pair: tuple[Package, Package], lost: dict[str, Path]
) -> Difference:
    """Modules that are compiled on one side only. Without them, Python code does their work."""
    package, files = pair[at], frozenset(lost.values())
    # Their code may lie in a further module that they share.
    own = frozenset(f for name, f in package.compiled.items() if name not in pair[1 - at].modules)
    is_replaced = lost.keys() & pair[1 - at].modules.keys()
    built = f"Build {package.name} with its compiled modules, as {'AB'[at]} is"
    return Difference(
        f"compiled:{package.name}:{'AB'[at]}",
        "feature",
        package.name,
        f"the module{'s' * (len(lost) > 1)} {some(sorted(lost), 2)}",
        by_side(
            at, Value("compiled"), Value("Python in their place" if is_replaced else "missing")
        ),
        by_side(at, built, f"Do without the compiled modules of {package.name}"),
        any_of(Edit(at, goes=files)),
        owner(sides, by_side(at, files | own, frozenset()), package.name),
        inside=frozenset(package.modules.values()),
    )


def _of_one(sides: Sides, at: int, package: Package) -> Iterator[Difference]:
    """A package that only one side has installed."""
    lacking = sides.footprints[1 - at]
    # The other side may have it with no RECORD, and leave it unimported.
    if any((root / n).exists() for root in lacking.path for n in package.entries if ".." not in n):
        return
    own, label = frozenset(package.modules.values()), _value(package)
    files = by_side(at, own, frozenset[Path]())
    hidden = Edit(at, goes=own, entries=tuple(_hidden(package)))
    added = Edit(1 - at, comes=own, entries=tuple(shown(package, lacking.root_for(package))))
    yield Difference(
        f"release:{package.name}",
        "release",
        package.name,
        f"the package {package.name}",
        by_side(at, label, ABSENT),
        by_side(at, f"Install {label}", f"Do without {package.name}"),
        any_of(hidden, added),
        owner(sides, files, package.name),
        is_unloaded=not own,
        files=files,
    )


def needed(sides: Sides, at: int, package: Package) -> list[Package]:
    """The packages that one side's package requires, at any depth, and the other side lacks."""
    lacking = sides.footprints[1 - at]
    installed = {each.distribution: each for each in sides.footprints[at].packages.values()}
    for each in (found := [package]):
        required = filter(None, map(installed.get, sorted(each.requires)))
        found += [new for new in required if new not in found and not lacking.counterpart(new)]
    return found[1:]


def shown(package: Package, root: Path) -> Iterator[tuple[Path, Path]]:
    """The entries of a swap that installs a package under another root."""
    names = sorted({*package.entries, *filter(None, [package.metadata])})
    both = zip(Package.paths(root, names), Package.paths(package.root, names), strict=True)
    return ((place, source) for place, source in both if source.exists())


def _hidden(package: Package) -> Iterator[tuple[Path, None]]:
    return ((place, None) for place, _ in shown(package, package.root))


def _value(package: Package) -> Value:
    return Value(package.name, package.release)


def _own_files(footprint: Footprint, package: Package) -> Files:
    """Its modules, and the library that bears its name."""
    named = (file for file in footprint.libraries if stem(file.name) == package.name)
    return frozenset([*package.modules.values(), *named])


def changed_files(sides: Sides, pair: tuple[Package, Package]) -> list[str]:
    """The files in which two installations of a package differ, by their paths from its root.

    Loaded ELF files are left out, as they are differences of their own. A package that no worker
    imported is judged by its RECORD, since there may be hundreds.
    """
    one, other = pair
    names = one.files() | other.files()
    if not one.modules and not other.modules:
        names = {name for name in names if one.listed.get(name) != other.listed.get(name)}
    for side in sides.footprints:
        names -= {str(side.places[file][1]) for file in side.binaries & side.places.keys()}
    loaded, ordered = sides.footprints[0].binaries | sides.footprints[1].binaries, sorted(names)
    files = zip(ordered, *(Package.paths(each.root, ordered) for each in pair), strict=True)
    return [
        name
        for name, a, b in files
        if not _are_alike(sides, a, b) and loaded.isdisjoint([a.resolve(), b.resolve()])
    ]


def _are_alike(sides: Sides, a: Path, b: Path) -> bool:
    if not a.is_file() or not b.is_file():
        return a.is_file() == b.is_file()
    if a.samefile(b) or filecmp.cmp(a, b, shallow=False):
        return True
    if max(a.stat().st_size, b.stat().st_size) > _MOST_TEXT_BYTES:
        return False
    return _without_prefix(a, sides.footprints[A]) == _without_prefix(b, sides.footprints[B])


def _without_prefix(file: Path, side: Footprint) -> bytes:
    """The installer may have known the prefix by its real path, or through a link."""
    shorter, longer = sorted([os.fsencode(side.prefix), os.fsencode(side.imported.prefix)], key=len)
    return _START.sub(rb"#!\1", file.read_bytes()).replace(longer, b"").replace(shorter, b"")
