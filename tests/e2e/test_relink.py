"""The default relinked cell, built for real, and the same OpenCV under older MXNet releases."""

import ctypes
import json
import os
import struct
import subprocess
import sys
import zipfile
import zlib

import cv2
import numpy as np
import pytest

from tests.toolchain import compile_library
from wheelgap import builders, cache
from wheelgap.builders import condabuild, pins, rebuilding
from wheelgap.environments import conda, creating
from wheelgap.errors import BuildFailed
from wheelgap.index import published
from wheelgap.introspect import fingerprint
from wheelgap.introspect.binaries.code import Code
from wheelgap.introspect.binaries.elf import open_elf
from wheelgap.matrix import Cell, Implementation
from wheelgap.plugins.mxnet import entrypoints, frontend, opencv
from wheelgap.plugins.mxnet.relink import plan
from wheelgap.system import process
from wheelgap.wheelfile.archive import unpack

pytestmark = pytest.mark.e2e


def relinked(mxnet):
    return Cell("relink", mxnet, "4.10.0", Implementation("turbo", "3.1.2"))


@pytest.fixture(scope="module")
def wheel():
    return builders.build(relinked("1.9.1")).path


def test_it_holds_its_cell_and_is_cached(wheel):
    inside = fingerprint(wheel, quick=True)
    images = [copy for copy in inside.components if copy.name in ("opencv", "libjpeg-turbo")]
    assert {(copy.name, copy.version, copy.active) for copy in images} == {
        ("opencv", "3.4.2", False),
        ("opencv", "4.10.0", True),
        ("libjpeg-turbo", "2.0.2", False),
        ("libjpeg-turbo", "3.1.2", True),
    }
    assert inside.wheel.version == "1.9.1+relink.cv4.10.0.turbo3.1.2"
    assert "numpy<1.24,>1.16.0" in inside.wheel.requirements
    assert "py3-none-manylinux_2_17_x86_64" in inside.wheel.tags
    assert builders.cell_of(wheel) == relinked("1.9.1")
    assert builders.build(relinked("1.9.1")).cached


