"""Real environments, made offline on this interpreter. tests/e2e makes them on conda-forge's."""

import json
import sys
import venv
from pathlib import Path

import pytest

from tests import package_index, toolchain
from tests.timing import compare
from tests.wheels import build_wheel
from wheelgap import cache
from wheelgap.environments import conda, creating
from wheelgap.environments.creating import Unusable
from wheelgap.errors import BadInput
from wheelgap.index import requirements, resolution
from wheelgap.index.pythons import OWN_PYTHON
from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.measure.model import Job, Side
from wheelgap.measure.runner import Runner
from wheelgap.system import process, variables


def make_wheel(folder, name, version, source="", *needs, files=None, **options):
    members = {f"{name}/__init__.py": f"__version__ = '{version}'\n{source}", **(files or {})}
    options.setdefault("metadata", [f"Requires-Dist: {each}" for each in needs])
    return build_wheel(folder, members, name=name, version=version, **options)


@pytest.fixture(autouse=True)
def this_python(monkeypatch):
    monkeypatch.setattr(creating, "PYTHONS", (OWN_PYTHON,))
    monkeypatch.setattr(conda, "python", lambda _: Path(sys.executable))


@pytest.fixture
def offline(tmp_path, monkeypatch):
    """An index whose NumPy is an empty stand-in that only pip's settings lead to."""
    for version in "1.0", "1.23.5", "2.0":
        make_wheel(tmp_path / "links", "numpy", version)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path / "links"))
    monkeypatch.setenv("WHEELGAP_CACHE", str(tmp_path / "my caché"))
    return tmp_path


def needs_numpy(version):
    return f"import numpy\nassert numpy.__version__ == '{version}', 'wrong NumPy'"


def value(environment, expression):
    """What `module.attribute` is in an environment."""
    code = f"import {expression.partition('.')[0]}; print({expression})"
    command = environment.command("-c", code)
    return process.run(command, what="test", env=environment.variables()).stdout.strip()


def test_the_wheel_under_test_is_not_replaced_by_the_numpy_for_scripts(offline):
    found = creating.for_wheels([make_wheel(offline, "numpy", v) for v in ("0.5", "3.0")])
    assert [value(each, "numpy.__version__") for each in found] == ["0.5", "3.0"]


def test_a_dependency_neither_replaces_nor_constrains_the_wheel_under_test(offline):
    make_wheel(offline / "links", "thing", "9")
    overwrites = {"thing/__init__.py": "__version__ = 'theirs'"}
    make_wheel(offline / "links", "zplugin", "1", "", "thing>=9", files=overwrites)
    found = creating.for_wheel(make_wheel(offline, "thing", "1", "", "zplugin"))
    assert value(found, "thing.__version__") == "1"


@pytest.mark.parametrize(("name", "numpy"), [("thing", "2.0"), ("mxnet", "1.23.5")])
def test_an_old_numpy_is_forced_only_on_a_project_that_pins_it(offline, name, numpy):
    found = creating.for_wheel(make_wheel(offline, name, "1", "", "numpy!=1.23.5"))
    assert value(found, "numpy.__version__") == numpy


@pytest.mark.parametrize("numpy", ["1.23.5", "1.0"])
def test_the_import_decides_the_common_numpy_and_a_broken_wheel_costs_only_itself(offline, numpy):
    easy = make_wheel(offline, "thing", "1")
    fussy = make_wheel(offline, "thing", "2", needs_numpy(numpy)).rename(offline / "a copy.whl")
    broken = make_wheel(offline, "thing", "3", "raise ImportError('half built')")

    first, second, third = creating.for_wheels([easy, fussy, broken])

    assert first.table.versions == second.table.versions == {"numpy": numpy}
    assert value(second, "thing.__version__") == "2"
    assert "does not import with NumPy 2.0" in second.notes[0]
    assert "half built" in third.reason
    assert "Log: " in third.reason


def test_shared_dependencies_are_resolved_together_and_others_stay_with_their_side(offline):
    for name, version in [("low", "1"), ("low", "2"), ("low", "3"), ("extra", "1")]:
        make_wheel(offline / "links", name, version)
    a = make_wheel(offline, "thing", "1", "", "low!=2", "extra")
    b = make_wheel(offline, "thing", "2", "", "low<3")
    assert [each.table.versions for each in creating.for_wheels([a, b])] == [
        {"extra": "1", "low": "1", "numpy": "2.0"},
        {"low": "1", "numpy": "2.0"},
    ]


