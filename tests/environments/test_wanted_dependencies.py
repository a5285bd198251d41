"""An environment with extras, with further requirements, or with the releases of its time."""

import sys
import zipfile
from pathlib import Path

import pytest

from tests.wheels import build_wheel
from wheelgap import targets
from wheelgap.environments import conda, creating, virtualenvs
from wheelgap.environments.wanted_dependencies import Dependencies
from wheelgap.errors import BadInput, BuildFailed
from wheelgap.index.pythons import OWN_PYTHON
from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.measure import requests
from wheelgap.measure.model import Measuring
from wheelgap.measure.variants import VariantSet

OF_ITS_TIME = Dependencies(of_its_time=True)


@pytest.fixture(autouse=True)
def this_python(monkeypatch):
    monkeypatch.setattr(creating, "PYTHONS", (OWN_PYTHON,))
    monkeypatch.setattr(conda, "python", lambda _: Path(sys.executable))


@pytest.fixture
def choose(monkeypatch, tmp_path):
    """The environments that wheels would get. Nothing is installed or imported."""
    monkeypatch.setattr(virtualenvs, "install", lambda *_: tmp_path)
    monkeypatch.setattr(creating, "_imported", lambda environment, _: environment)
    return lambda wheels, wanted: creating.for_wheels(wheels, dependencies=[wanted] * len(wheels))


def needing(*lines):
    return [f"Requires-Dist: {line}" for line in lines]


def stamped(wheel, year, month=6, day=1):
    """The wheel, with its members dated as a builder would have on that day."""
    with zipfile.ZipFile(wheel) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name, (year, month, day, 0, 0, 0)), content)
    return wheel


@pytest.fixture
def with_extras(served):
    for name in "speedup", "unasked":
        served.publish(name)
    lines = needing("speedup; extra=='fast'", "demo[fast]; extra=='all'", "unasked; extra=='docs'")
    extras = [f"Provides-Extra: {name}" for name in ("fast", "all", "docs")]
    return served.publish(metadata=[*extras, *lines])


def test_a_targets_extras_are_installed_on_its_side_alone(with_extras):
    typed = ["demo==1.0", "demo[ALL]==1.0@threads=1"]
    sides, (job,) = requests.sides_and_jobs(
        typed, Measuring(workloads=(WorkloadSpec("len([])"),)), None
    )
    variant_set = VariantSet(job)
    places = [variant_set.environments[variant].prefix for variant in variant_set.join(sides)]
    held = [{path.parent.name for path in each.glob("lib/*/*/*/__init__.py")} for each in places]
    assert held == [{"demo"}, {"demo", "speedup"}]


def test_a_file_may_have_extras_and_a_misspelt_one_is_refused(with_extras):
    target = targets.resolve_runnable(f"{with_extras}[fast, docs]")
    assert (target.path, target.extras) == (with_extras, ("docs", "fast"))
    with pytest.raises(BadInput, match=r"demo 1\.0 has no extra 'fsat'\. Did you mean 'fast'"):
        targets.resolve("demo[fsat]")


def test_further_requirements_reach_both_sides_and_are_never_dropped(served, choose):
    for name, version in ("numpy", "1.23.5"), ("numpy", "1.26"), ("numpy", "2.0"), ("more", "1"):
        served.publish(name, version)
    # MXNet's own pin would take NumPy 1.23.5.
    wheels = served.publish("mxnet"), served.publish(metadata=needing("numpy<2"))
    found = choose(wheels, Dependencies(requirements=("more", "numpy<2")))
    assert [each.table.versions for each in found] == [{"more": "1", "numpy": "1.26"}] * 2
    fits, conflicts = choose(wheels, Dependencies(requirements=("numpy==2.0",)))
    assert fits.table.versions == {"numpy": "2.0"}
    assert "numpy<2, numpy==2.0" in conflicts.reason
    assert "absent was not found" in choose(wheels, Dependencies((), ("absent",)))[0].reason


def test_a_requirement_that_cannot_apply_is_named(served, choose):
    with pytest.raises(BadInput, match="'numpy=1' is not a requirement"):
        Dependencies(requirements=("numpy=1",))
    with pytest.raises(BadInput, match="names the package under test"):
        choose([served.publish()], Dependencies(requirements=("Demo<1",)))
    (found,) = choose([Path(sys.executable)], Dependencies(requirements=("more",)))
    assert "not more" in found.notes[-1]


@pytest.fixture(params=["upload times", "dates in wheels"])
def release(served, request):
    """Publish a release in the middle of a year."""

    def publish(name, version, year, *needs, **options):
        wheel = served.publish(name, version, metadata=needing(*needs), **options)
        if request.param == "dates in wheels":
            return stamped(wheel, year)
        served.uploaded[wheel.name] = f"{year}-06-01T12:00:00Z"
        return wheel

    return publish


def test_a_release_gets_the_dependencies_of_its_time(release, choose):
    for version, year in ("1", 2017), ("2", 2019), ("3", 2021), ("4", 2023):
        release("low", version, year)
    release("middle", "1", 2018, "low")
    old, new = release("demo", "1", 2019, "middle"), release("demo", "2", 2022, "low")
    demanding = release("demo", "3", 2019, "low>2")

    def lows(wheels, wanted=OF_ITS_TIME):
        return [each.table.versions["low"] for each in choose(wheels, wanted)]

    assert lows([old], Dependencies()) == ["4"]
    assert (lows([old]), lows([new]), lows([demanding])) == (["2"], ["3"], ["3"])
    assert lows([new, old]) == ["2", "2"]
    assert "demo 1 came out on 2019-06-01" in choose([old], OF_ITS_TIME)[0].notes[0]


def test_the_python_is_one_that_has_wheels_of_that_time(release, choose, monkeypatch):
    monkeypatch.setattr(creating, "PYTHONS", ("3.12", "3.8"))
    release("low", "1", 2019, tag="cp38-none-any")
    release("low", "2", 2023)
    wheels = release("demo", "2", 2024, "low"), release("demo", "1", 2019, "low")
    found = [(each.table.python, each.table.versions) for each in choose(wheels, OF_ITS_TIME)]
    assert found == [("3.8", {"low": "1"})] * 2


def test_a_builders_fixed_date_is_not_taken_for_the_releases(served, choose, tmp_path):
    for version, year in ("1", 2019), ("2", 2023):
        stamped(served.publish("low", version), year)
    wheel = build_wheel(tmp_path, {"demo.py": ""}, metadata=needing("low"))
    (found,) = choose([stamped(wheel, 2020, 2, 2)], OF_ITS_TIME)
    assert found.table.versions == {"low": "2"}
    assert "Neither the index nor its wheel tells when demo 1.0 came out." in found.notes


def test_the_newest_release_that_works_is_found_by_trying(served, tmp_path):
    releases = ["1.0", "2.0", "3.0", "4.0"]
    for version in releases:
        build_wheel(served.folder, {"low.py": f"V = {version}"}, name="low", version=version)
    wheel = build_wheel(tmp_path, {"top.py": ""}, name="top", metadata=["Requires-Dist: low<2"])

    def newest(statement):
        code = f"import os, low, top; {statement}"
        return creating.newest_working(wheel, code, "Low", releases, python=OWN_PYTHON)

    assert newest("assert low.V < 4") == "3.0"
    with pytest.raises(BuildFailed, match=r"imports with no Low from 1\.0 on"):
        newest("assert False")
    with pytest.raises(BuildFailed, match=r"crashed with Low 3\.0"):
        newest("os._exit(9)")
