"""The records that every report is made from: a whole run, or only timings."""

from dataclasses import dataclass, field

from wheelgap.builders.model import BuiltWheel, Failure
from wheelgap.causes.model import Gap
from wheelgap.errors import BuildFailed
from wheelgap.gate.model import FAILED, Result
from wheelgap.introspect.model import Change, Fingerprint
from wheelgap.matrix import Cell
from wheelgap.measure.model import Comparison, Skipped
from wheelgap.system.machine import Machine


@dataclass(frozen=True)
class Difference:
    """What differs inside the wheels of two cells."""

    a: str
    b: str
    changes: tuple[Change, ...]


@dataclass(frozen=True)
class Placement:
    """Where a task of a cluster run was done. `lost` lists the workers that died over it."""

    task: str
    worker: str
    started: float  # seconds into the run
    ended: float
    lost: tuple[str, ...] = ()


@dataclass(frozen=True)
class Recommendation:
    """The fastest built wheel that may ship, with its speed over the published `baseline`.

    `ratio` and `interval` sum up the `comparisons`, which were made after it had been chosen.
    `settings` has, by a file's name, the text that gives the same build in another tool.
    """

    cell: str
    ratio: float
    interval: tuple[float | None, float | None]
    baseline: str
    comparisons: tuple[Comparison, ...]
    only_on_training: bool = False
    settings: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Run:
    """`built` lists the cells that this project builds: only their findings can fail the run.

    Where several machines took part, `machine` is only one of them: each comparison has its own.
    """

    id: str
    started: str
    elapsed_seconds: float
    command: str
    version: str
    machine: Machine
    cells: dict[str, Cell]
    built: tuple[str, ...]
    wheels: tuple[BuiltWheel, ...]
    failed: tuple[Failure, ...]
    fingerprints: dict[str, Fingerprint]
    differences: tuple[Difference, ...]
    gate: Result
    comparisons: tuple[Comparison, ...]
    skipped: tuple[Skipped, ...]
    gaps: tuple[Gap, ...]
    notes: tuple[str, ...] = ()
    workers: dict[str, Machine] = field(default_factory=dict)
    placements: tuple[Placement, ...] = ()
    # One job of several answers for `candidate`, and expects a job for each cell of `selection`.
    candidate: str | None = None
    selection: tuple[str, ...] = ()
    merged_from: tuple[str, ...] = ()
    # The text of the matrix, without which `command` would not repeat the run.
    matrix: str | None = None
    recommended: Recommendation | None = None
    # Why built cells were ruled out. None if no built wheel was timed against a published one.
    passed_over: dict[str, str] | None = None

    @property
    def exit_code(self) -> int:
        verdict = self.gate.only(set(self.built)).exit_code
        if verdict != FAILED and (self.failed or any(each.failed for each in self.skipped)):
            return BuildFailed.exit_code
        return verdict


@dataclass(frozen=True)
class Measurements:
    """What `bench --out` and `explain --out` store: timings with no matrix or gate around them.

    `bench` stores comparisons, and `explain` gaps, each of which holds its comparison.
    """

    skipped: tuple[Skipped, ...]
    comparisons: tuple[Comparison, ...] = ()
    gaps: tuple[Gap, ...] = ()
    fingerprints: dict[str, Fingerprint] = field(default_factory=dict)
    command: str | None = None
