"""The records of an explanation. Times are seconds per item; a difference is B's minus A's."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from wheelgap.introspect.model import Fingerprint
from wheelgap.measure.model import Comparison, OtherMeasure, Skipped, Verdict
from wheelgap.measure.scaling import Scaling
from wheelgap.measure.usage import wording

Status = Literal["confirmed", "likely"]
Outcome = Literal["confirmed", "cleared", "no effect", "inconclusive", "not run", "not swappable"]
Standing = Literal["cause", "ruled out", "inconclusive", "not swappable", "not tested", "idle"]
# `unknown`: the other profile is cut where this kernel could stand.
KernelVerdict = Literal["faster", "slower", "same", "inconclusive", "added", "removed", "unknown"]
# The last three are no code: they end a path whose time goes in the kernel, or in waiting.
CallKind = Literal["python", "native", "page faults", "system call", "waiting"]

SETTINGS, WORKLOAD = "settings", "workload"
# Spots that belong to no component.
KERNEL, WAITING, COMPUTING = "kernel", "waiting", "computing"
# A smaller part of a gap is not worth calling a cause.
LEAST_SHARE = 0.1


@dataclass(frozen=True)
class Effort:
    """How far to go in explaining one gap: whether to profile, to swap, and to build for a swap."""

    profiles: bool = False
    experiments: bool = False
    rebuild: bool = False
    # Whether a built-in workload's stages are timed. A script's always are.
    built_in_stages: bool = True
    other_measures: tuple[OtherMeasure, ...] = ("growth", "peak", "startup")  # to explain too


@dataclass(frozen=True)
class Estimate:
    """A mean with its 95% interval."""

    value: float
    low: float
    high: float

    @property
    def error(self) -> float:
        return self.high - self.value

    @property
    def leaves_out_zero(self) -> bool:
        return self.low > 0 or self.high < 0


@dataclass(frozen=True)
class Stage:
    """The time that one stage of the workload, such as decoding, takes on A and on B."""

    name: str
    a: float
    b: float
    difference: Estimate
    share: float
    holds_gap: bool


@dataclass(frozen=True)
class Spot:
    """Where some of a side's time goes."""

    component: str
    operation: str | None  # the call into a library, such as cv::resize, that this code runs under
    function: str
    seconds: float
    vector: float | None = None  # the part of `seconds` spent in vector code
    file: str | None = None  # the name of the file that holds the code
    interpreted: bool = False  # `function` is written in Python, and `file` is the interpreter
    only_file_known: bool = False  # `function` says no more than which file holds the code

    @property
    def is_waiting(self) -> bool:
        return self.component == WAITING


class Call(NamedTuple):
    """A function in a tree of calls.

    A Python function has its bare name, and its `file` is a path as in the wheel, such as
    "scipy/stats/_stats_py.py". A compiled one's `file` is the name of the ELF file that holds it.
    """

    name: str
    kind: CallKind
    component: str
    file: str | None = None

    @property
    def is_code(self) -> bool:
        return self.kind in ("python", "native")

    @property
    def spot(self) -> Spot:
        """Its own code as a spot with no time, to ask a difference whether it owns that."""
        is_python = self.kind == "python"
        file = None if is_python else self.file
        return Spot(self.component, None, self.name, 0, file=file, interpreted=is_python)


CallPath = tuple[Call, ...]  # the outermost call first
_NODES = re.compile(r"(\d+,\d+,\d+( |$))*")
_PARTS = 10**5


