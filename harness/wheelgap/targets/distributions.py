"""The distributions on another interpreter's path, from the metadata that installers left there."""

import difflib
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from packaging.utils import InvalidName, canonicalize_name

from wheelgap.errors import BadInput
from wheelgap.introspect.model import Installed
from wheelgap.introspect.signatures import import_names
from wheelgap.wheelfile.dist_info import module_name, parse_record

# Some distributions install these beside their package by mistake.
_STRAYS = ("test", "tests", "docs", "examples", "benchmarks", "setup", "conftest", "__pycache__")


@dataclass(frozen=True)
class Distribution:
    """`modules` are those to import, the likeliest main one first."""

    name: str
    version: str | None
    modules: tuple[str, ...]


def checked_name(typed: str) -> str:
    """What the user typed, if it can be a distribution's name. Raises `BadInput` if not."""
    try:
        canonicalize_name(typed.lstrip("_"), validate=True)
    except InvalidName:
        raise BadInput(f"'{typed}' is no distribution's name. Give it as pip takes it.") from None
    return typed


def guessed_modules(name: str) -> tuple[str, ...]:
    """What a name may import as, where it is installed without metadata."""
    known = import_names.of(name)
    return (*([known.module] if known else []), name.replace("-", "_").replace(".", "_"))


def find(name: str, path: list[str]) -> Distribution | None:
    """The first distribution of that name on the path."""
    return next(_read(path, name), None)


def similar(name: str, path: list[str]) -> str | None:
    """An installed distribution whose name is close to this one."""
    names = [each.name for each in _read(path)]
    return next(iter(difflib.get_close_matches(name, names, 1, 0.75)), None)


def describe(name: str, module: str, folder: Path) -> Installed:
    """The package whose module was imported from `folder`.

    Only metadata in that very folder gives a version, since a checkout on PYTHONPATH may hide an
    installed release. Where several distributions claim the module, only the one named does.
    """
    here = [each for each in _read([str(folder)], name) if module in each.modules]
    here = here or [each for each in _read([str(folder)]) if module in each.modules]
    if len(here) != 1:
        return Installed(name, None, str(folder))
    return Installed(here[0].name, here[0].version, str(folder))


def _read(path: list[str], name: str | None = None) -> Iterator[Distribution]:
    for found in metadata.distributions(name=name, path=path):
        for stated in found.metadata.get_all("Name", [])[:1]:
            yield Distribution(stated, found.version, _modules(found, stated))


def _modules(found: metadata.Distribution, name: str) -> tuple[str, ...]:
    """The top-level modules; below a namespace such as `google`, this distribution's part of it."""
    files = parse_record(found.read_text("RECORD") or "").rows
    held = set(filter(None, map(module_name, files)))
    tops = set()
    for module in held:
        parts = module.split(".")
        starts = (".".join(parts[:count]) for count in range(1, len(parts) + 1))
        tops.add(next(start for start in starts if start in held))
    # An editable installation lists only its finder.
    tops = {top for top in tops if not top.startswith(("__editable__", "_editable"))}
    tops = tops or set((found.read_text("top_level.txt") or "").replace("/", ".").split())
    own = guessed_modules(name.lower())
    kept = (top for top in tops if top in own or set(top.split(".")).isdisjoint(_STRAYS))
    return tuple(sorted(kept, key=lambda top: (top.lower() not in own, top.startswith("_"), top)))
