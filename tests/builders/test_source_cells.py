"""What a source build takes from its cell, and what it refuses before anything is compiled."""

import json
import tarfile
import time
import venv
from dataclasses import replace

import pytest

from wheelgap import builders, matrix
from wheelgap.builders import pins
from wheelgap.builders.source import (
    effects,
    project_source,
    recipe,
    request,
)
from wheelgap.errors import BadInput, ToolFailed
from wheelgap.system import machine

PYPROJECT = '[project]\nname = "{}"\nversion = "{}"\n'


def cell_of(tmp_path, *lines):
    entry = "\n    ".join(["route: source", "demo: 1.0", *lines])
    (tmp_path / "matrix.yaml").write_text(f"format: 1\nproject: demo\nbuilds:\n  - {entry}\n")
    (cell,) = matrix.load(tmp_path / "matrix.yaml").cells
    return cell


def checkout(tmp_path, files):
    for name, text in files.items():
        (tmp_path / "Demo" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "Demo" / name).write_text(text)
    return cell_of(tmp_path, "demo_source: Demo")


@pytest.mark.parametrize(
    ("typed", "spec"),
    [
        ("numpy", "numpy *"),
        ("freetype=2.13", "freetype 2.13.*"),
        ("freetype 2.13.*", "freetype 2.13.*"),
        ("freetype==2.13.3", "freetype ==2.13.3"),
        ("freetype >= 2.12, <3", "freetype >=2.12,<3"),
        ("hdf5=1.14=nompi*", "hdf5 1.14.* nompi*"),
        ("hdf5=*=nompi*", "hdf5 * nompi*"),
        ("hdf5 * nompi*", "hdf5 * nompi*"),
    ],
)
def test_a_host_package_is_written_as_a_recipe_takes_it(typed, spec):
    assert request.recipe_spec(typed) == spec


def test_a_release_without_an_sdist_is_refused_with_how_to_name_a_checkout(tmp_path, served):
    served.publish("demo", "1.0")
    (served.folder / "demo-0.9.tar.gz").touch()
    with pytest.raises(BadInput, match=r"yaml:5: demo 1.0 has no sdist.*`demo_source: \.\./demo`"):
        builders.check_available([cell_of(tmp_path)])
    assert served.downloads == 0


def test_an_unknown_release_is_refused_with_the_nearest(tmp_path, served):
    (served.folder / "demo-1.0.1.tar.gz").touch()
    with pytest.raises(BadInput, match=r"yaml:5: demo 1.0 is not available. Did you mean '1.0.1'"):
        builders.check_available([cell_of(tmp_path)])


@pytest.mark.parametrize("typed", ["--index-url=x", "tool @ file:///tool.whl", "<70"])
def test_a_build_requirement_must_name_a_package_of_the_index(tmp_path, typed):
    with pytest.raises(BadInput, match=r"yaml:6: .* is not a package of the index"):
        cell_of(tmp_path, f'build_requires: ["{typed}"]')


@pytest.mark.parametrize(("cflags", "keys"), [("-O3", 1), ("-O3 -march=native", 2)])
def test_a_native_build_is_not_served_to_another_processor(tmp_path, monkeypatch, cflags, keys):
    cell, here = checkout(tmp_path, {"setup.py": ""}).replaced(cflags=cflags), machine.describe()
    (first,) = builders.packages(cell)
    monkeypatch.setattr(machine, "describe", lambda: replace(here, cpu="Another"))
    (second,) = builders.packages(cell)
    assert len({first.key, second.key}) == keys


def test_a_compiler_whose_flags_cannot_be_proved_is_refused(tmp_path):
    with pytest.raises(BadInput, match=r"yaml:6: gcc-9 is too old.*gcc-11 or later"):
        builders.check_available([cell_of(tmp_path, "compiler: gcc-9")])


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"README": ""}, "has pyproject.toml or setup.py"),
        ({"pyproject.toml": "[project"}, "pyproject.toml cannot be read"),
        ({"pyproject.toml": PYPROJECT.format("other", "1.0")}, "source of other, not of demo"),
        ({"pyproject.toml": PYPROJECT.format("Demo", "1.1.dev0")}, "write `demo: 1.1.dev0`"),
    ],
)
def test_a_checkout_of_something_else_is_refused_with_its_line(tmp_path, files, message):
    with pytest.raises(BadInput, match=f"yaml:6: .*{message}"):
        builders.check_available([checkout(tmp_path, files)])


