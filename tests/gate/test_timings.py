"""How the timed rules judge a comparison. tests/e2e/test_check.py takes real ones."""

from types import SimpleNamespace
from unittest import mock

import pytest

from tests.wheels import build_wheel
from wheelgap import gate
from wheelgap.builders import installed
from wheelgap.errors import EnvironmentLacks
from wheelgap.matrix import Override, Policy
from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.measure import planner
from wheelgap.measure.model import Comparison, Excess, Job, Memory, Outputs, Skipped
from wheelgap.targets import Target

EQUAL = Outputs(True, True, "outputs identical")
ABSENT = "cannot open shared object file"
OTHERS = ["output", "memory"]
EVERY = ["speed", *OTHERS]
MB = 1e6


def timed(interval, outputs=EQUAL, excesses=()):
    fields = {"a": "old", "b": "new", "workload": "decode", "device": "cpu", "threads": 1}
    fields |= {"runtime_differences": (), "item": "call", "memory": Memory(), "excesses": excesses}
    fields["job"] = Job(WorkloadSpec("decode"))
    return mock.Mock(Comparison, **fields, ratio=interval[0], interval=interval, outputs=outputs)


def answering(monkeypatch, timing):
    compare = mock.Mock(side_effect=lambda asks, *_: {each: [timing] for each in asks})
    monkeypatch.setattr(planner, "compare_all", compare)
    return compare


@pytest.fixture
def judge(tmp_path, monkeypatch):
    old, path = (build_wheel(tmp_path, {"demo.py": ""}, version=v) for v in ("1", "2"))

    def call(timing, labels=("new",), threads=(1,), **policy):
        compare = answering(monkeypatch, timing)
        result = gate.check(
            [Target(label, path) for label in labels],
            Policy(baseline=str(old), workloads=(WorkloadSpec("decode"),), **policy),
            measuring=gate.Measuring(threads=threads),
        )
        return SimpleNamespace(
            code=result.exit_code,
            errors=[each.rule for each in result.findings if each.severity == "error"],
            warnings=[each.rule for each in result.findings if each.severity == "warning"],
            fixes={each.rule: each.fix for each in result.findings},
            open=[each.rule for each in result.not_checked],
            asks=compare.call_args.args[0],
            rules=compare.call_args.args[1],
        )

    return call


@pytest.mark.parametrize(
    ("timing", "code", "errors", "undecided"),
    [
        (timed((0.90, 0.949)), 1, ["speed"], []),
        (timed((0.90, 0.951)), 3, [], ["speed"]),
        (timed((0.951, 0.97)), 0, [], []),
        (timed((1.3, 1.5)), 0, [], []),
        (timed((None, None)), 3, [], ["speed"]),
        (timed((1.3, 1.5), Outputs(False, False, "outputs differ")), 1, ["output"], []),
        (timed((1.0, 1.1), Outputs(None, None, "not seeded")), 3, [], ["output"]),
        (Skipped("new", WorkloadSpec("decode"), "crashed", failed=True), 1, ["speed"], OTHERS),
        (
            Skipped("old", WorkloadSpec("decode"), "crashed", failed=True),
            3,
            [],
            EVERY,
        ),
        (
            Skipped("new", WorkloadSpec("decode"), f"libcuda.so.1: {ABSENT}", failed=True),
            3,
            [],
            EVERY,
        ),
        (
            Skipped("new", WorkloadSpec("decode"), f"libown.so: {ABSENT}", failed=True),
            1,
            ["speed"],
            OTHERS,
        ),
        (
            Skipped("new", WorkloadSpec("decode"), "another GPU", failed=True, machine_lacks=True),
            3,
            [],
            EVERY,
        ),
        (Skipped("new", WorkloadSpec("decode"), "needs mxnet"), 3, [], EVERY),
    ],
)
def test_verdicts(judge, timing, code, errors, undecided):
    result = judge(timing)
    assert (result.code, result.errors, result.open) == (code, errors, undecided)


