"""What in a wheel's .dist-info folder makes pip or uv refuse to install it."""

import email.parser
import re
from collections.abc import Iterator

from packaging.markers import UndefinedComparison
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from wheelgap.wheelfile.dist_info import MOST_METADATA_BYTES, DistInfo, parse_requirement

_SCRIPT_GROUPS = ("console_scripts", "gui_scripts")
_CALLABLE = re.compile(r"\w+(\.\w+)*:\w+(\.\w+)*\s*(\[[^\]]*\])?")
_RESERVED_SCRIPT = re.compile(r"python(3(\.\d+)?)?|pythonw|pypy3?|\.\.?")
_FILE_AS_FOLDER = re.compile(r"[^/]+\.(data|dist-info)")
_UNKNOWN_SCHEME = re.compile(r"[^/]+\.data/(?!(purelib|platlib|scripts|headers|data)/)[^/]+")
_ABSOLUTE_URL = re.compile(r"[\w+.-]+:|[/$]")
_FOLDER_IN_SCRIPTS = re.compile(r"[^/]+\.data/scripts/[^/]+(?=/)")


def in_dist_info(info: DistInfo) -> Iterator[str]:
    """A phrase for each flaw."""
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
