"""A wheel's description for its fingerprint, and the flaws in its name, metadata and RECORD."""

import contextlib
import email.parser
import hashlib
import re
from collections import Counter
from collections.abc import Iterator, Mapping

from packaging.markers import UndefinedComparison
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.tags import Tag
from packaging.utils import (
    InvalidWheelFilename,
    canonicalize_name,
    canonicalize_version,
    parse_wheel_filename,
)

from wheelgap.errors import BadInput
from wheelgap.introspect.model import Wheel
from wheelgap.wheelfile.archive import Archive
from wheelgap.wheelfile.dist_info import (
    MOST_METADATA_BYTES,
    DistInfo,
    module_name,
    parse_requirement,
)

_OTHER_SYSTEMS = {"macosx": "macOS", "win": "Windows", "ios": "iOS", "android": "Android"}
_OTHER_SYSTEMS |= {"pyodide": "WebAssembly", "pyemscripten": "WebAssembly"}
# The wheel format asks for SHA-256 or better.
_STRONG_HASHES = {name for name in hashlib.algorithms_guaranteed if not name.startswith("shake")}
_STRONG_HASHES -= {"md5", "sha1", "sha224", "sha3_224"}
_SCRIPT_GROUPS = ("console_scripts", "gui_scripts")
_CALLABLE = re.compile(r"\w+(\.\w+)*:\w+(\.\w+)*\s*(\[[^\]]*\])?")
_RESERVED_SCRIPT = re.compile(r"python(3(\.\d+)?)?|pythonw|pypy3?|\.\.?")
_FILE_AS_FOLDER = re.compile(r"[^/]+\.(data|dist-info)")
_UNKNOWN_SCHEME = re.compile(r"[^/]+\.data/(?!(purelib|platlib|scripts|headers|data)/)[^/]+")
_ABSOLUTE_URL = re.compile(r"[\w+.-]+:|[/$]")
_FOLDER_IN_SCRIPTS = re.compile(r"[^/]+\.data/scripts/[^/]+(?=/)")


class Metadata:
    """What a wheel says of itself. Raises `BadInput` for what is not a wheel for Linux."""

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
        """A phrase for each flaw, given the digest of each member that has an `algorithm`."""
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
        self._problems += [*self._name_problems(named), *refusals(info)]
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


def refusals(info: DistInfo) -> Iterator[str]:
    """A phrase for each flaw in a .dist-info folder that makes pip or uv refuse the wheel."""
    for name in filter(info.has, ("METADATA", "WHEEL", "entry_points.txt")):
        yield from _encoding(info, name)
    if info.has("WHEEL"):
        yield from _wheel_version(info.text("WHEEL", MOST_METADATA_BYTES))
    if info.has("METADATA"):
        fields = {"Name": info.name, "Version": info.version}
        yield from (f"METADATA has no {field}" for field, value in fields.items() if not value)
    try:
        SpecifierSet(info.requires_python)  # pip overlooks one such as >=3.6.*, and uv does not
    except InvalidSpecifier:
        yield f"the Requires-Python '{info.requires_python}' cannot be parsed"
    for line in info.requires_dist:
        yield from (f"the requirement '{line}' {flaw}" for flaw in _requirement(line))
    yield from _entry_points(info.text("entry_points.txt", MOST_METADATA_BYTES))
    for name, row in info.record.rows.items():
        if row.size and not row.size.isdecimal():
            yield f"the size of {name} in RECORD is no number"
    for find, flaw in (
        (_UNKNOWN_SCHEME.match, "is no place that installers know"),
        (_FOLDER_IN_SCRIPTS.match, "is a folder among the scripts"),
        (_FILE_AS_FOLDER.fullmatch, "is a file, where installers expect a folder"),
    ):
        places = {found[0] for found in map(find, info.members) if found}
        yield from (f"{place} {flaw}" for place in sorted(places))


def _requirement(line: str) -> Iterator[str]:
    if not (requirement := parse_requirement(line)):
        yield "cannot be parsed"
        return
    if requirement.url and not _ABSOLUTE_URL.match(requirement.url):
        yield "has a relative path"
    if any(not each.version.lstrip("vV")[:1].isdigit() for each in requirement.specifier):
        yield "names no version"
    try:
        if requirement.marker:
            requirement.marker.evaluate()
    except UndefinedComparison:
        yield "has a marker that cannot be evaluated"
    except (KeyError, ValueError):
        pass  # that depends on the machine's own values, or on the installer


def _encoding(info: DistInfo, name: str) -> Iterator[str]:
    member = info.members[f"{info.folders[0]}/{name}"]
    if member.file_size > MOST_METADATA_BYTES:
        return
    try:
        if b"".join(info.archive.chunks(member)).decode().startswith("\ufeff"):
            yield f"{name} starts with a byte order mark"
    except UnicodeDecodeError:
        yield f"{name} is not UTF-8"


def _wheel_version(text: str) -> Iterator[str]:
    headers = email.parser.HeaderParser().parsestr(text)
    # Unlike pip, uv takes the field's name in this spelling alone.
    version = dict(headers.items()).get("Wheel-Version", "").strip()
    if not version:
        yield "WHEEL has no Wheel-Version"
    elif not re.fullmatch(r"[01](\.\d+)+", version):
        yield f"WHEEL has the Wheel-Version '{version}', where installers read only 1.x"


def _entry_points(text: str) -> Iterator[str]:
    group, groups, seen = None, set(), set()
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if not line or line.startswith("#") or (group is None and line.startswith(";")):
            continue
        if line.startswith("[") and line.endswith("]"):
            if (group := line[1:-1]) in groups:
                yield f"entry_points.txt has [{group}] twice"
            groups.add(group)
            continue
        name, equals, value = map(str.strip, line.partition("="))
        if group is None or not (name and equals):
            yield f"line {number} of entry_points.txt is not NAME = VALUE under a [group]"
        elif group in _SCRIPT_GROUPS and not _CALLABLE.fullmatch(value):
            yield f"the script '{name}' is '{value}' in entry_points.txt, not MODULE:FUNCTION"
        elif group in _SCRIPT_GROUPS and ("/" in name or _RESERVED_SCRIPT.fullmatch(name)):
            yield f"entry_points.txt cannot name a script '{name}'"
        elif (group, name) in seen:
            yield f"entry_points.txt has '{name}' twice in [{group}]"
        seen.add((group, name))
