"""The names of Pythons, and which one a wheel is given."""

import platform
import subprocess
import sys

import pytest

from tests.wheels import build_wheel
from wheelgap import matrix
from wheelgap.environments import dependency_search
from wheelgap.errors import BadInput
from wheelgap.index import published, pythons, requirements

HERE = f"linux_{platform.machine()}"


def needs(folder, tag, name="thing"):
    return requirements.read(build_wheel(folder, {f"{name}.py": ""}, name=name, tag=tag))


def chosen(*wheels):
    """The Python of each wheel, where every import works and nothing needs resolving."""
    searches = [dependency_search.Search(each, lambda table: None) for each in wheels]
    return [each.table.python for each in dependency_search.together(searches, pythons.PYTHONS)]


def test_an_interpreter_prints_the_name_by_which_we_know_it():
    printed = subprocess.check_output([sys.executable, "-c", pythons.PRINT_NAME], text=True)
    assert printed.strip() == pythons.OWN_PYTHON == pythons.PYTHONS[0]


@pytest.mark.parametrize(
    ("name", "abi", "spec"),
    [
        ("3.7", "cp37m", "python 3.7.*"),
        ("3.15", "cp315", "python 3.15.* *_cp315"),
        ("3.14t", "cp314t", "python 3.14.* *_cp314t"),
    ],
)
def test_a_name_gives_its_abi_and_its_package(name, abi, spec):
    assert name in pythons.PYTHONS
    assert (pythons.abi_tag(name), pythons.conda_spec(name)) == (abi, spec)


@pytest.mark.parametrize(
    ("tag", "fitting"),
    [("cp315-cp315", ["3.15"]), ("cp314-cp314t", ["3.14t"]), ("cp314-abi3", ["3.14", "3.15"])],
)
def test_a_wheel_fits_only_the_builds_that_its_tag_names(tmp_path, tag, fitting):
    wheel = needs(tmp_path, f"{tag}-{HERE}")
    assert pythons.oldest_first(filter(wheel.fits, pythons.PYTHONS)) == fitting


def test_a_free_threaded_python_is_tried_only_where_a_wheel_needs_it(tmp_path, monkeypatch):
    monkeypatch.setattr(dependency_search, "resolve", lambda r: dependency_search.Table(r.python))
    pure, free = needs(tmp_path, "py3-none-any"), needs(tmp_path, f"cp314-cp314t-{HERE}", "free")
    tried = pythons.suiting(pure.fits, pythons.PYTHONS)
    assert {each for each in tried if pythons.is_free_threaded(each)} <= {pythons.OWN_PYTHON}
    assert chosen(pure, free) == ["3.14t", "3.14t"]


def test_the_index_tells_the_two_builds_of_a_release_apart(tmp_path, monkeypatch):
    for abi in "cp314", "cp314t":
        build_wheel(tmp_path / "links", {}, name="thing", tag=f"cp314-{abi}-{HERE}")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path / "links"))
    assert "-cp314t-" in published.offered("thing", python="3.14t").name
    assert "-cp314-cp314-" in published.offered("thing", python="3.14").name
    with pytest.raises(BadInput, match=r"It has one for 3\.14, 3\.14t\."):
        published.offered("thing", python="3.15")


def cells(folder, python):
    text = f"project: thing\nbuilds:\n- {{route: pip, thing: 1.0, python: {python}}}\n"
    (folder / "matrix.yaml").write_text(text)
    return matrix.load(folder / "matrix.yaml").cells


def test_a_matrix_names_each_build(tmp_path):
    found = cells(tmp_path, "[3.14, 3.14t, 3.15]")
    assert [cell.id for cell in found] == ["pip-1.0-py3.14", "pip-1.0-py3.14t", "pip-1.0-py3.15"]


@pytest.mark.parametrize(("typed", "advice"), [("cp314t", r"mean '3\.14t'"), ("3.12t", "13 on")])
def test_a_wrong_name_gets_advice(tmp_path, typed, advice):
    with pytest.raises(BadInput, match=advice):
        cells(tmp_path, typed)
