"""Which of a release's wheels suits a Python on this machine, or the users of another wheel."""

import contextlib
import functools
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from packaging import tags as packaging_tags
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.tags import Tag

from wheelgap.errors import BadInput
from wheelgap.host import pythons
from wheelgap.host.listings import File

_LINUX = re.compile(r"(?:many|(musl))?linux(?:\d+|_\d+_\d+)?_(\w+)")
_LIBC_MINORS = {"manylinux_2": range(50, 4, -1), "musllinux_1": range(2, 0, -1)}
_OLD_NAMES = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}


@dataclass(frozen=True)
class Audience:
    """An interpreter such as "cp311" on some platforms, with an ABI such as "cp311"."""

    interpreter: str
    platforms: tuple[str, ...]
    abi: str

    def best(self, files: Iterable[File]) -> File | None:
        """The wheel that pip would take: by tag, then by build tag, and then the first listed."""
        ranks = _ranks(self)
        fitting = [each for each in files if each.tags & ranks.keys() and self._allowed(each)]
        return max(
            fitting,
            key=lambda each: (
                not each.yanked,
                -min(ranks[tag] for tag in each.tags if tag in ranks),
                each.build,
            ),
            default=None,
        )

    def accepts(self, tags: Iterable[Tag]) -> bool:
        """Whether it can install a wheel with these tags."""
        return not _ranks(self).keys().isdisjoint(tags)

    def _allowed(self, file: File) -> bool:
        with contextlib.suppress(InvalidSpecifier):  # pip ignores a malformed one
            wanted = SpecifierSet(file.requires_python or "")
            return any(f"3.{self.interpreter[3:]}.{patch}" in wanted for patch in (0, 99))
        return True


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
    return tuple(packaging_tags.platform_tags())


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
        packaging_tags.cpython_tags(version, abis, platforms)
        if audience.interpreter.startswith("cp")
        else packaging_tags.generic_tags(audience.interpreter, abis, platforms)
    )
    ordered = [*own, *packaging_tags.compatible_tags(version, audience.interpreter, platforms)]
    return {tag: rank for rank, tag in enumerate(dict.fromkeys(ordered))}
