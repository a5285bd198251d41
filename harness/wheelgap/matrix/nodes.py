"""YAML values that remember their line, and are read as the type that a key needs."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from wheelgap.errors import BadInput, did_you_mean
from wheelgap.system import devices

_TRUE = ("true", "yes", "on")
_FALSE = ("false", "no", "off")


@dataclass(frozen=True, eq=False)
class Node:
    """Text, a list or a mapping. Every scalar stays text, so that 4.10 is never 4.1."""

    value: "str | list[Node] | dict[Node, Node]"
    origin: str

    def error(self, message: str) -> BadInput:
        return BadInput(f"{self.origin}: {message}")

    def text(self, what: str, *, may_be_empty: bool = False) -> str:
        single = isinstance(self.value, list) and len(self.value) == 1
        value = self.items()[0].value if single else self.value
        if not isinstance(value, str):
            kind = "a list" if isinstance(value, list) else "a mapping"
            raise self.error(f"`{what}` takes a single value here, not {kind}.")
        if not value.strip() and not may_be_empty:
            raise self.error(f"`{what}` has no value. Give it one, or remove the key.")
        return value.strip()

    def word(self, what: str, choices: Sequence[str]) -> str:
        word = self.text(what).lower()
        if word not in choices:
            raise self.error(f"Unknown {what} '{word}'. {did_you_mean(word, choices)}")
        return word

    def flag(self, what: str) -> bool:
        word = self.text(what).lower()
        if word not in _TRUE + _FALSE:
            raise self.error(f"`{what}` is true or false, not '{word}'.")
        return word in _TRUE

    def default(self) -> tuple[bool, bool]:
        """`default`: whether an entry always runs, and whether it runs only with an accelerator."""
        word = self.text("default").lower()
        if word in (*_TRUE, *_FALSE):
            return word in _TRUE, False
        if word not in (accelerators := [*filter(devices.is_accelerator, devices.known())]):
            allowed = ", or ".join(["true or false", *accelerators])
            raise self.error(f"`default` is {allowed}, not '{word}'.")
        return False, True

    def items(self) -> list["Node"]:
        """A list's items. A single value is a list of one, and a blank a list of none."""
        if isinstance(self.value, list):
            return self.value
        return [] if self.value == "" else [self]

    def some(self, what: str) -> list["Node"]:
        if not (items := self.items()):
            raise self.error(f"`{what}` has no value. Give it one, or remove the key.")
        return items

    def entries(self, what: str) -> Iterator[tuple["Node", "Node"]]:
        if self.value != "" and not isinstance(self.value, dict):
            found = "a list" if isinstance(self.value, list) else f"'{self.value[:60]}'"
            raise self.error(
                f"Expected `key: value` lines for {what}, with a space after each colon, "
                f"but found {found}."
            )
        return iter(self.value.items() if isinstance(self.value, dict) else ())

    def fields(
        self, what: str, known: Sequence[str], required: Sequence[str] = (), hint: str = ""
    ) -> dict[str, "Node"]:
        """A mapping whose keys are among the known ones, in any letter case.

        `hint` ends the message about an unknown key.
        """
        fields: dict[str, Node] = {}
        for key, value in self.entries(what):
            name = re.sub(r"[-_.]+", "_", key.text("a key").lower())
            if name not in known:
                advice = f"{did_you_mean(name, known)} {hint}".strip()
                raise key.error(f"Unknown key '{key.value}' in {what}. {advice}")
            if name in fields:
                raise duplicate(key, fields[name])
            fields[name] = value
        if missing := [name for name in required if name not in fields]:
            raise self.error(f"Add `{missing[0]}`: {what} needs it.")
        return fields


def duplicate(key: Node, first: Node) -> BadInput:
    return key.error(
        f"Duplicate key '{key.value}' (see also {first.origin}). Keep one, give it a list of "
        "values, or start a new entry with '- '."
    )
