"""The planner on real processes, whose clock is simulated."""

import sys
from dataclasses import replace
from pathlib import Path

import pytest

from tests.timing import AMPLE
from wheelgap.errors import BadInput
from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.measure import catalog, planner
from wheelgap.measure.model import Job, Side, Skipped
from wheelgap.measure.planner import Planner
from wheelgap.measure.sampling import Rules
from wheelgap.measure.session import Ask

pytestmark = pytest.mark.usefixtures("simulated_clock")

# Each start leaves a line in a file. With `spread`, every other process of a side is slower.
WORK = """
import time
def setup(context):
    given = context.arguments
    with open(given["log"], "a+") as log:
        print(given["label"], file=log, flush=True)
        log.seek(0)
        starts = log.read().split().count(given["label"])
    print("use", given.get("cap", context.threads), "threads", flush=True)
    return float(given["ms"]) / 1000 * float(given.get("spread", 1)) ** (-1) ** starts
def turn(seconds):
    time.sleep(seconds)
"""


@pytest.fixture
def job(tmp_path):
    (script := tmp_path / "work.py").write_text(WORK)
    return Job(WorkloadSpec(str(script)))


@pytest.fixture
def side(tmp_path):
    def make(label, ms, threads=1, **more):
        given = {"label": label, "ms": ms, "log": tmp_path / "starts", **more}
        arguments = {name: str(value) for name, value in given.items()}
        return Side(label, Path(sys.executable), arguments, threads=threads)

    make.starts = lambda label: (tmp_path / "starts").read_text().split().count(label)
    return make


def test_a_large_gap_stops_after_four_short_rounds_and_one_stretch(job, side):
    (found,) = planner.compare([Ask(side("a", 2), side("b", 10), job, AMPLE)], Rules())
    assert (found.verdict, len(found.pairs), len(found.stretches)) == ("slower", 4, 1)
    assert found.ratio == pytest.approx(0.2, rel=0.01)
    assert all(sum(turn.seconds for turn in each.a_turns) < 0.5 for each in found.pairs)


def test_close_sides_get_longer_rounds(job, side):
    (found,) = planner.compare([Ask(side("a", 2), side("b", 2), job, AMPLE)], Rules())
    assert found.verdict == "same"
    assert all(sum(turn.seconds for turn in each.a_turns) >= 0.75 for each in found.pairs)


def test_candidates_share_their_baselines_processes_and_a_repeated_ask_costs_nothing(job, side):
    a, others = side("a", 2), [side("b", 10), side("c", 20), side("b", 10)]
    found = planner.compare([Ask(a, b, job, AMPLE) for b in others], Rules.among(3))
    assert [(each.b, each.verdict) for each in found] == [(name, "slower") for name in "bcb"]
    assert {each.alpha for each in found} == {0.01 / 3}
    assert side.starts("a") <= 5 and side.starts("b") <= 5


def test_a_later_ask_takes_up_the_rounds_that_its_sides_have_had(job, side):
    a, b, c = side("a", 2), side("b", 10), side("c", 50)
    with Planner(Rules(), remembers=True) as remembering:
        list(remembering.answer([Ask(a, b, job, AMPLE), Ask(b, c, job, AMPLE)]))
        before = side.starts("a")
        ((_, across),) = remembering.answer([Ask(a, c, job, AMPLE)])
    assert across.verdict == "slower"
    assert side.starts("a") - before < len(across.pairs) - 1


def test_time_that_one_session_leaves_goes_to_an_earlier_one_that_is_still_open(job, side):
    """By itself, the first ask has time for one round."""
    short = Ask(side("a", 2), side("b", 10), job, 0.001)
    (alone,) = planner.compare([short], Rules())
    assert (alone.verdict, len(alone.pairs)) == ("inconclusive", 1)
    ample = Ask(side("c", 2), side("d", 10), replace(job, keeps_cap=True), AMPLE)
    assert [each.verdict for each in planner.compare([short, ample], Rules())] == ["slower"] * 2


def test_a_gap_at_the_margins_edge_gets_the_whole_budget(job, side, monkeypatch):
    clock = iter(range(10**6))
    monkeypatch.setattr("wheelgap.measure.session.monotonic", lambda: next(clock) / 100)
    monkeypatch.setattr("wheelgap.measure.schedule.Costs.seconds", lambda *_: 0.0)
    ask = Ask(side("a", 2), side("b", 2.0603, spread=1.003), job, 0.6)
    with Planner(Rules(margin=0.0301)) as one:
        ((_, found),) = one.answer([ask])
    assert found.verdict == "inconclusive"
    assert one.spent >= 0.6 and len(found.pairs) > 12


def test_sides_that_cap_themselves_at_one_thread_are_not_timed_again_on_two(job, side, monkeypatch):
    workload = replace(catalog.find(job.workload), granted_threads=r"use (\d+) thr")
    monkeypatch.setattr(catalog, "find", lambda name: workload)
    job, a = replace(job, keeps_cap=True), side("a", 2, 2, cap=1)
    asks = [Ask(a, b, job, AMPLE) for b in (side("b", 10, 2, cap=1), side("c", 10, 2))]
    repeat, other = planner.compare(asks, Rules())
    assert (repeat, other.verdict, side.starts("b")) == (None, "slower", 1)


def test_a_side_that_fails_on_one_thread_is_not_started_on_two(job, side):
    asks = [Ask(side("a", 2, n), side("b", "never", n), job, AMPLE) for n in (1, 2)]
    first, second = planner.compare(asks, Rules())
    assert first is second and (first.target, first.failed) == ("b", True)
    assert side.starts("b") == 1


def test_an_error_costs_only_its_own_ask_where_the_caller_says_how(job, side):
    asks = [
        Ask(side("a", 2), side("b", 10), each, AMPLE)
        for each in (Job(WorkloadSpec("absent.py")), job)
    ]
    with pytest.raises(BadInput):
        planner.compare(asks, Rules())
    lost, found = planner.compare(
        asks, Rules(), lambda _, error: Skipped("b", WorkloadSpec(""), str(error))
    )
    assert ("absent.py" in lost.reason, found.verdict) == (True, "slower")


def test_outputs_that_differ_are_reported_however_short_the_time(job, side):
    Path(job.workload.text).write_text(f"{WORK}def sample(context): return context.arguments['ms']")
    asks = [Ask(side("a", 2), side(label, ms), job, 0.001) for label, ms in (("b", 3), ("c", 2))]
    (wrong,), (right,) = (planner.compare([ask], Rules()) for ask in asks)
    assert [(each.outputs.equal, len(each.pairs)) for each in (wrong, right)] == [
        (False, 2),
        (True, 1),
    ]
