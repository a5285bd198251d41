"""A stored result, arranged as every report reads it: its gaps by size, its cells by urgency."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from wheelgap.causes import axes
from wheelgap.causes.model import Gap
from wheelgap.gate.model import FAILED, Result
from wheelgap.matrix import Cell
from wheelgap.measure.model import Comparison, Side, Skipped
from wheelgap.report import comparisons, findings, gaps
from wheelgap.report.conditions import Conditions, Hardware, grouped
from wheelgap.report.run_record import Measurements, Run
from wheelgap.system.text import counted, some

Standing = Literal["fails", "no wheel", "undecided", "passes", "ungated", "not built"]
Stored = Run | Measurements

VERDICTS = ("slower", "faster", "inconclusive", "same")
# An axis's effects are read from every two cells, which grows too long to read or to compute.
MOST_CELLS_FOR_AXES = 48
_ONLY = {
    "faster": "{b} is faster than {a}",
    "slower": "{b} is slower than {a}",
    "same": "{b} is as fast as {a}",
    "inconclusive": "{b} against {a} is inconclusive",
}


@dataclass(frozen=True)
class Timed:
    """A comparison and its number in the stored result. Unless `explained`, its gap is bare."""

    number: int
    gap: Gap
    explained: bool

    @property
    def comparison(self) -> Comparison:
        return self.gap.comparison

    @property
    def conditions(self) -> Conditions:
        return Conditions.of(self.comparison)


@dataclass(frozen=True)
class Candidate:
    """A cell, or a side of `bench`, with everything that was found out about it."""

    number: int
    id: str
    built: bool
    gate: Result | None
    failure: str | None
    timed: tuple[Timed, ...]
    skipped: tuple[Skipped, ...]
    is_baseline: bool
    # It was wanted only for work that could not be done here, as on an accelerator.
    left_out: bool = False

    @property
    def standing(self) -> Standing:
        if self.failure is not None:
            return "no wheel"
        if self.gate is None:
            return "not built" if self.left_out else "ungated"
        return "passes" if self.gate.passed else "fails" if self._fails else "undecided"

    @property
    def verdict(self) -> str:
        return {
            "fails": "fails the gate" if self.built else "would not pass",
            "no wheel": "no wheel",
            "undecided": "gate not decided",
            "passes": "passes the gate",
            "ungated": "not gated",
            "not built": "not built",
        }[self.standing]

    @property
    def blocks(self) -> bool:
        """Whether it keeps the run from passing. A published wheel's findings do not."""
        crashed = any(each.failed for each in self.skipped)
        held = self.built and self.standing in ("fails", "undecided")
        return held or crashed or self.standing == "no wheel"

    @property
    def is_slower(self) -> bool:
        return any(each.comparison.verdict == "slower" for each in self.timed)

    @property
    def _fails(self) -> bool:
        return self.gate is not None and self.gate.exit_code == FAILED


