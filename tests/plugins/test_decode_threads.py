from dataclasses import replace

import pytest

from tests.causes import cases
from wheelgap.plugins.images import decode_threads


def judge(*input_times, threads=1):
    """Training alone takes 1 an image."""
    observed = cases.comparison("a", "b", 1, 1).a_observed
    observed = replace(observed, threads=replace(observed.threads, granted=threads))
    rounds = [{None: max(time, 1), "synthetic": 1, "input": time} for time in input_times]
    return decode_threads.feeding(rounds, observed)


@pytest.mark.parametrize(
    ("input_times", "bound"),
    [
        ([3], True),
        ([0.1], False),
        ([1.2], None),
        ([1.2, 1.21, 1.19], True),
        ([0.9, 0.91, 0.89], False),
        ([0.9, 1.3, 1.05], None),
        ([0.4, 3], None),
    ],
)
def test_a_verdict_needs_a_gap_beyond_the_noise(input_times, bound):
    assert judge(*input_times).input_bound is bound


def test_the_threads_needed_scale_from_those_that_ran():
    assert judge(2.6, threads=4).threads_needed == 11
    assert judge(0.3, threads=16).threads_needed == 5
    assert judge(0.001).threads_needed == 1
    assert judge() is None
