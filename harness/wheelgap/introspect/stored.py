"""Fingerprints in the cache, under keys that change whenever the answer could."""

import functools
import hashlib
import importlib.util
import json
import os
import platform
import shutil
from pathlib import Path
from typing import TypeVar

from wheelgap import cache, registry

Record = TypeVar("Record")

_KIND = "fingerprints"
_PACKAGE = Path(__file__).parents[1]
_LOADER_PATHS = ("/etc/ld.so.cache", "/etc/ld.so.conf", "/etc/ld.so.conf.d", "/usr/local/lib")
_LIBRARY_FOLDERS = ("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/lib/{}-linux-gnu")


def load(key: str, kind: type[Record]) -> Record | None:
    return cache.recall(_KIND, key, kind)


def save(key: str, record: object) -> None:
    cache.remember(_KIND, key, record)


def digest(hashes: object) -> str:
    """One hash for the files of a target, from a list or a table of theirs."""
    return hashlib.sha256(json.dumps(hashes).encode()).hexdigest()


@functools.cache
def code_version() -> str:
    """Changes with the inspecting code, and with auditwheel, whose policies it reads."""
    code = hashlib.sha256()
    spec = importlib.util.find_spec("auditwheel")
    assert spec and spec.origin
    auditwheel = Path(spec.origin).parent
    plugins = registry.source_files()
    code.update(repr(list(plugins)).encode())
    sources = {*(_PACKAGE / "introspect").rglob("*.py")}.union(*plugins.values())
    for source in sorted([*sources, *auditwheel.glob("*.py"), *auditwheel.glob("policy/*.json")]):
        code.update(source.read_bytes())
    return code.hexdigest()


def host_state(searched: list[str]) -> list[object]:
    """Changes when a library is installed or removed anywhere that ldd or auditwheel look."""
    names = sorted(n for n in os.environ if n == "LD_LIBRARY_PATH" or n.startswith("AUDITWHEEL_"))
    chosen = [part for name in names for part in os.environ[name].split(os.pathsep)]
    standard = [folder.format(platform.machine()) for folder in _LIBRARY_FOLDERS]
    paths = [*_LOADER_PATHS, *standard, *chosen, *searched, shutil.which("ldd") or "ldd"]
    variables = {name: os.environ[name] for name in names}
    return [platform.machine(), variables, [(path, _changed(path)) for path in paths]]


def _changed(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path or ".")
    except (OSError, ValueError):
        return None
    return status.st_ino, status.st_mtime_ns
