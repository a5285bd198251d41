"""A hybrid: one side with some differences swapped, and how to see that it ran as planned."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from wheelgap.causes.difference import Difference, Edit, Files, Sides, Step
from wheelgap.causes.profiling.distributions import Package
from wheelgap.causes.profiling.footprint import Footprint
from wheelgap.introspect.model import stem
from wheelgap.measure.model import Side
from wheelgap.measure.workers.imports import Imported
from wheelgap.measure.workers.overlay import Installation, Overlay

# Which packages a child process imports is not known. This many of their files, which take a
# fraction of a second, are copied in case it writes to them.
_MOST_SPARE_FILES = 5000


@dataclass(frozen=True)
class Hybrid:
    """How to start a side with some edits: its new settings, and the files to lay over its own.

    It counts only if it loads one file of each set in `needed`, and none that is `gone`.
    """

    side: Side
    overlay: Overlay
    needed: tuple[Files, ...] = ()
    gone: Files = frozenset()
    keeps_code: bool = False  # only its settings are swapped

    def fault(self, imported: Imported) -> str | None:
        """Why what a worker loaded does not count as this hybrid."""
        if not self.needed and not self.gone:
            return None
        loaded = set(map(Path, (*imported.modules.values(), *imported.libraries)))
        if still := self.gone & loaded:
            return f"It still loaded its own {min(still).name}."
        missing = next((files for files in self.needed if not files & loaded), None)
        return f"It did not load {min(missing).name}." if missing else None


def make(sides: Sides, at: int, steps: Sequence[Step], tested: Sequence[Difference]) -> Hybrid:
    """The side at an index, after these steps.

    A library that the incoming files need comes with them, unless it is among the `tested`
    differences: such a library moves only by a step of its own.
    """
    base, other = sides.footprints[at], sides.footprints[1 - at]
    own = [edit for _, edit in steps if edit.side == at]
    taken = frozenset(file for edit in own for file in edit.comes)
    # A file comes from the other side as that side's own edits leave it.
    edits = own + [edit for each, edit in steps if edit.side != at and each.inside & taken]
    gone = frozenset(file for edit in edits for file in edit.goes)
    side = sides.settings[at]
    for edit in edits:
        side = edit.settings(side)
    running = (base.binaries | {f for f in taken if f in other.binaries}) - gone
    staying = [each.files for each in tested if each.kind == "library" and all(each.files)]
    names = _names(base, other, running, own, {f: two[at] for two in staying for f in two[1 - at]})
    running |= set(names.values())
    places = list(_entries(at, steps))
    built = {place for place, file in places if file in taken and file not in other.binaries}
    own_files = _package_files(base, other, running, {place for place, _ in places})
    places += [each for each in own_files if each[0] not in built]
    places += _libraries(base, own, names)
    python = any(edit.python for edit in own)
    overlay = Overlay(
        places=tuple(places),
        written=tuple(each for edit in own for each in edit.written),
        libraries=tuple(sorted(names.items())),
        rewrites=tuple(sorted(each for edit in edits for each in edit.rewrites)),
        toggles=tuple(sorted(each for edit in edits for each in edit.toggles)),
        imports=tuple(name for edit in edits for name in edit.imports),
        attributes=tuple(each for edit in edits for each in edit.attributes),
    )
    keeps_code = not python and overlay == Overlay()
    if python or overlay.at_start != Overlay() or _may_write_anew(sides, at, side, overlay):
        overlay = replace(
            overlay,
            installation=_installation(base, other if python else base),
            opened=tuple(sorted({_place(base, other, file).parent for file in running})),
            copied=tuple(sorted(set(_copied(base, other)))),
        )
    needed = [edit.comes - gone for edit in own if edit.comes - gone]
    if python:  # which would pass over modules that were compiled for another release
        needed += [frozenset([f]) for f in running & base.places.keys() if f not in base.libraries]
    return Hybrid(side, overlay, tuple(needed), gone - {*names.values()}, keeps_code)


def _may_write_anew(sides: Sides, at: int, side: Side, overlay: Overlay) -> bool:
    """Whether a hybrid with its side's files may write to them what no side would.

    A built-in workload writes nothing there, and another wheel is a side in its own environment.
    """
    own, (a, b) = sides.settings[at], sides.footprints
    if a.python == b.python or (side.wheel, side.python) != (own.wheel, own.python):
        return False
    is_changed = side != own or bool(overlay.in_memory)
    return is_changed and not sides.workload.is_built_in


def _entries(at: int, steps: Sequence[Step]) -> Iterator[tuple[Path, Path | None]]:
    """A release brings its .dist-info, unless the version that it states is swapped by itself."""
    keeps_metadata = any(each.kind == "version" for each, _ in steps)
    for difference, edit in steps:
        for place, source in edit.entries if edit.side == at else ():
            if difference.kind == "version" or not keeps_metadata or place.suffix != ".dist-info":
                yield place, source


def _names(
    base: Footprint,
    other: Footprint,
    running: set[Path],
    edits: Sequence[Edit],
    staying: dict[Path, Files],
) -> dict[str, Path]:
    """The file for each needed name that this side would answer wrongly, or not at all.

    A library that only the other side's files need comes along with them.
    """
    replaced = {file: edit.comes for edit in edits if edit.comes for file in edit.goes}
    found: dict[str, Path] = {}
    moved: set[Path] = set()  # this side's libraries that are found elsewhere than they lie
    for file in (queue := sorted(running)):
        home = base if file in base.binaries else other
        # The loader does not search for a library that is needed by its path.
        for name in (each for each in home.mapped.needs.get(file, ()) if "/" not in each):
            if name in found or not (wanted := base.mapped.find(name) or home.mapped.find(name)):
                continue
            if wanted in replaced:
                found[name] = _counterpart(other, name, replaced[wanted])
            elif wanted not in base.binaries:
                stays = wanted in staying and wanted not in running
                found[name] = _counterpart(base, name, staying[wanted]) if stays else wanted
                queue.append(found[name])
            elif wanted in base.libraries and (
                file in moved or (home is other and _lies_elsewhere(base, other, name))
            ):
                found[name] = wanted
                moved.add(wanted)
                queue.append(wanted)
    return found


def _lies_elsewhere(base: Footprint, other: Footprint, name: str) -> bool:
    """Whether the sides keep a library in different folders, so that an RPATH would miss it."""
    folders = set()
    for side in (base, other):
        if (file := side.mapped.find(name)) in side.places:
            folders.add(side.places[file][1].parent)
        elif file:
            folders.add(Path(str(file.parent).removeprefix(str(side.prefix))))
    return len(folders) > 1


def _counterpart(home: Footprint, name: str, files: Files) -> Path:
    """Which of some files answers to a name: the one that did at home, or else the most alike."""
    if (same := home.mapped.find(name)) in files:
        return same
    return max(
        sorted(files),
        key=lambda f: (stem(f.name) == stem(name), f.suffix != ".py"),
    )


def _package_files(
    base: Footprint, other: Footprint, running: set[Path], replaced: set[Path]
) -> Iterator[tuple[Path, Path | None]]:
    """What makes each package's folder hold those of its ELF files that run, and no other."""
    files = [
        (home, f) for home in (base, other) for f in sorted(home.binaries & home.places.keys())
    ]
    for home, file in sorted(files, key=lambda each: each[1] in running):
        place = _place(base, other, file)
        is_there = replaced.isdisjoint((place, *place.parents)) == (home is base)
        if is_there != (file in running) and (home is base or file not in base.binaries):
            yield place, file if file in running else None


