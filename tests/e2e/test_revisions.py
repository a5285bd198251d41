"""Revisions of a C project, built by setuptools through the real ccache."""

import json
import os

import pytest

from tests.checkouts import commit, git, write
from tests.toolchain import compiler
from wheelgap import targets

pytestmark = pytest.mark.e2e

PROJECT = {
    "pyproject.toml": '[build-system]\nrequires = ["setuptools", "setuptools-scm"]\n'
    '[project]\nname = "halved"\ndynamic = ["version"]\n[tool.setuptools_scm]\n',
    "setup.py": "from setuptools import Extension, setup\n"
    "setup(ext_modules=[Extension('halved', ['module.c', 'work.c'])])\n",
    "module.c": "#include <Python.h>\nvoid spin(void);\n"
    "static PyObject *work(PyObject *m, PyObject *_) { spin(); Py_RETURN_NONE; }\n"
    'static PyMethodDef methods[] = {{"work", work, METH_NOARGS}, {0}};\n'
    'static PyModuleDef module = {PyModuleDef_HEAD_INIT, "halved", 0, -1, methods};\n'
    "PyMODINIT_FUNC PyInit_halved(void) { return PyModule_Create(&module); }\n",
    "work.c": '#include "work.h"\nvoid spin(void) { for (volatile int i = 0; i < N; i++); }\n',
    "work.h": "#define N 20000\n",
}


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(folder := commit(tmp_path / "project", PROJECT, tag="v1.0"))
    return folder


def test_a_neighbour_compiles_only_what_its_header_changed(project, tmp_path, monkeypatch):
    # ccache knows a compiler by its bytes, so this one has compiled nothing yet.
    script = f'#!/bin/sh\necho "$*" >> {tmp_path}/calls\nexec {compiler()} "$@"\n'
    (write(tmp_path, {"gcc": script}) / "gcc").chmod(0o755)
    monkeypatch.setenv("CC", os.fspath(tmp_path / "gcc"))
    commit(project, {"work.h": "#define N 30000\n"})

    def compiled(typed):
        write(tmp_path, {"calls": ""})
        version = targets.resolve(typed).path.name.split("-")[1].partition("+")[0]
        calls = map(str.split, (tmp_path / "calls").read_text().splitlines())
        compiles = (each for each in calls if "-c" in each and "-E" not in each)
        return version, [word for each in compiles for word in each if word.endswith(".c")]

    assert compiled("git:v1.0") == ("1.0", ["module.c", "work.c"])
    assert compiled("git:HEAD") == ("1.1.dev1", ["work.c"])
    assert compiled("git:HEAD") == ("1.1.dev1", [])


@pytest.mark.alone
def test_the_slow_commit_is_found_for_the_benchmark_that_moved(project, wheelgap):
    for number, text in enumerate(["20000", "oops", "20000", "80000"]):
        commit(project, {"work.h": f"#define N {text} /* {number} */\n"})
    suite = (
        "import halved, time\ndef time_work(): halved.work()\ndef time_wait(): time.sleep(0.005)"
    )
    commit(project, {"benchmarks/__init__.py": "", "benchmarks/all.py": suite})
    work = "--workload=benchmarks", "--no-profile", "--no-experiments", "--budget=20", "--json"
    code, out, _ = wheelgap("bisect", "git:v1.0..HEAD", *work)
    step, slow = json.loads(out)["steps"][0], git(project, "rev-parse", "HEAD~1").strip()
    assert (code, step["b"]) == (0, f"git:{slow}") and step["workload"].endswith("time_work")
    assert not git(project, "status", "--short", "--ignored")
