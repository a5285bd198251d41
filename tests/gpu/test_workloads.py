"""The workloads on a GPU."""

import json

import pytest

from tests.e2e import test_workloads as anywhere
from wheelgap.plugins.gpu.shapes import GEMMS

pytestmark = pytest.mark.gpu

test_an_lstm_of_more_layers_gives_other_gradients = (
    anywhere.test_an_lstm_of_more_layers_gives_other_gradients
)
test_a_slow_pipeline_makes_training_input_bound = (
    anywhere.test_a_slow_pipeline_makes_training_input_bound
)


@pytest.fixture
def run(wheelgap, cuda_wheel):
    return anywhere.bench_on(wheelgap, cuda_wheel, "gpu")


def test_a_gemm_of_many_more_rows_takes_longer(run, sized):
    # With fewer rows, a fast GPU's time is that of the launches.
    anywhere.test_a_gemm_of_many_more_rows_takes_longer(run, rows=sized(65536, 8192))


def test_every_shape_is_reported_with_the_gpu_and_its_clocks(run, cuda_wheel, gpus):
    found = run(cuda_wheel, "gemm", "normalize")
    gemms = [f"gemm:{shape}" for shape in GEMMS]
    assert [each["workload"] for each in found] == [*gemms, "normalize", "normalize:32x3x300x300"]
    for each in found:
        assert each["outputs"]["equal"]
        (used,) = each["a_observed"]["gpus"]
        assert (used["name"], used["driver"]) == (gpus[0].name, gpus[0].driver)
        assert used["sm_mhz"] > 0


def test_the_pipeline_reaches_the_device(on_gpu, cuda_wheel, few_images):
    options = ["--workload", "decode", "--threads", "1", "--no-experiments", "--no-profile"]
    found = on_gpu("explain", cuda_wheel, "@resize=1000,inter_method=4", *options, *few_images)
    (gap,) = found["gaps"]
    stages = {stage["name"]: stage["a"] for stage in gap["stages"]}
    assert stages.get("copy to the device"), gap["notes"]


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_training_uses_every_gpu(run, cuda_wheel, gpus, sized, dtype):
    size = sized("batch=16", "batch=2,size=32,steps=1")
    (found,) = run(cuda_wheel, f"resnet50-train:dtype={dtype},devices={len(gpus)},{size}")
    assert f"{dtype} on {len(gpus)} GPU" in found["a_observed"]["work"]
    assert len(found["a_observed"]["gpus"]) == len(gpus)
    assert found["outputs"]["equal"] is not False  # autotuning may pick other algorithms
    assert found["a_feeding"]["threads_needed"] >= 1


def test_a_gpu_that_is_not_there_is_named(wheelgap, cuda_wheel, gpus):
    options = ["--workload", f"resnet50-train:devices={len(gpus) + 1}", "--threads", "1"]
    code, out, _ = wheelgap("bench", cuda_wheel, cuda_wheel, *options, "--device", "gpu", "--json")
    found = json.loads(out)
    assert code != 0 and found["comparisons"] == []
    assert f"cannot use GPU {len(gpus)}" in found["skipped"][0]["reason"]
