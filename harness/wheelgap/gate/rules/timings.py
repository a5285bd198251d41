"""`speed`, `output` and `memory`: the target beside its baseline on a workload."""

from collections.abc import Iterator

from wheelgap.gate import this_machine
from wheelgap.gate.rule import Answer, Defect, Seen, Subject, Undecided
from wheelgap.measure.model import Comparison, OtherMeasure, Skipped
from wheelgap.measure.usage import wording
from wheelgap.system.text import speed_interval, speed_ratio

# A peak is much higher from this many times the baseline's, and this many bytes more.
_PEAK_RATIO, _PEAK_BYTES = 1.5, 32_000_000
_EXPLAIN = "`wheelgap explain BASELINE TARGET` names the cause"


def speed(subject: Subject) -> Iterator[Answer]:
    """`speed`: an error only if the whole interval lies beyond the allowed slowdown."""
    allowed = subject.policy.max_slowdown
    for timing in subject.timings:
        if isinstance(timing, Comparison):
            yield _speed(timing, allowed)
        elif _is_own_failure(timing, subject):
            yield Defect(
                "error",
                f"It does not get through {timing.workload}, so users' runs will not either. "
                + timing.reason,
                "Read the log, and run `wheelgap check --import` to see whether it loads at all.",
            )
        else:
            yield _not_run(timing)


def output(subject: Subject) -> Iterator[Answer]:
    """`output`: the target must give what its baseline gives on the same input."""
    for timing in subject.timings:
        if isinstance(timing, Skipped):
            yield _not_run(timing)
        elif timing.outputs.equal is None and not timing.job.suite:
            yield Undecided(f"{_job(timing)}: {timing.outputs.summary}")
        elif timing.outputs.equal is not False:
            yield Seen(f"{_job(timing)}: {timing.outputs.summary}")
        else:
            yield Defect(
                "error",
                f"{_job(timing)} gives other results than {timing.a} on the same input: "
                f"{timing.outputs.summary.rstrip('.')}. Users' numbers change when they upgrade.",
                "Find what changed with `wheelgap diff`, or waive the rule if the change is meant.",
            )


def memory(subject: Subject) -> Iterator[Answer]:
    """`memory`: a leak that the baseline lacks is an error, and a much higher peak a warning."""
    for timing in subject.timings:
        if isinstance(timing, Skipped):
            yield _not_run(timing, because="speed")
        else:
            yield _memory(timing)


def _memory(timing: Comparison) -> Answer:
    for each in (each for each in timing.excesses if each.side):
        said = f"On {_job(timing)}, {wording.of(each, timing.item, (timing.a, 'it'))}."
        if each.is_leak:
            lacked = f" {timing.a} has no such leak." * (not each.a)
            return Defect(
                "error",
                f"{said}{lacked} Users' long-running jobs run out of memory.",
                f"{_EXPLAIN}. If it is a cache that is meant to grow so large, waive the rule.",
            )
        if each.measure == "growth":
            return Defect("warning", said, f"A larger --budget may tell which. {_EXPLAIN}.")
        if each.measure == "peak" and each.b >= max(_PEAK_RATIO * each.a, each.a + _PEAK_BYTES):
            return Defect("warning", f"{said} Jobs that fitted may no longer.", f"{_EXPLAIN}.")
    used = timing.memory
    peaks = " → ".join(_known("peak", each) for each in (used.a_peak, used.b_peak))
    growths = " → ".join(_known("growth", each) for each in (used.a_growth, used.b_growth))
    return Seen(f"{_job(timing)}: peak {peaks}; growth per {timing.item} {growths}")


def _known(measure: OtherMeasure, value: float | None) -> str:
    return "unknown" if value is None else wording.figure(measure, value)


def _speed(timing: Comparison, allowed: float) -> Answer:
    low, high = timing.interval
    more = "Give it more time with --budget, or a quieter machine."
    if low is None or high is None:
        return Undecided(f"{_job(timing)}: too few samples for an interval. {more}")
    measured = (
        f"{_job(timing)} {'takes' if timing.ratio < 1 else 'is'} {speed_ratio(timing.ratio, 3)} "
        f"as {timing.a} {speed_interval(timing.ratio, timing.interval, 3)}"
    )
    if timing.runtime_differences:
        measured += f" (with the baseline as A: {' '.join(timing.runtime_differences).rstrip('.')})"
    limit = f"the allowed slowdown of {100 * allowed:g}% in speed"
    if high < 1 - allowed:
        grows = any(each.measure == "growth" and each.side for each in timing.excesses)
        return Defect(
            "error",
            f"{measured}. The whole interval lies beyond {limit}, so users' jobs take longer.",
            "Its memory also grows, and taking new memory costs time. Mend that, and check again."
            if grows
            else f"{_EXPLAIN} and the build change for it.",
        )
    if low < 1 - allowed:
        return Undecided(f"{measured}, an interval that straddles {limit}. {more}")
    return Seen(measured)


def _is_own_failure(skipped: Skipped, subject: Subject) -> bool:
    """Whether the target crashed, and not for want of a device, driver or runtime here."""
    is_own = skipped.failed and not skipped.machine_lacks and skipped.target == subject.target.label
    return is_own and not this_machine.lacking_library(skipped.reason)


def _not_run(skipped: Skipped, because: str | None = None) -> Answer:
    said = f"{skipped.workload} did not run on {skipped.target}: {skipped.reason}"
    return Seen(said) if skipped.is_excused else Undecided(said, because=because)


def _job(timing: Comparison) -> str:
    threads = "1 thread" if timing.threads == 1 else f"{timing.threads} threads"
    return f"{timing.workload} ({timing.device}, {threads})"
