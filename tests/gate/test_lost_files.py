"""`lost-feature` on a release that lost its own package or its data."""

import pytest

from tests.gate.modules import MEMBER, TAG, source
from tests.wheels import build_wheel

INIT = {"demo/__init__.py": ""}
READING = {"demo/__init__.py": "TABLE = open(os.path.join(HERE, 'data/units.json'))"}
FETCHING = INIT | {"demo/sets/fetch.py": "download('units.json')"}
UNITS = {"demo/data/units.json": "{}"}


@pytest.fixture
def compare(check, tmp_path):
    def call(old, new, *requires):
        metadata = [f"Requires-Dist: {each}" for each in requires]
        candidate = build_wheel(tmp_path, new, version="2.0", metadata=metadata)
        return check(candidate, "--baseline", build_wheel(tmp_path, old))

    return call


@pytest.mark.parametrize(
    ("old", "new", "severity", "said"),
    [
        (INIT | {"helper.py": ""}, {"helper.py": ""}, "error", "the module demo."),
        (INIT, {"src/demo/__init__.py": ""}, "error", "the module demo."),
        (INIT | UNITS, UNITS, "error", "the module demo."),
        (INIT | {"helper.py": ""}, INIT, "warning", "the module helper."),
        (READING | UNITS, READING, "error", "the data file demo/data/units.json."),
        (READING | UNITS, READING | {"demo/data/b.json": ""}, "error", "units.json"),
        (INIT | UNITS, INIT, "warning", "the data file demo/data/units.json."),
        (INIT | UNITS, {"demo/__init__.py": "# once 'units.json'"}, "warning", "units.json"),
        (FETCHING | UNITS, FETCHING, "warning", "units.json"),
        (INIT | {"demo/sub/__init__.py": ""}, INIT, "warning", "the package demo.sub."),
        (INIT | {"demo/py.typed": ""}, INIT, "warning", "demo/py.typed"),
    ],
)
def test_what_was_lost(compare, old, new, severity, said):
    result = compare(old, new)
    assert result.fired == {"lost-feature": severity}
    assert said in result.said


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (READING | UNITS, READING | {"demo/tables/units.json": "{}"}),
        (INIT | {"demo/app.1a2b.js": ""}, INIT | {"demo/app.3c4d.js": ""}),
        (
            INIT
            | {
                "demo/tests/a.json": "",
                "demo/.hash/a.hash": "",
                "demo/_c.c": "",
                "demo/LICENSE.txt": "",
            },
            INIT,
        ),
        (INIT, {"demo.py": ""}),
        (
            INIT | {"demo/sub/__init__.py": "", "demo/tests/__init__.py": ""},
            INIT | {"demo/sub.py": ""},
        ),
    ],
    ids=["moved", "replaced", "not for users", "one file now", "one module now"],
)
def test_ordinary_change_is_no_loss(compare, old, new):
    assert compare(old, new).fired == {}


def test_a_package_may_move_into_a_new_dependency(compare):
    assert compare(INIT, {}, "demo-core").fired == {"lost-feature": "warning"}
    assert compare(INIT, {}, "other").fired == {"lost-feature": "error"}


def test_a_package_of_which_only_the_compiled_module_is_left(check, make):
    module = make.compile(source())
    old = make.wheel(module)
    new = build_wheel(old.parent, {MEMBER: module}, version="2.0", tag=TAG)
    result = check(new, "--baseline", old)
    assert result.fired == {"lost-feature": "error"}
    assert "all the Python files of the module demo" in result.said
