"""Symbols that both libmxnet.so and an added library export. The libraries are fixtures."""

import os
import platform
import subprocess
import sys

import pytest

from tests.toolchain import compile_library
from wheelgap.introspect.binaries.code import Code
from wheelgap.introspect.binaries.elf import open_elf
from wheelgap.plugins.mxnet import entrypoints
from wheelgap.plugins.mxnet.relink import plan, rewrite, verify

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="relinking is for x86-64")
ADDED = (plan.OPENCV_ADAPTER, "libcodec.so", "libbelow.so")
# No name has a prefix that wheelgap knows, and one is data.
OLD = "int copy_rows(void) { return 1; } int table = 1; int only_old(void) { return 1; }"


@pytest.fixture
def relinked(embedding, tmp_path):
    """Relinks a library, given what to hide. The adapter needs a codec, which needs another."""
    library = embedding("-Wl,-rpath,$ORIGIN", more=OLD)
    folder = library.parent
    beside = f"-L{folder}", "-Wl,-rpath,$ORIGIN", "-Wl,--no-as-needed"
    compile_library(folder / "libbelow.so", "int table = 20; int look(void) { return table; }")
    codec = "int look(void); int copy_rows(void) { return 300; }"
    codec += "int decode(void) { return copy_rows() + look(); }"
    compile_library(folder / "libcodec.so", codec, "-O0", *beside, "-lbelow")
    with open_elf(library) as elf:
        entries = entrypoints.opencv(Code(elf))
    forwards = "".join(f"int wheelgap_{name}(void) {{ return decode(); }}" for name in entries)
    compile_library(folder / ADDED[0], "int decode(void);" + forwards, *beside, "-lcodec")

    def load(hide):
        hidden = tuple(hide(library, [folder / ADDED[0]], folder))
        rewrite.rewrite(tmp_path, plan.Plan({plan.OPENCV_ADAPTER: entries}, hidden, ()))
        script = f"import ctypes; print(ctypes.CDLL({str(library)!r}).call_flip())"
        env = os.environ | {"LD_DEBUG": "bindings", "LD_BIND_NOW": "1"}
        done = subprocess.run(
            [sys.executable, "-Sc", script], env=env, capture_output=True, text=True, check=True
        )
        return hidden, int(done.stdout), done.stderr.splitlines()

    return load


def test_the_loader_shows_each_captured_symbol_whatever_its_name(relinked):
    _, result, trace = relinked(lambda *_: ())
    assert result == 100 + 1 + 1
    assert list(verify.binding_faults(trace, "libmxnet.so", ADDED, ())) == [
        "libbelow.so's table lands in libmxnet.so",
        "libcodec.so's copy_rows lands in libmxnet.so",
    ]
    meant = [("libbelow.so", "table"), ("libbelow.so", "copy_rows")]
    assert list(verify.binding_faults(trace, "libmxnet.so", ADDED, meant)) == [
        "libcodec.so's copy_rows lands in libmxnet.so"
    ]


def test_hiding_the_clashes_leaves_each_library_its_own_symbols(relinked):
    hidden, result, trace = relinked(plan.clashes)
    assert {"copy_rows", "table"} <= set(hidden)
    assert "only_old" not in hidden
    assert result == 100 + 300 + 20
    assert not list(verify.binding_faults(trace, "libmxnet.so", ADDED, ()))


def test_a_function_expected_of_the_system_clashes_and_a_weak_import_does_not(tmp_path):
    library = compile_library(tmp_path / "libmxnet.so", OLD)
    source = "int copy_rows(void), only_old(void) __attribute__((weak)); extern int table;"
    source += "int use(void) { return copy_rows() + only_old() + table; }"
    added = compile_library(tmp_path / "libadded.so", source)
    found = plan.clashes(library, [added], tmp_path)
    assert found & {"copy_rows", "only_old", "table"} == {"copy_rows"}


def test_a_silent_loader_proves_nothing():
    assert list(verify.binding_faults([], "libmxnet.so", ADDED, ())) == [
        "the loader reported no symbol of the added libraries"
    ]
