"""The example plug-in as pip installs it, and a source build with no plug-in at all."""

import json
import subprocess
import sys

import pytest

from tests import installations
from tests.checkouts import write

pytestmark = pytest.mark.e2e

SUMS = {
    "pyproject.toml": '[build-system]\nrequires = ["setuptools"]\n'
    'build-backend = "setuptools.build_meta"\n[project]\nname = "demo"\nversion = "1.0"\n',
    "setup.py": "from setuptools import Extension, setup\n"
    'setup(ext_modules=[Extension("demo", ["demo.c"])])\n',
    "demo.c": """\
#include <Python.h>
static PyObject *work(PyObject *self, PyObject *none) {
    static unsigned numbers[4096];
    unsigned sum = 0;
    for (int round = 0; round < 50; round++)
        for (int i = 0; i < 4096; i++) sum += numbers[i] += i;
    return PyBool_FromLong(sum != 1);
}
static PyMethodDef methods[] = {{"work", work, METH_NOARGS}, {NULL}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "demo", NULL, 0, methods};
PyMODINIT_FUNC PyInit_demo(void) { return PyModuleDef_Init(&module); }
""",
}
MATRIX = """\
project: demo
builds: {route: source, demo: "1.0", demo_source: demo, python: "3.11", cflags: [-O3, -O0]}
"""


def result(wheelgap, *arguments):
    code, out, err = wheelgap(*arguments, "--json")
    assert code == 0, err
    return json.loads(out)


@pytest.fixture(scope="module")
def with_example(tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--target", site]
    subprocess.run([*pip, installations.EXAMPLE], check=True)
    return installations.runner(site)


@pytest.mark.parametrize(
    ("target", "version", "linkage"),
    [
        ("brotli==1.0.9", "1.0.9", "static"),
        ("brotli==1.1.0", "1.1.0", "static"),
        ("pillow==11.3.0", "1.1.0", "bundled"),
    ],
)
def test_the_example_finds_brotli_in_published_wheels(with_example, target, version, linkage):
    (inside,) = result(with_example, "inspect", "--quick", target)["reports"]
    copies = [each for each in inside["components"] if each["name"] == "brotli"]
    assert {(each["version"], each["linkage"]) for each in copies} == {(version, linkage)}


def test_the_core_alone_compiles_a_project_and_explains_its_gap(tmp_path, monkeypatch):
    core = installations.without_plugins(tmp_path / "core")
    write(tmp_path / "demo", SUMS)
    monkeypatch.chdir(write(tmp_path, {"matrix.yaml": MATRIX}))
    cells = [cell["id"] for cell in result(core, "matrix")["cells"]]
    assert len(result(core, "build")["wheels"]) == 2
    timing = "--setup=import demo", "--workload=demo.work()", "--threads=1"
    (gap,) = result(core, "explain", *cells, *timing)["gaps"]
    assert gap["causes"][0]["status"] == "confirmed"
