"""Planted changes in real wheels, from the release down. The time goes in simulated sleeps."""

import pytest

from tests.causes.test_swaps import CALLS, pure
from tests.gate import modules
from tests.toolchain import compile_library
from tests.wheels import build_wheel
from wheelgap.causes.inside import descent, diffs
from wheelgap.causes.model import Gap
from wheelgap.report import gaps, markdown
from wheelgap.system import records


def named(gap):
    return [(each.file, each.function, each.status) for each in gap.causes[0].changes]


def test_the_function_that_calls_more_often_is_named_and_not_the_one_that_holds_the_time(
    explain, tmp_path
):
    text = """
def pause(): time.sleep({})
def label(): return {}
def total():
    for _ in range({}): pause()  # ``` <b> \x1b[31m
def work(): return label(), total()
"""
    old = pure(tmp_path / "a", text.format("0.002", "'%d' % 1", 1))
    gap = explain(CALLS, (old, pure(tmp_path / "b", text.format("2 / 1000", "f'{1}'", 40), "2.0")))

    (cause,) = gap.causes
    assert named(gap) == [("demo/__init__.py", "total", "confirmed")]
    assert (cause.component, cause.status, round(cause.share, 1)) == ("demo", "confirmed", 1)
    assert cause.summary.startswith("the change to total() in demo/__init__.py: demo 1.0 in A")
    assert "B calls pause() in __init__.py 40 times as often" in cause.summary
    printed = gaps.render([gap])
    assert "+     for _ in range(40)" in printed and "\x1b" not in printed
    assert "````diff\n" in markdown.render([markdown.Section("", [gaps.answer(gap)])], 10_000)
    records.save(tmp_path / "gap.json", gap)
    assert records.load(tmp_path / "gap.json", Gap) == gap


def test_two_builds_of_one_version_differ_in_a_method_that_only_the_setup_runs(explain, tmp_path):
    text = """
class Job:
    def __init__(self): self.pause = {}
    def run(self): time.sleep(self.pause)
"""
    script = "import demo\ndef setup(_): return demo.Job()\ndef turn(job): job.run()\n"
    gap = explain(script, [pure(tmp_path / str(each), text.format(each)) for each in (0.002, 0.02)])
    assert named(gap) == [("demo/__init__.py", "Job.__init__", "confirmed")]


def test_a_function_that_the_slower_side_no_longer_calls_is_not_blamed(explain, tmp_path):
    text = "def one(): time.sleep({})\ndef work(): {}\n"
    old = pure(tmp_path / "a", text.format(0.002, "one()"))
    gap = explain(CALLS, (old, pure(tmp_path / "b", text.format(0.02, "time.sleep(0.02)"), "2.0")))
    assert named(gap) == [("demo/__init__.py", "work", "confirmed")]


def test_a_function_that_only_a_child_runs_is_found_by_way_of_its_file(explain, tmp_path):
    script = """import subprocess, sys, time, demo
ASK = [sys.executable, "-c", "import demo; print(demo.pause())"]
def setup(_): return float(subprocess.check_output(ASK))
def turn(pause): time.sleep(pause)
"""
    text = "def pause(): return {}\ndef other(): return {}\n"
    old = pure(tmp_path / "a", text.format(0.002, 1))
    gap = explain(script, (old, pure(tmp_path / "b", text.format(0.02, 2), "2.0")))
    assert named(gap) == [("demo/__init__.py", "pause", "confirmed")]


def test_one_of_a_releases_compiled_modules_is_singled_out(explain, tmp_path):
    front = """import ctypes, time
from demo import _a, _b
def work(): time.sleep(sum(ctypes.CDLL(each.__file__).ms() for each in (_a, _b)) / 1000)
"""
    sides = []
    for version, times in (("1.0", ("1", "1")), ("2.0", ("one", "19"))):
        files = {"demo/__init__.py": front}
        for name, ms in zip(("_a", "_b"), times, strict=True):
            code = f"volatile int one = 1; int ms(void) {{ return {ms}; }}"
            source, path = modules.source(code=code, name=name), tmp_path / version / f"{name}.so"
            files[f"demo/{name}{modules.SUFFIX}"] = compile_library(path, source)
        sides.append(build_wheel(tmp_path / version, files, version=version, tag=modules.TAG))
    assert named(explain(CALLS, sides)) == [(f"demo/_b{modules.SUFFIX}", None, "confirmed")]


@pytest.mark.parametrize("versions", [("1.0", "2.0"), ("1.0", "1.0")])
def test_a_data_file_is_singled_out_and_shown(explain, tmp_path, versions):
    front = """import pathlib, time
PAUSE = float(pathlib.Path(__file__).with_name("pause.txt").read_text())
def work(): time.sleep(PAUSE)
"""
    sides = [
        build_wheel(
            tmp_path / pause[:5],
            {"demo/__init__.py": front, "demo/pause.txt": pause, "demo/news.txt": version},
            version=version,
            tag="py3-none-any",
        )
        for version, pause in zip(versions, ("0.002", "0.02" + "0" * 9999), strict=True)
    ]
    gap = explain(CALLS, sides)
    assert named(gap) == [("demo/pause.txt", None, "confirmed")]
    assert gap.causes[0].changes[0].diff.endswith(f"-0.002\n{'+0.02':0<300} …")


def test_of_the_names_under_one_condition_the_one_that_changed_is_named(explain, tmp_path):
    text = "if time:\n    PAUSE = {}\n    def work(): time.sleep(PAUSE)\n"
    gap = explain(CALLS, [pure(tmp_path / str(each), text.format(each)) for each in (0.002, 0.02)])
    assert named(gap) == [("demo/__init__.py", "PAUSE", "confirmed")]


def test_an_error_in_wording_the_changes_leaves_the_release_standing(
    explain, tmp_path, monkeypatch
):
    monkeypatch.setattr(diffs, "of_definitions", lambda *_: 1 / 0)
    old = pure(tmp_path / "a", "def work(): time.sleep(0.002)")
    gap = explain(CALLS, (old, pure(tmp_path / "b", "def work(): time.sleep(0.02)", "2.0")))
    assert (gap.causes[0].status, named(gap), gap.remedy) == ("confirmed", [], "Use demo 1.0")
    assert any("division by zero" in each for each in gap.notes)


def test_with_no_time_to_go_down_the_release_stands_and_a_note_says_so(
    explain, tmp_path, monkeypatch
):
    monkeypatch.setattr(descent, "SECONDS", 0)
    old = pure(tmp_path / "a", "def work(): time.sleep(0.002)")
    gap = explain(CALLS, (old, pure(tmp_path / "b", "def work(): time.sleep(0.02)", "2.0")))
    assert (gap.causes[0].status, named(gap), gap.remedy) == ("confirmed", [], "Use demo 1.0")
    assert any("were not swapped. The time" in each for each in gap.notes)
