"""What differs between two targets, and between two whole environments."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from packaging.utils import canonicalize_name

from wheelgap import introspect, targets
from wheelgap.introspect.model import Change
from wheelgap.targets import installation, same_python
from wheelgap.wheelfile.dist_info import parse_record

# These differ between two installations of one wheel: scripts name their interpreter.
_MADE_BY_INSTALLER = re.compile(r"\.\./.*|.*\.pyc|[^/]+\.dist-info/.*")
_DIGITS = 12


@dataclass(frozen=True)
class Compared:
    """`is_whole` says that every installed package was compared, by its version and its files."""

    a: str
    b: str
    changes: tuple[Change, ...]
    same_bytes: bool
    is_whole: bool = False


@dataclass(frozen=True)
class _Package:
    version: str
    build: str | None  # conda's name for it, or a hash of the files' hashes


def compare(a: str, b: str, matrix_file: Path | None, project: str | None) -> Compared:
    """What differs inside two targets. Raises `BadInput` if one names nothing.

    Two installations are compared whole unless a `project` is named. The default project is looked
    into as well, if both have it.
    """
    if project or not all(each.startswith(installation.PREFIX) for each in (a, b)):
        return _inside(a, b, matrix_file, project)
    pythons = [installation.interpreter(each) for each in (a, b)]
    whole = tuple(_between(*map(_packages, pythons)))
    if not all(installation.has_default(each, matrix_file) for each in pythons):
        return Compared(a, b, whole, same_bytes=not whole, is_whole=True)
    inner = _inside(a, b, matrix_file, None)
    known = {(each.component, each.field) for each in inner.changes}
    changes = *inner.changes, *(each for each in whole if (each.component, each.field) not in known)
    ordered = tuple(sorted(changes, key=lambda each: not each.bears_on_speed))
    return Compared(a, b, ordered, inner.same_bytes and not whole, is_whole=True)


def _inside(a: str, b: str, matrix_file: Path | None, project: str | None) -> Compared:
    one, other = same_python.resolve_pair(a, b, matrix_file, project)
    old, new = (targets.fingerprint(each, quick=True) for each in (one, other))
    changes = introspect.diff(old, new, (one.path, other.path))
    # One library can load different others in two installations.
    same_bytes = old.sha256 == new.sha256 and one.installed == other.installed
    return Compared(one.label, other.label, changes, same_bytes)


def _between(a: dict[str, _Package], b: dict[str, _Package]) -> Iterator[Change]:
    for name in sorted(a | b, key=lambda name: (name != "python", name)):
        old, new = a.get(name), b.get(name)
        if not old or not new:
            yield Change(name, "present", bool(old), bool(new), True)
        elif old.version != new.version:
            yield Change(name, "version", old.version, new.version, True)
        elif old.build != new.build and old.build and new.build:
            yield Change(name, "build", old.build, new.build, True)


def _packages(python: Path) -> dict[str, _Package]:
    """The interpreter, the distributions that it would import, and conda's other packages."""
    about = installation.about(python)
    found = {}
    for record in Path(about.prefix).glob("conda-meta/*-*-*.json"):
        name, version, build = record.stem.rsplit("-", 2)
        found[str(canonicalize_name(name))] = _Package(version, build)
    found["python"] = found.get("python") or _Package(about.version, about.build)
    # The first on the path hides the others.
    for each in reversed(list(metadata.distributions(path=about.path))):
        for stated in each.metadata.get_all("Name", [])[:1]:
            name = canonicalize_name(stated)
            is_condas = name in found and (each.read_text("INSTALLER") or "").strip() == "conda"
            found[name] = found[name] if is_condas else _Package(each.version, _files(each))
    return found


def _files(distribution: metadata.Distribution) -> str | None:
    rows = parse_record(distribution.read_text("RECORD") or "").rows
    own = sorted((f, row.digest) for f, row in rows.items() if not _MADE_BY_INSTALLER.fullmatch(f))
    return hashlib.sha256(ascii(own).encode()).hexdigest()[:_DIGITS] if own else None