def test_it_carries_licences_a_notice_and_its_inputs(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = {name.partition(".dist-info/")[2]: name for name in archive.namelist()}
        record = json.loads(archive.read(names["wheelgap.json"]))
    licensed = {name.split("/")[1] for name in names if name.startswith("licenses/")}
    assert licensed >= {"NOTICE.wheelgap", "opencv", "libjpeg-turbo", "libgomp", "libopenblas"}
    original = published.wheel("mxnet==1.9.1")
    assert record["inputs"][0]["sha256"] == fingerprint(original, quick=True).sha256


def test_nothing_in_it_says_where_or_when_it_was_built(wheel):
    traces = (os.fsencode(cache.root()), b"/croot/", b"_placehold")
    with zipfile.ZipFile(wheel) as archive:
        for member in archive.infolist():
            content = archive.read(member)
            assert not any(trace in content for trace in traces), member.filename
            assert member.date_time[0] == 1980
        assert b"Timestamp:" not in archive.read(f"mxnet/{plan.OPENCV_ADAPTER}")


def test_conda_build_keeps_to_recorded_pins_where_there_is_a_newer_package(wheel):
    recorded = rebuilding.read(wheel).pins
    assert any(pin.startswith("gxx_impl_linux-64 12.") for pin in recorded["opencv.build"])
    (older,) = (one for one in conda.solve(["ninja<1.12"]) if one.name.normalized == "ninja")
    pin = f"ninja {older.version} {older.build}"
    others = [each for each in recorded["opencv.build"] if not each.startswith("ninja ")]
    with pins.using(recorded | {"opencv.build": [*others, pin]}):
        (solved,) = condabuild.solve([opencv.package(relinked("1.9.1"))])
    # The older ninja may bring dependencies of its own.
    assert set(solved["build"]) >= {*others, pin}


def test_the_bundled_libraries_keep_to_their_recorded_pins(wheel):
    with pins.using(recorded := rebuilding.read(wheel).pins):
        runtime = opencv.runtime(relinked("1.9.1"))
    assert {each.pin for each in conda.installed(runtime)} == set(recorded["grafted"])


@pytest.mark.skipif(sys.version_info >= (3, 12), reason="this MXNet needs Python 3.11 or older")
def test_plain_pip_installs_it_and_it_runs_with_no_conda(wheel, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", tmp_path], check=True)
    subprocess.run([tmp_path / "bin/pip", "install", "-q", "--no-compile", wheel], check=True)
    script = "import mxnet; print(open('/proc/self/maps').read())"
    maps = subprocess.check_output([tmp_path / "bin/python", "-c", script], env={}, text=True)
    bundled = ("libgomp", "libquadmath", "libjpeg", "libwheelgap_adapter")
    for name in bundled:
        paths = {line.split()[-1] for line in maps.splitlines() if name in line}
        assert paths and all(path.startswith(os.fspath(tmp_path)) for path in paths), name


def test_opencvs_errors_arrive_as_mxnets(wheel):
    script = """
import mxnet as mx
for call in (
    lambda: mx.image.copyMakeBorder(mx.nd.ones((8, 8, 3)), 1, 1, 1, 1, type=99),
    lambda: mx.image.imdecode(b"\\xff\\xd8\\xff\\xe0" + b"\\0\\x10JFIF" + bytes(40)),
):
    try:
        call().asnumpy()
    except mx.MXNetError as error:
        print("caught", repr(str(error)))
"""
    environment = creating.for_wheel(wheel)
    out = process.run(environment.command("-c", script), what="It", env=environment.variables())
    first, _second = out.stdout.splitlines()
    assert "OpenCV(4.10.0)" in first


def test_odd_files_decode_as_in_the_published_wheel(wheel, tmp_path):
    image = np.dstack(3 * [np.mgrid[:240, :256][1]]).astype(np.uint8)
    (tmp_path / "unended").write_bytes(cv2.imencode(".jpg", image)[1].tobytes()[:-2])
    png = cv2.imencode(".png", image)[1].tobytes()
    exif = b"eXIf" + struct.pack(">2sHIHHHIHHI", b"MM", 42, 8, 1, 0x112, 3, 1, 3, 0, 0)
    chunk = struct.pack(">I", len(exif) - 4) + exif + struct.pack(">I", zlib.crc32(exif))
    (tmp_path / "turned").write_bytes(png[:33] + chunk + png[33:])
    script = """
import mxnet as mx
for name in ("unended", "turned"):
    mx.image.imdecode(open(name, "rb").read()).asnumpy().tofile(name + ".raw")
"""
    environment = creating.for_wheel(wheel)
    variables = environment.variables() | {"MALLOC_PERTURB_": "90"}
    process.run(environment.command("-c", script), what="It", env=variables, cwd=tmp_path)
    for name in ("unended", "turned"):
        decoded = np.fromfile(tmp_path / f"{name}.raw", np.uint8).reshape(image.shape)
        assert np.allclose(decoded, image, atol=2), name


def test_an_old_release_loses_its_defects_and_keeps_turbojpeg():
    inside = fingerprint(builders.build(relinked("1.4.1")).path, quick=True)
    assert not any(binary.exec_stack for binary in inside.binaries)
    assert {copy.version for copy in inside.active("libjpeg-turbo")} == {"3.1.2"}
    assert any(copy.traits["turbojpeg"] for copy in inside.active("libjpeg-turbo"))
    assert not any("<1.15" in requirement for requirement in inside.wheel.requirements)


def test_the_locator_agrees_with_a_published_symbol_table(tmp_path):
    unpack(published.wheel("mxnet==1.7.0.post2"), tmp_path)
    with open_elf(tmp_path / frontend.LIBRARY) as elf:
        found = entrypoints.opencv(Code(elf)) | entrypoints.turbojpeg(Code(elf))
        symbols = elf.static_symbols
        assert len(found) == 14
        for entry, address in found.items():
            names = symbols.names(symbols.functions & (symbols.table["value"] == address))
            assert any(entry.removesuffix("_into") in name for name in names), entry


def test_a_packed_wheel_is_refused_before_any_compile():
    with pytest.raises(BuildFailed, match=r"cannot be relinked safely: .*UPX"):
        builders.build(Cell("relink", "1.6.0", "3.4.18", Implementation("ijg", "9e")))


@pytest.fixture(scope="module")
def decode_on_ijg(tmp_path_factory):
    prefix = conda.environment("test-ijg", ["jpeg=9e"])
    recipe = condabuild.recipes() / "adapter"
    library = compile_library(
        tmp_path_factory.mktemp("ijg") / "adapter.so",
        (recipe / "turbojpeg_on_ijg.c").read_text(),
        *(f"-I{recipe}", f"-I{prefix}/include", prefix / "lib/libjpeg.so"),
        f"-Wl,-rpath,{prefix}/lib",
    )
    adapter = ctypes.CDLL(str(library), os.RTLD_DEEPBIND)
    adapter.wheelgap_tjInitDecompress.restype = ctypes.c_void_p

    def decode(data, pixel_format, channels):
        handle = ctypes.c_void_p(adapter.wheelgap_tjInitDecompress())
        image = handle, data, ctypes.c_ulong(len(data))
        width, height, *rest = (ctypes.c_int() for _ in range(4))
        failed = adapter.wheelgap_tjDecompressHeader3(
            *image, *map(ctypes.byref, (width, height, *rest))
        )
        pixels = np.zeros((height.value, width.value, channels), np.uint8)
        failed = failed or adapter.wheelgap_tjDecompress2(
            *image, ctypes.c_void_p(pixels.ctypes.data), width, 0, height, pixel_format, 0
        )
        assert adapter.wheelgap_tjDestroy(handle) == 0
        return None if failed else pixels

    return decode


def test_turbojpeg_calls_work_on_the_ijgs_library(decode_on_ijg):
    data = cv2.imencode(".jpg", np.full((30, 50, 3), (200, 100, 20), np.uint8))[1].tobytes()
    assert decode_on_ijg(data, 1, 3).shape == (30, 50, 3)
    assert np.allclose(decode_on_ijg(data, 1, 3), (200, 100, 20), atol=2)
    assert np.allclose(decode_on_ijg(data, 0, 3), (20, 100, 200), atol=2)
    assert np.allclose(decode_on_ijg(data, 6, 1), 87, atol=2)
    assert decode_on_ijg(data[:-30], 1, 3) is None
    assert decode_on_ijg(b"not a JPEG", 1, 3) is None
