"""The search inside a release, on simulated samples with noise and drift. No process is started."""

from dataclasses import replace

import pytest

from tests.causes.test_search import SIDES, Simulated, adding, difference
from wheelgap.causes.blame import Evidence
from wheelgap.causes.descriptions import describe
from wheelgap.causes.difference import A, B, Edit
from wheelgap.causes.inside import changes
from wheelgap.causes.inside.narrowing import Narrowing
from wheelgap.causes.inside.parts import Lead, Part
from wheelgap.causes.trials import Trial

RELEASE = difference("release")


class Timings(Simulated):
    """An edit's `imports` stand for the names that it swaps. `loads` is told the side too."""

    def variants(self, steps):
        named = [(replace(RELEASE, id=name), edit) for _, edit in steps for name in edit.imports]
        return super().variants(named)

    def time(self, variants):
        self.failed |= {at for at in variants if not self.runs(*self.known[at])}
        super().time(variants)


def swap(parts, side):
    return Edit(side, imports=tuple(each.name for each in parts))


def part(name, held=0.0, kind="function", file="a.py", **fields):
    return Part(kind, file, name, swap, held, **fields)


def alone(*parts):
    return [Lead([frozenset([each])]) for each in parts]


def loose(parts):
    return [Lead([frozenset(parts)], is_loose=True)]


def narrowed(
    parts, waves, seconds, *, runs=lambda *_: True, seed=0, noise=0.02, most=99, **options
):
    """The cause once the search has ended or has had `most` rounds, and its rounds and hybrids."""
    timings = Timings([each.name for each in parts], seconds, seed, noise, lambda _: True)
    timings.runs, sides = runs, timings.variants(())
    for _ in range(3):
        timings.time(set(sides))
    whole = Trial(((RELEASE,),), moved=timings.rounds.moved(sides, sides, (sides[A], sides[A])))
    waves = [lambda _, leads=leads: leads for leads in waves]
    running, rounds, timed = Narrowing(timings, whole, (), waves, (B, A), **options), 0, 0
    while wanted := running.wanted(explores=rounds < most):
        assert rounds < 40, "The search does not end."
        timings.time(variants := {at for each in wanted for at in each.variants})
        rounds, timed = rounds + 1, timed + len(variants) - 2
        running.update()
        plan = running.wanted()
        running.update()
        assert running.wanted() == plan
    inside = changes.Inside(whole, parts, narrowing=running)
    cause = changes.deepened(describe(SIDES, None, (RELEASE,), 1.0), inside, Evidence(SIDES))
    return cause, rounds, timed


def statuses(cause):
    return {each.function: each.status for each in cause.changes}


@pytest.mark.parametrize("seed", range(5))
def test_the_top_suspect_is_proven_both_ways_in_three_rounds(seed):
    parts = [part("x", 0.9), part("a", 0.1), part("b", 0.1)]
    cause, rounds, timed = narrowed(parts, [alone(*parts)], adding(x=1), seed=seed)
    assert statuses(cause) == {"x": "confirmed"} and (rounds, timed) <= (4, 10)
    assert cause.changes[0].share == pytest.approx(1, abs=0.1)
    assert cause.subject == "the change to x() in a.py"
    assert cause.remedy == "Drop release, or take A's x() in a.py"


@pytest.mark.parametrize("noise", [0.01, 0.05])
def test_of_100_innocent_suspects_none_is_confirmed(noise):
    parts = [part("x"), *(part(name, 0.5) for name in "abcde")]
    waves = [alone(*parts[1:]), loose(parts)]
    causes = [narrowed(parts, waves, adding(x=1), seed=n, noise=noise)[0] for n in range(20)]
    named = [{c.function for c in each.changes if c.status == "confirmed"} for each in causes]
    assert all(each <= {"x"} for each in named) and named.count({"x"}) >= 19


def test_one_of_sixty_modules_is_found_in_a_few_rounds():
    parts = [part(f"m{number}", kind="module") for number in range(60)]
    cause, rounds, timed = narrowed(parts, [loose(parts)], adding(m41=1))
    assert statuses(cause) == {"m41": "confirmed"} and rounds <= 8 and timed <= 24


def test_two_changes_get_their_own_shares_and_the_larger_comes_first():
    parts = [part(name) for name in "abxcdyef"]
    cause, _, _ = narrowed(parts, [loose(parts)], adding(x=0.6, y=1.4), noise=0.005)
    assert [(each.function, round(each.share, 1)) for each in cause.changes] == [
        ("y", 0.7),
        ("x", 0.3),
    ]


def test_a_change_with_a_small_part_of_the_gap_does_not_take_over_the_headline():
    parts = [part("x", 0.4), part("unseen")]
    cause, _, _ = narrowed(parts, [alone(parts[0])], adding(x=0.4, unseen=0.6), noise=0.005)
    assert cause.subject == "release" and "of the gap is the change to x()" in cause.details[1]
    assert cause.remedy == "Drop release"


