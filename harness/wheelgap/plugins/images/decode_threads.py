"""Estimates of the decode threads that a side needs, to feed its training or to sustain a rate."""

import math
from collections.abc import Mapping, Sequence
from statistics import geometric_mean

from wheelgap.plugin import Feeding, Observed, Sustaining, interval

# The probes of a training workload: training with no pipeline, and the pipeline with no training.
SYNTHETIC, INPUT = PROBES = "synthetic", "input"
# Processes differ by a few percent, so one that is this far apart needs no second.
_BEYOND_NOISE = math.log(1.5)

# Each round's seconds per image: in the two probes, and fed by the pipeline (None).
_Rounds = Sequence[Mapping[str | None, float]]


def estimate(
    observed: Observed, seconds: float, rounds: _Rounds, rate: float | None
) -> tuple[Feeding | None, Sustaining | None]:
    """Both estimates, as a `Workload.estimate_threads`."""
    fed = feeding(rounds, observed)
    return fed, sustaining(rate, seconds, observed, fed)


def feeding(rounds: _Rounds, observed: Observed) -> Feeding | None:
    """Whether training waits for its input. None if no round had the probes."""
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


def sustaining(
    rate: float | None, seconds: float, observed: Observed, fed: Feeding | None = None
) -> Sustaining | None:
    """From a side's seconds per image, supposing that every thread is as fast as those measured.

    None if no rate is given, or the side did not say how many threads it decodes on.
    """
    threads = observed.threads
    if not rate or not threads.granted:
        return None
    # In training, the pipeline's own speed counts, and not that of the steps that it feeds.
    per_thread = 1 / (fed.input_seconds if fed else seconds) / threads.granted
    return Sustaining(rate, math.ceil(rate / per_thread), per_thread)


def _is_positive(values: Sequence[float]) -> bool | None:
    if min(values) > _BEYOND_NOISE or max(values) < -_BEYOND_NOISE:
        return values[0] > 0
    if len(values) < 2:
        return None
    _, low, high = interval(values)
    return True if low > 0 else False if high < 0 else None
