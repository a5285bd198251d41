"""Suites under their real tools, on a simulated clock. Each side is a folder with a package."""

import sys
from pathlib import Path

import pytest

from wheelgap.errors import BadInput
from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.measure import planner
from wheelgap.measure.model import Comparison, Job, Side
from wheelgap.measure.sampling import Rules
from wheelgap.measure.session import Ask
from wheelgap.report import comparisons

pytestmark = pytest.mark.usefixtures("simulated_clock")

PACKAGE = "import time\nNEW = {new}\ndef read(n=1): time.sleep(0.002 * n)\n"
PACKAGE += "def write(): time.sleep(0.002 + 0.004 * NEW)\n"
SOURCES = "raise SystemExit('The sources were imported.')\n"
ONE_ROUND = 0.001


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Gives each result by the last part of its name, and sees that the project is left alone."""
    (project := tmp_path / "project").mkdir()
    monkeypatch.chdir(project)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")

    def results(typed, files, budget=ONE_ROUND, plugin="benchmark", package="demo", **job):
        write(project, files)
        sides = []
        for label in "ab":
            write(tmp_path / label, {f"{package}/__init__.py": PACKAGE.format(new=label == "b")})
            given = {
                "PYTHONPATH": str(tmp_path / label),
                "PYTEST_PLUGINS": f"pytest_{plugin}.plugin",
            }
            sides.append(Side(label, Path(sys.executable), variables=given))
        before = sorted(project.rglob("*"))
        ask = Ask(
            *sides, Job(WorkloadSpec(typed), **job), budget or 60, has_default_budget=not budget
        )
        found = planner.compare_all([ask], Rules())[ask]
        assert sorted(project.rglob("*")) == before
        return {each.workload.rpartition("::")[2]: each for each in found}

    return results


def ratios(found):
    return {n: round(1 / c.ratio, 1) for n, c in found.items() if isinstance(c, Comparison)}


def test_only_what_moved_is_timed_again_and_all_is_in_one_table(run):
    suite = "import demo\nclass Read:\n    params = [1, 2]\n"
    suite += "    def time_read(self, n): demo.read(n)\ndef time_write(): demo.write()\n"
    found = run("benchmarks", {"benchmarks/files.py": suite}, budget=None)
    assert {name: each.verdict for name, each in found.items()} == {
        "Read.time_read(1)": "same",
        "Read.time_read(2)": "same",
        "time_write": "slower",
    }
    assert [bool(each.stretches) for each in found.values()] == [False, False, True]
    assert found["time_write"].workload == "benchmarks/files.py::time_write"
    lines = comparisons.render(list(found.values()), []).splitlines()
    assert lines[0] == "benchmarks   1 slower, 2 same, of 3 benchmarks"
    assert lines[4].split()[0::8] == ["slower", "time_write"]


def test_pytest_sets_up_each_benchmark_and_runs_its_checks(run):
    conftest = """
import pytest
@pytest.fixture(scope="session")
def library():
    open("made.txt", "x").close()
    open(__file__ + ".out", "x").close()
    import demo
    return demo
"""
    tests = """
import os, time, pytest
@pytest.mark.parametrize("n", [1, 2])
def test_read(benchmark, library, n):
    assert benchmark(lambda self: library.read(self) or "done", self=n) == "done"
    assert benchmark.stats
def test_pedantic(benchmark, library):
    def setup():
        time.sleep(0.004)
        return ([1],), {}
    benchmark.pedantic(lambda once: (once.pop(), library.write()), setup=setup, rounds=3)
def test_wrong(benchmark, library):
    benchmark(library.read)
    assert not library.NEW, "another answer"
def test_crash(benchmark, library): benchmark(os.abort if library.NEW else library.read)
def test_new(benchmark, library): benchmark(library.read if library.NEW else library.absent)
def test_skipped(benchmark): pytest.skip("Not here")
def test_other(): raise SystemExit
"""
    settings = "[pytest]\naddopts = --benchmark-skip --cov demo -n auto -x -m 'not benchmark'\n"
    files = {"conftest.py": conftest, "tests/test_a.py": tests, "pytest.ini": settings}
    found = run("tests", files | {"tests/test_b.py": "import wg_absent  # for a benchmark\n"})
    assert ratios(found) == {"test_read[1]": 1, "test_read[2]": 1, "test_pedantic": 3}
    assert {
        name: (each.target, each.failed, each.is_excused)
        for name, each in found.items()
        if name not in ratios(found)
    } == {
        "test_wrong": ("b", True, False),
        "test_crash": ("b", True, False),
        "test_new": ("a", True, True),
        "test_skipped": ("a", False, True),
        "tests/test_b.py": ("a", True, False),
    }
    assert "another answer" in found["test_wrong"].reason
    assert "needs the package that has wg_absent" in found["tests/test_b.py"].reason


def test_codspeeds_mark_and_fixture(run):
    tests = """
