"""Real worker processes, on this interpreter taken as it is."""

import os
import select
import sys
import textwrap
import time
from pathlib import Path

import cv2
import numpy as np
import pytest

from wheelgap.causes.stages import ladder
from wheelgap.errors import BadInput
from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.measure.model import Job, Side
from wheelgap.measure.runner import Runner
from wheelgap.system.devices import Accelerator

PYTHON = Path(sys.executable)


@pytest.fixture
def script(tmp_path):
    def write(source):
        (path := tmp_path / "my work é.py").write_text(textwrap.dedent(source))
        return Job(WorkloadSpec(str(path)))

    return write


def side(label, threads=1, variables=None, **arguments):
    return Side(label, PYTHON, arguments, variables or {}, threads)


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]


def test_any_number_of_sides_get_their_own_time_per_item(script, simulated_clock):
    job = script("""
        import time
        def turn(context):
            time.sleep(float(context.arguments["pause"]))
            return 10
    """)
    pauses = [0.002, 0.02, 0.08]
    times = Runner([side(str(p), pause=str(p)) for p in pauses], job).round(0.1)
    assert times == pytest.approx([pause / 10 for pause in pauses], rel=0.01)


FAULTS = """
    import ctypes, os, sys, time
    def turn(context):
        fault = context.arguments.get("fault")
        print("working on", fault)
        if fault == "raise": raise KeyError("lost key")
        if fault == "crash": ctypes.string_at(0)
        if fault == "exit": sys.exit(7)
        if fault == "count": return 0
        if fault == "noise": os.write(1, b'{"error": "no"}\\n\\xff\\x1b' * 50_000)
        if fault == "unsupported": raise NotImplementedError("needs a newer wheel")
        while fault == "hang": time.sleep(1)
        time.sleep(0.002)
"""


def test_a_fault_costs_only_its_own_side(script):
    expected = {
        "raise": "KeyError: 'lost key'",
        "crash": "Segmentation fault",
        "exit": "exited with code 7",
        "count": "must return how many items",
    }
    faults = [*expected, "unsupported", "noise", "none"]
    runner = Runner([side(fault, fault=fault) for fault in faults], script(FAULTS))

    times = runner.round(0.02)

    assert [seconds is not None for seconds in times] == [False] * 5 + [True] * 2
    for at, (fault, words) in enumerate(expected.items()):
        failure = runner.failures[at]
        assert failure.failed
        assert words in failure.reason
        assert f"working on {fault}" in failure.reason
        log = failure.reason.partition("Log: ")[2].splitlines()[0]
        assert f"working on {fault}" in Path(log).read_text()
    assert (runner.failures[4].reason, runner.failures[4].failed) == ("needs a newer wheel", False)


def test_a_hang_ends_with_its_last_output(script):
    runner = Runner([side("stuck", fault="hang")], script(FAULTS), patience=2)
    assert runner.round(0.02) == [None]
    assert "gave no answer in 2 s" in runner.failures[0].reason
    assert "working on hang" in runner.failures[0].reason


def test_only_a_sides_own_variables_reach_it(script, monkeypatch):
    monkeypatch.setenv("MXNET_ENGINE_TYPE", "NaiveEngine")
    monkeypatch.setenv("PYTHONMALLOC", "malloc")
    monkeypatch.setenv("PYTHONPATH", "/somewhere")
    job = script("""
        import os
        def turn(context):
            assert not {"MXNET_ENGINE_TYPE", "PYTHONMALLOC"} & set(os.environ)
            assert os.environ["PYTHONPATH"] == "/somewhere"  # an installation's code may lie there
            assert os.environ["OMP_NUM_THREADS"] == context.arguments["omp"]
    """)
    sides = [side("a", omp="1"), side("b", variables={"OMP_NUM_THREADS": "7"}, omp="7")]
    runner = Runner(sides, job)
    runner.round(0.02)
    assert runner.failures == {}


