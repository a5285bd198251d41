"""Each target's baseline: one file for all, or the wheel for the target's own Python and platform.

That wheel comes from a folder, a requirement, a source tree, or the release before the target.
"""

import contextlib
import os
import re
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from packaging.tags import Tag, parse_tag
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename
from packaging.version import InvalidVersion, Version

from wheelgap import cache, targets
from wheelgap.errors import BadInput, WheelgapError
from wheelgap.gate.rule import Inspected, Undecided
from wheelgap.index import published, pythons, wheel_choice
from wheelgap.introspect.model import Wheel
from wheelgap.matrix.projects import LATEST
from wheelgap.targets import Target, same_python, sources

_PLATFORM = re.compile(r"(?:many|(musl))?linux(?:\d+|_\d+_\d+)?_(\w+)")

Finder = Callable[[Inspected], Inspected | Undecided]
_Pairing = Callable[[Wheel, Target], Target | Undecided]


def finder(typed: Target | str, matrix_file: Path | None, project: str | None = None) -> Finder:
    """A function from a target to its baseline. A mistyped baseline is refused at once."""
    if isinstance(typed, Target):
        return partial(_inspected, _readable(typed))
    if typed.lower() == LATEST:
        return partial(_paired, _release_before)
    if tree := targets.source(typed):
        pairing: _Pairing = partial(_built, typed, tree)
    elif wheels := sorted(Path(typed).glob("*.whl")):
        return partial(_paired, partial(_among, wheels))
    elif choice := same_python.open_choice(typed, matrix_file):
        pairing = partial(_published, *choice)
    else:
        return finder(targets.resolve(typed, matrix_file, project), matrix_file)

    def find(candidate: Inspected) -> Inspected | Undecided:
        if candidate.fingerprint.wheel:
            return _paired(pairing, candidate)
        return _inspected(targets.resolve(typed, matrix_file), candidate)

    return find


def resolve_beside(
    typed: str, baseline: Target | str | None, matrix_file: Path | None, project: str | None
) -> Target:
    """A target. Sources or a requirement give the wheel for a Python that the baseline has."""
    if isinstance(baseline, str) and baseline.lower() != LATEST:
        is_open = targets.is_requirement(baseline, matrix_file)
        if (is_open and targets.is_requirement(typed, matrix_file)) or (
            (is_open or os.path.isfile(baseline)) and targets.is_source(typed)
        ):
            return same_python.resolve_pair(typed, baseline, matrix_file, project)[0]
    return targets.resolve(typed, matrix_file, project)


def _readable(baseline: Target) -> Target:
    targets.fingerprint(baseline, quick=True)
    return baseline


def _inspected(baseline: Target, candidate: Inspected) -> Inspected | Undecided:
    # Two installations may run one library on different dependencies.
    alike = candidate.target.interpreter == baseline.interpreter
    if alike and candidate.target.path.samefile(baseline.path):
        return Undecided("The baseline is this very file. Name the release that it follows.")
    return Inspected(baseline, targets.fingerprint(baseline, quick=True))


def _paired(find: _Pairing, candidate: Inspected) -> Inspected | Undecided:
    if not candidate.fingerprint.wheel:
        return Undecided("Only a wheel can be paired by name and tag. Name one target as baseline.")
    try:
        found = find(candidate.fingerprint.wheel, candidate.target)
        return found if isinstance(found, Undecided) else _inspected(found, candidate)
    except WheelgapError as error:
        return Undecided(f"No baseline for {_tag(candidate.fingerprint.wheel)}: {error}")


def _among(paths: list[Path], wheel: Wheel, candidate: Target) -> Target | Undecided:
    """The newest wheel of that project for the same Python, C library and architecture."""
    own = _tags(wheel)
    audiences = [
        audience
        for python in _pythons(wheel, candidate)
        for audience in wheel_choice.audiences(python, own)
    ]
    ranked = []
    for path in paths:
        try:
            name, version, build, tags = parse_wheel_filename(path.name)
        except InvalidWheelFilename:
            continue
        is_alike = bool(_kinds(tags) & _kinds(own))
        fits = is_alike or any(audience.accepts(tags) for audience in audiences)
        if fits and name == canonicalize_name(wheel.name) and not path.samefile(candidate.path):
            ranked.append((version, is_alike, bool(tags & own), build, path))
    if not ranked:
        return Undecided(
            f"No baseline: {paths[0].parent} holds no other wheel of {wheel.name} "
            f"for {_tag(wheel)}."
        )
    path = max(ranked)[-1]
    return Target(str(path), path)


