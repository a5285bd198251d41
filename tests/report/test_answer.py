"""What `explain`, `bisect` and `run` print of a gap."""

import re
from dataclasses import replace

import pytest

from tests.report.runs import BASELINE, RELINKED, gap_of, real, remeasured, swapped
from wheelgap.causes.bisection.model import Bisected, Step
from wheelgap.measure.model import Outputs
from wheelgap.report import bisection, gaps, summary, terminal


def brief(gap):
    return gaps.render_brief([gap]).splitlines()


def test_an_answer_names_the_sides_once_and_accounts_for_the_whole_gap():
    assert brief(swapped()) == [
        "resnet50-input, 1 decode thread   B is 1.71× as fast [1.59, 1.83]: 270 → 460 images/s",
        f"  A  {BASELINE}",
        f"  B  {RELINKED}",
        "  73% [65, 81]   confirmed    cv::imdecode: OpenCV 3.4.2 in A, 4.10.0 in B",
        "  19% [12, 26]   confirmed    cv::resize: likewise",
        "  -7% [-11, -3]  confirmed    numpy: 1.21.6 in A, 1.23.5 in B "
        "(this favours A, the slower side)",
        "   9% [2, 16]    interaction  swapped together, the causes move more than their sum",
        "   6%            unexplained",
        "  ruled out: the libjpeg-turbo release (31 in all)",
        "  not swappable: libopenblas.so",
        "  not tested: libother0.so, libother1.so, libother2.so and 2 more",
        "  remedy for A: Build against OpenCV 4.10.0",
    ]


def test_the_table_and_then_the_evidence_follow_the_answer():
    shown = gaps.render([swapped()])
    said = ["remedy for A:", "ms per image", "total", "timed:", "evidence for cv::resize (opencv):"]
    said += ["Its swap moved 1%.", "and 24 more", "It lacks cblas_dgemm."]
    assert sorted(said, key=shown.index) == said
    assert shown.count(RELINKED) == shown.count("Its swap moved 1%.") == 1


@pytest.mark.parametrize(
    ("ratio", "verdict", "said"),
    [
        (0.5, "slower", "B takes 2.00× as long [1.96, 2.04]"),
        (0.095, "slower", "B takes 10.5× as long [10.3, 10.7]"),
        (0.004, "slower", "B takes 250× as long [245, 255]"),
        (1.0, "same", "B is the same speed, 1.00× as fast [0.98, 1.02]"),
        (1.5, "inconclusive", "inconclusive, 1.50× as fast [1.47, 1.53]"),
    ],
)
def test_the_verdict_is_in_words(ratio, verdict, said):
    assert f"  {said}: 270 → " in "".join(brief(remeasured(gap_of(), ratio, verdict))[:2])


def test_work_on_anything_but_images_is_given_as_a_time():
    gap = remeasured(gap_of(), 2, "faster", item="call", workload="work.py", threads=2)
    assert re.fullmatch(r"work.py \(2 threads\)   .*: 3.71 ms → 1.85 ms per call", brief(gap)[0])


def test_warnings_come_before_the_causes_and_are_not_repeated():
    runtime, outputs = (
        "A ran on NumPy 1.23.5 and B on 2.1.3.",
        Outputs(False, False, "outputs differ"),
    )
    changes = {"runtime_differences": (runtime,), "notes": (runtime,), "outputs": outputs}
    shown = gaps.render([remeasured(swapped(), 2, "faster", **changes)])
    assert shown.splitlines()[3:5] == ["  warning: outputs differ", f"  warning: {runtime}"]
    assert shown.count(runtime) == shown.count("outputs differ") == 1


@pytest.mark.parametrize(
    ("note", "looked"),
    [("Not explained, since the run's time was used up.", False), ("It is too small.", True)],
)
def test_a_gap_without_causes_says_why(note, looked):
    gap = replace(gap_of(), causes=(), remedy=None, cleared=(), unexplained=1.0, notes=(note,))
    gap = replace(gap, out_of_time=not looked)
    assert brief(gap)[3:] == ["  No cause was found."] * looked + [f"  {note}"]
    assert gaps.render([gap]).count(note) == 1


def test_differences_in_which_no_time_is_spent_are_only_counted():
    gap = replace(swapped(), cleared=(), differences=swapped().differences[2:])
    assert "  ruled out: 30 differences" in brief(gap)


def test_equal_speed_with_a_different_output_comes_before_other_results_without_a_gap():
    differing = remeasured(gap_of(), 1, "same", b="wrong", outputs=Outputs(False, False, "differ"))
    others = [remeasured(gap_of(), 1, verdict, b=verdict) for verdict in ("same", "inconclusive")]
    shown = gaps.render_brief([*others, differing, gap_of()])
    assert re.findall(r"(?m)^  B  (.*)", shown) == [RELINKED, "wrong", "inconclusive", "same"]


def test_differences_that_one_swap_ruled_out_share_its_line():
    (first,) = swapped().cleared
    shown = gaps.render([replace(swapped(), cleared=(first, replace(first, subject="zlib")))])
    assert "ruled out: the libjpeg-turbo release, zlib. Its swap moved 1%." in shown


def test_a_bisection_states_each_comparison_once():
    step, level = swapped(), remeasured(gap_of(), 1.01, "same", b="next")
    shown = bisection.render(
        Bisected((Step(**vars(step)),), (level.comparison, step.comparison), ())
    )
    assert shown.startswith(f"The speed changes from {BASELINE} to {RELINKED}.")
    assert shown.count("1.71×") == shown.count("1.01×") == 1


def test_a_runs_short_answer_fits_a_terminals_width(monkeypatch):
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    assert max(map(len, summary.for_terminal(real()).splitlines())) <= terminal.WIDTH
