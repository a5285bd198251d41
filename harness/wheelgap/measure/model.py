"""What gets timed, and what comes of it."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from wheelgap.environments.wanted_dependencies import Dependencies
from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.system import devices
from wheelgap.system.devices import Clocks, Device
from wheelgap.system.machine import Machine

Verdict = Literal["faster", "slower", "same", "inconclusive"]
# The stretches agree with the short turns; or they disagree, and the result is theirs; or they
# disagree, but are too few or too varied to decide.
StretchCheck = Literal["agrees", "decides", "disputes"]
# What is measured beside the time per item: bytes per item, bytes, and seconds.
OtherMeasure = Literal["growth", "peak", "startup"]

# A gap of up to this part counts as the same speed: processes of one wheel differ by as much.
MARGIN = 0.03
# 0.03 is far more often a fraction typed for 3% than a wish for a margin no machine can meet.
LEAST_MARGIN_PERCENT = 0.1
ALPHA = 0.01  # the chance that a command calls some gap that is none
CONFIDENCE = 0.95  # of each interval
BUDGET_SECONDS = 60.0  # for each comparison
MOST_SUSTAINED = 1e9  # items a second


@dataclass(frozen=True)
class Side:
    """A wheel, or an interpreter taken as it is, with the settings that it runs under."""

    label: str
    wheel: Path
    arguments: dict[str, str] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)
    threads: int = 1
    python: str | None = None  # the version, such as "3.12", that a wheel must run on
    dependencies: Dependencies = field(default_factory=Dependencies)
    # It was typed with a thread count of its own, which --threads does not change.
    fixes_threads: bool | None = field(default=None, compare=False, repr=False)
    cell: str | None = None  # in a run, the id of its cell, which is its label less any settings


@dataclass(frozen=True)
class Job:
    """What every side does. With no `data`, a workload reads generated data.

    With `keeps_cap`, a library that grants fewer threads than a side has is timed on those, as its
    users get it. Otherwise its cap is lifted, as far as the cores.
    """

    workload: WorkloadSpec
    device: str = "cpu"
    data: Path | None = None
    keeps_cap: bool = False
    sustain: float | None = None  # items a second, for which to estimate each side's threads
    requirements: tuple[str, ...] = ()  # further packages, or pins, for every side
    select: tuple[str, ...] = ()  # of a suite, only the benchmarks whose names hold one of these
    suite: WorkloadSpec | None = None  # the one that the workload is a benchmark of

    @property
    def runs_on(self) -> Device:
        """The record of its device. Raises `BadInput` if no plug-in offers that."""
        return devices.named(self.device)

    def dependencies_of(self, side: Side) -> Dependencies:
        """All that a side's environment is to hold for this job."""
        own = side.dependencies
        return replace(own, requirements=(*own.requirements, *self.requirements))


@dataclass(frozen=True)
class Measuring:
    """What to time and how. Left empty, `workloads`, `threads` and `budget` take their defaults."""

    workloads: tuple[WorkloadSpec, ...] = ()
    device: str = "cpu"
    data: Path | None = None
    threads: tuple[int, ...] = ()
    budget: float | None = None
    margin: float = MARGIN
    sustain: float | None = None
    requirements: tuple[str, ...] = ()
    select: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        Dependencies(requirements=self.requirements)  # which refuses one that is not valid


@dataclass(frozen=True)
class Turn:
    """One timed piece of a worker's work: how long it took, and how many items it did."""

    seconds: float
    items: float
    user_seconds: float = 0.0  # processor time of the worker and its finished children
    system_seconds: float = 0.0
    calls: int = 1  # of the script's `turn`
    untimed_seconds: float = 0.0  # spent between those calls, on making fresh input

    @property
    def whole_seconds(self) -> float:
        """How long the worker was busy."""
        return self.seconds + self.untimed_seconds


@dataclass(frozen=True)
class Threads:
    """The threads of one worker during its timed turns."""

    granted: int | None  # what the library said that it would use
    ran: int  # those that took a real share of the work
    cores: int
    busy_cores: float  # processor time over elapsed time
    oversubscribed: bool  # more of them wanted to run at once than there were cores
    cap: int | None = None  # the library's own limit, where that is below the side's threads


@dataclass(frozen=True)
class Feeding:
    """Whether one side's input pipeline keeps up with its training. Times are per item."""

    input_bound: bool | None  # None if the two are too close to tell
    threads: int  # decode threads
    threads_needed: int  # to keep up, if decoding scales with its threads
    fed_seconds: float
    synthetic_seconds: float
    input_seconds: float  # the pipeline alone, through to the devices


@dataclass(frozen=True)
class Inputs:
    """The files outside its environment that a side used, and a digest of them and of it."""

    files: tuple[str, ...]
    digest: str


@dataclass(frozen=True)
class Sustaining:
    """An estimate of the decode threads that one side needs for a rate, each on its own core."""

    items_per_second: float
    estimated_threads: int
    items_per_thread_second: float  # as measured


