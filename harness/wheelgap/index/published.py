"""Published wheels, from the indexes and find-links that pip is set to use.

In each function `python` is a release such as "3.11", and without it any Python will do. `like`
are another wheel's tags, and ask for its Python, C library and architecture in place of ours.
"""

import contextlib
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.tags import Tag
from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from wheelgap import cache
from wheelgap.errors import BadInput, ToolFailed, WheelgapError, did_you_mean
from wheelgap.index import download_cache, listed_metadata, listings, wheel_choice
from wheelgap.index.listings import File, Listing
from wheelgap.index.pythons import PYTHONS, oldest_first
from wheelgap.index.wheel_choice import Audience
from wheelgap.system import progress


def versions(project: str, *, python: str | None = None, like: Collection[Tag] = ()) -> list[str]:
    """A project's releases that have a fitting wheel, oldest first; none if the index lacks it.

    Without `python` and `like`, a source distribution is enough. Yanked releases are left out.
    A local build such as 2.5.1+cpu counts as its release, 2.5.1.
    """
    listing = _listing(project)
    standing = [each for each in listing.files if not each.yanked]
    audiences = wheel_choice.audiences(python, like)
    files = wheel_choice.fitting(standing, audiences, sdists=not (python or like))
    found = list(dict.fromkeys(each.public for each in sorted({f.version for f in files})))
    if not found:
        listing.require_complete(f"list the versions of {project}")
    return found


def wheel(requirement: str, *, python: str | None = None, like: Collection[Tag] = ()) -> Path:
    """The wheel that the index now offers for a requirement, downloaded unless it is cached.

    It is the one that `pip install --only-binary :all:` takes, but a wheel that wheelgap built
    counts only if the requirement names its label. Raises `BadInput` if there is none, and
    `EnvironmentLacks` if the index cannot be asked and the cache lacks it.
    """
    return download_cache.fetch(offered(requirement, python=python, like=like))


def cached_wheel(requirement: str, *, python: str | None = None) -> Path | None:
    """What `wheel` would return, if that takes no download."""
    with contextlib.suppress(WheelgapError):
        return download_cache.cached(offered(requirement, python=python))
    return None


def identity(requirement: str, *, python: str | None = None) -> str:
    """The name and digest of what `wheel` would return. It changes whenever the bytes do."""
    file = offered(requirement, python=python)
    return f"{file.name} {download_cache.digest(file)}"


def offered(requirement: str, *, python: str | None = None, like: Collection[Tag] = ()) -> File:
    """The index's entry for what `wheel` would return, with the same errors but no download."""
    wanted = Requirement(requirement)
    if wanted.url:
        raise BadInput(f"Download the wheel of {wanted.name} yourself, and give its path.")
    listing = _listing(wanted.name)
    if found := _newest(wanted, listing, wheel_choice.audiences(python, like)):
        return found
    listing.require_complete(f"find {wanted}")
    raise _unpublished(wanted, listing, python, like)


def common_python(sides: Sequence[str | Path], first: Sequence[str] = ()) -> str | None:
    """A Python for which each side has a wheel, if there is one. Those in `first` are preferred.

    A side is a requirement or a wheel's file. Each requirement keeps the release that it would
    have had alone, so that no side is made older to fit another.
    """
    choices: list[Sequence[File]] = []
    for side in sides:
        if isinstance(side, str):
            release = offered(side).version
            listed = _listing(Requirement(side).name).files
            choices.append([each for each in listed if each.version == release])
        else:
            with contextlib.suppress(InvalidWheelFilename):
                _, version, build, tags = parse_wheel_filename(side.name)
                choices.append([File(side.name, version, tags, build)])
    for python in sorted(PYTHONS, key=lambda each: each not in first):
        if all(wheel_choice.fitting(files, wheel_choice.audiences(python)) for files in choices):
            return python
    return None


def _listing(project: str) -> Listing:
    """The project's files. A folder states no Requires-Python, so its wheels' own is read."""

    def completed(file: File) -> File:
        if file.tags and file.path and file.requires_python is None:
            with contextlib.suppress(ToolFailed, OSError):  # whoever opens it says what is wrong
                said = listed_metadata.of_wheel(file.path)
                return replace(file, requires_python=said.requires_python)
        return file

    listing = listings.listing(project)
    return replace(listing, files=tuple(map(completed, listing.files)))


def _newest(wanted: Requirement, listing: Listing, audiences: Sequence[Audience]) -> File | None:
    files = wheel_choice.fitting(listing.files, audiences)
    names_label = "+" in str(wanted.specifier)
    for file in wheel_choice.ranked(listing.project, files, wanted.specifier, audiences):
        # To pip, `==1.9.1` also means 1.9.1+relink, and it prefers that to the published wheel.
        if names_label or not file.version.local or not listed_metadata.of(file).built_by_wheelgap:
            return file
        progress.note_once(
            f"Passing over {file.name}, which wheelgap built. "
            f"To use it, name {listing.project}=={file.version}.",
            cache.root(),
        )
    return None


def _unpublished(
    wanted: Requirement, listing: Listing, python: str | None, like: Collection[Tag]
) -> BadInput:
    matching = [f for f in listing.files if wanted.specifier.contains(f.version, prereleases=True)]
    if not listing.files:
        return BadInput(f"The package index has no project '{wanted.name}'.")
    if not matching:
        typed = str(wanted.specifier).lstrip("=<>~!")
        known = dict.fromkeys(each.public for each in sorted({f.version for f in listing.files}))
        return BadInput(f"The package index has no {wanted}. {did_you_mean(typed, known)}")
    others = [
        each
        for each in oldest_first(PYTHONS)
        if python and _newest(wanted, listing, wheel_choice.audiences(each, like))
    ]
    if others:
        return BadInput(
            f"{wanted} has no wheel for Python {python}. It has one for {', '.join(others)}."
        )
    if all(each.yanked for each in matching):
        return BadInput(f"Each release that matches {wanted} is yanked. Pin one with == to use it.")
    if passed := wheel_choice.fitting(matching, wheel_choice.audiences(python, like)):
        return BadInput(
            f"Only wheels that are passed over match {wanted}: yanked ones, pre-releases or "
            f"wheelgap's own builds. Name one, as in {wanted.name}=={passed[-1].version}."
        )
    return BadInput(f"{wanted} is published, but has no wheel for this platform.")
