"""Wrapping a build of the user's. The library here is a few lines of C with MXNet's two names."""

import json
import shutil
import subprocess
import sys
import venv
import zipfile

import pytest

from tests.toolchain import compile_library
from tests.wheels import build_wheel
from wheelgap import builders, targets
from wheelgap.builders import own_builds
from wheelgap.errors import BadInput
from wheelgap.introspect import fingerprint
from wheelgap.matrix import Cell
from wheelgap.plugins.mxnet.local import survey
from wheelgap.wheelfile.archive import unpack

MAIN = """
int answer(void);
int MXGetVersion(int *out) { *out = 10901; return 0; }
int MXNDArrayFree(void) { return answer(); }
"""
OPENCV = """
const char *summary = "\\nGeneral configuration for OpenCV 4.10.0 ====\\n"
  "  CPU/HW features:\\n    Baseline:  SSE3\\n    Dispatched code generation:  AVX2\\n";
const char *message = "OpenCV(%s) ";
int own(void);
int answer(void) { return own(); }
"""
PACKAGE = """
import ctypes, os
here = os.path.dirname(__file__)
places = [os.path.join(here, folder, "libmxnet.so") for folder in (".", "../../lib")]
library = ctypes.CDLL(next(filter(os.path.exists, places)))
"""


def dependency(folder, name, source, *flags):
    return compile_library(folder / name, source, f"-Wl,-soname,{name}", *flags)


@pytest.fixture
def tree(tmp_path):
    """Its OpenCV lies outside it, and uses a copy of its own of a library that manylinux has."""
    outside, top = tmp_path / "opt", tmp_path / "mon mxnet"
    search = f"-Wl,-rpath,{outside}"
    zlib = dependency(outside, "libz.so.1", "int own(void) { return 42; }")
    opencv = dependency(outside, "libopencv_core.so.410", OPENCV, zlib, search)
    compile_library(top / "lib/libmxnet.so", MAIN, opencv, search)
    (top / "python/mxnet").mkdir(parents=True)
    (top / "python/mxnet/__init__.py").write_text(PACKAGE)
    (top / "python/mxnet/libinfo.py").write_text('__version__ = "1.9.1"')
    (top / "LICENSE").write_text("the tree's terms")
    return top


def answer(wheel, folder):
    unpack(wheel, folder)
    script = "import mxnet; print(mxnet.library.MXNDArrayFree())"
    return int(subprocess.check_output([sys.executable, "-c", script], cwd=folder))


def test_a_tree_runs_from_its_wheel_with_its_own_libraries(tree, tmp_path):
    wheel = targets.resolve_runnable(str(tree)).path
    assert (
        own_builds.runnable(tree / "lib/libmxnet.so") == own_builds.runnable(tree / "lib") == wheel
    )
    assert wheel.name.startswith("mxnet-1.9.1+local-py3-none-manylinux_")
    shutil.rmtree(tmp_path / "opt")
    assert answer(wheel, tmp_path / "site") == 42
    inside = fingerprint(wheel, quick=True)
    assert [(copy.version, copy.linkage) for copy in inside.active("opencv")] == [
        ("4.10.0", "bundled")
    ]
    assert not inside.wheel.record_problems
    assert not any(str(tmp_path) in path for b in inside.binaries for path in b.rpath + b.runpath)
    with zipfile.ZipFile(wheel) as archive:
        folder = "mxnet-1.9.1+local.dist-info/licenses"
        assert archive.read(f"{folder}/mxnet/LICENSE") == b"the tree's terms"
        assert b"libz.so.1: no licence was found" in archive.read(f"{folder}/NOTICE.wheelgap")


def test_a_change_to_a_library_or_the_package_gives_a_new_wheel(tree, tmp_path, monkeypatch):
    first = own_builds.runnable(tree)
    monkeypatch.setenv("WHEELGAP_CACHE", str(tmp_path / "another cache"))
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1700000000")
    assert own_builds.runnable(tree).read_bytes() == first.read_bytes()
    dependency(tmp_path / "opt", "libz.so.1", "int own(void) { return 7; }")
    assert answer(second := own_builds.runnable(tree), tmp_path / "site") == 7
    (tree / "python/mxnet/extra.py").touch()
    assert own_builds.runnable(tree) != second


def test_a_library_that_is_needed_under_two_names_is_bundled_once(tree, tmp_path):
    outside = tmp_path / "opt"
    second = dependency(outside, "libalias.so.3", "")
    flags = "-Wl,--no-as-needed", outside / "libopencv_core.so.410", second, f"-Wl,-rpath,{outside}"
    compile_library(tree / "lib/libmxnet.so", MAIN, *flags)
    second.unlink()
    second.symlink_to("libopencv_core.so.410")
    assert answer(own_builds.runnable(tree), tmp_path / "site") == 42
    assert len(list(tmp_path.glob("site/mxnet.libs/*"))) == 2


