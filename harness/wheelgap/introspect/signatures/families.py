"""How a plug-in describes its libraries and reads their versions, and the core's view of them all.

This module is light to import: it loads no ELF reader until a version is read.
"""

import functools
import re
from collections.abc import Callable
from dataclasses import dataclass
from types import UnionType
from typing import TYPE_CHECKING, AnyStr

from wheelgap import registry
from wheelgap.introspect.model import Trait

if TYPE_CHECKING:
    from wheelgap.introspect.binaries.constants import Image

Marks = tuple[tuple[bytes | str, ...], ...]
# A copy's traits, and the evidence for them.
Traits = tuple[dict[str, Trait], list[str]]

# The trait of an external copy whose soname several members of its family share.
UNDECIDED = "implementation"
# In a diff, a lower rank comes first. A library that one side lacks has `PRESENCE_RANK`.
PRESENCE_RANK, LAST_RANK = 60, 100
# A version and the evidence for it, or `None` if the file does not show one.
Reading = tuple[str, str] | None
Reader = Callable[["Image"], Reading]


@dataclass(frozen=True)
class Signature:
    """A file holds the library if it has every mark of one group, and no group of `unless`.

    A mark is bytes from the library's insides, such as an error message, or the name of a function
    that the file defines. The library's name, version macro and status codes would not do: code
    that only calls it has those too. Stubs define its public functions, so `function` counts only
    in a file that bears the library's own name (`files`). Where marks cannot tell a library from
    its imitations, `confirm` must also give evidence. `borrowed_files` are another library's names,
    under which this one may be installed.

    `versions` are tried in order. `release` reads a version from a soname, for libraries whose
    sonames follow their releases. `external_traits` takes that version, and says what is known of a
    copy that is only needed by name. `prefixes` are those of the library's symbols. A file that
    exports fewer of them than `fewest_exported` has hidden the library, but for stray helpers.
    """

    name: str
    files: str
    marks: Marks
    function: str | None = None
    borrowed_files: str | None = None
    unless: Marks = ()
    confirm: Callable[["Image"], str | None] | None = None
    versions: tuple[Reader, ...] = ()
    release: Callable[[str], str | None] = lambda soname: None
    read_traits: Callable[["Image"], Traits] = lambda image: ({}, [])
    external_traits: Callable[[str | None], Traits] = lambda release: ({}, [])
    prefixes: tuple[str, ...] = ()
    fewest_exported: int = 1

    def __post_init__(self) -> None:
        for field in "marks", "unless":
            if not _is_tuple_of(getattr(self, field), tuple | list):
                raise TypeError(f"`{field}` takes a tuple of groups, as in `((b'one', b'two'),)`")
        if not _is_tuple_of(self.versions, object) or not all(map(callable, self.versions)):
            raise TypeError("`versions` takes a tuple of readers, as in `(Text(anchor, pattern),)`")
        if not _is_tuple_of(self.prefixes, str):
            raise TypeError("`prefixes` takes a tuple of strings, as in `('one_',)`")
        _compiled("files", self.files)


@dataclass(frozen=True)
class TraitKind:
    """How one trait is compared and shown. A trait with no such record takes the defaults.

    - `title` names a yes-or-no trait, as in "SIMD" and "no SIMD"; `in_summary` puts it in a run's
      table of wheels too. `shown` is whether `inspect` prints a trait that is text.
    - `separator` makes the text a list whose order means nothing.
    - With `any_copy`, one copy that has the trait supplies it for the whole target, so that its
      absence is known only where every file can be read. Otherwise all copies must have it.
    """

    name: str
    title: str | None = None
    bears_on_speed: bool = True
    rank: int = LAST_RANK
    shown: bool = True
    in_summary: bool = False
    separator: str | None = None
    any_copy: bool = False

    def comparable(self, value: Trait) -> object:
        """The value in a form that is equal wherever it means the same."""
        if self.separator and isinstance(value, str):
            return frozenset(value.split(self.separator))
        return value


