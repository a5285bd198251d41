"""Verdicts checked against stretches: on a simulated machine, and on real processes."""

import sys
from collections import Counter
from pathlib import Path

import pytest

from tests.measure.simulation import CALL, compared, steady
from tests.timing import compare
from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.measure.model import Job, Side
from wheelgap.report import comparisons as report

DRIFTING, BUSY = {"drift": 0.04}, {"drift": 0.04, "busy": True}
# What short turns make of each side, its real speed, and the cost of a call.
MISLEADING = {
    "a prefetch thread": ("faster", 1, lambda _, unbroken: CALL * (1 if unbroken else 0.55)),
    "a deep queue": ("faster", 1, lambda _, unbroken: CALL * (1 if unbroken >= 30 else 0.3)),
    "a timer": ("slower", 1, lambda _, unbroken: CALL * (1 if unbroken else 1.3)),
    "a stall a second": ("same", 0.5, lambda calls, _: CALL + (calls % 20 == 0)),
    "a collector": ("same", 1 / 1.1, lambda calls, _: CALL + 0.2 * (calls % 40 == 0)),
}
# Stands for a prefetch thread, whose waits pass while the process is stopped: it then has a batch.
PREFETCH = """
import signal, time
queue = []
def setup(context):
    if "prefetch" in context.arguments:
        signal.signal(signal.SIGCONT, lambda *_: queue.__setitem__(slice(None), [0.026]))
def turn(_):
    time.sleep(queue.pop() if queue else 0.05)
"""


def verdicts(results):
    return Counter(each.checked.estimate.verdict for each in results)


@pytest.mark.parametrize("noise", [DRIFTING, BUSY], ids=str)
def test_noisy_stretches_give_equal_sides_no_verdict_and_block_few(noise):
    results = [compared(seed, steady(), **noise) for seed in range(40)]
    found = verdicts(results)
    assert found["faster"] + found["slower"] <= 1
    assert found["same"] >= sum(each.turns.verdict == "same" for each in results) - 1
    assert all(each.stretches and each.spent < 33 for each in results)


def test_a_five_percent_slowdown_is_still_caught_and_soon():
    results = [compared(seed, steady(1.05), **DRIFTING) for seed in range(40)]
    assert verdicts(results)["slower"] >= 38
    assert sum(each.spent < 20 for each in results) >= 30


@pytest.mark.parametrize("name", MISLEADING)
def test_stretches_decide_what_short_turns_misjudge(name):
    misled, truth, side = MISLEADING[name]
    for seed in range(5):
        found = compared(seed, side, budget=60, drift=0.01)
        assert (found.turns.verdict, found.checked.outcome) == (misled, "decides")
        assert found.checked.estimate.verdict != misled
        assert found.checked.estimate.ratio == pytest.approx(truth, rel=0.15)
        assert found.deciding is found.stretches


@pytest.mark.parametrize("name", ["a prefetch thread", "a timer", "a stall a second"])
@pytest.mark.parametrize("budget", [10, 20, 30])
def test_a_budget_too_small_to_decide_gives_no_wrong_verdict(name, budget):
    misled, _, side = MISLEADING[name]
    assert not verdicts(compared(seed, side, budget=budget, drift=0.02) for seed in range(5))[
        misled
    ]


def test_a_leak_is_not_the_same_speed():
    for seed in range(5):
        found = compared(seed, lambda calls, _: CALL * max(1, 0.87 + calls / 150), budget=60)
        assert found.checked.estimate.verdict in ("slower", "inconclusive")
        assert found.checked.is_unsteady


def test_a_warm_up_that_is_ending_is_not_slower():
    for seed in range(5):
        found = compared(seed, lambda calls, _: CALL * max(1, 2 - calls / 50), budget=60)
        assert found.turns.verdict == "slower"
        assert found.checked.estimate.verdict in ("same", "inconclusive")
        assert found.checked.estimate.interval[1] > 0.95  # which is what the gate goes by


@pytest.mark.parametrize("budget", [2, 3, 4, 8])
def test_a_small_budget_checks_any_verdict_and_hardly_overruns(budget):
    for seed in range(10):
        found = compared(seed, steady(2), budget=budget, **DRIFTING)
        assert found.stretches or found.checked.estimate.verdict == "inconclusive"
        assert found.spent < 1.25 * budget
        allowed = ("slower",) if budget >= 8 else ("slower", "inconclusive")
        assert found.checked.estimate.verdict in allowed


def test_a_process_that_gains_by_being_stopped_is_not_faster(tmp_path, simulated_clock):
    (script := tmp_path / "prefetch.py").write_text(PREFETCH)
    a, b = (Side(str(n), Path(sys.executable), n) for n in ({}, {"prefetch": "1"}))
    found = compare(a, b, Job(WorkloadSpec(str(script))))
    assert (found.verdict, found.stretch_check) == ("same", "decides")
    assert "Short turns gave 1.92×" in report.render([found], [])