def _libraries(
    base: Footprint, edits: Sequence[Edit], names: dict[str, Path]
) -> Iterator[tuple[Path, Path]]:
    """A replaced library may be opened by its path, or be found beside the file that needs it."""
    for edit in (each for each in edits if each.comes and not each.entries):
        for file in sorted(edit.goes & base.libraries):
            yield file, _counterpart(base, file.name, edit.comes)
    for name, file in names.items():
        if old := base.mapped.find(name):
            yield old.with_name(name), file


def _place(base: Footprint, other: Footprint, file: Path) -> Path:
    """Where a file of either side lies, or would lie, on this one."""
    if not (known := base.places.get(file) or other.places.get(file)):
        return file
    package, place = known
    return base.root_for(package) / place


def _installation(base: Footprint, interpreter: Footprint) -> Installation:
    return Installation(
        base.prefix,
        interpreter.python,
        interpreter.stdlib.name,
        path=tuple(base.path),
        sites=tuple(base.sites),
        trees=tuple(sorted({each.root for each in base.packages.values()} | {*base.sites})),
    )


def _copied(base: Footprint, other: Footprint) -> Iterator[Path]:
    """The places of the packages that may run, and so may write beside themselves."""
    # The user's own modules are the same for both sides, and are imported from where they lie.
    common = {*base.path} & {*other.path} - {*base.sites}
    packages = [p for side in (base, other) for p in side.packages.values() if p.root not in common]
    loaded = {package.name for side in (base, other) for package, _ in side.places.values()}
    spare = _MOST_SPARE_FILES if base.imported.has_children or other.imported.has_children else 0
    for package in sorted(packages, key=_size):
        spare -= 0 if package.name in loaded else _size(package)
        if package.name in loaded or spare >= 0:
            yield from package.paths(base.root_for(package), ("__pycache__", *package.entries))


def _size(package: Package) -> int:
    return len(package.listed)
