"""Student's critical values, against printed tables and closed forms."""

import math
from statistics import NormalDist

import pytest

from wheelgap.measure.statistics import critical_value


@pytest.mark.parametrize(
    ("miss", "freedom", "printed"),
    [
        (0.5, 3, 0.765),
        (0.05, 3, 3.182),
        (0.05, 10, 2.228),
        (0.05, 120, 1.980),
        (0.01, 5, 4.032),
        (0.01, 30, 2.750),
        (0.001, 7, 5.408),
        (0.001, 60, 3.460),
    ],
)
def test_printed_tables(miss, freedom, printed):
    assert critical_value(miss, freedom) == pytest.approx(printed, abs=5e-4)


@pytest.mark.parametrize("miss", [0.9, 0.05, 1e-4, 1e-9, 1e-15, 1e-40])
def test_closed_forms_far_into_the_tail(miss):
    root = math.sqrt(miss * (2 - miss))
    expected = {
        1: 1 / math.tan(math.pi * miss / 2),
        2: (1 - miss) * math.sqrt(2) / root,
        4: 2 * math.sqrt(math.cos(math.acos(root) / 3) / root - 1),
    }
    assert {n: critical_value(miss, n) for n in expected} == pytest.approx(expected, rel=1e-9)


def test_many_degrees_of_freedom_approach_the_normal_distribution():
    z = -NormalDist().inv_cdf(1e-8 / 2)
    assert critical_value(1e-8, 2000) == pytest.approx(z + (z**3 + z) / 8000, rel=1e-4)
