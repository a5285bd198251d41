"""The shared libraries of one process, looked up as the loader named them."""

import contextlib
from collections.abc import Iterable
from pathlib import Path

from wheelgap.introspect.binaries import elf


class Mapped:
    """`needs` has each file's NEEDED entries, by its real path. Unreadable files are left out."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self.needs: dict[Path, tuple[str, ...]] = {}
        self._named: dict[str, Path] = {}
        for path in paths:
            with contextlib.suppress(OSError, elf.DamagedElf), elf.open_elf(path) as opened:
                self.needs[path.resolve()] = tuple(opened.dynamic_strings(elf.DT_NEEDED))
                for name in (path.name, *opened.dynamic_strings(elf.DT_SONAME)):
                    self._named.setdefault(name, path.resolve())
        self._folders = list(dict.fromkeys(path.parent for path in self.needs))

    def find(self, needed: str) -> Path | None:
        """The file that a NEEDED entry or a path led to, be it through a link of another name."""
        name = Path(needed).name
        links = (folder / name for folder in self._folders)
        files = (link.resolve() for link in links if link.is_symlink())
        return self._named.get(name) or next((file for file in files if file in self.needs), None)

    def opened_directly(self) -> list[Path]:
        """The files that no other needs: they were preloaded, or opened at run time."""
        names = {name for needs in self.needs.values() for name in needs}
        needed = set(map(self.find, names))
        return [path for path in self.needs if path not in needed]
