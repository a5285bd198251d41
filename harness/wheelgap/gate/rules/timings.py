"""`speed` and `output`: the target beside its baseline on a workload."""

from collections.abc import Iterator

from wheelgap.gate import this_machine
from wheelgap.gate.rule import Answer, Defect, Seen, Subject, Undecided
from wheelgap.measure.model import Comparison, Skipped
from wheelgap.system.text import speed_interval, speed_ratio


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
        elif timing.outputs.equal is None:
            yield Undecided(f"{_job(timing)}: {timing.outputs.summary}")
        elif timing.outputs.equal:
            yield Seen(f"{_job(timing)}: {timing.outputs.summary}")
        else:
            yield Defect(
                "error",
                f"{_job(timing)} gives other results than {timing.a} on the same input: "
                f"{timing.outputs.summary.rstrip('.')}. Users' numbers change when they upgrade.",
                "Find what changed with `wheelgap diff`, or waive the rule if the change is meant.",
            )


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
        return Defect(
            "error",
            f"{measured}. The whole interval lies beyond {limit}, so users' jobs take longer.",
            "`wheelgap explain BASELINE TARGET` names the cause and the build change for it.",
        )
    if low < 1 - allowed:
        return Undecided(f"{measured}, an interval that straddles {limit}. {more}")
    return Seen(measured)


def _is_own_failure(skipped: Skipped, subject: Subject) -> bool:
    """Whether the target crashed, and not for want of a device, driver or runtime here."""
    is_own = skipped.failed and not skipped.machine_lacks and skipped.target == subject.target.label
    return is_own and not this_machine.lacking_library(skipped.reason)


def _not_run(skipped: Skipped) -> Undecided:
    return Undecided(f"{skipped.workload} did not run on {skipped.target}: {skipped.reason}")


def _job(timing: Comparison) -> str:
    threads = "1 thread" if timing.threads == 1 else f"{timing.threads} threads"
    return f"{timing.workload} ({timing.device}, {threads})"