def _published(label: str, requirement: str, wheel: Wheel, candidate: Target) -> Target:
    """A requirement's wheel for a Python and a platform of the candidate's."""
    *preferred, last = _pythons(wheel, candidate)
    for python in preferred:
        with contextlib.suppress(BadInput):
            return Target(label, published.wheel(requirement, python=python, like=_tags(wheel)))
    return Target(label, published.wheel(requirement, python=last, like=_tags(wheel)))


def _built(label: str, tree: sources.Source, wheel: Wheel, candidate: Target) -> Target | Undecided:
    """A source tree's wheel for a Python of the candidate's, if this machine can build one."""
    admitted = sources.pythons_for(tree)
    for python in _pythons(wheel, candidate):
        if python in admitted and wheel_choice.audiences(python)[0].accepts(_tags(wheel)):
            return targets.built(label, tree, python)
    return Undecided(f"No baseline: {label} cannot be built for {_tag(wheel)} on this machine.")


def _release_before(wheel: Wheel, candidate: Target) -> Target | Undecided:
    """The newest release up to the candidate's version that is not the candidate itself.

    A pre-release counts only where there is no final one.
    """
    try:
        own = Version(wheel.version)
    except InvalidVersion:
        return Undecided(f"No baseline: no release comes before the version '{wheel.version}'.")
    releases = {
        Version(version)
        for python in _pythons(wheel, candidate)
        for version in published.versions(wheel.name, python=python, like=_tags(wheel))
    }
    earlier = [version for version in releases if version <= own]
    for version in sorted(earlier, key=lambda each: (not each.is_prerelease, each), reverse=True):
        label = f"{canonicalize_name(wheel.name).replace('-', '_')}=={version}"
        with contextlib.suppress(BadInput):  # the index has only wheelgap's own builds of it
            found = _published(label, label, wheel, candidate)
            if not _is_built_with(found.path, candidate):
                return found
    itself = "the latest release is this very wheel, and " if earlier else ""
    return Undecided(
        f"No baseline: {itself}the index has no release of {wheel.name} before {own} "
        f"for {_tag(wheel)}. Name a baseline."
    )


def _is_built_with(path: Path, candidate: Target) -> bool:
    """Whether a wheel is the candidate, or one of the same version from the candidate's folder."""
    own = candidate.path
    beside = own.with_name(path.name)
    is_sibling = path.name.split("-")[:2] == own.name.split("-")[:2] and beside.is_file()
    return cache.sha256(path) in map(cache.sha256, [own, *[beside] * is_sibling])


def _pythons(wheel: Wheel, candidate: Target) -> list[str | None]:
    """The Pythons that a wheel is for on its own platform, in order of preference.

    It is `[None]` for one that wheelgap has no name for, such as PyPy; the tags then decide.
    """
    if candidate.python:
        return [candidate.python]
    tags = _tags(wheel)

    def fits(python: str) -> bool:
        audience = wheel_choice.audiences(python, tags)[0]
        is_own = audience.abi == pythons.abi_tag(python)
        return (
            is_own and audience.accepts(tags) and pythons.is_admitted(python, wheel.requires_python)
        )

    return [*pythons.suiting(fits, pythons.PYTHONS)] or [None]


def _tag(wheel: Wheel) -> str:
    return wheel.tags[0] if wheel.tags else "its tag"


def _tags(wheel: Wheel) -> set[Tag]:
    return {tag for text in wheel.tags or wheel.declared_tags for tag in parse_tag(text)}


def _kinds(tags: Iterable[Tag]) -> set[tuple[str, str]]:
    """Each tag's ABI and platform, without the version of the C library."""
    return {
        (tag.abi if tag.abi != "none" else tag.interpreter, _PLATFORM.sub(r"\1\2", tag.platform))
        for tag in tags
    }
