"""Bundles the very libraries that the loader gives a build on this machine.

auditwheel cannot do this: it would leave out a libstdc++ that came with the user's compiler.
"""

import os
import re
import shutil
from pathlib import Path

from wheelgap import cache, introspect
from wheelgap.builders.source.bundling import isolate, patchelf
from wheelgap.environments import conda, creating
from wheelgap.errors import BadInput
from wheelgap.introspect import policy, runtimes
from wheelgap.introspect.binaries import elf
from wheelgap.plugins.mxnet.frontend import LIBRARY

_FOLDER = "mxnet.libs"
_BASELINE = policy.Policy("manylinux", (2, 17))
_GLIBC = re.compile(r"lib(c|m|mvec|dl|rt|pthread|util|resolv|nsl|anl)\.so\.[0-6]|ld-linux.*")
_SYSTEM_FOLDER = re.compile(r"(/usr)?/lib(64)?(/[\w-]+-linux-gnu)?")


def needed(library: Path) -> dict[str, Path]:
    """Each library to bundle, by the name under which it is needed."""
    loaded = _loaded(library)
    found: dict[str, Path] = {}
    queue = [library]
    for user in queue:
        for name in _needs(user):
            short = os.path.basename(name)
            if name in found or runtimes.is_left_out(short) or _GLIBC.fullmatch(short):
                continue
            path = loaded.get(short) or _alias(short, loaded) or _supplied(short, user)
            if not (_BASELINE.promises(name) and _SYSTEM_FOLDER.fullmatch(str(path.parent))):
                found[name] = path
                queue.append(path)
    return found


def graft(tree: Path, libraries: dict[str, Path], log: Path) -> None:
    """Copy them in under names of their own, which no other package's copy can stand in for."""
    names = {name: _unique(path) for name, path in libraries.items()}
    _repoint(tree / LIBRARY, names, f"$ORIGIN/../{_FOLDER}", log)
    for unique, path in {names[name]: path for name, path in libraries.items()}.items():
        (tree / _FOLDER).mkdir(exist_ok=True)
        copy = Path(shutil.copyfile(path, tree / _FOLDER / unique))
        isolate(copy)
        patchelf(copy, log, "--set-soname", unique)
        _repoint(copy, names, "$ORIGIN", log)


def _loaded(library: Path) -> dict[str, Path]:
    listings = introspect.fingerprint(library).ldd or ()
    loaded = {}
    for listing in (each for each in listings if each.file == library.name):
        if listing.problem:
            raise BadInput(f"{library} cannot be loaded on this machine: {listing.problem}.")
        # A listing gives what lies beside the library by its relative path.
        folder = library.absolute().parent.resolve()
        loaded = {one.name: folder / one.path for one in listing.libraries if one.path}
    return loaded


def _alias(name: str, loaded: dict[str, Path]) -> Path | None:
    """ldd lists a file once, though it may be needed under several names, as conda's BLAS is."""
    real = {path.resolve(): path for path in loaded.values()}
    links = (path.with_name(name).resolve() for path in loaded.values())
    by_soname = (path for path in loaded.values() if _soname(path) == name)
    return next((real[link] for link in links if link in real), None) or next(by_soname, None)


def _needs(library: Path) -> tuple[str, ...]:
    with elf.open_elf(library) as opened:
        return opened.dynamic_strings(elf.DT_NEEDED)


def _soname(library: Path) -> str:
    with elf.open_elf(library) as opened:
        return os.path.basename(next(iter(opened.dynamic_strings(elf.DT_SONAME)), library))


def _supplied(name: str, user: Path) -> Path:
    """GCC's run times, which every wheel's environment supplies where the machine has none."""
    if name in creating.SUPPLIED:
        return conda.for_bundling("gcc-runtime", ["libgcc", "libgomp"]) / "lib" / name
    if _BASELINE.promises(name):
        return Path("/lib", name)
    raise BadInput(
        f"{user} needs {name}, which the loader cannot find. Put its folder on LD_LIBRARY_PATH, "
        "as when you run this build."
    )


def _unique(path: Path) -> str:
    stem, _, suffix = _soname(path).partition(".so")
    return f"{stem}-{cache.sha256(path)[:8]}.so{suffix}"


def _repoint(file: Path, names: dict[str, str], search_path: str, log: Path) -> None:
    pairs = [("--replace-needed", name, names[name]) for name in _needs(file) if name in names]
    # One change a call, since patchelf has damaged files when given several.
    patchelf(file, log, "--remove-rpath")
    if pairs:
        patchelf(file, log, "--force-rpath", "--set-rpath", search_path)
        patchelf(file, log, *(word for pair in pairs for word in pair))
