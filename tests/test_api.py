import json
import re
import subprocess
import sys
import venv
from pathlib import Path

import pytest

import wheelgap as api
from tests.timing import AMPLE
from tests.toolchain import compile_library
from tests.wheels import build_wheel
from wheelgap.system import records

OPENCV = """
const char *summary = "\\nGeneral configuration for OpenCV 4.10.0 ====\\n";
const char *message = "OpenCV(%s) ";
int f() {}
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("matrix.yaml").write_text(
        "builds:\n- {route: pip, mxnet: 0.1.0}\n- {route: pip, mxnet: 0.2.0, default: false}\n"
    )


def test_cells_are_named_as_on_the_command_line_or_by_themselves():
    (default,) = api.cells()
    assert [cell.id for cell in api.cells("pip-*")] == ["pip-0.1.0", "pip-0.2.0"]
    assert api.cells(default, matrix="matrix.yaml") == (default,)
    with pytest.raises(api.BadInput, match="Did you mean"):
        api.cells("pip-0.3.0")


def test_the_gate_follows_the_matrixs_policy(tmp_path):
    library = compile_library(tmp_path / "a.so", "int a;")
    pure = build_wheel(tmp_path / "pure", {"demo/a.py": ""}, tag="py3-none-any")
    mistagged = build_wheel(tmp_path, {"demo/a.so": library}, tag="py3-none-any")
    assert api.inspect(mistagged, quick=True).binaries[0].file == "demo/a.so"
    assert api.diff(pure, mistagged) and not api.diff(pure, pure)
    assert not api.check(mistagged).passed
    Path("matrix.yaml").write_text("gate: {waivers: [{rule: platform-tag, reason: known}]}")
    assert api.check(mistagged).passed


def test_an_installation_is_seen_with_the_libraries_that_it_loads(tmp_path, wheelgap):
    opencv = compile_library(tmp_path / "libopencv_core.so", OPENCV)
    venv.create(tmp_path / "env", symlinks=True)
    (site,) = tmp_path.glob("env/lib/*/site-packages")
    library = compile_library(site / "mxnet/libmxnet.so", "int f(); int g() { f(); }", opencv)
    (site / "mxnet/__init__.py").write_text(f"import ctypes; ctypes.CDLL({str(library)!r})")
    typed = f"env:{tmp_path}/env"
    assert [copy.version for copy in api.inspect(typed, quick=True).active("opencv")] == ["4.10.0"]
    changes = json.loads(wheelgap("diff", typed, opencv, "--json")[1])["changes"]
    assert json.loads(records.document(all=api.diff(typed, opencv)))["all"] == changes


@pytest.mark.parametrize(
    "call",
    [
        api.check,
        lambda: api.run(budget=0),
        lambda: api.run(threads=[1, 0]),
        lambda: api.run(device="tpu"),
        lambda: api.run(compare="nothing"),
        lambda: api.inspect("missing.whl"),
        lambda: api.bench(sys.executable, workloads="1 + 1", margin=0.03),
        lambda: api.explain(sys.executable, "@a=1", workloads="nothing.py"),
        lambda: api.bisect(sys.executable, workloads="1 + 1"),
    ],
)
def test_bad_input_is_raised_as_such(call):
    with pytest.raises(api.BadInput):
        call()


def test_timings_causes_and_steps_come_as_records(simulated_clock):
    statement = "time.sleep(int(context.arguments.get('ms', 2)) / 1000)"
    work = {"workloads": statement, "setup": "import time", "budget": AMPLE}
    (timed,) = api.bench(sys.executable, "@ms=8", **work).comparisons
    assert (timed.verdict, timed.ratio) == ("slower", pytest.approx(0.25, rel=0.02))
    (gap,) = api.explain(sys.executable, "@ms=8", profile=False, **work).gaps
    assert (gap.causes[0].status, gap.remedy) == ("confirmed", "Drop ms")
    (step,) = api.bisect(sys.executable, "@ms=2", "@ms=8", profile=False, **work).steps
    assert (step.a, step.b) == (f"{sys.executable}@ms=2", f"{sys.executable}@ms=8")
    with pytest.raises(TypeError, match="workload"):
        api.bench(sys.executable, workload=statement)


def test_the_manual_covers_every_public_name():
    manual = (Path(__file__).parents[1] / "docs/api.md").read_text()
    assert [name for name in api.__all__ if not re.search(rf"`{name}\b", manual)] == []


def test_results_have_the_public_types():
    assert all(getattr(api, name) for name in api.__all__)
    found = api.inspect(sys.executable, quick=True)
    assert isinstance(found, api.Fingerprint) and isinstance(found.binaries[0], api.Binary)


def test_a_program_that_logs_everything_is_not_shown_the_indexs_address(served, tmp_path):
    served.publish()
    program = (
        "import logging, wheelgap; logging.basicConfig(level=0); wheelgap.inspect('demo==1.0')"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert b"127.0.0.1" not in done.stderr and b"DEBUG" not in done.stderr
