"""A small CUDA-linked wheel in real environments. Local folders stand in for conda-forge's."""

import shutil
import sys
from pathlib import Path

import pytest

from tests import nvidia as pretend
from wheelgap.builders import installed
from wheelgap.environments import conda
from wheelgap.plugins.gpu import nvidia, packages


@pytest.fixture
def wheel(tmp_path, monkeypatch):
    made = pretend.cuda_wheel(tmp_path, ["libcudart.so.11.0", "libcudnn.so.8", "libcuda.so.1"])
    for folder in ("stub", "11.7 cudnn=8/conda-meta"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "needs/libcuda.so.1").rename(tmp_path / "stub/libcuda.so.1")
    (tmp_path / "needs").rename(tmp_path / "11.7 cudnn=8/lib")
    (tmp_path / "11.7 cudnn=8/conda-meta/cudatoolkit-11.7.1-0.json").touch()
    monkeypatch.setattr(packages, "runtime", lambda one, more: tmp_path / " ".join([one, *more]))
    monkeypatch.setattr(packages, "_stub", lambda _: tmp_path / "stub")
    monkeypatch.setattr(nvidia, "driver", lambda **_: None)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setattr(conda, "python", lambda _: Path(sys.executable))
    return made


def test_it_imports_on_its_run_time_and_the_stub_but_never_on_the_stub_for_a_gpu(
    wheel, tmp_path, monkeypatch
):
    found = installed.for_wheel(wheel)
    assert "CUDA 11.7.1" in found.notes[0]
    assert tmp_path / "stub" in found.library_path

    pretend.smi(tmp_path, monkeypatch, "echo 'Tesla V100, 535.1, 7.0'")
    (lacking,) = installed.for_wheels([wheel], on_device=True)
    assert "libcuda.so.1" in lacking.reason
    shutil.copy(tmp_path / "stub/libcuda.so.1", tmp_path / "11.7 cudnn=8/lib")  # as the driver
    (found,) = installed.for_wheels([wheel], on_device=True)
    assert found.library_path[1:] == (tmp_path / "11.7 cudnn=8/lib",)


def test_a_wheel_that_does_not_fit_the_gpu_is_not_installed(wheel, tmp_path, monkeypatch):
    pretend.smi(tmp_path, monkeypatch, "echo 'H100, 550.1, 9.0'")
    monkeypatch.delattr(packages, "runtime")
    (found,) = installed.for_wheels([wheel], on_device=True)
    assert "cannot run on H100 (sm_90)" in found.reason


def test_the_gate_imports_it_on_the_stub_and_says_so(wheel, wheelgap, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code, out, _ = wheelgap("check", wheel, "--import", "--json")
    assert code == 0, out
    assert "imported demo" in out
    assert "a stub stands in" in out


@pytest.fixture
def like_mxnet(wheel, tmp_path):
    """A wheel with MXNet's interface that links NVRTC. It asks for CUDA 11.4, and gets 11.5."""
    interface = "int MXGetVersion(int *v) { return 0; } int MXNDArrayFree(void) { return 0; }"
    needs, code = ["libcudart.so.11.0", "libnvrtc.so.11.2"], ((pretend.SASS, 80, 0),)
    made = pretend.cuda_wheel(tmp_path / "mx", needs, toolkit=114, code=code, more=interface)
    (tmp_path / "11.4/conda-meta").mkdir(parents=True)
    (tmp_path / "11.4/conda-meta/cudatoolkit-11.5.1-0.json").touch()
    (tmp_path / "mx/needs/libnvrtc.so.11.5.119").touch()
    (tmp_path / "mx/needs").rename(tmp_path / "11.4/lib")
    return made


@pytest.mark.parametrize(
    ("gpu", "reason"),
    [
        ("L4, 580.1, 8.9", "the NVRTC of CUDA 11.5 cannot compile for L4 (sm_89)"),
        ("A100, 470.1, 8.0", "driver 470.1 cannot load what the NVRTC of CUDA 11.5 compiles"),
        ("A100, 495.1, 8.0", None),
    ],
)
def test_fusion_is_off_on_both_sides_where_one_could_not_compile_it(
    like_mxnet, tmp_path, monkeypatch, gpu, reason
):
    pretend.smi(tmp_path, monkeypatch, f"echo '{gpu}'")
    for side in installed.for_wheels([Path(sys.executable), like_mxnet], on_device=True):
        assert side.variables().get("MXNET_USE_FUSION") == ("0" if reason else None)
        notes = [note for note in side.notes if "fusion is off on both sides" in note]
        assert [note.partition("): ")[2] for note in notes] == [f"{reason}."] * bool(reason)
    assert "MXNET_USE_FUSION" not in installed.for_wheel(like_mxnet).variables()


def test_an_mxnet_without_code_for_the_gpu_names_the_cell_that_has_it(
    like_mxnet, tmp_path, monkeypatch
):
    pretend.smi(tmp_path, monkeypatch, "echo 'H100, 550.1, 9.0'")
    (found,) = installed.for_wheels([like_mxnet], on_device=True)
    assert "The cell source-1.9.1-cv4.10.0-turbo3.1.2-cu118 has code" in found.reason
