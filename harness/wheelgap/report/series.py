"""Past runs, and each ratio's course through them. No absolute time gets into these records."""

from dataclasses import dataclass
from datetime import datetime

from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.measure.model import Verdict
from wheelgap.report.conditions import Hardware, work


@dataclass(frozen=True)
class Listed:
    """One stored run. `id` is its folder's name, which is what `wheelgap report` takes."""

    id: str
    started: datetime
    outcome: str
    headline: str
    exit_code: int
    cells: int
    comparisons: dict[str, int]
    machines: tuple[Hardware, ...]
    merged_into: str | None = None
    project: str = ""


@dataclass(frozen=True)
class Point:
    """`new_wheels` names the sides whose bytes differ from those of the point before."""

    run: str
    started: datetime
    ratio: float
    interval: tuple[float | None, float | None]
    verdict: Verdict
    margin: float
    outputs_equal: bool | None
    a_sha256: str | None
    b_sha256: str | None
    new_wheels: tuple[str, ...] = ()


@dataclass(frozen=True)
class Series:
    """B's speed over A's under one set of conditions, oldest first."""

    a: str
    b: str
    workload: WorkloadSpec
    device: str
    threads: int
    machine: Hardware
    data: str | None
    points: tuple[Point, ...]
    capped: bool = False
    project: str = ""
    a_cell: str | None = None
    b_cell: str | None = None

    @property
    def work(self) -> str:
        return work(self.workload.name, self.device, self.threads, self.capped)

    @property
    def move(self) -> str | None:
        """From the run before the last."""
        return self.move_from(self.points[-2]) if self.points[1:] else None

    def move_from(self, before: Point) -> str | None:
        """`up` or `down`, if its interval and the last lie apart, by a step beyond the margin."""
        last = self.points[-1]
        lower, upper = sorted((before, last), key=lambda point: point.ratio)
        top, bottom = lower.interval[1], upper.interval[0]
        if not top or not bottom or top >= bottom or upper.ratio / lower.ratio <= 1 + last.margin:
            return None
        return "up" if upper is last else "down"


@dataclass(frozen=True)
class Damaged:
    id: str
    reason: str


@dataclass(frozen=True)
class History:
    runs: tuple[Listed, ...]
    series: tuple[Series, ...]
    damaged: tuple[Damaged, ...]

    def label(self, each: Listed | Series, text: str) -> str:
        """A text about a run or a series, after its project if the runs are of several."""
        projects = {run.project for run in self.runs} - {""}
        return f"{each.project}: {text}" if each.project and len(projects) > 1 else text