@dataclass(frozen=True)
class Family:
    """Libraries that can stand in for each other, or one library that has no stand-in.

    `rank` is its place in a fingerprint. A run's table of wheels has a column for each family that
    is `in_summary`. `candidates` says what a copy with the trait `UNDECIDED` may be. `clash`
    says what goes wrong when one process loads two members.
    """

    name: str
    title: str
    rank: int
    signatures: tuple[Signature, ...]
    traits: tuple[TraitKind, ...] = ()
    bears_on_speed: bool = True
    in_summary: bool = False
    candidates: str = ""
    clash: str = ""

    def __post_init__(self) -> None:
        if not _is_tuple_of(self.signatures, Signature):
            raise TypeError("`signatures` takes a tuple of `Signature`, as in `(one,)`")

    @property
    def members(self) -> tuple[str, ...]:
        return tuple(signature.name for signature in self.signatures)

    def trait(self, name: str) -> TraitKind:
        default = TraitKind(name, bears_on_speed=name != UNDECIDED)
        return next((kind for kind in self.traits if kind.name == name), default)


@functools.cache
def known() -> tuple[Family, ...]:
    """Every family, by rank."""
    return tuple(sorted(registry.collect("families", Family), key=lambda family: family.rank))


def signatures() -> tuple[Signature, ...]:
    """Every signature, in the order of a fingerprint's components."""
    return tuple(signature for family in known() for signature in family.signatures)


def members(family: str) -> tuple[str, ...]:
    """The components' names in the family of this name."""
    return next(each.members for each in known() if each.name == family)


def of(component: str) -> Family:
    """A component's family. One that no module knows, as in a stored run, stands alone."""
    found = next((family for family in known() if component in family.members), None)
    return found or Family(component, component, LAST_RANK, (Signature(component, "", ()),))


@dataclass(frozen=True)
class Text:
    r"""Searches the bytes around `anchor` for `pattern`, whose first group is the version.

    Those bytes hold other strings too, so the ends of a string are `\0`, not `^` and `$`.
    """

    anchor: bytes
    pattern: bytes

    def __post_init__(self) -> None:
        if not _is_tuple_of((self.anchor, self.pattern), bytes):
            raise TypeError("`Text` takes bytes, as in `Text(b'v1.', rb'v([0-9.]+)')`")
        if not _compiled("pattern", self.pattern).groups:
            raise ValueError(f"the pattern {self.pattern!r} needs a group around the version")

    def __call__(self, image: "Image") -> Reading:
        if not (found := image.search(self.anchor, self.pattern)):
            return None
        return found[1].decode(), f"the text '{' '.join(found[0].decode('latin-1').split())}'"


@dataclass(frozen=True)
class Returned:
    """The number that a function returns, which `split` turns into the version's parts."""

    function: str
    split: Callable[[int], tuple[int, ...]]

    def __call__(self, image: "Image") -> Reading:
        from wheelgap.introspect.binaries import functions

        if not (number := functions.constant_result(image, self.function)):
            return None
        return dotted(*self.split(number)), f"{self.function} returns {number}"


@dataclass(frozen=True)
class Spelled:
    """A bare text such as "1.5.7", for a file with no symbols. `pattern` says which may be it.

    It counts if a function returns the same as a number, whose parts are digits in `base`, and if
    no other text passes that test.
    """

    pattern: bytes
    base: int

    def __call__(self, image: "Image") -> Reading:
        from wheelgap.introspect.binaries import functions

        texts = {}
        for _, found in image.matches(self.pattern + b"\0"):
            parts = enumerate(reversed((text := found[:-1].decode()).split(".")))
            texts[sum(int(part) * self.base**place for place, part in parts)] = text
        if len(numbers := functions.returned_among(image, texts)) != 1:
            return None
        text = texts[number := numbers.pop()]
        return text, f"the text '{text}', and a function that returns {number}"


def in_soname(pattern: str, template: str = r"\1") -> Callable[[str], str | None]:
    """A `Signature.release` that fills the template with the pattern's groups in a soname."""
    return lambda soname: found.expand(template) if (found := re.search(pattern, soname)) else None


def dotted(*parts: int) -> str:
    """A version from its parts: `dotted(1, 6)` is "1.6"."""
    return ".".join(map(str, parts))


def _is_tuple_of(value: object, kind: type | UnionType) -> bool:
    return isinstance(value, tuple | list) and all(isinstance(item, kind) for item in value)


def _compiled(field: str, pattern: AnyStr) -> re.Pattern[AnyStr]:
    try:
        return re.compile(pattern)
    except re.error as error:
        raise ValueError(f"`{field}` is no regular expression: {pattern!r}: {error}") from None
