"""What a run does with and without a GPU, and how it is cut into CI jobs."""

import json
from pathlib import Path

import pytest

from tests.pipeline.workers import Pretended
from wheelgap.errors import EnvironmentLacks
from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.pipeline import fit_to_workers, planning
from wheelgap.system.devices import Accelerator

MATRIX = """
builds:
- {route: pip, mxnet: [1.8.0.post0, 1.9.1]}
- {route: relink, mxnet: 1.9.1, opencv: 4.10.0, libjpeg: turbo-3.1.2}
- {route: pip, mxnet: 1.9.1, cuda: [10.2, 11.7], default: gpu}
- {route: relink, mxnet: 1.9.1, opencv: 4.10.0, libjpeg: turbo-3.1.2, cuda: [10.2, 11.7], default: gpu}
- {route: pip, mxnet: 1.4.1, cuda: [9.2, "10.0"], default: false}
compare:
- {baseline: pip-1.9.1, candidates: [pip-1.8.0.post0, relink-*3.1.2], workloads: decode}
- {baseline: pip-1.8.0.post0, candidates: relink-*3.1.2, workloads: normalize}
- {baseline: pip-1.9.1-cu102, candidates: relink-*-cu102, workloads: [resnet50-input, normalize], default: gpu}
- {baseline: pip-1.9.1-cu117, candidates: relink-*-cu117, workloads: [resnet50-input, normalize], default: gpu}
- {name: replay, default: false, device: gpu, baseline: pip-1.4.1-cu92, candidates: pip-1.4.1-cu100, workloads: gemm}
"""  # noqa: E501
RELINKED = "relink-1.9.1-cv4.10.0-turbo3.1.2"
CPU_CELLS = ["pip-1.8.0.post0", "pip-1.9.1", RELINKED]
A100, H100 = Accelerator("A100", "535.1", 80), Accelerator("H100", "535.1", 90)


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("matrix.yaml").write_text(MATRIX)


def fitted(*workers, **options):
    plan, skipped = fit_to_workers.fit(planning.plan(planning.Request(**options)), workers)
    return plan, [cell.id for cell in plan.cells], skipped


@pytest.mark.parametrize(
    ("gpu", "cuda"),
    [
        (A100, "cu117"),
        (Accelerator("K80", "470.1", 37), "cu102"),
        (Accelerator("V100", "440.3", 70), "cu102"),
    ],
)
def test_a_gpu_brings_one_pip_and_one_relinked_cell_that_fit_it(gpu, cuda):
    plain, with_gpu = Pretended("plain"), Pretended("gpu", gpus=[gpu])
    plan, cells, skipped = fitted(plain, with_gpu)
    assert (cells, skipped) == ([*CPU_CELLS, f"pip-1.9.1-{cuda}", f"{RELINKED}-{cuda}"], [])
    on_gpu = [timing for timing in plan.timings if timing.job.device == "gpu"]
    assert {each.job.workload.family for each in on_gpu} == {
        "resnet50-input",
        "normalize",
    }
    assert all(fit_to_workers.able(each, [plain, with_gpu]) == [with_gpu] for each in on_gpu)


@pytest.mark.parametrize(("gpus", "added"), [([], []), ([A100], [f"{RELINKED}-cu117"])])
def test_a_wide_pattern_on_the_cpu_takes_only_the_gpu_cells_that_joined_the_run(gpus, added):
    Path("matrix.yaml").write_text(MATRIX.replace("relink-*3.1.2]", "relink-*]"))
    plan, cells, _ = fitted(Pretended("w", gpus=gpus))
    assert [cell for cell in cells if cell.startswith("relink")] == [RELINKED, *added]
    timed = [each for each in plan.timings if (each.job.workload, each.threads) == ("decode", 1)]
    decoded = [each.pair.candidate.id for each in timed]
    assert decoded == ["pip-1.8.0.post0", RELINKED, *added]


def test_gpu_work_goes_to_the_gpu_that_it_fits():
    workers = Pretended("new", gpus=[H100]), Pretended("old", gpus=[A100])
    plan, _, _ = fitted(*workers)
    assert fit_to_workers.able(plan.timings[-1], workers) == [workers[1]]


