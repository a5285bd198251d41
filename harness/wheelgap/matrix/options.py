"""Axes for what a build tool is told: CMake options, a backend's settings and compiler flags."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from wheelgap.matrix import schema_parts as parts
from wheelgap.matrix.axes import Axis, Value, id_digest, id_words
from wheelgap.matrix.nodes import Node
from wheelgap.matrix.schema_parts import Schema
from wheelgap.system import secrets

_NAME = r"[A-Za-z_][A-Za-z0-9_.+-]*"
_TYPED = re.compile(rf"(?:-D\s*)?({_NAME})(?::[A-Z]+)?=(.*)")
_SWITCHES = dict.fromkeys(("on", "true", "yes"), "ON") | dict.fromkeys(
    ("off", "false", "no"), "OFF"
)
# Flags that lose nothing as lower-case words, and that name no file or program.
_PLAIN = re.compile(r"-O([0-3sgz]|fast)|-g\d?|-m[a-z0-9=.-]+|-f(?!plugin)[a-z][a-z0-9-]*")
_LONGEST_PART = 40


@dataclass(frozen=True)
class OptionsAxis(Axis):
    """CMake options, as sorted NAME=value. Only a list of mappings multiplies."""

    kind: Any = tuple[str, ...]
    blank: Value = ()

    def alternatives(self, node: Node) -> list[Node]:
        items = node.some(self.name)
        return items if any(isinstance(item.value, dict) for item in items) else [node]

    def read(self, node: Node) -> Value:
        return _cmake_options(self.name, node)

    def schema(self) -> Schema:
        named = {"type": "object", "propertyNames": {"pattern": f"^{_NAME}$"}}
        typed = {"type": "string", "pattern": f"^(-D ?)?{_NAME}(:[A-Z]+)?="}
        values = {"additionalProperties": parts.either(parts.SCALAR, {"type": "null"})}
        return parts.some(parts.either(named | values, typed, {"const": "none"}))


@dataclass(frozen=True)
class SettingsAxis(OptionsAxis):
    """Settings as name=value, sorted by name. A name with a list of values comes once for each.

    `{setup-args: [-Da=1, -Db=2]}` is one value, and only a list of mappings multiplies.
    """

    def read(self, node: Node) -> Value:
        found: list[tuple[str, str]] = []
        for item in node.items():
            if isinstance(item.value, dict):
                found += [
                    (name.text(self.name), value.text(self.name, may_be_empty=True))
                    for name, values in item.value.items()
                    for value in values.items() or [values]
                ]
            elif (text := item.text(self.name)).lower() != "none":
                name, equals, setting = text.partition("=")
                found.append((name if equals else "", setting))
        for name, setting in found:
            if not re.fullmatch(r"[^\s=]+", name) or not (name + setting).isprintable():
                raise node.error(f"Write each setting on one line, as `{self.name}: {{name: 1}}`.")
        return tuple(map("=".join, sorted(found, key=lambda setting: setting[0])))

    def schema(self) -> Schema:
        value = parts.some(parts.either(parts.SCALAR, {"type": "null"}))
        named = {"type": "object", "additionalProperties": value}
        return parts.some(parts.either(named, parts.matching(r"[^\s=]+=.*|none")))


def _cmake_options(key: str, node: Node) -> tuple[str, ...]:
    found: dict[str, str] = {}
    for place, name, value in _assignments(key, node):
        if name in found:
            raise place.error(f"`{key}` sets {name} twice. Keep one.")
        if "\n" in value:
            raise place.error(f"The value of {name} has a line break. Write it on one line.")
        found[name] = _SWITCHES.get(value.lower(), value)
    return tuple(f"{name}={value}" for name, value in sorted(found.items()))


def _assignments(key: str, node: Node) -> Iterator[tuple[Node, str, str]]:
    if isinstance(node.value, dict):
        for name, value in node.value.items():
            # A key is read as the start of a typed option, which forgives `-DNAME` and `NAME:BOOL`.
            yield name, *_split(key, name, f"{name.value}={value.text(key, may_be_empty=True)}")
        return
    for item in node.items():
        text = item.text(key)
        if text.lower() == "none":
            continue
        try:
            several = re.search(r"\s-D|['\"]", text)
            words = shlex.split(re.sub(r"(?<!\S)-D\s+", "-D", text)) if several else [text]
        except ValueError:
            raise item.error(f"A quote in `{key}` is not closed.") from None
        yield from ((item, *_split(key, item, word)) for word in words)


def _split(key: str, node: Node, typed: str) -> tuple[str, str]:
    if not (found := _TYPED.fullmatch(typed.partition("\n")[0])):
        raise node.error(f"'{typed}' is not a CMake option. Write `{key}: {{NAME: value}}`.")
    return found[1], typed[found.start(2) :]


@dataclass(frozen=True)
class FlagsAxis(Axis):
    """One line of compiler flags, whose letter case and order matter."""

    def read(self, node: Node) -> Value:
        text = node.text(self.name, may_be_empty=True)
        if text.lower() in ("", "none"):
            return None
        try:
            flags = shlex.split(text)
        except ValueError:
            raise node.error(f"A quote in `{self.name}` is not closed.") from None
        if not text.startswith("-") or not all(flag.isprintable() for flag in flags):
            raise node.error(f"'{text}' is not a line of compiler flags, such as -O3 -mavx2.")
        if any(flag.endswith(",") for flag in flags):
            raise node.error(
                f"Write several values as a list, `{self.name}: [-O3, -O0]`, and the flags of one "
                "value with spaces between them."
            )
        return shlex.join(flags)

    def is_harmless(self, value: Any) -> bool:
        return _are_plain(value)


def _are_plain(flags: str) -> bool:
    return all(map(_PLAIN.fullmatch, flags.split()))


def _id_part(flags: str) -> str:
    """The part of an id for a line of flags.

    `-O3 -march=native` is o3-march-native. A digest follows where words would lose something.
    No secret is among the words, since the id goes into the wheel's version.
    """
    words = id_words(secrets.redact_evident(flags))
    if _are_plain(flags) and len(words) <= _LONGEST_PART:
        return words
    return id_words(f"{words[:_LONGEST_PART]} {id_digest(flags)}")


CFLAGS = FlagsAxis(
    "cflags",
    "Flags for the C and C++ compilers, such as -O3 -march=x86-64-v3.",
    pattern=r"-.*",
    id_part=_id_part,
    example="-O3",
    unset="as it comes",
)
