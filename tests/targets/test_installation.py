"""`env:PYTHON`, on virtual environments that hold compiled packages made here."""

import json
import sysconfig
import venv
from pathlib import Path

import pytest

import wheelgap as api
from tests.introspect import samples
from tests.introspect.samples import library, on_x86
from tests.introspect.test_signatures import CASES
from tests.wheels import build_wheel
from wheelgap.introspect import installations
from wheelgap.introspect.model import Wheel

SUFFIX = sysconfig.get_config_var("EXT_SUFFIX")
OPENBLAS = CASES["openblas"][0]
# It loads, and fails its initialisation, which is all that these tests need of an extension.
EXTENSION = "void *PyInit__core(void) { return 0; }"
LINKED = "-Wl,--no-as-needed"

pytestmark = on_x86


class Prefix:
    def __init__(self, root):
        venv.create(root, symlinks=True)
        (self.site,) = root.glob("lib/*/site-packages")
        self.lib, self.typed = root / "lib", f"env:{root}"

    def install(self, name, files):
        """A distribution of version 1.2, with the text of each Python file."""
        for file, text in files.items():
            (self.site / file).parent.mkdir(parents=True, exist_ok=True)
            (self.site / file).write_text(text)
        (info := self.site / f"{name.replace('-', '_')}-1.2.dist-info").mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.2\n")
        (info / "RECORD").write_text("".join(f"{file},,\n" for file in files))


@pytest.fixture
def prefix(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Prefix(tmp_path / "env")


@pytest.fixture
def solver(prefix):
    """As conda-forge lays out NumPy: one BLAS under two sonames, found through $ORIGIN."""
    real = library(prefix.lib / "libopenblasp-r0.so", OPENBLAS, "", "-Wl,-soname,libopenblas.so.0")
    stubs = []
    for name in ("libblas.so.3", "libcblas.so.3"):
        stubs.append(library(Path("stubs", name), [], "", f"-Wl,-soname,{name}"))
        (prefix.lib / name).symlink_to(real.name)
    prefix.install("Fast-Solver", {"FS/__init__.py": "", "tests/__init__.py": "raise SystemExit"})
    flags = LINKED, *stubs, "-Wl,--enable-new-dtags,-rpath,$ORIGIN/../../.."
    return library(prefix.site / f"FS/_core{SUFFIX}", [], EXTENSION, *flags)


def copies(found):
    return [(c.name, c.version, c.linkage, c.file) for c in found.components]


def test_a_distribution_whose_import_loads_nothing_is_seen_with_its_extensions(prefix, solver):
    for project in ("fast_solver", "FS"):
        found = api.inspect(prefix.typed, project=project, quick=True)
        assert (found.installed.name, found.installed.version) == ("Fast-Solver", "1.2")
        assert copies(found) == [("openblas", "0.3.15", "bundled", "../../libopenblasp-r0.so")]
        assert {n.resolution for b in found.binaries for n in b.needed} <= {"bundled", "system"}


def test_the_library_that_was_loaded_counts_and_not_the_one_on_the_search_path(
    prefix, solver, tmp_path, monkeypatch
):
    flag = "-Wl,-soname,libblas.so.3"
    library(tmp_path / "other/libblas.so.3", [], samples.REFERENCE_BLAS, flag)
    library(tmp_path / "other/libcblas.so.3")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path / "other"))
    found = api.inspect(prefix.typed, project="fast-solver", quick=True)
    assert copies(found) == [("netlib-blas", None, "external", "libblas.so.3")]


def test_the_project_comes_from_the_other_side_or_the_matrix(prefix, solver, wheelgap):
    code, _, err = wheelgap("inspect", prefix.typed)
    assert code == 2 and "--project" in err
    code, _, err = wheelgap("inspect", prefix.typed, "--project", "fast-solvr")
    assert code == 2 and "Did you mean --project Fast-Solver?" in err
    slow = library(Path("libblas.so.3"), [], samples.REFERENCE_BLAS).read_bytes()
    wheel = build_wheel(Path.cwd(), {"FS/libblas.so.3": slow}, name="fast_solver")
    changes = json.loads(wheelgap("diff", wheel, prefix.typed, "--json")[1])["changes"]
    telling = {(c["component"], c["a"], c["b"]) for c in changes if c["bears_on_speed"]}
    assert telling == {("netlib-blas", True, False), ("openblas", False, True)}
    for target, baseline in ((wheel, prefix.typed), (prefix.typed, wheel)):
        assert api.check(target, baseline=baseline).checked[0].baseline == str(baseline)
    assert api.check(prefix.typed, project="FS").checked
    builds = "builds: [{route: pip, fast-solver: '1.2', python: '3.11'}]"
    Path("matrix.yaml").write_text(f"project: fast-solver\n{builds}")
    assert api.inspect(prefix.typed, quick=True).active("openblas")