@dataclass(frozen=True)
class CallTree:
    """A side's `seconds` per item, by the calls that they go in. It rests on so many `samples`.

    A tree has thousands of nodes, so `nodes` is one text. It has "depth,call,own" for each node in
    preorder: its index in `calls`, and its own time in hundred-thousandths of `seconds`.
    """

    seconds: float
    samples: int
    calls: tuple[Call, ...]
    nodes: str

    def __post_init__(self) -> None:
        if not _NODES.fullmatch(self.nodes) or any(
            call >= len(self.calls) for _, call, _ in self._numbers()
        ):
            raise ValueError("a tree of calls is damaged")

    @classmethod
    def of(cls, paths: Mapping[CallPath, float], samples: int) -> "CallTree":
        """The tree of the seconds at the very end of each path. No path may be empty."""
        seconds = sum(paths.values())
        parts = {path: round(_PARTS * each / seconds) for path, each in paths.items()}
        index = {c: at for at, c in enumerate(dict.fromkeys(c for path in paths for c in path))}
        own = {tuple(map(index.__getitem__, path)): part for path, part in parts.items()}
        nodes = sorted({path[:end] for path in own for end in range(1, len(path) + 1)})
        text = " ".join(f"{len(node) - 1},{node[-1]},{own.get(node, 0)}" for node in nodes)
        return cls(seconds, samples, tuple(index), text)

    def paths(self) -> dict[CallPath, float]:
        """The seconds at the very end of each path."""
        found: dict[CallPath, float] = {}
        path: CallPath = ()
        for depth, call, own in self._numbers():
            path = (*path[:depth], self.calls[call])
            if own:
                found[path] = self.seconds * own / _PARTS
        return found

    def _numbers(self) -> list[list[int]]:
        return [list(map(int, node.split(","))) for node in self.nodes.split()]


@dataclass(frozen=True)
class Profile:
    """A side's time per item, split into spots that add up to it."""

    seconds: float
    spots: tuple[Spot, ...]
    samples: int  # from perf; without any, computing is one spot
    polls: int  # of the threads' states
    tree: CallTree | None = None
    page_faults: float | None = None  # per item, counted


@dataclass(frozen=True)
class Usage:
    """One kernel or copy in a device's profile. Times are in microseconds."""

    calls: int
    avg_us: float
    total_us: float
    min_us: float | None = None
    max_us: float | None = None
    stddev_us: float | None = None


@dataclass(frozen=True)
class KernelChange:
    """`ratio` is B's speed over A's for one call. `replaces` is A's name where B runs another."""

    name: str
    a: Usage | None
    b: Usage | None
    ratio: float | None
    replaces: str | None
    verdict: KernelVerdict
    # B's total time less A's, for as much work as A did.
    change_us: float | None
    # B's calls over A's for the same work; None where they are in step.
    calls_ratio: float | None = None


@dataclass(frozen=True)
class KernelChanges:
    """Two profiles of a device compared, from the largest change in total time down."""

    kernels: tuple[KernelChange, ...]
    copies: tuple[KernelChange, ...]
    work_ratio: float  # how many times as much work B's profile covers
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Experiment:
    """One thing changed, and what that did to the difference in time."""

    component: str
    subject: str
    change: str
    outcome: Outcome
    detail: str
    share: Estimate | None = None
    # Seconds per item of A, B, changed A and changed B, one value a round.
    samples: tuple[tuple[float, ...], ...] = ()


@dataclass(frozen=True)
class Offer:
    """An experiment that needs a build, and about what that would take."""

    component: str
    cell: str
    seconds: float
    megabytes: float


@dataclass(frozen=True)
class Listed:
    """One thing that differs between what the two sides ran, and what became of it."""

    id: str
    component: str
    subject: str
    a: str
    b: str
    standing: Standing
    detail: str = ""  # how it was ruled out, or why it could not be swapped


@dataclass(frozen=True)
class Change:
    """A file or a function that changed between two releases, and its part of the gap.

    `function` is `None` for a whole file. `diff` is a unified diff from A's source to B's, if both
    could be had. Changes that run only `together_with` others each have the share of them all.
    """

    file: str
    function: str | None
    status: Status
    share: float | None
    diff: str | None
    together_with: tuple[str, ...] = ()


@dataclass(frozen=True)
class Cause:
    """One reason for a gap. Its texts call the sides A and B.

    - `subject` is what differs, as in "cv::resize".
    - `detail` says how it differs and what that costs, as in "OpenCV 3.4.2 in A, 4.10.0 in B".
    - `summary` is both in one sentence. A cause of an earlier release may have no subject.
    - `share` is its part of the gap, and `interval` that of the share, where a swap gave it.
    """

    component: str
    status: Status
    share: float | None
    summary: str
    evidence: tuple[str, ...]
    remedy: str
    # Components that differ in the same code, and that the evidence cannot tell from this one.
    together_with: tuple[str, ...] = ()
    interval: tuple[float, float] | None = None
    differences: tuple[str, ...] = ()  # their ids
    subject: str = ""
    detail: str = ""
    changes: tuple[Change, ...] = ()  # the largest first


