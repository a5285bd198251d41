"""The `cflags` axis of a source build."""

import re
import shlex
from dataclasses import dataclass
from typing import Any

from wheelgap.matrix.axes import Axis, Value, id_digest, id_words
from wheelgap.matrix.nodes import Node
from wheelgap.system import secrets

# Flags that lose nothing as lower-case words, and that name no file or program.
_PLAIN = re.compile(r"-O([0-3sgz]|fast)|-g\d?|-m[a-z0-9=.-]+|-f(?!plugin)[a-z][a-z0-9-]*")
_LONGEST_PART = 40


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


AXIS = FlagsAxis(
    "cflags",
    "Flags for the C and C++ compilers, such as -O3 -march=x86-64-v3.",
    pattern=r"-.*",
    id_part=_id_part,
    example="-O3",
    unset="as it comes",
)
