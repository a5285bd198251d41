"""Takes the confirmed causes of one gap down to their parts, within a session's rounds."""

import contextlib
import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from time import monotonic

from wheelgap.cache import failure_reasons
from wheelgap.causes.blame import Evidence
from wheelgap.causes.descriptions import Draft
from wheelgap.causes.difference import A, B, Difference, Files
from wheelgap.causes.differences import packages
from wheelgap.causes.hybrid_runs import GapTimings
from wheelgap.causes.inside import changes, compiled, counts
from wheelgap.causes.inside.changes import Inside
from wheelgap.causes.inside.counts import Graph
from wheelgap.causes.inside.files import Contents
from wheelgap.causes.inside.narrowing import Narrowing
from wheelgap.causes.inside.parts import Lead, Part, Parts, Wave
from wheelgap.causes.model import LEAST_SHARE, Effort
from wheelgap.causes.search import Search
from wheelgap.causes.shares import FEWEST_ROUNDS
from wheelgap.causes.trials import Trial
from wheelgap.measure import schedule
from wheelgap.measure.rounds import Round
from wheelgap.measure.schedule import Wanted
from wheelgap.measure.session import Session
from wheelgap.measure.stretches import Length
from wheelgap.system import machine, progress

# What going down may add to the explanation of one workload. A round may overrun its estimate.
SECONDS = 27.0
# Stretches take far longer, so they are done without if short turns show this much of a gap.
_SEEN_IN_TURNS = 0.5
_KINDS = ("release", "sources", "data", "module")


@dataclass
class Allowance:
    """The seconds that are `left` for going down. They run from `start` until `stop`."""

    left: float
    _since: float | None = None
    _has_stretches: bool = False

    @classmethod
    def of(cls, effort: Effort) -> "Allowance":
        """That of one workload. Whoever asks for builds is ready to wait."""
        return cls(math.inf if effort.rebuild else SECONDS)

    def start(self, *, has_stretches: bool = False) -> None:
        """Count the present round. With `has_stretches`, its stretches too are for going down."""
        self._since = self._since or monotonic()
        self._has_stretches |= has_stretches

    def stop(self, stretch_seconds: float) -> None:
        """Take the round from what is left, if it was counted."""
        if self._since:
            others = 0 if self._has_stretches else stretch_seconds
            self.left -= max(monotonic() - self._since - others, 0)
        self.reset()

    def reset(self) -> None:
        """Count nothing: the round that was planned may never run."""
        self._since, self._has_stretches = None, False


@dataclass(frozen=True)
class Shared:
    """What the gaps of one session share. `graphs` has the counted calls of each side."""

    session: Session
    allowance: Allowance
    rebuild: bool
    graphs: dict[int, Graph] = field(default_factory=dict)

    def end_round(self, running: Round) -> None:
        own = [sum(t.whole_seconds for t in each) for each in running.row.stretches.values()]
        self.allowance.stop(max([sum(own) / machine.core_count(), *own]))


