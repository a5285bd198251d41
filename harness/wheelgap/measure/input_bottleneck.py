"""Whether training waits for its input, and how many decode threads would keep up with it."""

import math
from collections.abc import Mapping, Sequence
from statistics import geometric_mean

from wheelgap.measure import statistics
from wheelgap.measure.model import Feeding, Observed
from wheelgap.measure.workload import INPUT, SYNTHETIC

# Processes differ by a few percent, so one that is this far apart needs no second.
_BEYOND_NOISE = math.log(1.5)


def judge(rounds: Sequence[Mapping[str | None, float]], observed: Observed) -> Feeding | None:
    """From each round's seconds per image: fed by the pipeline (None), and in the two probes."""
    if not rounds:
        return None
    fed, synthetic, alone = (
        geometric_mean(each[stage] for each in rounds) for stage in (None, SYNTHETIC, INPUT)
    )
    threads = observed.threads.granted or observed.side.threads
    return Feeding(
        input_bound=_is_positive([math.log(each[INPUT] / each[SYNTHETIC]) for each in rounds]),
        threads=threads,
        threads_needed=math.ceil(threads * alone / synthetic),
        fed_seconds=fed,
        synthetic_seconds=synthetic,
        input_seconds=alone,
    )


def _is_positive(values: Sequence[float]) -> bool | None:
    if min(values) > _BEYOND_NOISE or max(values) < -_BEYOND_NOISE:
        return values[0] > 0
    if len(values) < 2:
        return None
    _, low, high = statistics.interval(values)
    return True if low > 0 else False if high < 0 else None
