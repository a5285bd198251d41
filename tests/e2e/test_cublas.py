"""The whole probe against stand-in libraries. No time here is a GPU's."""

import json

import pytest

from tests import standin_gpu

pytestmark = pytest.mark.e2e


@pytest.mark.alone
def test_the_probe_waits_for_the_device_and_finds_the_slow_product(wheelgap, tmp_path, monkeypatch):
    monkeypatch.setattr("wheelgap.measure.runner.LOAD_SECONDS", 0.02)
    standin_gpu.install(tmp_path / "driver", monkeypatch)
    a = standin_gpu.cublas(tmp_path / "a", "9.2.148")
    b = standin_gpu.cublas(tmp_path / "b", "10.0.130", nt_us=2000)

    options = ["--shape", "3x5x7", "--budget", "0.1", "--out", tmp_path]
    code, out, _ = wheelgap("cublas", a.parent, b, *options)

    found = json.loads((tmp_path / "cublas.json").read_text())["comparisons"]
    slowed = {each["workload"]: each["ratio"] < 0.15 for each in found}
    assert code == 0
    assert slowed == {
        "cublas:3x5x7:forward": False,
        "cublas:3x5x7:data-gradient": False,
        "cublas:3x5x7:weight-gradient": True,
    }
    assert all(each["a_seconds"] > 50e-6 and each["outputs"]["equal"] for each in found)
    assert f"{a.parent} is cuBLAS 9.2.148: {a}\n" in out
    assert f"{b} is cuBLAS 10.0.130: {b}\n" in out
    assert standin_gpu.NAME in out
