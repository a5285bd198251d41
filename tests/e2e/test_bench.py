"""`wheelgap bench` on published wheels."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import pytest

from tests import toolchain
from tests.e2e.projects import heed_ctrl_c
from tests.plugins.test_images import flat_cmyk_jpeg
from tests.timing import compare
from wheelgap.causes.stages import ladder
from wheelgap.index import published
from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.measure.model import Job, Side
from wheelgap.measure.runner import Runner
from wheelgap.plugins.images import photographs
from wheelgap.system import machine

pytestmark = pytest.mark.e2e
PREFETCH = """
import queue, threading, time
def setup(context):
    if "prefetch" not in context.arguments:
        return lambda: time.sleep(0.03)
    items = queue.Queue(4)
    def feed():
        while True:
            items.put(time.sleep(0.03))
    threading.Thread(target=feed, daemon=True).start()
    return items.get
def turn(get):
    get()
"""

NEW, OLD = "mxnet==1.9.1", "mxnet==1.7.0.post2"


@pytest.fixture
def bench(wheelgap):
    def call(*arguments, exit_code=0):
        code, out, err = wheelgap("bench", *arguments, "--json")
        assert code == exit_code, out + err
        return json.loads(out)

    return call


def test_each_wheel_runs_its_own_library_and_seeded_output_matches(bench, tmp_path, monkeypatch):
    toolchain.compile_library(tmp_path / "libmxnet.so", "int decoy;")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    monkeypatch.setenv("MXNET_LIBRARY_PATH", str(tmp_path / "libmxnet.so"))
    workloads = ["decode", "resnet50-input", "normalize"]
    options = [word for workload in workloads for word in ("--workload", workload)]

    comparisons = bench(NEW, OLD, *options, "--threads", "1", "--budget", "1")["comparisons"]

    assert [each["workload"] for each in comparisons] == workloads
    for each in comparisons:
        a, b = each["a_observed"], each["b_observed"]
        assert each["outputs"]["equal"]
        assert (a["python"], a["numpy"]) == (b["python"], b["numpy"])
        for side, version in (a, "1.9.1"), (b, "1.7.0.post2"):
            (library,) = [path for path in side["libraries"] if path.endswith("/libmxnet.so")]
            assert f"mxnet-{version}" in library


@pytest.mark.alone
def test_a_copy_is_neither_faster_nor_slower(bench, tmp_path):
    copy = shutil.copy(published.wheel(NEW), tmp_path / "a copy.whl")
    (found,) = bench(NEW, copy, "--threads", "1", "--budget", "15")["comparisons"]
    assert found["verdict"] in ("same", "inconclusive")
    assert found["outputs"]["identical"]


@pytest.mark.alone
def test_a_real_prefetch_thread_is_no_gain(tmp_path):
    (script := tmp_path / "prefetch.py").write_text(PREFETCH)
    a, b = (Side(str(n), Path(sys.executable), n) for n in ({}, {"prefetch": "1"}))
    found = compare(a, b, Job(WorkloadSpec(str(script))), budget=15, margin=0.1)
    assert found.verdict != "faster"
    assert found.stretches[0].a / found.stretches[0].b == pytest.approx(1, abs=0.25)
    assert "uninterrupted runs" in " ".join(found.notes)


def test_a_rescaled_output_is_not_equal(bench):
    options = ["--workload", "decode", "--threads", "1", "--budget", "1"]
    (found,) = bench(NEW, "@scale=2", *options)["comparisons"]
    assert found["outputs"]["equal"] is not True
    assert "differ" in found["outputs"]["summary"]


@pytest.mark.alone
def test_a_stage_that_a_side_lacks_takes_no_time():
    wheel = published.wheel(NEW)
    sides = [Side("plain", wheel), Side("resized", wheel, {"resize": "2500"})]
    plain, resized = ladder(Runner(sides, Job(WorkloadSpec("decode"))))
    assert plain["crop and resize"] == plain["colour"] == resized["colour"] == 0
    assert resized["crop and resize"] > 0


def test_unknown_arguments_and_capped_threads_are_not_run(bench):
    (unknown,) = bench(NEW, "@brigthness=0.1", "--threads", "1", exit_code=3)["skipped"]
    assert "does not know brigthness" in unknown["reason"]
    (capped,) = bench(NEW, "--threads", 2 * len(machine.allowed_cores()), exit_code=3)["skipped"]
    assert "caps itself" in capped["reason"]


def test_a_cpu_wheel_never_stands_in_for_a_gpu(wheelgap, tmp_path, monkeypatch):
    (tool := tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'Pretend GPU, 1.0'\n")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    code, out, _ = wheelgap("bench", NEW, "--device", "gpu", "--json")
    assert (code, json.loads(out)["comparisons"]) == (3, [])
    assert "cannot use the GPU" in json.loads(out)["skipped"][0]["reason"]


@pytest.mark.alone
def test_the_ladder_runs_on_a_users_mixed_images(tmp_path):
    pixels = cv2.imdecode(np.frombuffer(photographs.photograph(0), np.uint8), cv2.IMREAD_COLOR)
    cv2.imwrite(str(tmp_path / "grey.JPG"), pixels[..., 0])
    cv2.imwrite(str(tmp_path / "tiny.png"), pixels[:20, :30])
    cv2.imwrite(str(tmp_path / "progressive.jpeg"), pixels, [cv2.IMWRITE_JPEG_PROGRESSIVE, 1])
    (tmp_path / "cmyk.jpg").write_bytes(flat_cmyk_jpeg())
    sides = [Side(name, published.wheel(name)) for name in (NEW, OLD)]
    runner = Runner(sides, Job(WorkloadSpec("resnet50-input"), data=tmp_path))

    ladders = ladder(runner)

    assert (runner.failures, len(runner.data.context["images"])) == ({}, 4)
    for stages in ladders:
        assert list(stages) == ["read", "decode", "crop and resize", "colour", "normalize"]
        assert 0 < stages["read"] < stages["decode"]


def test_opencv_wheels_need_no_workload_named(bench):
    document = bench("opencv-python-headless==4.10.0.84", "--threads", "1,2", "--budget", "1")
    assert {each["workload"] for each in document["comparisons"]} == {"cv2-input"}
    assert all(each["outputs"]["identical"] for each in document["comparisons"])
    assert [point["threads"] for point in document["scaling"][0]["points"]] == [1, 2]


@pytest.mark.parametrize("signum", [signal.SIGINT, signal.SIGKILL])
def test_no_worker_outlives_the_harness_even_when_stopped(tmp_path, signum):
    (script := tmp_path / "work.py").write_text(
        "import os, pathlib, time\n"
        "pathlib.Path(__file__).with_name(f'{os.getpid()}.pid').touch()\n"
        "def turn(context): time.sleep(1)\n"
    )
    command = [sys.executable, "-m", "wheelgap", "bench", sys.executable, "--workload", script]

    def states():
        paths = [Path("/proc", path.stem, "stat") for path in tmp_path.glob("*.pid")]
        return [state for state in map(_state, paths) if state not in ("", "Z")]

    with subprocess.Popen(command, preexec_fn=heed_ctrl_c) as harness:
        _wait_until(lambda: "T" in states())
        harness.send_signal(signum)
    assert harness.returncode in (-signum, 128 + signum)
    _wait_until(lambda: not states())


def _state(stat):
    try:
        return stat.read_text().rpartition(") ")[2][:1]
    except OSError:
        return ""


def _wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)
