"""The PyTorch scripts of examples/workloads, on the CPU.

Most need PyTorch, which is no dependency: WHEELGAP_TEST_PYTORCH names a Python that has it.
"""

import json
import os
import subprocess
from pathlib import Path

import pytest

from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.measure import catalog, outputs
from wheelgap.measure.model import Job, Side
from wheelgap.measure.runner import Runner
from wheelgap.plugins import pytorch
from wheelgap.plugins.gpu.kernels import traces

EXAMPLES = Path(__file__).parents[2] / "examples/workloads"
# The real profiler, told to record the CPU in the GPU's place.
TRACING = """
import runpy, sys, types, torch
torch.profiler.ProfilerActivity = types.SimpleNamespace(CUDA=torch.profiler.ProfilerActivity.CPU)
sizes = iter([3, 5])
record = runpy.run_path(sys.argv[1])["record"]
assert record(lambda: torch.ones(next(sizes)).sum(), sys.argv[2]) == 5
"""


@pytest.fixture
def python():
    if not (named := os.environ.get("WHEELGAP_TEST_PYTORCH")):
        pytest.skip("WHEELGAP_TEST_PYTORCH names no Python with PyTorch, Pillow and NumPy.")
    return Path(named)


@pytest.mark.parametrize(
    ("name", "last", "reads_data"),
    [("resnet50-input", "normalize", True), ("normalize", "divide", False)],
)
def test_each_is_a_script_with_stages_for_both_devices(name, last, reads_data):
    found = catalog.find(WorkloadSpec(str(EXAMPLES / f"{name}.py")))
    assert (found.runs_on("gpu"), bool(found.data)) == (True, reads_data)
    assert found.stages("gpu")[-1] == last


@pytest.mark.parametrize(
    ("name", "other", "equal"),
    [
        ("resnet50-input", {"resample": "nearest"}, False),
        ("normalize", {"layout": "interleaved"}, True),
    ],
)
def test_a_setting_changes_the_output_only_if_it_should(python, name, other, equal):
    sides = [Side("a", python, threads=2), Side("b", python, other), Side("c", python, {"x": "1"})]
    runner = Runner(sides, Job(WorkloadSpec(str(EXAMPLES / f"{name}.py"))), patience=300)
    for _ in range(1 + (not equal)):  # outputs differ only once each side has repeated its own
        runner.round(0.01, sample=True)
    assert [(at, each.failed) for at, each in runner.failures.items()] == [(2, False)]
    assert "This workload's settings are" in runner.failures[2].reason
    assert outputs.compare(runner.samples[0], runner.samples[1]).equal is equal


def test_the_tracer_records_the_second_call_alone_in_a_form_that_is_read(python, tmp_path):
    path = tmp_path / "trace.json"
    subprocess.run([python, "-c", TRACING, pytorch.LIBRARY.tracers[0].script, path], check=True)
    events = json.loads(path.read_text())["traceEvents"]
    assert [each["ph"] for each in events if each.get("name") == "aten::ones"] == ["X"]
    with path.open("rb") as stream:
        assert traces.is_trace(stream) and not traces.read(stream).kernels.rows
