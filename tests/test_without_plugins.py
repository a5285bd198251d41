"""The core alone, on a plain project. tests/e2e/test_plugins.py builds one from source."""

import json

import pytest

from tests import installations
from tests.toolchain import compile_library, sleeping
from tests.wheels import build_wheel

LOADS = """import ctypes, os
work = ctypes.CDLL(os.path.join(os.path.dirname(__file__), "libwork.so")).work
"""
MATRIX = """\
project: demo
builds:
  - {route: local, path: %s, name: fast}
  - {route: local, path: %s, name: slow}
compare:
  - baseline: local-fast
    candidates: local-slow
    workloads: {statement: demo.work(), setup: import demo}
"""


@pytest.fixture(scope="module")
def core(tmp_path_factory):
    return installations.without_plugins(tmp_path_factory.mktemp("core"))


def wheel(folder, microseconds):
    library = compile_library(folder / "libwork.so", sleeping("work", microseconds))
    return build_wheel(folder, {"demo/__init__.py": LOADS, "demo/libwork.so": library})


def test_a_plain_project_is_built_inspected_timed_and_explained(core, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    wheels = wheel(tmp_path / "fast", 2000), wheel(tmp_path / "slow", 20000)
    (tmp_path / "matrix.yaml").write_text(MATRIX % wheels)

    def result(*arguments):
        code, out, err = core(*arguments, "--json", simulated_clock=True)
        assert code == 0, err
        return json.loads(out)

    assert len(result("build")["wheels"]) == 2
    (inside,) = result("inspect", "local-fast")["reports"]
    assert [binary["file"] for binary in inside["binaries"]] == ["demo/libwork.so"]
    timing = "--setup=import demo", "--workload=demo.work()", "--threads=1"
    (timed,) = result("bench", "local-fast", "local-slow", *timing)["comparisons"]
    assert timed["ratio"] == pytest.approx(0.1, rel=0.05)
    (gap,) = result("explain", "local-fast", "local-slow", *timing, "--no-profile")["gaps"]
    assert [cause["status"] for cause in gap["causes"]] == ["confirmed"]


def test_every_command_has_its_help_and_names_nothing_of_a_plugin(core):
    from wheelgap.cli import COMMANDS

    for arguments in [(), *([name] for name in COMMANDS)]:
        code, out, err = core(*arguments, "--help")
        assert code == 0, err
        assert [word for word in ("mxnet", "cublas", "cuda", "resnet") if word in out.lower()] == []


def test_with_no_default_project_one_must_be_named(core, tmp_path):
    (matrix := tmp_path / "matrix.yaml").write_text("builds: {route: pip, demo: '1.0'}")
    code, _, err = core("matrix", "--matrix", matrix)
    assert code == 2 and "Add `project: NAME`" in err
    code, _, err = core("init", tmp_path)
    assert code == 2 and "required: --project" in err