@dataclass(frozen=True)
class Observed:
    """One side as it really ran."""

    side: Side
    sha256: str | None
    python: str
    numpy: str | None
    libraries: tuple[str, ...]  # the paths of the shared libraries that it had mapped
    threads: Threads
    notes: tuple[str, ...] = ()
    work: str | None = None  # the workload's sizes and precision, in words
    gpus: tuple[Clocks, ...] = ()
    project: str | None = None  # the wheel's distribution
    packages: dict[str, str] = field(default_factory=dict)  # the version of each one that it ran on
    inputs: Inputs | None = None  # None where what the workload reads is not known


@dataclass(frozen=True)
class Pair:
    """One fresh process of each side: seconds per item, and the turns that they come from."""

    a: float
    b: float
    a_turns: tuple[Turn, ...] = ()
    b_turns: tuple[Turn, ...] = ()


@dataclass(frozen=True)
class Outputs:
    """The two sides' output on the same seeded input. `equal` is None where it is unknown."""

    equal: bool | None
    identical: bool | None
    summary: str
    mean_difference: float | None = None
    max_difference: float | None = None
    unit: str | None = None  # of the differences, such as "relative"; or "exact" or "bytes"


@dataclass(frozen=True)
class Memory:
    """Each side's peak in bytes, and the bytes per item that it keeps gaining. None is unknown."""

    a_peak: int | None = None
    b_peak: int | None = None
    a_growth: float | None = None
    b_growth: float | None = None


@dataclass(frozen=True)
class Startup:
    """How long each side's imports and set-up take in a fresh process. None is unknown."""

    a_seconds: float | None = None
    b_seconds: float | None = None


@dataclass(frozen=True)
class Excess:
    """A measure in which one side needs clearly more than the other, with each side's value.

    Growth has the `items` through which it was watched, and the bytes `gained` by then. It
    `is_leak` if that went too far for a cache.
    """

    measure: OtherMeasure
    a: float
    b: float
    is_leak: bool = False
    items: float | None = None
    gained: int | None = None

    @property
    def side(self) -> int:
        """The side that needs more: 0 for A, and 1 for B."""
        return int(self.b > self.a)


@dataclass(frozen=True)
class Comparison:
    """B's speed over A's. `interval` is (None, None) if there was time for too few pairs."""

    a: str
    b: str
    # A sentence on Python and on each shared dependency that the sides had in different versions.
    runtime_differences: tuple[str, ...] = field(default=(), kw_only=True)
    workload: str
    device: str
    threads: int
    ratio: float
    interval: tuple[float | None, float | None]
    verdict: Verdict
    a_seconds: float  # per item
    b_seconds: float
    item: str
    margin: float
    confidence: float
    alpha: float
    pairs: tuple[Pair, ...]
    outputs: Outputs
    a_observed: Observed
    b_observed: Observed
    machine: Machine
    job: Job
    data: str | None  # the data set's description
    elapsed_seconds: float
    notes: tuple[str, ...] = ()
    a_feeding: Feeding | None = None  # for training only
    b_feeding: Feeding | None = None
    # Seconds of uninterrupted work by each side. Their turns are consecutive, and all count.
    stretches: tuple[Pair, ...] = ()
    stretch_check: StretchCheck | None = None  # None if there was no stretch
    a_sustaining: Sustaining | None = None  # only where the job has a rate to sustain
    b_sustaining: Sustaining | None = None
    left_out: tuple[str, ...] = ()  # those of the notes that name unused files of the user's data
    memory: Memory = Memory()
    startup: Startup = Startup()
    excesses: tuple[Excess, ...] = ()

    def excess(self, measure: OtherMeasure) -> Excess | None:
        """How the sides differ in a measure, if they do."""
        return next((each for each in self.excesses if each.measure == measure), None)

    @property
    def title(self) -> str:
        """The workload's name, without a statement's setup."""
        return self.job.workload.text if self.job.workload.setup else self.workload


@dataclass(frozen=True)
class Skipped:
    """A comparison that was not run. `failed` tells a crash from work that a side cannot do.

    `machine_lacks` says that it failed for what this machine lacks, such as a fitting GPU. A
    benchmark `is_excused` if its suite leaves it out, or if it is too new for side A.
    """

    target: str  # the side's label
    workload: WorkloadSpec
    reason: str
    threads: int | None = None
    failed: bool = False
    machine_lacks: bool = False
    cell: str | None = None  # as the side's
    is_excused: bool = False

    @classmethod
    def of(
        cls,
        side: Side,
        workload: WorkloadSpec,
        reason: str,
        threads: int | None = None,
        *,
        failed: bool = False,
    ) -> "Skipped":
        """For a side that did not run the workload."""
        return cls(side.label, workload, reason, threads, failed, cell=side.cell)
