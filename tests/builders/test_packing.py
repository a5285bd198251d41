import os
import shutil
from importlib.metadata import PathDistribution

import pytest

from tests.nvidia import cuda_library
from tests.toolchain import compile_library
from tests.wheels import build_wheel
from wheelgap.builders import repair
from wheelgap.errors import ToolFailed
from wheelgap.introspect import fingerprint, unpack
from wheelgap.plugins.mxnet import numpy_bound


def tree_of(tmp_path, files, metadata=()):
    unpack(build_wheel(tmp_path / "in", files, metadata=metadata), tmp_path / "work/tree")
    return tmp_path / "work/tree"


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
    folder = numpy_bound.relabel(tree_of(tmp_path, {"demo.py": ""}, lines), "relink.cv4", below)
    relabelled = PathDistribution(folder)
    assert relabelled.version == "1.0+relink.cv4"
    assert relabelled.requires == [expected, "numpydoc<9"]
    assert relabelled.metadata.get("Requires-Python") == python
    assert relabelled.read_text("METADATA").endswith("\n\nVersion: in the text\n")


@pytest.fixture
def needy_tree(tmp_path):
    soname = "-Wl,-soname,libneeded.so.1"
    needed = compile_library(tmp_path / "lib/libneeded.so.1", "int f(void) { return 1; }", soname)
    user = compile_library(tmp_path / "user.so", "int f(void); int g(void) { return f(); }", needed)
    tree = tree_of(tmp_path, {"demo/libuser.so": user})
    numpy_bound.relabel(tree, "local", "2")
    return tree


def test_repair_grafts_from_the_given_folder(needy_tree, tmp_path):
    wheel = repair.pack_and_repair(needy_tree, tmp_path / "lib", tmp_path / "out", tmp_path / "log")
    assert repair.PLATFORM in wheel.name
    needs = [need for binary in fingerprint(wheel, quick=True).binaries for need in binary.needed]
    assert [need.resolution for need in needs if "libneeded" in need.name] == ["bundled"]


def test_repair_ignores_the_users_library_path(needy_tree, tmp_path, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path / "lib"))
    with pytest.raises(ToolFailed, match="libneeded"):
        repair.pack_and_repair(needy_tree, tmp_path / "none", tmp_path / "out", tmp_path / "log")


def test_repair_leaves_nvidias_libraries_out(tmp_path):
    names = ["libcuda.so.1", "libcudart.so.11.0", "libcudnn.so.8", "libnccl.so.2"]
    library = cuda_library(tmp_path / "libgpu.so", [*names, "libother.so.1"])
    numpy_bound.relabel(tree := tree_of(tmp_path, {"demo/libgpu.so": library}), "local", "2")
    wheel = repair.pack_and_repair(tree, tmp_path / "needs", tmp_path / "out", tmp_path / "log")
    inside = fingerprint(wheel, quick=True)
    assert len(inside.binaries) == 2
    needs = [need for binary in inside.binaries for need in binary.needed]
    assert [need.name for need in needs if need.resolution == "external"] == names


def test_time_place_and_umask_leave_no_trace(needy_tree, tmp_path, monkeypatch):
    first = repair.pack_and_repair(needy_tree, tmp_path / "lib", tmp_path / "a", tmp_path / "log")
    tree = shutil.copytree(needy_tree, tmp_path / "elsewhere/tree")
    for path in [*tree.rglob("*"), *(tmp_path / "lib").iterdir()]:
        path.chmod(path.stat().st_mode & 0o700)
        os.utime(path, (10**9, 10**9))
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1700000000")
    monkeypatch.setenv("AUDITWHEEL_PATCHER", "none")
    usual = os.umask(0o077)
    try:
        second = repair.pack_and_repair(tree, tmp_path / "lib", tmp_path / "b", tmp_path / "log")
    finally:
        os.umask(usual)
    assert first.read_bytes() == second.read_bytes()
