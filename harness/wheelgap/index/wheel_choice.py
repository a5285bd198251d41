"""Which file pip would take: for a Python on this machine, or for the users of another wheel."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from packaging.specifiers import SpecifierSet
from packaging.tags import Tag, compatible_tags, cpython_tags, generic_tags, platform_tags
from packaging.version import Version

from wheelgap.errors import BadInput
from wheelgap.index import pipconfig, pythons
from wheelgap.index.listings import File

_LINUX = re.compile(r"(?:many|(musl))?linux(?:\d+|_\d+_\d+)?_(\w+)")
_LIBC_MINORS = {"manylinux_2": range(50, 4, -1), "musllinux_1": range(2, 0, -1)}
_OLD_NAMES = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}


@dataclass(frozen=True)
class Audience:
    """An interpreter such as "cp311" on some platforms, with an ABI such as "cp311"."""

    interpreter: str
    platforms: tuple[str, ...]
    abi: str

    def accepts(self, tags: Iterable[Tag]) -> bool:
        """Whether it can install a wheel with these tags."""
        return not _ranks(self).keys().isdisjoint(tags)

    def can_use(self, file: File, *, sdists: bool = False) -> bool:
        """Whether a wheel's tags and stated Requires-Python fit; with `sdists`, also an sdist's."""
        fits = self.accepts(file.tags) if file.tags else sdists
        return fits and pythons.is_admitted(f"3.{self.interpreter[3:]}", file.requires_python)

    def preference(self, file: File) -> tuple[int, tuple[()] | tuple[int, str]]:
        """Larger for the file that pip prefers: by its best tag, and then by its build tag."""
        ranks = _ranks(self)
        best = min((ranks[tag] for tag in file.tags if tag in ranks), default=len(ranks))
        return -best, file.build


def fitting(
    files: Iterable[File], audiences: Sequence[Audience], *, sdists: bool = False
) -> list[File]:
    """The files that any of the audiences can install."""
    return [f for f in files if any(each.can_use(f, sdists=sdists) for each in audiences)]


def ranked(
    project: str, files: Sequence[File], specifier: SpecifierSet, audiences: Sequence[Audience]
) -> list[File]:
    """One file of each version that pip would consider, newest first.

    `files` are those that are `fitting`, in their listing's order. A pre-release counts if the
    specifier names one, if nothing else matches, or if pip is set to take them. A yanked file
    counts only if a pin matches nothing else.
    """
    prereleases = pipconfig.settings().takes_prereleases(project)
    versions = set(specifier.filter({each.version for each in files}, prereleases))
    matching = [each for each in files if each.version in versions]
    standing = [each for each in matching if not each.yanked]
    releases: dict[Version, list[File]] = defaultdict(list)
    for file in standing or (matching if is_pin(specifier) else []):
        releases[file.version].append(file)
    return [best(releases[version], audiences) for version in sorted(releases, reverse=True)]


def is_pin(specifier: SpecifierSet) -> bool:
    """Whether a specifier names one version, as "==1.2" does and "==1.*" does not."""
    return any(each.operator in ("==", "===") and "*" not in each.version for each in specifier)


def best(files: Sequence[File], audiences: Sequence[Audience]) -> File:
    """The choice of the first audience that has one. Among equals, it is the last listed."""
    audience = next(each for each in audiences if fitting(files, [each], sdists=True))
    return max(reversed(fitting(files, [audience], sdists=True)), key=audience.preference)


def audiences(python: str | None = None, like: Iterable[Tag] = ()) -> list[Audience]:
    """Whom to find a wheel for, in order of preference.

    `python` is a release such as "3.11"; without it, any will do. `like` are a wheel's tags, and
    ask for its Python, its architecture and any version of its C library.
    """
    tags = sorted(like, key=str)
    platforms = tuple(dict.fromkeys(name for tag in tags for name in _related(tag.platform)))
    platforms = platforms or _own_platforms()
    for tag in tags:
        if tag.abi not in ("none", "abi3") and re.fullmatch(r"[a-z]{2}3\d+", tag.interpreter):
            return [Audience(tag.interpreter, platforms, tag.abi)]
    if python and not re.fullmatch(r"3\.\d{1,2}(\.\d+)?t?", python):
        raise BadInput(f"'{python}' is not a release of Python 3. Write one such as 3.11 or 3.14t.")
    return [
        Audience(pythons.interpreter_tag(each), platforms, pythons.abi_tag(each))
        for each in ([python] if python else pythons.PYTHONS)
    ]


@functools.cache
def _own_platforms() -> tuple[str, ...]:
    return tuple(platform_tags())


def _related(platform: str) -> list[str]:
    if not (found := _LINUX.fullmatch(platform)):
        return [] if platform == "any" else [platform]
    libc = "musllinux_1" if found[1] else "manylinux_2"
    names = []
    for minor in _LIBC_MINORS[libc]:
        names += [f"{libc}_{minor}", *filter(None, [_OLD_NAMES.get(minor)])]
    return [f"{name}_{found[2]}" for name in [*names, "linux"]]


@functools.cache
def _ranks(audience: Audience) -> Mapping[Tag, int]:
    version, platforms = (3, int(audience.interpreter[3:])), audience.platforms
    abis = [audience.abi]
    own = (
        cpython_tags(version, abis, platforms)
        if audience.interpreter.startswith("cp")
        else generic_tags(audience.interpreter, abis, platforms)
    )
    ordered = [*own, *compatible_tags(version, audience.interpreter, platforms)]
    return {tag: rank for rank, tag in enumerate(dict.fromkeys(ordered))}
