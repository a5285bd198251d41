"""Folders that show the files of other folders, with some of them replaced or hidden."""

import glob
import os
import re
import shutil
from collections.abc import Collection
from pathlib import Path

# Compiled libraries are most of a package's bytes, and no package rewrites one in place. As links
# they also keep their real paths in /proc/PID/maps, and share their pages with the side's.
_STAYS_A_LINK = re.compile(r".*\.(so(\.\d[\w.-]*)?|a)")


class Mirror:
    """Each of `trees` starts as one link under `root`. Paths are those of the originals.

    Nothing here writes through a link. `sources` has the original of each file or folder copied.
    """

    def __init__(self, root: Path, trees: Collection[Path]) -> None:
        outermost = sorted(each for each in set(trees) if set(trees).isdisjoint(each.parents))
        self._trees = {tree: root / str(number) for number, tree in enumerate(outermost)}
        self._opened: set[Path] = set()
        self.sources: dict[Path, Path] = {}
        for tree, link in self._trees.items():
            link.symlink_to(tree)

    def of(self, path: Path) -> Path:
        """Where a path lies in the mirror. One outside the trees is not mirrored."""
        tree = next(filter(path.is_relative_to, self._trees), None)
        return self._trees[tree] / path.relative_to(tree) if tree else path

    def open(self, folder: Path) -> None:
        """Make a folder, and those above it, real folders that hold links."""
        if folder in self._opened or (own := self.of(folder)) == folder:
            return
        if folder not in self._trees:
            self.open(folder.parent)
        source = own.resolve() if own.is_symlink() else None
        if source:
            own.unlink()
        own.mkdir(exist_ok=True)
        for entry in list(os.scandir(source)) if source and source.is_dir() else ():
            # A link such as lib64 -> lib must lead to the mirror's own folder.
            alias = os.readlink(entry) if entry.is_symlink() and entry.is_dir() else "/"
            os.symlink(entry.path if "/" in alias else alias, own / entry.name)
        self._opened.add(folder)

    def put(self, place: Path, source: Path | None) -> None:
        """Show a file or folder at a place, or with None hide what is there."""
        if self.of(place.parent) == place.parent:
            return
        self._clear(place)
        if source:
            self.of(place).symlink_to(source)
        if place.suffix == ".py":
            # Python would take the old file's bytecode, should the two have one size and time.
            for old in _bytecode(self.of(place)):
                self._clear(place.parent / "__pycache__" / old.name)
            for new in _bytecode(source) if source else ():
                self.put(place.parent / "__pycache__" / new.name, new)

    def write(self, place: Path, content: bytes, mode: int = 0o644) -> None:
        """Make a new file at a place in one of the trees."""
        assert self.of(place.parent) != place.parent
        self._clear(place)
        self.of(place).write_bytes(content)
        self.of(place).chmod(mode)

    def copy(self, place: Path) -> None:
        """Turn what is shown at a place into a copy, which can be written to. Do this last."""
        if self.of(place.parent) != place.parent and self.of(place).exists():
            self.open(place.parent)
            self._copy_links(self.of(place))

    def _clear(self, place: Path) -> None:
        self.open(place.parent)
        if (own := self.of(place)).is_symlink() or not own.is_dir():
            own.unlink(missing_ok=True)
        else:
            shutil.rmtree(own)
            self._opened = {each for each in self._opened if not each.is_relative_to(place)}

    def _copy_links(self, own: Path) -> None:
        if own.is_symlink():
            source = self.sources[own] = own.resolve()
            own.unlink()
            _copy(str(source), str(own))
        elif own.is_dir() and own not in self.sources:
            for each in list(own.iterdir()):
                self._copy_links(each)


def _bytecode(source: Path) -> list[Path]:
    return list(source.with_name("__pycache__").glob(f"{glob.escape(source.stem)}.*.pyc"))


def _copy(source: str, target: str) -> None:
    """Files keep their times, so that their bytecode stays valid."""
    if os.path.isdir(source) and not os.path.islink(source):
        os.mkdir(target)
        for name in os.listdir(source):
            _copy(f"{source}/{name}", f"{target}/{name}")
    elif os.path.isfile(source) and not _STAYS_A_LINK.fullmatch(os.path.basename(source)):
        status = os.stat(source)
        with open(source, "rb", buffering=0) as old, open(target, "xb", buffering=0) as new:
            while os.sendfile(new.fileno(), old.fileno(), None, status.st_size):
                pass
            os.fchmod(new.fileno(), status.st_mode)
            os.utime(new.fileno(), ns=(status.st_atime_ns, status.st_mtime_ns))
    else:
        os.symlink(source, target)
