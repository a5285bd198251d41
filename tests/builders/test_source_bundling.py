"""Repairing a source build's wheel from a conda environment."""

import ctypes
import os

import pytest

from tests.toolchain import compile_library
from wheelgap.builders import bundling
from wheelgap.builders.draft import WheelDraft
from wheelgap.builders.source.builder import remove_build_paths
from wheelgap.errors import BuildFailed
from wheelgap.matrix import Cell


def library(prefix, soname, source, *flags):
    return compile_library(prefix / "lib" / soname, source, f"-Wl,-soname,{soname}", *flags)


def repaired(tmp_path, prefix, *links, source="int f(void); int g(void) { return f(); }", more=()):
    tree = tmp_path / "wheel"
    (tree / "demo-1.0.dist-info").mkdir(parents=True)
    compile_library(tree / "demo/module.so", source, *links, f"-Wl,-rpath,{prefix}/lib")
    draft = WheelDraft(Cell("source", project="demo"), tmp_path, tmp_path / "out", tmp_path / "log")
    draft.bundle_from(prefix, more, "3.11")
    return tree


def bundled(tree):
    return sorted(path.name.partition("-")[0] for path in tree.glob("demo.libs/*"))


def test_the_environments_libz_is_bundled_though_manylinux_promises_one(tmp_path):
    prefix = tmp_path / "prefix"
    inner = library(prefix, "libinner.so.2", "int inner(void) { return 41; }")
    zlib = library(prefix, "libz.so.1", "int inner(void); int f() { return inner() + 1; }", inner)
    tree = repaired(tmp_path, prefix, zlib)
    prefix.rename(tmp_path / "gone")
    assert bundled(tree) == ["libinner", "libz"]
    assert ctypes.CDLL(str(tree / "demo/module.so")).g() == 42
    assert os.fsencode(prefix) not in (tree / "demo/module.so").read_bytes()
    assert bundling.platforms(tree) == ["manylinux2014_x86_64", "manylinux_2_17_x86_64"]


def test_a_library_of_this_machine_is_refused(tmp_path, monkeypatch):
    elsewhere = library(tmp_path / "machine", "libtiff.so.6", "int f(void) { return 1; }")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(elsewhere.parent))
    with pytest.raises(BuildFailed, match=r"module.so needs libtiff.so.6.*under `host`"):
        repaired(tmp_path, tmp_path / "prefix", elsewhere)


def versioned(tmp_path, soname, version):
    (script := tmp_path / "versions.map").write_text(f"{version} {{ global: f; }};")
    source = "int f(void) { return 1; }"
    return library(tmp_path / "prefix", soname, source, f"-Wl,--version-script={script}")


@pytest.mark.parametrize(("version", "copies"), [("3.4.19", []), ("3.4.30", ["libstdc++"])])
def test_libstdcxx_is_bundled_only_where_the_systems_may_be_too_old(tmp_path, version, copies):
    runtime = versioned(tmp_path, "libstdc++.so.6", f"GLIBCXX_{version}")
    tree = repaired(tmp_path, tmp_path / "prefix", runtime)
    assert bundled(tree) == copies
    assert "manylinux_2_17_x86_64" in bundling.platforms(tree)


def test_a_bundled_libstdcxx_shares_no_state_with_the_systems(tmp_path):
    source = """__asm__(".data; .globl facets; .type facets, @gnu_unique_object; .size facets, 4;"
        "facets: .long 0; .text"); extern int facets; int f(void) { return ++facets; }"""
    (script := tmp_path / "versions.map").write_text("GLIBCXX_3.4.30 { global: f; facets; };")
    prefix, versions = tmp_path / "prefix", f"-Wl,--version-script={script}"
    tree = repaired(tmp_path, prefix, library(prefix, "libstdc++.so.6", source, versions))
    systems = library(tmp_path / "system", "libsystems.so.6", source, versions)
    assert ctypes.CDLL(str(systems)).f() == 1
    assert ctypes.CDLL(str(tree / "demo/module.so")).g() == 1


def test_the_tag_follows_the_newest_glibc_that_a_bundled_library_needs(tmp_path):
    libm = versioned(tmp_path, "libm.so.6", "GLIBC_2.28")
    user = library(tmp_path / "prefix", "libnew.so.1", "int f(); int h() { return f(); }", libm)
    libm.unlink()
    tree = repaired(tmp_path, tmp_path / "prefix", user, source="int h(); int g() { return h(); }")
    assert bundling.platforms(tree) == ["manylinux_2_28_x86_64"]


def test_files_that_a_library_opens_by_name_keep_their_names(tmp_path):
    prefix = tmp_path / "prefix"
    library(prefix, "libkernels.so.2", "int kernel;")
    source = '#include <dlfcn.h>\nint f(void) { return !!dlopen("libkernels.so.2", RTLD_NOW); }'
    front = library(prefix, "libfront.so.2", source, "-ldl")
    tree = repaired(tmp_path, prefix, front, more=["libkernels.so.*"])
    prefix.rename(tmp_path / "gone")
    assert ctypes.CDLL(str(tree / "demo/module.so")).g() == 1


def test_a_library_is_the_same_from_any_prefix(tmp_path):
    def installed(prefix):
        return b"\1" + os.fsencode(f"{prefix}/etc:{prefix}/share").ljust(600, b"\0") + b"\2"

    short, long = tmp_path / "a", tmp_path / "a-longer-one"
    one, other = (bundling.without_prefix(installed(each), each) for each in (short, long))
    assert one == other == installed("/wheelgap/host")


def test_the_builds_folders_leave_text_files_and_byte_code_goes(tmp_path):
    (tmp_path / "__pycache__").mkdir()
    (tmp_path / "config.py").write_text("blas = '/c/build/host/lib'; cc = '/c/build/bin/cc'")
    (tmp_path / "data").write_bytes(binary := b"\0/c/build/host")
    remove_build_paths(tmp_path, {"/c/build": "/w", "/c/build/host": "/h"})
    assert (tmp_path / "config.py").read_text() == "blas = '/h/lib'; cc = '/w/bin/cc'"
    assert (tmp_path / "data").read_bytes() == binary
    assert not (tmp_path / "__pycache__").exists()
