"""When a release came out: by the index's upload times, or else by the dates inside its wheel."""

from collections.abc import Iterable
from datetime import UTC, date, datetime
from pathlib import Path

from packaging.version import Version

from wheelgap.index import listed_metadata, listings
from wheelgap.index.listings import File
from wheelgap.index.requirements import Needs


def of_wheel(wheel: Path, needs: Needs) -> date | None:
    """The day of the release that a wheel is a build of; None if nothing tells."""
    stated = _uploaded(Version(needs.version), listings.listing(needs.project).files)
    return stated or listed_metadata.of_wheel(wheel).packed


def of_listed(file: File, listed: Iterable[File]) -> date | None:
    """The day of a file's release. `listed` are all the files of its project."""
    stated = _uploaded(file.version, listed)
    return stated or (listed_metadata.of(file).packed if file.tags else None)


def _uploaded(version: Version, listed: Iterable[File]) -> date | None:
    """The release's first upload. Wheels for later Pythons are often added long after it."""
    public = Version(version.public)
    times = (each.uploaded for each in listed if each.version in (version, public))
    first = min(filter(None, times), default=None)
    return datetime.fromtimestamp(first, UTC).date() if first else None