def test_sides_held_to_two_pythons_still_share_their_dependencies(offline):
    make_wheel(offline / "links", "numpy", "3.0", metadata=["Requires-Python: >=3.10"])
    wheel = make_wheel(offline, "thing", "1")
    found = creating.for_wheels([wheel, wheel], pythons=["3.9", OWN_PYTHON])
    assert [each.table.python for each in found] == ["3.9", OWN_PYTHON]
    assert [each.table.versions for each in found] == [{"numpy": "2.0"}] * 2


def test_the_first_lines_name_only_the_dependency_that_cannot_be_shared(offline, wheelgap):
    for version in "12":
        make_wheel(offline / "links", "low", version)
    a = make_wheel(offline, "thing", "1", needs_numpy("1.23.5"), "low<2")
    b = make_wheel(offline, "thing", "2", needs_numpy("2.0"), "low")
    (offline / "work.py").write_text("import thing\ndef turn(context): pass")
    (offline / "thing.py").write_text("raise SystemExit('the source tree, not the wheel')")
    options = "--workload", offline / "work.py", "--budget=0.1", "--threads=1", "--out", offline
    said = "A ran on NumPy 1.23.5 and B on 2.0."

    assert wheelgap("bench", a, b, *options)[1].splitlines()[3] == f"  warning: {said}"
    stored = json.loads((offline / "bench.json").read_text())
    assert stored["comparisons"][0]["runtime_differences"] == [said]
    assert said in "".join(
        wheelgap("report", offline / "bench.json", "--markdown")[1].split("\n")[:10]
    )


def test_a_new_release_of_a_dependency_is_taken_up_by_the_next_command(offline):
    wheel, found = make_wheel(offline, "thing", "1", "", "low"), []
    for version in "12":
        make_wheel(offline / "links", "low", version)
        found.append(creating.for_wheel(wheel).table.versions["low"])
    resolution.forget()
    assert [*found, value(creating.for_wheel(wheel), "low.__version__")] == ["1", "1", "2"]


@pytest.mark.parametrize("states_hashes", [True, False])
def test_a_dependency_rebuilt_on_a_server_is_installed_again(served, tmp_path, states_hashes):
    served.hashes, served.keeps_for_seconds = states_hashes, 3600
    wheel, found = make_wheel(tmp_path, "thing", "1", "", "low"), []
    for build in "112":
        if build not in [built for built, _ in found]:
            served.publish("low", source=f"BUILD = {build}")
        resolution.forget()
        environment = creating.for_wheel(wheel)
        found.append((value(environment, "low.BUILD"), environment.prefix))
    assert [build for build, _ in found] == ["1", "1", "2"]
    assert found[0] == found[1]


def test_offline_the_last_dependencies_are_used_and_that_is_said(
    served, tmp_path, monkeypatch, capfd
):
    served.publish("low")
    wheel = make_wheel(tmp_path, "thing", "1", "import low", "low")
    online = creating.for_wheel(wheel)
    cache.remove(cache.folder("uv"))
    resolution.forget()
    package_index.cut_network(monkeypatch)
    assert creating.for_wheel(wheel) == online
    assert "using the index as of" in capfd.readouterr().err


def test_a_missing_library_is_taken_from_the_users_path_and_said(offline, monkeypatch):
    toolchain.compile_library(offline / "cuda/libextra.so.1", "int extra;")
    wheel = make_wheel(offline, "thing", "1", "import ctypes; ctypes.CDLL('libextra.so.1')")
    assert isinstance(creating.for_wheels([wheel])[0], Unusable)

    monkeypatch.setenv("LD_LIBRARY_PATH", f"{offline}/unrelated:{offline}/cuda")
    found = creating.for_wheel(wheel)

    assert "supplies libextra.so.1" in found.notes[0]
    assert "unrelated" not in found.variables()["LD_LIBRARY_PATH"]


def test_a_core_library_from_elsewhere_is_refused_unless_asked_for(offline):
    other = toolchain.compile_library(offline / "other/libthing.so", "int thing;")
    files = {"thing/libthing.so": other.read_bytes()}
    wheel = make_wheel(offline, "thing", "1", f"import ctypes; ctypes.CDLL('{other}')", files=files)
    (offline / "work.py").write_text("import thing\ndef turn(context): pass")
    job, plain = Job(WorkloadSpec(str(offline / "work.py"))), Side("plain", wheel)
    asking = Side("asking", wheel, variables={"LD_LIBRARY_PATH": str(other.parent)})

    assert f"loaded {other}" in compare(plain, plain, job, budget=0.1).reason
    assert f"loaded {other}" in " ".join(compare(asking, asking, job, budget=0.1).notes)