def test_a_worker_is_pinned_stopped_between_turns_and_gone_afterwards(script):
    with Runner([side("a")], script("def turn(context): pass")).warmed(0) as worker:
        assert worker.turn(0.05).seconds >= 0.05
        assert len(os.sched_getaffinity(worker.pid)) == 1
        os.waitid(os.P_PID, worker.pid, os.WSTOPPED | os.WNOWAIT)
        assert state_of(worker.pid) == "T"
    assert not Path(f"/proc/{worker.pid}").exists()


def test_threads_that_ran_are_counted_and_crowding_is_named(script):
    job = script("""
        import hashlib, threading
        from concurrent.futures import ThreadPoolExecutor
        BLOCK = bytes(8 << 20)
        def setup(context):
            count = int(context.arguments["pool"])
            return ThreadPoolExecutor(count), threading.Barrier(count)
        def turn(state):
            pool, together = state
            return len(list(pool.map(lambda _: (together.wait(), hashlib.md5(BLOCK)), range(4))))
    """)
    runner = Runner([side("one", pool="1"), side("four", pool="4")], job)
    runner.round(0.1)
    one, four = runner.observed[0].threads, runner.observed[1].threads
    assert (one.ran, one.oversubscribed) == (1, False)
    assert (four.ran, four.cores, four.oversubscribed) == (4, 1, True)


def test_the_ladder_gives_every_stage_in_order(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 255, (300, 300, 3), np.uint8)
    cv2.imwrite(str(tmp_path / "a.jpg"), pixels)
    runner = Runner(
        [side("a"), side("b", colour="no")], Job(WorkloadSpec("cv2-input"), data=tmp_path)
    )
    stages, refused = ladder(runner, 0.03)
    assert list(stages) == ["decode", "crop and resize", "colour", "normalize"]
    assert stages["decode"] > 0
    assert refused is None
    assert "not colour" in runner.failures[1].reason
    assert any("cv2" in library for library in runner.observed[0].libraries)


def test_a_script_is_read_as_python_reads_it(tmp_path):
    source, path = "# é\r\ndef turn(_): pass\r\n", tmp_path / "work.txt"
    path.write_bytes(source.encode("utf-8-sig"))
    assert Runner([side("a")], Job(WorkloadSpec(str(path)))).round(0.01) != [None]
    path.write_bytes(source.encode("utf-16"))
    with pytest.raises(BadInput, match="A script is UTF-8 text"):
        Runner([side("a")], Job(WorkloadSpec(str(path))))


def test_work_that_never_reaches_a_gpu_is_not_labelled_gpu(script, monkeypatch):
    monkeypatch.setattr("wheelgap.plugins.gpu.nvidia.gpus", lambda: (Accelerator("Pretend", "1"),))
    with pytest.raises(BadInput, match=r"never reads context\.device"):
        Runner([side("a")], Job(script("def turn(context): pass").workload, "gpu"))
    runner = Runner([side("a")], Job(script("def turn(context): context.device").workload, "gpu"))
    assert runner.round(0.01) == [None]
    assert "CUDA driver" in runner.failures[0].reason


def test_a_turn_is_taken_again_if_the_harness_was_held_up(script, monkeypatch):
    job = script("""
        import itertools, time
        def setup(context): return itertools.count(1)
        def turn(counter): return next(counter)
    """)
    with Runner([side("a")], job).warmed(0) as worker:
        before = worker.turn().items
        delays, select_now = [0.1], select.select

        def held_up_once(*arguments):
            time.sleep(delays.pop() if delays else 0)
            return select_now(*arguments)

        monkeypatch.setattr(select, "select", held_up_once)
        assert worker.unpaused_turn(0, 0).items >= before + 2


def test_a_module_that_reads_unprepared_data_fails_and_does_not_time_nothing(script, tmp_path):
    (tmp_path / "steps.py").write_text("def each(context): return [0 for _ in context.images]")
    runner = Runner([side("a")], script("import steps\ndef turn(context): steps.each(context)"))
    assert runner.round(0.01) == [None]
    assert "never says context.images" in runner.failures[0].reason
