"""The statistics of swaps, on seeded rounds whose truth is known."""

import random

import pytest

from wheelgap.causes.shares import Rounds

A, B = 0, 1


def simulated(seed, times, rounds, noise=0.02, wild=None):
    """Each round has a level of its own, as the machine drifts. Variant `wild` is far noisier."""
    chance, made = random.Random(seed), []
    for _ in range(rounds):
        level = chance.lognormvariate(0, 0.2)
        made.append(
            {
                variant: time
                * level
                * chance.lognormvariate(0, noise * (4 if variant == wild else 1))
                for variant, time in enumerate(times)
            }
        )
    return Rounds(made)


def moved(rounds, hybrid):
    return rounds.moved((A, B), (A, B), (A, hybrid))


@pytest.mark.parametrize("rounds", [3, 6])
def test_intervals_hold_the_true_share_despite_drift(rounds):
    found = [moved(simulated(seed, [1, 2, 1.4, 2, 2], rounds), 2).share for seed in range(100)]
    assert sum(each.low <= 0.6 <= each.high for each in found) >= 92
    assert max(each.high - each.low for each in found) < 0.4


@pytest.mark.parametrize("wild", [None, 3])
def test_an_innocent_swap_is_hardly_ever_real(wild):
    found = [moved(simulated(seed, [1, 2, 1, 2, 2], 3, wild=wild), 3) for seed in range(150)]
    assert sum(each.is_real for each in found) <= (3 if wild else 1)


def test_a_guilty_swap_is_real_after_four_rounds():
    assert all(moved(simulated(seed, [1, 2, 1.5, 2, 2], 4), 2).is_real for seed in range(30))


def test_two_rounds_show_nothing():
    assert moved(simulated(0, [1, 2, 1], 2), 2) is None


def test_a_gap_within_the_noise_is_not_clear():
    found = [moved(simulated(seed, [1, 1.01, 1, 1], 3), 2) for seed in range(30)]
    assert not any(each.gap_is_clear for each in found)


def test_only_rounds_with_all_of_a_swaps_variants_count():
    rounds = Rounds([*simulated(0, [1, 2, 1], 3).times, {A: 1.0, B: 2.0}])
    assert (rounds.count(A, B), moved(rounds, 2).rounds) == (4, 3)
