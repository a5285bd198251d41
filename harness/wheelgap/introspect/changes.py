"""What differs between two fingerprints, with what bears on speed first."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from wheelgap.introspect.model import (
    BUILD_PARTS,
    Change,
    Component,
    ElfFile,
    Fingerprint,
    Trait,
    stem,
)
from wheelgap.introspect.signatures import families, feature_sets, import_names
from wheelgap.introspect.signatures.families import LAST_RANK, PRESENCE_RANK, UNDECIDED, TraitKind

_RANKS = {"optimised": 0, "compiled files": 55, "present": PRESENCE_RANK, "code": LAST_RANK + 1}
_REPAIR_HASH = re.compile(r"[-.][0-9a-f]{8}(?=[-.])")
_DIGITS = 12


def diff(
    a: Fingerprint, b: Fingerprint, paths: tuple[Path, Path] | None = None
) -> tuple[Change, ...]:
    """What differs between two targets, with what bears on speed first.

    Copies that are not in use are ignored. What one side hides is `None`, never absent.
    With the `paths` of the two targets, their files' code and flags are compared as well.
    """
    a, b = _as_far_as_seen(a), _as_far_as_seen(b)
    found = [
        *_components(a, b),
        *_own_code(a, b),
        *_device_code(a, b),
        *_binaries(a, b),
        *(_builds(a, b, paths) if paths and "ldd" not in (a.kind, b.kind) else ()),
        *_wheel(a, b),
    ]
    return tuple(sorted((change for change in found if change.a != change.b), key=_rank))


def _builds(a: Fingerprint, b: Fingerprint, paths: tuple[Path, Path]) -> Iterator[Change]:
    package = import_names.package(_release(a)[0] or _release(b)[0] or a.features_of or "package")
    for change in _between(package, *map(_files, paths, (a, b))):
        # Only a wheel shows all of a package's files.
        if change.field != "compiled files" or a.kind == b.kind == "wheel":
            yield change


def _files(path: Path, found: Fingerprint) -> tuple[ElfFile, ...]:
    if found.installed:
        from wheelgap.introspect import installations

        return installations.analyse(found, BUILD_PARTS).files
    from wheelgap.introspect import inspection

    return inspection.analyse(path, BUILD_PARTS).files


def _rank(change: Change) -> tuple[bool, bool, int]:
    place = _place(change) if change.bears_on_speed else LAST_RANK
    return not change.bears_on_speed, None in (change.a, change.b), place


def _place(change: Change) -> int:
    if change.field in _RANKS:
        return _RANKS[change.field]
    ranks = next((each.ranks for each in feature_sets.known() if each.name == change.component), {})
    return ranks.get(change.field, families.of(change.component).trait(change.field).rank)


def _change(component: str, field: str, a: Trait | int, b: Trait | int, speed: bool) -> Change:
    """A difference from something unknown may be no difference at all."""
    return Change(component, field, a, b, speed and a is not None and b is not None)


def _sees_all(side: Fingerprint) -> bool:
    return side.kind != "ldd" and not side.opaque


def _as_far_as_seen(side: Fingerprint) -> Fingerprint:
    """A trait that any one copy supplies is unknown, not absent, where copies may be hidden."""
    if _sees_all(side):
        return side
    copies = []
    for copy in side.components:
        kinds = (kind for kind in families.of(copy.name).traits if kind.any_copy)
        unknown = dict.fromkeys(kind.name for kind in kinds if copy.traits.get(kind.name) is False)
        copies.append(replace(copy, traits=copy.traits | unknown))
    return replace(side, components=tuple(copies))


def _components(a: Fingerprint, b: Fingerprint) -> Iterator[Change]:
    for name in dict.fromkeys(component.name for component in a.active() + b.active()):
        speed = families.of(name).bears_on_speed
        yield _change(name, "present", _present(a, name), _present(b, name), speed)
        if a.active(name) and b.active(name):
            yield from _copies(name, a.active(name), b.active(name), speed)
    # Where one library stands in for another, their traits go under the family's first name.
    for family in families.known():
        old, new = a.active(*family.members), b.active(*family.members)
        if old and new and {c.name for c in old}.isdisjoint(c.name for c in new):
            for kind in family.traits:
                speed = family.bears_on_speed and kind.bears_on_speed
                before, after = _trait(old, kind), _trait(new, kind)
                yield _change(family.members[0], kind.name, before, after, speed)


def _present(side: Fingerprint, name: str) -> bool | None:
    """Unknown where a file cannot be read, or a needed soname may be any library of the family."""
    if any(UNDECIDED not in copy.traits for copy in side.active(name)):
        return True
    undecided = any(UNDECIDED in copy.traits for copy in side.active(*families.of(name).members))
    return False if _sees_all(side) and not undecided else None


def _copies(
    name: str, old: Sequence[Component], new: Sequence[Component], speed: bool
) -> Iterator[Change]:
    before, after = _joined(c.version for c in old), _joined(c.version for c in new)
    # A soname gives only the start of a version: 3.4 may well be 3.4.2.
    shorter, longer = sorted([f"{before}.", f"{after}."], key=len)
    yield _change(name, "version", before, after, speed and not longer.startswith(shorter))
    for trait in dict.fromkeys(trait for copy in (*old, *new) for trait in copy.traits):
        kind = families.of(name).trait(trait)
        a, b = _trait(old, kind), _trait(new, kind)
        if kind.comparable(a) != kind.comparable(b):
            yield _change(name, trait, a, b, speed and kind.bears_on_speed)
    yield Change(name, "linkage", _joined(c.linkage for c in old), _joined(c.linkage for c in new))


def _trait(copies: Sequence[Component], kind: TraitKind) -> Trait:
    """One value for all copies. Unless any one supplies it, any one may be the slow one."""
    values = [copy.traits.get(kind.name) for copy in copies]
    if flags := [value for value in values if isinstance(value, bool)]:
        return any(flags) if kind.any_copy else all(flags)
    return _joined(value for value in values if isinstance(value, str))


def _joined(values: Iterable[str | None]) -> str | None:
    return ", ".join(sorted(set(filter(None, values)))) or None


def _own_code(a: Fingerprint, b: Fingerprint) -> Iterator[Change]:
    """The build features and the release of a package that states its features."""
    owners = list(filter(None, map(feature_sets.of, (a, b))))
    if not owners or owners[0] is not owners[-1]:
        return
    owner = owners[0]
    for name in sorted(a.features.keys() & b.features.keys()):
        yield Change(owner.name, name, a.features[name], b.features[name], name not in owner.idle)
    patches = (", ".join(side.patches) or "none" for side in (a, b))
    yield Change(owner.name, "patches", next(patches), next(patches), True)
    # A local label names the cell, not the package's own code.
    old, new = (_release(side)[1].partition("+")[0] for side in (a, b))
    holds = (s.features or (s.wheel and owner.name in s.wheel.modules) for s in (a, b))
    if old and new and all(holds):
        yield Change(owner.name, "version", old, new, True)


def _release(side: Fingerprint) -> tuple[str, str]:
    """The distribution's name and version, each empty if it is not known."""
    package = side.wheel or side.installed
    return (package.name or "", package.version or "") if package else ("", "")


