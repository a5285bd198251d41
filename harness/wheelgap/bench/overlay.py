"""Changes to the code that a worker runs, made in a mirror of links and in its own memory.

Nothing is ever written through a link, so the files that are mirrored stay as they are.
"""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from wheelgap.host.environments import Environment


@dataclass(frozen=True, order=True)
class Rewrite:
    """Bytes that replace those at an offset of a file, once the worker has loaded it."""

    file: Path
    offset: int
    code: bytes


@dataclass(frozen=True, order=True)
class Toggle:
    """A feature of a loaded library that is turned off: `function(name, 0)`, and on again by 1."""

    file: Path
    function: str
    name: str


@dataclass(frozen=True)
class Overlay:
    """All paths are absolute, and are those of the files as they lie outside the mirror.

    - `trees` are the folders that are mirrored, and `path` is the worker's sys.path.
    - `places` puts a file or folder at a path in a tree, or with None hides it, in that order.
    - `opened` are folders that become real ones in the mirror. The loader follows `$ORIGIN/..` to
      where a folder really lies, so it would leave the mirror from a linked one.
    - `libraries` are put on the loader's path, each under a name that some file asks for.
    - `attributes` are set on modules once `imports` are imported, before the script is.
    """

    python: Path | None = None
    path: tuple[Path, ...] = ()
    trees: tuple[Path, ...] = ()
    places: tuple[tuple[Path, Path | None], ...] = ()
    opened: tuple[Path, ...] = ()
    libraries: tuple[tuple[str, Path], ...] = ()
    imports: tuple[str, ...] = ()
    attributes: tuple[tuple[str, str, object], ...] = ()
    rewrites: tuple[Rewrite, ...] = ()
    toggles: tuple[Toggle, ...] = ()

    @property
    def at_start(self) -> "Overlay":
        """The part that a process must be started with."""
        return replace(self, rewrites=(), toggles=())

    @property
    def in_memory(self) -> dict[str, object] | None:
        """The rest, if there is any, as workloads/in_memory.py takes it."""
        rewrites = [(each.file, each.offset, each.code.hex()) for each in self.rewrites]
        toggles = [(each.file, each.function, each.name) for each in self.toggles]
        return {"rewrites": rewrites, "toggles": toggles} if rewrites or toggles else None


@dataclass(frozen=True)
class LaidOut:
    """What a worker needs in order to run with an overlay. `request` is for workloads/hybrid.py."""

    environment: Environment
    request: dict[str, object]


def lay_out(overlay: Overlay, environment: Environment, folder: Path) -> LaidOut:
    """Make a side's environment with the overlay, in an empty folder that outlives its workers."""
    mirror = _Mirror(folder / "mirror", overlay.trees)
    for place, source in overlay.places:
        mirror.put(place, source)
    for each in overlay.opened:
        mirror.open(each)
    (libraries := folder / "libraries").mkdir()
    for name, file in overlay.libraries:
        (libraries / name).symlink_to(file)
    request: dict[str, object] = {
        "path": list(map(mirror.of, overlay.path)),
        "imports": overlay.imports,
        "attributes": overlay.attributes,
    }
    python, folders = overlay.python or environment.python, (libraries, *environment.library_path)
    return LaidOut(replace(environment, python=python, library_path=folders), request)


class _Mirror:
    """Each tree starts as one link. A folder that is opened becomes a folder of links."""

    def __init__(self, root: Path, trees: tuple[Path, ...]) -> None:
        self._root = root
        self._trees = {t for t in trees if not any(other in t.parents for other in trees)}
        for tree in self._trees:
            self.of(tree).parent.mkdir(parents=True, exist_ok=True)
            self.of(tree).symlink_to(tree)

    def of(self, path: Path) -> Path:
        """Where the worker finds a path. One outside the trees is not mirrored."""
        is_inside = any(map(path.is_relative_to, self._trees))
        return self._root / path.relative_to(path.anchor) if is_inside else path

    def open(self, folder: Path) -> None:
        for each in (*reversed(folder.parents), folder):
            if (copy := self.of(each)) == each:
                continue
            source = copy.resolve() if copy.is_symlink() else None
            if source:
                copy.unlink()
            copy.mkdir(exist_ok=True)
            for name in os.listdir(source) if source and source.is_dir() else ():
                (copy / name).symlink_to(f"{source}/{name}")

    def put(self, place: Path, source: Path | None) -> None:
        if self.of(place.parent) == place.parent:
            return
        self.open(place.parent)
        self.of(place).unlink(missing_ok=True)
        if source:
            self.of(place).symlink_to(source)
        if place.suffix == ".py":
            # Python would take the old file's bytecode, should the two have one size and time.
            self.of(place.with_name("__pycache__")).unlink(missing_ok=True)
