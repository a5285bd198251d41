"""Suites on real wheels, with their tools from the package index."""

import json

import pytest

from tests.wheels import build_wheel

pytestmark = pytest.mark.e2e

CODE = """import time
def read(n): time.sleep(n * {})
def write(): time.sleep({})
def idle(): time.sleep(0.002)
"""
SUITE = """
import demo, iniconfig
class Read:
    params = [1, 2, 3]
    def time_read(self, n): demo.read(n)
def time_write(): demo.write()
def time_idle(): demo.idle()
def track_size(): return 1
"""


@pytest.fixture
def wheels(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "benchmarks").mkdir()
    (tmp_path / "benchmarks/files.py").write_text(SUITE)
    return [
        build_wheel(
            tmp_path,
            {"demo/__init__.py": CODE.format(*times).encode()},
            version=version,
            tag="py3-none-any",
        )
        for version, times in (("1.0", (0.001, 0.002)), ("2.0", (0.004, 0.005)))
    ]


@pytest.mark.usefixtures("simulated_clock")
def test_benchmarks_with_one_cause_share_one_search(wheelgap, wheels, tmp_path):
    (tmp_path / "asv.conf.json").write_text('{"matrix": {"iniconfig": []}}')
    code, out, _ = wheelgap("explain", *wheels, "--workload=benchmarks", "--no-profile", "--json")
    gaps = {gap["workload"].partition("::")[2]: gap for gap in json.loads(out)["gaps"]}
    assert code == 0 and gaps.pop("time_idle")["verdict"] == "same"
    functions = {name: gap["causes"][0]["changes"][0]["function"] for name, gap in gaps.items()}
    assert functions == {"time_write": "write"} | {
        f"Read.time_read({n})": "read" for n in (1, 2, 3)
    }
    assert sorted(bool(gap["same_cause_as"]) for gap in gaps.values()) == [False, False, True, True]


@pytest.mark.usefixtures("simulated_clock")
def test_the_gate_names_each_slower_benchmark_and_passes_without_one(wheelgap, wheels):
    old, new = wheels
    asked = "check", new, "--baseline", old, "--workload=benchmarks", "--json"
    code, out, _ = wheelgap(*asked)
    assert code and "--with iniconfig" in out
    code, out, _ = wheelgap(*asked, "--with=iniconfig", "--select=write", "--select=idle")
    errors = [each for each in json.loads(out)["findings"] if each["severity"] == "error"]
    assert [(each["rule"], "time_write" in each["message"]) for each in errors] == [("speed", True)]
    assert wheelgap(*asked, "--with=iniconfig", "--select=idle", "--select=size")[0] == 0


@pytest.mark.usefixtures("simulated_clock")
def test_a_matrix_runs_a_suite(wheelgap, wheels, tmp_path):
    (tmp_path / "matrix.yaml").write_text(
        "format: 1\nproject: demo\nbuilds:\n"
        + "".join(
            f"  - {{route: local, name: {n}, path: {w.name}}}\n"
            for n, w in zip(("old", "new"), wheels, strict=True)
        )
        + "compare:\n  - {baseline: local-old, candidates: '*new*', workloads: benchmarks/}\n"
    )
    options = "--with=iniconfig", "--select=write", "--select=idle", "--no-experiments"
    _, out, err = wheelgap("run", *options, "--out=out")
    assert "1 slower, 1 same, of 2 benchmarks" in out, out + err
