"""The inputs of two builds, read from their wheels' records."""

from dataclasses import replace

import pytest

from tests.causes import cases
from tests.wheels import build_wheel
from wheelgap import builders
from wheelgap.causes.difference import Sides, Value
from wheelgap.causes.differences import inputs
from wheelgap.errors import BuildFailed
from wheelgap.matrix import Cell, Implementation
from wheelgap.system import records
from wheelgap.wheelfile.dist_info import RECORD_OF_INPUTS

pytestmark = pytest.mark.usefixtures("opencv_sdist")

TUNED = Cell("relink", "1.9.1", "4.10.0", Implementation("turbo", "3.1.2"))
PLAIN = Cell("relink", "1.9.1", "3.4.18", Implementation("ijg", "9e"))


@pytest.fixture
def sides(tmp_path):
    """B is the slower. Each wheel holds only the record of its cell, or none."""

    def side(label, cell):
        text = records.document(values=cell)
        record = {f"demo-1.0.dist-info/{RECORD_OF_INPUTS}": text} if cell else {}
        return replace(cases.side(label), wheel=build_wheel(tmp_path / label, record))

    return lambda a, b: Sides(cases.comparison(side("a", a), side("b", b), 1, 2), (None, None))


def test_each_offer_changes_one_input_of_the_slower_side(sides):
    offers = inputs.offers(sides(TUNED, PLAIN))
    assert [(each.component, each.cell, each.seconds > 0) for each in offers] == [
        ("opencv", "relink-1.9.1-cv4.10.0-ijg9e", True),
        ("libjpeg", "relink-1.9.1-cv3.4.18-turbo3.1.2", True),
    ]


def test_one_input_or_a_published_wheel_needs_no_build(sides):
    assert not inputs.offers(sides(TUNED, TUNED.replaced(opencv="3.4.18")))
    assert not inputs.offers(sides(TUNED, None))


def test_a_build_whose_source_the_index_lacks_is_not_offered(sides):
    assert not inputs.offers(sides(TUNED, PLAIN.replaced(opencv="4.9.0")))


def test_a_strangers_record_cannot_have_its_own_flags_run(sides):
    a, b = (
        Cell("source", "1.0", project="demo", cflags=flags, python=python)
        for flags, python in (("-O2", "3.11"), ("-fplugin=./evil.so", "3.12"))
    )
    assert not inputs.offers(sides(a, b))
    assert len(inputs.offers(sides(a, b.replaced(cflags="-O0")))) == 2


def test_the_swap_is_the_wheel_of_the_cell_between(sides, monkeypatch, tmp_path):
    built = []

    def build(cell):
        built.append(cell.id)
        if "ijg" in cell.id:
            raise BuildFailed("no space left")
        return builders.BuiltWheel(cell.id, tmp_path / "between.whl", "0", False)

    monkeypatch.setattr(builders, "check_available", lambda cells: None)
    monkeypatch.setattr(builders, "build", build)
    found = sides(TUNED, PLAIN)
    opencv, libjpeg = inputs.find(found)
    assert (libjpeg.values, built) == ((Value("turbo-3.1.2"), Value("ijg-9e")), [])
    ((edit,),) = libjpeg.swaps()
    assert (edit.side, edit.settings(found.settings[1]).wheel.name) == (1, "between.whl")
    with pytest.raises(BuildFailed):
        opencv.swaps()