FIRST = "import os, sys; sys.path.insert(0, os.path.dirname(__file__))\n"


@pytest.mark.parametrize(
    ("files", "beside", "script", "said"),
    [
        (["thing.py"], None, "", "never imported thing"),
        (["thing.py"], "thing.py", FIRST + "import thing", "/thing.py in place of"),
        (["thing.py", "second.py"], "second.py", FIRST + "import thing, second", "/second.py in"),
        (["acme/tool.py"], "acme/tool.py", FIRST + "import acme.tool", "/acme/tool.py in place"),
        (["acme/tool.py"], "acme/__init__.py", "import acme", "/acme/__init__.py in place"),
        (["acme/tool.py"], "acme/other.py", "import acme.other", "never imported acme.tool"),
        (["acme/tool.py"], "acme/other.py", "import acme.other, acme.tool", None),
        (["thing.py", "second.py"], None, "import second", None),
    ],
)
def test_a_worker_must_have_run_the_wheels_own_files(offline, files, beside, script, said):
    side = Side("side", build_wheel(offline, dict.fromkeys(files, ""), name="thing"))
    for name, text in {"work.py": f"{script}\ndef turn(_): pass", beside or "unused": ""}.items():
        (offline / "mine" / name).parent.mkdir(parents=True, exist_ok=True)
        (offline / "mine" / name).write_text(text)
    runner = Runner([side], Job(WorkloadSpec(str(offline / "mine/work.py"))))
    runner.round(0.01)
    assert said in runner.failures[0].reason if said else not runner.failures


def test_a_dependency_whose_package_hides_the_wheels_module_is_not_timed(offline):
    make_wheel(offline / "links", "low", "1", files={"thing/__init__.py": ""})
    wheel = build_wheel(offline, {"thing.py": ""}, name="thing", metadata=["Requires-Dist: low"])
    (offline / "work.py").write_text("import thing\ndef turn(_): pass")
    result = compare(
        Side("a", wheel), Side("b", wheel), Job(WorkloadSpec(str(offline / "work.py"))), budget=0.1
    )
    assert "thing/__init__.py in place of the wheel's own copy" in result.reason


def test_tags_and_metadata_say_what_fits(tmp_path):
    def read(**options):
        return requirements.read(make_wheel(tmp_path, "thing", "1", **options))

    assert [v for v in ("3.7", "3.8", "3.9") if read(tag="cp38-none-any").fits(v)] == ["3.8"]
    assert not read(tag="cp38-abi3-win_amd64").fits("3.8")
    assert not read(metadata=["Requires-Python: >=3.9"]).fits("3.8")


def test_a_file_that_is_no_wheel_is_bad_input(tmp_path):
    (tmp_path / "a.whl").write_text("<html>404</html>")
    with pytest.raises(BadInput, match="not a zip file"):
        requirements.read(tmp_path / "a.whl")


def test_an_interpreter_keeps_the_variables_that_locate_its_code(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", "python")
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    found = creating.for_wheel(Path(sys.executable))
    assert found.variables()["PYTHONPATH"] == str(tmp_path / "python")
    assert "OMP_NUM_THREADS" not in found.variables()
    assert "PYTHONPATH" in found.notes[0]


def test_libraries_and_projects_name_the_variables_that_a_worker_does_not_get(monkeypatch):
    withheld = {"JSIMD_FORCENONE", "OPENCV_IPP", "MKL_CBWR", "DNNL_VERBOSE", "KMP_A", "MXNET_A"}
    for name in (*withheld, "CUDA_VISIBLE_DEVICES"):
        monkeypatch.setenv(name, "1")
    given = creating.for_wheel(Path(sys.executable)).variables()
    assert withheld <= set(variables.influential()) - given.keys()
    assert given["CUDA_VISIBLE_DEVICES"] == "1"
    threads = variables.for_threads(3)
    assert threads["OMP_NUM_THREADS"] == threads["OPENBLAS_NUM_THREADS"] == "3"


def test_an_interpreter_without_numpy_is_timed_and_its_output_compared(tmp_path):
    venv.create(tmp_path / "bare", symlinks=True)
    side = Side("bare", tmp_path / "bare/bin/python")
    (tmp_path / "work.py").write_text("def turn(_): pass\ndef sample(_): return [1, 2]")
    result = compare(side, side, Job(WorkloadSpec(str(tmp_path / "work.py"))), budget=0.1)
    assert (result.a_observed.packages, result.outputs.equal) == ({}, True)
