import itertools
import math
import random
from dataclasses import replace

import pytest

from tests.causes.cases import MS, comparison, side
from wheelgap.causes import axes
from wheelgap.matrix import Cell, Implementation
from wheelgap.report import overview, sections, terminal

PIP = Cell("pip", "1.9.1")
SQUARE = [
    Cell("relink", "1.9.1", opencv, libjpeg)
    for opencv, libjpeg in itertools.product(
        ("3.4.18", "4.10.0"), (Implementation("turbo", "3.1.2"), Implementation("ijg", "9e"))
    )
]


def effects(cells, times):
    (base, base_ms), *others = zip(cells, times, strict=True)
    (found,) = axes.effects(cells, [comparison(base.id, c.id, base_ms, ms) for c, ms in others])
    return found


def render(found):
    return " ".join(terminal.render(map(sections.axis_effects, found)).split())


def values(found):
    return {
        tuple(move.axis for move in each.moves): round(each.seconds.value / MS, 3) for each in found
    }


def test_options_and_the_name_that_they_give_a_cell_are_one_axis():
    tuned = replace(SQUARE[0], opencv_cmake=("A=1", "B=2"), variant="tuned")
    found = effects([SQUARE[0], tuned], [2, 1])
    assert values(found.main) == {("opencv_cmake",): -1}
    assert "opencv_cmake none → A=1 B=2" in render([found])


def test_any_axis_of_any_project_has_its_effect_and_the_terminal_shows_it():
    pip = Cell("pip", "1.0", project="demo")
    built = [Cell("source", "1.0", project="demo", cflags=flag) for flag in ("-O3", "-O0")]
    found = effects([pip, *built], [2, 1, 4])
    assert values(found.main) == {("cflags",): 3}
    assert values(found.confounded) == {("route", "cflags"): -1}
    assert "cflags -O3 → -O0" in render([found])
    with_pip = [comparison(pip.id, each.id, 2, 1) for each in built]
    assert overview.says_more(found, [pip, *built], with_pip)
    direct = comparison(built[0].id, built[1].id, 1, 4)
    assert not overview.says_more(found, [pip, *built], [with_pip[0], direct])


def test_costs_that_add_up_do_not_interact():
    found = effects(SQUARE, [2, 3, 1, 2])
    assert values(found.main) == {("libjpeg",): 1, ("opencv",): -1}
    assert values(found.interactions) == {("opencv", "libjpeg"): 0}
    assert not found.confounded
    assert "no clear interaction" in render([found])


def test_an_interaction_is_what_two_moves_add_beyond_their_sum():
    (interaction,) = effects(SQUARE, [2, 3, 1, 2.5]).interactions
    assert interaction.seconds.value == pytest.approx(0.5 * MS)
    assert interaction.seconds.leaves_out_zero


def test_axes_that_change_together_are_not_told_apart():
    found = effects([SQUARE[0], SQUARE[3]], [2, 3])
    assert not found.main
    assert values(found.confounded) == {("opencv", "libjpeg"): 1}
    assert "cannot be told apart" in render([found])


def test_a_published_baseline_links_cells_but_credits_no_single_axis():
    found = effects([PIP, *SQUARE[:2]], [4, 2, 3])
    assert values(found.main) == {("libjpeg",): 1}
    assert values(found.confounded) == {("route", "opencv", "libjpeg"): -2}


def test_drift_between_comparisons_is_no_effect():
    measured = [comparison(PIP.id, SQUARE[0].id, 4, 2), comparison(PIP.id, SQUARE[1].id, 5, 2.5)]
    (found,) = axes.effects([PIP, *SQUARE], measured)
    assert values(found.main) == {("libjpeg",): 0}


def test_a_side_with_settings_of_its_own_is_left_out():
    tuned = side(SQUARE[1].id, arguments={"pad": "4"})
    assert axes.effects(SQUARE, [comparison(SQUARE[0].id, tuned, 1, 2)]) == ()


def test_intervals_cover_the_true_effect_as_often_as_they_claim():
    draws, covered = random.Random(0), 0
    for _ in range(300):
        times = [ms * math.exp(draws.gauss(0, math.log(1.01) / 1.96)) for ms in (2, 3, 1, 2)]
        seconds = effects([PIP, *SQUARE], [4, *times]).main[0].seconds
        covered += seconds.low <= MS <= seconds.high
    assert 275 <= covered <= 295


def test_a_published_release_is_said_to_bring_its_libraries():
    assert "embedded libraries" in render([effects([PIP, Cell("pip", "1.7.0")], [2, 1])])
    assert "embedded libraries" not in render([effects(SQUARE, [2, 3, 1, 2])])
