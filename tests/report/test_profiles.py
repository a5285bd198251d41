from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.report.runs import swapped
from wheelgap.causes.model import Profile, Spot
from wheelgap.report import profiles, terminal

SPOTS = st.lists(
    st.builds(
        Spot,
        st.sampled_from("abcdefghij"),
        st.sampled_from([None, "read", "write"]),
        st.sampled_from("fghijk"),
        st.floats(1e-9, 10),
    ),
    min_size=1,
    max_size=30,
)


def table_of(a, b, most=6, samples=10_000):
    both = (Profile(sum(e.seconds for e in spots), tuple(spots), samples, 0) for spots in (a, b))
    return profiles.table(replace(swapped(), profiles=tuple(both)), most)


@given(SPOTS, SPOTS, st.integers(1, 8))
def test_the_rows_add_up_on_both_sides(a, b, most):
    total = table_of(a, b, most).total
    assert [total.a, total.b] == pytest.approx([sum(e.seconds for e in side) for side in (a, b)])
    for row in (total, *(each for each in total.parts if each.parts)):
        assert sum(each.a for each in row.parts) == pytest.approx(row.a)
        assert sum(each.b for each in row.parts) == pytest.approx(row.b)
    assert sum(not one.is_rest for each in total.parts for one in each.parts) <= most


def test_the_largest_changes_come_first_and_operations_pair_up_whatever_runs_under_them():
    shown = terminal.render([profiles.block(profiles.table(swapped(), 6))])
    lines = [" ".join(line.split()) for line in shown.splitlines()]
    assert lines[:3] == [
        "ms per image A B B − A",
        "opencv 1.62 0.23 -1.39",
        "cv::imdecode 1.00 0.04 -0.96",
    ]
    assert "python: DataIter.next (Python) 0.01 0.11 +0.10" in lines
    assert lines[-2:] == ["everything else 0.05 0.03 -0.02", "total 3.71 2.17 -1.53"]


@pytest.mark.parametrize(("samples", "trends"), [(10_000, ["grew", "shrank"]), (20, ["level"] * 2)])
def test_a_change_within_the_noise_of_sampling_is_not_marked(samples, trends):
    a, b = ([Spot("x", None, "f", x), Spot("y", None, "g", y)] for x, y in ((1, 1), (1.2, 0.9)))
    table = table_of(a, b, samples=samples)
    assert list(map(table.trend, table.total.parts)) == trends
