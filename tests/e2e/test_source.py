"""The source route with real conda-build. What it compiles is a fixture, not MXNet."""

import json
import zipfile
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

from wheelgap import builders, cache, matrix
from wheelgap.builders import condabuild, installed
from wheelgap.errors import WheelgapError
from wheelgap.introspect import fingerprint
from wheelgap.matrix import Cell, Implementation
from wheelgap.plugins.mxnet import opencv
from wheelgap.plugins.mxnet.source.release import archive
from wheelgap.system import process

pytestmark = pytest.mark.e2e

ROOT = Path(__file__).parents[2]
GREETING = "two words, $HOME and é"
FIXTURE = Cell(
    "source",
    "1.9.1",
    "4.10.0",
    Implementation("turbo", "3.1.2"),
    mxnet_source=str(ROOT / "tests/builders/fixture"),
    cmake=(f"FIXTURE_GREETING={GREETING}", "USE_MKLDNN=OFF"),
    variant="fixture",
)
COPYING = """\
package: {name: copy, version: "1"}
source:
  url: "{{ source_url }}"
  sha256: "{{ source_sha256 }}"
build:
  script: cp src/fixture.cc $PREFIX
"""


def test_every_source_cell_of_the_matrix_renders_and_solves(wheelgap):
    cells = matrix.select(matrix.load(ROOT / "matrix.yaml"), ["source-*"])
    code, out, err = wheelgap(
        "build", "source-*", "--solve", "--json", "--matrix", ROOT / "matrix.yaml"
    )
    assert code == 0, err
    solved = {each["cell"]: each for each in json.loads(out)["solved"] if each["recipe"] == "mxnet"}
    assert any(cell.cuda for cell in cells)
    for cell in cells:
        tools, host = (
            dict(spec.split()[:2] for spec in solved[cell.id][where]) for where in ("build", "host")
        )
        assert cell.libjpeg.version == host.get("libjpeg-turbo", host.get("jpeg"))
        assert "llvm-openmp" not in host
        assert host.get("cudatoolkit", "none").startswith(cell.cuda or "none")
        assert (int(tools["gxx_linux-64"].split(".")[0]) < 12) == bool(cell.cuda)


@pytest.fixture(scope="module")
def wheel():
    return builders.build(FIXTURE).path


def test_the_fixture_ends_as_a_repaired_wheel_that_holds_its_cell(wheel):
    inside = fingerprint(wheel, quick=True)
    assert inside.wheel.version == "1.9.1+source.cv4.10.0.turbo3.1.2.fixture"
    assert "py3-none-manylinux_2_17_x86_64" in inside.wheel.tags
    assert not inside.wheel.record_problems
    assert {(copy.name, copy.version, copy.linkage) for copy in inside.active()} >= {
        ("opencv", "4.10.0", "static"),
        ("libjpeg-turbo", "3.1.2", "bundled"),
        ("openblas", "0.3.30", "bundled"),
    }
    assert inside.features["TURBOJPEG"]
    assert not any(copy.exported for copy in inside.components)
    assert builders.build(FIXTURE).cached


def test_it_carries_licences_and_inputs_and_no_path_of_this_machine(wheel):
    with zipfile.ZipFile(wheel) as archive:
        held = {name.split(".dist-info/")[-1]: archive.read(name) for name in archive.namelist()}
    licensed = {name.split("/")[1] for name in held if name.startswith("licenses/")}
    assert licensed >= {"NOTICE.wheelgap", "mxnet", "opencv", "libjpeg-turbo", "libopenblas"}
    assert b"local source" in held["licenses/NOTICE.wheelgap"]
    assert "mxnet/include/fixture/version.h" in held
    record = json.loads(held["wheelgap.json"])
    assert record["inputs"][0]["sha256"] == cache.sha256(builders.shipment(FIXTURE)["mxnet_source"])
    for trace in (bytes(ROOT), bytes(cache.root()), b"/croot/"):
        assert not [name for name, data in held.items() if trace in data]
    # GCC may cut a path into pieces of 16 bytes, but conda-build's prefix repeats this word.
    assert b"_placehold" not in held["mxnet/libmxnet.so"]


def test_it_imports_and_decodes_with_turbojpeg_and_has_the_cells_options(wheel):
    script = """
import ctypes, sys, mxnet
mxnet.image.imdecode(bytes.fromhex(sys.argv[1]))
try:
    mxnet.image.imdecode(b"not an image")
except ValueError:
    mxnet.library.fixture_greeting.restype = ctypes.c_char_p
    print(mxnet.library.fixture_turbojpeg_calls(), mxnet.library.fixture_greeting().decode())
"""
    image = cv2.imencode(".jpg", np.zeros((8, 8, 3), np.uint8))[1].tobytes().hex()
    environment = installed.for_wheel(wheel)
    command = environment.command("-c", script, image)
    assert process.run(command, what="It", env=environment.variables()).stdout == f"2 {GREETING}\n"


def test_a_mistyped_opencv_option_ends_the_build_before_it_compiles():
    # The first two are read, by CMake and by OpenCV, though nothing declares them.
    options = "CMAKE_RULE_MESSAGES=OFF", "OPENCV_EXTRA_CXX_FLAGS=-O2", "WITH_TTB=OFF"
    with pytest.raises(WheelgapError, match="OpenCV's build files have no option WITH_TTB"):
        opencv.build(replace(FIXTURE, opencv_cmake=options))


def test_conda_build_works_from_a_cache_with_spaces_and_accents(tmp_path, monkeypatch):
    """This recipe needs no compiler. benchmarks/reproducible.py does so with the real ones."""
    (odd := tmp_path / "mon caché").mkdir()
    for store in "conda-packages", "conda-index":
        (odd / cache.location(store).name).symlink_to(cache.folder(store))
    monkeypatch.setenv("WHEELGAP_CACHE", str(odd))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    (recipe := tmp_path / "mes récipés/copy").mkdir(parents=True)
    (recipe.parent / "conda_build_config.yaml").write_text("unused: value")
    (recipe / "meta.yaml").write_text(COPYING)
    monkeypatch.setattr(condabuild, "recipes", lambda: recipe.parent)
    package = condabuild.CondaPackage("copy", "a copy", {})
    assert package.build(lambda: archive(FIXTURE)).is_relative_to(odd)
    assert (package.unpack(tmp_path / "package") / "fixture.cc").is_file()
