"""A difference between two sides, and the swaps that move it across."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar

from wheelgap.causes.model import Spot
from wheelgap.causes.profiling.footprint import Footprint
from wheelgap.measure.model import Comparison, Job, Observed, Side
from wheelgap.measure.workers.overlay import Rewrite, Toggle
from wheelgap.system.text import some

# A caller comes before what it calls, and the kinds from `release` on are whole files.
Kind = Literal[
    "setting", "version", "input", "patch", "feature", "function",
    "release", "sources", "data", "module", "python", "library",
]  # fmt: skip
FILE_KINDS = ("release", "sources", "data", "module", "python", "library")
Files = frozenset[Path]
Item = TypeVar("Item")


A, B = 0, 1


@dataclass(eq=False)
class Case:
    """`comparison` is replaced as more rounds sharpen it. Its slower side stays the same."""

    comparison: Comparison

    @property
    def job(self) -> Job:
        return self.comparison.job

    @property
    def observed(self) -> tuple[Observed, Observed]:
        return self.comparison.a_observed, self.comparison.b_observed

    @property
    def sides(self) -> tuple[Side, Side]:
        return self.observed[A].side, self.observed[B].side

    @property
    def slow(self) -> int:
        return B if self.comparison.ratio < 1 else A

    @property
    def seconds(self) -> tuple[float, float]:
        return self.comparison.a_seconds, self.comparison.b_seconds

    @property
    def difference(self) -> float:
        return self.seconds[B] - self.seconds[A]


@dataclass(frozen=True, eq=False)
class Sides:
    """A gap, and what each of its sides ran."""

    case: Case
    footprints: tuple[Footprint, Footprint]

    @property
    def slow_first(self) -> tuple[int, int]:
        """The order in which to try them: a swap on the slower side also tests its remedy."""
        return self.case.slow, 1 - self.case.slow


@dataclass(frozen=True, eq=False)
class Swap:
    """One change to one side.

    - `settings` changes its arguments, variables, threads or wheel.
    - The files in `comes` take the place of those in `goes`.
    - `entries` replaces or hides folders and files of a package, by their paths on this side.
    - With `python`, it runs on the other side's interpreter.
    - With `may_be_ignored`, a build need not obey the change, so that no effect proves nothing.
    """

    side: int
    settings: Callable[[Side], Side] = lambda side: side
    comes: Files = frozenset()
    goes: Files = frozenset()
    entries: tuple[tuple[Path, Path | None], ...] = ()
    python: bool = False
    rewrites: tuple[Rewrite, ...] = ()
    toggles: tuple[Toggle, ...] = ()
    imports: tuple[str, ...] = ()
    attributes: tuple[tuple[str, str, object], ...] = ()
    may_be_ignored: bool = False

    @property
    def is_in_memory(self) -> bool:
        """Whether it is made inside the worker, where no child process sees it."""
        return bool(self.rewrites or self.toggles or self.attributes)


# The swaps that together do away with a difference.
Way = tuple[Swap, ...]


@dataclass(frozen=True, eq=False)
class Difference:
    """One thing in which the sides differ. `values` and `remedies` have A's and then B's.

    - `remedies` say how to get that side's value.
    - `ways` gives the ways to swap it, the best first. It may raise `WheelgapError`.
    - `owns` tells the profile's spots that are its code. With `must_run` it is likely to matter
      only there, so it is idle if neither side spends time in them.
    - It `is_unloaded` if neither side's worker was seen to load any of it. That makes it idle too.
    - `files` are what it consists of on each side.
    - It lies `inside` other files, whose own differences are then measured with this one swapped.
      So are those that name it in `after`.
    - It `covers` files in which the sides differ in nothing else.
    - `ties` are the ids to swap it with if it cannot load alone, the fewest first.
    """

    id: str
    kind: Kind
    component: str
    subject: str
    values: tuple[str, str]
    remedies: tuple[str, str]
    ways: Callable[[], Sequence[Way]]
    owns: Callable[[Spot], bool] | None = None
    must_run: bool = False
    is_unloaded: bool = False
    files: tuple[Files, Files] = (frozenset(), frozenset())
    inside: Files = frozenset()
    after: tuple[str, ...] = ()
    covers: Files = frozenset()
    ties: tuple[frozenset[str], ...] = ()


Step = tuple[Difference, Swap]


@dataclass(frozen=True)
class Finder:
    """An item of the topic "differences": what a project knows to differ inside its own files."""

    find: Callable[[Sides], Iterable[Difference]]


def any_of(*swaps: Swap) -> Callable[[], Sequence[Way]]:
    """The ways of a difference that each of these swaps does away with."""
    return lambda: [(swap,) for swap in swaps]


def by_side(side: int, own: Item, other: Item) -> tuple[Item, Item]:
    """A's and B's, given one side's and the other's."""
    return (own, other) if side == A else (other, own)


def title(differences: Sequence[Difference]) -> str:
    """The first few subjects, and how many more there are."""
    return some([each.subject for each in differences], 4)


def contrast(a: str, b: str) -> str:
    """Both sides' values, as in "OpenCV 3.4.2 in A, 4.10.0 in B"."""
    if a == b:
        return f"two builds of {a}"
    (name, _, _), (same, _, rest) = a.partition(" "), b.partition(" ")
    # A setting's value stays whole, since a piece of a secret would not be masked.
    return f"{a} in A, {rest if name == same and rest and '=' not in name else b} in B"
