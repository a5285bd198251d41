"""`--import`, with real installs from a folder that stands in for the index."""

import http.server
import os
import platform
import sys
import threading
from pathlib import Path

import pytest

from tests.gate.modules import SUFFIX, TAG, source
from tests.introspect.samples import on_x86
from tests.toolchain import compile_library
from tests.wheels import build_wheel
from wheelgap.environments import conda, creating, dependency_search
from wheelgap.index import pythons, requirements

PURE = "py3-none-any"


@pytest.fixture
def wheel(index, tmp_path):
    for version in ("1.0", "2.0", "3.0"):
        files = {"base.py": f"VERSION = {version}"}
        build_wheel(index, files, name="base", version=version, tag=PURE)

    def pack(code, *requires, tag=PURE):
        metadata = [f"Requires-Dist: {requirement}" for requirement in requires]
        return build_wheel(tmp_path / "a folder é", {"demo.py": code}, tag=tag, metadata=metadata)

    return pack


@pytest.mark.parametrize(
    ("declared", "said"),
    [
        ("base>=1,<3", "its oldest dependencies (base 1.0)"),
        ("base>=2", "its newest dependencies (base 3.0)"),
        ("base>=4", "dependencies cannot be installed"),
    ],
)
def test_a_wrong_bound_is_an_error(check, wheel, declared, said):
    result = check(wheel("import base; assert base.VERSION == 2", declared), "--import")
    assert (result.code, result.fired, len(result.findings)) == (1, {"import": "error"}, 1)
    assert said in result.said


def test_no_lower_bound_declares_no_oldest_and_extras_are_left_out(check, wheel):
    path = wheel("import base; assert base.VERSION == 2", "base<3", "absent; extra == 'x'")
    result = check(path, "--import")
    assert (result.code, result.fired) == (0, {})
    (seen,) = result.checked[0]["rules"]["import"]
    assert seen.endswith("base 2.0")


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("import pytest", "No module named 'pytest'"),
        ("import os; os.abort()", "signal"),
        ("raise SystemExit", "ends the interpreter"),
    ],
)
def test_undeclared_dependencies_and_crashes(check, wheel, code, said):
    result = check(wheel(code), "--import")
    assert result.fired == {"import": "error"}
    assert said in result.said


PYTHON_API = "void *PyImport_ImportModule(const char *), PyErr_SetString(), *PyExc_ImportError;"


@pytest.mark.parametrize(
    ("init", "severity", "said"),
    [
        ("", None, ""),
        ("void helper(void); helper();", "error", "undefined symbol: helper"),
        ('PyErr_SetString(PyExc_ImportError, "other ABI"); return 0;', "error", "other ABI"),
        ('return PyImport_ImportModule("an_extra");', "warning", "No module named 'an_extra'"),
    ],
)
def test_a_lazy_package_hides_no_broken_extension(check, index, make, init, severity, said):
    result = check(make.wheel(make.compile(source(init, PYTHON_API))), "--import")
    assert result.fired.get("import") == severity
    assert said in result.said


@on_x86
@pytest.mark.parametrize("bits", [0x8000, 0x4000], ids=["flushing", "rounding"])
def test_an_import_that_changes_the_floating_point_mode(check, index, make, bits):
    # As in Cython's modules, another import follows, which must not get the blame.
    init = '__builtin_ia32_ldmxcsr(mode); PyImport_ImportModule("colorsys");'
    module = make.compile(source(init, f"{PYTHON_API} int mode = 0x1f80 | {bits};"))
    result = check(make.wheel(module), "--import")
    assert result.fired == {"import": "error"}
    assert "importing demo._c changes the floating-point mode" in result.said

    build_wheel(index, {f"base/_c{SUFFIX}": module}, name="base", tag=TAG)
    files, needs = {"demo/__init__.py": "import base._c"}, ["Requires-Dist: base"]
    result = check(make.wheel(make.compile(source()), files, metadata=needs), "--import")
    assert result.fired == {"import": "warning"}
    assert "importing base._c changes" in result.said


@on_x86
@pytest.mark.parametrize(
    ("python", "fired"),
    [
        ("import os\ndel os.fork\nfrom . import _c", {"import": "error"}),
        ("from . import _c, _restore", {}),
    ],
    ids=["cannot fork", "restored"],
)
def test_the_mode_counts_as_the_whole_import_leaves_it(check, index, make, python, fired):
    def setting(mode, name):
        return make.compile(source("__builtin_ia32_ldmxcsr(mode);", f"int mode = {mode};", name))

    files = {"demo/__init__.py": python, f"demo/_restore{SUFFIX}": setting(0x1F80, "_restore")}
    result = check(make.wheel(setting(0x9F80, "_c"), files), "--import")
    assert (result.fired, result.open) == (fired, {})


def test_a_floor_that_another_dependency_raises_is_no_conflict(wheel, index):
    build_wheel(index, {}, name="other", tag=PURE, metadata=["Requires-Dist: base>=2"])
    needs = requirements.read(wheel("", "base>=1", "other"))
    oldest = dependency_search.declared_end(needs, [pythons.OWN_PYTHON], oldest=True)
    assert oldest.table.versions == {"base": "2.0", "other": "1.0"}


