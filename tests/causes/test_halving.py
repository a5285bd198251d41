"""Halving on simulated timings."""

import math
import random
from dataclasses import dataclass, field

import pytest

from tests.causes.cases import comparison
from wheelgap.causes.bisection.halving import MOST_FAILED_ENDS, Halving
from wheelgap.causes.bisection.timing import Noise
from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.measure.model import MARGIN, Skipped
from wheelgap.targets.ranges import Range


@dataclass
class Simulated:
    """Builds named 0, 1, … that take these times; `None` does not run.

    Looks have `noise` in each round, and the first one at a build in `misleading` is that far off.
    """

    times: list
    noise: float = 0.0
    misleading: dict = field(default_factory=dict)
    chance: random.Random = field(default_factory=lambda: random.Random(0))
    used: set = field(default_factory=set)
    rounds: int = 0
    pooled: Noise = field(default_factory=lambda: Noise(MARGIN))

    def gap(self, a, b):
        self.used |= {a, b}
        for each in a, b:
            if self.times[int(each)] is None:
                return Skipped(each, WorkloadSpec("decode"), "It crashed.", failed=True)
        return math.log(self.times[int(a)] / self.times[int(b)])

    def look(self, a, b, boundary):
        if isinstance(true := self.gap(a, b), Skipped):
            return true
        gaps, error = [], self.misleading.pop(int(b), 0)
        while not self.pooled.suffices(gaps, boundary):
            gaps.append(self.chance.gauss(true + error, self.noise))
        self.rounds += len(gaps)
        return self.pooled.conclude(gaps, boundary)

    def confirm(self, a, b, *, is_step):
        if isinstance(true := self.gap(a, b), Skipped):
            return true
        verdict = "same" if abs(true) < MARGIN else None
        return comparison(a, b, self.times[int(a)], self.times[int(b)], verdict=verdict)


def halved(trials):
    halving = Halving(Range(tuple(map(str, range(len(trials.times))))), trials, MARGIN)
    halving.run()
    steps = sorted((int(line[0]), int(line[-1])) for line, _ in halving.steps)
    return steps, " ".join(halving.notes())


@pytest.mark.parametrize("after", [1.15, 0.5])
def test_any_one_step_of_64_takes_nine_builds_at_most(after):
    for at in range(1, 65):
        trials = Simulated([1] * at + [after] * (65 - at))
        assert halved(trials) == ([(at - 1, at)], "")
        assert len(trials.used) <= 9 and trials.rounds <= 11


@pytest.mark.parametrize("noise", [0.02, 0.05])
def test_noise_costs_rounds_and_not_the_answer(noise):
    chance, right = random.Random(1), 0
    for _ in range(200):
        at = chance.randint(1, 64)
        steps, _ = halved(Simulated([1] * at + [1.15] * (65 - at), noise, chance=chance))
        assert steps and all(low < at <= high for low, high in steps)
        right += steps == [(at - 1, at)]
    assert right >= 196


@pytest.mark.parametrize(("at", "error"), [(10, 0.14), (50, -0.14)])
def test_a_look_that_misleads_is_made_good(at, error):
    trials = Simulated([1] * at + [1.15] * (65 - at), misleading={32: error})
    assert halved(trials) == ([(at - 1, at)], "") and not trials.misleading


@pytest.mark.parametrize("middle", [1.1, 1.2, 1.3, 2.5, 0.6])
def test_a_gap_that_comes_in_two_steps_gives_both(middle):
    assert halved(Simulated([1] * 20 + [middle] * 25 + [1.44] * 20))[0] == [(19, 20), (44, 45)]


@pytest.mark.parametrize("spike", [1.2, 9])
def test_a_spike_on_the_way_does_not_hide_the_lasting_step(spike):
    assert halved(Simulated([1] * 32 + [spike] + [1] * 20 + [1.2] * 12)) == ([(52, 53)], "")


def test_a_misled_search_does_not_settle_for_a_step_that_is_undone():
    times = [1] * 17 + [1.15, 1.15 * 1.16] + [1.15] * 46
    steps, _ = halved(Simulated(times, misleading={17: 0.14}))
    assert (16, 17) in steps and set(steps) <= {(16, 17), (17, 18), (18, 19)}


def test_a_drift_is_a_range_and_blames_no_build():
    steps, notes = halved(Simulated([1.003**n for n in range(65)]))
    assert steps and all(high - low > 9 for low, high in steps) and "No one build" in notes


def test_failures_away_from_the_step_leave_it_exact():
    assert halved(Simulated([1, 1, 1, None, None, 1, 2, 2, 2])) == ([(5, 6)], "")


def test_failures_at_the_step_make_it_a_range_without_trying_them_all():
    trials = Simulated([1] * 10 + [None] * 40 + [2] * 15)
    steps, notes = halved(trials)
    assert steps == [(9, 50)] and "is a range" in notes and len(trials.used) < 25


def test_ends_that_fail_give_way_but_not_for_ever():
    steps, notes = halved(Simulated([None, 1, 1, 2, None]))
    assert steps == [(2, 3)] and "between 1 and 3" in notes
    assert halved(trials := Simulated([None] * 65)) == ([], "")
    assert len(trials.used) == MOST_FAILED_ENDS + 1


def test_ends_that_agree_are_not_halved():
    steps, notes = halved(trials := Simulated([1, 2, 2, 1]))
    assert not steps and "nothing was halved" in notes and trials.used == {"0", "3"}


def test_one_spoilt_round_costs_the_ends_a_few_more():
    noise, gaps = Noise(MARGIN), [-0.14, 0.05, -0.13]
    while not noise.suffices(gaps, None):
        gaps.append(-0.14)
    assert len(gaps) <= 5 and noise.conclude(gaps, None) == -0.14
    assert noise.suffices([0.01], boundary=-0.07)


def test_a_step_of_another_benchmark_is_tried_first():
    trials = Simulated([1] * 20 + [2] * 45)
    halving = Halving(Range(tuple(map(str, range(65)))), trials, MARGIN, {"19", "20"})
    halving.run()
    assert [line for line, _ in halving.steps] == [("19", "20")] and len(trials.used) == 5
