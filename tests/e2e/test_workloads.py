"""MXNet's built-in workloads, but for `decode` and `resnet50-input`, on published wheels.

The tests that take `run` are repeated on a GPU by tests/gpu.
"""

import json

import pytest

from wheelgap.causes.stages import ladder
from wheelgap.index import published
from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.measure import outputs
from wheelgap.measure.model import Comparison, Job, Side
from wheelgap.measure.runner import Runner
from wheelgap.plugins.images import photographs
from wheelgap.report import comparisons as report
from wheelgap.system import records

pytestmark = pytest.mark.e2e

SMALL_TRAINING = "resnet50-train:batch=2,size=64,steps=1"


def bench_on(wheelgap, wheel, device):
    def call(other, *workloads, more=()):
        named = [word for workload in workloads for word in ("--workload", workload)]
        options = ["--device", device, "--threads", "1", "--budget", "0.1", "--json"]
        code, out, err = wheelgap("bench", wheel, other, *named, *options, *more)
        document = json.loads(out)
        assert (code, document["skipped"]) == (0, []), err
        assert {each["device"] for each in document["comparisons"]} == {device}
        return document["comparisons"]

    return call


@pytest.fixture
def run(wheelgap):
    return bench_on(wheelgap, "mxnet==1.9.1", "cpu")


@pytest.mark.alone
def test_a_gemm_of_many_more_rows_takes_longer(run, rows=2048):
    (found,) = run(f"@shape={rows}x650x650", "gemm:32x650x650")
    assert found["ratio"] < 0.5
    assert "(32,650)" in found["a_observed"]["work"]
    assert f"({rows},650)" in found["b_observed"]["work"]


@pytest.mark.alone
def test_an_lstm_of_more_layers_gives_other_gradients(run):
    (found,) = run("@layers=12", "lstm:width=128,vocabulary=100")
    assert found["ratio"] < 1
    assert found["outputs"]["equal"] is not True
    assert "differ" in found["outputs"]["summary"]


@pytest.mark.alone
def test_a_slow_pipeline_makes_training_input_bound(run, tmp_path):
    (tmp_path / "one.jpg").write_bytes(photographs.photograph(0))
    (found,) = run("@resize=7000,inter_method=4", SMALL_TRAINING, more=["--data", tmp_path])

    records.save(tmp_path / "stored.json", found)
    stored = records.load(tmp_path / "stored.json", Comparison)
    plain, slowed = stored.a_feeding, stored.b_feeding
    assert (plain.input_bound, plain.threads_needed) == (False, 1)
    assert slowed.input_bound
    assert slowed.threads_needed > 1
    assert slowed.fed_seconds > slowed.synthetic_seconds
    text = report.render([stored], [])
    assert "A is not input-bound: it needs about 1 decode thread" in text
    assert f"B is input-bound: it needs about {slowed.threads_needed} decode" in text


def ends_of_the_range(workload):
    """One round on a release without oneDNN, and on the one with another Python interface."""
    sides = [
        Side(version, published.wheel(f"mxnet=={version}")) for version in ("1.4.1", "2.0.0b1")
    ]
    runner = Runner(sides, Job(WorkloadSpec(workload)), patience=300)
    runner.round(0.01, sample=True)
    return runner


@pytest.mark.parametrize("workload", ["gemm:32x650x2600", "lstm:width=64,vocabulary=100"])
def test_old_and_new_releases_compute_the_same(workload):
    runner = ends_of_the_range(workload)
    assert runner.failures == {}
    assert outputs.compare(runner.samples[0], runner.samples[1]).equal


def test_old_and_new_releases_train_the_same_network_on_two_devices():
    runner = ends_of_the_range(f"{SMALL_TRAINING},devices=2")
    assert runner.failures == {}
    assert "on 2 CPU contexts" in runner.observed[0].work
    old, new = (runner.samples[at][0].network[""].value for at in (0, 1))
    assert old.shape == (4, 1000)
    assert abs(old).mean() > 0.01
    assert new == pytest.approx(old, abs=1e-3)


def test_what_a_release_cannot_do_is_skipped_with_its_reason():
    (skipped,) = ends_of_the_range("normalize:4x3x30x30").failures.values()
    assert (skipped.target, skipped.failed) == ("1.4.1", False)
    assert "cannot normalize (4, 3, 30, 30)" in skipped.reason
    half = ends_of_the_range("resnet50-train:dtype=fp16").failures.values()
    assert [("float16" in each.reason, each.failed) for each in half] == [(True, False)] * 2


@pytest.mark.parametrize("workload", ["resnet50-validation", "gluon-input"])
def test_old_and_new_releases_feed_the_network_the_same_images(workload):
    runner = ends_of_the_range(workload)
    runner.round(0.01, sample=True)  # to see that each repeats itself
    assert runner.failures == {}
    # The two draw different crops from one seed, so Gluon is compared without its random steps.
    summary = outputs.compare(runner.samples[0], runner.samples[1]).summary
    assert summary.endswith("outputs identical")


def test_gluon_gives_the_same_images_with_and_without_workers(run):
    (found,) = run("@workers=2", "gluon-input")
    assert "no worker processes" in found["a_observed"]["work"]
    assert "2 worker processes" in found["b_observed"]["work"]
    assert found["outputs"]["identical"]


@pytest.mark.alone
@pytest.mark.parametrize(
    ("workload", "heavy"), [("resnet50-validation", "decode"), ("gluon-input", "colour")]
)
def test_the_other_pipelines_have_stages(workload, heavy):
    runner = Runner([Side("pip", published.wheel("mxnet==1.9.1"))], Job(WorkloadSpec(workload)))
    (stages,) = ladder(runner)
    assert list(stages)[:3] == ["read", "decode", "crop and resize"]
    assert stages[heavy] > max(stages["read"], 0)