def test_an_index_that_turns_us_away_is_not_the_wheels_fault(check, wheel, monkeypatch):
    class Refusing(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(401)

    with http.server.HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.delenv("PIP_NO_INDEX")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
        for name in ("PIP_EXTRA_INDEX_URL", "UV_EXTRA_INDEX_URL", "UV_DEFAULT_INDEX", "UV_INDEX"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("PIP_INDEX_URL", f"http://me:secret@127.0.0.1:{server.server_port}/")
        result = check(wheel("", "private>=1"), "--import")
        server.shutdown()
    assert (result.code, result.fired) == (3, {})
    assert "credentials" in result.open["import"]
    assert "secret" not in result.open["import"]


def test_a_hang_is_an_error(check, wheel, monkeypatch):
    monkeypatch.setattr(creating, "IMPORT_SECONDS", 0.5)
    assert "did not finish" in check(wheel("import time; time.sleep(600)"), "--import").said


def test_what_this_machine_cannot_import_is_not_checked(check, wheel):
    foreign = wheel("", tag="py3-none-manylinux_2_17_s390x")
    assert "No Python on this machine" in check(foreign, "--import").open["import"]
    result = check(wheel("import ctypes; ctypes.CDLL('libcudart.so.0.1')"), "--import")
    assert (result.code, result.fired) == (3, {})
    assert "lacks libcudart.so.0.1" in result.open["import"]


def test_another_python_is_chosen_only_where_it_reaches_further(wheel, index):
    build_wheel(index, {}, name="base", version="0.5", tag="cp37-cp37m-linux_" + platform.machine())
    needs = requirements.read(wheel("", "base>=0.1"))
    tried = pythons.suiting(needs.fits, pythons.oldest_first(pythons.PYTHONS))
    oldest, newest = (
        dependency_search.declared_end(needs, tried, oldest=end) for end in (True, False)
    )
    assert (oldest.python, oldest.table.versions) == ("3.7", {"base": "0.5"})
    assert (newest.python, newest.table.versions) == (pythons.OWN_PYTHON, {"base": "3.0"})


def test_a_namespace_hides_no_broken_package(check, index, tmp_path):
    files = {"acme/tool/__init__.py": "import nothere"}
    result = check(build_wheel(tmp_path, files, name="acme_tool", tag=PURE), "--import")
    assert result.fired == {"import": "error"}
    assert "`import acme.tool`" in result.said


def test_an_extension_that_crashes_as_it_starts(check, index, tmp_path):
    text = "void abort(void); void *PyInit__c(void) { abort(); }"
    files = {"demo/__init__.py": "", "demo/_c.so": compile_library(tmp_path / "c.so", text)}
    assert "signal" in check(build_wheel(tmp_path, files), "--import").said


@pytest.mark.parametrize(
    ("member", "fired"), [("demo.py", {}), ("demo/__init__.py", {"import": "error"})]
)
def test_a_dependency_does_not_stand_in_for_the_wheel(check, wheel, index, member, fired):
    """A file of the same name is overwritten by the wheel's, but a package hides a module."""
    build_wheel(index, {member: "raise OSError" * (not fired)}, name="zealous", tag=PURE)
    result = check(wheel("", "zealous"), "--import")
    assert result.fired == fired
    assert ("in place of the wheel's own demo" in result.said) == bool(fired)


def test_a_dependency_on_the_project_itself_brings_no_other_release(check, wheel, index):
    build_wheel(index, {"demo.py": ""}, version="9.0", tag=PURE)
    build_wheel(index, {}, name="plugin", tag=PURE, metadata=["Requires-Dist: demo>=9"])
    assert "broken" in check(wheel("raise OSError('broken')", "plugin"), "--import").said


def test_a_rebuilt_dependency_is_imported_again(check, wheel, index):
    path, codes = wheel("from helper import work", "helper"), []
    for code in ("work = 1", "", "work = 1"):
        build_wheel(index, {"helper.py": code}, name="helper", tag=PURE)
        codes.append(check(path, "--import").code)
    assert codes == [0, 1, 0]


def test_a_cell_is_imported_on_the_python_that_it_names(check, index, monkeypatch):
    build_wheel(index, {"demo.py": ""}, tag=PURE)
    Path("matrix.yaml").write_text("project: demo\nbuilds: [{route: pip, demo: 1.0, python: 3.9}]")
    asked = []
    monkeypatch.setattr(conda, "python", lambda v: asked.append(v) or Path(sys.executable))
    assert check("pip-1.0-py3.9", "--import").code == 0
    assert asked == ["3.9"]


@pytest.mark.parametrize(
    ("after", "init", "second"),
    [
        ("", "", None),
        ("import undeclared", "", "No module named 'undeclared'"),
        ("", 'PyErr_SetString(PyExc_ImportError, "other ABI"); return 0;', "other ABI"),
    ],
    ids=["none", "in the package", "in a module"],
)
def test_a_failure_on_a_new_dependency_hides_no_second_defect(
    check, wheel, make, after, init, second
):
    code = f"import base\nif base.VERSION == 3: raise AttributeError('base lost it')\n{after}"
    module = make.compile(source(init, PYTHON_API))
    path = make.wheel(module, {"demo/__init__.py": code}, metadata=["Requires-Dist: base"])
    first, *others = (each["message"] for each in check(path, "--import").findings)
    assert "base 3.0" in first
    assert "base lost it" in first
    assert len(others) == bool(second)
    assert all("base 2.0" in each and second in each for each in others)


def test_a_failure_that_an_older_dependency_does_not_cure_is_said_once(check, wheel):
    result = check(wheel("import base; raise OSError('no base here')", "base"), "--import")
    assert len(result.findings) == 1


def test_modules_that_fail_for_different_reasons_show_each(check, index, make):
    def failing(name):
        init = f'PyErr_SetString(PyExc_ImportError, "fault of {name}"); return 0;'
        return make.compile(source(init, PYTHON_API, name))

    said = check(make.wheel(failing("_c"), {f"demo/_d{SUFFIX}": failing("_d")}), "--import").said
    assert "fault of _c" in said
    assert "fault of _d" in said
