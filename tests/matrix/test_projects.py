"""Matrices of projects other than MXNet."""

import dataclasses
import json
import pickle
from pathlib import Path

import jsonschema
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from packaging.version import Version

from wheelgap import matrix
from wheelgap.builders import draft
from wheelgap.errors import BadInput
from wheelgap.matrix import Cell, projects, schema
from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.pipeline import planning
from wheelgap.report.page import grid
from wheelgap.system import records

CLEAN = """\
format: 1
project: Pillow
builds:
  - {route: pip, pillow: 11.0.0, python: "3.11"}
  - route: source
    pillow: 11.0.0
    python: 3.11
    libjpeg: [turbo-3.1.2, ijg-9e]
    cflags: [-O3, -O0]
    host: [zlib]
compare:
  - {baseline: pip-11.0.0-py3.11, candidates: source-*}
"""
EVERYTHING = """\
project: scikit-image
builds:
  - route: source
    scikit-image: 0.24.0
    scikit-image_source: ../checkout
    blas: [openblas-0.3.30, netlib]
    zlib: ng
    compiler: clang-19
    cflags: -O2 -march=x86-64-v3
    host: [libpng, freetype=2.13]
    config_settings: [{setup-args: [-Db=2, -Da=1], build-dir: b}, none]
  - {route: local, path: dist/mine.whl}
"""


def test_lists_multiply_but_for_host(load):
    assert [cell.id for cell in load(CLEAN).cells] == [
        "pip-11.0.0-py3.11",
        "source-11.0.0-py3.11-turbo3.1.2-o3-with-zlib",
        "source-11.0.0-py3.11-turbo3.1.2-o0-with-zlib",
        "source-11.0.0-py3.11-ijg9e-o3-with-zlib",
        "source-11.0.0-py3.11-ijg9e-o0-with-zlib",
    ]


def test_each_axis_is_under_its_own_name(load, wheelgap):
    cell = load(CLEAN).cells[3]
    assert (cell.project, cell.pillow, cell.libjpeg.flavour) == ("pillow", "11.0.0", "ijg")
    assert dataclasses.asdict(cell)["cflags"] == records.plain(cell)["cflags"] == "-O3"
    listed = json.loads(wheelgap("matrix", "--json")[1])["cells"][3]
    wanted = {"project": "pillow", "pillow": "11.0.0", "libjpeg": "ijg-9e", "host": ["zlib"]}
    assert listed == listed | wanted
    assert "mxnet" not in listed
    assert json.loads(wheelgap("matrix", "--github")[1])["include"][0]["python"] == "3.11"


def test_cells_survive_being_stored_and_sent(load):
    cells = load(EVERYTHING).cells
    assert cells[0].config_settings == ("build-dir=b", "setup-args=-Db=2", "setup-args=-Da=1")
    assert cells[0].files == {"scikit_image_source": Path.cwd().parent / "checkout"}
    assert len({draft.label(cell) for cell in cells}) == 5
    stored = json.loads(records.document(cells=cells))["cells"]
    assert records.convert(stored, tuple[Cell, ...]) == pickle.loads(pickle.dumps(cells)) == cells


@pytest.mark.parametrize("damage", [{"project": "../x"}, {"project": 1}, {"route": "relink"}])
def test_a_damaged_cell_is_no_record(damage):
    with pytest.raises(ValueError):
        records.convert(records.plain(Cell("pip", "1.0", project="demo")) | damage, Cell)


@pytest.mark.parametrize("text", [CLEAN, EVERYTHING], ids=["pillow", "everything"])
def test_the_schema_is_that_of_the_matrixs_project(load, wheelgap, text):
    load(text)
    validator = jsonschema.Draft7Validator(json.loads(wheelgap("matrix", "--schema")[1]))
    validator.validate(yaml.safe_load(text))
    assert not validator.is_valid({"builds": {"route": "pip", "mxnet": "1.9.1"}})


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("opencv-python-headless", "opencv-python-headless"),
        ("Zope.Interface", "zope.interface"),
        ("typing_extensions", "typing-extensions"),
        ("version", "version"),
        *((name, "version") for name in ("path", "host", "route", "id", "files", "class", "2to3")),
    ],
)
def test_any_distributions_name_works(load, name, key):
    loaded = load(f"project: {name}\nbuilds: {{route: pip, {key}: 4.10}}")
    assert [(cell.id, cell.version) for cell in loaded.cells] == [("pip-4.10", "4.10")]
    jsonschema.Draft7Validator.check_schema(schema.schema(matrix.project(name)))


