"""A draft's way from a wheel to a repaired one whose bytes repeat."""

import os
import zipfile
from importlib.metadata import PathDistribution

import pytest

from tests.nvidia import cuda_library
from tests.toolchain import compile_library
from tests.wheels import build_wheel
from wheelgap.builders import base
from wheelgap.builders.draft import WheelDraft
from wheelgap.errors import BuildFailed
from wheelgap.introspect import fingerprint
from wheelgap.matrix import Cell
from wheelgap.plugins.mxnet import numpy_bound


def draft_of(folder, files, metadata=()):
    cell = Cell("source", project="demo", variant="mine")
    draft = WheelDraft(cell, folder / "work", folder / "out", folder / "log")
    draft.start_from(build_wheel(folder / "in", files, metadata=metadata))
    return draft


def repaired(draft, prefix):
    draft.bundle_from(prefix)
    return draft.pack()


@pytest.mark.parametrize(
    ("declared", "below", "expected", "python"),
    [
        ("numpy (<2.0.0,>1.16.0)", "1.24", "numpy<1.24,>1.16.0", "<3.12"),
        ("numpy (<1.15.0,>=1.8.2)", "2", "numpy<2,>=1.8.2", None),
        ("numpy", "1.26", "numpy<1.26", "<3.12"),
    ],
)
def test_the_numpy_bound_is_replaced(tmp_path, declared, below, expected, python):
    lines = [f"Requires-Dist: {declared}", "Requires-Dist: numpydoc<9", "", "Version: in the text"]
    draft = draft_of(tmp_path, {"demo.py": ""}, lines)
    draft.edit_metadata(lambda fields: numpy_bound.declare(fields, below))
    relabelled = PathDistribution(draft.dist_info)
    assert relabelled.version == "1.0+source.mine"
    assert relabelled.requires == [expected, "numpydoc<9"]
    assert relabelled.metadata.get("Requires-Python") == python
    assert relabelled.read_text("METADATA").endswith("\n\nVersion: in the text\n")


@pytest.fixture
def needy(tmp_path):
    soname = "-Wl,-soname,libneeded.so.1"
    needed = compile_library(tmp_path / "lib/libneeded.so.1", "int f(void) { return 1; }", soname)
    user = compile_library(tmp_path / "user.so", "int f(void); int g(void) { return f(); }", needed)
    return {"demo/libuser.so": user, "demo/a, b.txt": "text " * 10**5}


def test_repair_bundles_from_the_given_environment(needy, tmp_path):
    wheel = repaired(draft_of(tmp_path, needy), tmp_path)
    assert "manylinux_2_17_x86_64" in wheel.name
    inside = fingerprint(wheel, quick=True)
    needs = [need for binary in inside.binaries for need in binary.needed]
    assert [need.resolution for need in needs if "libneeded" in need.name] == ["bundled"]
    assert not inside.wheel.record_problems
    with zipfile.ZipFile(wheel) as archive:
        assert archive.testzip() is None
        assert archive.namelist()[-1].endswith(".dist-info/RECORD")


def test_a_wheel_that_must_run_on_the_oldest_platform_is_refused_for_a_newer_symbol(tmp_path):
    def bundled(name, code):
        library = compile_library(tmp_path / f"{name}.so", f"#include <unistd.h>\n{code}")
        draft = draft_of(tmp_path / name, {"demo/lib.so": library})
        draft.bundle_from(tmp_path)
        return draft

    bundled("old", "int f(void) { return getpid(); }").expect_oldest_platform()
    with pytest.raises(BuildFailed, match="would not run on manylinux_2_17"):
        bundled("new", "int f(char *p) { return getentropy(p, 1); }").expect_oldest_platform()


def test_licences_of_one_name_are_all_kept(needy, tmp_path, monkeypatch):
    texts = [tmp_path / name for name in ("LICENSE", "vendored/LICENSE", "vendored/NOTICE")]
    for each in texts:
        each.parent.mkdir(exist_ok=True)
        each.write_text(str(each))
    monkeypatch.setattr("wheelgap.builders.machine_libraries.licences", lambda _: ("pkg", texts))
    draft = draft_of(tmp_path, needy)
    draft.bundle_loaded({"libneeded.so.1": tmp_path / "lib/libneeded.so.1"})
    kept = [draft.dist_info / "licenses/pkg" / n for n in ("LICENSE", "vendored/LICENSE", "NOTICE")]
    assert [each.read_text() for each in kept] == list(map(str, texts))


def test_repair_ignores_the_users_library_path(needy, tmp_path, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path / "lib"))
    with pytest.raises(BuildFailed, match="libneeded"):
        repaired(draft_of(tmp_path, needy), tmp_path / "none")


def test_repair_leaves_nvidias_libraries_out(tmp_path):
    names = ["libcuda.so.1", "libcudart.so.11.0", "libcudnn.so.8", "libnccl.so.2"]
    library = cuda_library(tmp_path / "libgpu.so", [*names, "libother.so.1"])
    (tmp_path / "needs").rename(tmp_path / "lib")
    wheel = repaired(draft_of(tmp_path, {"demo/libgpu.so": library}), tmp_path)
    inside = fingerprint(wheel, quick=True)
    assert len(inside.binaries) == 2
    needs = [need for binary in inside.binaries for need in binary.needed]
    assert [need.name for need in needs if need.resolution == "external"] == names


def test_time_place_and_umask_leave_no_trace(needy, tmp_path, monkeypatch):
    first = repaired(draft_of(tmp_path / "a", needy), tmp_path)
    draft = draft_of(tmp_path / "elsewhere", needy)
    for path in [*draft.tree.rglob("*"), *(tmp_path / "lib").iterdir()]:
        path.chmod(path.stat().st_mode & 0o700)
        os.utime(path, (10**9, 10**9))
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1700000000")
    usual = os.umask(0o077)
    try:
        second = repaired(draft, tmp_path)
    finally:
        os.umask(usual)
    assert first.read_bytes() == second.read_bytes()


def test_a_wheel_is_keyed_by_the_code_that_chooses_its_licences():
    assert any(file.match("environments/conda.py") for file in base.code_of([]))


def test_a_wheel_is_keyed_by_a_plugin_that_lies_in_a_namespace(tmp_path, monkeypatch):
    (folder := tmp_path / "shared_namespace/theirs").mkdir(parents=True)
    files = {folder / name for name in ("__init__.py", "route.py", "helper.py")}
    for file in files:
        file.touch()
    monkeypatch.syspath_prepend(tmp_path)
    assert base.code_of(["shared_namespace.theirs.route"]) - base.code_of([]) == files


def test_a_wheel_is_keyed_by_all_of_its_own_plugin_and_by_no_other():
    def plugins(module):
        files = base.code_of([module])
        assert any(file.name == "packing.py" for file in files)
        return [
            file.as_posix().partition("/plugins/")[2] for file in files if "plugins" in file.parts
        ]

    assert not plugins("wheelgap.builders.source.builder")
    found = plugins("wheelgap.plugins.mxnet.relink.route")
    assert {"mxnet/entrypoints.py", "mxnet/workloads/relink_probe.py"} <= set(found)
    assert all(name.startswith("mxnet/") for name in found)
