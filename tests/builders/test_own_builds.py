"""Whose a path is, when it is typed in place of a cell's id."""

import pytest

from tests.wheels import build_wheel
from wheelgap import builders
from wheelgap.builders import own_builds


@pytest.mark.parametrize(
    ("file", "text", "cell_id"),
    [
        ("pyproject.toml", '[project]\nname = "My_Demo"\nversion = "1.2"', "source-1.2-from-tree"),
        (
            "pyproject.toml",
            '[project]\nname = "my-demo"\ndynamic = ["version"]',
            "source-from-tree",
        ),
        ("setup.py", "import setuptools\nsetuptools.setup(name='my-demo')", "source-from-tree"),
    ],
)
def test_a_folder_of_sources_is_built_as_its_own_project(tmp_path, file, text, cell_id):
    (vendored := tmp_path / "tree/vendor/lib").mkdir(parents=True)
    (vendored / "libmxnet.so").touch()
    (tmp_path / "tree" / file).write_text(text)
    cell = own_builds.cell(tmp_path / "tree")
    assert (cell.project, cell.id) == ("my-demo", cell_id)
    assert [package.recipe for package in builders.packages(cell)] == ["wheel"]


def test_a_wheel_is_taken_as_it_is(tmp_path):
    wheel = build_wheel(tmp_path, {"demo.py": ""})
    cell = own_builds.cell(wheel)
    assert (cell.project, builders.build(cell).path) == ("demo", wheel)


@pytest.mark.parametrize(
    ("command", "file", "said"),
    [
        ("build", "README", "Give a folder with a pyproject.toml"),
        ("build", "setup.py", "does not state its project's name"),
        ("bench", "README", "cannot be run"),
    ],
)
def test_a_refusal_names_no_other_project(tmp_path, wheelgap, command, file, said):
    (tmp_path / "tree").mkdir()
    (tmp_path / "tree" / file).touch()
    code, _, err = wheelgap(command, tmp_path / "tree")
    assert code == 2 and said in err
    assert "mxnet" not in err.lower()
