import math

from hypothesis import given
from hypothesis import strategies as st

from wheelgap.measure.schedule import Wanted, choose, in_turns

ROUNDS = 3


def trial(variant, done=0):
    return Wanted(frozenset({0, 1, variant}), max(ROUNDS - done, 1), is_under_way=0 < done < ROUNDS)


def chosen(gaps, most, seconds):
    """Each variant costs a second, and a round holds at most `most`."""
    found = choose(in_turns(gaps), lambda at: len(at) if len(at) <= most else math.inf, seconds)
    return {variant for each in found for variant in each.variants}


def test_with_little_time_each_gaps_best_trial_goes_before_any_second_best():
    gaps = [trial(2), trial(3), trial(4)], [trial(5), trial(6)]
    assert chosen(gaps, 20, 4 * ROUNDS) == {0, 1, 2, 5}
    assert chosen(gaps, 3, math.inf) == {0, 1, 2}


def test_what_is_under_way_goes_before_what_is_new():
    assert chosen([[trial(2), trial(3), trial(4, done=1)]], 20, 3 * ROUNDS) == {0, 1, 4}


def test_the_rounds_that_a_verdict_still_needs_are_kept_for_it():
    verdict = Wanted(frozenset({0, 1}), rounds=5)
    assert choose([trial(2)], len, 12, after=[verdict]) == [verdict]
    assert choose([trial(2)], len, 13, after=[verdict]) == [verdict, trial(2)]


@given(st.integers(1, 30), st.integers(3, 20), st.integers(0, 120))
def test_no_trial_is_begun_that_the_time_cannot_finish(count, most, left):
    done = dict.fromkeys(range(2, 2 + count), 0)
    while variants := chosen([[trial(*n) for n in done.items() if n[1] < ROUNDS]], most, left):
        left -= len(variants)
        done = {variant: rounds + (variant in variants) for variant, rounds in done.items()}
    assert left >= 0 and set(done.values()) <= {0, ROUNDS}