@pytest.mark.parametrize(
    ("gpus", "reason"),
    [
        ([], "none is fitted."),
        ([H100], "H100 (sm_90)"),
        ([H100], "The cell source-1.9.1-cv4.10.0-turbo3.1.2-cu118 has code"),
    ],
)
def test_without_a_gpu_that_fits_its_results_are_listed_and_its_cells_left_out(gpus, reason):
    plan, cells, skipped = fitted(Pretended("w", gpus=gpus))
    assert cells == CPU_CELLS
    assert {timing.job.device for timing in plan.timings} == {"cpu"}
    assert {each.target for each in skipped} == {f"{RELINKED}-cu117"}
    assert {"resnet50-input", "normalize"} <= {each.workload for each in skipped}
    assert all(reason in each.reason and not each.failed for each in skipped)
    assert "--device cpu" not in skipped[0].reason


@pytest.mark.parametrize("options", [{"device": "cpu"}, {"workloads": [WorkloadSpec("decode")]}])
def test_the_gpu_is_left_alone_if_the_user_chose_otherwise(options):
    assert fitted(Pretended("w", gpus=[A100]), **options)[1:] == (CPU_CELLS, [])


def test_a_typed_gpu_is_required():
    with pytest.raises(EnvironmentLacks, match="no usable GPU"):
        fitted(Pretended("w"), device="gpu")


def test_a_named_gpu_comparison_is_tried_on_any_gpu_one_shape_at_a_time():
    plan, cells, skipped = fitted(Pretended("w", gpus=[H100]), compare=["replay"])
    assert (cells, skipped) == (["pip-1.4.1-cu92", "pip-1.4.1-cu100"], [])
    assert "gemm:32x650x2600" in [timing.job.workload for timing in plan.timings]


def test_with_no_gpu_a_named_gpu_comparison_downloads_nothing_and_exits_0(wheelgap, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    code, out, _ = wheelgap("run", "--compare=replay")
    assert code == 0
    assert "no usable GPU" in out and "report.html" in out
    run = json.loads(wheelgap("report", "--json")[1])
    assert (run["cells"], run["comparisons"]) == ({}, [])
    assert "gemm:32x650x2600" in [each["workload"] for each in run["skipped"]]


def test_thread_counts_are_those_of_the_smallest_worker():
    plan, _, _ = fitted(Pretended("a", cores=64), Pretended("b", cores=16), device="cpu")
    assert {each.threads for each in plan.timings if each.job.workload == "decode"} == {1, 16}


@pytest.mark.parametrize("gpus", [[], [A100]])
def test_githubs_jobs_make_every_comparison_once_with_both_of_its_sides(wheelgap, gpus):
    jobs = json.loads(wheelgap("matrix", "--github")[1])["include"]
    made, not_run, worker = [], [], Pretended("w", gpus=gpus)
    for job in jobs:
        plan, cells, skipped = fitted(worker, candidate=job["id"])
        sides = {cell.id for t in plan.timings for cell in (t.pair.baseline, t.pair.candidate)}
        assert set(cells) == sides | {job["id"]}
        assert plan.selection == tuple(each["id"] for each in jobs)
        made += plan.timings
        not_run += skipped
    whole, _, skipped = fitted(worker)
    assert sorted(made, key=repr) == sorted(whole.timings, key=repr)
    assert not_run == skipped and bool(skipped) == (not gpus)


def test_the_first_job_does_not_take_another_jobs_gpu_baseline():
    Path("matrix.yaml").write_text(
        "builds:\n- {route: pip, mxnet: 1.9.1, cuda: [none, 10.2]}\n"
        "- {route: pip, mxnet: 1.9.1, cuda: 11.7, default: gpu}\n"
        "compare: {baseline: pip-1.9.1-cu117, candidates: '*-cu102', workloads: gemm, default: gpu}"
    )
    assert fitted(Pretended("w", gpus=[A100]), candidate="pip-1.9.1")[1] == ["pip-1.9.1"]
