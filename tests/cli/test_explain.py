import json
import sys
import textwrap

import pytest

from tests.timing import AMPLE
from wheelgap.causes.model import Gap
from wheelgap.causes.profiling import perf
from wheelgap.errors import EnvironmentLacks
from wheelgap.system import records

PYTHON = sys.executable


@pytest.fixture
def options(tmp_path, simulated_clock):
    """A workload that sleeps. It also really waits a little, for the profile to see."""
    (script := tmp_path / "pause.py").write_text(
        textwrap.dedent("""
            import time
            def turn(context):
                if "crash" in context.arguments:
                    raise SystemExit("last words")
                time.sleep(float(context.arguments.get("pause", 0.004)))
                time.real_sleep(0.005 * ("pause" in context.arguments))
        """)
    )
    return ["--workload", script, "--budget", AMPLE]


def test_the_guilty_setting_is_confirmed_where_perf_is_not_permitted(
    wheelgap, options, monkeypatch, tmp_path
):
    def refused():
        raise EnvironmentLacks(perf.refusal("No permission to enable cpu-clock:u event."))

    monkeypatch.setattr(perf, "program", refused)
    code, out, _ = wheelgap("explain", PYTHON, "@pause=0.04,idle=1", *options, "--out", tmp_path)

    (gap,) = json.loads((tmp_path / "explain.json").read_text())["gaps"]
    (cause,) = gap["causes"]
    assert (code, gap["verdict"]) == (0, "slower")
    assert (cause["component"], cause["status"]) == ("settings", "confirmed")
    assert cause["share"] == pytest.approx(1, abs=0.01)
    assert "pause=0.04" in cause["summary"]
    assert "not computing" in cause["summary"]
    assert "confirmed" in out.splitlines()[3]
    assert "remedy: Drop pause" in out
    assert "perf_event_paranoid" in out
    records.save(tmp_path / "gap.json", gap)
    assert records.load(tmp_path / "gap.json", Gap).causes[0].summary == cause["summary"]


def test_too_little_time_names_no_cause(wheelgap, options):
    code, out, _ = wheelgap(
        "explain", PYTHON, "@pause=0.2", *options, "--budget", "0.001", "--json"
    )
    (gap,) = json.loads(out)["gaps"]
    assert (code, gap["verdict"], gap["causes"], gap["remedy"]) == (0, "inconclusive", [], None)


def test_a_crash_is_reported_with_its_last_output(wheelgap, options):
    code, out, _ = wheelgap("explain", PYTHON, "@crash=1", *options)
    assert code == 3
    assert "last words" in out


def test_bisect_finds_and_explains_the_step_past_a_build_that_crashes(wheelgap, options):
    lean = ["--no-profile", "--json"]
    code, out, _ = wheelgap("bisect", PYTHON, "@crash=1", "@pause=0.04", *options, *lean)
    found = json.loads(out)
    (step,) = found["steps"]
    assert (code, step["a"], step["b"]) == (0, PYTHON, f"{PYTHON}@pause=0.04")
    assert step["interval"][0] <= step["ratio"] <= step["interval"][1] < 1
    assert [(each["component"], each["status"]) for each in step["causes"]] == [
        ("settings", "confirmed")
    ]
    assert [each["target"] for each in found["skipped"]] == [f"{PYTHON}@crash=1"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["explain", "mxnet==1.9.1", "mxnet==1.9.0", "--workload", "decod"], "'decode'"),
        (["explain", "missing.whl", "mxnet==1.9.1"], "no file 'missing.whl'"),
        (["bisect", "mxnet==1.9.1", "--workload", "decode"], "two builds"),
        (["bisect", "mxnet==1.9.0", "mxnet==1.9.1"], "--workload"),
    ],
)
def test_bad_input_is_refused_before_any_download(wheelgap, arguments, message):
    code, out, err = wheelgap(*arguments)
    assert (code, out) == (2, "")
    assert message in err
