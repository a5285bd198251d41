"""Finds the plug-ins, checks what they offer, and hands it to the core.

`wheelgap.plugin` defines the records. The core asks for one of their fields by name, as in
`collect("rules", Rule)`, and only what that field needs is imported.
"""

import contextlib
import functools
import importlib
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from wheelgap.errors import EnvironmentLacks

Item = TypeVar("Item")

GROUP = "wheelgap.plugins"
_OWN_PACKAGE = "wheelgap"
# Present only where wheelgap runs from a checkout.
_PYPROJECT = Path(__file__).parents[2] / "pyproject.toml"


@dataclass(frozen=True)
class Lazy:
    """Stands for a record, or a tuple of records, that is imported only when it is needed.

    `reference` is "module:NAME", as in `Lazy("my_plugin.rules:RULES")`.
    """

    reference: str


@dataclass(frozen=True)
class Command:
    """A command, `wheelgap NAME`. `help` is its one line in `wheelgap --help`.

    `handler` is a module, or "module:NAME", and is imported only when the command is chosen. It has
    `configure(parser)`, which adds the arguments, and `execute(args)`, which returns the exit code.
    """

    name: str
    help: str
    handler: str


@dataclass(frozen=True)
class CacheKind:
    """A folder of the cache that a plug-in fills. `holds` is its line in `wheelgap cache`."""

    name: str
    holds: str


class Offer:
    """The base of `wheelgap.plugin.Plugin`. `groups` are its fields that hold further offers."""

    groups: ClassVar[Mapping[str, type]]


@dataclass(frozen=True)
class EntryPoint:
    """A plug-in's name, its record as "module:NAME", and the package that declares it."""

    name: str
    reference: str
    package: str

    def refused(self, problem: str) -> EnvironmentLacks:
        """The error for a plug-in that cannot be used. `problem` follows the plug-in's name."""
        fix = f"Mend or upgrade it, or remove it with `pip uninstall {self.package}`."
        if self.package == _OWN_PACKAGE:
            fix = "Install wheelgap again."
        return EnvironmentLacks(f"The plug-in '{self.name}' of {self.package} {problem}. {fix}")


Offered = tuple[tuple[EntryPoint, Item], ...]


def collect(field: str, kind: type[Item], own: Iterable[Item] = ()) -> tuple[Item, ...]:
    """The core's `own` records, then all that the plug-ins list under `field`, by plug-in name.

    Raises `EnvironmentLacks`, naming the plug-in, if one cannot be loaded, lists something that is
    no `kind`, or offers a record whose name is taken.
    """
    own, offered = tuple(own), _offered(field)
    _check(field, kind, offered, own)
    return (*own, *(item for _, item in offered if isinstance(item, kind)))


def handler(command: Command) -> Any:
    """Import a command's handler. Raises `EnvironmentLacks` if a plug-in's cannot be used."""
    try:
        found = _imported(command.handler)
        found.configure, found.execute  # noqa: B018
    except Exception as error:
        if entry := next((by for by, each in _offered("commands") if each == command), None):
            raise _not_loaded(entry, command.handler, error) from None
        raise
    return found


def source_files() -> dict[str, list[Path]]:
    """The Python files of each plug-in, for the key of whatever is cached with their help.

    They are those of the package in which its record stands, or else that one module.
    """
    found = {}
    for entry, _ in _plugins():
        module = sys.modules[entry.reference.partition(":")[0]]
        file = Path(module.__file__ or "")
        found[entry.name] = sorted(file.parent.rglob("*.py")) if module.__package__ else [file]
    return found


def entry_points() -> list[EntryPoint]:
    """The plug-ins that the installed packages declare, by name.

    A checkout of wheelgap need not be installed, as when a noxfile imports it: its own plug-ins are
    read from its pyproject.toml.
    """
    declared = _installed()
    if (own := _of_checkout()) is not None:
        declared[_OWN_PACKAGE] = own
    found = [
        EntryPoint(name, reference, package)
        for package, references in declared.items()
        for name, reference in references.items()
    ]
    return sorted(found, key=lambda entry: (entry.name, entry.package != _OWN_PACKAGE))


