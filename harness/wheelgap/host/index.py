"""Published wheels, from the indexes and find-links that pip is set to use.

In each function `python` is a release such as "3.11", and without it any Python will do. `like`
are another wheel's tags, and ask for its Python, C library and architecture in place of ours.
"""

import contextlib
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from packaging.requirements import Requirement
from packaging.tags import Tag
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import Version

from wheelgap.errors import BadInput, WheelgapError, did_you_mean
from wheelgap.host import download_cache, listings, wheel_choice
from wheelgap.host.listings import File, Listing
from wheelgap.host.pythons import PYTHONS, oldest_first
from wheelgap.host.wheel_choice import Audience


def versions(project: str, *, python: str | None = None, like: Collection[Tag] = ()) -> list[str]:
    """A project's releases that have a fitting wheel, oldest first; none if the index lacks it.

    Without `python` and `like`, a source distribution is enough. Yanked releases and local builds
    such as 1.9.1+mine are left out.
    """
    listing = listings.listing(project)
    audiences = wheel_choice.audiences(python, like)
    found = [
        str(version)
        for version, files in _releases(each for each in listing.files if not each.yanked).items()
        if not version.local
        and (_best(files, audiences) or not (python or like or all(each.tags for each in files)))
    ]
    if not found:
        listing.require_complete(f"list the versions of {project}")
    return found


def wheel(requirement: str, *, python: str | None = None, like: Collection[Tag] = ()) -> Path:
    """The wheel that the index now offers for a requirement, downloaded unless it is cached.

    A range means its newest release that has a fitting wheel. Raises `BadInput` if there is none,
    and `EnvironmentLacks` if the index cannot be asked and the cache lacks it.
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
    listing = listings.listing(wanted.name)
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
            choices.append(_releases(listings.listing(Requirement(side).name).files)[release])
        else:
            with contextlib.suppress(InvalidWheelFilename):
                _, version, build, tags = parse_wheel_filename(side.name)
                choices.append([File(side.name, version, tags, build, None, None, False, "")])
    for python in sorted(PYTHONS, key=lambda each: each not in first):
        if all(_best(files, wheel_choice.audiences(python)) for files in choices):
            return python
    return None


def _newest(wanted: Requirement, listing: Listing, audiences: Sequence[Audience]) -> File | None:
    specifier = str(wanted.specifier)
    is_pin = re.fullmatch(r"===?[^*,]+", specifier)
    # To pip, `==1.9.1` also means 1.9.1+relink, and it prefers that to the published wheel.
    releases = _releases(
        each
        for each in listing.files
        if (is_pin or not each.yanked) and ("+" in specifier or not each.version.local)
    )
    for version in reversed(list(wanted.specifier.filter(releases))):
        if found := _best(releases[version], audiences):
            return found
    return None


def _best(files: Sequence[File], audiences: Sequence[Audience]) -> File | None:
    return next(filter(None, (audience.best(files) for audience in audiences)), None)


def _releases(files: Iterable[File]) -> dict[Version, list[File]]:
    grouped = defaultdict(list)
    for file in files:
        grouped[file.version].append(file)
    return dict(sorted(grouped.items()))


def _unpublished(
    wanted: Requirement, listing: Listing, python: str | None, like: Collection[Tag]
) -> BadInput:
    public = _releases(each for each in listing.files if not each.version.local)
    if not listing.files:
        return BadInput(f"The package index has no project '{wanted.name}'.")
    if not any(True for _ in wanted.specifier.filter(public)):
        typed = str(wanted.specifier).lstrip("=<>~!")
        known = map(str, public or _releases(listing.files))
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
    if all(each.yanked for version in wanted.specifier.filter(public) for each in public[version]):
        return BadInput(f"Each release that matches {wanted} is yanked. Pin one with == to use it.")
    return BadInput(f"{wanted} is published, but has no wheel for this platform.")