import demo, pytest
@pytest.mark.benchmark
def test_marked(tmp_path): demo.write()
def test_fixture(codspeed_benchmark): codspeed_benchmark(demo.read)
@pytest.mark.parametrize("n", [1] + [2] * demo.NEW)
def test_more(codspeed_benchmark, n): codspeed_benchmark(demo.read)
"""
    found = run("test_a.py", {"test_a.py": tests}, plugin="codspeed")
    assert ratios(found) == {"test_marked": 3, "test_fixture": 1, "test_more[1]": 1}
    assert found["test_more[2]"].reason == "Only the other side has this benchmark."


TEST = "import demo\ndef test_write(benchmark): benchmark(demo.write)\n"
INSERT = "import os, sys\nsys.path.insert(0, os.path.dirname(__file__) + '/../src')\n"
INSIDE = TEST.replace("import demo", "import demo\nfrom .. import write")


@pytest.mark.parametrize(
    ("typed", "files"),
    [
        (
            "tests",
            {
                "pytest.ini": "[pytest]\npythonpath = . src\npython_files = *.py\n",
                "tests/conftest.py": INSERT,
                "tests/__init__.py": "",
                "tests/test_a.py": TEST,
                "demo/__init__.py": SOURCES,
                "src/demo/__init__.py": SOURCES,
            },
        ),
        *(
            (
                "demo/tests",
                {
                    "pytest.ini": f"[pytest]\naddopts = --import-mode={mode}\n",
                    "demo/__init__.py": SOURCES,
                    "demo/tests/__init__.py": "",
                    "demo/tests/test_a.py": INSIDE,
                },
            )
            for mode in ("prepend", "importlib")
        ),
        (
            "speed",
            {
                "speed/a.py": f"{INSERT}import demo\ndef time_write(): demo.write()\n",
                "src/demo/__init__.py": SOURCES,
            },
        ),
    ],
)
def test_the_sides_package_is_imported_and_never_the_sources(run, typed, files):
    assert list(ratios(run(typed, files)).values()) == [3]


def test_the_sources_do_not_stand_in_for_a_package_that_a_side_lacks(run):
    files = {"src/demo/__init__.py": PACKAGE.format(new=0), "speed/a.py": f"{INSERT}import demo\n"}
    files["speed/a.py"] += "def time_write(): demo.write()\n"
    (only,) = run("speed", files, package="other").values()
    assert "This side has not installed demo" in only.reason


def test_asvs_set_ups_skips_and_other_kinds(run, tmp_path, monkeypatch):
    suite = f"""
import os, time, demo
class Files:
    params = [1, 2], ["a"]
    def setup_cache(self):
        with open({str(tmp_path / "made")!r}, "a") as log: log.write(".")
        open("data", "x").close()
        return 2
    def setup(self, cached, n, _):
        if n == 2: raise NotImplementedError
        time.sleep(0.004)
        self.once = [os.stat("data")]
        open("lock", "x").close()
    def teardown(self, *_): os.remove("lock")
    def time_write(self, cached, n, _): self.once.pop(), demo.write()
    def time_again(self, cached, n, _): demo.read(cached)
def time_hangs(): time.real_sleep(60 * demo.NEW)
def time_last(): demo.read()
def track_size(): return 1
def timeraw_start(): return "import demo"
"""
    monkeypatch.setattr("wheelgap.measure.suites.session.LEAST_PATIENCE_SECONDS", 3)
    found = run("benchmarks", {"benchmarks/__init__.py": "", "benchmarks/a.py": suite})
    timed = {"Files.time_write(1, 'a')": 3, "Files.time_again(1, 'a')": 1, "time_last": 1}
    assert ratios(found) == timed
    assert (tmp_path / "made").read_text() == ".."
    assert "gave no answer" in found["time_hangs"].reason
    excused = [name for name, each in found.items() if getattr(each, "is_excused", False)]
    assert len(excused) == 4 and {"track_size", "timeraw_start"} < {*excused}


def test_a_choice_of_nothing_is_refused_with_some_names(run):
    with pytest.raises(BadInput, match=r"None of the 1 benchmark .* They are a\.py::time_a"):
        run("a.py", {"a.py": "def time_a(): pass\n"}, select=("b",))


def test_one_benchmark_is_an_ordinary_workload(run):
    files = {"tests/test_a.py": TEST}
    (only,) = run("tests/test_a.py::test_write", files, suite=WorkloadSpec("tests")).values()
    assert (round(1 / only.ratio, 1), only.item) == (3, "call")
    assert only.memory.a_peak and only.startup.a_seconds is None
    assert "left to the benchmark's own assertions" in only.outputs.summary
