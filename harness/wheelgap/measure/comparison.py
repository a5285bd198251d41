"""A comparison's record, from its samples and its sides; or why their times do not compare."""

import math
from collections.abc import Iterator, Sequence
from statistics import geometric_mean

from wheelgap.measure import data, statistics
from wheelgap.measure.model import Comparison, Excess, Observed, Outputs, Pair, Side, Turn
from wheelgap.measure.runner import Runner
from wheelgap.measure.sampling import Sampling
from wheelgap.measure.usage.summary import Summary
from wheelgap.measure.workers import dependencies
from wheelgap.measure.workload import Probed
from wheelgap.system import machine
from wheelgap.system.devices import Device
from wheelgap.system.text import counted, speed_ratio

# Giving a run fresh input costs it some microseconds, which a longer run than this can bear.
_LEAST_SECONDS_FOR_TWO_METHODS = 2e-4


def of(
    runner: Runner,
    pair: tuple[int, int],
    sampling: Sampling,
    outputs: Outputs,
    probed: Sequence[Probed],
    elapsed: float,
    usage: Summary,
) -> Comparison:
    """The record for two variants that have had at least one round together.

    `probed` has each side's times in the workload's probes, and `elapsed` the seconds spent.
    """
    job, rules, seen = runner.job, sampling.rules, [runner.observed[at] for at in pair]
    a, b = (each.side for each in seen)
    differences = dependencies.differences(*seen)
    estimate = sampling.checked.estimate
    excesses = tuple(usage.excesses())
    notes = (*differences, *_sampling_notes(sampling, excesses), *_notes(runner, seen))
    seconds = (
        geometric_mean(each.a for each in sampling.deciding),
        geometric_mean(each.b for each in sampling.deciding),
    )
    estimator = runner.workload.estimate_threads or (lambda *_: (None, None))
    feedings, needs = zip(
        *(estimator(seen[at], seconds[at], probed[at], job.sustain) for at in (0, 1)), strict=True
    )
    return Comparison(
        a=a.label,
        b=b.label,
        runtime_differences=differences,
        workload=job.workload.name,
        device=job.device,
        threads=a.threads,
        ratio=estimate.ratio,
        interval=estimate.interval,
        verdict=estimate.verdict,
        a_seconds=seconds[0],
        b_seconds=seconds[1],
        item=runner.workload.item,
        margin=rules.margin,
        confidence=rules.confidence,
        alpha=rules.alpha,
        pairs=tuple(sampling.pairs),
        stretches=tuple(sampling.stretches),
        stretch_check=sampling.checked.outcome,
        outputs=outputs,
        a_observed=seen[0],
        b_observed=seen[1],
        machine=machine.describe(runner.device),
        job=job,
        data=runner.data.description if runner.data else None,
        elapsed_seconds=round(elapsed, 1),
        notes=tuple(dict.fromkeys(notes)),
        a_feeding=feedings[0],
        b_feeding=feedings[1],
        a_sustaining=needs[0],
        b_sustaining=needs[1],
        left_out=runner.data.notes if runner.data else (),
        memory=usage.memory,
        startup=usage.startup,
        excesses=excesses,
    )


def why_methods_differ(a: Side, b: Side, pairs: Sequence[Pair]) -> str | None:
    """The reason for giving no ratio, where the sides time a statement in different ways."""
    if not pairs or min(pairs[0].a, pairs[0].b) >= _LEAST_SECONDS_FOR_TWO_METHODS:
        return None
    return (
        f"The statement changes its input on one of {a.label} and {b.label} only, or in different "
        "ways, and is too short for the two to be timed alike. If the change is a cache or a flag, "
        "run the statement once at the end of --setup."
    )


