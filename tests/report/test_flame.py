from dataclasses import replace

import pytest

from tests.causes import cases
from tests.report import runs
from wheelgap.report import page, profiles
from wheelgap.report.page import flame

FAST = {"api mode unique": 2, "api log": 1}
SLOW = {"api wrapper mode unique": 2, "api wrapper check": 3, "api wrapper": 3}


def gap_of(*paths):
    gap, made = runs.swapped(), map(cases.tree, paths)
    spot = gap.profiles[0].spots[0]
    both = (replace(each, spots=(replace(spot, seconds=each.seconds),)) for each in made)
    return replace(gap, profiles=tuple(both))


def drawn(frames, depth=0):
    for each in frames:
        yield depth, each.row.name.partition("(")[0], each.trend, round(each.seconds / cases.MS, 2)
        yield from drawn(each.parts, depth + 1)


def test_a_call_is_marked_by_its_own_change_wherever_it_has_moved():
    a, b = flame.graph(profiles.table(gap_of(FAST, SLOW), 6)).sides
    assert list(drawn(a)) == [
        (0, "api", "grew", 3),
        (1, "log", "shrank", 1),
        (1, "mode", "level", 2),
        (2, "unique", "level", 2),
    ]
    assert list(drawn(b))[1:4] == [
        (1, "wrapper", "grew", 8),
        (2, "check", "grew", 3),
        (2, "mode", "level", 2),
    ]
    assert b[0].parts[0].holds_gap and not b[0].holds_gap


def test_a_long_chain_is_folded_but_for_the_call_that_holds_the_gap():
    chain = " ".join(f"f{n}" for n in range(40))
    _, b = flame.graph(profiles.table(gap_of({chain: 1}, {chain: 1, f"{chain} new": 30}), 6)).sides
    assert [name for _, name, *_ in drawn(b)] == ["f0", "… 38 calls", "f39", "new"]


@pytest.mark.parametrize("name", ["wrapper", "<script>alert(1)</script>"])
def test_the_page_draws_the_calls_as_text(name):
    slow = {path.replace("wrapper", name): each for path, each in SLOW.items()}
    text = page.render(runs.with_gaps(runs.real(), [gap_of(FAST, slow)]))
    assert text.count('class="frame grew holder"') == 1 and "<script>" not in text
    assert "check() in code.py: 0.00 → 3.00 ms" in text