@dataclass(frozen=True)
class Cleared:
    """A difference that a swap ruled out."""

    component: str
    subject: str  # all of the component, or one thing about it
    reason: str


@dataclass(frozen=True)
class SlowImport:
    """An import that takes the slower side `seconds` longer.

    It `is_new` if the other side never imports it. `imported_by` lead to it, the outermost first.
    """

    module: str
    imported_by: tuple[str, ...]
    seconds: float
    is_new: bool


@dataclass(frozen=True)
class OtherGap:
    """A gap in another measure than speed, with each side's value. The rest is as in a `Gap`."""

    measure: OtherMeasure
    a: float
    b: float
    causes: tuple[Cause, ...] = ()
    remedy: str | None = None
    unexplained: float | None = None
    interaction: Estimate | None = None
    experiments: tuple[Experiment, ...] = ()
    cleared: tuple[Cleared, ...] = ()
    differences: tuple[Listed, ...] = ()
    imports: tuple[SlowImport, ...] = ()
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Gap:
    """A comparison of two sides, with its causes and the evidence for them."""

    a: str
    b: str
    workload: str
    device: str
    threads: int
    ratio: float
    interval: tuple[float | None, float | None]
    verdict: Verdict
    comparison: Comparison
    causes: tuple[Cause, ...] = ()
    remedy: str | None = None
    unexplained: float | None = None
    stages: tuple[Stage, ...] = ()
    profiles: tuple[Profile, Profile] | None = None
    experiments: tuple[Experiment, ...] = ()
    offers: tuple[Offer, ...] = ()
    cleared: tuple[Cleared, ...] = ()
    notes: tuple[str, ...] = ()
    kernels: KernelChanges | None = None  # from both sides' profiles on a device
    probe: str | None = None  # the command that would time a suspected library of the device alone
    differences: tuple[Listed, ...] = ()
    # The share that the causes move when swapped together, beyond the sum of their own.
    interaction: Estimate | None = None
    out_of_time: bool = False  # the budget ended before its causes were looked for
    imports: tuple[SlowImport, ...] = ()  # where each turn starts a process
    other_gaps: tuple[OtherGap, ...] = ()
    same_cause_as: str | None = None  # the benchmark whose search found the cause of this one too


@dataclass(frozen=True)
class Explained:
    """A gap for each workload and thread count, and what is inside each side, by its label."""

    gaps: tuple[Gap, ...]
    skipped: tuple[Skipped, ...]
    scaling: tuple[Scaling, ...]
    fingerprints: dict[str, Fingerprint]


def of_estimate(seconds: Estimate, like: float = 0) -> str:
    """A difference in time and its interval, in one unit, as in "+1.38 ms [+1.12, +1.64]"."""
    widest = like or max(-seconds.low, seconds.high)
    low, high = (_figure(each, widest, "+")[0] for each in (seconds.low, seconds.high))
    return f"{per_item(seconds.value, signed=True, like=widest)} [{low}, {high}]"


def of_experiment(experiment: Experiment) -> str:
    """A sentence on what was changed, and how much of the gap that moved."""
    share = experiment.share
    moved = f": {share.value:z.0%} of it [{share.low:z.0%}, {share.high:z.0%}]" if share else ""
    return f"With {experiment.change}: {experiment.detail.rstrip('.')}{moved}."


def of_gap(size: float, measure: OtherMeasure | None, like: float | None = None) -> str:
    """A difference with its sign: in a measure, or with None in time per item."""
    return wording.figure(measure, size, "+") if measure else per_item(size, signed=True, like=like)


def per_item(seconds: float, *, signed: bool = False, like: float | None = None) -> str:
    """A time in the unit that suits it, or that suits the time `like`."""
    return " ".join(_figure(seconds, like, "+" if signed else ""))


def _figure(seconds: float, like: float | None, sign: str) -> tuple[str, str]:
    size = abs(like or seconds)
    scale, unit = (1, "s") if size >= 1 else (1e3, "ms") if size >= 1e-4 else (1e6, "µs")
    digits = 2 if size * scale < 10 else 1 if size * scale < 100 else 0
    return f"{seconds * scale:{sign}.{digits}f}", unit
