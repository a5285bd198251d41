"""A whole command as a workload: it runs the side's code, and its failures name their fix."""

import json
import re
import sys
from pathlib import Path

import pytest

from tests.wheels import build_wheel
from wheelgap import options
from wheelgap.errors import BadInput
from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.measure import catalog, outputs
from wheelgap.measure.model import Job, Side
from wheelgap.measure.runner import Runner
from wheelgap.system import machine


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")


def ran(words, *sides, rounds=1):
    runner = Runner(sides or [Side("a", Path(sys.executable))], Job(WorkloadSpec.of_command(words)))
    try:
        for _ in range(rounds):
            runner.round(0.001, sample=True)
    finally:
        runner.close()
    return runner


def compared(words, **variables):
    python = Path(sys.executable)
    runner = ran(words, Side("a", python), Side("b", python, variables=variables), rounds=2)
    return outputs.compare(runner.samples[0], runner.samples[1])


def test_it_is_stored_under_its_words_and_gets_every_core():
    (spec,) = options.measuring(commands="python a.py  # setup: none").workloads
    assert spec == "$ python a.py  # setup: none"
    assert catalog.find(WorkloadSpec.from_plain(spec.name)).command == "python a.py  # setup: none"
    assert catalog.thread_counts(Job(spec)) == (machine.core_count(),)


@pytest.mark.parametrize(("words", "said"), [(" ", "is empty"), ("echo 'a", "not valid for sh")])
def test_what_no_shell_could_run_is_refused_at_once(words, said):
    with pytest.raises(BadInput, match=said):
        catalog.find(WorkloadSpec.of_command(words))


def test_what_its_children_import_is_seen_and_the_users_folder_is_left_alone():
    Path("helper.py").write_text(
        "import os\nif not os.fork():\n  import colorsys; os._exit(0)\nos.wait()"
    )
    Path("train.py").write_text("import helper, iniconfig; open('model', 'w')")
    imported = ran("python train.py && true").imported[0]
    assert {"iniconfig", "colorsys"} <= imported.modules.keys()
    assert imported.modules["helper"] == str(Path("helper.py").absolute())
    assert imported.has_children
    assert sorted(each.name for each in Path().iterdir()) == ["helper.py", "train.py"]


def test_the_users_sitecustomize_still_runs(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import builtins; builtins.MARK = 1")
    side = Side("a", Path(sys.executable), variables={"PYTHONPATH": str(tmp_path)})
    assert not ran("python -c MARK", side).failures


def test_its_output_and_code_are_compared_but_not_its_folders():
    assert compared("pwd; echo $TMPDIR; echo $X >&2", X="1").identical
    found = compared("echo same; sh -c 'exit ${X:-0}'; echo $?", X="4")
    assert found.equal is False
    assert "['0'] against ['4']" in found.summary


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("echo oops >&2; exit 3", "exited with code 3.*echo.*oops"),
        ("no-such-program", "not there.*--with"),
        ("test -e done && exit 1; touch done", "exited with code 1"),
        (f"{Path(sys.executable).resolve()} -c pass", "not this side's"),
    ],
)
def test_a_failure_names_the_cause_and_the_fix(words, said):
    if "this side" in said and sys.prefix == sys.base_prefix:
        pytest.skip("needs a virtual environment")
    assert re.search(said, ran(words).failures[0].reason, re.S)


@pytest.mark.parametrize(
    ("words", "is_timed"), [("greet", True), ("demo-tool", True), ("python -c pass", False)]
)
def test_a_wheel_is_timed_only_if_the_command_uses_it(tmp_path, served, words, is_timed):
    files = {
        "demo.py": "def main(): print('hello')",
        "demo-1.0.dist-info/entry_points.txt": "[console_scripts]\ngreet = demo:main\n",
        "demo-1.0.data/scripts/demo-tool": "#!/bin/sh\necho hello\n",
    }
    wheel = build_wheel(tmp_path, files, tag="py3-none-any")
    failures = ran(words, Side("demo", wheel)).failures
    assert ["never imported" in each.reason for each in failures.values()] == [True] * (
        not is_timed
    )


def test_a_matrix_can_name_one(wheelgap):
    Path("matrix.yaml").write_text(
        "format: 1\nproject: demo\nbuilds: [{route: pip, demo: ['1.0', '2.0']}]\n"
        "gate: {baseline: latest, workloads: [{command: Demo a/B}, $ Demo C]}\n"
    )
    assert options.gate_policy(None).workloads == ("$ Demo a/B", "$ Demo C")
    assert json.loads(wheelgap("matrix", "--json")[1])["cells"]