def test_what_a_dependency_loads_is_not_the_packages_own(prefix, solver):
    opened = library(prefix.lib / "libengine.so", samples.TURBO)
    prefix.install("base", {"base.py": f"import ctypes; ctypes.CDLL({str(solver)!r})"})
    prefix.install("pure", {"pure.py": "import base"})
    text = f"import base, ctypes; ctypes.cdll.LoadLibrary({str(opened)!r})"
    prefix.install("bound", {"space/bound/__init__.py": text})
    assert api.inspect(prefix.typed, project="pure", quick=True).binaries == ()
    found = api.inspect(prefix.typed, project="bound", quick=True)
    assert copies(found) == [("libjpeg-turbo", "2.0.2", "static", "../../libengine.so")]


def test_a_checkout_that_hides_a_release_does_not_take_its_version(prefix, tmp_path, monkeypatch):
    prefix.install("pure", {"pure.py": ""})
    (tmp_path / "pure.py").write_text("")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    found = api.inspect(prefix.typed, project="pure", quick=True).installed
    assert (found.version, found.folder) == (None, str(tmp_path))


def test_a_package_that_crashes_python_is_still_looked_into(prefix, wheelgap):
    prefix.install("broken", {"broken/__init__.py": ""})
    source = "void *PyInit__core(void) { __builtin_trap(); }"
    library(prefix.site / f"broken/_core{SUFFIX}", samples.TURBO, source)
    code, out, err = wheelgap("inspect", prefix.typed, "--project", "broken", "--quick")
    assert code == 0 and "libjpeg-turbo" in out
    assert "`import broken._core` fails" in err and "ended Python" in err


def test_a_workers_fingerprint_is_of_the_package_that_the_other_side_holds(prefix, solver):
    prefix.install("images", {"images/__init__.py": ""})
    images = library(prefix.site / f"images/_core{SUFFIX}", samples.TURBO)
    mapped = [solver, images, prefix.lib / "libopenblasp-r0.so"]
    beside = Wheel("a.whl", "fast-solver", "1", (), modules=("FS",))
    assert [c.name for c in installations.of_process(mapped, beside).components] == ["openblas"]
    both = installations.of_process(mapped, None).components
    assert [c.name for c in both] == ["libjpeg-turbo", "openblas"]


def test_two_whole_environments_are_compared_package_by_package(wheelgap, prefix, tmp_path):
    other = Prefix(tmp_path / "other")
    for each, own in (prefix, "old"), (other, "new"):
        each.install("same", {"same.py": "", f"../../../bin/{own}": "", f"{own}.pyc": ""})
        each.install("Up_graded", {"up.py": "raise SystemExit"})
        each.install("rebuilt", {f"rebuilt/{own}.py": ""})
        each.install(f"only-{own}", {f"{own}.py": ""})
        (conda := each.lib.parent / "conda-meta").mkdir()
        (conda / f"lib-blas-3.9-{own}_0.json").touch()
    (other.site / "Up_graded-1.2.dist-info/METADATA").write_text("Name: up.graded\nVersion: 2\n")

    changes = api.diff(prefix.typed, other.typed)
    assert [(each.component, each.field) for each in changes] == [
        ("lib-blas", "build"),
        ("only-new", "present"),
        ("only-old", "present"),
        ("rebuilt", "build"),
        ("up-graded", "version"),
    ]
    assert [(each.a, each.b) for each in changes[1::3]] == [(False, True), ("1.2", "2")]
    assert "--project NAME" in wheelgap("diff", prefix.typed, other.typed)[1]
    assert api.diff(prefix.typed, prefix.typed) == ()
