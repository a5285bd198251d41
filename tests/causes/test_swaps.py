"""Planted gaps in real wheels. The time goes in sleeps, on a simulated clock."""

import sys
import venv
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.gate import modules
from tests.toolchain import compile_library, sleeping
from tests.wheels import build_wheel
from wheelgap import cache
from wheelgap.causes.differences import packages
from wheelgap.causes.model import Gap
from wheelgap.environments import installer
from wheelgap.measure.model import Side
from wheelgap.system import records

CALLS = "import demo\ndef turn(_): demo.work()\ndef sample(_): return demo.work()\n"
LOADS = """import ctypes, os
work = ctypes.CDLL(os.path.join(os.path.dirname(__file__), "libcaller.so")).call
"""
PAUSES = """import time
def turn(context):
    given = context.arguments
    if given.get("fault") == "crash" and "guard" not in given: raise SystemExit("last words")
    if given.get("fault") == "hang" and "guard" not in given: time.real_sleep(99)
    time.sleep(0.02 if given.keys() & {"one", "other"} else 0.002)
"""
PYTHON = Path(sys.executable)


@pytest.fixture
def native(tmp_path):
    """A wheel whose own library calls two bundled ones, which a repair tool has renamed."""

    def make(label, *, us, symbol="work", answer=1, noise=0, version="1.0", python=""):
        folder, tag = tmp_path / label, label.encode().hex().ljust(8, "0")[:8]
        sources = {
            "work": sleeping(symbol, us, answer),
            "noise": f"int noise(void) {{ volatile int n = {noise}; return n - {noise}; }}",
        }
        files = {"demo/__init__.py": LOADS + python}
        for name, source in sources.items():
            soname = f"lib{name}-{tag}.so.1"
            path = compile_library(folder / soname, source, f"-Wl,-soname,{soname}")
            files[f"demo.libs/{soname}"] = path
        caller = (
            f"int {symbol}(void), noise(void); int call(void) {{ return {symbol}() + noise(); }}"
        )
        bundled = [path for path in files.values() if isinstance(path, Path)]
        flags = "-Wl,-rpath,$ORIGIN/../demo.libs,-z,now", f"-DUNUSED={tag}", *bundled
        caller += f' const char *const names = "{symbol}";'
        files["demo/libcaller.so"] = compile_library(folder / "libcaller.so", caller, *flags)
        return build_wheel(folder, files, version=version)

    return make


def pure(folder, source, version="1.0", name="demo", **options):
    files = {f"{name}/__init__.py": f"import time\n__version__ = '{version}'\n{source}"}
    return build_wheel(folder, files, name=name, version=version, tag="py3-none-any", **options)


def causes(gap):
    return [(each.component, each.status) for each in gap.causes]


def standings(gap):
    return {each.id: each.standing for each in gap.differences}


def installed_files():
    files = (cache.root() / "environments").glob("demo-*/lib/*/site-packages/demo*/**/*")
    return {f: f.read_bytes() for f in files if f.is_file() and f.suffix != ".pyc"}


def test_a_bundled_library_is_confirmed_and_the_harmless_differences_are_not(
    explain, native, tmp_path
):
    fast, slow = native("a", us=2000), native("b", us=20000, noise=7, python="SPARE = 1")
    explain(CALLS, (fast, slow), experiments=False)
    before = installed_files()

    gap = explain(CALLS, (fast, slow))

    assert causes(gap) == [("work", "confirmed")]
    low, high = gap.causes[0].interval
    assert low <= gap.causes[0].share <= high and (low, high) == pytest.approx((1, 1), abs=0.01)
    assert standings(gap) == {
        "library:work": "cause",
        "library:noise": "ruled out",
        "sources:demo": "ruled out",
    }
    assert "libwork" in gap.remedy and "noise" not in gap.remedy
    assert before and installed_files() == before
    records.save(tmp_path / "gap.json", gap)
    assert records.load(tmp_path / "gap.json", Gap) == gap


def test_files_that_cannot_load_apart_move_together_and_are_not_told_apart_unseen(explain, native):
    gap = explain(CALLS, (native("a", us=2000), native("b", us=20000, symbol="labour", noise=7)))
    (cause,) = gap.causes
    assert (cause.status, {cause.component, *cause.together_with}) == (
        "confirmed",
        {"caller", "work"},
    )
    assert "caller" in cause.remedy and "work" in cause.remedy
    assert standings(gap)["library:noise"] == "ruled out"


def test_a_hybrid_with_an_output_of_its_own_does_not_count(explain, native):
    twice = "once = work\ndef work(): return once() * 3"
    gap = explain(
        CALLS, (native("a", us=2000, answer=2), native("b", us=20000, answer=5, python=twice))
    )
    assert not [each for each in gap.causes if each.differences == ("library:work",)]
    (together,) = gap.experiments
    assert "Python files" in together.subject and "work" in together.subject