def why_counts_differ(a: Side, b: Side, pairs: Sequence[Pair], margin: float) -> str | None:
    """The reason for giving no ratio, if `turn` returns more on one side than on the other.

    Sides with different arguments or threads may well be meant to do different amounts.
    """
    if (a.arguments, a.threads) != (b.arguments, b.threads) or not pairs:
        return None
    ours = [turn for pair in pairs for turn in pair.a_turns]
    theirs = [turn for pair in pairs for turn in pair.b_turns]
    if abs(math.log(_count(ours) / _count(theirs))) <= math.log1p(margin) / 2:
        return None
    # Counts that vary from call to call may differ by chance.
    is_constant = all(
        len(turns) > 1 and all(math.isclose(_count([each]), _count(turns)) for each in turns)
        for turns in (ours, theirs)
    )
    logs = [math.log(_count(each.a_turns) / _count(each.b_turns)) for each in pairs]
    if not is_constant and not statistics.significant(logs):
        return None
    return (
        f"turn() returns {_count(ours):,.6g} on {a.label} and {_count(theirs):,.6g} on {b.label}, "
        "so it is not clear that they do the same work. What it returns counts as the number of "
        "items done. Return the same number on both sides, or None to compare the time per call."
    )


def _count(turns: Sequence[Turn]) -> float:
    return sum(each.items for each in turns) / sum(each.calls for each in turns)


def _sampling_notes(sampling: Sampling, excesses: Sequence[Excess]) -> Iterator[str]:
    checked, estimate = sampling.checked, sampling.checked.estimate
    short = f"Short turns gave {speed_ratio(sampling.turns.ratio)}"
    if checked.outcome == "decides":
        yield (
            f"{short}, which uninterrupted runs contradict, so the result is from those. Work in "
            "the background, a timer or a rare stall can mislead short turns."
        )
    elif checked.outcome == "disputes":
        long = ", ".join(speed_ratio(each.a / each.b) for each in sampling.stretches)
        yield f"{short}, but uninterrupted runs gave {long}, so the interval spans them all."
    elif sampling.pairs != sampling.raw:
        yield "One side stalls now and then, so its slow turns are counted in full."
    if checked.is_contradicted and any(each.measure == "growth" for each in excesses):
        yield "A side that grows pays for fresh memory, whose cost varies with the machine's state."
    if checked.is_unsteady:
        yield "The ratio keeps changing as the sides run, as with a leak or a long warm-up."
    elif estimate.verdict == "inconclusive" and _is_narrow(
        estimate.interval, sampling.rules.margin
    ):
        yield "The gap lies at the edge of the margin."
    elif estimate.verdict == "inconclusive":
        done = f"{counted(len(sampling.pairs), 'pair')} of processes"
        yield f"The budget ended after {done}. Raise --budget, or use a quieter machine."


def _is_narrow(interval: tuple[float | None, float | None], margin: float) -> bool:
    low, high = interval
    return bool(low and high and math.log(high / low) <= math.log1p(margin) / 2)


def _notes(runner: Runner, seen: Sequence[Observed]) -> Iterator[str]:
    if seen[0].side.dependencies.of_its_time:
        yield dependencies.ON_OLDER
    for each in seen:
        yield from each.notes
        if not runner.has_spare_cores:
            yield from _thread_notes(each)
        if runner.device.is_accelerator:
            yield from _clock_notes(each, runner.device)
    yield from runner.data.notes if runner.data else ()
    if withheld := runner.withheld():
        yield withheld
    if runner.folders and runner.folders.note:
        yield runner.folders.note
    if runner.job.data and not runner.data:
        yield f"{runner.job.workload} reads no {data.kind().name}, so --data played no part in it."


def _clock_notes(observed: Observed, device: Device) -> Iterator[str]:
    label, title = observed.side.label, device.title
    if not observed.gpus:
        yield (
            f"No {title} is seen at work for {label}, so its clocks are unknown: "
            f"{device.why_no_clocks}."
        )
    for each in observed.gpus:
        if causes := " and ".join(each.throttled):
            yield f"{title} {each.index} was slowed by {causes} while {label} ran."


def _thread_notes(observed: Observed) -> Iterator[str]:
    side, threads = observed.side, observed.threads
    given = threads.granted or side.threads
    if threads.oversubscribed:
        cores = f"{threads.cores} core{'s' * (threads.cores != 1)}"
        yield f"Oversubscription in {side.label}: {threads.ran} threads competed for {cores}."
    # Threads that start and end within a turn show only in the cores that they kept busy.
    elif max(threads.ran, round(threads.busy_cores), 1) < min(given, threads.cores):
        yield f"{side.label} was given {given} threads, but only {threads.ran} ran."
