"""A worker has the user's variables and folder, keeps its writes to itself, and ends normally."""

import contextlib
import errno
import os
import sys
import textwrap
import time
from pathlib import Path

import pytest

from wheelgap.environments.creating import Environment
from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.measure.model import Inputs, Job, Side
from wheelgap.measure.runner import Runner
from wheelgap.measure.workers import timing_inputs, worker, working_folder

PYTHON = Path(sys.executable)


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """The user's current folder, beside their temporary folder."""
    for name in ("project", "t"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setenv("TMPDIR", str(tmp_path / "t"))
    monkeypatch.setattr(worker, "ENDING_SECONDS", 60)


def write(name, text=""):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(textwrap.dedent(text))
    return name


def run(workload, names="a", rounds=1, **options):
    sides = [Side(name, PYTHON, {"name": name}) for name in names]
    with contextlib.closing(
        Runner(sides, Job(WorkloadSpec.from_plain(workload)), **options)
    ) as runner:
        for _ in range(rounds):
            runner.round(0.001)
    return runner


def succeeds(*arguments, **options):
    return [each.reason for each in run(*arguments, **options).failures.values()] == []


def test_it_has_the_users_variables_and_programs(monkeypatch):
    monkeypatch.setenv("ROWS", "1000")
    monkeypatch.setenv("VIRTUAL_ENV", "/elsewhere")
    monkeypatch.setenv("PATH", f"/their/bin:{os.environ['PATH']}")
    setup = f"""
        import os
        assert os.environ["ROWS"] == "1000" and "VIRTUAL_ENV" not in os.environ
        assert os.environ["PATH"].startswith("{PYTHON.parent}:/their/bin:")
    """
    assert succeeds(WorkloadSpec("pass", textwrap.dedent(setup)).name)


def test_the_users_folder_is_imported_from_except_for_what_is_installed():
    write("train.py", "def main(): pass")
    write("pytest/__init__.py", "raise SystemExit('the source tree')")
    write("pytest/table.txt")
    write("iniconfig.py", "raise SystemExit('the source tree')")
    setup = """
        import iniconfig, subprocess, sys, train
        open("pytest/table.txt").close()
        find = "import importlib.util as u; assert 'site-packages' in u.find_spec('pytest').origin"
        subprocess.run([sys.executable, "-c", f"import iniconfig, train; {find}"], check=True)
    """
    assert succeeds(WorkloadSpec("train.main()", textwrap.dedent(setup)).name)


def test_what_a_worker_writes_reaches_neither_the_user_nor_any_other_worker():
    for name in ("out/old.txt", "../beside.txt"):
        write(name, "the user's")
    script = """
        import pathlib, tempfile
        FILES = [pathlib.Path(n) for n in ("out/old.txt", "new", f"{tempfile.gettempdir()}/new")]
        def setup(context):
            assert FILES[0].read_text() == open("../beside.txt").read() == "the user's"
            assert not FILES[1].exists()
            for file in FILES: file.write_text(context.arguments["name"])
            return context.arguments["name"]
        def turn(name):
            assert {file.read_text() for file in FILES} == {name}
    """
    assert succeeds(write("work.py", script), "ab", rounds=2)
    assert Path("out/old.txt").read_text() == "the user's"
    assert sorted(os.listdir()) == ["out", "work.py"]


def test_a_copy_is_bounded_and_is_lent_again_while_it_is_unchanged(monkeypatch):
    monkeypatch.setattr(working_folder, "MOST_ENTRIES", 6)
    monkeypatch.setattr(working_folder, "MOST_BYTES", 100)
    for name in ("small", "few/a", ".git/HEAD", *(f"many/{n}" for n in range(9))):
        write(name)
    write("large", "x" * 101)
    with contextlib.closing(working_folder.WorkingFolders()) as folders:
        with folders.lent(PYTHON) as first:
            linked = {each.name for each in first.iterdir() if each.is_symlink()}
        with folders.lent(PYTHON) as second:
            (second / "few/a").unlink()
        with folders.lent(PYTHON) as third:
            assert (third / "few/a").exists()
    assert linked == {"large", "many", ".git"}
    assert first == second != third
    assert not third.exists()

    os.chdir("many")
    crowded = working_folder.WorkingFolders()
    with crowded.lent(PYTHON) as folder:
        assert folder == Path.cwd()
    assert "share any file" in crowded.note


POOL = """
    import multiprocessing
    TIMES = 2
    def one(n): return n * TIMES
    def setup(context): return multiprocessing.get_context("{}").Pool(1)
    def turn(pool): assert pool.apply_async(one, [2]).get(30) == 4
"""


def test_a_child_that_starts_afresh_finds_the_scripts_functions(monkeypatch):
    monkeypatch.delenv("TMPDIR")  # a socket's path must be short
    assert succeeds(write("my work.py", POOL.format("forkserver")))


def test_a_child_that_starts_afresh_finds_the_setups_functions():
    setup = textwrap.dedent(POOL.format("spawn")) + "pool = setup(None)"
    assert succeeds(WorkloadSpec("turn(pool)", setup).name)


def test_the_setups_functions_can_still_be_pickled_after_the_output_is_taken():
    job = Job(WorkloadSpec("pickle.dumps(one)", "import pickle\ndef one(): pass"))
    with contextlib.closing(Runner([Side("a", PYTHON)], job)) as runner, runner.started([0]) as one:
        runner.take_samples(one, [0])
        assert one.processes[0].worker.turn().items


def test_it_ends_as_a_python_program_does(tmp_path):
    script = f"""
        import atexit, os, tempfile
        def setup(context):
            atexit.register(os.mkdir, "{tmp_path}/ended")
            return tempfile.TemporaryDirectory(dir="{tmp_path}/t")
        def turn(_): pass
    """
    assert succeeds(write("work.py", script))
    assert (tmp_path / "ended").exists()
    assert not os.listdir(tmp_path / "t")


def test_one_that_does_not_end_is_waited_for_only_once(monkeypatch):
    monkeypatch.setattr(worker, "ENDING_SECONDS", 0.05)
    asked = []
    monkeypatch.setattr(
        "wheelgap.measure.runner.dismiss", lambda all: asked.append(len(all)) or worker.dismiss(all)
    )
    setup = "import threading; threading.Thread(target=threading.Event().wait).start()"
    assert succeeds(WorkloadSpec("pass", setup).name, rounds=2)
    assert asked == [1, 0]


def test_one_that_fills_the_disk_costs_only_its_own_side(monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("wheelgap.cache.new_log", full)
    fill = "context.arguments['name'] == 'a' and open('/dev/full', 'wb', 0).write(b'x')"
    failures = run(fill, "ab").failures
    assert list(failures) == [0] and "No space left" in failures[0].reason


def test_one_that_crashes_leaves_no_daemon_and_no_file(tmp_path):
    script = f"""
        import os, pathlib, subprocess, tempfile
        daemon = subprocess.Popen(["sleep", "600"], start_new_session=True)
        pathlib.Path("{tmp_path}/seen").write_text(f"{{daemon.pid}} {{os.getcwd()}}")
        tempfile.mkstemp(), open("half-written", "w")
        def turn(_): os._exit(1)
    """
    assert "exited with code 1" in run(write("work.py", script)).failures[0].reason
    pid, folder = (tmp_path / "seen").read_text().split()
    assert not os.path.exists(folder) and not os.listdir(tmp_path / "t")
    deadline = time.monotonic() + 30
    with contextlib.suppress(OSError):
        while Path(f"/proc/{pid}/cmdline").read_bytes():
            assert time.monotonic() < deadline
            time.sleep(0.01)


def test_a_kept_timing_no_longer_holds_once_a_variable_that_it_reads_changes(monkeypatch):
    script = os.path.abspath(write("work.py", "import os; ROWS = os.environ.get('ROWS')"))
    environment = Environment(PYTHON, PYTHON.parent.parent)
    kept = Inputs((script,), timing_inputs._digest(environment, [script]))
    monkeypatch.setenv("JOB_NUMBER", "2")
    assert timing_inputs.unchanged(kept, environment)
    monkeypatch.setenv("ROWS", "1000")
    assert not timing_inputs.unchanged(kept, environment)
