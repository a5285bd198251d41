"""Comparisons as blocks: each one's result, what ran, what did not, and where they were timed."""

import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from wheelgap.measure import scaling, stretches
from wheelgap.measure.data import DataKind, kinds
from wheelgap.measure.model import Comparison, Excess, Feeding, Observed, Skipped, Threads
from wheelgap.measure.suites.model import MARK
from wheelgap.measure.usage import wording
from wheelgap.report import terminal
from wheelgap.report.conditions import Hardware, grouped, is_capped, work
from wheelgap.report.document import (
    Badge,
    Block,
    Group,
    Paragraph,
    Piece,
    Span,
    Table,
    Verbatim,
    paragraphs,
)
from wheelgap.system import devices
from wheelgap.system.text import counted, some, speed_interval, speed_ratio

_UNITS = (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9))
_SIDES = "AB"


def render(comparisons: Sequence[Comparison], skipped: Sequence[Skipped]) -> str:
    """What `bench` prints. A note that holds for every comparison is said once, at the end."""
    seen = Counter(note for each in comparisons for note in _notes(each))
    common = [note for note, count in seen.items() if count == len(comparisons) > 1]
    blocks: list[Block] = []
    for each in (each for each in comparisons if not each.job.suite):
        own = [note for note in _notes(each) if note not in common]
        blocks.append(statement(each, [*basis(each), *paragraphs(own, "note")]))
    blocks += suites(comparisons, common)
    notes = paragraphs(common, "note")
    return terminal.render([*blocks, *not_run(skipped), *notes, *footer(comparisons)])


def suites(compared: Iterable[Comparison], said: Collection[str] = ()) -> Iterator[Group]:
    """One table for each suite and pair of sides. Notes in `said` are left out."""
    benchmarks = (each for each in compared if each.job.suite)
    for (suite, a, b, threads), own in grouped(benchmarks, _suite_key).items():
        count = Counter(each.verdict for each in own)
        verdicts = [
            Badge(kind, f"{count[kind]} {kind},")
            for kind in ("slower", "faster", "same", "inconclusive")
            if count[kind]
        ]
        warned = dict.fromkeys(line for each in own for line in each.runtime_differences)
        blocks = [*_sides(a, b), *paragraphs(warned, "warning", "warned"), *_benchmarks(own, said)]
        status: tuple[Badge | str, ...] = *verdicts, f"of {counted(len(own), 'benchmark')}"
        yield Group(work(suite, threads=threads), blocks, status)


def _suite_key(each: Comparison) -> tuple[str, str, str, int]:
    return str(each.job.suite), each.a, each.b, each.threads


def _benchmarks(compared: Sequence[Comparison], said: Collection[str]) -> Iterator[Block]:
    """The table, with the largest gaps first, and what there is to add on single benchmarks."""
    # What all the names begin with is left out: their file, or else their folder.
    first, *others = {each.workload.partition(MARK)[0] for each in compared}
    folder = os.path.commonpath([first, *others])
    cut = len(folder) + (bool(folder) if others else len(MARK))
    places = {"slower": 0, "faster": 1, "inconclusive": 2, "same": 3}
    ordered = sorted(
        compared, key=lambda c: (places[c.verdict], has_gap(c) and min(c.ratio, 1 / c.ratio))
    )
    rows = [
        (
            Badge(each.verdict),
            duration(each.a_seconds),
            duration(each.b_seconds),
            f"{1 / each.ratio:.2f}×",
            f"[{1 / high:.2f}, {1 / low:.2f}]" if low and high else "",
            each.workload[cut:],
        )
        for each in ordered
        for low, high in [each.interval]
    ]
    yield Table(("", "A", "B", "B/A", "", "time per call of"), rows, right=(1, 2, 3))
    notes = defaultdict(list)
    for each in ordered:
        for excess in each.excesses:
            yield Paragraph(f"{each.workload[cut:]}: {wording.of(excess, each.item)}.", "memory")
        for note in (note for note in _notes(each) if note not in said):
            notes[note].append(each.workload[cut:])
    for note, names in notes.items():
        yield Paragraph(f"{some(names, 3)}: {note}" if len(names) < len(rows) else note, "note")


def _sides(a: str, b: str) -> list[Paragraph]:
    return [
        Paragraph((Span(side, "letter"), Span(label, "name")), kind="sides")
        for side, label in zip(_SIDES, (a, b), strict=True)
    ]


def statement(each: Comparison, more: Iterable[Block] = (), heading: str = "") -> Group:
    """A comparison's result, its sides, any warnings and what ran, and then `more`.

    `heading` stands in place of its `title`.
    """
    sides = _sides(each.a, each.b)
    warned = paragraphs(warnings(each), "warning", "warned")
    warned += (_excess(excess, each.item) for excess in each.excesses)
    return Group(heading or title(each), [*sides, *warned, *_details(each), *more], result(each))


