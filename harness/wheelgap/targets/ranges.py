"""A range of commits or of published releases, as targets in order. None is built or fetched."""

import os
from dataclasses import dataclass

from packaging.requirements import Requirement
from packaging.utils import canonicalize_version
from packaging.version import Version

from wheelgap import targets
from wheelgap.errors import BadInput
from wheelgap.index import listings, pipconfig, published, wheel_choice
from wheelgap.system.text import some
from wheelgap.targets import REVISION, repository
from wheelgap.targets.repository import Repository

Line = tuple[str, ...]  # targets, oldest first


@dataclass(frozen=True)
class Range:
    """`line` has two targets or more. `notes` say what of the range it leaves out."""

    line: Line
    notes: tuple[str, ...] = ()

    def branches(self, a: str, b: str) -> list[Line]:
        """The other lines whose changes come in between two neighbours."""
        return []

    def subject(self, target: str) -> str | None:
        """What a target's author says of it, in a line."""
        return None


@dataclass(frozen=True, kw_only=True)
class _Commits(Range):
    repository: Repository

    def branches(self, a: str, b: str) -> list[Line]:
        before, merge = a.removeprefix(REVISION), b.removeprefix(REVISION)
        tips = (each for each in self.repository.parents(merge) if each != before)
        forks = ((self.repository.fork(before, tip), tip) for tip in tips)
        return [_typed(self.repository.line(f, tip)) for f, tip in forks if f and f != tip]

    def subject(self, target: str) -> str:
        return self.repository.subject(target.removeprefix(REVISION))


def read(typed: str) -> Range | None:
    """The range of `git:GOOD..BAD` or `NAME>=1,<=2`; None for what is no range.

    Raises `BadInput` for one that does not hold two targets.
    """
    if os.path.exists(typed):
        return None
    good, dots, bad = typed.removeprefix(REVISION).partition("..")
    if dots and (typed.startswith(REVISION) or repository.is_revision(good)):
        if not good or bad.startswith("."):
            raise BadInput(f"Cannot read '{typed}'. Write {REVISION}GOOD..BAD, with two dots.")
        here = Repository.here(typed)
        return _Commits(_typed(here.between(good, bad or "HEAD")), repository=here)
    if not dots and targets.is_requirement(typed) and (wanted := Requirement(typed)).specifier:
        return None if wheel_choice.is_pin(wanted.specifier) else _releases(wanted)
    return None


def _typed(commits: list[str]) -> Line:
    return tuple(REVISION + each for each in commits)


def _releases(wanted: Requirement) -> Range:
    """A yanked release counts only if a bound names it, and a pre-release as it would for pip."""
    published.offered(str(wanted))  # refuses a project or a range that the index lacks
    bounds = {canonicalize_version(each.version) for each in wanted.specifier}
    every = listings.listing(wanted.name).files
    files = [f for f in every if not f.yanked or canonicalize_version(f.version) in bounds]
    prereleases = pipconfig.settings().takes_prereleases(wanted.name)
    listed = sorted({Version(each.version.public) for each in files})
    versions = list(wanted.specifier.filter(listed, prereleases))
    fitting = {
        each.version.public for each in wheel_choice.fitting(files, wheel_choice.audiences())
    }
    usable = [each for each in versions if str(each) in fitting]
    if len(usable) < 2:
        raise BadInput(
            f"Of {wanted}, only {some(list(map(str, usable)))} has a wheel for this machine. "
            "Give a wider range."
        )
    name = wanted.name + (f"[{','.join(sorted(wanted.extras))}]" if wanted.extras else "")
    inside = [each for each in versions if usable[0] <= each <= usable[-1]]
    yanked = sorted({Version(each.version.public) for each in every}.difference(listed))
    left_out = {
        "for want of a wheel for this machine": [each for each in versions if each not in inside],
        "as yanked": [
            each for each in yanked if wanted.specifier.contains(each, prereleases=False)
        ],
    }
    notes = (
        f"Left out {why}: {some(list(map(str, own)))}." for why, own in left_out.items() if own
    )
    return Range(tuple(f"{name}=={each}" for each in inside), tuple(notes))
