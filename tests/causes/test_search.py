"""The search for causes, on simulated samples with noise and drift. No process is started."""

import math
import random
from types import SimpleNamespace

import pytest

from tests.causes import cases
from wheelgap.causes import conclusion
from wheelgap.causes.blame import Evidence
from wheelgap.causes.difference import A, B, Difference, Edit, Sides, Value, any_of
from wheelgap.causes.explaining import unexplained
from wheelgap.causes.model import Effort
from wheelgap.causes.ranking import Ranking
from wheelgap.causes.search import MOST_ROUNDS, Search
from wheelgap.causes.shares import Rounds

FOOTPRINT = SimpleNamespace(
    binaries=set(), packed_files=list, imported=SimpleNamespace(has_children=False)
)
SIDES = Sides(cases.comparison("a", "b", 1.0, 2.0), (FOOTPRINT, FOOTPRINT))


class Simulated:
    """A variant is a side with a set of the things that only B has. `seconds` takes that set."""

    def __init__(self, names, seconds, seed, noise, loads):
        self.names, self.seconds, self.noise, self.loads = frozenset(names), seconds, noise, loads
        self.chance, self.rounds, self.known, self.failed = random.Random(seed), Rounds(), [], set()

    def variants(self, steps):
        moved = [{each.id for each, edit in steps if edit.side == at} for at in (A, B)]
        both = (A, frozenset(moved[A])), (B, self.names - moved[B])
        self.known += [each for each in both if each not in self.known]
        return tuple(map(self.known.index, both))

    def failure(self, *variants):
        return "It crashed." if self.failed.intersection(variants) else None

    def time(self, variants):
        self.failed |= {at for at in variants if not self.loads(self.known[at][1])}
        level = self.chance.lognormvariate(0, 0.1)
        row = {
            at: self.seconds(self.known[at][1]) * level * self.chance.lognormvariate(0, self.noise)
            for at in sorted(variants - self.failed)
        }
        self.rounds = Rounds([*self.rounds.times, row])


def difference(name, edit=None, **fields):
    swaps = any_of(*(Edit(at, **edit or {}) for at in (B, A)))
    remedies = f"Drop {name}", f"Set {name}"
    return Difference(
        name, "setting", name, name, (Value("0"), Value("1")), remedies, swaps, **fields
    )


def search(found, seconds, *, seed=0, noise=0.02, loads=lambda _: True, has_children=False):
    """The gap once the search has ended, with its rounds and the variants that it timed in all."""
    found = [difference(each) if isinstance(each, str) else each for each in found]
    timings = Simulated([each.id for each in found], seconds, seed, noise, loads)
    idle = frozenset(each for each in found if each.is_unloaded)
    running, timed = Search(timings, found, Ranking(idle=idle, has_children=has_children)), 0
    while wanted := running.wanted():
        assert len(timings.rounds.times) < 6 * MOST_ROUNDS, "The search does not end."
        timings.time(variants := {at for each in wanted for at in each.variants})
        timed += len(variants)
        running.update()
        plan = running.wanted()
        running.update()
        assert running.wanted() == plan
    gap = conclusion.draw(unexplained(SIDES.comparison), Evidence(SIDES), found, running, Effort())
    return gap, len(timings.rounds.times), timed


def adding(**costs):
    return lambda has: 1 + sum(cost for name, cost in costs.items() if name in has)


def confirmed(gap):
    return {each.component: each.share for each in gap.causes if each.status == "confirmed"}


def standings(gap):
    return {each.id: each.standing for each in gap.differences}


@pytest.mark.parametrize("seed", range(5))
def test_one_cause_of_a_twofold_gap_is_proven_in_four_rounds(seed):
    gap, rounds, _ = search(["x", *"abcd"], adding(x=1), seed=seed)
    assert (confirmed(gap), gap.remedy) == ({"x": pytest.approx(1, abs=0.15)}, "Drop x")
    assert rounds <= 4


@pytest.mark.parametrize("noise", [0.01, 0.05])
def test_of_40_swaps_that_change_nothing_none_is_confirmed(noise):
    gaps = [search(["x", *"abcde"], adding(x=1), seed=seed, noise=noise)[0] for seed in range(8)]
    innocent = [each for gap in gaps for each in gap.experiments if each.subject in "abcde"]
    assert len(innocent) >= 40 and not [each for each in innocent if each.outcome == "confirmed"]
    assert all(confirmed(gap).keys() == {"x"} for gap in gaps)