def _installed() -> dict[str, dict[str, str]]:
    """Each package's entry points in our group. Of two copies, the first on `sys.path` counts.

    importlib.metadata gives the same, but takes longer to import than `--help` takes in all.
    """
    found: dict[str, dict[str, str]] = {}
    for folder in sys.path:
        with contextlib.suppress(OSError):
            for name in os.listdir(folder or "."):
                if name.endswith((".dist-info", ".egg-info")):
                    package = name.rpartition(".")[0].partition("-")[0].replace("_", "-").lower()
                    found.setdefault(package, _read_group(Path(folder, name, "entry_points.txt")))
    return found


def _read_group(path: Path) -> dict[str, str]:
    try:
        text = path.read_text("utf-8", errors="replace")
    except OSError:
        return {}
    section = text.partition(f"[{GROUP}]")[2].partition("\n[")[0]
    lines = (line.partition("=") for line in section.splitlines() if "=" in line)
    return {name.strip(): reference.strip() for name, _, reference in lines}


def _of_checkout() -> dict[str, str] | None:
    if not _PYPROJECT.is_file():
        return None
    import tomllib

    with contextlib.suppress(OSError, ValueError, KeyError):
        project = tomllib.loads(_PYPROJECT.read_text("utf-8"))["project"]
        if project["name"] == _OWN_PACKAGE:
            return dict(project.get("entry-points", {}).get(GROUP, {}))
    return None


@functools.cache
def _plugins() -> Offered[Offer]:
    found: dict[str, tuple[EntryPoint, Offer]] = {}
    for entry in entry_points():
        if entry.name in found:
            raise entry.refused(f"has the name of a plug-in of {found[entry.name][0].package}")
        plugin = _load(entry, entry.reference)
        if not isinstance(plugin, Offer):
            raise entry.refused(f"names {entry.reference}, which is no `wheelgap.plugin.Plugin`")
        found[entry.name] = entry, plugin
    return tuple(found.values())


@functools.cache
def _offered(field: str) -> Offered[object]:
    """What the plug-ins list under a field, of their own or of their libraries and projects."""
    found: list[tuple[EntryPoint, object]] = []
    for entry, plugin in _plugins():
        holders: list[object] = [plugin] if hasattr(plugin, field) else []
        for group, kind in plugin.groups.items():
            if hasattr(kind, field):
                _check(group, kind, _offered(group))
                holders += [member for owner, member in _offered(group) if owner == entry]
        found += [(entry, item) for holder in holders for item in _listed(entry, holder, field)]
    return tuple(found)


def _listed(entry: EntryPoint, holder: object, field: str) -> Iterator[object]:
    items = getattr(holder, field)
    if not isinstance(items, tuple | list):
        raise entry.refused(f"must give `{field}` as a tuple, as in `{field}=(one,)`")
    for item in items:
        loaded = _load(entry, item.reference) if isinstance(item, Lazy) else item
        yield from loaded if isinstance(loaded, tuple) else [loaded]


def _load(entry: EntryPoint, reference: str) -> object:
    try:
        return _imported(reference)
    except EnvironmentLacks:
        raise  # It asked for another plug-in's records, and that one is at fault.
    except Exception as error:
        raise _not_loaded(entry, reference, error) from None


def _imported(reference: str) -> Any:
    module, _, name = reference.partition(":")
    found = importlib.import_module(module)
    return getattr(found, name) if name else found


def _not_loaded(entry: EntryPoint, reference: str, error: Exception) -> EnvironmentLacks:
    reason = f"{type(error).__name__}: {error}".splitlines()[0].rstrip(".")
    return entry.refused(f"cannot load {reference}: {reason}")


def _check(field: str, kind: type, offered: Offered[object], own: Iterable[object] = ()) -> None:
    """Raise if an item is of another type, or has the name of an earlier one."""
    owners = {name: "wheelgap" for item in own for name in _names(item)}
    for entry, item in offered:
        if not isinstance(item, kind):
            wrong = type(item).__name__
            raise entry.refused(f"lists a `{wrong}` in `{field}`, which takes `{kind.__name__}`")
        if name := min(_names(item) & owners.keys(), default=None):
            raise entry.refused(f"lists '{name}' in `{field}`, as {owners[name]} already does")
        owners |= dict.fromkeys(_names(item), f"the plug-in '{entry.name}'")


def _names(item: object) -> set[str]:
    """The names that a record takes: its own, a rule's id, and those of a family's members."""
    names = getattr(item, "name", None), getattr(item, "id", None), *getattr(item, "members", ())
    return set(filter(None, names))
