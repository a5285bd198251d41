"""The parts of the generic recipe that keep a cell's flags in and this machine out."""

import json
import os
import runpy
import subprocess
import sys

import pytest

from tests.toolchain import compile_library, compiler
from wheelgap.builders import condabuild
from wheelgap.introspect.binaries import compiler_switches

RECIPE = condabuild.recipes() / "wheel"
BACKEND = """\
import os
def get_requires_for_build_wheel(settings):
    return [settings["want"], *filter(os.path.exists, ["/usr/include", "/usr/bin", "own.py"])]
"""


@pytest.fixture
def build(tmp_path, monkeypatch):
    """Runs a shell command as a backend would, in a cell with `cflags: -O0`."""
    own, tools = tmp_path / "build/wheelgap", tmp_path / "tools"
    for folder in (own, tools, tmp_path / "build/host/include"):
        folder.mkdir(parents=True)
    (tools / "ccache").write_text('#!/bin/sh\nexec "$@"\n')
    (tools / "ccache").chmod(0o755)
    variables = {
        **dict.fromkeys(["CC", "CXX"], compiler()),
        "PATH": f"{tools}:{os.environ['PATH']}",
        "PREFIX": tmp_path / "build/host",
        "CONDA_BUILD_SYSROOT": tmp_path / "build/sysroot",
        "CPU_COUNT": 1,
        "CPPFLAGS": "-O2",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    env = runpy.run_path(RECIPE / "toolchain.py")["environment"](["-O0"], own, own / "venv")
    (own / "a.c").write_text("const char *file = __FILE__;")
    options = {"env": env, "cwd": own, "capture_output": True, "text": True}
    return lambda command: subprocess.run(["sh", "-c", command], **options)


@pytest.mark.parametrize("called", ["$CC", "gcc", "cc"])
def test_the_cells_flags_win_over_the_backends(build, tmp_path, called):
    done = build(f"{called} -O3 -fPIC -c $PWD/a.c -o a.o $CPPFLAGS && $LDSHARED a.o -o a.so")
    assert done.returncode == 0, done.stderr
    built = tmp_path / "build/wheelgap/a.so"
    assert [each.switches["-O"] for each in compiler_switches.compilations(built)] == ["-O0"]
    assert b"\0/wheelgap/wheelgap/a.c" in built.read_bytes()


@pytest.mark.parametrize("flag", ["-I{}", "-I {}", "-isystem {}"])
def test_headers_come_from_the_cells_packages_alone(build, tmp_path, flag):
    (tmp_path / "codec.h").write_text("#error this machine's")
    (tmp_path / "build/host/include/codec.h").write_text("int from_the_cell;")
    done = build(f"echo '#include <codec.h>' | $CC {flag.format(tmp_path)} -E -")
    assert done.returncode == 0 and "from_the_cell" in done.stdout


def test_this_machines_libraries_cannot_be_linked(build, tmp_path):
    library = compile_library(tmp_path / "libmachine.so", "int f;")
    assert "cannot find -lmachine" in build(f"$LDSHARED a.c -L{tmp_path} -lmachine -o a.so").stderr
    assert "is this machine's" in build(f"$LDSHARED a.c {library} -o a.so").stderr


def test_a_backend_in_the_tree_is_called_and_sees_no_headers_of_this_machine(tmp_path):
    (tmp_path / "own.py").write_text(BACKEND)
    call = {"backend": "own", "path": ["."], "hook": "get_requires_for_build_wheel"}
    (file := tmp_path / "call.json").write_text(json.dumps(call | {"arguments": [{"want": "a"}]}))
    subprocess.run([sys.executable, RECIPE / "call_backend.py", file], cwd=tmp_path, check=True)
    assert json.loads(file.read_text()) == ["a", "/usr/bin", "own.py"]
