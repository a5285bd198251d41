"""What a rule is given, and what it may answer. Light to import: see `wheelgap.registry`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from wheelgap.introspect.model import Analysis, Fingerprint

if TYPE_CHECKING:
    from wheelgap.matrix import Policy
    from wheelgap.measure.model import Comparison, Skipped
    from wheelgap.targets import Target

Severity = Literal["error", "warning", "note"]


@dataclass(frozen=True)
class Defect:
    """`message` says what is wrong and what users will suffer from it."""

    severity: Severity
    message: str
    fix: str
    files: tuple[str, ...] = ()


@dataclass(frozen=True)
class Undecided:
    """`because` names another rule whose waiver also covers this."""

    reason: str
    because: str | None = None


@dataclass(frozen=True)
class Seen:
    """What a rule tried or measured and found in order."""

    detail: str


Answer = Defect | Undecided | Seen


@dataclass(frozen=True)
class Inspected:
    target: "Target"
    fingerprint: Fingerprint


@dataclass(frozen=True)
class Subject:
    """A target, with its baseline and their timings where those were asked for.

    Without an `analysis`, the rules that read the code leave its files not checked.
    """

    target: "Target"
    fingerprint: Fingerprint
    policy: "Policy"
    baseline: Inspected | Undecided | None = None
    timings: "tuple[Comparison | Skipped, ...]" = ()
    analysis: Analysis | None = None


@dataclass(frozen=True)
class Rule:
    """One check. Libraries and projects offer theirs under the topic "rules".

    `needs` is what the rule must have, and `looks_inside` makes a packed file leave it undecided.
    The report lists rules by `rank`, and those of one rank as they are given. With `reads_ldd`,
    its findings are also shown for pasted ldd output.
    """

    id: str
    judge: Callable[[Subject], Iterable[Answer]]
    needs: Literal["binaries", "wheel", "import", "baseline", "workload"] = "binaries"
    looks_inside: bool = False
    rank: int = 100
    reads_ldd: bool = False


@dataclass(frozen=True)
class Harm:
    """What users suffer from a loss, as the last sentence of its finding."""

    severity: Severity
    sentence: str


FAILS = Harm("error", "Code that relies on that now fails.")
SLOWER = Harm("warning", "What used that may now run slower.")


@dataclass(frozen=True)
class Loss:
    """An item of the topic "losses", which the rule `lost-feature` asks for.

    `find` takes the baseline's fingerprint and the target's, and names each thing that was lost.
    A finding lists the losses of one harm by `rank`.
    """

    harm: Harm
    find: Callable[[Fingerprint, Fingerprint], Iterable[str]]
    rank: int


def listed(names: Iterable[object], limit: int = 4) -> str:
    """Names for a sentence: "a, b and c", or "a, b, c and 7 more"."""
    unique = list(dict.fromkeys(map(str, names)))
    if len(unique) > limit:
        unique[limit - 1 :] = [f"{len(unique) - limit + 1} more"]
    return " and ".join(filter(None, [", ".join(unique[:-1]), *unique[-1:]]))
