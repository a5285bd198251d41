"""Which import is named, from Python's own log of their times."""

import os
import subprocess
import sys

from hypothesis import given
from hypothesis import strategies as st

from wheelgap.causes.usage import imports
from wheelgap.causes.usage.imports import Import


def named(slower, faster, gap):
    found = imports.slow([slower], [faster], gap)
    return [(each.module, each.imported_by, round(each.seconds, 3), each.is_new) for each in found]


def test_pythons_log_is_read_as_a_tree(tmp_path):
    for name, code in {"top": "import left, right", "left": "import leaf"}.items():
        (tmp_path / f"{name}.py").write_text(code)
    for name in ("right", "leaf"):
        (tmp_path / f"{name}.py").touch()
    variables = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    command = [sys.executable, "-c", "import top"]
    log = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
    top = imports.read(log.stderr)[-1]
    assert [each.module for each in top.walk()] == ["top", "left", "leaf", "right"]
    assert [each.module for each in top.inner] == ["left", "right"]


@given(st.lists(st.integers(0, 5), max_size=30), st.text())
def test_no_line_is_lost_whatever_else_is_printed(depths, noise):
    lines = [f"import time:  1 |  1 | {'  ' * depth}m{n}" for n, depth in enumerate(depths)]
    roots = imports.read("\n".join([noise, *lines]))
    assert sum(1 for root in roots for _ in root.walk()) == len(depths)


def test_the_outermost_new_import_is_named_and_not_the_hottest():
    old = [Import("app", 0.01, [Import("app.core", 0.05)])]
    cli = Import("app.cli", 0.001, [Import("rich", 0.2)])
    new = [Import("app", 0.01, [Import("app.core", 0.05), cli])]
    assert named(new, old, 0.2) == [("app.cli", ("app",), 0.201, True)]


def test_a_module_that_got_slower_is_named_and_not_what_imports_it():
    old, new = ([Import("app", 0.01, [Import("tables", own)])] for own in (0.01, 0.21))
    assert named(new, old, 0.2) == [("tables", ("app",), 0.2, False)]


def test_an_import_that_only_moved_costs_nothing():
    old = [Import("app", 0.01, [Import("numpy", 0.3)])]
    new = [Import("app", 0.01, [Import("app.compat", 0.001, [Import("numpy", 0.3)])])]
    assert named(new, old, 0.2) == []


def test_one_disturbed_start_names_nothing():
    usual, disturbed = [Import("app", 0.01)], [Import("app", 0.5)]
    assert imports.slow([usual, disturbed], [usual, usual], 0.2) == ()
