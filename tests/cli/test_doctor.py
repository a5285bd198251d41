import json
import os
import threading

import pytest

from tests import package_index
from wheelgap.cli import doctor as readiness
from wheelgap.system import disk


@pytest.fixture(autouse=True)
def on_a_busy_machine(monkeypatch):
    monkeypatch.setattr(readiness, "PATIENCE_SECONDS", 600)


@pytest.fixture
def doctor(wheelgap, monkeypatch):
    """The exit code and the named checks. The others are left out, which keeps off the network."""
    checks = readiness.all_probes()

    def call(*names):
        monkeypatch.setattr(readiness, "all_probes", lambda: {name: checks[name] for name in names})
        code, out, _ = wheelgap("doctor", "--json")
        return code, *json.loads(out)["checks"]

    return call


@pytest.fixture
def program(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    (tmp_path / "bin").mkdir()

    def write(name, script):
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "bin" / name).chmod(0o755)

    return write


def test_offline_it_says_what_is_left_and_how_to_get_the_rest(wheelgap, served, monkeypatch):
    package_index.cut_network(monkeypatch)
    monkeypatch.setattr(readiness, "FIRST_RUN_BYTES", 1)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    code, out, _ = wheelgap("doctor")
    assert code == 3
    assert out.startswith("Without index and conda-forge, this machine works only with what its")
    states = {line.split()[1]: line.split()[0] for line in out.splitlines()[2:] if line[2] != " "}
    assert states.keys() == readiness.all_probes().keys() and "unknown" not in states.values()
    assert (states["cache"], states["dask"], states["gpu"]) == ("ok", "ok", "missing")
    assert out.count("Connection refused") == 2


def test_the_index_is_really_asked_and_its_password_is_not_shown(doctor, served, monkeypatch):
    served.password = "hunter2"
    served.publish("mxnet")
    monkeypatch.setenv("PIP_INDEX_URL", served.url.replace("//", "//robot:hunter2@"))
    code, found = doctor("index")
    assert (code, found["ok"]) == (0, True)
    assert found["detail"].startswith("1 release of mxnet, from http://****@127.0.0.1")


def test_a_cache_that_cannot_be_used_fails_it(doctor, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("WHEELGAP_CACHE", str(tmp_path / "file"))
    monkeypatch.setattr(disk, "free_bytes", lambda _: 5 * 10**8)
    code, cache, room = doctor("cache", "disk")
    assert (code, cache["ok"], room["ok"]) == (3, False, False)
    assert "Set WHEELGAP_CACHE" in cache["detail"] and "500 MB is free" in room["detail"]


def test_tools_count_only_if_they_would_work(doctor, program, tmp_path, monkeypatch):
    program("nvcc", "echo 'Cuda compilation tools, release 12.4, V12.4.131'")
    program("nsys", "echo 'libssl.so.1.1: cannot open shared object file'; exit 127")
    (tmp_path / "distributed.py").write_text("raise ImportError('half installed')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setattr("wheelgap.plugins.mxnet.toolkit._USUAL_PLACES", ())
    monkeypatch.setattr("wheelgap.plugins.mxnet.toolkit._VARIABLES", ())
    code, toolkit, profilers, dask = doctor("cuda-toolkit", "gpu-profilers", "dask")
    assert (code, profilers["ok"], dask["ok"]) == (0, False, False)
    assert "is too new for MXNet" in toolkit["detail"]
    assert "libssl" in profilers["detail"]
    assert "half installed" in dask["detail"] and "'distributed>=" in dask["detail"]


@pytest.mark.parametrize(
    ("gpu", "ok", "said"),
    [
        ("H100, 580.1, 9.0", False, "The cell source-1.9.1-cv4.10.0-turbo3.1.2-cu118 has code"),
        ("L4, 580.1, 8.9", True, "CUDA 11.7 should fit L4 (sm_89), with fusion off: the NVRTC"),
    ],
)
def test_it_says_which_mxnet_fits_the_gpu(doctor, program, monkeypatch, gpu, ok, said):
    program("nvidia-smi", f"echo '{gpu}'")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    code, found = doctor("mxnet-gpu")
    assert (code, found["ok"]) == (0, ok)
    assert said in found["detail"]


def test_a_check_that_hangs_is_unknown(wheelgap, monkeypatch):
    over = threading.Event()
    monkeypatch.setattr(readiness, "PATIENCE_SECONDS", 0.05)
    hanging = readiness.Probe("index", over.wait, "wheels", required=True)
    monkeypatch.setattr(readiness, "all_probes", lambda: {"index": hanging})
    code, out, _ = wheelgap("doctor", "--json")
    over.set()
    assert (code, json.loads(out)["checks"][0]["ok"]) == (3, None)