def test_a_lost_compiled_module_is_told_from_the_release_that_lost_it(explain, tmp_path):
    module = modules.source(name="speed")
    files = {
        "demo/__init__.py": "import time\nfrom . import speed\n"
        "def work(): time.sleep(getattr(speed, 'PAUSE', 0.002))",
        "demo/speed.py": "PAUSE = 0.02",
    }
    compiled = {f"demo/speed{modules.SUFFIX}": compile_library(tmp_path / "speed.so", module)}
    fast = build_wheel(tmp_path / "a", files | compiled, tag=modules.TAG)
    slow = build_wheel(tmp_path / "b", files, version="2.0", tag="py3-none-any")
    gap = explain(CALLS, (fast, slow))
    assert causes(gap) == [("demo", "confirmed")]
    assert "demo.speed: compiled in A, Python in" in gap.causes[0].summary
    assert standings(gap)["release:demo"] == "ruled out"


@pytest.mark.parametrize("then", ["sys.modules['demo'] = own", "sys.modules['demo'] = package"])
def test_a_module_that_its_package_loads_by_hand_is_swapped_as_a_module(explain, tmp_path, then):
    loader = (
        "import sys\nfrom . import extra\npackage = sys.modules.pop('demo')\n"
        "sys.path.insert(0, package.__path__[0])\nimport demo as own\nsys.path.pop(0)\n"
        "import ctypes\nown.work = package.work = ctypes.CDLL(own.__file__).work\n"
    )

    def wheel(us):
        source = modules.source(code=sleeping("work", us), name="demo")
        module = compile_library(tmp_path / str(us) / "demo.so", source)
        files = {"demo/__init__.py": loader + then, "demo/extra.py": ""}
        files["demo/demo.abi3.so"] = module
        return build_wheel(tmp_path / str(us), files, tag=modules.TAG)

    gap = explain(CALLS, (wheel(2000), wheel(20000)))
    assert causes(gap) == [("demo", "confirmed")]
    assert standings(gap) == {"module:demo.demo": "cause"}


def test_a_library_that_is_needed_by_its_path_is_left_where_it_is(explain, tmp_path):
    wheels = []
    for label, us in (("a", 2000), ("b", 20000)):
        source = sleeping("work", us)
        outside = compile_library(tmp_path / label / "libwork.so", source)
        caller = "int work(void); int call(void) { return work(); }"
        library = compile_library(tmp_path / label / "libcaller.so", caller, outside)
        files = {"demo/__init__.py": LOADS, "demo/libcaller.so": library}
        wheels.append(build_wheel(tmp_path / label, files))
    gap = explain(CALLS, wheels)
    assert standings(gap)["library:work"] in ("cause", "not swappable")
    assert not (tmp_path / "b/libwork.so").is_symlink()


def test_a_dependency_is_swapped_for_the_other_sides_version(explain, tmp_path):
    sides = []
    for version, pause in (("1.0", 0.002), ("2.0", 0.02)):
        pure(tmp_path / "links", f"def work(): time.sleep({pause})", version, "low")
        needs = [f"Requires-Dist: low=={version}"]
        sides.append(pure(tmp_path / version, "from low import work", version, metadata=needs))
    gap = explain(CALLS, sides)
    assert causes(gap) == [("low", "confirmed")]
    assert gap.remedy == "Use low 1.0, or take A's work() in low/__init__.py"
    assert standings(gap)["release:demo"] == "ruled out"


@pytest.mark.parametrize("asks", ["demo.__version__", "importlib.metadata.version('demo')"])
def test_a_script_that_does_more_under_one_version_is_to_blame_itself(explain, native, asks):
    sides = [
        native(label, us=2000 + at, version=version, python=f"__version__ = '{version}'")
        for at, (label, version) in enumerate((("a", "1.0"), ("b", "2.0")))
    ]
    script = f"""import demo, importlib.metadata
times = 10 if {asks} == "2.0" else 1
def turn(_):
    for _ in range(times): demo.work()
"""
    gap = explain(script, sides)
    assert causes(gap) == [("workload", "confirmed")]
    assert standings(gap)["library:work"] == standings(gap)["release:demo"] == "ruled out"


def test_a_release_takes_along_the_package_that_only_it_needs(explain, tmp_path):
    pure(tmp_path / "links", "PAUSE = 0.002", name="low")
    work = "import low\ndef work(): time.sleep(low.PAUSE)"
    fast = pure(tmp_path / "a", work, metadata=["Requires-Dist: low"])
    gap = explain(CALLS, (fast, pure(tmp_path / "b", "def work(): time.sleep(0.02)", "2.0")))
    assert standings(gap) == {"release:demo": "cause"}
    assert gap.remedy == "Use demo 1.0, or take A's work() in demo/__init__.py"


