"""The one sentence that every report leads with must never say more than the run shows."""

from dataclasses import replace

import pytest

from tests.causes import cases
from tests.report import runs
from tests.report.runs import BASELINE, RELINKED, gap_of, real, remeasured, with_gaps
from wheelgap.builders.model import Failure
from wheelgap.gate.model import NotChecked, Result
from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.measure.model import Skipped
from wheelgap.report import summary
from wheelgap.report.overview import Overview
from wheelgap.report.run_record import Measurements


def undecided(run):
    return Result.of([], [NotChecked(RELINKED, "rpath", "It is packed.")], run.gate.checked)


@pytest.mark.parametrize(
    ("vary", "outcome", "headline"),
    [
        (lambda run: run, "passes", "The built wheel passes the gate"),
        (
            lambda run: with_gaps(run, [remeasured(gap_of(), 0.5, "slower")]),
            "passes",
            "The built wheel passes the gate, but is slower than a baseline",
        ),
        (lambda run: runs.troubled(), "fails", "1 of 3 built wheels fails the gate"),
        (
            lambda run: replace(run, failed=(Failure("pip-0.1", "Not published."),)),
            "incomplete",
            "Incomplete: 1 cell gave no wheel",
        ),
        (
            lambda run: replace(
                run, skipped=(Skipped(BASELINE, WorkloadSpec("lstm"), "Crashed.", failed=True),)
            ),
            "incomplete",
            "Incomplete: 1 comparison failed to run",
        ),
        (
            lambda run: replace(run, gate=undecided(run)),
            "incomplete",
            "Incomplete: the gate could not decide on 1 wheel",
        ),
        (lambda run: replace(run, built=()), "measured", "5 gaps in speed in 7 comparisons"),
        (
            lambda run: with_gaps(
                replace(run, built=()),
                [remeasured(gap_of(), 1, v) for v in ("same", "inconclusive")],
            ),
            "measured",
            "No gap is established in 2 comparisons",
        ),
        (lambda run: with_gaps(replace(run, built=()), []), "measured", "Nothing was timed"),
    ],
)
def test_the_headline_agrees_with_the_exit_code(vary, outcome, headline):
    run = vary(real())
    view = Overview(run)
    assert (view.outcome, view.headline) == (outcome, headline)
    assert run.exit_code == {"fails": 1, "incomplete": 3}.get(outcome, 0)


def test_what_holds_the_run_back_comes_first():
    order = [each.id for each in Overview(runs.troubled()).candidates]
    assert order[:4] == [runs.FAILING, runs.LONG, runs.UNBUILT, RELINKED]


def test_workloads_left_out_for_one_reason_give_it_once():
    skipped = [
        Skipped(RELINKED, WorkloadSpec(name), "There is no GPU.") for name in ("lstm", "gemm")
    ]
    skipped.append(Skipped(RELINKED, WorkloadSpec("decode"), "It crashed.", threads=2, failed=True))
    run = replace(with_gaps(real(), []), skipped=tuple(skipped))
    for shown in summary.for_terminal(run), summary.as_comment(run):
        assert shown.count("There is no GPU.") == 1 and "Ratios hold" not in shown
        assert shown.index("decode (2 threads)") < shown.index("lstm, gemm")


def test_a_cell_that_was_left_out_is_not_built_and_holds_nothing_back():
    view = Overview(
        replace(real(), skipped=(Skipped(f"{RELINKED}-cu117", WorkloadSpec("lstm"), "No GPU."),))
    )
    assert (view.candidates[-1].verdict, view.outcome) == ("not built", "passes")


def test_files_left_out_of_the_data_are_named_once_in_the_short_forms():
    note = "Left out of the data (not JPEG or PNG files): Thumbs.db."
    gaps = [
        remeasured(gap, 2, "faster", notes=("A detail.", note), left_out=(note,))
        for gap in real().gaps
    ]
    for render in summary.for_terminal, summary.as_comment:
        shown = render(with_gaps(real(), gaps))
        assert (shown.count(note), "A detail." in shown) == (1, False)


def test_a_side_with_settings_belongs_to_its_cell():
    gap = remeasured(gap_of(), 0.7, "slower", b=f"{BASELINE}@min_img_size=1")
    view = Overview(with_gaps(real(), [gap]))
    assert {each.id for each in view.candidates} == real().cells.keys()
    assert (view.candidates[0].id, view.candidates[0].timed[0].gap) == (BASELINE, gap)


def test_each_result_names_its_machine_only_where_there_are_several():
    def on(device="cpu", **changes):
        return remeasured(gap_of(), 2, "faster", device=device, machine=replace(machine, **changes))

    machine = real().machine
    one = Overview(with_gaps(real(), [on(), on("gpu", gpus=("V100",))]))
    assert [one.title(e.conditions) for e in one.timed] == [
        "resnet50-input",
        "resnet50-input (gpu)",
    ]
    two = with_gaps(real(), [on(), on(cpu="Xeon")])
    assert Overview(two).title(Overview(two).timed[1].conditions) == "resnet50-input on machine 2"
    assert "machine 2 is Xeon" in " ".join(summary.for_terminal(two).split())
    assert [each.workload[-9:] for each in Overview(two).effects()] == ["machine 1", "machine 2"]


def test_gaps_come_by_their_baselines_and_then_by_their_size():
    times = [("pip", "x", 3, 2), ("x", "y", 5, 1), ("pip", "z", 4, 2), ("pip", "w", 1, 1)]
    view = Overview(Measurements((), tuple(cases.comparison(*each) for each in times)))
    assert [each.comparison.b for each in view.gaps] == ["z", "x", "y"]
    assert [each.comparison.b for each in view.leading(1)[0]] == ["y"]
