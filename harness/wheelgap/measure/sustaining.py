"""How many decode threads a side would need to sustain a rate. It is an estimate."""

import math
from collections.abc import Iterable

from wheelgap.errors import BadInput
from wheelgap.measure import catalog
from wheelgap.measure.model import Feeding, Job, Observed, Sustaining


def estimate(
    rate: float | None, seconds: float, observed: Observed, feeding: Feeding | None = None
) -> Sustaining | None:
    """From a side's seconds per item, supposing that every thread is as fast as those measured.

    None if no rate is given, or the workload has no decode threads.
    """
    threads = observed.threads
    if not rate or not threads.granted:
        return None
    # In training, the pipeline's own speed counts, and not that of the steps that it feeds.
    per_thread = 1 / (feeding.input_seconds if feeding else seconds) / threads.granted
    return Sustaining(rate, math.ceil(rate / per_thread), per_thread)


def check(jobs: Iterable[Job]) -> None:
    """Raise `BadInput` if a rate is given and none of the jobs has decode threads."""
    asking = {job.workload for job in jobs if job.sustain}
    if asking and not any(catalog.find(name).granted_threads for name in asking):
        able = ", ".join(name for name, each in catalog.built_in().items() if each.granted_threads)
        raise BadInput(
            f"--sustain estimates decode threads, and no chosen workload has any. Time {able}."
        )
