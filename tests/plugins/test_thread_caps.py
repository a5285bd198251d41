"""A library's cap on threads: left on by default, lifted on request, and said either way."""

import ctypes
import os
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from tests.causes import cases
from tests.timing import compare
from tests.toolchain import compile_library
from wheelgap.errors import BadInput
from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.measure import catalog, requests
from wheelgap.measure.model import Feeding, Job, Measuring, Side, Skipped
from wheelgap.plugins.images import decode_threads
from wheelgap.plugins.mxnet.workloads import mxnet_thread_cap
from wheelgap.report import comparisons as report
from wheelgap.report.conditions import Conditions
from wheelgap.report.page import reproducing
from wheelgap.system import machine

CAPPED = """
import os, time
def setup(context):
    print("use", context.arguments.get("cap", 1), "threads", flush=True)
    if not context.keeps_cap:
        print("use", min(context.threads, len(os.sched_getaffinity(0))), "threads", flush=True)
def turn(state):
    time.sleep(0.002)
"""
two_cores = pytest.mark.skipif(len(machine.allowed_cores()) < 2, reason="needs two cores")


@pytest.fixture
def timed(tmp_path, monkeypatch):
    (script := tmp_path / "capped.py").write_text(CAPPED)
    workload = replace(
        catalog.find(WorkloadSpec(str(script))),
        item="image",
        estimate_threads=decode_threads.estimate,
        granted_threads=r"use (\d+) thr",
    )
    monkeypatch.setattr(catalog, "find", lambda name: workload)

    def call(threads, b_cap=1, **job):
        python = Path(sys.executable)
        a, b = Side("a", python, threads=threads), Side("b", python, {"cap": b_cap}, {}, threads)
        return compare(a, b, Job(WorkloadSpec(str(script)), **job), budget=0.1)

    return call


@two_cores
def test_by_default_a_side_runs_on_what_it_grants(timed):
    found = timed(2, b_cap=2, keeps_cap=True, sustain=5200)
    text = report.render([found], [])
    assert "(up to 2 threads)" in text and ", 1 → 2 decode threads" in text
    assert "A caps itself at 1 decode thread on this machine, as its users get it" in text
    assert "a was given 2 threads" not in text
    assert "--threads" not in reproducing.command(found)
    assert found.a_sustaining.estimated_threads >= 11  # no turn takes under 2 ms
    assert "estimate: to sustain 5,200 images/s, A needs about" in text


@two_cores
def test_a_count_that_is_asked_for_lifts_the_cap_and_says_so(timed):
    found = timed(2)
    assert (found.a_observed.threads.cap, found.a_observed.threads.granted) == (1, 2)
    text = report.render([found], [])
    assert ", 2 decode threads" in text
    assert "the cap was lifted for this measurement" in text
    assert Conditions.of(found) != Conditions.of(
        replace(found, job=Job(WorkloadSpec(""), keeps_cap=True))
    )


def test_a_cap_is_not_lifted_beyond_the_cores(timed):
    found = timed(len(machine.allowed_cores()) + 1)
    assert isinstance(found, Skipped) and not found.failed
    assert "lifted only as far as the" in found.reason


@pytest.mark.parametrize(
    ("threads", "setting", "keeps"), [((), "", True), ((2,), "", False), ((), "@threads=2", False)]
)
def test_only_a_typed_count_lifts_it(threads, setting, keeps):
    asked = Measuring((WorkloadSpec("1 + 1"),), threads=threads)
    _, (job,) = requests.sides_and_jobs([sys.executable, sys.executable + setting], asked, None)
    assert job.keeps_cap == keeps


@pytest.mark.parametrize("binding", ["lazy", "now"])
def test_the_answer_changes_only_meanwhile(tmp_path, binding):
    compile_library(tmp_path / "libcount.so", "int omp_get_num_procs(void) { return -7; }")
    library = compile_library(
        tmp_path / f"lib{binding}.so",
        "int omp_get_num_procs(void); int cap(void) { return omp_get_num_procs() / 2; }",
        *(tmp_path / "libcount.so", f"-Wl,-z,relro,-z,{binding}"),
    )
    loaded = ctypes.CDLL(str(library), os.RTLD_DEEPBIND)
    with mxnet_thread_cap.lifted(loaded):
        assert loaded.cap() > len(machine.allowed_cores())
    assert loaded.cap() == -3


def test_the_estimate_counts_the_threads_that_were_granted():
    observed = cases.comparison("a", "b", 1, 1).a_observed
    four = replace(observed, threads=replace(observed.threads, granted=4))
    assert decode_threads.sustaining(5200, 0.003, observed).estimated_threads == 16
    assert decode_threads.sustaining(5200, 0.001, four).estimated_threads == 21
    training = Feeding(False, 1, 1, fed_seconds=0.1, synthetic_seconds=0.1, input_seconds=0.002)
    assert decode_threads.sustaining(5200, 0.1, observed, training).estimated_threads == 11
    assert decode_threads.sustaining(None, 0.003, observed) is None


def test_a_rate_needs_a_workload_that_decodes():
    assert requests.jobs(
        Measuring((WorkloadSpec("decode"), WorkloadSpec("normalize")), sustain=5200)
    )
    with pytest.raises(BadInput, match=r"no chosen workload has any.*resnet50-input"):
        requests.jobs(Measuring((WorkloadSpec("normalize"),), sustain=5200))


@pytest.mark.parametrize("typed", ["0", "-3", "fast", "nan", "inf", "5,2"])
def test_what_is_no_rate_is_refused(wheelgap, typed):
    code, _, err = wheelgap("bench", sys.executable, f"--sustain={typed}")
    assert code == 2 and "is not a rate" in err
