"""A suite's verdicts, on simulated samples."""

import math
import random

from wheelgap.measure.model import Pair, Turn
from wheelgap.measure.sampling import Rules
from wheelgap.measure.suites.screening import USUAL_ROUNDS, Benchmark, ErrorRate, Screening


def pair(slowdown):
    return Pair(1.0, slowdown, (Turn(1.0, 1),), (Turn(slowdown, 1),))


def judged(slowdowns, noise, seed, *, boundary=None, rules=Rules(), luck=1.0):  # noqa: B008
    """`luck` multiplies the times of the screening alone."""
    draws, rate = random.Random(seed), ErrorRate(rules)
    suite = [Benchmark(Screening(rules, boundary=boundary)) for _ in slowdowns]
    while due := [
        (each, slowdown, found)
        for each, slowdown in zip(suite, slowdowns, strict=True)
        if (found := each.wanted(is_thrifty=True))
    ]:
        for each, slowdown, found in due:
            usual = slowdown * (1 if each.confirming else luck)
            turns, stretch = (pair(usual * draws.lognormvariate(0, noise)) for _ in range(2))
            each.sampling.add(turns, stretch if found.stretch else None)
        rate.confirm(suite)
    return suite


def verdicts(suite):
    return [each.result().checked.estimate.verdict for each in suite]


def test_three_slowdowns_of_a_tenth_are_found_among_sixty_and_no_other():
    for seed in range(5):
        suite = judged([1.1] * 3 + [1.0] * 57, 0.02, seed)
        assert verdicts(suite)[:3] == ["slower"] * 3
        assert {*verdicts(suite)[3:]} <= {"same", "inconclusive"}
        assert sum(bool(each.confirming) for each in suite) < 12
        assert max(len(each.screening.raw) for each in suite) <= USUAL_ROUNDS


def test_the_error_rate_holds_for_a_whole_suite_however_noisy():
    rules = Rules(alpha=0.1)
    runs = [judged([1.0] * 20, 0.15, seed, rules=rules) for seed in range(40)]
    assert sum(bool({"faster", "slower"} & {*verdicts(each)}) for each in runs) <= 4
    for suite in runs:
        assert 0 < sum(each.confirming.rules.alpha for each in suite if each.confirming) <= 0.1


def test_luck_in_the_screening_reaches_neither_the_verdict_nor_the_ratio():
    (only,) = judged([1.0], 0.002, 1, luck=1.3)
    assert only.confirming and verdicts([only]) == ["same"]
    assert math.isclose(only.result().checked.estimate.ratio, 1, abs_tol=0.01)


def test_a_suspect_with_no_fresh_samples_has_no_interval_for_a_gate_to_act_on():
    only = Benchmark(Screening(Rules(), boundary=0.95))
    for slowdown in (2.0, 2.01, 1.99):
        only.screening.add(pair(slowdown))
    estimate = only.result().checked.estimate
    assert (estimate.verdict, estimate.interval) == ("inconclusive", (None, None))


def test_for_a_gate_each_interval_ends_on_one_side_of_the_limit():
    suite = judged([1.15] + [1.0] * 30, 0.03, 2, boundary=0.95)
    (_, high), *others = (each.result().checked.estimate.interval for each in suite)
    assert high < 0.95 < min(low for low, _ in others)
    assert suite[0].confirming.rules.confidence > 0.95
