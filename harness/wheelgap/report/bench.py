"""Comparisons, for the terminal."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.measure import scaling, stretches
from wheelgap.measure.model import Comparison, Feeding, Observed, Skipped, Threads
from wheelgap.report.conditions import grouped, is_capped, work
from wheelgap.system.devices import Clocks
from wheelgap.system.text import counted


def speed(comparison: Comparison) -> str:
    """B's speed over A's, in words that cannot be read the wrong way round."""
    low, high = comparison.interval
    ratio = f"{comparison.ratio:.2f}×"
    interval = "(too few pairs for an interval)" if low is None else f"[{low:.2f}, {high:.2f}]"
    if comparison.verdict == "faster":
        return f"{ratio} faster {interval}"
    return f"{comparison.verdict}: {ratio} the speed {interval}"


def rates(comparison: Comparison) -> str:
    """Each side's images a second, with its decode threads. Empty for work on anything else."""
    if comparison.item != "image":
        return ""
    text = f"{rate(comparison.a_seconds)} → {rate(comparison.b_seconds)} images/s"
    a, b = (each.threads.granted for each in (comparison.a_observed, comparison.b_observed))
    if not a or not b:
        return text
    return f"{text} on " + (counted(a, "decode thread") if a == b else f"{a} → {b} decode threads")


def result(comparison: Comparison) -> str:
    """The ratio, the rates, and a warning if the sides' outputs differ."""
    changed = "but the output differs" if comparison.outputs.equal is False else ""
    return ", ".join(filter(None, [speed(comparison), changed, rates(comparison)]))


def headline(comparison: Comparison) -> str:
    workload = work(comparison.title, comparison.device, comparison.threads, is_capped(comparison))
    return f"{workload}  {comparison.a} → {comparison.b}   {result(comparison)}"


def basis(comparison: Comparison) -> str:
    """What the times come from, and how long the runs were that checked them."""
    pairs = f"from {counted(len(comparison.pairs), 'pair')} of processes"
    if not comparison.stretches:
        return pairs
    length = f"{stretches.like(comparison.stretches).seconds:.2g} s"
    if comparison.stretch_check == "decides":
        return (
            f"from {counted(len(comparison.stretches), 'pair')} of uninterrupted runs of {length}"
        )
    verb = "agree" if comparison.stretch_check == "agrees" else "disagree"
    return f"{pairs}; uninterrupted runs of {length} {verb}"


def details(comparison: Comparison, names: tuple[str, str] | None = None) -> list[str]:
    """What ran, caps on threads, the threads needed, and the GPUs' clocks, where these apply."""
    a, b = comparison.a_observed, comparison.b_observed
    labels = names or ((comparison.a, comparison.b) if comparison.a != comparison.b else ("A", "B"))
    feedings = comparison.a_feeding, comparison.b_feeding
    setup = comparison.job.workload.setup.splitlines()
    lines = [f"setup: {line}" for line in setup]
    lines += [_feeding(label, each) for label, each in zip(labels, feedings, strict=True) if each]
    lines += [_cap(name, one) for name, one in zip(labels, (a, b), strict=True) if one.threads.cap]
    lines += _sustaining(labels, comparison)
    if a.work == b.work:
        lines += [f"work: {a.work}"] if a.work else []
    for label, observed in zip(labels, (a, b), strict=True):
        lines += [f"work of {label}: {observed.work}"] if a.work != b.work else []
        lines += [f"{label} on {_gpu(gpu)}" for gpu in observed.gpus]
    return lines


def render(comparisons: Sequence[Comparison], skipped: Sequence[Skipped]) -> str:
    # A note that holds for every comparison is said once.
    seen = Counter(note for each in comparisons for note in _notes(each))
    common = [note for note, count in seen.items() if count == len(comparisons) > 1]
    blocks = [
        *("\n".join(_comparison(each, common)) for each in comparisons),
        *("\n".join(_scaling(curve)) for curve in scaling.curves(comparisons)),
        *map(_skipped, by_reason(skipped)),
        "\n".join([*(f"note: {note}" for note in common), *_conditions(comparisons)]),
    ]
    return "\n\n".join(filter(None, blocks))


def footer(comparisons: Sequence[Comparison]) -> str:
    """Any thread scaling, and the conditions that the ratios hold under."""
    blocks = [*map(_scaling, scaling.curves(comparisons)), _conditions(comparisons)]
    return "\n\n".join("\n".join(block) for block in blocks)


def by_reason(skipped: Iterable[Skipped]) -> list[Skipped]:
    """One entry for all the workloads that a side left out for one reason, failures first."""
    groups = grouped(skipped, lambda each: (each.target, each.reason, each.failed)).values()
    joined = (
        replace(
            group[0],
            workload=WorkloadSpec(
                ", ".join(work(each.workload.name, threads=each.threads) for each in group)
            ),
            threads=None,
        )
        for group in groups
    )
    return sorted(joined, key=lambda each: not each.failed)


