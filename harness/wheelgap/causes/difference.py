"""A difference between two sides, and the swaps that move it from one side to the other."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar

from wheelgap.causes.model import Spot
from wheelgap.causes.profiling.footprint import Footprint
from wheelgap.introspect.model import Component
from wheelgap.introspect.signatures import import_names
from wheelgap.measure import catalog
from wheelgap.measure.model import Comparison, Excess, Observed, Side
from wheelgap.measure.workers.overlay import Rewrite, Toggle
from wheelgap.measure.workload import Workload
from wheelgap.system.text import some

A, B = 0, 1

# A caller comes before what it calls, and the kinds from `release` on are whole files.
Kind = Literal[
    "setting", "version", "input", "patch", "feature", "function",
    "release", "sources", "data", "module", "python", "library",
]  # fmt: skip
FILE_KINDS = ("release", "sources", "data", "module", "python", "library")
Files = frozenset[Path]
Item = TypeVar("Item")


@dataclass(frozen=True, eq=False)
class Sides:
    """The two sides of a gap: how they compared, and which files each one's process loaded.

    The gap is in time per item, or else it is the `excess`. Every pair here has A's at index 0 and
    B's at index 1.
    """

    comparison: Comparison
    footprints: tuple[Footprint, Footprint]
    excess: Excess | None = None

    @property
    def workload(self) -> Workload:
        return catalog.find(self.comparison.job.workload)

    @property
    def package(self) -> str:
        """The import name of the project under test, which is the component of its own code."""
        return import_names.package(self.observed[self.slow].project or "package")

    @property
    def observed(self) -> tuple[Observed, Observed]:
        return self.comparison.a_observed, self.comparison.b_observed

    @property
    def settings(self) -> tuple[Side, Side]:
        """Each side's wheel, Python, arguments, variables and threads."""
        return self.observed[A].side, self.observed[B].side

    @property
    def seconds(self) -> tuple[float, float]:
        """Each side's time per item."""
        return self.comparison.a_seconds, self.comparison.b_seconds

    @property
    def extra_seconds(self) -> float:
        """B's time per item less A's."""
        return self.seconds[B] - self.seconds[A]

    @property
    def slow(self) -> int:
        """The index of the slower side, or of the one that has the excess."""
        if self.excess:
            return self.excess.side
        return B if self.comparison.ratio < 1 else A

    @property
    def slow_first(self) -> tuple[int, int]:
        """The order in which to edit them: a swap on the slower side also tests its remedy."""
        return self.slow, 1 - self.slow


@dataclass(frozen=True, eq=False)
class Edit:
    """One change to the side whose index is `side`.

    - `settings` changes its arguments, variables, threads or wheel.
    - The files in `comes` take the place of those in `goes`.
    - `entries` replaces or hides folders and files of a package, by their paths on this side.
    - `written` has the new content of some of its files.
    - With `python`, it runs on the other side's interpreter.
    - `rewrites` and `toggles` change its loaded libraries in memory.
    - `attributes` are set on its modules, once those in `imports` have been imported.
    - With `may_be_ignored`, a build need not obey the change, so that no effect proves nothing.
    """

    side: int
    settings: Callable[[Side], Side] = lambda side: side
    comes: Files = frozenset()
    goes: Files = frozenset()
    entries: tuple[tuple[Path, Path | None], ...] = ()
    written: tuple[tuple[Path, bytes], ...] = ()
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


# The edits that together make the two sides alike in one difference. Most swaps have one edit.
Swap = tuple[Edit, ...]


@dataclass(frozen=True)
class Value:
    """What one side has, such as `Value("OpenCV", "4.10.0")` or `Value("applied")`."""

    name: str
    version: str | None = None

    @classmethod
    def of(cls, copy: Component) -> "Value":
        """The name and version of one copy of a known library."""
        return cls(copy.name, copy.version)

    def __str__(self) -> str:
        return f"{self.name} {self.version}" if self.version else self.name


# The value of a side that does not have the thing at all.
ABSENT = Value("none")


@dataclass(frozen=True, eq=False)
class Difference:
    """One thing in which the sides differ. Each pair has A's and then B's.

    How it is shown:
    - `id` is unique in a gap. `subject` names it for a reader, and `component` is whose code it is.
    - `values` are what each side has, and `remedies` say how to get that side's value.

    How it is ranked:
    - `owns` says whether a spot of a profile is its code.
    - With `must_run` it matters only where that code runs, so it is idle if neither side runs it.
    - It `is_unloaded` if neither side's worker loaded any of it. That makes it idle too.

    How it is swapped:
    - `swaps` gives the swaps to try, the best first. It is called only when one is needed, and
      raises `WheelgapError` with the reason if none can be made.
    - `files` are what it consists of on each side.
    - It is measured with the differences in `after`, which are ids, already swapped.
    - It lies `inside` these files, so a difference in them is measured after this one.
    - It `covers` files in which the sides differ in nothing else. They are not listed apart.
    - `ties` are the sets of ids to swap it with if it cannot load alone, the smallest first.
    """

    id: str
    kind: Kind
    component: str
    subject: str
    values: tuple[Value, Value]
    remedies: tuple[str, str]
    swaps: Callable[[], Sequence[Swap]]
    owns: Callable[[Spot], bool] | None = None
    must_run: bool = False
    is_unloaded: bool = False
    files: tuple[Files, Files] = (frozenset(), frozenset())
    inside: Files = frozenset()
    after: tuple[str, ...] = ()
    covers: Files = frozenset()
    ties: tuple[frozenset[str], ...] = ()

    def is_only_on(self, side: int) -> bool:
        """Whether the other side lacks it, so that the remedy for this side is to do without."""
        return self.values[1 - side] == ABSENT


# An edit, with the difference that it is made for.
Step = tuple[Difference, Edit]


def any_of(*edits: Edit) -> Callable[[], Sequence[Swap]]:
    """The `swaps` of a difference for which any one of these edits is enough."""
    return lambda: [(edit,) for edit in edits]


def by_side(side: int, own: Item, other: Item) -> tuple[Item, Item]:
    """A's and B's, given that of one side and that of the other."""
    return (own, other) if side == A else (other, own)


def title(differences: Sequence[Difference]) -> str:
    """The first few subjects, and how many more there are."""
    return some([each.subject for each in differences], 4)


def contrast(a: Value, b: Value) -> str:
    """Both sides' values, as in "OpenCV 3.4.2 in A, 4.10.0 in B"."""
    if a == b:
        return f"two builds of {a}"
    return f"{a} in A, {b.version if a.name == b.name and b.version else b} in B"
