from dataclasses import replace
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from wheelgap.matrix import Policy
from wheelgap.pipeline.measuring import Budget
from wheelgap.pipeline.planning import Plan


@given(st.floats(1, 5000), st.lists(st.none() | st.floats(0, 1), min_size=1, max_size=30))
def test_shares_never_add_up_to_more_than_the_budget(whole, used):
    """A part of None is a timing that is still running on another host."""
    shared, total = Budget(whole, len(used)), 0.0
    for at, part in enumerate(used):
        share = shared.share([at])
        total += share if part is None else part * share
        if part is not None:
            shared.spent([at], part * share)
    assert total <= whole * 1.000001


def test_a_retried_group_gets_its_share_again_and_unused_time_goes_to_the_rest():
    shared = Budget(120, 4)
    assert shared.share([0, 1, 2]) == 90
    shared.give_back([0, 1, 2])
    assert shared.share([0, 1, 2]) == 90
    shared.spent([0, 1, 2], 30)
    assert shared.share([3]) == 90


def test_the_default_budget_grows_with_the_plan():
    small, large = (Plan((), (None,) * n, Policy(), Path(), Path(), "") for n in (2, 40))
    assert (small.seconds, large.seconds, replace(large, budget=9).seconds) == (240, 1320, 9)


def test_one_timings_overrun_does_not_starve_the_next():
    shared = Budget(120, 2)
    shared.share([0])
    shared.spent([0], 130)
    assert shared.share([1]) == 30
