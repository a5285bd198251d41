"""The GPU tests that the bundle skips for want of a network, run against the stand-ins."""

import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests import standin_gpu
from wheelgap import targets

# Each other GPU test is run by test_gpu_bundle.py.
NEED_NETWORK = "fetched or test_workloads"


@pytest.mark.e2e
def test_every_test_that_downloads_mxnet_or_a_cublas_passes(tmp_path, monkeypatch):
    release = targets.resolve("mxnet==1.9.1", None).path
    standin_gpu.install(tmp_path / "driver", monkeypatch)
    standin_gpu.nsys(tmp_path / "toolkit/bin")
    variables = {
        "CUDA_HOME": tmp_path / "toolkit",
        "WHEELGAP_GPU_TARGET": standin_gpu.mxnet(tmp_path, release),
        "WHEELGAP_GPU_FETCHED_CUBLAS": standin_gpu.cublas(tmp_path / "cublas"),
    }
    report = tmp_path / "junit.xml"
    options = ["-m", "gpu", "-k", NEED_NETWORK, "--tb=short", "-rs", f"--junitxml={report}"]
    options += [f"--basetemp={tmp_path / 'tests'}", "-p", "no:cacheprovider"]

    done = subprocess.run(
        [sys.executable, "-m", "pytest", *options, Path(__file__).parents[1] / "gpu"],
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )

    assert done.returncode == 0, done.stdout + done.stderr
    assert ElementTree.parse(report).find("testsuite").get("skipped") == "0", done.stdout
