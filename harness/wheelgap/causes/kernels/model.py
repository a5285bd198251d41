"""The records of GPU profiles and of their comparison. Times are in microseconds."""

from dataclasses import dataclass
from typing import Literal

# `unknown`: the other profile is cut where this kernel could stand.
KernelVerdict = Literal["faster", "slower", "same", "inconclusive", "added", "removed", "unknown"]

# Two runs of one program differ by several percent as a GPU's clocks move, which no single
# profile shows. So only a larger change counts.
LEAST_CHANGE = 0.1


@dataclass(frozen=True)
class Usage:
    """One kernel or copy in one profile."""

    calls: int
    avg_us: float
    total_us: float
    min_us: float | None = None
    max_us: float | None = None
    stddev_us: float | None = None


@dataclass(frozen=True)
class Listing:
    """The kernels, or the copies, of one profile."""

    rows: dict[str, Usage]
    # The most time that a row can have without being listed; nothing in a whole table.
    unlisted_us: float = 0.0
    # The name that the file ends on, if the file may have been cut there.
    last_name: str | None = None


@dataclass(frozen=True)
class Summary:
    """One profile. Each note is a sentence whose subject, the profile, is left out."""

    kernels: Listing
    copies: Listing
    notes: tuple[str, ...] = ()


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
    """Two profiles compared, from the largest change in total time down."""

    kernels: tuple[KernelChange, ...]
    copies: tuple[KernelChange, ...]
    work_ratio: float  # how many times as much work B's profile covers
    notes: tuple[str, ...] = ()
