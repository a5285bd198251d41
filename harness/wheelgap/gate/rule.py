"""What a rule is given, and what it may answer. Plug-ins use it, so it is light to import."""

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
    """One check. A library or a project lists its own under `rules`.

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
    """Something that a release can lose. The rule `lost-feature` asks for plug-ins' `losses`.

    `find` takes the baseline's fingerprint and the target's, and names each thing that was lost.
    A finding lists the losses of one harm by `rank`.
    """

    harm: Harm
    find: Callable[[Fingerprint, Fingerprint], Iterable[str]]
    rank: int


@dataclass(frozen=True)
class MachineLibraries:
    """Libraries that wheels leave out on purpose. `names` matches what is between `lib` and `.so`.

    - `driver`: it belongs to hardware of the kind `owner`, and a wheel must not bundle it.
    - `runtime`: projects leave it out so that a process holds one copy, or for its size.
    - `package`: it comes with the Python project `owner`, though it is not named after that.
    - `window system`: a wheel whose plug-ins need it holds a GUI toolkit.
    """

    kind: Literal["driver", "runtime", "package", "window system"]
    names: str
    owner: str = "device"


def listed(names: Iterable[object], limit: int = 4) -> str:
    """Names for a sentence: "a, b and c", or "a, b, c and 7 more"."""
    unique = list(dict.fromkeys(map(str, names)))
    if len(unique) > limit:
        unique[limit - 1 :] = [f"{len(unique) - limit + 1} more"]
    return " and ".join(filter(None, [", ".join(unique[:-1]), *unique[-1:]]))
