"""The records in which a plug-in tells `explain` what it knows. This module is quick to import."""

import re
import struct
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from wheelgap.introspect.model import Component

if TYPE_CHECKING:
    from wheelgap.causes.difference import Difference, Sides


@dataclass(frozen=True)
class Finder:
    """`find` lists what differs inside a project's own files, which the core sees only whole."""

    find: Callable[["Sides"], Iterable["Difference"]]


@dataclass(frozen=True)
class Switch:
    """A feature of one of `components`, which setting `variables` turns off.

    The feature is a copy's `trait`, or with none the whole component. `remedy` says how a copy that
    lacks it can get it. A feature that `needs_cores` does nothing on one core.
    """

    components: tuple[str, ...]
    subject: str
    variables: dict[str, str]
    remedy: Callable[[Component | None], str]
    trait: str | None = None
    needs_cores: bool = False


@dataclass(frozen=True)
class StandIn:
    """A shared build of `component`, to swap in where the other side has it compiled in.

    `spec` gives the conda-forge package that is like that copy, or None if there is none.
    """

    component: str
    spec: Callable[[Component], str | None]


@dataclass(frozen=True)
class Landmarks:
    """What tells the code of one of `components` apart inside a stripped file.

    - `symbols` are the starts of its functions' names. A weak function lies with its first user,
      so it counts only for the code that `is_linked_first`.
    - `texts` and `tables` are regular expressions for constants that only its code refers to.
    - `operations` matches the functions under which its time is grouped.
    - With `generates_code`, code in memory of no file is taken for its own.
    """

    components: tuple[str, ...]
    symbols: tuple[str, ...] = ()
    texts: tuple[bytes, ...] = ()
    tables: tuple[bytes, ...] = ()
    is_linked_first: bool = False
    operations: str | None = None
    generates_code: bool = False


def namespaces(*names: str) -> tuple[str, ...]:
    """How the mangled names in these C++ namespaces start."""
    return tuple(f"{lead}{len(name)}{name}" for name in names for lead in ("_ZN", "_ZNK", "_ZZN"))


def table(code: str, *values: int) -> bytes:
    """A regular expression for integers in memory. `code` is their type, as `struct` writes it."""
    return re.escape(struct.pack(f"<{len(values)}{code}", *values))
