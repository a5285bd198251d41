"""Runs hybrids in a session's rounds, checks each one, and gives their times to the searches."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from wheelgap.causes import hybrids
from wheelgap.causes.difference import A, B, Difference, Sides, Step
from wheelgap.causes.hybrids import Hybrid
from wheelgap.causes.shares import FEWEST_ROUNDS, Rounds, Variants
from wheelgap.causes.usage import excesses
from wheelgap.measure import outputs, statistics
from wheelgap.measure.model import Excess
from wheelgap.measure.rounds import Round
from wheelgap.measure.session import Session
from wheelgap.measure.workers.overlay import Overlay


@dataclass(frozen=True)
class _Expected:
    """What a hybrid must be seen to do: load its files, and give the output of one of `sides`."""

    hybrid: Hybrid
    sides: Variants
    may_mix_outputs: bool


class HybridRuns:
    """The hybrids of all the gaps in one session. Gaps that need the same hybrid share it.

    `rounds` has the times of every side and hybrid that has not failed. `short_rounds` has those
    of their short turns, even where `rounds` goes by stretches.
    """

    def __init__(self, session: Session) -> None:
        self.rounds = self.short_rounds = Rounds()
        self._session, self._runner = session, session.runner
        self._variants: dict[str, int] = {}
        self._expected: dict[int, _Expected] = {}
        self._faults: dict[int, str | None] = {}
        self._of_excess: dict[Excess, Rounds] = {}

    def variant(self, hybrid: Hybrid, at: int, sides: Variants, same_output: bool) -> int:
        """The number of the variant that runs a hybrid of `sides[at]`. It may be that of a side.

        `same_output` says whether the two sides gave the same output.
        """
        runner, like = self._runner, sides[at]
        own, other = runner.sides[like], runner.sides[sides[1 - at]]
        side = replace(hybrid.side, label=own.label)
        if hybrid.overlay == Overlay() and side == own:
            return like
        if hybrid.overlay == Overlay() and replace(side, label=other.label) == other:
            return sides[1 - at]
        if (key := repr((like, side, hybrid.overlay))) not in self._variants:
            new, old = ((each.wheel, each.python, each.dependencies) for each in (side, own))
            if new != old:
                with self._session.uncounted():
                    self._variants[key] = runner.join([side, other])[0]
            else:
                self._variants[key] = runner.add_hybrid(side, like, hybrid.overlay)
            # Where several settings change the output, a hybrid's must be a mixture.
            may_mix = hybrid.keeps_code and not same_output
            self._expected[self._variants[key]] = _Expected(hybrid, sides, may_mix)
        return self._variants[key]

    def check(self, running: Round) -> None:
        """See whether each hybrid that ran for the first time was what it was meant to be."""
        runner = self._runner
        for at in running.processes.keys() & self._expected.keys() - self._faults.keys():
            hybrid = self._expected[at].hybrid
            self._faults[at] = hybrid.fault(runner.imported[at]) or self._other_output(at)
            if at in runner.overlays:  # outputs can be large, and only the sides' are needed again
                runner.samples[at].clear()

    def read_times(self, *, by_stretches: bool) -> None:
        """Fill `rounds` from the session's table: from its stretches, or from its short turns."""
        self.short_rounds = self._times(by_stretches=False)
        self.rounds = self._times(by_stretches=True) if by_stretches else self.short_rounds
        self._of_excess.clear()

    def _times(self, *, by_stretches: bool) -> Rounds:
        times = []
        for row in self._session.table:
            ran = row.stretches if by_stretches else row.turns
            kept = [at for at in ran if at not in self._runner.stages and not self.failure(at)]
            if by_stretches:
                times.append({at: statistics.untrimmed(ran[at]) for at in kept})
            else:
                times.append(row.per_item(kept))
        return Rounds(times)

    def rounds_of(self, excess: Excess) -> Rounds:
        """As `rounds`, in the measure of an excess."""
        if excess not in self._of_excess:
            values = []
            for row in self._session.table:
                kept = (at for at in row.turns if at not in self._runner.stages)
                values.append(
                    excesses.samples(row, [n for n in kept if not self.failure(n)], excess)
                )
            self._of_excess[excess] = Rounds(values, excess.measure)
        return self._of_excess[excess]

    def why_unmeasured(self, excess: Excess, *variants: int) -> str | None:
        """A reason, if one of these variants has run often enough and never given a value."""
        rounds, values = self.rounds, self.rounds_of(excess)
        is_blind = any(
            rounds.count(at) > 2 * FEWEST_ROUNDS and not values.count(at) for at in variants
        )
        return "It could not be measured." if is_blind else None

    def failure(self, *variants: int) -> str | None:
        """Why one of these variants does not count, or None if they all do."""
        failed = self._runner.failures
        reasons = (failed[at].reason if at in failed else self._faults.get(at) for at in variants)
        return next(filter(None, reasons), None)

    def _other_output(self, at: int) -> str | None:
        expected = self._expected[at]
        own, *sides = (self._runner.samples[each] for each in (at, *expected.sides))
        if any(outputs.compare(own, each[:1]).equal for each in sides):
            return None
        if not all(outputs.compare(each[:1], each[-1:]).equal for each in sides):
            return None
        return None if expected.may_mix_outputs else "Its output is neither A's nor B's."


@dataclass(frozen=True)
class GapTimings:
    """The `Timings` of one gap's search. `tested` are the differences that are not idle."""

    runs: HybridRuns
    sides: Sides
    of_sides: Variants
    tested: Sequence[Difference]
    by_short_turns: bool = False

    @property
    def rounds(self) -> Rounds:
        excess = self.sides.excess
        times = self.runs.short_rounds if self.by_short_turns else self.runs.rounds
        return self.runs.rounds_of(excess) if excess else times

    def variants(self, steps: Sequence[Step]) -> Variants:
        made = [hybrids.make(self.sides, at, steps, self.tested) for at in (A, B)]
        same_output = bool(self.sides.comparison.outputs.equal)
        a, b = (self.runs.variant(made[at], at, self.of_sides, same_output) for at in (A, B))
        return a, b

    def failure(self, *variants: int) -> str | None:
        excess = self.sides.excess
        unmeasured = self.runs.why_unmeasured(excess, *variants) if excess else None
        return self.runs.failure(*variants) or unmeasured
