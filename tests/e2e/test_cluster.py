"""A real Dask scheduler and its workers on loopback, each with a cache of its own."""

import itertools
import json
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

import wheelgap
from benchmarks import loopback
from tests.e2e.projects import PATIENCE, Project, until
from wheelgap import cache
from wheelgap.environments import conda
from wheelgap.pipeline import store
from wheelgap.pipeline.cluster import task_subprocess
from wheelgap.plugins.images import photographs
from wheelgap.system import watchdog

pytestmark = pytest.mark.e2e
CHECKOUT = Path(__file__).parents[2]
MATRIX = """
builds:
- {route: pip, mxnet: [0.0.1, 0.0.2]}
- {route: local, name: own, path: dist/mxnet-0.0.3-py3-none-any.whl}
compare:
- {baseline: pip-0.0.1, candidates: [pip-0.0.2, local-*], workloads: work.py}
gate: {baseline: pip-0.0.1}
"""
# It says where it runs, and stands still for as long as the test wants.
WORK = """
import os, time
import mxnet
from beside import COUNT, TRACE

READS = ()

def setup(context):
    with open(TRACE, "a") as trace:
        print(__file__, context.images[0], len(context.images), sep=";", file=trace)
    while os.path.exists(TRACE + ".hold"):
        time.sleep(0.05)

def turn(state):
    sum(range(COUNT))
    return 1
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    made = Project(tmp_path, monkeypatch)
    Path("matrix.yaml").write_text(MATRIX)
    made.wheel(Path("dist"), "0.0.3")
    Path("work.py").write_text(WORK)
    Path("beside.py").write_text(f"COUNT = 10**4\nTRACE = {str(tmp_path / 'trace')!r}")
    return made


def test_a_run_survives_a_killed_worker_and_its_workers_survive_a_killed_run(project, tmp_path):
    trace, hold = tmp_path / "trace", tmp_path / "trace.hold"
    Path("my images").mkdir()
    for number in range(2):
        Path(f"my images/{number}.jpg").write_bytes(photographs.photograph(number))

    with project.index("0.0.1", "0.0.2") as links, loopback.cluster(tmp_path) as cluster:
        for name in "ab":
            project.seed(cluster.cache(name))
        workers = cluster.add_workers("a", "b", variables={"PIP_FIND_LINKS": links})
        arguments = f"--scheduler={cluster.address}", "--data=my images"

        hold.touch()
        with project.running(*arguments, "--budget=2") as run:
            # A script's first round is of one pair, since it is not yet known what memory it takes.
            until(lambda: trace.exists() and trace.read_text().count("\n") == 2, run)
            (lost,) = {
                Path(each).relative_to(tmp_path).parts[0] for each in trace.read_text().splitlines()
            }
            (left,) = workers.keys() - {lost}
            until(lambda: f"[worker {lost}] Timing " in run.said(), run)
            assert _has_task(project, lost) and not _has_task(project, left)
            watchdog.kill_session(workers[lost].pid)
            until(lambda: not project.processes(tmp_path / lost), seconds=30)
            hold.unlink()
            assert run.wait(PATIENCE) == 0, run.said()
        assert f"Lost worker {lost}" in run.said() and "Traceback" not in run.said()
        made = store.load(store.find(store.DEFAULT_FOLDER, None))
        _check_placements(made, lost)
        _check_files(made, project)
        script, image, count = trace.read_text().splitlines()[-1].split(";")
        assert all(Path(each).is_relative_to(cluster.cache(left)) for each in (script, image))
        assert count == "2"
        assert sorted(project.downloads) == [f"/mxnet-0.0.{n}-py3-none-any.whl" for n in (1, 2)]

        hold.touch()
        trace.unlink()
        with project.running(*arguments, "pip-0.0.1", "local-own") as run:
            until(trace.exists, run)
            assert _has_task(project, left)
        until(lambda: not _has_task(project, left), seconds=30)

        # The worker has outlived that run, and serves the next.
        trace.unlink()
        with project.running(*arguments, "pip-0.0.1", "local-own") as run:
            until(trace.exists, run)
            cluster.scheduler.kill()
            assert run.wait(PATIENCE) == 3, run.said()
        assert "Lost the Dask scheduler" in run.said() and "Traceback" not in run.said()
        until(lambda: not _has_task(project, left), seconds=30)

    assert project.addresses() == {"127.0.0.1"}
    assert not project.leaks()


def _has_task(project, name):
    """Whether a task's process, or one that it times, is alive on the worker."""
    commands = project.processes(project.folder / name).values()
    return any(
        task_subprocess.__name__ in each or "workloads/worker.py" in each for each in commands
    )