@pytest.mark.parametrize(
    ("excess", "errors", "warnings"),
    [
        (Excess("growth", 0, 200, True, 1e7, 2 * 10**9), ["memory"], []),
        (Excess("growth", 200, 0, True, 1e7, 2 * 10**9), [], []),
        (Excess("growth", 0, 200, False, 1e4, 2 * 10**6), [], ["memory"]),
        (Excess("peak", 100 * MB, 160 * MB), [], ["memory"]),
        (Excess("peak", 100 * MB, 140 * MB), [], []),
        (Excess("peak", 10 * MB, 30 * MB), [], []),
        (Excess("peak", 160 * MB, 100 * MB), [], []),
        (Excess("startup", 0.1, 0.9), [], []),
    ],
)
def test_only_the_targets_leak_fails_and_only_a_much_higher_peak_warns(
    judge, excess, errors, warnings
):
    result = judge(timed((1.0, 1.1), excesses=(excess,)))
    assert (result.errors, result.warnings, result.open) == (errors, warnings, [])


def test_a_leak_can_be_waived_and_older_waivers_cover_what_did_not_run(judge):
    def waiving(*rules):
        return {"overrides": tuple(Override(each, None, "known") for each in rules)}

    leak = timed((1.0, 1.1), excesses=(Excess("growth", 0, 200, True, 1e7, 2 * 10**9),))
    assert judge(leak, **waiving("memory")).code == 0
    assert judge(leak, **waiving("speed")).code == 1
    skipped = Skipped("new", WorkloadSpec("decode"), "needs mxnet")
    assert judge(skipped, **waiving("speed", "output")).code == 0


@pytest.mark.parametrize(("rates", "is_said"), [((0, 200), True), ((200, 0), False)])
def test_a_slowdown_beside_a_leak_points_to_the_leak(judge, rates, is_said):
    result = judge(timed((0.5, 0.6), excesses=(Excess("growth", *rates, True, 1e7, 2 * 10**9),)))
    assert ("new memory costs time" in result.fixes["speed"]) == is_said


def test_the_limit_is_the_policys(judge):
    result = judge(timed((0.91, 0.94)), max_slowdown=0.1)
    assert result.code == 0
    assert result.asks[0].boundary == 0.9


def test_comparisons_share_the_chance_of_a_false_alarm(judge):
    result = judge(timed((1.0, 1.1)), labels=("a", "b"), threads=(1, 2))
    assert (len(result.asks), result.rules.confidence) == (4, pytest.approx(1 - 0.05 / 4))


def test_each_side_is_timed_on_the_python_that_its_cell_names(tmp_path, monkeypatch):
    old, new = (build_wheel(tmp_path, {"demo.py": ""}, version=v) for v in ("1", "2"))
    compare = answering(monkeypatch, timed((1, 1)))
    gate.check(
        [Target("new", new, python="3.9")],
        Policy(baseline="old", workloads=(WorkloadSpec("decode"),)),
        baseline=Target("old", old, python="3.10"),
    )
    assert {(ask.a.python, ask.b.python) for ask in compare.call_args.args[0]} == {("3.10", "3.9")}


def test_a_wheel_that_cannot_run_here_is_not_timed(tmp_path, monkeypatch):
    old = build_wheel(tmp_path, {"demo.py": ""}, version="1")
    foreign = build_wheel(tmp_path, {"demo.py": ""}, tag="py3-none-manylinux_2_17_riscv64")
    compare = answering(monkeypatch, None)
    result = gate.check(
        [str(foreign)], Policy(baseline=str(old), workloads=(WorkloadSpec("decode"),))
    )
    assert (result.exit_code, result.findings, compare.call_args.args[0]) == (3, (), [])
    assert [each.rule for each in result.not_checked] == EVERY
    assert "No Python on this machine" in result.not_checked[0].reason


def test_libraries_that_this_machine_cannot_supply_are_no_error(tmp_path, monkeypatch):
    old, new = (build_wheel(tmp_path, {"demo.py": ""}, version=v) for v in ("1", "2"))

    def libraries(*_, **__):
        raise EnvironmentLacks("There is no driver.")

    monkeypatch.setattr(installed, "libraries", libraries)
    result = gate.check([str(new)], Policy(baseline=str(old), workloads=(WorkloadSpec("len([])"),)))
    assert (result.exit_code, result.findings) == (3, ())
    assert "There is no driver." in result.not_checked[0].reason
