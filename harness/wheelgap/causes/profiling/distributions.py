"""The distributions that are installed in a folder, and the files that belong to each."""

import functools
import importlib.metadata
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from packaging.utils import canonicalize_name

from wheelgap.introspect.signatures import import_names
from wheelgap.wheelfile import dist_info


@dataclass(eq=False)
class Package:
    """A distribution, or modules that belong to none. Its files go by their paths from `root`.

    - `entries` are the fewest folders and files that hold all of it, and nothing of another's.
    - `listed` has the hash of each file that its RECORD lists, bytecode and metadata aside.
    - `modules` has the real file of each module that was imported, by its name.
    """

    name: str
    root: Path
    version: str | None = None
    metadata: str | None = None  # its .dist-info folder
    entries: set[str] = field(default_factory=set)
    listed: dict[str, str] = field(default_factory=dict)
    modules: dict[str, Path] = field(default_factory=dict)

    @property
    def release(self) -> str | None:
        """The version without a local label, which names a build and not the code."""
        return self.version and self.version.partition("+")[0]

    @property
    def compiled(self) -> dict[str, Path]:
        return {name: file for name, file in self.modules.items() if file.suffix == ".so"}

    @property
    def distribution(self) -> str | None:
        """The name by which other distributions require it."""
        return self.metadata and canonicalize_name(self.metadata.partition("-")[0])

    @functools.cached_property
    def imported_as(self) -> set[str]:
        """The names of its outermost modules and packages."""
        names = (dist_info.module_name(each) for each in self.listed or self.entries)
        found = {*filter(None, names), *self.modules}
        return {name for name in found if name.rpartition(".")[0] not in found}

    @functools.cached_property
    def requires(self) -> set[str]:
        """The distributions that it says it needs, extras aside."""
        if not self.metadata:
            return set()
        lines = importlib.metadata.PathDistribution(self.root / self.metadata).requires or ()
        parsed = filter(None, map(dist_info.parse_requirement, lines))
        return {canonicalize_name(each.name) for each in parsed if "extra" not in str(each.marker)}

    def files(self) -> set[str]:
        """All that it installed. Without a RECORD, that is all that its entries hold."""
        if self.listed:
            return set(self.listed)
        held = (
            f for name in self.entries for f in (self.root / name, *(self.root / name).rglob("*"))
        )
        return {str(f.relative_to(self.root)) for f in held if f.is_file() and f.suffix != ".pyc"}

    @staticmethod
    def paths(root: Path, names: Iterable[str]) -> list[Path]:
        """Where these files lie under a root. Scripts and some data lie above it."""
        return [Path(os.path.normpath(root / name)) for name in names]


def installed(root: Path) -> list[Package]:
    """Each distribution in a folder that has a RECORD."""
    found = []
    for record in sorted(root.glob("*.dist-info/RECORD")):
        metadata = record.parent.name
        title, _, version = metadata.removesuffix(".dist-info").partition("-")
        rows = dist_info.parse_record(record.read_text(errors="replace")).rows
        listed = {
            name: row.digest
            for name, row in rows.items()
            if not name.startswith((f"{metadata}/", "/")) and "__pycache__" not in name
        }
        found.append(
            Package(import_names.package(title), root, version or None, metadata, listed=listed)
        )
    folders = [{os.path.dirname(name) for name in each.listed} for each in found]
    users = Counter(name for own in folders for name in {n for f in own for n in _down_to(f)})
    for package, own in zip(found, folders, strict=True):
        # A folder that holds no file itself is a namespace, which others may come to share.
        whole = {name for name in own if users[name] == 1 and not name.startswith("..")}
        tops = {name: next(filter(whole.__contains__, _down_to(name)), None) for name in own}
        package.entries = {tops[os.path.dirname(name)] or name for name in package.listed}
    return found


def _down_to(folder: str) -> Iterator[str]:
    """A folder, after each of those above it."""
    parts = folder.split("/") if folder else []
    return ("/".join(parts[:depth]) for depth in range(1, len(parts) + 1))
