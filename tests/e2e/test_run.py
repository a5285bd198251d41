"""Whole runs: on real MXNet wheels, and on fixture wheels where a fault has to be planted."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.e2e.projects import heed_ctrl_c
from tests.wheels import build_wheel

pytestmark = pytest.mark.e2e
CHECKOUT = Path(__file__).parents[2]
REBUILT, ON_IJG = "relink-1.9.1-cv4.10.0-turbo3.1.2", "relink-1.9.1-cv4.10.0-ijg9e"


@pytest.mark.alone
def test_the_default_run_proves_what_each_step_adds_and_is_stored(wheelgap, tmp_path):
    options = "--matrix", CHECKOUT / "matrix.yaml", "--out", tmp_path, "--budget=240"
    code, out, err = wheelgap("run", *options, "--workload=resnet50-input", "--threads=1", "--json")
    run = json.loads(out)
    assert (code, run["failed"], run["skipped"]) == (0, [], [])
    assert err.startswith("About ")
    gaps = {(gap["a"], gap["b"]): gap for gap in run["gaps"]}
    for pair, component in {
        ("pip-1.9.1", REBUILT): "opencv",
        (ON_IJG, REBUILT): "libjpeg",
        (REBUILT, f"{REBUILT}-patched"): "patches",
    }.items():
        gap = gaps[pair]
        assert (gap["verdict"], gap["causes"][0]["status"]) == ("faster", "confirmed")
        assert gap["causes"][0]["component"].startswith(component)
        assert gap["comparison"]["outputs"]["equal"] or component == "libjpeg"
    # How large the gap is depends on the machine; where there is one, its cause does not.
    old = gaps["pip-1.7.0.post2", "pip-1.9.1"]
    assert old["verdict"] != "faster"
    assert ("TurboJPEG" in json.dumps(old["causes"])) == (old["verdict"] == "slower")
    lost = {"component": "libjpeg-turbo", "field": "turbojpeg", "a": True, "b": False}
    (changes,) = (each["changes"] for each in run["differences"] if each["a"] == "pip-1.7.0.post2")
    assert any(lost.items() <= change.items() for change in changes)
    assert json.loads(wheelgap("report", "--json", "--out", tmp_path)[1]) == run
    assert "## Answer" in (tmp_path / run["id"] / "report.md").read_text()


@pytest.fixture
def planted(tmp_path, monkeypatch):
    """A matrix of fixture wheels under MXNet's name. One fails to import; none can be relinked."""
    for version, source in {"0.0.1": "", "0.0.2": "", "0.0.3": "raise OSError('planted')"}.items():
        files = {"mxnet/__init__.py": source}
        build_wheel(tmp_path / "links", files, name="mxnet", version=version, tag="py3-none-any")
    (tmp_path / "work.py").write_text(
        "import mxnet\nREADS = ()\ndef turn(state):\n    sum(range(10**5))\n    return 1\n"
    )
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path / "links"))
    monkeypatch.chdir(tmp_path)

    def write(builds, candidates="'*'"):
        compare = f"[{{baseline: pip-0.0.1, candidates: {candidates}, workloads: work.py}}]"
        (tmp_path / "matrix.yaml").write_text(f"builds:\n{builds}\ncompare: {compare}\n")

    yield write
    from wheelgap import cache

    for version in ("0.0.1", "0.0.2", "0.0.3"):
        cache.discard("downloads", cache.key(f"mxnet=={version}"))


def test_cells_that_fail_are_reported_and_the_others_go_on(planted, wheelgap):
    planted(
        "- {route: pip, mxnet: [0.0.1, 0.0.2, 0.0.3]}\n"
        "- {route: relink, mxnet: 0.0.1, opencv: 4.10.0, libjpeg: turbo-3.1.2}"
    )
    code, out, _ = wheelgap("run", "--budget=10")
    assert code == 3
    assert "work.py   " in out and "\n  A  pip-0.0.1\n  B  pip-0.0.2\n" in out
    assert "OSError: planted" in out and "Log: " in out
    assert "cannot be relinked safely" in out


def test_an_unknown_version_is_refused_with_its_line(planted, wheelgap):
    planted(
        "- {route: pip, mxnet: 0.0.1}\n"
        "- route: relink\n  mxnet: 1.9.1\n  opencv: 4.10.1\n  libjpeg: turbo-3.1.2"
    )
    code, _, err = wheelgap("run")
    assert code == 2
    assert "matrix.yaml:5: OpenCV 4.10.1 is not available. Did you mean '4.10.0'?" in err


def test_after_ctrl_c_no_child_is_left_and_the_next_run_keeps_its_results(planted, wheelgap):
    planted("- {route: pip, mxnet: [0.0.1, 0.0.2]}")
    # Only a finished answer is kept, and a tenfold gap has one however busy the machine is.
    for name in ("work.py", "other.py"):
        Path(name).write_text(
            "import importlib.metadata, time, mxnet\nREADS = ()\n"
            "PAUSE = 0.003 if importlib.metadata.version('mxnet') == '0.0.1' else 0.03\n"
            "def turn(state):\n    time.sleep(PAUSE)\n"
        )
    workloads = "--workload=work.py", "--workload=other.py"
    arguments = ["run", "--budget=600", "--no-experiments", *workloads]
    with subprocess.Popen(
        [sys.executable, "-m", "wheelgap", *arguments],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=heed_ctrl_c,
    ) as first:
        workers = []
        while not (workers and list(Path("wheelgap-out").glob(".unfinished/*.json"))):
            assert first.poll() is None, first.stderr.read()
            time.sleep(0.02)
            workers = Path(f"/proc/{first.pid}/task/{first.pid}/children").read_text().split()[1:]
        first.send_signal(signal.SIGINT)
        assert "Traceback" not in first.stderr.read()
    assert first.returncode == 130
    assert not [pid for pid in workers if Path("/proc", pid).exists()]
    code, _, err = wheelgap(*arguments)
    assert code == 0
    assert "Kept from the unfinished run: work.py" in err
    assert not Path("wheelgap-out/.unfinished").exists()
