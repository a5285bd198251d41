"""What a run is asked to do."""

from dataclasses import dataclass, field
from pathlib import Path

from wheelgap.matrix import Cell, Pair, Policy
from wheelgap.measure.model import MARGIN, Job

SECONDS_A_TIMING, LEAST_SECONDS = 33.0, 240.0


@dataclass(frozen=True)
class Timing:
    """One comparison to make. With `scales`, it is also made on all the cores of its worker."""

    pair: Pair
    job: Job
    threads: int
    scales: bool = False
    # Without a GPU that suits it, it is listed as not run, and the run goes on.
    optional: bool = False
    # It is there only by `default: gpu`, so nothing is downloaded unless it should fit the GPU.
    offered: bool = False


@dataclass(frozen=True)
class Plan:
    cells: tuple[Cell, ...]
    timings: tuple[Timing, ...]
    policy: Policy
    matrix_file: Path
    out: Path
    command: str
    budget: float | None = None
    margin: float = MARGIN
    experiments: bool = True
    jobs: int | None = None
    scheduler: str | None = None
    # The ids of cells that are wanted only if a timing of theirs can be made.
    spare: frozenset[str] = frozenset()
    # The gate's baseline, if that is a cell of the matrix.
    reference: Cell | None = None
    # As in the stored run.
    candidate: str | None = None
    selection: tuple[str, ...] = ()
    matrix_text: str | None = None
    # By id, the Python whose wheel is taken for a published cell that names none.
    pythons: dict[str, str] = field(default_factory=dict)
    requirements: tuple[str, ...] = ()  # further packages, or pins, for every side that is timed

    @property
    def seconds(self) -> float:
        """For all the timing and explaining together. By default it grows with the plan."""
        return self.budget or max(SECONDS_A_TIMING * len(self.timings), LEAST_SECONDS)
