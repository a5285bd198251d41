"""A part of a difference: a file, a function or a statement that changed inside a release."""

import difflib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from wheelgap.causes.difference import Edit, Files
from wheelgap.wheelfile import dist_info

# `code` is any statement of a module or a class but a function. A `file` holds source code.
PartKind = Literal["function", "code", "file", "module", "data"]


@dataclass(frozen=True, eq=False)
class Part:
    """One thing that changed. `file` is its path in the release, and `name` its name in the file.

    - `swap` gives the edit by which a side gets the other's version of some parts. Parts with an
      equal `swap` go into one call. It raises `WheelgapError` if that edit cannot be made.
    - `held` is the share of the gap that a profile puts in it.
    - `diff` gives the unified diff from A's source to B's.
    - `parts` gives the narrower parts that it consists of, once it has moved the gap by itself.
    - `helpers` gives the new functions that come and go with it, and hold much of the gap.
    - `leads_to` gives the other parts that run under it, and only on the slower side.
    - `files` are a compiled module's on each side.
    - One that `is_built` is measured against the `swap` of no parts, since a build has effects of
      its own.
    - One that `is_passed_by` ran on the faster side alone, so what no longer calls it is to blame.
    """

    kind: PartKind
    file: str
    name: str | None
    swap: Callable[[Sequence["Part"], int], Edit]
    held: float = 0.0
    diff: Callable[[], str | None] = lambda: None
    parts: Callable[[], Sequence["Part"]] = tuple
    helpers: Callable[[], Sequence["Part"]] = tuple
    leads_to: Callable[[], Sequence["Part"]] = tuple
    files: tuple[Files, Files] = (frozenset(), frozenset())
    is_built: bool = False
    is_passed_by: bool = False

    @property
    def title(self) -> str:
        """As in "mode() in scipy/stats/_stats_py.py"."""
        if self.kind == "module" and not self.name:
            return f"the module {dist_info.module_name(self.file) or self.file}"
        if not self.name:
            return self.file
        return f"{self.name}{'()' * (self.kind == 'function')} in {self.file}"


Parts = frozenset[Part]


@dataclass(frozen=True)
class Lead:
    """Parts that may hold the gap. If the first set in `sets` does not run, the next is tried.

    The parts of a set that `is_loose` have nothing to do with each other, and so may run apart.
    """

    sets: Sequence[Parts]
    is_loose: bool = False


# The leads to follow at once, given the parts that earlier ones have found.
Wave = Callable[[Parts], Sequence[Lead]]


def ranked(parts: Iterable[Part]) -> list[Part]:
    """The most suspicious first, and otherwise neighbours together."""
    return sorted(parts, key=lambda each: (-max(each.held, 0), each.file, each.name or ""))


def swap_binaries(parts: Sequence[Part], at: int) -> Edit:
    """The edit that gives a side the other's compiled files of these parts."""
    own, other = (frozenset(f for each in parts for f in each.files[s]) for s in (at, 1 - at))
    return Edit(at, comes=other, goes=own)


def unified(a: Sequence[str], b: Sequence[str], files: tuple[str, str], context: int = 3) -> str:
    """The diff between two lists of lines, which have no line ends."""
    lines = difflib.unified_diff(a, b, f"A/{files[0]}", f"B/{files[1]}", n=context, lineterm="")
    return "\n".join(lines)