def title(each: Comparison) -> str:
    """The work, with the threads that the library granted, as in `lstm (2 threads)`."""
    name, capped = each.title, is_capped(each)
    a, b = (side.threads.granted for side in (each.a_observed, each.b_observed))
    if not _data_kind(each) or not a or not b:
        return work(name, each.device, each.threads, capped)
    granted = counted(a, _thread(each)) if a == b else f"{a} → {b} {_thread(each)}s"
    offered = None if each.threads == a == b else each.threads
    return f"{work(name, each.device, offered, capped)}, {granted}"


def result(each: Comparison) -> tuple[Piece, ...]:
    """As in `B takes 10.5× as long [10.1, 10.9]: 11.0 µs → 116 µs per call`."""
    lead = {
        "faster": "B is",
        "slower": "B takes",
        "same": "B is the same speed,",
        "inconclusive": "inconclusive,",
    }[each.verdict]
    amounts = _times(each)
    if _data_kind(each):
        amounts = f"{rate(each.a_seconds)} → {rate(each.b_seconds)} {each.item}s/s"
    return (
        Badge(each.verdict, f"{lead} {speed_ratio(each.ratio)}"),
        Span(f"{speed_interval(each.ratio, each.interval)}: {amounts}", "quiet"),
    )


def has_gap(each: Comparison) -> bool:
    """Whether one side is shown to be faster."""
    return each.verdict in ("faster", "slower")


def warnings(each: Comparison) -> list[str]:
    """Why the two sides may not have done the same work."""
    differs = [each.outputs.summary] if each.outputs.equal is False else []
    return [*differs, *each.runtime_differences]


def basis(each: Comparison) -> Iterator[Paragraph]:
    """What the times come from, and how the outputs compare unless that is a warning."""
    source = f"from {counted(len(each.pairs), 'pair')} of processes"
    if each.stretches:
        runs = f"uninterrupted runs of {stretches.like(each.stretches).seconds:.2g} s"
        if each.stretch_check == "decides":
            source = f"from {counted(len(each.stretches), 'pair')} of {runs}"
        else:
            source += f"; {runs} {'agree' if each.stretch_check == 'agrees' else 'disagree'}"
    # Where the result gives rates, the times are still to be said.
    yield Paragraph(f"{_times(each)}, {source}" if _data_kind(each) else source, "timed")
    if each.outputs.equal is not False:
        yield Paragraph(each.outputs.summary)


def not_run(skipped: Iterable[Skipped]) -> list[Group]:
    """A block for all the workloads that one side left out for one reason, failures first."""
    found = []
    groups = grouped(skipped, lambda each: (each.failed, each.target, each.reason))
    for failed, target, reason in sorted(groups, key=lambda key: not key[0]):
        same = groups[failed, target, reason]
        names = ", ".join(work(each.workload.name, threads=each.threads) for each in same)
        status = Badge("failed to run" if failed else "not run"), f"on {names}"
        said = Verbatim(reason) if "\n" in reason else Paragraph(reason)
        found.append(Group(Span(target, "name"), [said], status))
    return found


def footer(comparisons: Sequence[Comparison]) -> Iterator[Block]:
    """Any thread scaling, and the conditions that the ratios hold under."""
    if not comparisons:
        return
    for curve in scaling.curves(comparisons):
        yield Group(f"scaling of {curve.workload}", [_scaling(curve)], Span(curve.target, "name"))
    first = comparisons[0]
    yield Paragraph(f"Measured on {Hardware.of(first.machine)}. Ratios hold only there.")
    margin = f"{100 * first.margin:g}%"
    yield Paragraph(f"Intervals are {first.confidence:.0%}, and the margin is {margin}.")
    yield from data(comparisons)


def data(comparisons: Sequence[Comparison]) -> list[Paragraph]:
    """What the workloads read, if they say."""
    read = dict.fromkeys(each.data for each in comparisons if each.data)
    return [Paragraph(f"{'; '.join(read)}.", "Data")] if read else []


def threads_seen(threads: Threads) -> str:
    """As in `2 ran, 1.9 of 2 cores busy`."""
    crowded = ", oversubscribed" if threads.oversubscribed else ""
    busy = f"{threads.busy_cores:.1f} of {counted(threads.cores, 'core')} busy"
    capped = f", capped at {threads.cap}" if threads.cap and threads.cap == threads.granted else ""
    return f"{threads.ran} ran, {busy}{crowded}{capped}"


def duration(seconds: float) -> str:
    """A time to three figures, as in `1.85 ms`."""
    name, size = unit(seconds)
    return f"{seconds / size:#.3g}".removesuffix(".") + f" {name}"


