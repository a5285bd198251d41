"""The fingerprint of an installed package, from the files that a process had mapped."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from wheelgap.introspect import inspection, loaded_libraries
from wheelgap.introspect.loaded_libraries import Mapped
from wheelgap.introspect.model import (
    GATE_PARTS,
    Analysis,
    Fingerprint,
    Installed,
    Part,
    Wheel,
    as_text,
)
from wheelgap.introspect.signatures import components, import_names
from wheelgap.system import progress


def fingerprint(
    package: Installed, own: Sequence[Path], loaded: Iterable[Path], *, quick: bool = False
) -> Fingerprint:
    """The package's own files, and those of `loaded` that they need.

    A known library that was preloaded or opened at run time counts too, as MKL's kernels do. The
    hash covers all of these, and the libraries that lie outside only by what was read in them.
    """
    with progress.step(f"Inspecting {package.name or 'the loaded libraries'}"):
        mapped, root = Mapped(loaded), Path(package.folder)
        files = mapped.contents(own, root)
        held = {Path(place).resolve() for place in files.layout.places.values()}
        direct = (path for path in mapped.opened_directly() if own and path not in held)
        opened = [path for path in direct if components.component_name(path.name)]
        if near := [path for path in opened if any(path.parent == each.parent for each in held)]:
            files = mapped.contents([*own, *near], root)
        found = inspection.of_files("library", files, quick)
        found = loaded_libraries.with_loaded(found, mapped, set(opened) - set(near))
    outside = (one for one in found.components if one.file not in files.layout.places)
    digest = inspection.digest([found.sha256, *map(repr, outside)])
    return as_text(replace(found, sha256=digest, installed=package))


def analyse(found: Fingerprint, parts: Sequence[Part] = GATE_PARTS) -> Analysis:
    """As `inspection.analyse`, for the files in an installation's fingerprint."""
    assert found.installed
    places = {b.file: Path(found.installed.folder, b.file) for b in found.binaries}
    present = {name: str(path) for name, path in places.items() if path.is_file()}
    return inspection.analyse_in_place(found, present, parts)


def of_process(loaded: Sequence[Path], beside: Wheel | None) -> Fingerprint:
    """The fingerprint of what a worker had mapped.

    It is that of the package of the wheel `beside` it, or else of a package that a project knows.
    If the worker loaded neither, it is that of every package that it did load.
    """
    loaded = [path for path in loaded if path.is_file()]
    candidates = [(beside.name, beside.modules)] if beside else []
    for name, modules in [
        *candidates,
        *((each.name, (each.module,)) for each in import_names.known()),
    ]:
        if own := [path for path in loaded if any(belongs(path, module) for module in modules)]:
            return fingerprint(Installed(name, None, _folder(own)), own, loaded, quick=True)
    tops = {path: top for path in loaded if (top := _top_package(path))}
    names = {top.name for top in tops.values()}
    package = Installed(names.pop() if len(names) == 1 else None, None, _folder(list(tops)))
    return fingerprint(package, list(tops), loaded, quick=True)


def belongs(path: Path, module: str) -> bool:
    """Whether a file is a top-level module, lies in its package, or is named as its library."""
    top = _top_package(path)
    if top and top.name == module:
        return True
    stem = path.name.partition(".")[0]
    return not top and bool(re.fullmatch(rf"(lib_?)?{re.escape(module)}", stem))


def _top_package(path: Path) -> Path | None:
    return next((p for p in reversed(path.parents) if (p / "__init__.py").is_file()), None)


def _folder(own: Sequence[Path]) -> str:
    return str((_top_package(own[0]) or own[0]).parent) if own else "/"
