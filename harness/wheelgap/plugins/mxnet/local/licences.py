"""The licences of this machine's libraries, as far as conda or dpkg knows them."""

import contextlib
import functools
import json
from pathlib import Path

_DPKG = Path("/var/lib/dpkg/info")
_DEBIAN_TEXTS = Path("/usr/share/doc")


def of(library: Path) -> tuple[str, list[Path]]:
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