def _device_code(a: Fingerprint, b: Fingerprint) -> Iterator[Change]:
    def architectures(side: Fingerprint, kind: str) -> str | None:
        if not side.cuda:
            return "none" if _sees_all(side) else None
        return ", ".join(map(str, getattr(side.cuda, kind))) or "none"

    for kind in ("sass", "ptx") if a.cuda or b.cuda else ():
        yield _change("gpu-code", kind, architectures(a, kind), architectures(b, kind), True)
    if a.cuda and b.cuda and (a.cuda.toolkit or b.cuda.toolkit):
        yield _change("gpu-code", "toolkit", a.cuda.toolkit, b.cuda.toolkit, True)


def _binaries(a: Fingerprint, b: Fingerprint) -> Iterator[Change]:
    yield _change("compilers", "version", _joined(a.compilers), _joined(b.compilers), True)
    old, new = _libraries(a), _libraries(b)
    # ldd lists the libraries of libraries too, which no other kind of target shows.
    unlisted = [None if y.kind == "ldd" != x.kind else "absent" for x, y in ((a, b), (b, a))]
    for name in sorted(old.keys() | new.keys()):
        before, after = old.get(name, unlisted[0]), new.get(name, unlisted[1])
        if before and after:
            yield Change("libraries", name, before, after)
    if a.binaries and b.binaries:
        machines = [_joined(binary.architecture for binary in s.binaries) for s in (a, b)]
        stacks = [any(binary.exec_stack for binary in s.binaries) for s in (a, b)]
        yield Change("wheel", "architecture", machines[0], machines[1], True)
        yield Change("wheel", "exec_stack", stacks[0], stacks[1])
    hidden = [_joined(opaque.file for opaque in side.opaque) or "none" for side in (a, b)]
    yield Change("wheel", "opaque", hidden[0], hidden[1])


