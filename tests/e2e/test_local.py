"""A build of the user's, with MXNet's real code in a source tree's layout and a shared OpenCV.

The library is the relinked 1.9.1's. Its adapter is compiled here against conda-forge's OpenCV.
"""

import json
import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

from tests.toolchain import compile_library
from wheelgap import builders
from wheelgap.builders import condabuild, installed, own_builds
from wheelgap.environments import conda
from wheelgap.index import published
from wheelgap.introspect import fingerprint
from wheelgap.matrix import Cell, Implementation
from wheelgap.system import process
from wheelgap.wheelfile.archive import unpack

pytestmark = pytest.mark.e2e

SPECS = ["libopencv ==4.10.0 headless*"]
# Of the package's dependencies, those that core, imgproc and imgcodecs do not load.
UNUSED = re.compile(r"ffmpeg|libopenvino.*|hdf5|harfbuzz|freetype|libprotobuf|libabseil|py.*|numpy")


def without_video_and_networks():
    solved = {record.name.normalized: record for record in conda.solve(SPECS)}
    names = ["libopencv"]
    for name in names:
        needs = dict.fromkeys(need.split()[0] for need in solved[name].depends)
        names += [n for n in needs if n in solved and n not in names and not UNUSED.fullmatch(n)]
    return [solved[name] for name in names]


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    prefix = conda.environment("test-shared-opencv", SPECS, without_video_and_networks)
    top, wheel = tmp_path_factory.mktemp("my-mxnet"), tmp_path_factory.mktemp("wheel")
    unpack(
        builders.build(Cell("relink", "1.9.1", "4.10.0", Implementation("turbo", "3.1.2"))).path,
        wheel,
    )
    (top / "lib").mkdir()
    for library in wheel.glob("mxnet*/*.so*"):
        library.rename(top / "lib" / library.name)
    (top / "python").mkdir()
    shutil.move(wheel / "mxnet", top / "python")
    recipe = condabuild.recipes() / "adapter"
    compile_library(
        top / "lib/libwheelgap_adapter.so",
        "",
        *(recipe / "opencv.cpp", f"-I{prefix}/include/opencv4", f"-L{prefix}/lib", "-lstdc++"),
        *("-lopencv_imgcodecs", "-lopencv_imgproc", "-lopencv_core"),
    )
    patch = ["patchelf", "--force-rpath", "--set-rpath", f"$ORIGIN:{prefix}/lib"]
    subprocess.run([*patch, top / "lib/libmxnet.so"], env=process.tool_environment(), check=True)
    yield top
    shutil.rmtree(top)


def opencv_changes(out):
    changes = json.loads(out)["changes"]
    return {c["field"]: (c["a"], c["b"]) for c in changes if c["component"] == "opencv"}


def test_diff_reads_the_shared_opencv(tree, wheelgap):
    changes = opencv_changes(wheelgap("diff", "mxnet==1.9.1", tree, "--json")[1])
    assert changes["linkage"] == ("static", "external")
    assert changes["version"] == ("3.4.2", "4.10.0")
    assert "AVX2" in changes["dispatch"][1]


def test_the_gate_does_not_miss_codecs_that_the_shared_opencv_loads(tree, wheelgap):
    findings = json.loads(wheelgap("check", tree, "--baseline=mxnet==1.9.1", "--json")[1])
    rules = {finding["rule"] for finding in findings["findings"]}
    assert "missing-library" in rules and "lost-feature" not in rules


@pytest.fixture
def installation(tree, monkeypatch):
    """The Python has NumPy and the published MXNet, which the user's PYTHONPATH overrides."""
    monkeypatch.setenv("PYTHONPATH", str(tree / "python"))
    return f"env:{installed.for_wheel(published.wheel('mxnet==1.9.1')).python}"


def test_an_installation_that_points_at_the_tree_is_taken_as_it_stands(installation, wheelgap):
    code, out, err = wheelgap("diff", "mxnet==1.9.1", installation, "--json")
    assert code == 0, err
    assert opencv_changes(out)["version"] == ("3.4.2", "4.10.0")


def test_both_are_timed_with_their_own_libraries_and_leave_a_result(
    tree, installation, wheelgap, tmp_path
):
    options = "--workload=decode", "--threads=1", "--budget=1", "--out", tmp_path
    code, _, err = wheelgap("bench", tree, installation, *options)
    assert code == 0, err
    (result,) = json.loads((tmp_path / "bench.json").read_bytes())["comparisons"]
    packed, in_place = (result[f"{side}_observed"]["libraries"] for side in "ab")
    bundled = {Path(path).name.partition("-")[0] for path in packed if "/mxnet.libs/" in path}
    assert {"libopencv_imgcodecs", "libstdc++", "libjpeg"} <= bundled
    assert str(tree / "lib/libmxnet.so") in in_place
    assert installation in wheelgap("report", tmp_path / "bench.json")[1]


def test_it_packs_into_a_wheel_that_needs_nothing_of_this_machine(tree, wheelgap):
    code, out, err = wheelgap("build", tree, "--json")
    assert code == 0, out + err
    wheel = Path(json.loads(out)["wheels"][0]["path"])
    inside = fingerprint(wheel, quick=True)
    assert inside.platform.policy == inside.platform.oldest_possible
    assert "numpy<1.24,>1.16.0" in inside.wheel.requirements
    needs = {need.resolution for binary in inside.binaries for need in binary.needed}
    assert needs == {"bundled", "system"}
    with zipfile.ZipFile(wheel) as archive:
        assert any("/licenses/libopencv/" in name for name in archive.namelist())


def test_a_bare_library_gets_the_python_package_of_its_release(tmp_path):
    with zipfile.ZipFile(published.wheel("mxnet==1.7.0.post2")) as archive:
        archive.extractall(tmp_path, [name for name in archive.namelist() if ".so" in name])
    environment = installed.for_wheel(own_builds.runnable(tmp_path / "mxnet/libmxnet.so"))
    script = "import mxnet as mx; print(mx.__version__, mx.nd.ones(3).sum().asscalar())"
    done = process.run(environment.command("-c", script), what="It", env=environment.variables())
    assert done.stdout == "1.7.0 3.0\n"