class Descent:
    """Ask for the `wanted` variants, `learn` from their round, and at last have causes `deepened`.

    An error in here costs only the level below the cause, and becomes one of its `notes`.
    """

    def __init__(
        self, shared: Shared, known: Evidence, timings: GapTimings, search: Search
    ) -> None:
        self._shared, self._known, self._timings, self._search = shared, known, timings, search
        self._insides: dict[frozenset[Difference], Inside] = {}
        self._each_variant = 0.0
        self._changes_in = functools.cache(functools.partial(compiled.changes, known))

    def wanted(self, seconds: float, stretch: Length | None) -> list[Wanted]:
        """The swaps that the allowance has room for. The last of it goes to proofs."""
        session, allowance = self._shared.session, self._shared.allowance
        stretch = None if self._timings.by_short_turns else stretch
        sides, usual = frozenset(self._timings.of_sides), session.costs.seconds
        # Hybrids that fail at once make a round look cheap, so the dearest estimate stands.
        self._each_variant = max(self._each_variant, usual(sides, seconds) / len(sides))

        def cost(variants: frozenset[int]) -> float:
            """To make a new hybrid's files and bytecode takes about as long as its round."""
            new = variants - session.runner.imported.keys()
            return usual(variants, seconds, stretch) + self._each_variant * len(new)

        # A proof runs both sides, and a hybrid of each.
        explores = min(allowance.left, session.left) > FEWEST_ROUNDS * 2 * cost(sides)
        found = [Wanted(sides)] if self._due() and explores else []
        for narrowing in filter(None, (each.narrowing for each in self._insides.values())):
            own = narrowing.wanted(explores=explores)
            found += (replace(each, seconds=seconds, stretch=stretch) for each in own)
        if found := schedule.choose(found, cost, allowance.left):
            allowance.start(has_stretches=any(each.stretch for each in found))
        return found

    def learn(self, running: Round) -> None:
        """Begin on the causes that are confirmed by now, and take in the round's samples."""
        for inside in self._insides.values():
            if inside.narrowing:
                with self._guarding(inside):
                    inside.narrowing.update()
        for trial in self._due() if self._shared.allowance.left > 0 else ():
            self._shared.allowance.start()
            if not self._insides:
                self._timings = replace(self._timings, by_short_turns=self._shows_in_turns())
            inside = self._insides[frozenset(trial.differences)] = Inside(trial)
            with self._guarding(inside), progress.step("Listing the changes that ran"):
                self._begin(inside, running)

    def deepened(self, cause: Draft) -> Draft:
        """A cause with the changes behind it, and with what stopped the search for them."""
        inside = self._insides.get(frozenset(cause.differences))
        due = (each for each in self._due() if {*each.differences} == {*cause.differences})
        if not inside and (trial := next(due, None)):
            inside = Inside(trial, stopped=changes.OUT_OF_TIME)
        if not inside:
            return cause
        with self._guarding(inside):
            self._look_into_modules(inside)
            return changes.deepened(cause, inside, self._known)
        return changes.deepened(cause, Inside(inside.trial, stopped=inside.stopped), self._known)

    def narrowing_of(self, trial: Trial) -> Narrowing | None:
        """The swaps of the parts of a confirmed trial, if there were any."""
        inside = self._insides.get(frozenset(trial.differences))
        return inside.narrowing if inside else None

    def _due(self) -> list[Trial]:
        causes = (each for trial in self._search.trials for each in trial.causes())
        return [
            each
            for each in causes
            if each.share >= LEAST_SHARE and frozenset(each.differences) not in self._insides
            if any(one.kind in _KINDS for one in each.differences)
        ]

    def _shows_in_turns(self) -> bool:
        runs, sides = self._timings.runs, self._timings.of_sides
        seen, whole = (
            each.moved(sides, sides, (sides[A], sides[A]))
            for each in (runs.short_rounds, runs.rounds)
        )
        return bool(
            seen and whole and whole.seconds and seen.seconds / whole.seconds >= _SEEN_IN_TURNS
        )

    def _begin(self, inside: Inside, running: Round) -> None:
        known, sides, graphs = self._known, self._known.sides, self._shared.graphs
        both = {a.name: (a, b) for a, b in packages.paired(sides) if a and b}
        own = [d for d in inside.trial.differences if d.kind in _KINDS and d.component in both]
        if any(each.kind in ("release", "sources") for each in own):
            graphs |= counts.count(
                running, {*self._timings.of_sides} & running.processes.keys() - graphs.keys()
            )
        a, b = (graphs.get(at, Graph()) for at in self._timings.of_sides)
        inside.often = None if sides.excess else counts.more_often((a, b), sides.slow)
        contents = [
            Contents(known, each, both[each.component], (a, b), self._sources_of) for each in own
        ]
        inside.parts = [part for each in contents for part in each.parts]
        rebuild = self._shared.rebuild
        if searched := [e for e in contents if not e.is_one_file or (rebuild and e.modules)]:
            inside.narrowing = Narrowing(
                self._timings,
                inside.trial,
                self._search.steps_before(inside.trial),
                list(map(_together, zip(*(each.waves for each in searched), strict=True))),
                sides.slow_first,
                checks_output=bool(sides.comparison.outputs.equal),
            )

    def _sources_of(self, files: tuple[Files, Files]) -> Sequence[Part]:
        return compiled.parts(self._known, files) if self._shared.rebuild else ()

    def _look_into_modules(self, inside: Inside) -> None:
        """Read the sources of the modules that a swap blames, or else that none has cleared."""
        narrowing = inside.narrowing
        if narrowing and narrowing.found:
            sets = [(each.parts, not each.doubt) for each in narrowing.found]
        else:
            left = [each for each in inside.parts if not (narrowing and narrowing.is_cleared(each))]
            sets = [(frozenset(left), inside.is_one_file)]
        inside.in_sources, inside.on_sources = [], []
        for parts, is_confirmed in sets:
            a, b = (frozenset(f for each in parts for f in each.files[side]) for side in (A, B))
            is_proven = is_confirmed and all(each.kind == "module" for each in parts)
            found, notes = self._changes_in((a, b), is_proven=is_proven)
            inside.in_sources += found
            inside.on_sources += notes

    @contextlib.contextmanager
    def _guarding(self, inside: Inside) -> Iterator[None]:
        """Builds take what they take."""
        session = self._shared.session
        try:
            with session.uncounted() if self._shared.rebuild else contextlib.nullcontext():
                yield
        except Exception as error:
            reason = failure_reasons.reason(error, self._known.sides.comparison.b)
            inside.narrowing, inside.stopped = None, reason


def _together(waves: Sequence[Wave]) -> Wave:
    def leads(found: Parts) -> list[Lead]:
        return [lead for each in waves for lead in each(found)]

    return leads