def test_a_data_file_that_only_a_child_reads_is_a_cause(explain, tmp_path):
    reads = "import pathlib\nprint(pathlib.Path(__file__).with_name('pause.txt').read_text())"
    files = {"demo/__init__.py": "", "demo/child.py": reads}
    wheels = [
        build_wheel(tmp_path / pause, files | {"demo/pause.txt": pause}, tag="py3-none-any")
        for pause in ("0.1", "0.5")
    ]
    script = """import demo, subprocess, sys, time
def turn(_): time.sleep(float(subprocess.check_output([sys.executable, "-m", "demo.child"])))
"""
    gap = explain(script, wheels, profiles=False)
    assert standings(gap) == {"data:demo": "cause"} and "pause.txt" in gap.causes[0].summary


def test_scripts_that_differ_only_in_how_they_start_their_python_are_alike(tmp_path):
    entry_points = "[console_scripts]\nwork = demo:work\nother = demo:other\n"
    files = {"demo/__init__.py": "", "demo-1.0.dist-info/entry_points.txt": entry_points}
    wheel = build_wheel(tmp_path / "wheel", files, tag="py3-none-any")
    prefixes = tmp_path / "a", tmp_path / ("b" * 130)
    for prefix in prefixes:
        venv.create(prefix, symlinks=True)
        installer.install(prefix / "bin/python", wheel, what="uv", log=tmp_path / "log")
    footprints = [SimpleNamespace(prefix=p, imported=SimpleNamespace(prefix=p)) for p in prefixes]
    sides, (a, b) = SimpleNamespace(footprints=footprints), (each / "bin" for each in prefixes)
    assert (b / "work").read_text().startswith("#!/bin/sh")
    assert packages._are_alike(sides, a / "work", b / "work")
    assert not packages._are_alike(sides, a / "work", b / "other")


def test_libraries_with_two_names_and_the_same_exports_are_counterparts(explain, tmp_path):
    wheels = []
    for name, us in (("quick", 2000), ("plain", 20000)):
        soname = f"lib{name}.so"
        work = compile_library(
            tmp_path / name / soname, sleeping("work", us), f"-Wl,-soname,{soname}"
        )
        caller = "int work(void); int call(void) { return work(); }"
        library = compile_library(
            tmp_path / name / "libcaller.so", caller, work, "-Wl,-rpath,$ORIGIN"
        )
        files = {"demo/__init__.py": LOADS, "demo/libcaller.so": library, f"demo/{soname}": work}
        wheels.append(build_wheel(tmp_path / name, files))
    assert standings(explain(CALLS, wheels, profiles=False)) == {"library:quick": "cause"}


def test_a_hybrid_with_another_setting_writes_nothing_into_its_sides_files(explain, tmp_path):
    source = """import os
def work():
    open(f"{__path__[0]}/for-{os.environ['PAUSE']}", "w").close()
    time.sleep(float(os.environ["PAUSE"]))
"""
    sides = [
        Side(label, pure(tmp_path / label, source, label, "table"), variables={"PAUSE": pause})
        for label, pause in (("1.0", "0.002"), ("2.0", "0.02"))
    ]
    gap = explain(CALLS.replace("demo", "table"), sides, profiles=False)
    assert causes(gap) == [("settings", "confirmed")]
    for side in sides:
        written = cache.root().glob(f"environments/table-{side.label}-*/lib/*/*/table/for-*")
        assert {each.name for each in written} == {f"for-{side.variables['PAUSE']}"}


def settings(**arguments):
    return Side("a", PYTHON), Side("b", PYTHON, {k: str(v) for k, v in arguments.items()})


@pytest.mark.parametrize("fault", ["crash", "hang"])
def test_a_hybrid_that_fails_costs_only_its_own_experiment(explain, monkeypatch, fault):
    monkeypatch.setattr("wheelgap.measure.session.HYBRID_PATIENCE_SECONDS", 1.5)
    script = PAUSES + "    if 'guard' in given and 'fault' not in given: raise ValueError\n"
    gap = explain(script, settings(one=1, fault=fault, guard=1))
    assert [(each.differences, each.status) for each in gap.causes] == [
        (("setting:one",), "confirmed")
    ]
    assert standings(gap)["setting:guard"] == "not swappable"


def test_gaps_of_one_job_share_their_rounds(explain, tmp_path):
    (a, one), (_, other) = settings(one=1), settings(other=1)
    log = tmp_path / "starts"
    logs = f"def setup(c):\n    open({str(log)!r}, 'a').write('b' if c.arguments else 'a')"
    first, second = explain(f"{PAUSES}{logs}\n    return c", (a, one), (a, other))
    assert (first.remedy, second.remedy) == ("Drop one", "Drop other")
    starts = log.read_text()
    assert starts.count("a") <= 5 and starts.count("b") >= 8


def test_without_a_measurement_a_difference_is_no_cause(explain, native):
    gap = explain(CALLS, (native("a", us=2000), native("b", us=20000)), experiments=False)
    assert (gap.causes, standings(gap)) == ((), {"library:work": "not tested"})


def test_a_crash_in_one_sides_sample_costs_no_explanation(explain):
    script = f"{PAUSES}def sample(context): __import__('os').abort() if context.arguments else 0"
    gap = explain(script, settings(one=1))
    assert (causes(gap), gap.comparison.outputs.equal) == ([("settings", "confirmed")], None)
