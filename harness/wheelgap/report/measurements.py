"""What `bench --out` and `explain --out` store: timings with no matrix and no gate around them."""

from dataclasses import dataclass, field

from wheelgap.causes.model import Gap
from wheelgap.introspect.model import Fingerprint
from wheelgap.measure.model import Comparison, Skipped


@dataclass(frozen=True)
class Measurements:
    """`bench` stores comparisons, and `explain` gaps, each of which holds its comparison."""

    skipped: tuple[Skipped, ...]
    comparisons: tuple[Comparison, ...] = ()
    gaps: tuple[Gap, ...] = ()
    fingerprints: dict[str, Fingerprint] = field(default_factory=dict)
    command: str | None = None
