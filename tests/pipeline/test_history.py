import json
from dataclasses import replace

import pytest

from tests.report import markup, runs
from tests.report.runs import BASELINE, RELINKED, gap_of, remeasured
from wheelgap import Cell


@pytest.fixture
def keep(tmp_path):
    def store(day, *gaps, **changes):
        run = replace(
            runs.with_gaps(runs.real(), gaps),
            **{"id": f"day{day}", "started": f"2030-01-{day:02}T02:00:00+00:00", **changes},
            fingerprints={},
        )
        return runs.written(run, tmp_path / run.id) / "run.json"

    return store


@pytest.fixture
def history(wheelgap, tmp_path):
    return lambda *arguments: wheelgap("history", "--out", tmp_path, *arguments)


def timed(ratio, **changes):
    return remeasured(gap_of(), ratio, "faster", **changes)


def ratios(history, *arguments):
    series = json.loads(history("--json", *arguments)[1])["series"]
    return sorted([point["ratio"] for point in each["points"]] for each in series)


def test_runs_are_listed_and_a_fall_is_shown_with_what_changed(history, keep):
    rebuilt = replace(gap_of().comparison.b_observed, sha256="new")
    keep(10, timed(1.2, b_observed=rebuilt), id="a-later-run")
    keep(1, timed(1.7))
    keep(2, timed(1.7))

    listing = history()[1].splitlines()
    assert [line.split()[0] for line in listing[:4]] == ["3", "day1", "day2", "a-later-run"]
    assert listing[5] == "1 ratio fell when last measured:" and RELINKED in listing[6]
    title, _, first, _, last, *_ = history(RELINKED)[1].splitlines()
    assert title.endswith("1.20× as fast now, down from 1.70× as fast")
    assert first.index("|") == last.index("|") < last.index("o-") < first.index("o-")
    assert last.endswith("new candidate wheel")

    page = markup.html(history("--html")[1])
    assert markup.text(page.find(".//h1")) == "1 ratio fell when last measured"
    x, y = ([float(each.get(axis)[:-1]) for each in markup.having(page, "marker")] for axis in "xy")
    assert (x[2] - x[1]) / (x[1] - x[0]) == pytest.approx(8, rel=0.01)
    assert y[0] == y[1] < y[2]


@pytest.mark.parametrize(("ratio", "error"), [(1.5, 0.2), (1.68, 0.001), (1.2, 0)])
def test_noise_is_not_called_a_change(history, keep, ratio, error):
    keep(1, timed(1.7, error=0.001))
    keep(2, timed(ratio, error=error))
    assert "no clear change" in history(RELINKED)[1]


def test_a_drift_too_slow_for_any_one_run_shows_against_the_first(history, keep):
    for day, ratio in enumerate((1.7, 1.66, 1.62, 1.58), 1):
        keep(day, timed(ratio))
    assert "no clear change from the run before, but down from 1.70×" in history(RELINKED)[1]


def test_ratios_under_other_conditions_are_kept_apart(history, keep):
    machine = runs.real().machine
    others = [
        {"machine": replace(machine, cpu_id="cpu family 26")},
        {"machine": replace(machine, cores=64)},
        {"workload": "decode"},
        {"threads": 2},
        {"device": "gpu"},
        {"data": "other images"},
        {"a": "pip-1.4.1"},
    ]
    keep(1, timed(1.1), *(timed(2, **each) for each in others))
    keep(2, timed(1.2, machine=replace(machine, system="a newer kernel")))
    assert ratios(history) == [[1.1, 1.2]] + [[2]] * len(others)
    assert "seconds" not in history("--json")[1]
    assert ratios(history, "RELINK-*", "--workload", "decode") == [[2]]
    assert ratios(history, "--baseline", "pip-1.4.1") == [[2]]


def test_a_merged_run_and_its_parts_count_once(history, keep):
    keep(1, timed(1.5))
    keep(2, timed(1.5), merged_from=("day1", "elsewhere"))
    keep(3, timed(1.5), merged_from=("day1",))
    keep(4, timed(1.6))
    assert ratios(history) == [[1.5, 1.6]]
    assert "(merged into day3)" in history()[1]


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[:5000],
        lambda text: "",
        lambda text: text.replace('"format": 1', '"format": 2'),
        lambda text: text.replace('"ratio": 1.4', '"ratio": 0'),
        lambda text: text.replace('"ratio": 1.4', '"ratio": NaN'),
        lambda text: text.replace("2030-01-02T", "one day "),
    ],
)
def test_a_damaged_run_costs_only_itself(history, keep, damage):
    _, path, _ = (keep(day, timed(ratio)) for day, ratio in ((1, 1.3), (2, 1.4), (3, 1.5)))
    path.write_text(damage(path.read_text()))
    assert ratios(history) == [[1.3, 1.5]]
    code, out, _ = history()
    assert (code, f"Left out: {path}" in out) == (0, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["relink-1.9.1-cv4.10-turbo3.1.2"], f"Did you mean '{RELINKED}'?"),
        ([BASELINE], f"--baseline {BASELINE}"),
        (["--workload", "resnet-input"], "Did you mean 'resnet50-input'?"),
        (["--baseline", "pip-1.9"], f"Did you mean '{BASELINE}'?"),
    ],
)
def test_a_mistake_is_named(history, keep, arguments, message):
    assert "holds no stored run" in history(*arguments)[2]
    keep(1, timed(1.5))
    code, _, err = history(*arguments)
    assert (code, message in err) == (2, True)


def test_two_projects_with_the_same_ids_are_not_pooled(history, keep):
    keep(1, timed(1.7))
    cells = {BASELINE: Cell("pip", "1.9.1", project="pillow")}
    keep(2, timed(1.2), cells=cells, built=(), wheels=())
    assert ratios(history) == [[1.2], [1.7]]
    assert "fell" not in history()[1]
    for shown in history(RELINKED)[1], history("--html")[1]:
        assert "mxnet: resnet50-input" in shown and "pillow: resnet50-input" in shown
