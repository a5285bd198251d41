"""What the runner does for a GPU, against a stand-in driver, nvidia-smi and MXNet."""

import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import standin_gpu
from tests.nvidia import UUID
from tests.timing import compare
from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.measure.model import Job, Side
from wheelgap.measure.runner import Runner
from wheelgap.measure.workers.worker import Unsupported, WorkerFailed
from wheelgap.plugins.gpu import nvidia
from wheelgap.report import comparisons as report
from wheelgap.system.devices import Clocks

PYTHON = Path(sys.executable)
# The second is the one that the stand-in driver shows. The first is busy with someone else's work.
ROWS = (
    "0, GPU-0a-0b, 535.1, [N/A], [N/A], [N/A], 30, 99, [Not Supported], Stand-in\n"
    f"1, {UUID}, 535.1, 1380, 1530, 877, 81, 97, 0x0000000000000020, Stand-in, 16GB\n"
)
# Like MXNet, it only queues its work. Its first call is slow, as one that compiles kernels is.
WORK = """
import atexit, ctypes, sys, time, types
driver, held = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
atexit.register(print, "clean-exit")
queue = [0.3]
def waitall():
    time.sleep(sum(queue))
    queue.clear()
    print("idle")
sys.modules["mxnet"] = types.SimpleNamespace(nd=types.SimpleNamespace(waitall=waitall))
def setup(context):
    if "refuse" in context.arguments:
        raise NotImplementedError("not on this " + context.device)
    if "idle" not in context.arguments:
        driver.cuInit(0)
        driver.cuDevicePrimaryCtxRetain(ctypes.byref(held), 7)
        driver.cuCtxSetCurrent(held)
def turn(state):
    time.sleep(0.02)
    queue.append(0.02)
"""


@pytest.fixture
def job(tmp_path, monkeypatch):
    standin_gpu.install(tmp_path, monkeypatch)
    standin_gpu.program(
        tmp_path / "nvidia-smi",
        f'#!/bin/sh\ncase "$1" in *=index,*) echo "{ROWS}";; *) echo Stand-in, 535.1;; esac',
    )
    monkeypatch.setattr("wheelgap.measure.runner.LOAD_SECONDS", 0.02)
    (script := tmp_path / "work.py").write_text(WORK)
    return Job(WorkloadSpec(str(script)), "gpu")


def test_queued_work_is_timed_and_the_clocks_of_its_own_gpu_are_recorded(job):
    found = compare(Side("a", PYTHON), Side("b", PYTHON, {"idle": "1"}), job, budget=0.01)

    assert min(found.a_seconds, found.b_seconds) >= 0.04
    hot = Clocks(1, "Stand-in, 16GB", "535.1", 1380, 1530, 877, 81, 97, ("heat",))
    assert (found.a_observed.gpus, found.b_observed.gpus) == ((hot,), ())
    text = report.render([found], [])
    assert "A on GPU 1 (Stand-in, 16GB, driver 535.1): cores at 1380 of 1530 MHz" in text
    assert "GPU 1 was slowed by heat while a ran" in text
    assert "No GPU is seen at work for b" in text


def test_work_queued_through_any_library_is_waited_for_and_its_failure_is_seen(job):
    launching = """
def turn(state):
    time.sleep(0.02)
    ctypes.c_long.in_dll(driver, "queued_us").value += 40_000
def setup(context, opened=setup):
    ctypes.c_long.in_dll(driver, "fault").value = int(context.arguments["fault"])
    opened(context)
"""
    Path(job.workload.text).write_text(WORK + launching)
    runner = Runner([Side(code, PYTHON, {"fault": code}) for code in ("0", "700")], job)
    sound, faulty = runner.round(0.01)
    assert sound >= 0.06 and faulty is None
    assert "queued on the GPU failed (CUresult 700)" in runner.failures[1].reason


def test_what_nvidia_smi_does_not_know_is_unknown():
    assert nvidia.parse_clocks(ROWS, ["0a0b"]) == (
        Clocks(0, "Stand-in", "535.1", *[None] * 3, 30, 99),
    )


def test_a_profiler_captures_one_warm_turn_and_sees_a_clean_exit(job):
    # Like Nsight Systems, it does not hand its own descriptors on.
    profiler = [
        PYTHON,
        "-c",
        "import subprocess, sys; subprocess.run(sys.argv[1:]); print('saved')",
    ]
    runner = Runner([Side("a", PYTHON), Side("b", PYTHON, {"refuse": "1"})], job)

    profiled = runner.profiled(0, profiler, seconds=0)

    assert profiled.turn.items == 1
    *warm, before, during, after, ended, saved = profiled.output.split()
    assert warm == ["idle"] * 2
    assert [before, during, after] == ["capture-on", "idle", "capture-off"]
    assert [ended, saved] == ["clean-exit", "saved"]
    with pytest.raises(Unsupported, match="not on this gpu"):
        runner.profiled(1, profiler)
    with pytest.raises(WorkerFailed, match=r"(?s)did not finish under sh.*no permission"):
        runner.profiled(0, ["/bin/sh", "-c", "echo no permission"])


@given(st.integers(0, len(ROWS)), st.text(max_size=12))
def test_any_output_of_nvidia_smi_is_survived(at, noise):
    assert len(nvidia.parse_clocks(ROWS[:at] + noise + ROWS[at:], ["0a0b", "11" * 16])) >= 1
