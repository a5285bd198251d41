"""The libraries that this machine's loader gives a build of the user's, and their licences."""

import contextlib
import functools
import json
import os
import re
from pathlib import Path

from packaging import tags

from wheelgap import introspect
from wheelgap.builders import bundling
from wheelgap.environments import conda, creating
from wheelgap.errors import BadInput
from wheelgap.introspect import runtimes

_GLIBC = re.compile(r"lib(c|m|mvec|dl|rt|pthread|util|resolv|nsl|anl)\.so\.[0-6]|ld-linux.*")
_SYSTEM_FOLDER = re.compile(r"(/usr)?/lib(64)?(/[\w-]+-linux-gnu)?")
_DPKG = Path("/var/lib/dpkg/info")
_DEBIAN_TEXTS = Path("/usr/share/doc")


def loaded_libraries(library: Path) -> dict[str, Path]:
    """What a wheel of a library must bundle, by the name under which each is needed.

    Those are the very files that it loads here, less the system's copies of what manylinux
    promises. Raises `BadInput` if the loader cannot find one.
    """
    loaded = _loaded(library)
    found: dict[str, Path] = {}
    queue = [library]
    for user in queue:
        for name in _linked(user).needed:
            short = os.path.basename(name)
            if name in found or runtimes.is_left_out(short) or _GLIBC.fullmatch(short):
                continue
            path = loaded.get(short) or _alias(short, loaded) or _supplied(short, user)
            if not (
                bundling.BASELINE.promises(name) and _SYSTEM_FOLDER.fullmatch(str(path.parent))
            ):
                found[name] = path
                queue.append(path)
    return found


def licences(library: Path) -> tuple[str, list[Path]]:
    """The package that installed a library, and its licence files; none if they are unknown."""
    with contextlib.suppress(OSError, ValueError, KeyError):
        real = library.resolve()
        if found := _conda_files(real.parents[1]).get(real):
            name, texts = found
            return name, sorted(path for path in texts.rglob("*") if path.is_file())
        # dpkg may know /usr/lib by its other name, /lib.
        for path in (str(real), str(real).removeprefix("/usr")):
            if (name := _debian_files().get(path, "")) and _debian_text(name).is_file():
                return name, [_debian_text(name)]
    return library.name, []


def platform(tree: Path) -> str:
    """The oldest manylinux that the symbols allow, if an installer would accept it here."""
    inside = introspect.fingerprint(tree, quick=True)
    machine = inside.binaries[0].architecture
    oldest = f"{inside.platform.oldest_possible}_{machine}"
    return oldest if oldest in tags.platform_tags() else f"linux_{machine}"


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


def _soname(library: Path) -> str | None:
    return os.path.basename(found.soname) if (found := bundling.read(library)) else None


def _supplied(name: str, user: Path) -> Path:
    """GCC's run times, which every wheel's environment supplies where the machine has none."""
    if name in creating.SUPPLIED:
        return conda.for_bundling("gcc-runtime", ["libgcc", "libgomp"]) / "lib" / name
    if bundling.BASELINE.promises(name):
        return Path("/lib", name)
    raise BadInput(
        f"{user} needs {name}, which the loader cannot find. Put its folder on LD_LIBRARY_PATH, "
        "as when you run this build."
    )


def _linked(library: Path) -> bundling.Linked:
    if found := bundling.read(library):
        return found
    raise BadInput(f"{library} is not a library that this machine can load. Build it again.")


def _debian_text(package: str) -> Path:
    return _DEBIAN_TEXTS / package / "copyright"


@functools.cache
def _conda_files(prefix: Path) -> dict[Path, tuple[str, Path]]:
    owners: dict[Path, tuple[str, Path]] = {}
    for record in (json.loads(path.read_bytes()) for path in prefix.glob("conda-meta/*.json")):
        texts = Path(record["link"]["source"], "info/licenses")
        owners |= {prefix / file: (record["name"], texts) for file in record["files"]}
    return owners


@functools.cache
def _debian_files() -> dict[str, str]:
    return {
        line: listing.stem.partition(":")[0]
        for listing in _DPKG.glob("*.list")
        for line in listing.read_text(errors="replace").splitlines()
        if ".so" in line
    }
