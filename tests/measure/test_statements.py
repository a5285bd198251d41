"""Statements as workloads, and scripts that name their stages."""

import json
import shlex
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wheelgap.errors import BadInput
from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.measure import catalog
from wheelgap.measure.model import Comparison, Job, Side
from wheelgap.measure.runner import Runner
from wheelgap.pipeline import worker_calls
from wheelgap.report.page import reproducing
from wheelgap.system import records

PYTHON = sys.executable
STAGED = """
import time
STAGES = ("load", "sort")
def turn(context):
    if context.includes("load"): time.sleep(0.002)
    if context.includes(context.arguments.get("name", "sort")):
        time.sleep(float(context.arguments.get("pause", 0.001)))
"""


def find(text, setup=""):
    return catalog.find(*catalog.read((text,), setup))


@given(st.text(min_size=1))
def test_any_setup_survives_in_the_name_on_one_line(setup):
    name = WorkloadSpec("f(x)", setup).name
    assert WorkloadSpec.from_plain(name) == WorkloadSpec("f(x)", setup)
    assert name.isprintable()


@pytest.mark.parametrize(
    ("text", "setup"),
    [
        ("sorted(range(9))", ""),
        ("pass", ""),
        ("import os.path; [os.path.abspath(x) for x in 'ab']", ""),
        ("a/b", "a = b = 1"),
        ("a-b", "a, b = 1, 2"),
        ("a.real", "a = 1"),
        ("pi", "from math import *"),
        ("for x in a:\n    x[1:]", "a = ['text']"),
    ],
)
def test_code_is_a_statement(text, setup):
    assert find(text, setup).kind == "statement"


@pytest.mark.parametrize("setup", ["", "import os"])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("resnet50-inptu", "Did you mean 'resnet50-input'"),
        ("lsmt:width=1", "Did you mean 'lstm'"),
        ("gem:(32,650,2600)", "Did you mean 'gemm'"),
        ("work.py", "no workload script 'work.py'"),
        ("old (2)/work.py", "no workload script"),
        ("scripts/work", "no workload script 'scripts/work'"),
        ("sorted(a", "not valid Python"),
        ("return 1", "not valid Python"),
        ("# nothing", "does nothing"),
        ("", "no workload"),
    ],
)
def test_a_slip_is_named_with_or_without_a_setup(text, setup, message):
    with pytest.raises(BadInput, match=message):
        find(text, setup)


@pytest.mark.parametrize(
    ("text", "setup", "message"),
    [
        ("np.sort(a)", "", "uses a, np, which nothing defines"),
        ("f()", "import", "The setup 'import' is not valid"),
        ("decode", "import os", "--setup prepares a statement"),
    ],
)
def test_a_missing_or_stray_setup_is_refused(text, setup, message):
    with pytest.raises(BadInput, match=message):
        find(text, setup)


def test_a_statement_is_timed_compared_stored_and_reproduced(wheelgap, tmp_path, simulated_clock):
    setup = ["from time import *", "total, pause = 0, float(context.arguments['pause'])"]
    options = [f"--setup={line}" for line in setup] + ["--budget", 600, "--margin", 30, "--json"]
    statement = "total += 1; sleep(pause); pause"
    sides = f"{PYTHON}@pause=0.001", "@pause=0.02"
    code, out, _ = wheelgap("bench", *sides, "--workload", statement, *options)

    (found,) = json.loads(out)["comparisons"]
    assert (code, found["item"]) == (0, "run")
    assert 0.001 < found["a_seconds"] < 0.02 < found["b_seconds"]
    assert found["outputs"]["equal"] is False
    records.save(tmp_path / "one.json", found)
    again = shlex.split(reproducing.command(records.load(tmp_path / "one.json", Comparison)))
    assert again[4:8] == ["--workload", statement, "--setup", "\n".join(setup)]


def test_a_failing_statement_shows_its_own_line(wheelgap):
    code, out, _ = wheelgap("bench", PYTHON, "--workload", "1 / zero", "--setup", "zero = 0")
    assert code == 3
    assert "ZeroDivisionError" in out and 'File "<statement>"' in out


@pytest.mark.parametrize("command", ["bench", "explain"])
def test_with_no_built_in_workload_the_message_says_how_to_give_one(wheelgap, command):
    code, _, err = wheelgap(command, f"env:{PYTHON}", f"env:{PYTHON}")
    assert code == 2
    assert "--setup" in err and "turn(state)" in err


@pytest.mark.parametrize("command", ["bench", "explain", "bisect"])
def test_measuring_nothing_exits_3_even_when_nothing_crashed(wheelgap, command):
    workload = "--workload", "raise NotImplementedError('too old')"
    code, out, _ = wheelgap(command, PYTHON, "@a=1", *workload)
    assert code == 3
    assert "too old" in out


def test_explain_places_a_gap_in_a_scripts_own_stage(wheelgap, tmp_path, simulated_clock):
    (script := tmp_path / "staged.py").write_text(STAGED)
    options = "--no-profile", "--no-experiments", "--out", tmp_path
    _, out, _ = wheelgap("explain", PYTHON, "@pause=0.03", "--workload", script, *options)
    (gap,) = json.loads((tmp_path / "explain.json").read_text())["gaps"]
    assert [(s["name"], s["holds_gap"]) for s in gap["stages"]] == [("load", False), ("sort", True)]
    assert "sort" in out.replace(str(script), "")


def test_a_stage_that_the_script_did_not_name_is_an_error(tmp_path):
    (script := tmp_path / "staged.py").write_text(STAGED)
    runner = Runner([Side("a", Path(PYTHON), {"name": "srot"})], Job(WorkloadSpec(str(script))))
    runner.round(0.01)
    assert "'srot' is not among the script's STAGES" in runner.failures[0].reason


@pytest.mark.parametrize("stages", ["()", "('a', 'a')", "('a', 1)", "names()", "'ab'"])
def test_stages_must_be_written_out(tmp_path, stages):
    (script := tmp_path / "staged.py").write_text(STAGED.replace('("load", "sort")', stages))
    with pytest.raises(BadInput, match=r"staged.py:3: STAGES must list"):
        catalog.find(WorkloadSpec(str(script)))


def test_a_statement_reaches_another_machine_as_text():
    name = WorkloadSpec("a/b", "a = b = 1")
    assert worker_calls.send_workload(name, SimpleNamespace(shares_files=False)) == name
