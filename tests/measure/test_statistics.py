"""The stated error rates, checked on seeded simulations of a machine that drifts and pauses."""

import math
import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wheelgap.measure import statistics
from wheelgap.measure.model import Pair, Turn

RULES = {"margin": 0.03, "alpha": 0.01, "confidence": 0.95}


def simulated_pair(draws, ratio, *, drift=0.0, pauses=0.0, stall=0.0, rate=0.0):
    """Ten cycles of 50 ms turns in random order. Each process is a little fast or slow itself."""
    costs = [0.05 * draws.lognormvariate(0, 0.01), 0.05 / ratio * draws.lognormvariate(0, 0.01)]
    level, turns = draws.gauss(0, 10 * drift), ([], [])
    for cycle in range(10):
        for side in draws.sample([0, 1], 2):
            level += draws.gauss(drift / 2, drift)
            seconds = costs[side] * math.exp(level + draws.gauss(0, 0.01))
            seconds += 0.1 * (draws.random() < pauses) + stall * (side == 1 and cycle == 4)
            seconds *= 2.2 if side == 1 and rate and draws.random() < rate else 1
            turns[side].append(Turn(seconds, 32))
    return Pair(*statistics.seconds_per_item(turns), *map(tuple, turns))


def simulated_comparison(draws, ratio, **noise):
    pairs = []
    while len(pairs) < 20:
        pairs.append(simulated_pair(draws, ratio, **noise))
        estimate, _ = statistics.judge_pairs(pairs, **RULES)
        if estimate.settled:
            break
    return estimate


def sequential(draws, ratio, spread, most=20):
    values = []
    while len(values) < most:
        values.append(draws.gauss(math.log(ratio), spread))
        if (estimate := statistics.judge(values)).settled:
            break
    return estimate


# The runner takes a turn again after a pause that it saw; these are the ones that it missed.
NOISES = [{}, {"drift": 0.02}, {"pauses": 0.005}, {"drift": 0.02, "pauses": 0.005}]


@pytest.mark.parametrize("noise", NOISES, ids=str)
def test_equal_sides_are_the_same(noise):
    draws = random.Random(1)
    verdicts = Counter(simulated_comparison(draws, 1.0, **noise).verdict for _ in range(60))
    assert verdicts["faster"] + verdicts["slower"] == 0
    assert verdicts["same"] >= 50


@pytest.mark.parametrize("noise", NOISES, ids=str)
def test_a_five_percent_slowdown_is_caught(noise):
    draws = random.Random(2)
    verdicts = Counter(simulated_comparison(draws, 1 / 1.05, **noise).verdict for _ in range(60))
    assert verdicts["slower"] >= 54
    assert verdicts["faster"] + verdicts["same"] == 0


@pytest.mark.parametrize("spread", [0.01, 0.025, 0.05])
def test_intervals_cover_the_truth_although_sampling_stops_early(spread):
    draws = random.Random(3)
    intervals = [sequential(draws, 1 / 1.05, spread).interval for _ in range(500)]
    assert 0.93 <= sum(low <= 1 / 1.05 <= high for low, high in intervals) / 500 <= 0.99


def test_false_verdicts_stay_under_alpha_over_all_looks():
    draws, runs, wrong = random.Random(4), 600, 0
    for _ in range(runs):
        values = [draws.gauss(0, 1) for _ in range(15)]
        wrong += any(statistics.significant(values[:count], 0.05) for count in range(1, 16))
    assert 0 < wrong / runs <= 0.05


def test_a_very_noisy_machine_is_inconclusive():
    draws = random.Random(5)
    verdicts = Counter(sequential(draws, 1.0, 0.3, most=10).verdict for _ in range(200))
    assert verdicts["inconclusive"] >= 198


def test_stalls_of_one_side_are_not_trimmed_away():
    draws = random.Random(6)
    for _ in range(20):
        estimate = simulated_comparison(draws, 1.0, stall=0.25)
        assert estimate.verdict == "slower"
        assert estimate.ratio == pytest.approx(0.5 / 0.75, rel=0.04)


@pytest.mark.parametrize(
    ("usual", "noise"),
    [(1.18, {"rate": 0.15}), (1.18, {"rate": 0.15, "pauses": 0.03}), (1.0, {"pauses": 0.06})],
    ids=str,
)
def test_slow_turns_never_make_sides_of_equal_throughput_differ(usual, noise):
    draws = random.Random(7)
    estimates = [simulated_comparison(draws, usual, **noise) for _ in range(60)]
    assert sum(each.verdict in ("faster", "slower") for each in estimates) <= 1
    assert sum(each.interval[0] <= 1 <= each.interval[1] for each in estimates) >= 53


def test_a_large_gap_is_found_through_frequent_pauses():
    draws = random.Random(8)
    verdicts = Counter(simulated_comparison(draws, 1.3, pauses=0.06).verdict for _ in range(30))
    assert verdicts["faster"] >= 27
    assert verdicts["faster"] + verdicts["inconclusive"] == 30


def test_a_sure_gap_inside_the_margin_is_the_same():
    assert statistics.judge([0.02, 0.0201, 0.0199, 0.02, 0.02]).verdict == "same"


def test_two_pairs_give_no_interval_and_no_verdict():
    estimate = statistics.judge([1.0, 1.0001])
    assert (estimate.verdict, estimate.interval) == ("inconclusive", (None, None))


def test_interval_is_students():
    assert statistics.interval([1, 2, 3, 4, 5]) == pytest.approx((3, 1.0368, 4.9632), abs=1e-4)


def test_seconds_per_item_ignores_a_turn_that_was_hit_alone():
    steady = [Turn(0.1, 10)] * 5
    hit = [Turn(0.2, 10)] * 4 + [Turn(5.0, 10)]
    assert statistics.seconds_per_item([steady, hit, steady]) == pytest.approx([0.01, 0.02, 0.01])


@given(st.lists(st.floats(-1, 1), min_size=3, max_size=12))
def test_swapping_the_sides_mirrors_the_result(values):
    one, other = statistics.judge(values), statistics.judge([-value for value in values])
    assert one.ratio * other.ratio == pytest.approx(1)
    assert one.interval[0] <= one.ratio <= one.interval[1]
    assert other.verdict == {"faster": "slower", "slower": "faster"}.get(one.verdict, one.verdict)
    if one.verdict == "faster":
        assert one.interval[0] > 1


def test_a_boundary_near_the_estimate_is_not_yet_cleared():
    pairs = [Pair(1, b) for b in (1.09, 1.1, 1.11, 1.1, 1.1)]
    assert statistics.clear_of(pairs, 0.95, 0.01)
    assert not statistics.clear_of(pairs, 0.905, 0.01)