def test_a_function_that_cannot_run_alone_is_swapped_with_the_fewest_others():
    parts = [part("x", 0.9), *(part(name) for name in ("caller", *"abcdefghijk"))]
    lead = Lead([frozenset(parts[:1]), frozenset(parts)])
    cause, rounds, _ = narrowed(
        parts, [[lead]], adding(x=1), runs=lambda _, has: ("x" in has) == ("caller" in has)
    )
    (change,) = cause.changes
    assert (change.function, change.status) == ("x", "confirmed")
    assert change.together_with == ("caller() in a.py",) and "along with caller()" in cause.remedy
    assert rounds <= 8


def test_with_no_time_to_shrink_a_group_only_its_file_is_confirmed():
    parts = [part("x", 0.9), *(part(name) for name in "abcdefghijk")]
    cause, _, _ = narrowed(parts, [[Lead([frozenset(parts)])]], adding(x=1), most=1)
    assert statuses(cause) == {None: "confirmed", "x": "likely"}
    assert "time for that was used up" in cause.notes[0]


@pytest.mark.parametrize("reverse_runs", [True, False])
def test_a_caller_whose_swap_only_passes_the_guilty_callee_by_is_not_confirmed(reverse_runs):
    callee = part("callee")
    caller = part("caller", 1.0, leads_to=lambda: [callee])
    cause, _, _ = narrowed(
        [caller, callee],
        [alone(caller)],
        lambda has: 1 + (has >= {"caller", "callee"}),
        runs=lambda side, has: reverse_runs or side == B or has != {"caller"},
    )
    assert statuses(cause) == {"callee": "confirmed", "caller": "likely"}
    assert "may merely pass by" in cause.notes[0]


def test_a_swap_that_saves_time_by_breaking_the_work_is_not_confirmed():
    parts = [part("x"), part("broken", 0.9)]

    def seconds(has):  # Without its own `broken`, B skips the work. A is none the slower for it.
        return 2 if has == {"x", "broken"} else 1

    cause, _, _ = narrowed(parts, [alone(parts[1])], seconds)
    assert statuses(cause) == {"broken": "likely"} and cause.subject == "release"


@pytest.mark.parametrize(
    ("held", "checks_output", "time", "status"),
    [
        (0.9, False, 1, "confirmed"),
        (0, True, 1, "confirmed"),
        (0, False, 1, "likely"),
        (0.9, False, 0.3, "likely"),
    ],
)
def test_one_direction_is_enough_only_with_other_evidence(held, checks_output, time, status):
    parts = [part("x", held), part("other")]
    cause, _, _ = narrowed(
        parts,
        [alone(parts[0])],
        lambda has: time if has == {"other"} else 1 + ("x" in has),
        runs=lambda side, has: side == B or not has,
        checks_output=checks_output,
    )
    assert statuses(cause) == {"x": status}


@pytest.mark.parametrize(("held", "status"), [(0, "likely"), (0.5, "confirmed")])
def test_what_only_slows_the_faster_side_may_be_a_misfit_whatever_the_output(held, status):
    parts = [part("x", held), part("other")]
    cause, _, _ = narrowed(
        parts,
        [alone(parts[0])],
        lambda has: 1 + len(has) / 2,
        runs=lambda _, has: has != {"other"},
        checks_output=True,
    )
    assert statuses(cause) == {"x": status}


@pytest.mark.parametrize(("along", "named"), [((), {None: "confirmed"}), (("library",), {})])
def test_a_module_that_was_swapped_with_a_library_is_not_confirmed_alone(along, named):
    block = tuple(map(difference, ("module", *along)))
    inside = changes.Inside(Trial((block,)), [part(None, kind="module", file="m.so")])
    cause = changes.deepened(describe(SIDES, None, block, 1.0), inside, Evidence(SIDES))
    assert statuses(cause) == named


def test_a_file_that_moves_the_gap_is_taken_apart():
    inner = [part(name) for name in "axb"]
    file = Part("file", "a.py", None, lambda _, side: swap(inner, side), parts=lambda: inner)
    timed, _, _ = narrowed(inner, [alone(file)], adding(x=1))
    assert statuses(timed) == {"x": "confirmed"}


def test_if_no_swap_runs_the_answer_stays_with_the_release_and_says_why():
    parts = [part("x", 0.9), part("y")]
    cause, _, _ = narrowed(parts, [alone(*parts)], adding(x=1), runs=lambda _, has: len(has) != 1)
    assert (cause.subject, statuses(cause)) == ("release", {"x": "likely"})
    assert cause.notes[0].endswith("no swap of its parts would run.")
