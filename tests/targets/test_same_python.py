"""Requirements that are compared get wheels for one Python."""

from pathlib import Path

import pytest
from packaging.tags import platform_tags

from wheelgap import targets
from wheelgap.pipeline import planning, preparing
from wheelgap.pipeline.graph import Graph
from wheelgap.targets import same_python


@pytest.fixture
def wheels(served):
    here = next(iter(platform_tags()))
    offered = {"1": (38, 39, 310), "2": (39, 310, 311), "3": (312,)}
    return {
        (version, python): served.publish(version=version, tag=f"cp{python}-cp{python}-{here}")
        for version, pythons in offered.items()
        for python in pythons
    }


def pythons(*typed):
    found = same_python.resolve(typed, None, targets.resolve_runnable)
    return [each.path.name.split("-")[2] for each in found.values() if each.path.suffix == ".whl"]


def test_requirements_and_files_share_a_python_if_there_is_one(wheels):
    assert pythons("demo==1", "demo==2") == ["cp310", "cp310"]
    assert pythons("demo==1", str(wheels["2", 39])) == ["cp39", "cp39"]
    assert pythons("demo==1", "demo") == ["cp38", "cp312"]


def test_an_installations_python_is_preferred(wheels, tmp_path):
    (python := tmp_path / "python").write_text("#!/bin/sh\necho 3.9")
    python.chmod(0o755)
    assert pythons("demo==1", f"env:{python}") == ["cp39"]


@pytest.fixture
def cells(wheels, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("matrix.yaml").write_text(
        "project: demo\n"
        "builds: [{route: pip, demo: [1, 2, 3]}, {route: pip, demo: 2, python: '3.9'}]\n"
        "compare: [{baseline: pip-1, candidates: pip-*, workloads: 'len([])'}]\n"
    )


def test_published_cells_share_a_python_like_requirements(cells):
    assert pythons("pip-1", "pip-2") == ["cp310", "cp310"]
    assert pythons("pip-1", "pip-2-py3.9") == ["cp39", "cp39"]


@pytest.mark.parametrize(
    ("request_", "expected"),
    [
        ({"cells": ["pip-1", "pip-2"]}, {"pip-1": "cp310", "pip-2": "cp310"}),
        ({"cells": ["pip-1", "pip-3"]}, {"pip-1": "cp38", "pip-3": "cp312"}),
        (
            {"cells": ["pip-1", "pip-2*"], "candidate": "pip-2"},
            {"pip-1": "cp39", "pip-2": "cp39"},
        ),
    ],
)
def test_a_run_takes_its_published_wheels_for_one_python(cells, request_, expected):
    plan = planning.plan(planning.Request(**request_))
    ready = preparing.Preparation(plan, Graph()).prepare(plan.cells)
    assert {each.wheel.cell: each.wheel.path.name.split("-")[2] for each in ready} == expected
