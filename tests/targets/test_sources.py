"""Revisions and folders as targets, in real repositories, with a backend that needs no index."""

import json
import os
import sys
import zipfile
from pathlib import Path

import pytest

from tests.checkouts import commit, git, write
from tests.toolchain import compile_library, compiler
from wheelgap import targets
from wheelgap.environments import conda, creating
from wheelgap.errors import BadInput, BuildFailed
from wheelgap.index.pythons import OWN_PYTHON
from wheelgap.targets import ranges, sources

BACKEND = """\
import base64, glob, hashlib, os, pathlib, subprocess, tomllib, zipfile
def build_wheel(out, settings=None):
    version = tomllib.loads(open("pyproject.toml").read())["project"].get("version")
    if not version:
        tag, ahead, _ = subprocess.getoutput("git describe --tags --long").split("-")
        version = f"{tag[1:]}.post{ahead}" + "+dirty" * bool(subprocess.getoutput("git diff HEAD"))
    tag = "py3-none-any"
    if os.path.exists("c.c"):
        subprocess.run("$LDSHARED -fPIC c.c -o demo/libc_part.so $LDFLAGS", shell=True, check=True)
        tag = f"py3-none-linux_{os.uname().machine}"
    files = {f: open(f, "rb").read() for f in glob.glob("demo/**/*.*", recursive=True)}
    compile(files["demo/__init__.py"], "demo", "exec")
    files["demo/variables.txt"] = " ".join(sorted(os.environ)).encode()
    info = f"demo-{version}.dist-info"
    files[f"{info}/METADATA"] = f"Metadata-Version: 2.1\\nName: demo\\nVersion: {version}".encode()
    files[f"{info}/WHEEL"] = f"Wheel-Version: 1.0\\nRoot-Is-Purelib: false\\nTag: {tag}\\n".encode()
    record = f"{info}/RECORD,,\\n"
    with zipfile.ZipFile(f"{out}/demo-{version}-{tag}.whl", "w") as wheel:
        for name, data in files.items():
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
            record += f"{name},sha256={digest},{len(data)}\\n"
            wheel.writestr(name, data)
        wheel.writestr(f"{info}/RECORD", record)
    return f"demo-{version}-{tag}.whl"
"""
PYPROJECT = """\
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]
[project]
name = "demo"
"""
STATIC = {"pyproject.toml": PYPROJECT + 'version = "1.0"\n'}
PROJECT = {"backend.py": BACKEND, "pyproject.toml": PYPROJECT, "demo/__init__.py": "N = 1"}
WORK = "--setup", "import demo", "--workload", "demo.work()", "--no-profile", "--no-experiments"


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The current folder: a repository with one commit, tagged v1.0."""
    ccache = write(tmp_path / "ccache", {"bin/ccache": '#!/bin/sh\nexec "$@"\n'})
    (ccache / "bin/ccache").chmod(0o755)
    monkeypatch.setattr(conda, "environment", lambda *_: ccache)
    monkeypatch.setattr(conda, "python", lambda _: Path(sys.executable))
    monkeypatch.setattr(creating, "PYTHONS", (OWN_PYTHON,))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(ccache))
    monkeypatch.chdir(folder := commit(tmp_path / "project", PROJECT, tag="v1.0"))
    return folder


def built(typed):
    return targets.resolve(typed).path


def member(typed, name="demo/__init__.py"):
    with zipfile.ZipFile(built(typed)) as wheel:
        return wheel.read(name).decode()


def head(folder, name="HEAD"):
    return git(folder, "rev-parse", name).strip()


def taking(ms, note=0):
    return {"demo/__init__.py": f"import time\ndef work(): time.sleep({ms / 1000})  # {note}"}


def test_a_revision_and_the_working_tree_are_built_and_the_repository_is_untouched(project):
    commit(project, {"demo/__init__.py": "N = 2", ".gitignore": "*.log"})
    write(project, {"demo/__init__.py": "N = 3", "demo/new.py": "", "demo/own.log": ""})
    os.utime(project / "backend.py", (1, 1))  # which `git status` would note in the index

    def state():
        return {each: each.stat().st_ctime_ns for each in (project, *project.rglob("*"))}

    before = state()
    assert [member(each) for each in ("git:v1.0", "git:HEAD", ".")] == ["N = 1", "N = 2", "N = 3"]
    versions = [built(each).name.split("-")[1] for each in ("git:v1.0", "git:main", ".")]
    assert versions == ["1.0.post0", "1.0.post1", "1.0.post1+dirty"]
    names = zipfile.ZipFile(built(".")).namelist()
    assert "demo/new.py" in names and "demo/own.log" not in names
    assert (sources.folder_of(built("git:HEAD")) / "demo/__init__.py").read_text() == "N = 2"
    assert state() == before


def test_a_partial_clone_is_not_made_to_fetch(project, monkeypatch):
    git(commit(project, STATIC), "config", "uploadpack.allowFilter", "true")
    git(project, "clone", "--filter=blob:none", project.as_uri(), "../partial")
    monkeypatch.chdir(partial := project.with_name("partial"))
    before = sorted(partial.rglob("*"))
    with pytest.raises(BadInput, match="Run `git fetch --refetch --no-filter`"):
        built("git:v1.0")
    assert member("git:HEAD") == "N = 1" and sorted(partial.rglob("*")) == before
    git(partial, "fetch", "--refetch", "--no-filter")
    assert built("git:v1.0").name.startswith("demo-1.0.post0")


def test_a_wheel_is_cached_by_content_and_by_what_shapes_it(project, monkeypatch):
    first = built("git:HEAD")
    git(project, "tag", "v2.0", head(commit(project, {"README": ""})))
    assert built("git:v1.0") == first and built("git:HEAD").name.startswith("demo-2.0")
    commit(project, STATIC)
    git(project, "commit", "--allow-empty", "-m", "Nothing")
    assert built("git:HEAD") == (static := built("git:HEAD~1"))
    monkeypatch.setenv("CFLAGS", "-O1")
    assert built("git:HEAD") != static


def test_a_build_gets_only_the_variables_that_are_named(project, monkeypatch):
    for name in "DEMO_FAST", "DEMO_TOKEN":
        monkeypatch.setenv(name, "1")
    monkeypatch.setenv("WHEELGAP_BUILD_VARIABLES", "DEMO_FAST")
    given = member(".", "demo/variables.txt").split()
    assert "DEMO_FAST" in given and not {"DEMO_TOKEN", "PIP_FIND_LINKS"} & {*given}


def test_a_project_is_found_below_and_above_the_current_folder(project, monkeypatch):
    (project / "python").mkdir()
    git(project, "mv", "backend.py", "pyproject.toml", "demo", "python")
    commit(project, {"python/demo/__init__.py": "N = 2", "examples/setup.py": ""})
    assert (member("git:v1.0"), member("git:HEAD"), member("python")) == ("N = 1", "N = 2", "N = 2")
    monkeypatch.chdir("python/demo")
    assert (member("git:v1.0"), member("git:HEAD")) == ("N = 1", "N = 2")
    monkeypatch.chdir(commit(project, {"other/setup.py": ""}))
    with pytest.raises(BadInput, match="several projects: other, python"):
        built("git:HEAD")


def test_a_submodule_is_as_each_revision_pins_it_even_after_its_removal(project, tmp_path, capsys):
    inner = commit(tmp_path / "inner", {"part.py": "1"})
    git(project, "submodule", "add", inner, "demo/inner")
    commit(project, {"README": ""}, tag="v1.1")
    commit(project / "demo/inner", {"part.py": "2"})
    commit(project, {"README": "2"}, tag="v1.2")
    assert [member(each, "demo/inner/part.py") for each in ("git:v1.1", ".")] == ["1", "2"]
    git(project, "clone", ".", tmp_path / "clone")
    git(project, "rm", "demo/inner")
    assert member("git:v1.2", "demo/inner/part.py") == "2"
    os.chdir(tmp_path / "clone")
    built("git:v1.2")
    assert "git submodule update" in capsys.readouterr().err


def test_the_gate_finds_nothing_in_how_a_library_was_built(
    project, tmp_path, monkeypatch, wheelgap
):
    (tmp_path / "lib").mkdir()
    folder = compile_library(tmp_path / "lib/libcodec.so", "int codec(void) { return 1; }").parent
    monkeypatch.setenv("CC", compiler())
    monkeypatch.setenv("LDFLAGS", f"-O2 -L{folder} -lcodec -Wl,-rpath,{folder}")
    commit(project, {"c.c": "int codec(void); const char *f(void) { codec(); return __FILE__; }"})
    write(project, {"demo/__init__.py": "N = 2", "old-0.1-py3-none-any.whl": ""})
    code, out, _ = wheelgap("check", ".", "--baseline", "git:main", "--json")
    assert (code, json.loads(out)["findings"], json.loads(out)["not_checked"]) == (0, [], [])
    assert "manylinux" in built(".").name
    assert any(
        name.startswith("demo.libs/libcodec-") for name in zipfile.ZipFile(built(".")).namelist()
    )


def test_a_branch_or_a_tag_is_never_sought_on_the_index(project, served):
    asked = []
    served.intercept = lambda request: asked.append(request.path)
    served.publish("main")
    git(project, "update-ref", "refs/remotes/origin/face", "HEAD")
    assert {built(each) for each in ("main", "v1.0", "face", "origin/face")} == {built("git:HEAD")}
    assert not asked and built("main==1.0").name.startswith("main-1.0")


def test_a_revision_that_does_not_build_gives_its_error(project):
    commit(project, {"demo/__init__.py": "oops oops"})
    with pytest.raises(BuildFailed, match=r"(?s)project at HEAD failed.*SyntaxError.*Log: "):
        built("git:HEAD")


@pytest.mark.parametrize(
    ("folder", "typed", "said"),
    [
        ("project", "git:v1.O..HEAD", "no revision 'v1.O'. Did you mean 'v1.0'?"),
        ("project", "git:HEAD..v1.0", "older one first: git:v1.0..HEAD"),
        ("project", "git:side..main", "not an ancestor of main. Start where they part"),
        ("project", "git:main..HEAD", "are one commit"),
        ("project", "git:v1.0...HEAD", "with two dots"),
        ("project", "git:--all..HEAD", "no revision '--all'"),
        ("project", "git:HEAD@{9}..HEAD", "no revision 'HEAD@{9}'"),
        ("project", "git:HEAD", "Give git:GOOD..BAD"),
        ("shallow", "git:HEAD~1..HEAD", "git fetch --unshallow"),
        ("ccache", "git:v1.0..HEAD", "needs a git repository"),
    ],
)
def test_a_bad_range_is_refused_with_the_fix(project, wheelgap, folder, typed, said):
    git(project, "checkout", "-b", "side")
    git(commit(project, {"side": ""}), "checkout", "main")
    git(commit(project, {"README": ""}), "clone", "--depth=1", project.as_uri(), "../shallow")
    os.chdir(project.with_name(folder))
    code, _, err = wheelgap("bisect", typed, *WORK)
    assert code == 2 and said in err


def test_the_commit_is_found_inside_a_merged_branch(project, wheelgap, simulated_clock):
    good = head(commit(project, taking(2)))
    git(project, "checkout", "-b", "side")
    made = [head(commit(project, each)) for each in (taking(2, 1), taking(6), taking(6, 1))]
    git(project, "checkout", "main")
    git(commit(project, {"README": ""}), "merge", "--no-ff", "side", "-m", "Merge")
    code, out, _ = wheelgap("bisect", f"git:{good}..", *WORK, "--json")
    (step,) = json.loads(out)["steps"]
    assert (code, step["a"], step["b"]) == (0, f"git:{made[0]}", f"git:{made[1]}")
    assert (step["subject"], step["between"], step["verdict"]) == ("A change", [], "slower")


def test_a_commit_that_does_not_build_makes_the_answer_a_range(project, wheelgap, simulated_clock):
    changes = taking(2), {"demo/__init__.py": "oops oops"}, taking(6)
    good, broken, bad = (head(commit(project, each)) for each in changes)
    code, out, _ = wheelgap("bisect", f"git:{good}..{bad}", *WORK)
    said = " ".join(out.split())
    assert code == 0 and f'at one of git:{broken[:10]} ("A change"), git:{bad[:10]}' in said
    assert "is a range" in said and "SyntaxError" in said


def test_a_line_starts_at_a_commit_of_a_merged_branch(project):
    git(project, "checkout", "-b", "side")
    first, second = (head(commit(project, {"side": each})) for each in "12")
    git(project, "checkout", "main")
    git(commit(project, {"README": ""}), "merge", "side", "-m", "Merge")
    line = ranges.read(f"git:{first}..main").line
    assert line == tuple(f"git:{each}" for each in (first, second, head(project)))


def test_a_range_of_releases_is_halved_with_few_downloads(
    project, served, wheelgap, simulated_clock
):
    for minor in range(12):
        tag = "py3-none-win32" if minor in (0, 5) else "py3-none-any"
        served.publish(version=f"1.{minor}", files=taking(2 if minor < 8 else 6), tag=tag)
    served.publish(version="1.8rc1")
    for version in "1.7.1", "1.12":
        served.marks[served.publish(version=version).name] = 'data-yanked=""'
    assert ranges.read("demo>1.7,<1.10").line == ("demo==1.8", "demo==1.9")
    assert ranges.read("demo>=1.7.1,<=1.8rc1").line == ("demo==1.7.1", "demo==1.8rc1")
    code, out, _ = wheelgap("bisect", "demo>=1,<2", *WORK, "--json")
    (step,) = (found := json.loads(out))["steps"]
    assert (code, step["a"], step["b"]) == (0, "demo==1.7", "demo==1.8")
    assert "for this machine: 1.0." in found["notes"][0] and served.downloads < 8
    assert found["notes"][1] == "Left out as yanked: 1.7.1, 1.12."