def unit(seconds: float) -> tuple[str, float]:
    """The unit that suits a time, and the seconds in it."""
    return next((each for each in _UNITS if seconds >= each[1]), _UNITS[-1])


def rate(seconds: float) -> str:
    """Items a second, from the seconds that one takes."""
    return f"{1 / seconds:,.0f}" if seconds <= 0.01 else f"{1 / seconds:.3g}"


def _data_kind(each: Comparison) -> DataKind | None:
    """The kind of data whose items the work is counted in. It has the words for that work."""
    return next((kind for kind in kinds() if kind.item == each.item), None)


def _thread(each: Comparison) -> str:
    return kind.thread if (kind := _data_kind(each)) else "thread"


def _times(each: Comparison) -> str:
    return f"{duration(each.a_seconds)} → {duration(each.b_seconds)} per {each.item}"


def _notes(each: Comparison) -> list[str]:
    return [note for note in each.notes if note not in each.runtime_differences]


def _details(each: Comparison) -> Iterator[Paragraph]:
    """What ran, caps on threads, the threads needed, and the devices' clocks, where these apply."""
    a, b = each.a_observed, each.b_observed
    yield from paragraphs(each.job.workload.setup.splitlines(), "setup")
    for side, feeding in zip(_SIDES, (each.a_feeding, each.b_feeding), strict=True):
        yield from [_feeding(side, feeding, each)] if feeding else []
    for side, seen in zip(_SIDES, (a, b), strict=True):
        yield from [_cap(side, seen, _thread(each))] if seen.threads.cap else []
    if each.a_sustaining and each.b_sustaining:
        yield Paragraph(
            f"to sustain {rate(1 / each.a_sustaining.items_per_second)} {each.item}s/s, A needs "
            f"about {counted(each.a_sustaining.estimated_threads, _thread(each))} and B about "
            f"{each.b_sustaining.estimated_threads:,}, if each has its own core and is as fast as "
            "those measured",
            "estimate",
        )
    if a.work and a.work == b.work:
        yield Paragraph(a.work, "work")
    for side, seen in zip(_SIDES, (a, b), strict=True):
        if a.work != b.work:
            yield Paragraph(str(seen.work), f"work of {side}")
        yield from paragraphs(f"{side} on {_clocks(each.device, one)}" for one in seen.gpus)


def _excess(excess: Excess, item: str) -> Paragraph:
    label = "start-up" if excess.measure == "startup" else "memory"
    return Paragraph(wording.of(excess, item), label, "warned" * (excess.measure == "growth"))


def _feeding(side: str, each: Feeding, of: Comparison) -> Paragraph:
    verdict = {True: "is input-bound", False: "is not input-bound", None: "may be input-bound"}
    fed, synthetic, alone = map(
        rate, (each.fed_seconds, each.synthetic_seconds, each.input_seconds)
    )
    return Paragraph(
        f"{side} {verdict[each.input_bound]}: it needs about "
        f"{counted(each.threads_needed, _thread(of))} and has {each.threads}. "
        f"{of.item.capitalize()}s/s: {fed} fed by the pipeline, {synthetic} on synthetic data, "
        f"{alone} from the pipeline alone"
    )


def _cap(side: str, seen: Observed, thread: str) -> Paragraph:
    threads, asked = seen.threads, seen.side.threads
    start = f"{side} caps itself at {counted(threads.cap or 0, thread)} on this machine"
    if threads.granted == threads.cap:
        return Paragraph(f"{start}, as its users get it; --threads {asked} lifts the cap")
    return Paragraph(f"{start}; the cap was lifted for this measurement")


def _clocks(device: str, card: devices.Clocks) -> str:
    readings = {
        f"cores at {card.sm_mhz} of {card.max_sm_mhz or '?'} MHz": card.sm_mhz,
        f"memory at {card.memory_mhz} MHz": card.memory_mhz,
        f"{card.celsius} °C": card.celsius,
        f"{card.busy_percent}% busy": card.busy_percent,
    }
    known = ", ".join(text for text, value in readings.items() if value is not None)
    # A stored result may be from a device that no plug-in here offers.
    kind = offered.title if (offered := devices.known().get(device)) else device
    return f"{kind} {card.index} ({card.name}, driver {card.driver}): {known or 'clocks unknown'}"


def _scaling(curve: scaling.Scaling) -> Table:
    rows = [
        (
            counted(point.threads, "thread"),
            f"{rate(1 / point.items_per_second)}/s",
            speed_ratio(point.speedup),
            threads_seen(point.observed),
        )
        for point in curve.points
    ]
    return Table(("threads", "rate", "speed", "seen"), rows, right=(1, 2), headed=False)