class Overview:
    """A run, or what `bench` or `explain` stored, with all that a report works out from it."""

    def __init__(self, stored: Stored) -> None:
        self.stored = stored
        self.run = stored if isinstance(stored, Run) else None
        self.comparisons = stored.comparisons or tuple(gap.comparison for gap in stored.gaps)
        explained = {_identity(gap.comparison): gap for gap in stored.gaps}
        self.timed = tuple(
            Timed(number, gap or _bare(each), gap is not None)
            for number, each in enumerate(self.comparisons, 1)
            for gap in [explained.get(_identity(each))]
        )
        self.candidates = sorted(self._candidates(), key=_urgency)

    @cached_property
    def gaps(self) -> list[Timed]:
        """The comparisons that show a gap: by their baselines, and then the largest first."""
        order = gaps.reading_order(self.comparisons)
        found = (each for each in self.timed if comparisons.has_gap(each.comparison))
        return sorted(found, key=lambda each: order(each.comparison))

    @cached_property
    def without_gap(self) -> list[Timed]:
        """The other comparisons, the most pressing first."""
        return sorted((e for e in self.timed if not comparisons.has_gap(e.comparison)), key=_rank)

    def leading(self, count: int) -> tuple[list[Timed], list[Timed]]:
        """The `count` largest gaps with the `count` largest losses, and then the other gaps.

        A report that shows only the first list cannot hide a slower wheel behind faster ones.
        """
        largest = sorted(self.gaps, key=_rank)
        losses = [each for each in largest if each.comparison.verdict == "slower"]
        first = {each.number for each in (*largest[:count], *losses[:count])}
        parts = grouped(self.gaps, lambda each: each.number in first)
        return parts.get(True, []), parts.get(False, [])

    @cached_property
    def baselines(self) -> Counter[str]:
        """How many comparisons each side is the baseline of."""
        return Counter(each.a for each in self.comparisons)

    @cached_property
    def machines(self) -> dict[Hardware, str]:
        """Each kind of machine that timed something, with its name in the report."""
        timing = [each.machine for each in self.comparisons]
        kinds = dict.fromkeys(map(Hardware.of, timing or ([self.run.machine] if self.run else [])))
        # Accelerators are listed only for work on them, which does not make two machines of one.
        listed = {replace(kind, gpus=()) for kind in kinds if kind.gpus}
        whole = (kind for kind in kinds if kind not in listed)
        return {kind: f"machine {number}" for number, kind in enumerate(whole, 1)}

    @property
    def is_spread(self) -> bool:
        """Whether two comparisons may come from two hosts, even ones that describe alike."""
        return bool(self.run and (self.run.workers or self.run.merged_from))

    def title(self, conditions: Conditions) -> str:
        """The work, and the machine that did it if there were several."""
        return conditions.work + self._where(conditions.hardware)

    def heading(self, each: Comparison) -> str:
        """Like `title`, for one comparison, with the threads that it was granted."""
        return comparisons.title(each) + self._where(Hardware.of(each.machine))

    @cached_property
    def outcome(self) -> Literal["passes", "fails", "incomplete", "measured"]:
        """`measured`: all went well, but no wheel was built, so the gate decides nothing."""
        if any(each.built and each.standing == "fails" for each in self.candidates):
            return "fails"
        if (self.run and self.run.exit_code) or any(each.blocks for each in self.candidates):
            return "incomplete"
        built = [each.standing for each in self.candidates if each.built]
        return "passes" if set(built) == {"passes"} else "measured"

    @property
    def headline(self) -> str:
        built = [each for each in self.candidates if each.built and each.failure is None]
        if self.outcome == "fails":
            failing = sum(each.standing == "fails" for each in built)
            return f"{_some(failing, len(built))} {'fails' if failing == 1 else 'fail'} the gate"
        if self.outcome == "incomplete":
            return f"Incomplete: {', '.join(self._troubles()) or 'part of the run is missing'}"
        if self.outcome == "measured":
            return self._speed()
        passing = f"{_some(len(built), len(built))} {'pass' if built[1:] else 'passes'} the gate"
        if slower := sum(each.is_slower for each in built):
            which = "is" if not built[1:] else "1 is" if slower == 1 else f"{slower} are"
            return f"{passing}, but {which} slower than a baseline"
        return passing

    @property
    def tally(self) -> dict[str, int]:
        """How many comparisons came to each verdict, or were not run."""
        counts: Counter[str] = Counter(each.verdict for each in self.comparisons)
        counts["not run"] = len(self.stored.skipped)
        return {name: counts[name] for name in (*VERDICTS, "not run") if counts[name]}

    @property
    def notes(self) -> list[str]:
        """The run's own notes, the user's files that no comparison read, and a spent budget."""
        unread = (n for each in self.comparisons for n in each.left_out)
        notes = [*(self.run.notes if self.run else ()), *dict.fromkeys(unread)]
        if starved := sum(gap.out_of_time for gap in self.stored.gaps):
            notes.append(
                f"No time was left to measure the causes of {counted(starved, 'gap')}. "
                "Raise --budget, or give such a pair to `wheelgap explain`."
            )
        return notes

    @property
    def remarks(self) -> list[str]:
        """What a reader of the headline must also know."""
        if not self.run:
            return [*self._leaks(), "These are timings only: no gate was applied.", *self.notes]
        failing = sum(not each.built and each.standing == "fails" for each in self.candidates)
        published = (
            f"{counted(failing, 'published wheel')} would not pass the gate; "
            "only built wheels decide the run."
        )
        troubles = ", ".join(self._troubles()) if self.outcome == "fails" else ""
        return [
            *self._leaks(),
            *([f"Also incomplete: {troubles}."] if troubles else []),
            *([published] if failing else []),
            *self.notes,
        ]

    def effects(self, *, only_new: bool = False) -> tuple[axes.AxisEffects, ...]:
        """What each axis adds, fitted to the ratios of one kind of machine at a time.

        `only_new` leaves out a workload whose effects would only repeat its comparisons.
        """
        cells = self.run.cells if self.run else {}
        found: list[axes.AxisEffects] = []
        for conditions, group in grouped(self.comparisons, Conditions.of).items():
            if len(ids := _sides(group)) <= MOST_CELLS_FOR_AXES:
                name = self.title(replace(conditions, threads=1, capped=False))
                own = [cells[each] for each in ids if each in cells]
                found += [
                    replace(each, workload=name)
                    for each in axes.effects(own, group)
                    if not only_new or says_more(each, own, group)
                ]
        return tuple(found)

    @property
    def axes_left_out(self) -> bool:
        """Whether a workload has too many cells for `effects`."""
        groups = grouped(self.comparisons, Conditions.of).values()
        return any(len(_sides(group)) > MOST_CELLS_FOR_AXES for group in groups)

    def _candidates(self) -> Iterator[Candidate]:
        run = self.run
        cells = run.cells if run else {}

        def cell(label: str, of: Side | Skipped) -> str:
            return of.cell if of.cell and of.cell in cells else label

        timed = grouped(
            self.timed, lambda each: cell(each.comparison.b, each.comparison.b_observed.side)
        )
        skipped = grouped(self.stored.skipped, lambda each: cell(each.target, each))
        gates = findings.by_target(run.gate) if run else {}
        failures = {each.cell: each.reason for each in run.failed} if run else {}
        built = set(run.built if run else ())
        baselines = {cell(each.a, each.a_observed.side) for each in self.comparisons}
        for number, name in enumerate(dict.fromkeys([*cells, *failures, *timed, *skipped]), 1):
            yield Candidate(
                number,
                name,
                name in built,
                gates.get(name),
                failures.get(name),
                tuple(sorted(timed.get(name, ()), key=_rank)),
                tuple(skipped.get(name, ())),
                name in baselines,
                bool(run) and name not in cells and name not in timed,
            )

    def _where(self, own: Hardware) -> str:
        if len(self.machines) < 2:
            return ""
        names = [n for kind, n in self.machines.items() if own in (kind, replace(kind, gpus=()))]
        return f" on {' or '.join(names)}"

    def _leaks(self) -> list[str]:
        """A sentence on the sides that leak, if any do."""
        leaking = {
            (each.a, each.b)[excess.side]: None
            for each in self.comparisons
            for excess in each.excesses
            if excess.is_leak
        }
        return [f"Leaks memory: {some(list(leaking))}."] if leaking else []

    def _troubles(self) -> Iterator[str]:
        if lost := sum(each.standing == "no wheel" for each in self.candidates):
            yield f"{counted(lost, 'cell')} gave no wheel"
        if crashed := sum(each.failed for each in self.stored.skipped):
            yield f"{counted(crashed, 'comparison')} failed to run"
        if open_ := sum(each.built and each.standing == "undecided" for each in self.candidates):
            yield f"the gate could not decide on {counted(open_, 'wheel')}"

    def _speed(self) -> str:
        if not self.comparisons:
            return "Nothing was timed"
        if not self.comparisons[1:]:
            (only,) = self.comparisons
            differs = ", and the output differs" if only.outputs.equal is False else ""
            return _ONLY[only.verdict].format(a=only.a, b=only.b) + differs
        total = counted(len(self.comparisons), "comparison")
        if found := len(self.gaps):
            return f"{counted(found, 'gap')} in speed in {total}"
        return f"No gap {'is established ' * ('inconclusive' in self.tally)}in {total}"