@pytest.mark.parametrize("name", ["path", "blas", "id", "2to3"])
def test_a_name_that_cannot_be_a_key_is_pointed_to_version(load, name):
    with pytest.raises(BadInput, match=r"matrix\.yaml:2: .*`version`"):
        load(f"project: {name}\nbuilds: {{route: pip, {name}: 1.0}}")


@pytest.mark.parametrize(
    ("old", "new", "line", "said"),
    [
        ("Pillow", "pillow==11", 2, "not a distribution's name"),
        ("project: Pillow\n", "", 3, "add `project: NAME`"),
        ("pip, pillow", "pip, mxnet", 4, "Unknown key 'mxnet'"),
        ("route: pip", "route: relink", 4, "Unknown route 'relink' for pillow"),
        ("pillow: 11.0.0,", "pillow: newest,", 4, "not a version of pillow"),
        ('"3.11"', "3.1", 4, "such as 3.11"),
        ('"3.11"', "3.11.4", 4, "Did you mean '3.11'?"),
        ('"3.11"', "3.11, cflags: -O3", 4, "use `route: source`"),
        ("cflags:", "cflag:", 9, "Did you mean 'cflags'?"),
        ("[-O3, -O0]", "O3", 9, "not a line of compiler flags"),
        ("[-O3, -O0]", "-O3, -O0", 9, "as a list"),
        ("host: [zlib]", "host: [elsewhere::zlib]", 10, "not a conda-forge package"),
        ("host: [zlib]", "blas: openblass", 10, "Did you mean 'openblas'?"),
        ("host: [zlib]", "config_settings: fast", 10, "Write each setting"),
    ],
)
def test_a_mistake_is_named_with_its_line_and_a_fix(load, old, new, line, said):
    with pytest.raises(BadInput) as refusal:
        load(CLEAN.replace(old, new, 1))
    assert str(refusal.value).startswith(f"matrix.yaml:{line}: ")
    assert said in str(refusal.value)


def test_different_flags_give_different_labels():
    flags = ["-O3", "-Os", "-OS", "-DA=1", "-Da=1", "-DA=01", "-g", "-march=x86-64-v3", "-I/é"]
    seen = {}

    @given(st.lists(st.sampled_from(flags), min_size=1, max_size=4).map(" ".join))
    def distinct(cflags):
        cell = Cell("source", "1.0", project="demo", cflags=cflags)
        assert seen.setdefault(Version(f"1.0+{draft.label(cell)}"), cflags) == cflags

    distinct()


def test_there_is_no_default_workload_unless_the_project_has_one(load):
    load(CLEAN)
    with pytest.raises(BadInput, match=r"matrix\.yaml:12: .*Add `workloads"):
        planning.plan(planning.Request())
    assert len(planning.plan(planning.Request(workloads=[WorkloadSpec("len('a')")])).timings) == 4
    opencv = "project: opencv-python\nbuilds: {route: pip, opencv-python: [4.9.0.80, 4.10.0.84]}\n"
    load(opencv + "compare: {baseline: pip-4.9.0.80, candidates: pip-*}")
    assert [each.job.workload for each in planning.plan(planning.Request()).timings] == [
        "cv2-input"
    ]


def test_the_reports_grid_has_any_axis(load):
    _, built = grid.grids({cell.id: cell for cell in load(CLEAN).cells})
    assert [row.name for row in built.rows] == ["libjpeg turbo-3.1.2", "libjpeg ijg-9e"]
    assert [column for column, _ in built.rows[0].tiles] == ["cflags -O3", "cflags -O0"]


def test_no_project_takes_an_attribute_of_a_cell_for_its_key():
    public = {name for name in (*dir(Cell), *Cell.__annotations__) if not name.startswith("_")}
    assert public - {"version"} <= projects.RESERVED
