import pytest

from tests import nvidia as pretend
from wheelgap.errors import EnvironmentLacks
from wheelgap.plugins.gpu import nvidia, packages
from wheelgap.plugins.gpu.device import GPU
from wheelgap.plugins.gpu.releases import driver_runs
from wheelgap.system import machine
from wheelgap.system.devices import Accelerator

FOUR = "; ".join(
    f"echo 'Tesla V100, 535.104.05, 7.0, 16384, 1530, [N/A], GPU-{n}abc'" for n in range(4)
)


@pytest.fixture
def no_driver(monkeypatch):
    monkeypatch.setattr(nvidia, "driver", lambda **_: None)


def test_the_machine_records_gpu_driver_and_clocks(tmp_path, monkeypatch, no_driver):
    pretend.smi(tmp_path, monkeypatch, FOUR)
    found = machine.describe(GPU)
    assert found.gpus == ("Tesla V100, 535.104.05",) * 4
    assert found.gpu_details[0] == Accelerator(
        "Tesla V100", "535.104.05", 70, 16384, 1530, None, "GPU-0abc"
    )


@pytest.mark.parametrize(("visible", "shown"), [("2, 0", "20"), ("GPU-3a,1", "31"), ("1,9,2", "1")])
def test_only_the_gpus_that_cuda_shows_count(tmp_path, monkeypatch, no_driver, visible, shown):
    pretend.smi(tmp_path, monkeypatch, FOUR)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert "".join(gpu.uuid[4] for gpu in nvidia.gpus()) == shown


@pytest.mark.parametrize(
    ("script", "visible", "reason"),
    [
        ("echo 'Driver/library version mismatch, see log'; exit 18", "0", "version mismatch"),
        ("echo No devices were found", "0", "No devices"),
        (FOUR, "-1", "hides every GPU"),
    ],
)
def test_no_usable_gpu_comes_with_the_reason(
    tmp_path, monkeypatch, no_driver, script, visible, reason
):
    pretend.smi(tmp_path, monkeypatch, script)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    with pytest.raises(EnvironmentLacks, match=reason):
        nvidia.gpus()


def test_the_driver_is_asked_what_an_old_nvidia_smi_cannot_say(tmp_path, monkeypatch):
    script = f"""
    case "$1" in *compute_cap*) echo 'Field "compute_cap" is not a valid field'; exit 2;; esac
    echo 'Tesla T4, 450.80.02, 15360, 1590, 5001, {pretend.UUID}'
    """
    pretend.smi(tmp_path, monkeypatch, script)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(pretend.driver(tmp_path, 11070).parent))
    (gpu,) = nvidia.gpus()
    assert (gpu.sm, gpu.memory_mb) == (75, 15360)
    assert (driver_runs(gpu, "11.7"), driver_runs(gpu, "11.8")) == (True, False)


def test_a_real_driver_is_found_behind_a_stub_and_no_stub_is_supplied(tmp_path, monkeypatch):
    stub, real = (pretend.driver(tmp_path / str(v), v).parent for v in (0, 12020))
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{stub}:{real}")
    assert packages.libraries(packages.Wanted(None, frozenset({"libcuda.so.1"}))).folders == (real,)