def _libraries(side: Fingerprint) -> dict[str, str]:
    """Where each needed library comes from, under a name without a repair tool's hash."""
    found = {need.name: str(need.resolution) for b in side.binaries for need in b.needed}
    found = {name: "external" if how == "system" else how for name, how in found.items()}
    for listing in side.ldd or () if side.kind == "ldd" else ():
        found |= {one.name: "external" if one.path else "not found" for one in listing.libraries}
    plain = {name: _REPAIR_HASH.sub("", posixpath.basename(name)) for name in found}
    return {re.sub(r"(\.so\.\d+)\.\d+\.\d+$", r"\1", plain[n]): how for n, how in found.items()}


def _wheel(a: Fingerprint, b: Fingerprint) -> Iterator[Change]:
    for field, old, new in zip(("name", "version"), _release(a), _release(b), strict=True):
        if old and new:
            yield Change("wheel", field, old, new)
    if not a.wheel or not b.wheel:
        return
    for field in ("tags", "requirements"):
        old, new = (_joined(getattr(side, field)) or "none" for side in (a.wheel, b.wheel))
        yield Change("wheel", field, old, new)
    old, new = (side.requires_python or "any" for side in (a.wheel, b.wheel))
    yield Change("wheel", "requires_python", old, new)
    yield Change("wheel", "size", a.size, b.size)
    yield Change("wheel", "unpacked_size", a.unpacked_size, b.unpacked_size)


def _between(package: str, a: Iterable[ElfFile], b: Iterable[ElfFile]) -> Iterator[Change]:
    """Each library by its own name, and the extension modules together under the package's."""
    old, new = _by_component(package, a), _by_component(package, b)
    counts = [len(side.get(package, {})) for side in (old, new)]
    yield Change(package, "compiled files", str(counts[0]), str(counts[1]), True)
    for name in (name for name in old if name in new):
        shared = old[name].keys() & new[name].keys()
        differing = sorted(file for file in shared if old[name][file].code != new[name][file].code)
        if differing:
            yield from _build_changes(
                name, *([side[name][f] for f in differing] for side in (old, new))
            )


def own_flags(own: Sequence[ElfFile], other: Sequence[ElfFile]) -> list[str]:
    """The recorded flags that only `own` has; none unless both record theirs."""
    ours, theirs = ({flag for each in side for flag in each.flags} for side in (own, other))
    return sorted(ours - theirs) if theirs else []


def is_optimised(files: Sequence[ElfFile]) -> bool | None:
    """False if any of the files is not."""
    known = [each.optimised for each in files if each.optimised is not None]
    return all(known) if known else None


def _build_changes(name: str, old: Sequence[ElfFile], new: Sequence[ElfFile]) -> Iterator[Change]:
    optimised = is_optimised(old), is_optimised(new)
    if None not in optimised:
        yield Change(name, "optimised", *optimised, True)
    flags = (" ".join(own_flags(*sides)) or "none" for sides in ((old, new), (new, old)))
    yield Change(name, "flags", next(flags), next(flags), True)
    speed = families.of(name).bears_on_speed
    yield Change(name, "code", old[0].code[:_DIGITS], new[0].code[:_DIGITS], speed)


def _by_component(package: str, files: Iterable[ElfFile]) -> dict[str, dict[str, ElfFile]]:
    found: dict[str, dict[str, ElfFile]] = defaultdict(dict)
    for build in files:
        file = build.file
        if build.role == "extension":
            found[package][posixpath.join(posixpath.dirname(file), stem(file))] = build
        else:
            found[build.library.name if build.library else stem(file)][stem(file)] = build
    return dict(found)