def test_a_wheel_from_mxnets_setup_py_is_repacked_and_another_is_not(tree, tmp_path):
    package = {f"mxnet/{file.name}": file for file in (tree / "python/mxnet").iterdir()}
    stray = {"mxnet-1.9.1.data/data/mxnet/libmxnet.so": tree / "lib/libmxnet.so"}
    made = build_wheel(tmp_path, package | stray, name="mxnet", version="1.9.1", tag="py3-none-any")
    wheel = own_builds.runnable(made)
    assert answer(wheel, tmp_path / "site") == 42
    assert own_builds.runnable(wheel) == wheel
    assert builders.build(Cell("local", "1.9.1", path=str(wheel), variant="mine")).path == wheel
    with pytest.raises(BadInput, match=r"is version 1\.9\.1, not 1\.8\.0"):
        builders.check_available([Cell("local", "1.8.0", path=str(wheel), variant="mine")])


def test_which_library_a_folder_means(tree, capfd):
    shutil.copytree(tree / "lib", tree / "build")
    assert survey.find(tree).library == tree / "lib/libmxnet.so"
    assert "build/libmxnet.so, name that file" in capfd.readouterr().err
    (tree / "lib").rename(tree / "debug")
    (tree / "build").rename(tree / "release")
    with pytest.raises(BadInput, match="several builds"):
        survey.find(tree)
    assert survey.find(tree / "debug").package == tree / "python/mxnet"


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda top: (top / "lib/libmxnet.so").unlink(), "holds no libmxnet.so"),
        (lambda top: (top / "lib/libmxnet.so").write_bytes(b"\x7fELF"), "build it again"),
        (lambda top: compile_library(top / "lib/libmxnet.so", "int x;"), "MXNet's library"),
        (lambda top: (top / "../opt/libopencv_core.so.410").unlink(), "LD_LIBRARY_PATH"),
        (
            lambda top: (top / "python/mxnet/libinfo.py").write_text('__version__ = "1.8.0"'),
            "is MXNet 1.9.1, but",
        ),
    ],
)
def test_a_build_that_cannot_run_is_refused(tree, wheelgap, spoil, said):
    spoil(tree)
    code, _, err = wheelgap("build", tree)
    assert code == 2 and said in err


@pytest.mark.parametrize(
    ("typed", "said"), [("./absent", "Check the path."), ("env:/usr/bin/python3", "never packed")]
)
def test_build_refuses_what_is_no_build(wheelgap, typed, said):
    code, _, err = wheelgap("build", typed)
    assert code == 2 and said in err


def opencvs(report):
    return [
        (copy["version"], copy["linkage"], copy["traits"].get("dispatch"))
        for copy in report["components"]
        if copy["name"] == "opencv"
    ]


def test_inspect_reads_the_shared_libraries_of_a_tree(tree, wheelgap):
    (whole,) = json.loads(wheelgap("inspect", tree, "--json")[1])["reports"]
    (quick,) = json.loads(wheelgap("inspect", tree, "--quick", "--json")[1])["reports"]
    assert opencvs(whole) == [("4.10.0", "external", "AVX2")]
    assert opencvs(quick) == [("4.10", "external", None)]


def test_an_installation_is_looked_into_as_it_stands(tree, tmp_path, wheelgap):
    venv.create(tmp_path / "env", symlinks=True)
    typed = f"env:{tmp_path}/env/bin/python"
    code, _, err = wheelgap("inspect", typed)
    assert code == 2 and "neither mxnet nor cv2" in err
    (site,) = tmp_path.glob("env/lib/*/site-packages")
    (site / "mxnet.pth").write_text(str(tree / "python"))
    (report,) = json.loads(wheelgap("inspect", typed, "--quick", "--json")[1])["reports"]
    assert opencvs(report) == [("4.10.0", "external", "AVX2")]
    changes = json.loads(wheelgap("diff", typed, own_builds.runnable(tree), "--json")[1])["changes"]
    opencv = [(c["field"], c["a"], c["b"]) for c in changes if c["component"] == "opencv"]
    assert opencv == [("linkage", "external", "bundled")]
    findings = json.loads(wheelgap("check", f"env:{tmp_path}/env", "--json")[1])["findings"]
    assert any("libopencv_core" in finding["message"] for finding in findings)
    (tmp_path / "opt/libopencv_core.so.410").unlink()
    code, _, err = wheelgap("inspect", typed)
    assert code == 2 and "libopencv_core.so.410: cannot open" in err


def test_a_listing_of_ldd_is_set_beside_a_build_without_guessing(tmp_path, wheelgap):
    (listing := tmp_path / "ldd.txt").write_text(
        "ldd lib/libmxnet.so libopencv_core.so.3.4 => /usr/local/lib/libopencv_core.so.3.4 (0x7f00)"
        " libjpeg.so.8 => /usr/lib/libjpeg.so.8 (0x7f10)"
    )
    static = compile_library(tmp_path / "libmxnet.so", MAIN + OPENCV)
    changes = json.loads(wheelgap("diff", listing, static, "--json")[1])["changes"]
    opencv = {c["field"]: (c["a"], c["b"]) for c in changes if c["component"] == "opencv"}
    assert (opencv["linkage"], opencv["dispatch"]) == (("external", "static"), (None, "AVX2"))
    code, _, err = wheelgap("bench", listing)
    assert code == 2 and "cannot be run" in err
