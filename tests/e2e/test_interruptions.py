"""Runs that are killed, and runs that share a cache."""

import contextlib
import random
import signal
import subprocess
import time
from functools import partial
from pathlib import Path

import pytest

from tests.e2e.projects import PATIENCE, Project, until
from wheelgap.measure.model import Comparison
from wheelgap.pipeline import store
from wheelgap.system import records

pytestmark = pytest.mark.e2e
OUT = Path("wheelgap-out")
WORK = "import mxnet\nREADS = ()\ndef turn(state):\n    sum(range(10**4))\n    return 1\n"
MATRIX = """
builds: [{route: pip, mxnet: 0.0.1}, {route: local, path: dist/mxnet-0.0.2-py3-none-any.whl}]
compare: [{baseline: pip-0.0.1, candidates: local-*, workloads: [a.py, b.py, c.py]}]
"""
ONE_CELL = """
builds: [{route: local, name: own, path: dist/mxnet-0.0.2-py3-none-any.whl}]
compare: [{baseline: local-own, settings: {env: {A: b}}, workloads: a.py}]
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    made = Project(tmp_path, monkeypatch)
    made.wheel(Path("dist"), "0.0.2")
    Path("matrix.yaml").write_text(MATRIX)
    for name in "abc":
        Path(f"{name}.py").write_text(WORK)
    with made.index("0.0.1") as address:
        monkeypatch.setenv("PIP_FIND_LINKS", address)
        yield made


def stored():
    runs = [store.load(OUT / name / store.RECORD) for name in store.ids(OUT)]
    for run in runs:
        assert (run.exit_code, len(run.comparisons), len(store.reports(OUT, run.id))) == (0, 3, 2)
    return runs


def unfinished():
    return [records.load(path, Comparison) for path in OUT.glob(".unfinished/Comparison*.json")]


def has_reached(stage, project, run, began):
    """Whether the run has begun to plan, download, install, keep timings or store them."""

    def written(folder, pattern):
        with contextlib.suppress(OSError):
            return any(path.stat().st_mtime > began for path in folder.glob(pattern))

    signs = [
        "Cells:" in run.said(),
        written(project.cache, "downloads/*/"),
        written(project.cache, "environments/mxnet*/pyvenv.cfg"),
        written(OUT, ".unfinished/*.json"),
        "Cells:" in run.said() and len(list(OUT.glob(".unfinished/*.json"))) == 3,
    ]
    return any(signs[stage:]) or run.poll() is not None


def test_after_each_of_twenty_kills_nothing_is_left_or_damaged_and_the_next_run_resumes(project):
    rng, kept, finished, kills, resumed = random.Random(6), [], [], 0, 0
    while kills < 20:
        began = time.time()
        with project.running("--budget=1") as run:
            # A random delay from each stage in turn reaches them all, on a machine of any speed.
            until(partial(has_reached, kills // 4, project, run, began), run)
            try:
                assert run.wait(rng.uniform(0, 0.8)) == 0, run.said()
            except subprocess.TimeoutExpired:
                kills += 1
        until(lambda: not project.processes(), seconds=30)
        runs = stored()
        assert runs[: len(finished)] == finished
        # What was measured is never lost, and never measured again.
        measured = [*unfinished(), *(each for run in runs for each in run.comparisons)]
        assert all(each in measured for each in kept)
        assert "Traceback" not in run.said()
        resumed += "Kept from the unfinished run" in run.said()
        kept, finished = unfinished(), runs

    with project.running("--budget=1") as run:
        assert run.wait(PATIENCE) == 0, run.said()
    assert all(each in stored()[-1].comparisons for each in kept)
    assert resumed or kept
    assert not project.leaks()


def test_two_runs_share_an_empty_cache_and_an_out_folder(project):
    with project.running("--budget=1") as one, project.running("--budget=1.1", "--jobs=2") as two:
        assert (one.wait(PATIENCE), two.wait(PATIENCE)) == (0, 0), one.said() + two.said()
    plain, spread = sorted(stored(), key=lambda run: bool(run.workers))
    assert [each.sha256 for each in plain.wheels] == [each.sha256 for each in spread.wheels]
    assert len(spread.workers) == 2
    assert len(project.downloads) == 1
    assert project.addresses() == {"127.0.0.1"}
    assert "Traceback" not in two.said()


@pytest.mark.parametrize(("signum", "code"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_no_worker_of_a_local_cluster_outlives_the_run(project, signum, code):
    Path("matrix.yaml").write_text(ONE_CELL)
    began = Path("began").absolute()
    Path("a.py").write_text(f"import time\nopen('{began}', 'w')\ndef turn(_): time.sleep(99)")
    with project.running("--jobs=2") as run:
        until(began.exists, run)
        assert len(project.processes()) > 2
        run.send_signal(signum)
        assert run.wait(PATIENCE) == code, run.said()
    assert "Traceback" not in run.said()
    until(lambda: not project.processes(), seconds=30)
