"""Planted leaks, peaks and slow starts in real wheels. Memory is real, and time is simulated."""

import pytest

from tests.wheels import build_wheel
from wheelgap.causes.model import Gap
from wheelgap.report import gaps
from wheelgap.system import records

CALLS = "import demo\ndef turn(_): demo.work()\ndef sample(_): return 1\n"
PLAIN = "import time\ndef work(): time.sleep(0.002)\n"
LEAKS = "import time\nkept = []\ndef work(): time.sleep({}); kept.append(b'x' * 10_000)\n"


@pytest.fixture
def releases(tmp_path):
    def make(*sources):
        return tuple(
            build_wheel(tmp_path, {"demo/__init__.py": source}, version=f"{at}.0")
            for at, source in enumerate(sources, 1)
        )

    return make


def cause_of(gap, measure):
    (other,) = gap.other_gaps
    (cause,) = other.causes
    assert (other.measure, cause.status) == (measure, "confirmed")
    assert cause.share == pytest.approx(1, abs=0.15)
    return cause


def test_a_leak_is_explained_though_the_speed_is_the_same(explain, releases):
    gap = explain(CALLS, releases(PLAIN, LEAKS.format(0.002)))
    assert (gap.verdict, gap.causes, gap.remedy) == ("same", (), None)
    cause = cause_of(gap, "growth")
    assert (cause.remedy[:12], cause.changes[0].function) == ("Use demo 1.0", "work")
    assert gap.comparison.memory.b_growth == pytest.approx(10_000, rel=0.1)
    assert "B leaks 10." in gaps.render([gap])
    assert records.convert(records.plain(gap), Gap).other_gaps == gap.other_gaps


def test_no_remedy_recommends_the_faster_side_if_it_leaks(explain, releases):
    gap = explain(CALLS, releases(PLAIN, LEAKS.format(0.001)))
    assert (gap.verdict, gap.causes[0].status) == ("faster", "confirmed")
    assert gap.remedy == gap.causes[0].remedy
    assert "B, which leaks" in gap.remedy
    assert "Use demo 2.0" not in gaps.render([gap])


def test_a_peak_goes_to_the_dependency_that_holds_it(explain, tmp_path):
    sides = []
    for version, size in ("1.0", 1), ("2.0", 60_000_000):
        table = {"table.py": f"held = b'x' * {size}\n"}
        build_wheel(tmp_path / "links", table, name="table", version=version)
        files, needs = {"demo.py": f"import table\n{PLAIN}"}, [f"Requires-Dist: table=={version}"]
        sides.append(build_wheel(tmp_path, files, version=version, metadata=needs))
    gap = explain(CALLS, sides)
    assert cause_of(gap, "peak").component == "table"
    assert [each.component for each in gap.other_gaps[0].cleared] == ["demo"]


def test_a_slow_start_gets_its_cause_and_its_outermost_new_import(explain, tmp_path):
    # -X importtime reads the real clock.
    files = {
        "demo/extras.py": "from demo import tables\n",
        "demo/tables.py": "import select, time\ntime.sleep(0.1)\nselect.select([], [], [], 0.1)\n",
    }
    sides = [
        build_wheel(tmp_path, files | {"demo/__init__.py": first + PLAIN}, version=version)
        for version, first in (("1.0", ""), ("2.0", "import demo.extras\n"))
    ]
    gap = explain(CALLS, sides)
    assert cause_of(gap, "startup").remedy.startswith("Use demo 1.0")
    slow = gap.other_gaps[0].imports[0]
    assert (slow.module, slow.imported_by, slow.is_new) == ("demo.extras", ("demo",), True)


def test_sides_that_do_not_differ_get_no_further_gap_or_round(explain, releases):
    gap = explain(CALLS, releases(PLAIN, f"{PLAIN}# changed\n"))
    assert (gap.other_gaps, gap.comparison.excesses, len(gap.comparison.pairs)) == ((), (), 5)
