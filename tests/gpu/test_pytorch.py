"""The example scripts on a GPU, with the PyTorch that is installed beside pytest."""

import importlib.util
import json
import subprocess
import sys
from pathlib import Path

import pytest

from wheelgap.plugins.gpu import workloads

pytestmark = pytest.mark.gpu

EXAMPLES = Path(__file__).parents[2] / "examples/workloads"
PYTHON = Path(sys.executable)
# No GPU's clock reaches 3 GHz, so the kernel spins for over 50 ms. The host is done in 20.
UNWAITED = """
import time, torch
def turn(context):
    assert context.device == "gpu"
    torch.cuda._sleep(150_000_000)
    time.sleep(0.02)
"""
# Each call of `work` makes 100 copies, subtractions and divisions.
TRACED = """
import runpy, sys, types
example, tracer = map(runpy.run_path, sys.argv[1:3])
context = types.SimpleNamespace(device="gpu", arguments={}, includes=bool)
normalize = example["setup"](context)
tracer["record"](lambda: [example["turn"](normalize) for _ in range(100)], sys.argv[3])
"""


@pytest.fixture(scope="module", autouse=True)
def has_pytorch_for_cuda():
    if not importlib.util.find_spec("torch"):
        pytest.skip("PyTorch is not installed.")
    asking = [PYTHON, "-c", "import torch; print(torch.version.cuda)"]
    if subprocess.check_output(asking, text=True).split()[-1] == "None":
        pytest.skip("The PyTorch that is installed was built without CUDA.")


def test_work_that_a_script_leaves_queued_is_timed(on_gpu, tmp_path):
    (script := tmp_path / "unwaited.py").write_text(UNWAITED)
    sides = f"env:{PYTHON}", "@env.UNUSED=1"
    (found,) = on_gpu("bench", *sides, "--workload", script, "--budget", "0.1")["comparisons"]
    assert min(found["a_seconds"], found["b_seconds"]) > 0.04


def test_the_pipeline_reaches_the_gpu_whose_clocks_are_read(
    on_gpu, gpus, few_images, record_property, record_time
):
    sides = f"env:{PYTHON}", "@env.JSIMD_FORCENONE=1"
    options = ["--workload", EXAMPLES / "resnet50-input.py", "--threads", "4", "--budget", "0.1"]

    (found,) = on_gpu("bench", *sides, *options, *few_images)["comparisons"]

    a = found["a_observed"]
    record_property("work", a["work"])
    rates = f"{1 / found['a_seconds']:.0f} images/s, {1 / found['b_seconds']:.0f} without SIMD"
    record_time("resnet50-input on 4 threads, one pair of processes", rates)
    assert found["outputs"]["equal"], found["outputs"]["summary"]
    assert a["threads"]["ran"] > 1
    (used,) = a["gpus"]
    assert (used["name"], used["driver"]) == (gpus[0].name, gpus[0].driver)
    assert used["sm_mhz"] > 0


def test_pytorchs_profiler_sees_each_kernel_once_an_item(wheelgap, results, tmp_path, on_standin):
    path = (tmp_path if on_standin else results) / "trace.json.gz"
    scripts = EXAMPLES / "normalize.py", Path(workloads.__file__).with_name("torch_trace.py")
    subprocess.run([PYTHON, "-c", TRACED, *scripts, path], check=True)

    code, out, err = wheelgap("kernels", path, path, "--json")

    assert code == 0, out + err
    kernels = json.loads(out)["kernels"]
    # One subtracts and one divides. CUPTI may place a call at either end outside the trace.
    assert sum(each["a"]["calls"] for each in kernels) == pytest.approx(200, abs=4)
    assert {each["verdict"] for each in kernels} == {"same"}


def test_larger_images_are_explained_down_to_the_kernels(on_gpu, sized, record_time):
    small, large = sized(("16x3x300x300", "16x3x1200x1200"), ("3x50x50", "3x400x400"))
    sides = f"env:{PYTHON}@shape={small}", f"@shape={large}"

    found = on_gpu("explain", *sides, "--workload", EXAMPLES / "normalize.py", "--budget", "240")

    (gap,) = found["gaps"]
    times = (f"{gap['comparison'][side] * 1e6:.1f} µs" for side in ("a_seconds", "b_seconds"))
    record_time(f"normalize, an image of {small} and of {large}", " and ".join(times))
    assert gap["verdict"] == "slower" and gap["interval"][1] < 0.5
    assert "settings" in [cause["component"] for cause in gap["causes"]], gap["notes"]
    stages = [stage["name"] for stage in gap["stages"]]
    assert stages == ["clone", "subtract", "divide"], gap["notes"]
    assert gap["kernels"], gap["notes"]
    assert gap["kernels"]["kernels"][0]["verdict"] == "slower"
