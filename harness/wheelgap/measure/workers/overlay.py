"""A hybrid's environment: a side's own, with some of its files replaced or hidden.

It is a virtual environment inside a mirror of the side's. So its `python` gives the same files to
a worker and to every process that the worker starts.
"""

import os
import re
import shlex
from dataclasses import dataclass, field, replace
from pathlib import Path

from wheelgap.environments.creating import Environment
from wheelgap.measure.workers.mirror import Mirror
from wheelgap.measure.workload import SCRIPTS

_SITE_MODULE = "_wheelgap_hybrid"
# Linux before 5.1 reads no more of a script's first line.
_LONGEST_SHEBANG = 127
# A script's first line, or the three by which installers avoid one that is too long.
_SHEBANG = re.compile(rb"#!(?:/bin/sh\n'''exec' )?[\"']?(/.*?/python[\d.]*t?)\b(.*\n)(' '''.*\n)?")
_HEAD_BYTES = 1024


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
class Installation:
    """What a hybrid's environment is made from.

    - `prefix` is the side's sys.prefix, and `trees` are further folders that are mirrored.
    - `python` is the interpreter to run, whose standard library is a folder named `version`.
    - `path` is the side's sys.path. Of these folders, `sites` hold installed packages.
    """

    prefix: Path
    python: Path
    version: str
    path: tuple[Path, ...] = ()
    sites: tuple[Path, ...] = ()
    trees: tuple[Path, ...] = ()


@dataclass(frozen=True)
class Overlay:
    """All paths are absolute, and are those of the files as they lie outside the mirror.

    - `installation` is None only if all the changes are made in memory.
    - `places` puts a file or folder at a path in a tree, or with None hides it, in that order.
    - `written` then gives files a new content.
    - `opened` are folders that become real ones in the mirror. The loader follows `$ORIGIN/..` to
      where a folder really lies, so it would leave the mirror from a linked one.
    - `copied` are the files and folders that the hybrid may write to. The rest are links.
    - `libraries` are put on the loader's path, each under a name that some file asks for.
    - `attributes` are set on modules once `imports` are imported, before the script is.
    """

    installation: Installation | None = None
    places: tuple[tuple[Path, Path | None], ...] = ()
    written: tuple[tuple[Path, bytes], ...] = ()
    opened: tuple[Path, ...] = ()
    copied: tuple[Path, ...] = ()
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
    """What a worker needs in order to run with an overlay. `request` goes to the worker."""

    environment: Environment
    request: dict[str, object]
    sources: dict[Path, Path] = field(default_factory=dict)  # the original of each copy

    def original(self, file: str) -> str:
        """The real path of the file that one in this environment is a link to, or a copy of."""
        path = Path(file).resolve()
        copy = next((each for each in (path, *path.parents) if each in self.sources), None)
        return str((self.sources[copy] / path.relative_to(copy)).resolve() if copy else path)


def lay_out(overlay: Overlay, environment: Environment, folder: Path) -> LaidOut:
    """Make a side's environment with the overlay, in an empty folder that outlives its workers."""
    installation, folder = overlay.installation, folder.resolve()
    assert installation
    mirror = Mirror(folder, (installation.prefix, *installation.trees))
    for place, source in overlay.places:
        mirror.put(place, source)
    for place, content in overlay.written:
        mirror.put(place, None)  # with its bytecode
        mirror.write(place, content)
    for each in overlay.opened:
        mirror.open(each)
    python = _add_interpreter(mirror, installation, environment.python)
    _add_site_module(mirror, installation)
    _redirect_scripts(mirror, installation.prefix / "bin", python)
    for each in overlay.copied:
        mirror.copy(each)
    (libraries := folder / "libraries").mkdir()
    for name, file in overlay.libraries:
        (libraries / name).symlink_to(file)
    return LaidOut(
        replace(environment, python=python, library_path=(libraries, *environment.library_path)),
        {"imports": overlay.imports, "attributes": overlay.attributes},
        mirror.sources,
    )


def _add_interpreter(mirror: Mirror, installation: Installation, own: Path) -> Path:
    """Make the mirrored prefix a virtual environment, and return its `python`."""
    programs, real = installation.prefix / "bin", installation.python.resolve()
    aliases = {each.name for each in programs.glob("python*") if each.resolve() == own.resolve()}
    for name in {"python", "python3", *aliases}:
        mirror.put(programs / name, real)
    # An interpreter that was copied into a virtual environment does not lie in its home.
    stated = real.parent.parent / "pyvenv.cfg"
    found = re.search(rb"(?m)^home *= *(.+)", stated.read_bytes()) if stated.exists() else None
    home = found[1] if found else os.fsencode(real.parent)
    settings = b"home = %s\ninclude-system-site-packages = false\n" % home
    mirror.write(installation.prefix / "pyvenv.cfg", settings)
    return mirror.of(programs / "python")


def _add_site_module(mirror: Mirror, installation: Installation) -> None:
    """Have every start of the interpreter put the mirror's folders on sys.path."""
    site = installation.prefix / "lib" / installation.version / "site-packages"
    sites = [str(mirror.of(each)) for each in installation.sites]
    moved = {str(each): str(mirror.of(each)) for each in installation.path}
    source = (SCRIPTS / "hybrid_site.py").read_text() + f"\nenter({sites!a}, {moved!a})\n"
    mirror.write(site / f"{_SITE_MODULE}.py", source.encode())
    mirror.open(site / "__pycache__")
    # Python reads these files in the order of their names, and this one must come last.
    mirror.write(site / "~wheelgap.pth", f"import {_SITE_MODULE}\n".encode())


def _redirect_scripts(mirror: Mirror, programs: Path, python: Path) -> None:
    """Console scripts name the interpreter that installed them. Give them the hybrid's."""
    if len(os.fsencode(python)) + len("#!\n") <= _LONGEST_SHEBANG and " " not in str(python):
        shebang = f"#!{python}\n"
    else:
        shebang = f"#!/bin/sh\n'''exec' {shlex.quote(str(python))} \"$0\" \"$@\"\n' '''\n"
    for link in list(mirror.of(programs).iterdir()):
        if not link.is_file() or not os.access(link, os.R_OK):
            continue
        with link.open("rb") as script:
            found = _SHEBANG.match(script.read(_HEAD_BYTES))
        if found and Path(os.fsdecode(found[1])).parent.resolve() == link.resolve().parent:
            content = os.fsencode(shebang) + link.read_bytes()[found.end() :]
            mirror.write(programs / link.name, content, 0o755)
