"""Repairs an unpacked wheel with libraries from one conda environment, and from nowhere else.

auditwheel cannot do this. It never bundles what manylinux promises, so a chosen zlib would be
replaced by the user's and a newer compiler's libstdc++ would be missing.
"""

import hashlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wheelgap.builders.source import machine_paths
from wheelgap.errors import BuildFailed
from wheelgap.introspect import policy, runtimes
from wheelgap.introspect.binaries import elf
from wheelgap.introspect.model import Binary, Dependency
from wheelgap.system import process

ARCHITECTURE = "x86_64"
_BASELINE = policy.Policy("manylinux", (2, 17))
# A process should hold one copy of these, so the system's serves wherever it is new enough.
_BEST_SHARED = re.compile(r"lib(stdc\+\+|gcc_s|atomic|GL)\.so\.\d+")
_STB_GNU_UNIQUE = 10
_PYTHON = re.compile(r"libpython3[\d.a-z]*\.so.*")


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


def linked_files(tree: Path) -> list[Linked]:
    """The libraries and programs for this architecture in a tree."""
    files = filter(Path.is_file, sorted(tree.rglob("*")))
    return list(filter(None, map(_read, files)))


def bundle(
    tree: Path, prefix: Path, companions: Sequence[str], site_packages: str, log: Path
) -> None:
    """Copy in what the tree's files need from `prefix`, and point them at the copies.

    `companions` are patterns for further files of lib/, which keep their names. `site_packages` is
    that folder's path from an environment's top. Raises `BuildFailed` for a library that is
    neither in the tree, nor in `prefix`, nor promised by manylinux.
    """
    (dist_info,) = tree.glob("*.dist-info")
    folder, own = tree / f"{dist_info.name.partition('-')[0]}.libs", linked_files(tree)
    extra = sorted({path for pattern in companions for path in (prefix / "lib").glob(pattern)})
    found = dict(_needs(own, list(filter(None, map(_read, extra))), prefix / "lib", log))
    kept_names = {path.resolve(): path.name for path in extra}
    copies = {
        path: _copy(path, prefix, folder, kept_names.get(path))
        for path in sorted({*found.values(), *kept_names})
    }
    names = {name: copies[path].name for name, path in found.items()}
    for file in own:
        here = _installed(file.path.parent.relative_to(tree), site_packages)
        way = os.path.relpath(Path(site_packages, folder.name), here)
        inner = [entry for entry in file.search_path if re.match(r"\$\{?ORIGIN", entry)]
        _repoint(file, names, inner, f"$ORIGIN/{way}", log)
    for copy in filter(None, map(_read, copies.values())):
        if copy.soname != copy.path.name:
            patchelf(copy.path, log, "--set-soname", copy.path.name)
        _repoint(copy, names, ["$ORIGIN"] if extra else [], "$ORIGIN", log)


def isolate(copy: Path) -> None:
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


def platforms(tree: Path) -> list[str]:
    """The tags of the oldest policy that a repaired tree keeps to, from manylinux_2_17 on."""
    files = linked_files(tree)
    for candidate in (each for each in policy.known("manylinux") if each >= _BASELINE):
        if not any(
            f.breaches(candidate, list(filter(candidate.promises, f.needed))) for f in files
        ):
            older_name = ["manylinux2014"] if candidate == _BASELINE else []
            return [f"{name}_{ARCHITECTURE}" for name in (*older_name, candidate)]
    return [f"linux_{ARCHITECTURE}"]


def _read(path: Path) -> Linked | None:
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


def _needs(
    own: Sequence[Linked], extra: Sequence[Linked], libraries: Path, log: Path
) -> Iterator[tuple[str, Path]]:
    """Each name under which a library to bundle is needed, with its real file."""
    settled = {name for file in own for name in (file.soname, file.path.name)}
    queue = [*own, *extra]
    for user in queue:
        for name in user.needed:
            if name in settled or _PYTHON.fullmatch(name) or runtimes.is_left_out(name):
                continue
            if _BEST_SHARED.fullmatch(name) and not user.breaches(_BASELINE, [name]):
                continue
            if library := _read_from(libraries, name):
                settled.add(name)
                queue.append(library)
                yield name, library.path
            elif not _BASELINE.promises(name):
                raise BuildFailed(
                    f"{user.path.name} needs {name}, which none of the cell's packages holds. "
                    f"Name its conda-forge package under `host`.\n  Log: {log}"
                )


def _read_from(libraries: Path, name: str) -> Linked | None:
    """The library in a folder that answers to a needed name, if there is one.

    A library without a soname is needed by the path that it was linked from.
    """
    path = libraries / os.path.basename(name)
    return _read(path.resolve()) if path.is_file() else None


def _copy(library: Path, prefix: Path, folder: Path, name: str | None) -> Path:
    """Copy a library into `folder`. Without a `name`, the copy's name holds its digest."""
    data = machine_paths.without_prefix(library.read_bytes(), prefix)
    if not name:
        linked = _read(library)
        assert linked
        stem, _, suffix = os.path.basename(linked.soname).partition(".so")
        name = f"{stem}-{hashlib.sha256(data).hexdigest()[:8]}.so{suffix}"
    folder.mkdir(exist_ok=True)
    (folder / name).write_bytes(data)
    (folder / name).chmod(0o755)
    isolate(folder / name)
    return folder / name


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
        patchelf(file.path, log, "--force-rpath", "--set-rpath", ":".join(search_path) or "/")
        if not search_path:
            patchelf(file.path, log, "--remove-rpath")
    if renamed:
        pairs = (word for name in renamed for word in ("--replace-needed", name, names[name]))
        patchelf(file.path, log, *pairs)
    for name in filter(_PYTHON.fullmatch, file.needed):
        patchelf(file.path, log, "--remove-needed", name)


def patchelf(file: Path, log: Path, *options: str) -> None:
    """Change a file in place, with the patchelf that is installed beside wheelgap."""
    what = f"Patching {file.name}"
    process.run(["patchelf", *options, file], what=what, env=process.tool_environment(), log=log)
