import json
import sys
import textwrap

import pytest

from tests.timing import AMPLE
from wheelgap.measure.model import Comparison
from wheelgap.system import machine, records

PYTHON = sys.executable


@pytest.fixture
def script(tmp_path, simulated_clock):
    (path := tmp_path / "pause.py").write_text(
        textwrap.dedent("""
            import os, time
            def turn(context):
                print("noise on stdout")
                time.sleep(float(context.arguments.get("pause", 0.002)) / context.threads)
            def sample(context):
                return os.environ.get("ANSWER", "42")
        """)
    )
    return path


def test_settings_are_compared_like_wheels(wheelgap, script, tmp_path, monkeypatch):
    monkeypatch.setenv("MXNET_LIBRARY_PATH", "/elsewhere")
    slow = "@pause=0.02,env.ANSWER=41"
    options = ["--workload", script, "--budget", AMPLE, "--json", "--out", tmp_path]
    code, out, _ = wheelgap("bench", PYTHON, slow, *options)

    (found,) = json.loads(out)["comparisons"]
    assert code == 0
    assert (found["a"], found["b"]) == (PYTHON, PYTHON + slow)
    assert (found["verdict"], found["device"], found["threads"]) == ("slower", "cpu", 1)
    assert found["interval"][0] <= found["ratio"] <= found["interval"][1] < 1
    assert found["outputs"]["equal"] is False
    assert "MXNET_LIBRARY_PATH" in " ".join(found["notes"])
    assert json.loads((tmp_path / "bench.json").read_text()) == json.loads(out)
    records.save(tmp_path / "one.json", found)
    assert records.plain(records.load(tmp_path / "one.json", Comparison))["ratio"] == found["ratio"]


def test_a_tiny_budget_is_inconclusive_and_threads_show_scaling(wheelgap, script):
    options = ["--workload", script, "--budget", "0.001", "--threads", "1,2"]
    code, out, _ = wheelgap("bench", PYTHON, "@env.ANSWER=41", *options)
    assert code == 0
    assert "inconclusive" in out.splitlines()[0]
    assert "Raise --budget" in out
    assert f"scaling of {script}" in out
    assert ("given 2 threads, but only 1 ran" in out) == (len(machine.allowed_cores()) > 1)


def test_a_failing_candidate_leaves_the_others(wheelgap, script):
    options = ["--workload", script, "--budget", "0.1", "--json"]
    code, out, _ = wheelgap("bench", PYTHON, "@pause=never", "@pause=0.003", *options)
    document = json.loads(out)
    assert code == 0
    assert [each["b"] for each in document["comparisons"]] == [f"{PYTHON}@pause=0.003"]
    assert [each["target"] for each in document["skipped"]] == [f"{PYTHON}@pause=never"]


def test_a_failing_baseline_exits_3_and_accounts_for_every_candidate(wheelgap, script):
    code, out, _ = wheelgap("bench", f"{PYTHON}@pause=never", "@a=1", "@a=2", "--workload", script)
    assert code == 3
    assert "ValueError" in out
    assert (out.count("failed to run"), out.count("not run")) == (1, 2)


@pytest.mark.parametrize("command", ["bench", "check"])
def test_no_gpu_exits_3_before_anything_is_downloaded(wheelgap, monkeypatch, command):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    code, out, err = wheelgap(command, "missing.whl", "--device", "gpu", "--json")
    assert (code, out) == (3, "")
    assert "no usable GPU" in err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--workload", "decod"], "Did you mean 'decode'?"),
        (["--workload", "missing.py"], "no workload script"),
        (["--workload", __file__.replace("cli/test_bench", "conftest")], "must define turn"),
        (["--data", "missing.rec"], "no data at"),
        (["--threads", "1,x"], "not a thread count"),
        (["--budget", "nan"], "not a time"),
        (["--margin", "0.03"], "not a percentage"),
        (["@fast"], "Cannot read the settings"),
        ([__file__], "not a usable wheel"),
    ],
)
def test_bad_input(wheelgap, arguments, message):
    code, out, err = wheelgap("bench", PYTHON, *arguments)
    assert (code, out) == (2, "")
    assert message in err


def test_a_side_that_never_imports_numpy_has_no_other_runtime(wheelgap, tmp_path):
    (script := tmp_path / "work.py").write_text("def turn(c): __import__(c.arguments['module'])")
    sides = [f"{PYTHON}@module=os", "@module=numpy"]
    code, out, _ = wheelgap("bench", *sides, "--workload", script, "--budget", "0.1")
    assert code == 0
    assert "runtime" not in out.replace(str(script), "")
