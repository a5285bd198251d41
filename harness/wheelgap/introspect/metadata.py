"""A wheel's description for its fingerprint, and where its name, RECORD and files disagree."""

import contextlib
import hashlib
import re
from collections import Counter
from collections.abc import Iterator, Mapping

from packaging.tags import Tag
from packaging.utils import (
    InvalidWheelFilename,
    canonicalize_name,
    canonicalize_version,
    parse_wheel_filename,
)

from wheelgap.errors import BadInput
from wheelgap.introspect import refusals
from wheelgap.introspect.model import Wheel
from wheelgap.wheelfile.archive import Archive
from wheelgap.wheelfile.dist_info import DistInfo, module_name

_OTHER_SYSTEMS = {"macosx": "macOS", "win": "Windows", "ios": "iOS", "android": "Android"}
_OTHER_SYSTEMS |= {"pyodide": "WebAssembly", "pyemscripten": "WebAssembly"}
# The wheel format asks for SHA-256 or better.
_STRONG_HASHES = {name for name in hashlib.algorithms_guaranteed if not name.startswith("shake")}
_STRONG_HASHES -= {"md5", "sha1", "sha224", "sha3_224"}


class Metadata:
    """Reading it refuses what is not a wheel for Linux."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._info = DistInfo(archive)
        self._members, self._folders = self._info.members, self._info.folders
        self._problems: list[str] = []
        self.wheel = self._describe()
        self.record = self._info.record.rows
        self._problems += self._info.record.problems

    def algorithm(self, member: str) -> str | None:
        """The hash with which to check a member, if RECORD has a usable one."""
        row = self.record.get(member)
        return row.algorithm if row and row.algorithm in _STRONG_HASHES else None

    def problems(self, digests: Mapping[str, bytes]) -> tuple[str, ...]:
        counts = Counter(member.filename for member in self._archive.members)
        repeated = [f"{name} is in the wheel {n} times" for name, n in counts.items() if n > 1]
        return (*self._problems, *repeated, *(self._mismatches(digests) if self.record else ()))

    def _describe(self) -> Wheel:
        path = self._archive.path
        named = None
        tags: frozenset[Tag] = frozenset()
        with contextlib.suppress(InvalidWheelFilename, ValueError):
            project, version, _, tags = parse_wheel_filename(path.name)
            named = project, str(version)
        if not named and not self._folders:
            raise BadInput(f"{path} is a zip file, but not a wheel: it has no .dist-info folder.")
        if len(self._folders) != 1:
            self._problems.append(f"the wheel has {len(self._folders)} .dist-info folders, not one")
        info = self._info
        missing = [name for name in ("METADATA", "WHEEL", "RECORD") if not info.has(name)]
        self._problems += [
            f"{top}/{name} is missing" for top in self._folders[:1] for name in missing
        ]
        _require_linux(path.name, {tag.platform for tag in tags or info.tags})
        self._problems += [*self._name_problems(named), *refusals.in_dist_info(info)]
        name, version_text = named or (path.stem, "unknown")
        modules = filter(None, map(module_name, self._members))
        return Wheel(
            path.name,
            name=info.name or name,
            version=info.version or version_text,
            tags=tuple(sorted(map(str, tags or info.tags))),
            declared_tags=tuple(sorted(map(str, info.tags))),
            requirements=info.requires_dist,
            requires_python=info.requires_python or None,
            modules=tuple(sorted({module.partition(".")[0] for module in modules})),
            members=len(self._members),
        )

    def _name_problems(self, named: tuple[str, str] | None) -> Iterator[str]:
        """Where the file name is no wheel's, or disagrees with the content."""
        stated = self._info.name, self._info.version
        if not named:
            yield "its file name is not NAME-VERSION-PYTHON-ABI-PLATFORM.whl"
        elif all(stated) and _identity(*stated) != _identity(*named):
            yield f"its file name says {' '.join(named)}, but METADATA says {' '.join(stated)}"
        elif self._folders and not canonicalize_name(self._folders[0]).startswith(named[0]):
            yield f"its file name says {named[0]}, but it holds {self._folders[0]}"

    def _mismatches(self, digests: Mapping[str, bytes]) -> Iterator[str]:
        exempt = {f"{self._folders[0]}/RECORD{suffix}" for suffix in ("", ".jws", ".p7s")}
        for name, member in self._members.items():
            if name in exempt:
                continue
            if not (row := self.record.get(name)):
                yield f"{name} is not in RECORD"
            elif name not in digests:
                yield f"{name} has no hash of SHA-256 or better in RECORD"
            elif not row.matches(digests[name]):
                yield f"{name} does not match its hash in RECORD"
            elif row.size and row.size != str(member.file_size):
                yield f"{name} does not match its size in RECORD"
        for name in self.record:
            if name not in self._members and name not in exempt and not name.endswith("/"):
                yield f"{name} is in RECORD, but not in the wheel"


def _identity(name: str, version: str) -> tuple[str, str]:
    return canonicalize_name(name), canonicalize_version(version)


def _require_linux(filename: str, platforms: set[str]) -> None:
    if not platforms or any(one == "any" or "linux" in one for one in platforms):
        return
    prefix = re.split(r"[_\d]", min(platforms))[0]
    raise BadInput(
        f"{filename} is a wheel for {_OTHER_SYSTEMS.get(prefix, min(platforms))}, which is out of "
        "scope: wheelgap reads Linux wheels. Give the project's manylinux or musllinux wheel."
    )
