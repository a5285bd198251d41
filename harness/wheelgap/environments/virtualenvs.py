"""A cached virtual environment that holds one wheel and a table of dependencies."""

import base64
import hashlib
import os
import re
import shutil
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from wheelgap import cache
from wheelgap.environments import installer
from wheelgap.index import download_cache, listed_metadata, pythons
from wheelgap.index.requirements import Needs
from wheelgap.index.resolution import Pin, Table
from wheelgap.system import progress

_REQUIRES_PYTHON = re.compile(rb"(?mi)^Requires-Python:.*\n")


def install(wheel: Path, needs: Needs, base: Path, table: Table) -> Path:
    """The environment's prefix. It is made again when the wheel or any dependency changes.

    `base` is the interpreter to make it from. Raises `ToolFailed`.
    """
    label = "-".join(needs.file_name.split("-")[:2])
    inputs = cache.sha256(wheel), needs.file_name, table, base
    name = cache.key(f"{label}-py{table.python}", *inputs)

    def fill(prefix: Path) -> None:
        what = f"Installing {label} for Python {table.python}"
        with progress.step(what):
            create(prefix, wheel, needs, base, table, what=what, log=cache.new_log(name))

    return cache.entry("environments", name, fill)


def create(
    prefix: Path, wheel: Path, needs: Needs, base: Path, table: Table, *, what: str, log: Path
) -> None:
    """As `install`, but at a prefix of the caller's. `what` names the step in messages."""
    installer.uv("venv", "--allow-existing", "--python", base, prefix, what=what, log=log)
    add(prefix, table.pins, what=what, log=log)
    # Last, so that a dependency with a file of the same name cannot overwrite the wheel's.
    with cache.scratch() as folder:
        (link := folder / needs.file_name).symlink_to(_acceptable(wheel).absolute())
        python = prefix / "bin/python"
        installer.uv("pip", "install", "--python", python, "--no-deps", link, what=what, log=log)


def add(prefix: Path, pins: Sequence[Pin], *, what: str, log: Path) -> None:
    """Install exactly these files, in place of any other release. uv chooses nothing itself."""
    if pins:
        sources = [f"{pin.name} @ {_url(pin)}" for pin in pins]
        installer.install(prefix / "bin/python", "--no-deps", *sources, what=what, log=log)


def module_origins(
    needs: Needs, prefix: Path, imported: Mapping[str, str]
) -> dict[str, Path | None]:
    """Each imported module that the wheel holds: None if it is the wheel's, or else its file.

    `imported` gives modules' files by name, and `prefix` is where the wheel is installed.
    """
    (site,) = prefix.resolve().glob("lib/*/site-packages")
    own = {f"{site}/{file}" for file in needs.modules}
    # A namespace has no file, so a module that has one under its name hides all that is in it.
    names = {part for name in needs.modules.values() for part in (name, name.partition(".")[0])}
    folders: dict[str, str] = {}
    found: dict[str, Path | None] = {}
    for name in sorted(names & imported.keys()):
        folder, file = os.path.split(imported[name])
        if folder not in folders:
            folders[folder] = os.path.realpath(folder)
        path = Path(folders[folder], file)
        if str(path) in own:
            found[name] = None
        elif not _is_shared_namespace(needs, name, path, site):
            found[name] = path
    return found


def _is_shared_namespace(needs: Needs, name: str, path: Path, site: Path) -> bool:
    """Whether a dependency has put an __init__.py into a folder that the wheel leaves without."""
    return path == site / name / "__init__.py" and name not in needs.modules.values()


def _url(pin: Pin) -> str:
    if isinstance(pin.source, str):
        return pin.source
    path = download_cache.fetch(pin.source)
    return (_acceptable(path) if pin.source.tags else path).as_uri()


def _acceptable(wheel: Path) -> Path:
    """The wheel, or a copy without its malformed Requires-Python: pip ignores that, uv refuses."""
    if pythons.parse_requires(listed_metadata.of_wheel(wheel).requires_python) is not None:
        return wheel
    name = cache.key(f"mended-{wheel.name}", cache.sha256(wheel))
    return cache.entry("downloads", name, lambda to: _mend(wheel, to / wheel.name)) / wheel.name


def _mend(wheel: Path, copy: Path) -> None:
    with zipfile.ZipFile(wheel) as source, zipfile.ZipFile(copy, "w") as target:
        name = next(filter(re.compile(r"[^/]+\.dist-info/METADATA").fullmatch, source.namelist()))
        metadata = _REQUIRES_PYTHON.sub(b"", source.read(name), count=1)
        digest = base64.urlsafe_b64encode(hashlib.sha256(metadata).digest()).decode().rstrip("=")
        row = f"{name},sha256={digest},{len(metadata)}".encode()
        for member in source.infolist():
            stored = zipfile.ZipInfo(member.filename, member.date_time)
            stored.external_attr, stored.file_size = member.external_attr, member.file_size
            with source.open(member) as old, target.open(stored, "w") as new:
                if member.filename == name:
                    new.write(metadata)
                elif member.filename == name.replace("/METADATA", "/RECORD"):
                    new.write(
                        re.sub(rb"(?m)^%s,[^\r\n]*" % re.escape(name.encode()), row, old.read())
                    )
                else:
                    shutil.copyfileobj(old, new)
