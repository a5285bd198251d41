"""What the page says and draws. tests/e2e/test_report.py sees how a browser lays it out."""

import math
import re
from dataclasses import replace

import pytest

from benchmarks.large_report import enlarged
from tests.report import markup, runs
from tests.report.markup import having, section, text
from tests.report.runs import BASELINE, RELINKED, gap_of, real, remeasured, swapped, with_gaps
from wheelgap.gate.model import Result
from wheelgap.introspect.model import DeviceCode, Opaque
from wheelgap.report import components, gaps, page, summary
from wheelgap.report.document import Span, pieces
from wheelgap.report.page import charts, grid


@pytest.fixture(scope="module")
def troubled():
    return markup.html(page.render(runs.troubled()))


def bars_of(gap):
    (table,) = (each for each in gaps.answer(gap).blocks if hasattr(each, "steps"))
    return charts.waterfall([share for _, share in table.steps])


def undrawn(run):
    return markup.html(page.render(run, most_charts=0))


def test_the_answer_comes_first_and_every_link_leads_somewhere(troubled):
    assert [each.get("id") for each in troubled.iter("section")] == [
        *("answer", "no-gap", "matrix", "threads"),
        *("components", "gate", "not-run", "reproduce"),
    ]
    stopping, first = map(text, having(troubled, "card")[:2])
    for said in (runs.FAILING, "fails the gate", "without SIMD", runs.UNBUILT, "no nasm", "packed"):
        assert said in stopping
    for said in (
        runs.FAILING,
        "1.82× as long",
        "outputs differ",
        "has no SIMD",
        "Build against libjpeg",
    ):
        assert said in first
    ids = [each.get("id") for each in troubled.iter() if each.get("id")]
    assert len(ids) == len(set(ids))
    assert {each.get("href") for each in troubled.iter("a")} <= {f"#{name}" for name in ids}


@pytest.mark.parametrize(
    ("name", "said"),
    [
        (
            "answer",
            "B takes 1.82× as long [1.78, 1.85]: 270 → 148 images/s resnet50-input",
        ),
        ("answer", "73% [65, 81] ✓confirmed cv::imdecode: OpenCV 3.4.2 in A, 4.10.0 in B"),
        ("answer", "9% [2, 16] interaction"),
        ("answer", "ruled out: the libjpeg-turbo release"),
        ("answer", "libidle29.so (1.0 → 2.0). No time is spent in it."),
        ("answer", "remedy: Build against libjpeg-turbo"),
        ("answer", "remedy for A: Build against OpenCV"),
        ("answer", f"explain {BASELINE} {RELINKED} --workload resnet50-input --threads 1"),
        ("no-gap", "A is input-bound: it needs about 3 decode threads"),
        ("no-gap", "inconclusive, 1.11× as long (too few pairs for an interval)"),
        ("no-gap", "B is the same speed, 1.00×"),
        ("matrix", "libjpeg ijg-9e ✕no wheel"),
        ("threads", "2 threads: 1.23×"),
        ("components", "≠ 3.1.2 (SIMD, no TurboJPEG)"),
        ("gate", "Bundle it with auditwheel repair"),
        ("not-run", "error: no nasm"),
        ("not-run", "There is no usable GPU."),
        ("not-run", "not checked cuda-arch"),
        ("reproduce", "wheelgap run"),
        ("reproduce", "builds: - route: pip"),
    ],
)
def test_each_section_holds_its_facts(troubled, name, said):
    assert said in text(section(troubled, name))


def test_every_form_says_each_result_once_and_each_baselines_largest_gap_first(troubled):
    run = runs.troubled()
    forms = [text(markup.markdown(f(run))) for f in (summary.as_markdown, summary.as_comment)]
    for shown in (text(troubled), summary.for_terminal(run), *forms):
        # 1.19× is against another baseline.
        ratios = [
            "1.82× as long",
            "1.71×",
            "1.37×",
            "1.12×",
            "1.19×",
            "1.20× as fast [",
            "1.01× as long",
        ]
        assert sorted(ratios, key=shown.index) == ratios
        for said in (*ratios[:2], "[1.59, 1.83]", "4.10.0 in B", "has no SIMD", "outputs differ"):
            assert shown.count(said) == 1


def test_a_run_from_before_swaps_shows_whole():
    for shown in text(undrawn(real())), text(markup.markdown(summary.as_markdown(real()))):
        for gap in real().gaps:
            said = [gap.remedy or "", *gap.notes, *(each.reason for each in gap.cleared)]
            said += [line for cause in gap.causes for line in cause.evidence]
            said += [stage.name for stage in gap.stages]
            assert all(each.replace("`", "") in shown.replace("`", "") for each in said)
        assert "67%" in shown and "pip-1.9.1 lacks the TurboJPEG path" in shown


def test_a_mark_stands_where_its_ratio_is_on_the_scale_that_all_share():
    rows = [remeasured(gap_of(), ratio, "faster").comparison for ratio in (1.1, 1.5, 1.9)]
    drawn = [markup.html(charts.ratio(row, charts.span(rows))) for row in rows]
    ticks = {each.text: float(each.get("x")[:-1]) for each in drawn[0].iter("text")}
    scale = (ticks["▲1.5×"] - ticks["1×"]) / math.log(1.5)
    for row, chart in zip(rows, drawn, strict=True):
        place = float(having(chart, "marker")[0].get("x")[:-1])
        assert place == pytest.approx(ticks["1×"] + scale * math.log(row.ratio), abs=0.01)


