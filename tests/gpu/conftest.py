"""Fixtures for a GPU or its stand-in. docs/gpu-tests.md describes the WHEELGAP_GPU_* variables."""

import json
import os
from pathlib import Path

import pytest

from tests import standin_gpu
from wheelgap import introspect, targets
from wheelgap.errors import EnvironmentLacks
from wheelgap.plugins.gpu import needs, nvidia
from wheelgap.plugins.images import photographs
from wheelgap.plugins.mxnet import cuda_wheels


@pytest.fixture(autouse=True)
def gpus():
    """These tests run only when asked for, so a missing GPU fails them."""
    try:
        return nvidia.gpus()
    except EnvironmentLacks as error:
        reason = str(error)
    pytest.fail(reason, pytrace=False)


@pytest.fixture(autouse=True)
def on_standin(gpus, monkeypatch):
    """Whether the GPU is the stand-in, which has no clocks to wait for."""
    if found := gpus[0].name == standin_gpu.NAME:
        monkeypatch.setattr("wheelgap.measure.runner.LOAD_SECONDS", 0.02)
    return found


@pytest.fixture
def sized(on_standin):
    """Chooses between a size for a GPU and one that the stand-in's CPU gets through quickly."""
    return lambda on_gpu, on_cpu: on_cpu if on_standin else on_gpu


@pytest.fixture
def few_images(sized, tmp_path):
    """Options that give a pipeline four images on the stand-in, and leave it its own on a GPU."""
    (folder := tmp_path / "images").mkdir()
    for at in range(4):
        (folder / f"{at}.jpg").write_bytes(photographs.photograph(at))
    return sized([], ["--data", folder])


@pytest.fixture
def record_time(on_standin, record_property):
    """Puts a figure into the results, unless it is the stand-in's."""
    return lambda what, figure: record_property(what, "not a GPU's" if on_standin else figure)


@pytest.fixture
def on_gpu(wheelgap):
    """Runs a command with `--device gpu`, and gives its JSON."""

    def call(*arguments):
        code, out, err = wheelgap(*arguments, "--device", "gpu", "--json")
        assert code == 0, out + err
        return json.loads(out)

    return call


@pytest.fixture
def need_network():
    """Call it before a download, with what that is for."""

    def skip_offline(what):
        if os.environ.get("WHEELGAP_GPU_OFFLINE"):
            pytest.skip(f"{what} needs the network. Run `nox -s gpu` where there is one.")

    return skip_offline


@pytest.fixture
def results(tmp_path):
    """The folder for files that are worth keeping."""
    return Path(os.environ.get("WHEELGAP_GPU_RESULTS", tmp_path))


@pytest.fixture
def cuda_wheel(gpus, need_network):
    """An MXNet wheel that fits the GPU: WHEELGAP_GPU_TARGET, or else a published one."""
    if not (target := os.environ.get("WHEELGAP_GPU_TARGET")):
        try:
            cuda = cuda_wheels.fitting("1.9.1", gpus)
        except EnvironmentLacks as error:
            pytest.skip(f"{error} Name such a build in WHEELGAP_GPU_TARGET.")
        target = f"mxnet-cu{cuda.replace('.', '')}==1.9.1"
    need_network("Installing MXNet")
    path = targets.resolve(target, None).path
    if reason := needs.mismatch(introspect.fingerprint(path, quick=True), gpus):
        pytest.skip(f"{reason} Name such a build in WHEELGAP_GPU_TARGET.")
    return path