def says_more(
    found: axes.AxisEffects, cells: Sequence[Cell], compared: Sequence[Comparison]
) -> bool:
    """Whether the effects hold an interaction, or a choice of build that no comparison timed alone.

    Two builds that each meet only the published wheel are such a case.
    """

    def step(effect: axes.Effect) -> tuple[str, frozenset[str | None]]:
        move = effect.moves[0]
        return move.axis, frozenset((move.before, move.after))

    alone = (one for each in compared for one in axes.effects(cells, [each]))
    timed = {step(effect) for each in alone for effect in each.main}
    of_builds = {step(effect) for effect in found.main if not effect.moves[0].with_libraries}
    return bool(found.interactions or of_builds - timed)


def _sides(compared: Sequence[Comparison]) -> list[str]:
    return list(dict.fromkeys(side for each in compared for side in (each.a, each.b)))


def _identity(each: Comparison) -> tuple[object, ...]:
    return each.a, each.b, Conditions.of(each), each.ratio


def _bare(each: Comparison) -> Gap:
    work = each.workload, each.device, each.threads
    return Gap(each.a, each.b, *work, each.ratio, each.interval, each.verdict, each)


def _rank(each: Timed) -> tuple[int, float]:
    return gaps.rank(each.comparison)


def _urgency(each: Candidate) -> tuple[object, ...]:
    fails = each.built and each.standing == "fails"
    first = [_rank(timed) for timed in each.timed[:1]]
    return not fails, not each.blocks, not each.is_slower, not each.built, not first, first


def _some(count: int, total: int) -> str:
    if total == 1:
        return "The built wheel"
    if count == total:
        return "Both built wheels" if total == 2 else f"All {total} built wheels"
    return f"{count} of {total} built wheels"