def test_an_empty_submodule_is_refused(tmp_path):
    cell = checkout(tmp_path, {"setup.py": "", ".gitmodules": '[submodule "a"]\n\tpath = vendor'})
    (tmp_path / "Demo/vendor").mkdir()
    with pytest.raises(BadInput, match="git submodule update"):
        project_source.archive(cell)


def test_a_checkout_is_copied_without_its_outputs_and_an_edit_is_a_new_source(tmp_path):
    files = {"setup.py": "", "a.c": "1", "build/a.o": "", "a.so": "", "tests/old.f90": ""}
    first = project_source.archive(cell := checkout(tmp_path, files))
    with tarfile.open(first) as archive:
        assert archive.getnames() == ["source/a.c", "source/setup.py", "source/tests/old.f90"]
    assert not project_source.has_fortran(first)
    (tmp_path / "Demo/solver.f90").write_text("")
    assert project_source.has_fortran(project_source.archive(cell))


def test_a_secret_that_the_build_was_given_is_found_in_the_wheel(tmp_path, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "http://me:pr0xy-word@127.0.0.1:9")
    flags = "cflags: -DAPI_TOKEN=fl4gs3cr3t -DSORT_KEY=natural"
    cell = cell_of(tmp_path, flags, "config_settings: {api_key: s3tting-word}")
    assert "fl4gs3cr3t" not in cell.id
    (tree := tmp_path / "wheel").mkdir()
    (tree / "a.py").write_text("order = 'natural'")
    assert not list(effects.leaked_secrets(tree, request.of(cell)))
    (tree / "config.py").write_text("fl4gs3cr3t s3tting-word http://me:pr0xy-word@127.0.0.1:9")
    found = list(effects.leaked_secrets(tree, request.of(cell)))
    origins = "`cflags`", "`config_settings`", "HTTPS_PROXY"
    assert all(f"{a} into config.py" in b for a, b in zip(origins, found, strict=True))


@pytest.mark.parametrize(
    ("pin", "python"), [("3.14.0 h1_0_cp314t", "3.14t"), ("3.15.0rc1 h1_0_cp315", "3.15")]
)
def test_a_wheel_is_built_again_for_its_own_python(tmp_path, pin, python):
    with pins.using({"wheel.host": ["zlib 1.3 0", f"python {pin}"]}):
        assert request.of(cell_of(tmp_path)).python == python


def test_a_missing_header_points_to_host_and_another_error_does_not():
    missing = "failed:\n    a.c:1:10: fatal error: zlib.h: No such file or directory\n  Log: /a.log"
    assert "under `host`" in recipe.with_advice(missing)
    assert recipe.with_advice(missing).endswith("\n  Log: /a.log")
    other = "failed:\n    a.c:1:1: error: expected ';'\n  Log: /a.log"
    assert recipe.with_advice(other) == other
    refused = "failed:\n    ConfigurationError: Extra keys present\n  Log: /a.log"
    assert "Hold the backend back" in recipe.with_advice(refused)


def ask(folder, environment, requirements):
    """As the recipe does. Returns whether they were installed."""
    asked = {"python": str(environment / "bin/python"), "requirements": requirements}
    (folder / "asking").write_text(json.dumps(asked))
    (folder / "asking").rename(folder / "asked")
    while (folder / "asked").exists():
        time.sleep(0.02)
    return not (folder / "failed").exists()


@pytest.mark.parametrize(("pinned", "version"), [({}, "2.0"), ({"tool": "1.0"}, "1.0")])
def test_build_requirements_come_from_the_users_index(tmp_path, served, pinned, version):
    for each in ("1.0", "2.0"):
        served.publish("tool", each)
    venv.create(tmp_path)
    recorded = {recipe.REQUIREMENT_PINS: recipe.as_pins(pinned)}
    with pins.using(recorded), recipe.installing_requirements("demo") as folder:
        assert ask(folder, tmp_path, ["tool>=1"])
    assert list(tmp_path.glob(f"lib/*/site-packages/tool-{version}.dist-info"))


def test_a_missing_build_requirement_is_the_builds_error(tmp_path, served):
    venv.create(tmp_path)
    failing = pytest.raises(ToolFailed, match=r"(?s)build requirements of demo.*absent")
    with failing, recipe.installing_requirements("demo") as folder:
        assert not ask(folder, tmp_path, ["absent"])
        raise ToolFailed("conda-build failed")
