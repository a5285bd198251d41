"""Copies the libraries that an unpacked wheel needs into it, and points its files at the copies.

auditwheel cannot do this. It never bundles what manylinux promises, so a chosen library would be
replaced by the user's, and a newer compiler's libstdc++ would be missing.
"""

import hashlib
import os
import platform
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wheelgap.errors import BuildFailed
from wheelgap.introspect import policy, runtimes
from wheelgap.introspect.binaries import elf
from wheelgap.introspect.model import Binary, Dependency
from wheelgap.system import process

ARCHITECTURE = platform.machine()
BASELINE = policy.Policy("manylinux", (2, 17))
# A process should hold one copy of these, so the system's serves wherever it is new enough.
_BEST_SHARED = re.compile(r"lib(stdc\+\+|gcc_s|atomic|GL)\.so\.\d+")
_STB_GNU_UNIQUE = 10
_PYTHON = re.compile(r"libpython3[\d.a-z]*\.so.*")
# No longer than any real prefix, since it takes the prefix's place inside binaries.
_NEUTRAL_PREFIX = b"/wheelgap/host"


@dataclass(frozen=True)
class Linked:
    """An ELF file's dynamic section. `versions` are the symbol versions asked of each library."""

    path: Path
    soname: str
    needed: tuple[str, ...]
    versions: dict[str, tuple[str, ...]]
    search_path: tuple[str, ...]

    def breaches(self, wanted: policy.Policy, names: Sequence[str]) -> bool:
        """Whether it asks more of these system libraries than the policy promises."""
        needs = tuple(Dependency(name, "system") for name in names)
        binary = Binary("", 0, ARCHITECTURE, needed=needs, symbol_versions=self.versions)
        return any(wanted.breaches(binary, ()))


@dataclass(frozen=True)
class Bundle:
    """What to bundle.

    `needed` gives the file for each name under which it is needed. `companions` are files that
    those open by name, so they keep their names. `prefix` is the conda environment of them all,
    if they come from one.
    """

    needed: Mapping[str, Path]
    companions: Sequence[Path] = ()
    prefix: Path | None = None


def read(path: Path) -> Linked | None:
    """None unless the file is a library or a dynamic program for this architecture."""
    try:
        with elf.open_elf(path) as opened:
            if opened.architecture != ARCHITECTURE or not opened.dynamic:
                return None
            entries = opened.dynamic_strings(elf.DT_RPATH) + opened.dynamic_strings(elf.DT_RUNPATH)
            return Linked(
                path,
                next(iter(opened.dynamic_strings(elf.DT_SONAME)), path.name),
                opened.dynamic_strings(elf.DT_NEEDED),
                opened.version_needs,
                tuple(folder for entry in entries for folder in entry.split(":")),
            )
    except elf.DamagedElf:
        return None


def linked_files(tree: Path) -> list[Linked]:
    """The libraries and programs for this architecture in a tree."""
    files = filter(Path.is_file, sorted(tree.rglob("*")))
    return list(filter(None, map(read, files)))


def needed_from(
    prefix: Path, tree: Path, companions: Sequence[str] = (), advice: str = ""
) -> Bundle:
    """What a tree's files need of a conda environment. `companions` are patterns in its lib/.

    Raises `BuildFailed`, ending in `advice`, for a library that is neither in the tree, nor in
    the environment, nor promised by manylinux. This machine's own are never taken.
    """
    extra = sorted({path for pattern in companions for path in (prefix / "lib").glob(pattern)})
    needs = _needs(linked_files(tree), list(filter(None, map(read, extra))), prefix / "lib", advice)
    return Bundle(dict(needs), extra, prefix)


def bundle(tree: Path, libraries: Bundle, site_packages: str, log: Path) -> None:
    """Copy libraries into a tree's NAME.libs, and point all its files at the copies.

    A copy's name holds its digest, so no other package's copy can stand in for it. Search paths
    that do not start at $ORIGIN are dropped. `site_packages` is that folder's path from the top
    of an environment, which the programs in a wheel's .data folder need.
    """
    (dist_info,) = tree.glob("*.dist-info")
    folder, own = tree / f"{dist_info.name.partition('-')[0]}.libs", linked_files(tree)
    kept_names = {path.resolve(): path.name for path in libraries.companions}
    real = {name: path.resolve() for name, path in libraries.needed.items()}
    copies = {
        path: _copy(path, libraries.prefix, folder, kept_names.get(path))
        for path in sorted({*real.values(), *kept_names})
    }
    names = {name: copies[path].name for name, path in real.items()}
    for file in own:
        here = _installed(file.path.parent.relative_to(tree), site_packages)
        way = os.path.relpath(Path(site_packages, folder.name), here)
        inner = [entry for entry in file.search_path if re.match(r"\$\{?ORIGIN", entry)]
        _repoint(file, names, inner, f"$ORIGIN/{way}", log)
    for copy in filter(None, map(read, copies.values())):
        if copy.soname != copy.path.name:
            _patchelf(copy.path, log, "--set-soname", copy.path.name)
        _repoint(copy, names, ["$ORIGIN"] if kept_names else [], "$ORIGIN", log)


def forget_search_paths(tree: Path, log: Path) -> None:
    """Remove them from files that were moved away from where their search paths led."""
    for file in linked_files(tree):
        _repoint(file, {}, [], "", log)


