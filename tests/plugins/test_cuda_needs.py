from collections import Counter
from dataclasses import replace

import pytest

from tests.nvidia import cuda_library
from wheelgap.introspect import diff, fingerprint
from wheelgap.introspect.model import Fingerprint
from wheelgap.plugins.gpu import generations, needs
from wheelgap.plugins.gpu.fatbin import Target
from wheelgap.system.devices import Accelerator


@pytest.mark.parametrize(
    ("runtime", "toolkit", "release"),
    [
        ("libcudart.so.11.0", 117, "11.7"),
        ("libcudart.so.11.0", 102, "11.8"),
        ("libcudart.so.10.1", 100, "10.1"),
        ("libcublas.so.11", 112, "11.2"),
    ],
)
def test_the_release_comes_from_the_soname_and_the_code(tmp_path, runtime, toolkit, release):
    library = cuda_library(tmp_path / "libgpu.so", [runtime, "libother.so.1"], toolkit=toolkit)
    (tmp_path / "alone").mkdir()
    wanted = needs.wanted(fingerprint(library.rename(tmp_path / "alone/a.so"), quick=True))
    assert (wanted.release, wanted.libraries) == (release, {runtime})


def mxnet(sass, ptx=(), toolkit=117):
    code = frozenset([*(Target("sass", sm) for sm in sass), *(Target("ptx", sm) for sm in ptx)])
    summary = generations.summarise({"libmxnet.so": Counter([code])}, toolkit)
    return Fingerprint("wheel", "", cuda=summary, features={"CUDA": True})


@pytest.mark.parametrize(
    ("inside", "sm", "driver", "reason"),
    [
        (mxnet([70, 86]), 89, "450.80.02", None),
        (mxnet([70, 80]), 87, "535.1", None),
        (mxnet([70]), None, "[N/A]", None),
        (mxnet([70], [70]), 90, "535.1", None),
        (mxnet([70, 86]), 90, "535.1", "no PTX, so its kernels cannot run on Card (sm_90)"),
        (mxnet([70]), 70, "440.33", "CUDA 11.7, which needs driver 450 or later"),
        (mxnet([70], [70]), 80, "470.1", "driver 515 or later to compile its PTX"),
        (mxnet([70], toolkit=101), 70, "410.48", "needs driver 418 or later"),
        (Fingerprint("wheel", "", features={"CUDA": False}), 70, "535.1", "without CUDA"),
        (Fingerprint("wheel", ""), 70, "535.1", None),
    ],
)
def test_a_mismatch_is_explained_and_nothing_else_is_refused(inside, sm, driver, reason):
    found = needs.mismatch(inside, [Accelerator("Card", driver, sm)])
    assert reason in found if reason else found is None


def test_a_static_librarys_ptx_does_not_vouch_for_mxnets_kernels():
    own = frozenset(Target("sass", sm) for sm in (50, 60, 70))
    summary = generations.summarise({"a": Counter({own: 9, frozenset([Target("ptx", 70)]): 1})})
    found = needs.mismatch(replace(mxnet([70]), cuda=summary), [Accelerator("Card", "535", 80)])
    assert "most of its kernels" in found


def test_diff_tells_minor_releases_apart():
    changes = diff(mxnet([70], toolkit=112), mxnet([70]))
    assert [(c.a, c.b) for c in changes if c.field == "toolkit"] == [("11.2", "11.7")]


@pytest.mark.parametrize(
    ("release", "sm", "driver", "reason"),
    [
        ("11.7", 86, "515.1", None),
        ("11.8", 90, "580.1", None),
        ("10.2", 75, "440.1", None),
        ("11.7", None, "[N/A]", None),
        ("11.7", 89, "580.1", "NVRTC of CUDA 11.7 cannot compile for Card (sm_89)"),
        ("11.0", 86, "580.1", "NVRTC of CUDA 11.0 cannot compile"),
        ("11.8", 120, "580.1", "NVRTC of CUDA 11.8 cannot compile"),
        ("11.7", 80, "470.1", "driver 470.1 cannot load"),
    ],
)
def test_nvrtc_has_to_know_the_gpu_and_the_driver_its_ptx(release, sm, driver, reason):
    found = needs.nvrtc_mismatch(release, Accelerator("Card", driver, sm))
    assert reason in found if reason else found is None
