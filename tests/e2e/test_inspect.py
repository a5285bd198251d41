"""Inspection of published wheels, against what is known of them from other tools."""

import re
import subprocess

import pytest
from packaging.tags import parse_tag

from tests.toolchain import shared_environment
from wheelgap.index import published
from wheelgap.introspect import diff, fingerprint
from wheelgap.introspect.binaries import elf
from wheelgap.plugins.gpu import fatbin
from wheelgap.wheelfile.archive import unpack

pytestmark = pytest.mark.e2e

ARM = parse_tag("cp311-cp311-manylinux2014_aarch64")
MUSL = parse_tag("cp311-cp311-musllinux_1_2_x86_64")


def inside(requirement, like=(), quick=True):
    return fingerprint(published.wheel(requirement, like=like), quick=quick)


def stated(found, name):
    (component,) = found.active(name)
    return component.version, component.linkage


def missing(found):
    needs = (need for binary in found.binaries for need in binary.needed)
    return {need.name for need in needs if need.resolution in ("external", "unreachable")}


@pytest.mark.parametrize(
    ("version", "turbo", "simd", "turbojpeg", "exec_stack"),
    [
        ("1.2.1", "1.5.90", True, True, True),
        ("1.4.1", "1.5.90", True, True, True),
        ("1.7.0.post2", "2.0.2", True, True, False),
        ("1.8.0.post0", "2.0.2", True, False, False),
        ("1.9.1", "2.0.2", True, False, False),
        ("2.0.0b1", "2.0.4", False, True, False),
    ],
)
def test_mxnets_static_parts(version, turbo, simd, turbojpeg, exec_stack):
    found = inside(f"mxnet=={version}")
    assert stated(found, "opencv") == ("3.4.2", "static")
    assert stated(found, "libjpeg-turbo") == (turbo, "static")
    assert found.active("libjpeg-turbo")[0].traits == {"simd": simd, "turbojpeg": turbojpeg}
    assert not found.active("libjpeg")
    assert (found.features["TURBOJPEG"], found.features["CUDA"]) == (turbojpeg, False)
    assert any(binary.exec_stack for binary in found.binaries) == exec_stack


def test_what_1_9_1_lacks_and_lost():
    found = inside("mxnet==1.9.1")
    assert missing(found) == {"libquadmath.so.0", "libgomp.so.1"}
    assert stated(found, "onednn") == ("2.4.4", "static")
    assert stated(found, "openblas") == ("0.3.13", "bundled")
    assert "jpeg_read_header" in found.active("libjpeg-turbo")[0].exported
    assert "numpy (<2.0.0,>1.16.0)" in found.wheel.requirements
    changes = [(c.field, c.a, c.b) for c in diff(inside("mxnet==1.7.0.post2"), found)]
    assert changes[0] == ("turbojpeg", True, False)
    assert ("CPU_AVX", True, False) in changes


def test_1_6_0_is_packed_and_defeats_auditwheel():
    found = inside("mxnet==1.6.0", quick=False)
    assert [(o.file, o.reason) for o in found.opaque] == [("mxnet/libmxnet.so", "packed with UPX")]
    assert found.wheel.tags == ("py2-none-any", "py3-none-any")
    assert found.auditwheel.problem
    assert stated(found, "mkl") == ("2019.5", "bundled")


def test_the_fat_binary_reader_agrees_with_cuobjdump(tmp_path):
    tool = shared_environment("cuobjdump", ["cuda-cuobjdump=12.9"]) / "bin/cuobjdump"
    unpack(published.wheel("nvidia-nvjpeg-cu12==12.4.0.76"), tmp_path)
    (path,) = tmp_path.rglob("libnvjpeg.so*")
    listing = subprocess.check_output([tool, "--list-elf", "--list-ptx", path], text=True)
    listed = {
        ("sass" if kind == "cubin" else "ptx", int(sm), suffix)
        for sm, suffix, kind in re.findall(r"sm_(\d+)([a-z]?)\.(cubin|ptx)", listing)
    }
    assert {kind for kind, *_ in listed} == {"sass", "ptx"}
    with elf.open_elf(path) as opened:
        assert set().union(*fatbin.targets(opened)) == listed


@pytest.mark.parametrize("options", [(), ARM])
def test_opencv_python_has_simd_on_both_architectures(options):
    found = inside("opencv-python-headless==4.10.0.84", options)
    assert stated(found, "opencv") == ("4.10.0", "static")
    assert stated(found, "libjpeg-turbo") == ("3.0.3", "static")
    assert found.active("libjpeg-turbo")[0].traits == {"simd": True, "turbojpeg": False}
    assert not missing(found)


def test_a_musl_wheel_has_its_libraries_once_each():
    found = inside("pillow==11.0.0", MUSL)
    bundled = [c.name for c in found.components if c.linkage != "external" and c.version]
    assert bundled[:4] == ["libjpeg-turbo", "libpng", "libtiff", "libwebp"]
    assert not missing(found)
    assert not any(binary.beyond_policy for binary in found.binaries)