def platforms(tree: Path) -> list[str]:
    """The tags of the oldest policy that a repaired tree keeps to, from manylinux_2_17 on."""
    files = linked_files(tree)
    for candidate in (each for each in policy.known("manylinux") if each >= BASELINE):
        if not any(
            f.breaches(candidate, list(filter(candidate.promises, f.needed))) for f in files
        ):
            older_name = ["manylinux2014"] if candidate == BASELINE else []
            return [f"{name}_{ARCHITECTURE}" for name in (*older_name, candidate)]
    return [f"linux_{ARCHITECTURE}"]


def without_prefix(library: bytes, prefix: Path) -> bytes:
    """A conda library's bytes as they would be in one fixed prefix.

    conda writes the prefix into a library's strings and pads them with zeros, as this does.
    """
    path = os.fsencode(prefix)

    def neutral(string: re.Match[bytes]) -> bytes:
        return string[0].replace(path, _NEUTRAL_PREFIX).ljust(len(string[0]), b"\0")

    return re.sub(re.escape(path) + rb"[^\0]*", neutral, library)


def _needs(
    own: Sequence[Linked], extra: Sequence[Linked], libraries: Path, advice: str
) -> Iterator[tuple[str, Path]]:
    """Each name under which a library to bundle is needed, with its real file."""
    settled = {name for file in own for name in (file.soname, file.path.name)}
    queue = [*own, *extra]
    for user in queue:
        for name in user.needed:
            if name in settled or _PYTHON.fullmatch(name) or runtimes.is_left_out(name):
                continue
            if _BEST_SHARED.fullmatch(name) and not user.breaches(BASELINE, [name]):
                continue
            if library := _read_from(libraries, name):
                settled.add(name)
                queue.append(library)
                yield name, library.path
            elif not BASELINE.promises(name):
                raise BuildFailed(
                    f"{user.path.name} needs {name}, which none of the cell's packages holds."
                    f"{advice}"
                )


def _read_from(libraries: Path, name: str) -> Linked | None:
    """The library in a folder that answers to a needed name, if there is one.

    A library without a soname is needed by the path that it was linked from.
    """
    path = libraries / os.path.basename(name)
    return read(path.resolve()) if path.is_file() else None


def _copy(library: Path, prefix: Path | None, folder: Path, name: str | None) -> Path:
    """Copy a library into `folder`. Without a `name`, the copy's name holds its digest."""
    data = without_prefix(library.read_bytes(), prefix) if prefix else library.read_bytes()
    if not name:
        linked = read(library)
        assert linked
        stem, _, suffix = os.path.basename(linked.soname).partition(".so")
        name = f"{stem}-{hashlib.sha256(data).hexdigest()[:8]}.so{suffix}"
    folder.mkdir(exist_ok=True)
    (folder / name).write_bytes(data)
    (folder / name).chmod(0o755)
    _isolate(folder / name)
    return folder / name


def _isolate(copy: Path) -> None:
    """Keep a renamed libstdc++ apart from the system's, which another package may load too.

    The loader shares GNU_UNIQUE symbols between all files of a process. Two copies would then
    number their locale facets with each other's counters, and streams would crash or misread.
    """
    if not copy.name.startswith("libstdc++"):
        return
    data = bytearray(copy.read_bytes())
    with elf.open_elf(copy) as opened:
        start, count = opened.offset_of(opened.tags[elf.DT_SYMTAB]), len(opened.dynamic_symbols)
    assert start
    info = np.frombuffer(data, elf.SYMBOL, count, start)["info"]
    is_unique = info >> 4 == _STB_GNU_UNIQUE
    info[is_unique] = elf.STB_WEAK << 4 | info[is_unique] & 0xF
    copy.write_bytes(data)


def _installed(folder: Path, site_packages: str) -> Path:
    """Where an installer puts a folder of a wheel, from an environment's top."""
    if len(folder.parts) < 2 or not folder.parts[0].endswith(".data"):
        return Path(site_packages, folder)
    scheme = {"scripts": "bin", "data": ""}.get(folder.parts[1], site_packages)
    return Path(scheme, *folder.parts[2:])


def _repoint(
    file: Linked, names: Mapping[str, str], kept: Sequence[str], way: str, log: Path
) -> None:
    """Make a file need the copies in `names`, and find them.

    `kept` is the search path that the file has anyway, and `way` leads to the copies.
    """
    renamed = [name for name in file.needed if name in names]
    search_path = tuple(dict.fromkeys([*kept, *([way] if renamed else [])]))
    # One change a call, since patchelf has damaged files when given several.
    if search_path != file.search_path:
        # Setting a path overwrites the old one's text, which removing it would leave in the file.
        _patchelf(file.path, log, "--force-rpath", "--set-rpath", ":".join(search_path) or "/")
        if not search_path:
            _patchelf(file.path, log, "--remove-rpath")
    if renamed:
        pairs = (word for name in renamed for word in ("--replace-needed", name, names[name]))
        _patchelf(file.path, log, *pairs)
    for name in filter(_PYTHON.fullmatch, file.needed):
        _patchelf(file.path, log, "--remove-needed", name)


def _patchelf(file: Path, log: Path, *options: str) -> None:
    """Change a file in place, with the patchelf that is installed beside wheelgap."""
    what = f"Patching {file.name}"
    process.run(["patchelf", *options, file], what=what, env=process.tool_environment(), log=log)
