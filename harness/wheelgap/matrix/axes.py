"""The kinds of axis. One `Axis` gives a key's parsing, its part of an id, and its schema."""

import hashlib
import os
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from wheelgap.errors import did_you_mean
from wheelgap.matrix import schema_parts as parts
from wheelgap.matrix.limits import MAX_WORD_CHARACTERS
from wheelgap.matrix.nodes import Node
from wheelgap.matrix.schema_parts import Schema

_NONE = ("", "none", "false", "no", "off")
_SEVERAL = re.compile(r"[,;]\s+|(?<=\d)[,;](?=\d+\.)")


@dataclass(frozen=True)
class Implementation:
    """One of several libraries or tools that do one job, such as turbo-3.1.2 for libjpeg.

    With no `version`, a library is conda-forge's newest, and a compiler is the route's default.
    """

    flavour: str
    version: str | None = None

    def __str__(self) -> str:
        return f"{self.flavour}-{self.version}" if self.version else self.flavour

    @property
    def id_part(self) -> str:
        return f"{self.flavour}{self.version or ''}"


@dataclass(frozen=True)
class Linking:
    """One value of a library's axis: what to install for it, and what the wheel must then hold.

    `specs` are conda-forge's packages as a recipe writes them, such as "libblas * *openblas".
    `component` is the name of its signature, and `rivals` are those of the axis's other values.
    `companions` are patterns for the files in lib/ that it opens by name while it runs.
    """

    specs: tuple[str, ...]
    component: str
    version: str | None = None
    rivals: tuple[str, ...] = ()
    companions: tuple[str, ...] = ()


Value = str | bool | Implementation | tuple[str, ...] | None


@dataclass(frozen=True)
class Axis:
    """A key of a build whose value is one word, such as a version. A list of them multiplies."""

    key: str  # also the cell's attribute
    about: str
    # Text to its one spelling, so that ids are stable. Raises `ValueError` with the fix.
    parse: Callable[[str], Value] = str
    # The plain spelling, for the schema.
    pattern: str = r"\S.*"
    # None for a value that is too long for an id, which then goes into the id's last part.
    id_part: Callable[[Any], str] | None = None
    example: str = ""
    kind: Any = str | None
    blank: Value = None
    # The conda-forge package that a value asks for, with its version or the start of one.
    conda: Callable[[Any], tuple[str, str | None]] | None = None
    # For a library that any project can be built against: what a value installs and bundles.
    library: Callable[[Any], Linking] | None = None
    # What reports say where it has no value.
    unset: str = "none"
    # The key as a matrix spells it, where that is not a Python name.
    written: str = ""
    # Its part of the id follows that axis's part without a hyphen.
    joins: str | None = None
    # Of the `default: DEVICE` cells that differ only in this release, the newest that fits runs.
    chosen_by_device: bool = False

    @property
    def name(self) -> str:
        return self.written or self.key

    def values(self, node: Node) -> dict[Value, str]:
        """Each value that the key lists, with its line."""
        return {self.read(item): item.origin for item in self.alternatives(node)}

    def alternatives(self, node: Node) -> list[Node]:
        return node.some(self.name)

    def read(self, node: Node) -> Value:
        text = node.text(self.name, may_be_empty=self.blank is None).lower()
        if self.blank is None and text in _NONE:
            return None
        if len(words := _SEVERAL.split(text)) > 1:
            raise node.error(
                f"Write several values as a list: `{self.name}: [{', '.join(words)}]`."
            )
        return self._parsed(node, text)

    def schema(self) -> Schema:
        spelled = parts.matching(self.pattern)
        # An unquoted 4.10 or 11.7 is a number to other readers of YAML.
        if re.fullmatch(self.pattern, "3.1"):
            spelled |= {"type": ["string", "number"], "minimum": 0}
            spelled |= {} if re.fullmatch(self.pattern, "100") else {"exclusiveMaximum": 100}
        return parts.some(parts.either(spelled, parts.OFF) if self.blank is None else spelled)

    def words(self, value: Any) -> str:
        """A value as words for the id's last part; empty if a digest has to stand for it."""
        return ""

    def is_harmless(self, value: Any) -> bool:
        """Whether a value from a stranger's wheel may be built: it names no file or command."""
        return self.id_part is not None

    def recorded(self, value: Any) -> Any:
        """A value as a built wheel's record may hold it: with no secret, and no path."""
        return value

    def _parsed(self, node: Node, text: str) -> Value:
        if len(text) > MAX_WORD_CHARACTERS:
            raise node.error(
                f"A value of `{self.name}` has at most {MAX_WORD_CHARACTERS} characters."
            )
        try:
            return self.parse(text)
        except ValueError as error:
            raise node.error(str(error)) from None


@dataclass(frozen=True)
class FlagAxis(Axis):
    """True or false."""

    kind: Any = bool
    blank: Value = False

    def read(self, node: Node) -> Value:
        is_given = node.text(self.name, may_be_empty=True).lower() not in ("", "none")
        return is_given and node.flag(self.name)

    def schema(self) -> Schema:
        return parts.some(parts.either(parts.FLAG, parts.NONE))


