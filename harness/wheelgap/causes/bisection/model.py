"""The records of a bisection."""

from dataclasses import dataclass

from wheelgap.causes.model import Gap
from wheelgap.measure.model import Comparison, Skipped


@dataclass(frozen=True)
class Suspect:
    """A build that may hold a step. `subject` is a commit's."""

    target: str
    subject: str | None


@dataclass(frozen=True)
class Step(Gap):
    """A gap that `bisect` found. It came in with B, or with one of the builds `between` A and B."""

    subject: str | None = None  # B's, if that is a commit
    between: tuple[Suspect, ...] = ()


@dataclass(frozen=True)
class Look:
    """B's speed over A's from a few short `rounds`. It steers a search, and is no verdict."""

    a: str
    b: str
    workload: str
    threads: int
    ratio: float
    rounds: int


@dataclass(frozen=True)
class Bisected:
    """The explained `steps` at which the speed changed, and every comparison that was made."""

    steps: tuple[Step, ...]
    comparisons: tuple[Comparison, ...]
    skipped: tuple[Skipped, ...]
    looks: tuple[Look, ...] = ()
    notes: tuple[str, ...] = ()
    command: str | None = None  # as it was typed; not from the API
