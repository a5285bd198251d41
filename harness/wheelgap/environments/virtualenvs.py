"""A cached virtual environment that holds one wheel and a table of dependencies."""

import base64
import hashlib
import re
import shutil
import zipfile
from collections.abc import Sequence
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
        what, log = f"Installing {label} for Python {table.python}", cache.new_log(name)
        python = prefix / "bin/python"
        with progress.step(what), cache.scratch() as folder:
            installer.uv("venv", "--allow-existing", "--python", base, prefix, what=what, log=log)
            _install_dependencies(python, table.pins, what, log)
            # Last, so that a dependency with a file of the same name cannot overwrite the wheel's.
            (link := folder / needs.file_name).symlink_to(_acceptable(wheel).absolute())
            installer.uv(
                "pip", "install", "--python", python, "--no-deps", link, what=what, log=log
            )

    return cache.entry("environments", name, fill)


def _install_dependencies(python: Path, pins: Sequence[Pin], what: str, log: Path) -> None:
    """Install exactly these files. uv is given their paths, so it chooses nothing itself."""
    if pins:
        sources = [f"{pin.name} @ {_url(pin)}" for pin in pins]
        installer.install(python, "--no-deps", *sources, what=what, log=log)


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