@dataclass(frozen=True)
class PathAxis(Axis):
    """A file or folder of the user's. Whether it exists is asked only when the cell is built.

    Its words follow `prefix` in the id. With no prefix, a digest stands for the path.
    """

    prefix: str | None = None

    def read(self, node: Node) -> Value:
        text = node.text(self.name, may_be_empty=True)
        if re.match(r"[a-z+]+://|git@", text):
            raise node.error(
                f"`{self.name}` takes a path on this machine. Clone or download it first."
            )
        if not text.isprintable():
            raise node.error(
                f"`{self.name}` holds a character that cannot be in a path. Retype it."
            )
        return None if text.lower() in ("", "none") else os.path.normpath(text)

    def schema(self) -> Schema:
        local = {**parts.TEXT, "not": {"type": "string", "pattern": "^[a-z+]+://"}}
        return parts.some(parts.either(local, parts.NONE))

    def words(self, value: Any) -> str:
        found = id_words(re.sub(r"\.(whl|so(\.\d+)*)$", "", value.lower()))
        return "" if self.prefix is None or not found else self.prefix + found

    def recorded(self, value: Any) -> Any:
        return None


@dataclass(frozen=True)
class ListAxis(Axis):
    """A sorted set of words, each read by `parse`. The list is one value and does not multiply."""

    kind: Any = tuple[str, ...]
    blank: Value = ()
    prefix: str = ""

    def alternatives(self, node: Node) -> list[Node]:
        return [node]

    def read(self, node: Node) -> Value:
        typed = [(item, item.text(self.name).lower()) for item in node.items()]
        return tuple(sorted({str(self._parsed(*each)) for each in typed if each[1] != "none"}))

    def schema(self) -> Schema:
        return parts.any_number(parts.matching(self.pattern))

    def words(self, value: Any) -> str:
        is_plain = all(re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", word) for word in value)
        return self.prefix + "-".join(value) if is_plain else ""


@dataclass(frozen=True)
class SubsetAxis(ListAxis):
    """Some of a set of names. A list of names is one value.

    A list that holds `all`, `none` or a list multiplies, as in `[none, all, [a, b]]`.
    """

    def alternatives(self, node: Node) -> list[Node]:
        items = node.some(self.name)
        is_one = all(
            isinstance(item.value, str) and item.value.lower() not in ("all", "none")
            for item in items
        )
        return [node] if is_one else items

    def read(self, node: Node) -> Value:
        names = super().read(node)
        return ("all",) if isinstance(names, tuple) and "all" in names else names

    def schema(self) -> Schema:
        return parts.some(parts.some(parts.matching(self.pattern)))


def one_of(
    key: str,
    about: str,
    packages: dict[str, str],
    aliases: dict[str, str] | None = None,
    library: Callable[[Implementation], Linking] | None = None,
) -> Axis:
    """An axis of implementations, written FLAVOUR or FLAVOUR-VERSION.

    `packages` gives each flavour's conda-forge package, and `aliases` other names for flavours.
    """
    flavours = {name: name for name in packages} | (aliases or {})
    version = r"\d+(?:\.\d+)*"

    def parse(text: str) -> Implementation:
        found = re.fullmatch(rf"([a-z-]*[a-z])(?:[-_ =]?({version}))?", text)
        if not found or found[1] not in flavours:
            raise ValueError(
                f"'{text}' is no value of `{key}`. {did_you_mean(text, packages)} "
                "A version may follow, after a hyphen."
            )
        return Implementation(flavours[found[1]], found[2])

    return Axis(
        key,
        about,
        parse,
        pattern=f"({'|'.join(flavours)})(-{version})?",
        id_part=lambda value: value.id_part,
        example=next(iter(packages)),
        kind=Implementation | None,
        conda=lambda value: (packages[value.flavour], value.version),
        library=library,
        unset="as it comes",
    )


def shown(value: Value) -> str:
    """A value as one line of text."""
    if isinstance(value, bool):
        return str(value).lower()
    return (" ".join(value) if isinstance(value, tuple) else str(value or "")) or "none"


def id_words(text: str) -> str:
    """Text as lower-case words that an id and a local version label can hold."""
    plain = unicodedata.normalize("NFKD", text.lower()).encode("ascii", "ignore").decode()
    return "-".join(re.findall(r"[a-z0-9]+(?:\.[a-z0-9]+)*", plain))


def id_digest(value: object) -> str:
    """A short word that stands in an id for anything."""
    return "x" + hashlib.sha256(ascii(value).encode()).hexdigest()[:6]


def three_parts(version: str) -> str:
    """A version with zeros added up to three parts: "4.10" gives "4.10.0"."""
    numbers = [int(part) for part in version.split(".")]
    return ".".join(map(str, numbers + [0] * (3 - len(numbers))))