def _check_placements(run, lost):
    builds = [each for each in run.placements if each.task.startswith("build and")]
    assert (len(builds), {each.worker for each in builds}) == (3, {"worker a", "worker b"})
    timings = [each for each in run.placements if each.task.startswith("time")]
    assert [each.lost for each in timings] == [(f"worker {lost}",)]
    for timing, other in itertools.product(timings, run.placements):
        assert timing is other or timing.ended <= other.started or other.ended <= timing.started


def _check_files(run, project):
    """The stored run speaks of the user's own files."""
    for wheel in run.wheels:
        assert cache.sha256(wheel.path) == wheel.sha256
        assert wheel.path.is_relative_to(project.cache) or wheel.path.is_relative_to(project.home)
    assert [each.baseline for each in run.gate.checked] == [None, "pip-0.0.1", "pip-0.0.1"]
    for comparison, wheel in zip(run.comparisons, run.wheels[1:], strict=True):
        assert comparison.b_observed.side.wheel == wheel.path
        assert comparison.workload == str(project.home / "work.py")
        assert comparison.data.startswith("2 of the 2 images in my images")
        assert "MALLOC" not in " ".join(comparison.notes), "Dask's own settings reached the task"


def test_a_worker_with_another_wheelgap_or_none_is_named(project, tmp_path):
    compiled = shutil.ignore_patterns("__pycache__")
    other = tmp_path / "other/wheelgap"
    shutil.copytree(Path(wheelgap.__file__).parent, other, ignore=compiled)
    shutil.copytree(CHECKOUT / "recipes", other / "recipes")
    with (other / "errors.py").open("a") as source:
        source.write("CHANGED = True\n")
    (tmp_path / "none/wheelgap").mkdir(parents=True)
    (tmp_path / "none/wheelgap/__init__.py").touch()
    with loopback.cluster(tmp_path) as cluster:
        # Each finds the package in its own folder first.
        for name, said in ("other", "has 0."), ("none", "has none that loads (No module"):
            worker = cluster.add_workers(name)[name]
            with project.running(f"--scheduler={cluster.address}") as run:
                assert run.wait(PATIENCE) == 3, run.said()
            assert said in run.said() and "Install the same wheelgap on every" in run.said()
            watchdog.kill_session(worker.pid)


def test_a_scheduler_that_is_not_there_is_named(project, wheelgap, monkeypatch):
    monkeypatch.setattr("wheelgap.pipeline.cluster.connecting.CONNECT_SECONDS", 0.5)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        code, _, err = wheelgap("run", "--scheduler", address)
    assert (code, err.count("\n")) == (3, 2)
    assert f"Cannot reach a Dask scheduler at {address}" in err


def test_actionlint_passes_the_example_workflow_and_would_not_pass_a_wrong_one(tmp_path):
    tools = conda.environment("actionlint", ["actionlint", "shellcheck"]) / "bin"
    example = CHECKOUT / "examples/github/wheelgap.yml"
    wrong = tmp_path / "wrong.yml"
    wrong.write_text(example.read_text().replace("outputs.matrix) }}", "outputs.cells) }}"))
    command = [tools / "actionlint", f"-shellcheck={tools / 'shellcheck'}", "-format={{json .}}"]
    done = subprocess.run(
        [*command, *example.parent.glob("*.yml"), wrong], capture_output=True, cwd=tmp_path
    )
    assert [each["filepath"] for each in json.loads(done.stdout)] == [wrong.name]