@pytest.mark.parametrize("ratio", [0.004, 1.0, 300])
def test_a_chart_keeps_its_scale_whatever_the_ratio(ratio):
    rows = [remeasured(gap_of(), ratio, "inconclusive", error=1e6).comparison]
    chart = markup.html(charts.ratio(rows[0], charts.span(rows)))
    assert "1×" in [each.text for each in chart.iter("text")][:7]
    assert 0 < float(having(chart, "marker")[0].get("x")[:-1]) < 100


def test_the_shares_bars_lead_across_the_gap_and_a_negative_one_goes_back():
    bars = bars_of(swapped())
    ends = [(round(bar.left), round(bar.left + bar.width)) for bar in bars]
    assert ends == [(0, 73), (73, 92), (85, 92), (85, 94), (94, 100)]


def test_a_cause_of_unknown_size_gets_no_bar():
    assert bars_of(gap_of("pip-1.7.0.post2", "normalize")) == [None]


def test_the_grid_has_each_cell_once_and_shows_its_holes():
    cells = runs.troubled().cells
    grids = {each.route: each for each in grid.grids(cells)}
    placed = [cell for each in grids.values() for row in each.rows for _, cell in row.tiles if cell]
    assert sorted(placed) == sorted(cells)
    assert grids["relink"].rows[1] == grid.Row(
        "opencv 3.4.18", [("libjpeg turbo-3.1.2", None), ("libjpeg ijg-9e", runs.FAILING)]
    )


def test_what_cannot_be_seen_is_unknown_and_is_not_said_to_differ():
    known = real().fingerprints[BASELINE]
    bare = replace(known, components=())
    wheels = {"packed": replace(bare, opaque=(Opaque("a.so", "UPX"),)), "bare": bare, "a": known}
    opencv = [row[1][0] for row in components.side_by_side(wheels, "a")[0].rows]
    assert opencv == ["3.4.2", "unknown", Span("none", "differs")]


def test_gpu_code_stands_beside_the_libraries():
    cpu = real().fingerprints[BASELINE]
    table = components.side_by_side(
        {"a": cpu, "b": replace(cpu, cuda=DeviceCode((70, 80), ()))}, "a"
    )
    cells = [pieces(row[-1]) for row in table[0].rows]
    assert cells == [["none"], [Span("SASS 70, 80; PTX none", "differs")]]


def test_times_from_two_hosts_are_never_set_against_each_other():
    one, two = (
        replace(gap, comparison=replace(gap.comparison, a_seconds=seconds))
        for gap, seconds in ((real().gaps[1], 1.0), (real().gaps[5], 0.1))
    )
    assert (one.threads, two.threads, one.a, one.b != two.b) == (1, 2, two.a, True)
    alone = with_gaps(real(), [one, two])
    assert "10.00×" in text(section(undrawn(alone), "threads"))
    spread = undrawn(replace(alone, workers=dict.fromkeys("vw", alone.machine)))
    assert "10.00×" not in text(spread)


def test_a_large_run_folds_its_cells_away_but_loses_none():
    run = enlarged(real(), 60)
    whole = markup.html(page.render(run, most_charts=1))
    assert len(having(section(whole, "answer"), "chart")) == 1
    assert len(having(whole, "result")) == len(run.comparisons)
    for name in ("answer", "no-gap", "components", "gate"):
        assert set(re.findall(r"relink-\S+?turbo\d\.\d\.\d", text(section(whole, name)))) >= {
            *run.built
        }
    assert len(section(whole, "answer").findall("article")) == 6


def test_a_small_loss_is_not_folded_away_behind_large_gains():
    run = enlarged(real(), 30)
    run = with_gaps(run, [*run.gaps[:-2], remeasured(run.gaps[-2], 0.9, "slower")])
    assert "1.11× as long" in text(section(undrawn(run), "answer").findall("article")[-1])
    assert "1.11× as long" in summary.as_comment(run)


def test_with_no_gap_the_other_results_are_the_answer():
    shown = undrawn(with_gaps(real(), [remeasured(gap_of(), 1.46, "inconclusive")]))
    assert "inconclusive, 1.46×" in text(section(shown, "answer"))
    assert section(shown, "no-gap") is None


def test_a_run_of_no_cells_says_so():
    nothing = dict.fromkeys(("built", "wheels", "differences", "comparisons", "gaps"), ())
    run = replace(real(), cells={}, fingerprints={}, gate=Result.of([], [], []), **nothing)
    empty = undrawn(run)
    assert text(empty.find(".//h1")) == "Nothing was timed"
    assert "passes" not in text(empty.find(".//body"))


def test_every_form_tells_of_a_spent_budget_and_of_shares_beyond_the_gap():
    run = with_gaps(real(), [replace(gap_of(), unexplained=-0.81, out_of_time=True)])
    for shown in text(undrawn(run)), summary.for_terminal(run), summary.as_markdown(run):
        assert "No time was left to measure the causes of 1 gap" in shown
        assert re.search("81%[ |*]+unexplained[ |]+the shares add up to more than the gap", shown)
