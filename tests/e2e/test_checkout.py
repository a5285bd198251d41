"""A git checkout whose backend asks git for its version and files, with real conda-build."""

import zipfile

import pytest

import wheelgap
from tests.checkouts import commit, write

pytestmark = pytest.mark.e2e

SECRET = "s3cret-word"
PROJECT = {
    ".gitignore": "local.py\n",
    ".native/c.c": '#include <Python.h>\nstatic PyModuleDef module = {PyModuleDef_HEAD_INIT, "_c"};'
    "\nPyMODINIT_FUNC PyInit__c(void) { return PyModuleDef_Init(&module); }\n",
    "python/pyproject.toml": '[build-system]\nrequires = ["setuptools", "setuptools-scm"]\n'
    'build-backend = "setuptools.build_meta"\n[project]\nname = "demo"\ndynamic = ["version"]\n'
    '[tool.setuptools_scm]\nroot = ".."\n',
    "python/setup.py": """\
import os, pathlib, setuptools
pathlib.Path("src/demo/seen.py").write_text(repr([dict(os.environ), os.listdir("..")]))
setuptools.setup(ext_modules=[setuptools.Extension("demo._c", [os.path.abspath("../.native/c.c")])])
""",
    "python/src/demo/__init__.py": "",
    "python/src/demo/table.json": "{}",
}


@pytest.mark.parametrize(("python", "abi"), [("3.7", "cp37-cp37m"), ("3.14t", "cp314-cp314t")])
def test_a_checkout_gives_its_tracked_files_and_version(tmp_path, monkeypatch, python, abi):
    monkeypatch.setenv("DEPLOY_TOKEN", SECRET)
    commit(tmp_path / "demo", PROJECT, tag="v2.1")
    write(tmp_path, {"demo/python/src/demo/local.py": SECRET})
    entry = f"route: source, demo: '2.1', demo_source: demo/python, python: '{python}'"
    entry += f", config_settings: {{api_token: {SECRET}}}, cflags: -DAPI_KEY={SECRET}"
    (matrix := tmp_path / "matrix.yaml").write_text(f"project: demo\nbuilds: {{{entry}}}")
    (wheel,) = wheelgap.build(matrix=matrix, for_index=True)
    assert wheel.path.name.startswith(f"demo-2.1-{abi}-manylinux")
    with zipfile.ZipFile(wheel.path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    package = {name.split(".")[0] for name in members if name.startswith("demo/")}
    assert package == {"demo/__init__", "demo/_c", "demo/seen", "demo/table"}
    assert not [name for name, data in members.items() if SECRET.encode() in data]
    assert b"conda_build.sh" not in members["demo/seen.py"]
