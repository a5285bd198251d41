"""Finds which stage of a workload holds the gap.

The workload is timed as a ladder: each rung runs one stage more than the rung below it, and a
stage's time is the difference between the two.
"""

import itertools
from collections.abc import Mapping, Sequence
from statistics import fmean

from wheelgap.causes.model import LEAST_SHARE, Estimate, Stage
from wheelgap.causes.shares import Variants
from wheelgap.measure import statistics
from wheelgap.measure.rounds import Row
from wheelgap.measure.runner import Runner
from wheelgap.measure.sampling import SHORT_SECONDS
from wheelgap.measure.schedule import Wanted
from wheelgap.measure.session import Session

# The seconds per item that each stage adds to A and to B, in one round.
Ladders = tuple[Mapping[str, float], Mapping[str, float]]

# Stages name no cause, so they get only a few rounds.
_FEWEST_ROUNDS, _MOST_ROUNDS = 3, 5
# No further round is needed once each stage's share is known to within this much.
_NARROW_SHARE = 0.15


def rungs(runner: Runner, side: int) -> dict[str, int]:
    """A side's variant for each stage, in the order in which the ladder adds them."""
    return {name: runner.stage_of(side, name) for name in runner.workload.rungs(runner.job.device)}


def added(runner: Runner, row: Row, side: int) -> dict[str, float]:
    """The seconds per item that each stage added in one round, in the order of the work."""
    variants, heights = rungs(runner, side), [0.0]
    times = row.per_item([at for at in row.turns if at in runner.stages])
    for variant in variants.values():
        # A rung that adds no work is not timed, so that noise cannot be laid at its door.
        heights.append(times.get(variant, heights[-1]))
    steps = dict(zip(variants, itertools.pairwise(heights), strict=True))
    return {s: steps[s][1] - steps[s][0] for s in runner.workload.stages(runner.job.device)}


def ladder(runner: Runner, seconds: float = SHORT_SECONDS) -> list[dict[str, float] | None]:
    """What each stage adds to each side, from a round of its own. None for a side that fails."""
    sides = [at for at in range(len(runner.sides)) if at not in runner.stages]
    variants = [{side, *rungs(runner, side).values()} for side in sides]
    with runner.started(set().union(*variants)) as running:
        running.take_turns(running.row.turns, seconds)
        runner.observe(running)
    return [
        added(runner, running.row, side) if len(own & running.row.turns.keys()) > 1 else None
        for side, own in zip(sides, variants, strict=True)
    ]


def wanted(session: Session, sides: Variants) -> Wanted | None:
    """One more round of both ladders, until their stages are known well enough."""
    variants = {at for side in sides for at in rungs(session.runner, side).values()}
    done = _done(session, sides)
    is_known = len(done) >= _MOST_ROUNDS or (len(done) >= _FEWEST_ROUNDS and _narrow(split(done)))
    if not variants or is_known or variants & session.runner.failures.keys():
        return None
    return Wanted(frozenset(variants), max(_FEWEST_ROUNDS - len(done), 1), SHORT_SECONDS)


def found(
    session: Session, sides: Variants, difference: float
) -> tuple[tuple[Stage, ...], str | None]:
    """The stages of a gap with that difference in time, or a note on why there are none."""
    runner = session.runner
    variants = (at for side in sides for at in rungs(runner, side).values())
    if failure := next(filter(None, map(runner.failures.get, variants)), None):
        return (), f"The stages were not timed: {failure.reason}"
    if len(done := _done(session, sides)) < _FEWEST_ROUNDS:
        return (), None
    if not agree(stages := split(done), difference):
        return (), "The stages are left out: timed apart, they did not add up to this gap."
    return stages, None


def split(done: Sequence[Ladders]) -> tuple[Stage, ...]:
    """Each stage's part of the difference in time that these same rounds show."""
    whole = fmean(sum(b.values()) - sum(a.values()) for a, b in done)
    stages = []
    for name in done[0][0]:
        difference = Estimate(*statistics.interval([b[name] - a[name] for a, b in done]))
        share = difference.value / whole if whole else 0.0
        times = fmean(a[name] for a, _ in done), fmean(b[name] for _, b in done)
        holds_gap = difference.leaves_out_zero and share >= LEAST_SHARE
        stages.append(Stage(name, *times, difference, share, holds_gap))
    return tuple(stages)


def agree(stages: Sequence[Stage], difference: float) -> bool:
    """Whether the ladder saw about the gap that the comparison did."""
    return 0.5 <= sum(stage.difference.value for stage in stages) / difference <= 2


def _done(session: Session, sides: Variants) -> list[Ladders]:
    runner, (a, b) = session.runner, sides
    ladders = [set(rungs(runner, side).values()) for side in sides]
    rows = (row for row in session.table if all(each & row.turns.keys() for each in ladders))
    return [(added(runner, row, a), added(runner, row, b)) for row in rows]


def _narrow(stages: Sequence[Stage]) -> bool:
    whole = abs(sum(stage.difference.value for stage in stages))
    widest = max(stage.difference.high - stage.difference.value for stage in stages)
    return widest <= _NARROW_SHARE * whole
