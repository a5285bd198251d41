"""What made-up profiles and real files make of differences that were not swapped apart."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from tests.causes import cases
from tests.causes.cases import profile
from tests.toolchain import compile_library
from wheelgap.causes import blame, conclusion, reasons
from wheelgap.causes.difference import B, Difference, Sides, Value, any_of, contrast
from wheelgap.causes.differences import settings
from wheelgap.causes.explaining import unexplained
from wheelgap.causes.model import Effort, Estimate, Profile, Spot
from wheelgap.causes.profiles import Slice
from wheelgap.causes.shares import Moved
from wheelgap.causes.trials import Trial
from wheelgap.introspect import elf_files
from wheelgap.introspect.model import Component, ElfFile

LOOPS = "\n".join(
    f"long sum{n}(long *x, long n) {{ long s = 0; for (long i = 0; i < n; i++) s += x[i] * {n};"
    " return s; }"
    for n in range(3, 20)
)
NOTHING = SimpleNamespace(
    binaries=set(), packed_files=list, imported=SimpleNamespace(has_children=False)
)
SIDES = Sides(cases.comparison("a", "b", 1.0, 2.0), (NOTHING, NOTHING))
FAST = profile(("codec", None, 0.8), ("demo", None, 0.2))
SLOW = profile(("codec", None, 1.8), ("demo", None, 0.2))


def difference(component, kind="library", values=("1", "2")):
    fixes = f"Use {component} {values[0]}", f"Use {component} {values[1]}"
    owns = None if kind == "setting" else lambda spot: spot.component == component
    name = f"{kind}:{component}"
    values = tuple(map(Value, values))
    return Difference(name, kind, component, component, values, fixes, any_of(), owns, True)


def swapped(share, *members):
    samples = (1e-3,) * 3, (2e-3,) * 3, (1e-3,) * 3, ((2 - share) * 1e-3,) * 3
    estimate = Estimate(share, share - 0.05, share + 0.05)
    return Trial((members,), moved=Moved(estimate, share * 1e-3, abs(share), True, True, samples))


def drawn(found, trials=None, each=((FAST, SLOW),) * 2, together=None):
    tried = [t for root in (*(trials or ()), together) if root for t in root.with_parts()]
    search = trials and SimpleNamespace(
        trials=trials, together=together, path=[], is_covered=False, all=lambda: tried
    )
    known = blame.Evidence(SIDES, each[0], each)
    return conclusion.draw(unexplained(SIDES.comparison), known, found, search, Effort())


def test_what_was_not_swapped_is_likely_where_the_profiles_place_the_gap():
    gap = drawn([difference("codec"), difference("demo"), difference("idle")])
    (cause,) = gap.causes
    assert (cause.component, cause.status, cause.share) == ("codec", "likely", pytest.approx(1))
    assert gap.remedy == "Try this: use codec 1"
    assert [each.standing for each in gap.differences] == ["cause", "not tested", "idle"]


def test_a_likely_cause_claims_no_more_than_its_unsettled_swap_moved():
    found = [difference("codec")]
    trial = swapped(0.2, *found)
    trial.moved = replace(trial.moved, is_real=False)
    (cause,) = drawn(found, [trial]).causes
    assert (cause.status, cause.share) == ("likely", pytest.approx(0.2))


def test_one_process_alone_blames_nothing():
    other = profile(("codec", None, 0.8), ("demo", None, 1.2))
    assert not drawn([difference("codec")], each=((FAST, SLOW), (FAST, other))).causes


def test_no_library_is_blamed_while_a_setting_is_untested():
    assert not drawn([difference("codec"), difference("settings", "setting")]).causes


def test_what_is_left_is_not_handed_to_the_packages_own_code():
    elsewhere = profile(("codec", None, 0.8), ("demo", None, 0.2), ("waiting", None, 1.0))
    gap = drawn([difference("demo", "release")], each=((FAST, elsewhere),) * 2)
    assert (gap.causes, gap.unexplained) == ((), 1)


def test_a_library_that_moved_with_its_caller_is_confirmed_only_along_with_it():
    found = [difference("adapter"), difference("codec")]
    (cause,) = drawn(found, [swapped(1.0, *found)]).causes
    assert (cause.component, cause.status, cause.together_with) == (
        "codec",
        "confirmed",
        ("adapter",),
    )
    assert cause.summary.startswith("codec, together with adapter: ")
    assert cause.remedy == "Use codec 1, along with A's adapter"


def test_a_library_that_moved_with_another_release_of_its_caller_is_only_the_likely_part():
    found = [difference("demo", "release"), difference("codec")]
    (cause,) = drawn(found, [swapped(1.0, *found)]).causes
    assert (cause.component, cause.status, cause.together_with) == ("demo", "confirmed", ("codec",))
    assert "the likely part is codec" in cause.summary


def test_no_remedy_is_to_do_without_what_could_not_be_taken_away():
    needed = replace(difference("codec", values=("none", "2")), remedies=("Do without codec", ""))
    found = [difference("demo", "release"), needed]
    assert drawn(found, [swapped(1.0, *found)]).remedy == "Use demo 1"
    assert drawn([needed]).remedy == "Try this: find out what calls codec in B"


WAITS = profile(("demo", None, 1.0)), profile(("demo", None, 1.0), ("waiting", None, 1.0))


def test_files_that_moved_together_are_not_told_apart_where_the_time_goes_in_waiting():
    found = [difference("demo", "module"), difference("codec")]
    (cause,) = drawn(found, [swapped(1.0, *found)], (WAITS,)).causes
    assert cause.summary.startswith("demo, together with codec: ")
    assert "likely part" not in cause.summary


def test_a_library_without_samples_may_be_the_one_that_waits():
    assert drawn([difference("codec")], each=(WAITS,)).differences[0].standing == "not tested"


def group(share, found, *parts):
    return replace(swapped(share), blocks=tuple((each,) for each in found), parts=list(parts))


SETTINGS = [difference(name, "setting") for name in ("one", "other", "idle")]


def test_what_moves_the_gap_only_together_is_not_ruled_out():
    alone = [swapped(0.0, each) for each in SETTINGS]
    for gap in (
        drawn(SETTINGS, alone, together=group(1.0, SETTINGS)),
        drawn(SETTINGS, [group(1.0, SETTINGS, *alone)]),
    ):
        assert ({each.standing for each in gap.differences}, gap.cleared) == ({"inconclusive"}, ())


def test_a_group_that_was_not_split_names_no_member_in_its_remedy():
    assert drawn(SETTINGS, [group(1.0, SETTINGS)]).remedy.startswith("Try this: raise --budget")


def test_the_overlap_of_two_causes_is_not_laid_to_the_rest_of_their_group():
    gap = drawn(SETTINGS, [group(1.0, SETTINGS, *(swapped(1.0, each) for each in SETTINGS[:2]))])
    assert [each.differences for each in gap.causes] == [("setting:one",), ("setting:other",)]


def test_a_settings_value_is_never_cut_from_the_name_that_gets_it_masked():
    a, b = (cases.side(each, variables={"AUTH": f"Bearer {each}"}) for each in "xy")
    (found,) = settings.of_sides(Sides(cases.comparison(a, b, 1, 2), (NOTHING, NOTHING)))
    assert contrast(*found.values) == "AUTH=Bearer x in A, AUTH=Bearer y in B"


def test_a_caller_that_costs_time_in_a_library_is_the_cause():
    found = [difference("demo", "release"), difference("codec")]
    gap = drawn(found, [swapped(1.0, found[0]), swapped(0.0, found[1])])
    assert [(each.component, each.status) for each in gap.causes] == [("demo", "confirmed")]
    assert "B spends 1.00 ms more in codec" in gap.causes[0].summary
    assert [each.component for each in gap.cleared] == ["codec"]


def test_large_effects_that_cancel_are_given_as_times_and_not_as_shares():
    found = [difference("demo", "release"), difference("codec")]
    gap = drawn(found, [swapped(5.8, found[0]), swapped(-4.8, found[1])])
    assert [each.share for each in gap.causes] == [None, None]
    assert gap.causes[1].summary.endswith("(-4.80 ms for B)")
    assert (gap.remedy, gap.unexplained) == ("Use demo 1", None)
    assert "too small to share out" in gap.notes[-1]


@pytest.mark.parametrize(
    ("fast", "slow", "text", "remedy"),
    [
        (["-O2"], ["-O0"], "built without optimisation in B", "Build sums with -O2"),
        (["-O3", "-g"], ["-O0", "-g"], "built without optimisation in B", "Build sums with -O3"),
        (["-O3", "-g"], ["-O1", "-g"], "compiled with -O3 in A, -O1 in B", "Build sums with -O3"),
        (["-O3", "-g"], ["-O1", "-g", "-fno-plt"], "compiled with -O3 in A, -O1 -fno-plt in B", ""),
    ],
)
def test_the_bytes_say_why(tmp_path, fast, slow, text, remedy):
    a, b = (
        [elf_files.build(compile_library(tmp_path / name / "libsums.so", LOOPS, *flags))]
        for name, flags in (("a", fast), ("b", slow))
    )
    suspect = reasons.Suspect("sums", (a, b), B, same_source=True)
    assert list(reasons.from_bytes(suspect)) == [reasons.Reason(text, remedy)]
    # Another release's flags are no advice.
    assert bool(list(reasons.from_bytes(replace(suspect, same_source=False)))) == ("-O0" in slow)


def test_scalar_code_is_named_and_no_flag_is_advised_for_it():
    both = profile(("demo", None, 1.0, 0.9)), profile(("demo", None, 2.0, 0.0))
    assert "B runs scalar code in demo" in reasons.from_profile(Slice.of(both), B)
    found = [difference("demo", "release")]
    assert drawn(found, [swapped(1.0, *found)], (both,)).remedy == "Use demo 1"


@pytest.mark.parametrize(("slow", "is_advised"), [("libjpeg-turbo", True), ("libjpeg", False)])
def test_a_lost_feature_is_no_advice_where_the_remedy_is_another_library(slow, is_advised):
    a, b = (
        [ElfFile("", 0, "x86_64", components=(Component(name, "1", "bundled", "", traits=traits),))]
        for name, traits in (("libjpeg-turbo", {"simd": True}), (slow, {"simd": False}))
    )
    (reason,) = reasons.lost_features(reasons.Suspect(slow, (a, b), B, same_source=False))
    assert (reason.text, bool(reason.remedy)) == ("B lacks SIMD in the JPEG library", is_advised)


def test_page_faults_are_named_with_their_counts_and_system_calls_are_not():
    def side(faulting, count):
        times = {"page faults": faulting, "system calls": 1e-3}
        spots = tuple(Spot("kernel", None, name, seconds) for name, seconds in times.items())
        return Profile(faulting + 1e-3, spots, 1000, 400, page_faults=count)

    said = reasons.from_profile(Slice.of((side(2e-3, 300), side(9e-3, 15000))), B)
    assert said == "B spends 7.00 ms more in page faults (300 of them in A, 15,000 in B)"


def test_a_cause_names_the_call_that_holds_its_time_and_not_the_hottest_leaf():
    trees = {"api mode codec:sort": 1}, {"api mode codec:sort": 1, "api check codec:scan": 1}
    both = tuple(
        replace(each, tree=cases.tree(paths).tree)
        for each, paths in zip((FAST, SLOW), trees, strict=True)
    )
    found = [difference("demo", "release")]
    (cause,) = drawn(found, [swapped(1.0, *found)], (both,)).causes
    assert cause.summary.endswith("is under check() in code.py, called by api() in code.py")