def test_a_gap_within_the_noise_is_too_small_to_share_out():
    found = ["x", "a", difference("idle", is_unloaded=True)]
    gap, rounds, _ = search(found, adding(x=0.005), noise=0.05)
    assert not gap.causes and "too small to share out" in gap.notes[-1]
    assert rounds == MOST_ROUNDS and "ruled out" not in standings(gap).values()


def test_an_idle_difference_is_swapped_only_while_the_gap_is_open():
    found = ["x", difference("idle", is_unloaded=True)]
    assert standings(search(found, adding(x=1))[0]) == {"x": "cause", "idle": "idle"}
    assert standings(search(found, adding(idle=1))[0]) == {"x": "ruled out", "idle": "cause"}


def test_one_of_hundreds_of_idle_differences_is_found_in_a_few_rounds():
    found = [difference(f"p{number}", is_unloaded=True) for number in range(200)]
    gap, rounds, timed = search(found, adding(p123=2), noise=0.01)
    assert confirmed(gap).keys() == {"p123"}
    assert rounds <= 18 and timed < 120


def test_shares_of_causes_that_multiply_add_up_and_say_their_order():
    gap, _, _ = search(
        "xya", lambda has: math.prod({"x": 3, "y": 2}.get(n, 1) for n in has), noise=0.005
    )
    assert confirmed(gap) == pytest.approx({"x": 0.8, "y": 0.2}, abs=0.03)
    assert "measured after x; alone it moves 6" in gap.causes[1].summary
    assert gap.unexplained == pytest.approx(0, abs=0.03)


def test_where_either_of_two_causes_is_enough_both_are_in_the_remedy():
    gap, _, _ = search("xya", lambda has: 3 if has & {"x", "y"} else 1)
    assert sorted(confirmed(gap).values()) == pytest.approx([0, 1], abs=0.1)
    assert sorted(gap.remedy.split(". ")) == ["Drop x", "Drop y"]


def test_differences_that_load_only_together_are_one_cause():
    tied = [difference(name, ties=(frozenset("xy"),)) for name in "xy"]
    gap, _, _ = search([*tied, "a"], adding(x=1), loads=lambda has: ("x" in has) == ("y" in has))
    assert [(each.differences, each.status) for each in gap.causes] == [(("x", "y"), "confirmed")]


@pytest.mark.parametrize(("children", "standing"), [(False, "ruled out"), (True, "inconclusive")])
def test_a_swap_in_memory_rules_nothing_out_where_children_do_the_work(children, standing):
    found = ["x", difference("memory", {"attributes": (("demo", "flag", 0),)})]
    assert standings(search(found, adding(x=1), has_children=children)[0])["memory"] == standing


@pytest.mark.parametrize("seed", range(12))
def test_the_search_ends_whatever_the_times_and_the_failures(seed):
    chance, names = random.Random(seed), "abcdefghijk"[: 2 + seed % 10]
    found = [
        difference(
            name, is_unloaded=chance.random() < 0.3, ties=(frozenset(chance.sample(names, 2)),)
        )
        for name in names
    ]

    def luck(has):
        return random.Random(f"{seed}{sorted(has)}").random()

    def loads(has):
        return len(has) in (0, len(names)) or luck(has) * 100 % 1 > 0.3

    def seconds(has):
        return {0: 1, len(names): 2}.get(len(has), 0.8 + 1.4 * luck(has))

    gap, _, _ = search(found, seconds, seed=seed, noise=chance.choice([0.01, 0.2]), loads=loads)
    assert "not run" not in {each.outcome for each in gap.experiments}


@pytest.mark.parametrize("seed", range(10))
def test_the_rest_of_a_small_gap_is_not_chased_once_half_is_confirmed(seed):
    def seconds(has):
        return 1 + 0.09 * ("large" in has) + 0.04 * ("slight" in has)

    gap, rounds, _ = search(["large", "slight", "none"], seconds, seed=seed, noise=0.005)
    assert [each.component for each in gap.causes if each.status == "confirmed"] == ["large"]
    assert rounds <= 6
