"""A regression in C between two checkouts, named from the profile and proven by rebuilding."""

import json

import pytest

pytestmark = [pytest.mark.e2e, pytest.mark.alone]

SETUP = """from setuptools import Extension, setup
setup(name="summing", version="1.0", ext_modules=[Extension("summing", ["module.c", "sums.c"])])
"""
MODULE = """#include <Python.h>
long total(long count);
static long label(long count) {{ return {}; }}
static PyObject *work(PyObject *self, PyObject *unused) {{
    return PyLong_FromLong(total(100000) + label(3));
}}
static PyMethodDef methods[] = {{{{"work", work, METH_NOARGS}}, {{NULL}}}};
static PyModuleDef module = {{PyModuleDef_HEAD_INIT, "summing", NULL, -1, methods}};
PyMODINIT_FUNC PyInit_summing(void) {{ return PyModule_Create(&module); }}
"""
SUMS = """__attribute__((noipa)) static long spin(long count) {{
    unsigned long state = 1;
    while (count--) state = state * state + count;
    return state & 1;
}}
long unused(void) {{ return {}; }}
{}
long total(long count) {{
{}
    return spin(count);
}}
"""
CHECK = "__attribute__((noipa)) static int check(long count) { return spin(9 * count) > 1; }"


@pytest.fixture
def explain(tmp_path, wheelgap):
    """Each file has a harmless change, and `total` calls a new helper."""
    sources = {
        "old": (MODULE.format("count"), SUMS.format(1, "", "")),
        "new": (
            MODULE.format("count + 0"),
            SUMS.format(2, CHECK, "    if (check(count)) return 2;"),
        ),
    }
    for name, (module, sums) in sources.items():
        (tmp_path / name).mkdir()
        for file, text in {"setup.py": SETUP, "module.c": module, "sums.c": sums}.items():
            (tmp_path / name / file).write_text(text)

    def changes(*options):
        workload = "--workload", "summing.work()", "--setup", "import summing"
        done = wheelgap(
            "explain", tmp_path / "old", tmp_path / "new", *workload, "--json", *options
        )
        return json.loads(done[1])["gaps"][0]["causes"][0]["changes"]

    return changes


def test_the_changed_caller_is_likely_and_shown(explain):
    first, *rest = (each for each in explain() if each["function"])
    assert (first["file"], first["function"], first["status"]) == ("sums.c", "total", "likely")
    assert "+    if (check(count)) return 2;" in first["diff"]
    assert {each["function"] for each in rest} <= {"check"}


def test_a_rebuild_confirms_that_function_and_no_other(explain):
    confirmed = [each for each in explain("--rebuild") if each["status"] == "confirmed"]
    assert [(each["file"], each["function"]) for each in confirmed] == [("sums.c", "total")]
