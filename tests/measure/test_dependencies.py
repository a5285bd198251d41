"""`--with`, and the second try on the dependencies of a release's own time."""

import json
import shlex
import sys
from pathlib import Path

import pytest

from wheelgap.environments import conda, creating
from wheelgap.index.pythons import OWN_PYTHON
from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.measure import planner
from wheelgap.measure.model import Comparison, Job, Side
from wheelgap.measure.sampling import Rules
from wheelgap.measure.session import Ask
from wheelgap.report.page import reproducing
from wheelgap.system import records

WORK = "import demo; demo.work()"


@pytest.fixture
def wheels(served, monkeypatch, simulated_clock):
    """Two releases that import with any `low`. The first works only with the older one."""
    monkeypatch.setattr(creating, "PYTHONS", (OWN_PYTHON,))
    monkeypatch.setattr(conda, "python", lambda _: Path(sys.executable))

    def publish(name, version, year, source, **options):
        wheel = served.publish(name, version, source, **options)
        served.uploaded[wheel.name] = f"{year}-06-01T12:00:00Z"
        return wheel

    publish("low", "1", 2018, "old = new = 1")
    publish("low", "2", 2023, "new = 1")
    code, needs = "import low, time\ndef work(): time.sleep(low.{} / 100)", ["Requires-Dist: low"]
    return [
        publish("demo", version, 2019, code.format(name), metadata=needs)
        for version, name in (("1", "old"), ("2", "new"))
    ]


def compare(a, b, workload=WORK, **options):
    ask = Ask(Side("a", a), Side("b", b), Job(WorkloadSpec.from_plain(workload)), 0.01, **options)
    return planner.compare([ask], Rules())[0]


def test_a_pin_reaches_both_sides_and_the_command_that_repeats_the_result(wheelgap, wheels):
    options = "--workload", WORK, "--with", "low<2", "--budget", 0.01, "--json"
    (found,) = json.loads(wheelgap("bench", *wheels, *options)[1])["comparisons"]
    assert [found[f"{side}_observed"]["packages"]["low"] for side in "ab"] == ["1", "1"]
    assert not any("own time" in note for note in found["notes"])
    again = shlex.split(reproducing.command(records.convert(found, Comparison)))
    assert again[again.index("--with") + 1] == "low<2"


def test_a_requirement_that_is_none_is_refused_at_once(wheelgap):
    code, _, err = wheelgap("bench", "absent==1", "--workload", "pass", "--with", "numpy=1")
    assert code == 2 and "'numpy=1' is not a requirement" in err


def test_a_workload_that_fails_on_the_newest_dependencies_gets_those_of_its_time(wheels):
    old, new = wheels
    found = compare(old, new, b_must_run_today=True)
    assert found.a_observed.packages["low"] == found.b_observed.packages["low"] == "1"
    assert "failed on the newest dependencies" in "".join(found.notes)

    refused = compare(new, old, b_must_run_today=True)
    assert (refused.target, refused.failed) == ("b", True)

    broken = compare(old, new, "import demo; demo.absent()")
    assert "AttributeError" in broken.reason and "own time either" in broken.reason
