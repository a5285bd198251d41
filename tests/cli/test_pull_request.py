"""A check on a pull request, and a report for a tracker: from the commands to their Markdown."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from markdown_it import MarkdownIt

from tests.installations import CHECKOUT
from tests.timing import AMPLE
from tests.wheels import MANYLINUX, build_wheel
from wheelgap import cells

WORKFLOW = yaml.safe_load((CHECKOUT / "examples/github/pull-request.yml").read_text())
PURE = "py3-none-any"
WORK = "--setup", "import demo", "--workload", "demo.work()", "--budget", AMPLE


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "a [b]").mkdir()
    monkeypatch.chdir(tmp_path / "a [b]")


def release(folder, version, seconds=0.002, **options):
    code = (
        f"import time\ndef work():\n    time.sleep({seconds})  # <img src=x> @all\n    return 1\n"
    )
    return build_wheel(Path(folder), {"demo.py": code}, version=version, **{"tag": PURE} | options)


def html(text):
    return MarkdownIt("commonmark").enable("table").render(text)


def test_a_check_gives_a_comment_and_a_summary(wheelgap, served, simulated_clock):
    old, new = release("base", "1.0"), release("wheelhouse", "1.0", 0.006)
    code, printed, _ = wheelgap("check", new, "--baseline", old, *WORK, "--out", "result")
    assert code == 1
    assert wheelgap("report", "result")[1] == printed
    assert json.loads(wheelgap("report", "result", "--json")[1])["passed"] is False
    assert "<failure" in wheelgap("report", "result", "--junit")[1]
    for form in "--comment", "--markdown":
        page = html(wheelgap("report", "result/check.json", form)[1])
        assert "Gate FAILED: 1 error" in page
        assert "<td>demo.work()</td>\n<td><strong>B takes 2.99× as long" in page
    code, _, err = wheelgap("report", "result", "--html")
    assert (code, "Use --markdown or --comment" in err) == (2, True)


@pytest.mark.parametrize("command", ["explain", "bisect"])
def test_an_explanation_can_be_filed(wheelgap, served, simulated_clock, command):
    old, new = release("dist", "1.0"), release("dist", "2.0", 0.006)
    assert wheelgap(command, old, new, *WORK, "--no-profile", "--json", "--out", "slow")[0] == 0
    text = wheelgap("report", "slow", "--comment")[1]
    assert "B takes 2.99× as long" in text and "+     time.sleep(0.006)" in text
    assert f"wheelgap {command} {old} {new} --setup 'import demo'" in text
    assert "--no-profile\n" in text and "<img" not in html(text)
    assert len(text) < 2000


def test_a_matrix_needs_no_edit_at_a_release(wheelgap, served):
    Path("matrix.yaml").write_text(
        "format: 1\nproject: demo\nbuilds:\n  - {route: pip, demo: Latest}\n"
        "  - {route: local, path: 'wheelhouse/*.whl', name: mine}\n"
    )
    code, _, err = wheelgap("build", "local-mine")
    assert code == 2 and "There is no" in err and "wheelhouse/*.whl" in err
    own = f"cp3{sys.version_info.minor}"
    fitting = release("wheelhouse", "3.0", tag=MANYLINUX.replace("py3-none", f"{own}-{own}"))
    for tag in "cp38-cp38-manylinux_2_17_x86_64", f"{own}-{own}-win_amd64":
        release("wheelhouse", "3.0", tag=tag)
    release("wheelhouse", "2.9"), release("wheelhouse", "9", name="other")
    for version in "1.0", "2.0":
        served.publish(version=version, tag=PURE)
        built = json.loads(wheelgap("build", "--json")[1])["wheels"]
        assert {each["cell"]: Path(each["path"]).name for each in built} == {
            "pip-latest": f"demo-{version}-{PURE}.whl",
            "local-mine": fitting.name,
        }
    assert "demo 2.0" in wheelgap("inspect", "--quick", "pip-latest")[1]
    assert [each.id for each in cells()] == ["pip-latest", "local-mine"]


def test_only_a_published_wheel_can_be_the_latest(wheelgap):
    Path("matrix.yaml").write_text("project: demo\nbuilds: [{route: source, demo: latest}]\n")
    code, _, err = wheelgap("matrix")
    assert (code, "is for `route: pip`" in err) == (2, True)


def test_no_job_both_runs_a_strangers_code_and_may_write():
    assert set(WORKFLOW[True]) == {"pull_request", "push"}  # YAML reads `on` as true
    assert WORKFLOW["permissions"] == {"contents": "read"}
    for job in WORKFLOW["jobs"].values():
        runs_code = any("checkout" in step.get("uses", "") for step in job["steps"])
        assert runs_code != ("permissions" in job)
        assert not any("${{" in step.get("run", "") for step in job["steps"])
        assert "secrets." not in str(job)


@pytest.mark.e2e
def test_the_workflows_own_steps_check_a_wheelhouse(tmp_path):
    """Its last step would prune the cache, so it gets one of its own."""
    release(tmp_path / "base/wheelhouse", "1.0"), release("wheelhouse", "1.0", 0.05)
    variables = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "WORKLOAD": "$ python -c 'import demo; demo.work()'",
        "CIBW_BUILD": "cp312-*",
        "RUNNER_TEMP": str(tmp_path),
        "GITHUB_STEP_SUMMARY": str(tmp_path / "summary"),
        "WHEELGAP_CACHE": str(tmp_path / "cache"),
    }
    steps = {each.get("name"): each.get("run") for each in WORKFLOW["jobs"]["check"]["steps"]}
    codes = [
        subprocess.run(["bash", "-ec", steps[name]], env=variables).returncode
        for name in ("Check", "Report")
    ]
    assert codes == [1, 0]
    for file in "summary", "result/comment.md":
        assert "Gate FAILED" in (tmp_path / file).read_text()
