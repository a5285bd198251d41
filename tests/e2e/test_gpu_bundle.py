"""The bundle of GPU tests, in a network namespace of its own. Its "GPU" here is the stand-in."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests import standin_gpu
from tests.e2e.test_gpu_downloads import NEED_NETWORK
from tests.gpu.bundle import make
from wheelgap.environments import conda

pytestmark = pytest.mark.e2e

NO_NETWORK = ["unshare", "--map-root-user", "--net"]


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("carried") / "gpu bundle"
    assert make.make(folder) < 60e6
    return folder


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """Python 3.12 with NumPy and pytest, and nothing else."""
    prefix = tmp_path_factory.mktemp("node")
    subprocess.run([conda.python("3.12"), "-m", "venv", "--without-pip", prefix], check=True)
    install = [sys.executable, "-m", "pip", "--python", prefix / "bin/python", "install", "-q"]
    subprocess.run([*install, "--no-compile", "numpy", "pytest"], check=True)
    return prefix / "bin/python"


@pytest.fixture
def run(bundle, python, tmp_path):
    if subprocess.run([*NO_NETWORK, "true"]).returncode:
        pytest.skip("This machine allows no network namespace.")

    def call(*options, **variables):
        kept = {name: os.environ[name] for name in {"LD_LIBRARY_PATH"} & os.environ.keys()}
        done = subprocess.run(
            [*NO_NETWORK, bundle / "run", *options],
            env={"PATH": f"{python.parent}:{os.environ['PATH']}", **kept, **variables},
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
        assert "Traceback" not in done.stderr, done.stderr
        results = json.loads((tmp_path / "gpu-results/results.json").read_text())
        return done.returncode, done.stdout + done.stderr, results

    return call


@pytest.fixture
def standin(tmp_path, monkeypatch):
    """Installs the stand-in driver, and gives the variables that name a stand-in cuBLAS."""
    standin_gpu.install(tmp_path / "driver", monkeypatch)

    def with_cublas(**faults):
        library = standin_gpu.cublas(tmp_path / "cublas", **faults)
        return {"WHEELGAP_GPU_CUBLAS": str(library)}

    return with_cublas


@pytest.fixture
def pytorch(python):
    (site,) = python.parents[1].glob("lib/python*/site-packages")
    standin_gpu.pytorch(site)
    yield
    shutil.rmtree(site / "torch")


def test_without_a_gpu_it_says_so_and_starts_no_test(run):
    code, said, results = run(CUDA_VISIBLE_DEVICES="")
    assert (code, results["outcome"], results["tests"]) == (3, "not run", {})
    assert said.startswith("NOT RUN") and "There is no usable GPU: " in said


def test_an_old_python_is_told_which_one_is_needed(run):
    code, said, _ = run(PATH=f"{conda.python('3.7').parent}:{os.environ['PATH']}")
    assert (code, "This needs Python 3.12, not 3.7" in said) == (3, True), said


def test_with_pytorch_every_test_that_needs_no_network_or_nsys_passes(
    run, standin, pytorch, tmp_path
):
    chosen = f"not ({NEED_NETWORK} or real_profiler)"
    code, said, results = run("-k", chosen, "--seconds", "1800", **standin())

    assert (code, results["outcome"]) == (0, "passed"), said
    assert {test["outcome"] for test in results["tests"].values()} == {"passed"}, said
    summary = (tmp_path / "gpu-results/summary.txt").read_text()
    assert f"GPU: {standin_gpu.NAME}" in summary and "cuBLAS: 10.0.130" in summary
    assert "on stand-ins, not on a GPU" in summary.splitlines()[0]
    assert "µs" not in summary and "images/s" not in summary
    assert standin_gpu.NAME in (tmp_path / "gpu-results/nvidia-smi.txt").read_text()


def test_with_nsys_it_runs_what_the_machine_allows_and_lists_the_rest(run, standin, tmp_path):
    standin_gpu.nsys(tmp_path / "toolkit/bin")
    toolkit = {"CUDA_HOME": str(tmp_path / "toolkit")}
    code, said, results = run("-k", "not as_fast_as_itself", **standin(), **toolkit)

    assert (code, results["outcome"]) == (0, "passed"), said
    ran = [name for name, test in results["tests"].items() if test["outcome"] != "skipped"]
    assert len(ran) == 1 and "real_profiler" in ran[0]
    assert "skipped: PyTorch is not installed." in said
    assert "skipped: Installing MXNet needs the network." in said


def test_skipping_every_test_is_no_pass(run, standin):
    code, said, results = run("-k", "not cublas")
    assert (code, results["outcome"]) == (3, "not run"), said
    assert {test["outcome"] for test in results["tests"].values()} == {"skipped"}


def test_a_cublas_that_gives_wrong_values_fails_it(run, standin):
    code, said, results = run("-k", "as_fast_as_itself", **standin(error=1))
    assert (code, results["outcome"]) == (1, "failed")
    assert "gives wrong values" in said


@pytest.mark.alone
def test_it_stops_at_its_time_limit_and_that_is_no_pass(run, standin):
    code, said, results = run("--seconds", "13", **standin())
    assert (code, results["outcome"]) == (1, "unfinished"), said
    assert results["seconds"] < 13
