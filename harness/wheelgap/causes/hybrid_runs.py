"""One session's sides and hybrids as the search for causes sees them: lanes and their times."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from wheelgap.causes import hybrids, profiles, ranking
from wheelgap.causes.difference import A, B, Case, Difference, Sides, Step
from wheelgap.causes.hybrids import Hybrid
from wheelgap.causes.profiles import Profiles
from wheelgap.causes.profiling.attribution import Attribution
from wheelgap.causes.profiling.footprint import Footprint
from wheelgap.causes.search import Search
from wheelgap.causes.shares import Lanes, Rounds
from wheelgap.measure import outputs, statistics
from wheelgap.measure.rounds import Round
from wheelgap.measure.session import Session
from wheelgap.measure.workers.overlay import Overlay


class Lab:
    """`lanes` are those of each gap's sides. `rounds` has the times of every lane that counts."""

    def __init__(self, session: Session) -> None:
        self.lanes: dict[Case, Lanes] = {}
        self.rounds = Rounds()
        self.sampled: defaultdict[int, list[profiles.Sampled]] = defaultdict(list)
        self._session, self._runner = session, session.runner
        self._footprints: dict[int, Footprint] = {}
        self._attribution = Attribution()
        self._hybrids: dict[str, int] = {}
        self._checks: dict[int, tuple[Hybrid, Case]] = {}
        self._faults: dict[int, str | None] = {}

    def sides(self, case: Case) -> Sides:
        """The gap, with what each of its sides loaded."""
        a, b = map(self._footprint, self.lanes[case])
        return Sides(case, (a, b))

    def profile(self, running: Round, lanes: Collection[int], perf: Path | None) -> None:
        """Add a profile of each of these sides to `sampled`. Raises `ToolFailed`."""
        places = {at: self._attribution.of(self._footprint(at)) for at in lanes}
        try:
            for at, each in profiles.sample(running, self._runner.observed, places, perf).items():
                self.sampled[at].append(each)
        finally:
            self._attribution.release()

    def lane(self, case: Case, at: int, hybrid: Hybrid) -> int:
        """The lane that runs a hybrid of one side. It may be that of a side, or already in use."""
        runner, like = self._runner, self.lanes[case][at]
        own, other = runner.sides[like], runner.sides[self.lanes[case][1 - at]]
        side = replace(hybrid.side, label=own.label)
        if hybrid.overlay == Overlay() and side == own:
            return like
        if hybrid.overlay == Overlay() and replace(side, label=other.label) == other:
            return self.lanes[case][1 - at]
        if (key := repr((like, side, hybrid.overlay))) not in self._hybrids:
            if (side.wheel, side.python, side.dependencies) != (
                own.wheel,
                own.python,
                own.dependencies,
            ):
                with self._session.uncounted():
                    self._hybrids[key] = runner.join([side, other])[0]
            else:
                self._hybrids[key] = runner.add_hybrid(side, like, hybrid.overlay)
            self._checks[self._hybrids[key]] = hybrid, case
        return self._hybrids[key]

    def check(self, running: Round) -> None:
        """See whether each hybrid that ran for the first time was what it was meant to be."""
        runner = self._runner
        for at in running.processes.keys() & self._checks.keys() - self._faults.keys():
            hybrid, case = self._checks[at]
            self._faults[at] = hybrid.fault(runner.imported[at]) or self._other_output(at, case)
            if at in runner.overlays:  # outputs can be large, and only the sides' are needed again
                runner.samples[at].clear()

    def read_table(self, *, by_stretches: bool) -> None:
        """Fill `rounds` from the session's table: from its stretches, or from its short turns."""
        times = []
        for row in self._session.table:
            ran = row.stretches if by_stretches else row.turns
            lanes = [at for at in ran if at not in self._runner.stages and not self.failure(at)]
            if by_stretches:
                times.append({at: statistics.untrimmed(ran[at]) for at in lanes})
            else:
                times.append(row.per_item(lanes))
        self.rounds = Rounds(times)

    def failure(self, *lanes: int) -> str | None:
        """Why one of these lanes does not count."""
        failures = self._runner.failures
        reasons = (failures[at].reason if at in failures else self._faults.get(at) for at in lanes)
        return next(filter(None, reasons), None)

    def _footprint(self, at: int) -> Footprint:
        if at not in self._footprints:
            python = self._runner.environments[at].python
            self._footprints[at] = Footprint(self._runner.imported[at], python)
        return self._footprints[at]

    def _other_output(self, at: int, case: Case) -> str | None:
        own, *sides = (self._runner.samples[each] for each in (at, *self.lanes[case]))
        if any(outputs.compare(own, each[:1]).equal for each in sides):
            return None
        if not all(outputs.compare(each[:1], each[-1:]).equal for each in sides):
            return None
        # Where several settings change the output, a hybrid's must be a mixture.
        may_mix = self._checks[at][0].keeps_code and not case.comparison.outputs.equal
        return None if may_mix else "Its output is neither A's nor B's."


def begin_search(
    lab: Lab, sides: Sides, differences: Sequence[Difference], profiles: Profiles | None
) -> Search:
    """A search whose swaps are run as hybrids in the lab."""
    found = ranking.find(sides, differences, profiles)
    active = [each for each in differences if each not in found.idle]
    return Search(_GapLanes(lab, sides, active), differences, found)


class _GapLanes:
    def __init__(self, lab: Lab, sides: Sides, active: Sequence[Difference]) -> None:
        self._lab, self._sides, self._active = lab, sides, active
        self.failure = lab.failure

    @property
    def rounds(self) -> Rounds:
        return self._lab.rounds

    def lanes(self, steps: Sequence[Step]) -> Lanes:
        a, b = (hybrids.make(self._sides, at, steps, self._active) for at in (A, B))
        return self._lab.lane(self._sides.case, A, a), self._lab.lane(self._sides.case, B, b)
