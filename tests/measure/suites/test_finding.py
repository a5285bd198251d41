"""Telling a suite from its files, and finding what it needs."""

from pathlib import Path

import pytest

from wheelgap import options
from wheelgap.errors import BadInput
from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.measure import catalog, requests
from wheelgap.measure.suites import dependencies

FIXTURE = "def test_a(benchmark): pass\n"
ASV = "class Sums:\n    def time_sum(self): pass\n"


@pytest.fixture
def suite(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def find(typed, files):
        for name, text in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text, newline="")
        return catalog.find(WorkloadSpec(typed)).suite

    return find


def test_a_misspelt_folder_is_offered(suite):
    with pytest.raises(BadInput, match="Did you mean 'benchmarks'"):
        suite("benchmark", {"benchmarks/a.py": ASV})


@pytest.mark.parametrize(
    ("text", "runners"),
    [
        (FIXTURE, ("pytest", "pytest-benchmark")),
        (f"@pytest.mark.benchmark(group='a')\n{FIXTURE}", ("pytest", "pytest-benchmark")),
        ("@pytest.mark.benchmark\ndef test_a(): pass\n", ("pytest", "pytest-codspeed")),
        (f"import pytest_codspeed\n{FIXTURE}", ("pytest", "pytest-codspeed")),
        (ASV, ("asv-runner>=0.3",)),
    ],
)
def test_the_tool_is_told_from_the_text(suite, text, runners):
    assert suite("speed", {"speed/test_a.py": text}).runners == runners
    assert suite("other/a.py", {"other/a.py": text}).runners == runners


def test_a_script_stays_a_script_whatever_else_it_defines(suite):
    assert not suite("work.py", {"work.py": "def time_it(): pass\ndef turn(state): pass\n"})


def test_of_a_whole_project_only_asvs_folder_is_taken(suite, tmp_path):
    files = {"setup.py": "", "bench/asv.conf.json": '{"matrix": {"six": []}}', "bench/b/a.py": ASV}
    found = suite(".", files)
    assert (found.home, found.root) == (tmp_path / "bench/b", tmp_path)
    assert list(map(str, dependencies.stated(found))) == ["six"]


def test_names_count_from_what_was_typed(suite, monkeypatch):
    suite("tests", {"pyproject.toml": "", "tests/a/test_a.py": FIXTURE})
    monkeypatch.chdir("tests")
    found, known = suite("a", {}), "tests/a/test_a.py::test_a[x/y::z]"
    assert found.name_of(known) == "a/test_a.py::test_a[x/y::z]"
    assert found.id_of(found.name_of(known)) == known


@pytest.mark.parametrize(
    ("within", "patterns", "chosen"),
    [
        ("", ["read[1]"], ["test_read[1]"]),
        ("", ["a.py*all", "[2"], ["test_read[2]", "test_read_all"]),
        ("::test_read", [], ["test_read[1]", "test_read[2]"]),
    ],
)
def test_choosing_benchmarks(suite, within, patterns, chosen):
    found = suite(f"test_a.py{within}", {"test_a.py": FIXTURE})
    names = ["test_read[1]", "test_read[2]", "test_read_all"]
    assert [each for each in names if found.has(f"test_a.py::{each}", patterns)] == chosen


def test_requirements_come_from_extras_groups_and_files(suite):
    project = """
[project]
name = "My.Demo"
optional-dependencies = {tests = ["a>1", "my-demo[plots]"], plots = ["b"], docs = ["no"]}
[dependency-groups]
bench = [{include-group = "base"}, "c @ https://example.org/c.whl"]
base = ["d; python_version > '3'", {include-group = "bench"}]
"""
    files = {
        "pyproject.toml": "\ufeff" + project.replace("\n", "\r\n"),
        "requirements/test.txt": "-r more.txt\n-e .\ne==1 \\\n  --hash=sha256:0  # why\n",
        "requirements/more.txt": "-r test.txt\nf\n",
        "requirements/lint.txt": "no\n",
        "tests/test_a.py": FIXTURE,
    }
    found = sorted(map(str, dependencies.stated(suite("tests", files))))
    assert found == ["a>1", "b", 'd; python_version > "3"', "e==1", "f"]


def test_asvs_settings_may_have_comments(suite):
    settings = """{  // the "project"
        "benchmark_dir": "speed", "project_url": "http://example.org", /* and */
        "matrix": {"req": {"a": [], "pip+b": ["1.2", "2"], "c": [null, ""], "d": null,},},
    }"""
    found = suite("speed", {"asv.conf.json": "\ufeff" + settings, "speed/a.py": ASV})
    assert list(map(str, dependencies.stated(found))) == ["a", "b==1.2", "c"]
    with pytest.raises(BadInput, match=r"asv\.conf\.json cannot be read"):
        suite("speed", {"asv.conf.json": "{"})


def test_mistakes_are_refused_before_anything_is_installed(suite):
    with pytest.raises(BadInput, match=r"no benchmark in tests\. A benchmark is a test that takes"):
        suite("tests", {"tests/test_a.py": "def test_a(): pass\n"})
    with pytest.raises(BadInput, match="--select chooses among a suite's benchmarks"):
        requests.jobs(options.measuring(workloads="1 + 1", select="a"))
