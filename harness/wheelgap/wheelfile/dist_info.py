"""The one reader of a wheel's .dist-info folder: METADATA, WHEEL and RECORD, within limits."""

import base64
import contextlib
import csv
import email.message
import email.parser
import functools
import io
import math
import re
from dataclasses import dataclass
from typing import NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.tags import Tag, parse_tag

from wheelgap.errors import BadInput
from wheelgap.wheelfile.archive import Archive

RECORD_OF_INPUTS = "wheelgap.json"  # in the folder of each wheel that wheelgap built
MOST_METADATA_BYTES = 16 << 20
MOST_HEADER_BYTES = 2 << 20  # of METADATA before its description, and of WHEEL
MOST_REQUIREMENT_BYTES = 512 << 10
MOST_TAGS = 1000
# RECORD may outgrow a row for each member by this much.
SPARE_RECORD_BYTES, SPARE_RECORD_ROWS = 16 << 20, 100_000

_ROW_BYTES = 128  # a row without its file's name
_END_OF_HEADERS = re.compile(r"\n\r?\n")
_INSTALLED_AT_TOP = re.compile(r"^[^/]+\.data/(?:pure|plat)lib/")
_MODULE = re.compile(r"([\w/]+?)(?:/__init__)?(?:\.pyc?|(?:\.[\w-]+)?\.so)")


class Row(NamedTuple):
    """What RECORD says of one file."""

    algorithm: str
    digest: str
    size: str

    def matches(self, digest: bytes) -> bool:
        """Whether the row states this hash."""
        return base64.urlsafe_b64encode(digest).decode().rstrip("=") == self.digest


@dataclass(frozen=True)
class Record:
    """RECORD's rows by file name, and a phrase for each flaw in its form."""

    rows: dict[str, Row]
    problems: tuple[str, ...]


class DistInfo:
    """What a wheel says of itself. A field that it lacks is empty.

    Raises `BadInput` for a file that is damaged or past one of this module's limits.
    """

    def __init__(self, archive: Archive) -> None:
        self.archive = archive
        self.members = {member.filename: member for member in archive.members}
        tops = {name.partition("/")[0] for name in self.members if "/" in name}
        self.folders = sorted(top for top in tops if top.endswith(".dist-info"))
        headers = self._headers("METADATA", MOST_METADATA_BYTES)
        self.name: str = headers.get("Name", "").strip()
        self.version: str = headers.get("Version", "").strip()
        self.requires_python: str = headers.get("Requires-Python", "").strip()
        self.extras = tuple(each.strip() for each in headers.get_all("Provides-Extra", []))
        self.requires_dist = tuple(
            " ".join(r.split()) for r in headers.get_all("Requires-Dist", [])
        )
        if sum(map(len, (*self.requires_dist, self.requires_python))) > MOST_REQUIREMENT_BYTES:
            raise self._refused(f"its requirements are over {MOST_REQUIREMENT_BYTES >> 10} KiB")
        self.tags = self._tags()
        self._require_size("RECORD", self._most_record_bytes())

    def has(self, name: str) -> bool:
        """Whether the folder holds a file, such as "RECORD"."""
        return bool(self.folders) and f"{self.folders[0]}/{name}" in self.members

    def text(self, name: str, most_bytes: int) -> str:
        """A file of the folder, such as "METADATA"; empty if there is none."""
        if not self.has(name):
            return ""
        self._require_size(name, most_bytes)
        chunks = self.archive.chunks(self.members[f"{self.folders[0]}/{name}"])
        return b"".join(chunks).decode("utf-8-sig", errors="replace")

    @functools.cached_property
    def record(self) -> Record:
        text = self.text("RECORD", self._most_record_bytes())
        most = len(self.members) + SPARE_RECORD_ROWS
        if max(text.count("\n"), text.count("\r")) > most:
            raise self._refused(f"its RECORD has over {most:,} lines")
        return parse_record(text) if self.has("RECORD") else Record({}, ())

    def _headers(self, name: str, most_bytes: int) -> email.message.Message:
        text = _END_OF_HEADERS.split(self.text(name, most_bytes), maxsplit=1)[0]
        if len(text) > MOST_HEADER_BYTES:
            raise self._refused(f"the fields of its {name} are over {MOST_HEADER_BYTES >> 20} MiB")
        return email.parser.HeaderParser().parsestr(text)

    def _tags(self) -> frozenset[Tag]:
        lines = self._headers("WHEEL", MOST_HEADER_BYTES).get_all("Tag", [])
        # A line such as py2.py3-none-any stands for the product of its parts.
        counts = (math.prod(p.count(".") + 1 for p in line.split("-", 2)) for line in lines)
        if sum(counts) > MOST_TAGS:
            raise self._refused(f"its WHEEL has over {MOST_TAGS:,} tags")
        tags: set[Tag] = set()
        for line in lines:
            with contextlib.suppress(ValueError):
                tags |= parse_tag(line.strip())
        return frozenset(tags)

    def _most_record_bytes(self) -> int:
        return SPARE_RECORD_BYTES + sum(len(name.encode()) + _ROW_BYTES for name in self.members)

    def _require_size(self, name: str, most_bytes: int) -> None:
        if self.has(name) and self.members[f"{self.folders[0]}/{name}"].file_size > most_bytes:
            raise self._refused(f"its {name} is over {most_bytes >> 20} MiB")

    def _refused(self, reason: str) -> BadInput:
        return BadInput(f"{self.archive.path} is refused: {reason}. Shorten it, and pack it again.")


def parse_record(text: str) -> Record:
    """The RECORD of a wheel, or of an installed distribution."""
    rows, problems = {}, []
    try:
        for number, cells in enumerate(csv.reader(io.StringIO(text, newline="")), 1):
            if len(cells) == 3:
                algorithm, _, digest = cells[1].partition("=")
                rows[cells[0]] = Row(algorithm, digest.rstrip("="), cells[2].strip())
            elif cells:
                problems.append(f"line {number} of RECORD does not have three fields")
    except csv.Error as error:
        problems.append(f"RECORD cannot be read: {error}")
    if not text.strip():
        problems.append("RECORD is empty")
    return Record(rows, tuple(problems))


def parse_requirement(line: str) -> Requirement | None:
    """A Requires-Dist line, or None if installers could not parse it."""
    try:
        return Requirement(line)
    except (InvalidRequirement, RecursionError):
        return None


def installed_path(member: str) -> str:
    """Where an installer puts a module or library of a wheel, below site-packages."""
    return _INSTALLED_AT_TOP.sub("", member)


def module_name(member: str) -> str | None:
    """The name under which a member of a wheel is imported, if it is a module.

    >>> module_name("PIL/_imaging.cpython-311-x86_64-linux-gnu.so")
    'PIL._imaging'
    """
    found = _MODULE.fullmatch(installed_path(member))
    return found[1].replace("/", ".") if found else None
