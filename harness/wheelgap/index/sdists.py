"""Source distributions, from the indexes and find-links that pip is set to use."""

import contextlib
from pathlib import Path

from packaging.version import InvalidVersion, Version

from wheelgap.errors import BadInput, WheelgapError, did_you_mean
from wheelgap.index import download_cache, listings
from wheelgap.index.listings import File


class NoSdist(BadInput):
    """The release is published, but only as wheels."""


def versions(project: str) -> list[str]:
    """The releases that have a source distribution, newest first. Yanked ones are left out."""
    listing = listings.listing(project)
    found = {each.version for each in listing.files if not each.tags and not each.yanked}
    if not found:
        listing.require_complete(f"list the source distributions of {project}")
    return [str(each) for each in sorted(found, reverse=True) if not each.local]


def check(project: str, version: str) -> File:
    """The index's entry for a release's source distribution. Nothing is downloaded.

    Raises `NoSdist` if it has none, `BadInput` if there is no such release, and
    `EnvironmentLacks` if the index cannot be asked.
    """
    listing = listings.listing(project)
    release = []
    with contextlib.suppress(InvalidVersion):
        wanted = Version(version)
        release = [each for each in listing.files if each.version == wanted]
    # Of two that are alike, pip takes the later.
    if archives := [each for each in release if not each.tags]:
        return min(
            archives[::-1], key=lambda each: (each.yanked, not each.name.endswith(".tar.gz"))
        )
    listing.require_complete(f"find the source distribution of {project} {version}")
    if release:
        raise NoSdist(f"{project} {version} has no sdist on the package index.")
    if not (known := sorted({each.version for each in listing.files})):
        raise BadInput(f"The package index has no project '{project}'.")
    raise BadInput(
        f"The package index has no {project} {version}. {did_you_mean(version, map(str, known))}"
    )


def fetch(project: str, version: str) -> Path:
    """What the index now offers, downloaded unless it is cached. Raises as `check` does."""
    return download_cache.fetch(check(project, version))


def cached(project: str, version: str) -> Path | None:
    """What `fetch` would return, if that takes no download."""
    with contextlib.suppress(WheelgapError):
        return download_cache.cached(check(project, version))
    return None
