"""The workloads on a real GPU."""

import pytest

from tests.e2e import test_workloads as anywhere
from wheelgap.bench.model import Job, Side
from wheelgap.bench.runner import Runner
from wheelgap.bench.workload import COPY
from wheelgap.explain.stages import ladder
from wheelgap.projects.mxnet.workloads import GEMMS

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


def test_a_gemm_of_many_more_rows_takes_longer(run):
    # With fewer rows, a fast GPU's time is that of the launches.
    anywhere.test_a_gemm_of_many_more_rows_takes_longer(run, rows=65536)


def test_every_shape_is_reported_with_the_gpu_and_its_clocks(run, cuda_wheel, gpus):
    found = run(cuda_wheel, "gemm", "normalize")
    gemms = [f"gemm:{shape}" for shape in GEMMS]
    assert [each["workload"] for each in found] == [*gemms, "normalize", "normalize:32x3x300x300"]
    for each in found:
        assert each["outputs"]["equal"]
        (used,) = each["a_observed"]["gpus"]
        assert (used["name"], used["driver"]) == (gpus[0].name, gpus[0].driver)
        assert used["sm_mhz"] > 0


def test_the_pipeline_reaches_the_device(cuda_wheel):
    runner = Runner([Side("a", cuda_wheel)], Job("resnet50-input", "gpu"))
    (stages,) = ladder(runner)
    assert runner.failures == {}
    assert stages[COPY] != 0


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_training_uses_every_gpu(run, cuda_wheel, gpus, dtype):
    (found,) = run(cuda_wheel, f"resnet50-train:dtype={dtype},devices={len(gpus)},batch=16")
    assert f"{dtype} on {len(gpus)} GPU" in found["a_observed"]["work"]
    assert len(found["a_observed"]["gpus"]) == len(gpus)
    assert found["outputs"]["equal"] is not False  # autotuning may pick other algorithms
    assert found["a_feeding"]["threads_needed"] >= 1


def test_a_gpu_that_is_not_there_is_named(cuda_wheel, gpus):
    job = Job(f"resnet50-train:devices={len(gpus) + 1}", "gpu")
    runner = Runner([Side("a", cuda_wheel)], job)
    assert runner.round() == [None]
    assert f"cannot use GPU {len(gpus)}" in runner.failures[0].reason