def _comparison(each: Comparison, said: list[str]) -> Iterator[str]:
    yield headline(each)
    yield from (f"  {line}" for line in each.runtime_differences)
    times = f"{duration(each.a_seconds)} → {duration(each.b_seconds)} per {each.item}"
    yield f"  {times}, {basis(each)}"
    yield from (f"  {line}" for line in details(each))
    yield f"  {each.outputs.summary}"
    yield from (f"  note: {note}" for note in _notes(each) if note not in said)


def _notes(each: Comparison) -> list[str]:
    return [note for note in each.notes if note not in each.runtime_differences]


def _feeding(label: str, each: Feeding) -> str:
    verdict = {True: "is input-bound", False: "is not input-bound", None: "may be input-bound"}
    fed, synthetic, alone = map(
        rate, (each.fed_seconds, each.synthetic_seconds, each.input_seconds)
    )
    return (
        f"{label} {verdict[each.input_bound]}: it needs about "
        f"{counted(each.threads_needed, 'decode thread')} and has {each.threads}. "
        f"Images/s: {fed} fed by the pipeline, {synthetic} on synthetic data, "
        f"{alone} from the pipeline alone"
    )


def _cap(label: str, observed: Observed) -> str:
    threads, asked = observed.threads, observed.side.threads
    start = f"{label} caps itself at {counted(threads.cap or 0, 'decode thread')} on this machine"
    if threads.granted == threads.cap:
        return f"{start}, as its users get it; --threads {asked} lifts the cap"
    return f"{start}; the cap was lifted for this measurement"


def _sustaining(labels: Sequence[str], comparison: Comparison) -> Iterator[str]:
    a, b = comparison.a_sustaining, comparison.b_sustaining
    if a and b:
        yield (
            f"estimate: to sustain {rate(1 / a.items_per_second)} images/s, {labels[0]} needs "
            f"about {counted(a.estimated_threads, 'decode thread')} and {labels[1]} about "
            f"{b.estimated_threads:,}, if each has its own core and is as fast as those measured"
        )


def _gpu(gpu: Clocks) -> str:
    readings = {
        f"cores at {gpu.sm_mhz} of {gpu.max_sm_mhz or '?'} MHz": gpu.sm_mhz,
        f"memory at {gpu.memory_mhz} MHz": gpu.memory_mhz,
        f"{gpu.celsius} °C": gpu.celsius,
        f"{gpu.busy_percent}% busy": gpu.busy_percent,
    }
    known = ", ".join(text for text, value in readings.items() if value is not None)
    return f"GPU {gpu.index} ({gpu.name}, driver {gpu.driver}): {known or 'clocks unknown'}"


def rate(seconds: float) -> str:
    return f"{1 / seconds:,.0f}" if seconds <= 0.01 else f"{1 / seconds:.3g}"


def _scaling(curve: scaling.Scaling) -> Iterator[str]:
    yield f"scaling of {curve.workload}  {curve.target}"
    for point in curve.points:
        asked = counted(point.threads, "thread")
        each_second = f"{rate(1 / point.items_per_second)}/s"
        seen = threads_seen(point.observed)
        yield f"  {asked:<11}{each_second:>10}  {point.speedup:5.2f}×   {seen}"


def threads_seen(threads: Threads) -> str:
    crowded = ", oversubscribed" if threads.oversubscribed else ""
    busy = f"{threads.busy_cores:.1f} of {counted(threads.cores, 'core')} busy"
    capped = f", capped at {threads.cap}" if threads.cap and threads.cap == threads.granted else ""
    return f"{threads.ran} ran, {busy}{crowded}{capped}"


def _skipped(each: Skipped) -> str:
    return f"{each.workload}  {each.target}   not run\n{textwrap.indent(each.reason, '  ')}"


def _conditions(comparisons: Sequence[Comparison]) -> Iterator[str]:
    if not comparisons:
        return
    first = comparisons[0]
    hardware = ", ".join(
        [first.machine.cpu, counted(first.machine.cores, "core"), *first.machine.gpus]
    )
    yield f"Measured on {hardware}; ratios hold for this machine only."
    yield f"Intervals are {first.confidence:.0%}, and the margin is {100 * first.margin:g}%."
    if data := dict.fromkeys(each.data for each in comparisons if each.data):
        yield f"Data: {'; '.join(data)}."


def duration(seconds: float) -> str:
    units = (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6))
    unit, size = next((unit for unit in units if seconds >= unit[1]), ("ns", 1e-9))
    return f"{seconds / size:#.3g}".removesuffix(".") + f" {unit}"
