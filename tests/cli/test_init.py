import io
import json
import subprocess
import sys
import tarfile
from importlib import metadata
from pathlib import Path

import jsonschema
import pytest
import yaml

from tests.wheels import MANYLINUX, build_wheel
from wheelgap import matrix
from wheelgap.pipeline import planning

PYTHON = "py{}.{}".format(*sys.version_info)
C_FLAGS = "o3-fno-semantic-interposition"
SUITE = "bench/test_speed.py=def test_it(benchmark): pass"


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def nox(*arguments):
    command = [sys.executable, "-m", "nox", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_the_starter_plans_a_run_and_meets_the_schema_that_it_points_at(wheelgap):
    code, out, _ = wheelgap("init", "a new/projét", "--json")
    path = Path("a new/projét/matrix.yaml")
    assert (code, json.loads(out)["written"][0]) == (0, str(path))
    named = path.read_text().partition("\n")[0].partition("yaml-language-server: $schema=")[2]
    jsonschema.validate(
        yaml.safe_load(path.read_text()), json.loads((path.parent / named).read_text())
    )
    assert len(planning.plan(planning.Request(matrix=path)).timings) == 2


def publish_sdist(served, name, version, *members):
    with tarfile.open(served.folder / f"{name}-{version}.tar.gz", "w:gz") as archive:
        for member in members:
            path, _, text = member.partition("=")
            (info := tarfile.TarInfo(f"{name}-{version}/{path}")).size = len(text)
            archive.addfile(info, io.BytesIO(text.encode()))


def started(wheelgap, project):
    """The pairs that a run of the new matrix would time. The matrix must meet its schema."""
    assert wheelgap("init", "--project", project)[0] == 0
    jsonschema.validate(
        yaml.safe_load(Path("matrix.yaml").read_text()),
        json.loads(Path("matrix.schema.json").read_text()),
    )
    timings = planning.plan(planning.Request()).timings
    return [(each.pair.baseline.id, each.pair.candidate_label) for each in timings]


def test_a_native_project_starts_with_its_newest_wheel_beside_source_builds(wheelgap, served):
    tag = MANYLINUX.replace("py3-none", "cp39-cp39")
    for version in ("1.9", "1.10", "2.0rc1"):
        served.publish("fast_thing", version, files={"fast_thing/_c.so": ""}, tag=tag)
    publish_sdist(served, "fast_thing", "1.10", "setup.py", "c.c")
    assert started(wheelgap, "Fast.Thing") == [
        ("pip-1.10-py3.9", f"source-1.10-py3.9-{C_FLAGS}{end}")
        for end in ("", "-lto", "-lto-pgo-workload")
    ]
    assert 'MODULE = "fast_thing"' in Path("workload.py").read_text()


@pytest.mark.parametrize(
    "sdist", [(), ("setup.py", "c.c", "Cargo.toml")], ids=["none", "other-rust"]
)
def test_with_nothing_that_it_can_compile_it_compares_two_releases(wheelgap, served, sdist):
    for version in ("1.0", "1.1", "1.2"):
        served.publish("path", version, files={"path/_c.so": ""})
    if sdist:
        publish_sdist(served, "path", "1.2", *sdist)
    assert started(wheelgap, "path") == [(f"pip-1.1-{PYTHON}", f"pip-1.2-{PYTHON}")]


def test_a_single_release_is_timed_under_a_setting(wheelgap, served):
    served.publish()
    ((baseline, candidate),) = started(wheelgap, "demo")
    assert candidate.startswith(f"{baseline}@env.")


def test_a_project_with_no_wheel_starts_from_source(wheelgap, served):
    publish_sdist(served, "demo", "1.0", "setup.py", "c.c")
    plain = f"source-1.0-{PYTHON}-{C_FLAGS}"
    assert started(wheelgap, "demo") == [
        (plain, plain + end) for end in ("-lto", "-lto-pgo-workload")
    ]


@pytest.mark.parametrize(
    ("members", "last"),
    [
        (["Cargo.toml", "pyproject.toml=requires = ['maturin']"], "lto-pgo-workload"),
        (["setup.py=os.getenv('USE_MYPYC')"], f"{C_FLAGS}-lto-use-mypyc-1-pgo-workload"),
        (["setup.py", "a.pyx", "tests/test_a.py", SUITE], f"{C_FLAGS}-lto-pgo-demo-1.0-bench"),
    ],
    ids=["rust", "mypyc", "suite"],
)
def test_the_choices_suit_the_sdist(wheelgap, served, members, last):
    served.publish("demo", "1.0", files={"demo/_c.so": ""})
    publish_sdist(served, "demo", "1.0", *members)
    assert started(wheelgap, "demo")[-1][1] == f"source-1.0-{PYTHON}-{last}"
    assert Path("workload.py").exists() != (SUITE in members)


def test_a_checkouts_own_benchmarks_come_before_the_sdists(wheelgap, served):
    publish_sdist(served, "demo", "1.0", "setup.py", "c.c", SUITE)
    Path("pyproject.toml").write_text('[project]\nname = "demo"')
    Path("benchmarks").mkdir()
    Path("benchmarks/speed.py").write_text("def time_it(): pass")
    assert started(wheelgap, "demo")[-1][1].endswith("-pgo-benchmarks")
    assert not Path("demo-1.0").exists()


def test_a_projects_module_chooses_the_axes_and_the_workload(wheelgap, served):
    served.publish("pillow", "11.0.0")
    publish_sdist(served, "pillow", "11.0.0", "setup.py")
    assert [candidate.partition(PYTHON)[2] for _, candidate in started(wheelgap, "pillow")] == [
        f"-{libjpeg}-{flag}-with-zlib"
        for libjpeg in ("turbo3.1.2", "ijg9e")
        for flag in ("o3", "o0")
    ]
    assert "Image.open" in Path("workload.py").read_text()


@pytest.mark.parametrize(("name", "said"), [("absent", "spelling"), ("a==1", "without a version")])
def test_an_unknown_project_gets_no_files(wheelgap, served, name, said):
    code, _, err = wheelgap("init", "--project", name)
    assert (code, said in err, list(Path().glob("*.*"))) == (2, True, [])


def test_too_many_cells_get_no_sessions_of_their_own():
    versions = ", ".join(f"1.{number}.0" for number in range(5001))
    Path("matrix.yaml").write_text(f"builds: {{route: pip, mxnet: [{versions}]}}")
    Path("noxfile.py").write_text("from wheelgap import sessions\nsessions.define()")
    done = nox("--list")
    assert "over 5,000 cells" in done.stderr
    assert "* run" in done.stdout and "pip-1.0.0" not in done.stdout


def test_nothing_of_the_users_is_overwritten(wheelgap):
    Path("noxfile.py").write_text("mine")
    Path("matrix.schema.json").symlink_to("nowhere")
    code, out, _ = wheelgap("init")
    assert (code, "sessions.define()" in out) == (0, True)
    Path("matrix.yaml").write_text("edited")
    assert json.loads(wheelgap("init", "--json")[1])["written"] == []
    assert (Path("noxfile.py").read_text(), Path("matrix.yaml").read_text()) == ("mine", "edited")
    assert not Path("nowhere").exists()


@pytest.mark.parametrize("folder", ["file", "file/under"])
def test_a_file_is_no_folder(wheelgap, folder):
    Path("file").touch()
    code, _, err = wheelgap("init", folder)
    assert (code, "Name a folder" in err) == (2, True)


def test_the_starters_sessions_follow_the_matrix_wherever_it_is(wheelgap):
    wheelgap("init")
    moved = Path("matrix.yaml").rename("my builds.yaml")
    noxfile = Path("noxfile.py")
    noxfile.write_text(noxfile.read_text().replace('"matrix.yaml"', f'"{moved}"'))
    listed = json.loads(nox("--list", "--json", "-k", "build or release").stdout)
    cells = matrix.load(moved).cells
    assert {each["session"] for each in listed} == {"release", *(f"build({c.id})" for c in cells)}
    done = nox("--", "pip-1.9.2")
    assert done.returncode
    assert "wheelgap: my builds.yaml: " in done.stderr
    said = nox("-s", "release", "--", "relink-1.9.2").stderr
    assert "aborted: my builds.yaml: " in said and "Traceback" not in said


def test_the_release_session_replaces_no_wheel_of_the_users(wheelgap):
    wheelgap("init")
    wheels = [build_wheel(Path(name), {"demo.py": f"# {name}"}) for name in ("dist", "other")]
    before = [wheel.read_bytes() for wheel in wheels]
    paths = ", ".join(map(str, wheels))
    Path("matrix.yaml").write_text(f"project: demo\nbuilds: [{{route: local, path: [{paths}]}}]")
    assert "Name only the cell that is to ship" in nox("-s", "release").stderr
    other = matrix.load(None).cells[1].id
    assert "would replace dist/" in nox("-s", "release", "--", other).stderr
    assert wheels[0].read_bytes() == before[0]
    wheels[0].rename("moved.whl")
    Path("matrix.yaml").write_text(f"project: demo\nbuilds: {{route: local, path: {wheels[1]}}}")
    done = nox("-s", "release")
    assert done.returncode == 0, done.stderr
    assert [path.read_bytes() for path in Path("dist").rglob("*.whl")] == [before[1]]


def test_a_pairs_session_runs_on_the_pairs_device():
    Path("matrix.yaml").write_text(
        "builds: [{route: pip, mxnet: 1.9.1, cuda: [10.2, 11.7]}]\n"
        "compare: [{baseline: pip-1.9.1-cu102, candidates: pip-1.9.1-cu117, workloads: lstm,\n"
        "  device: gpu, default: gpu}]"
    )
    Path("noxfile.py").write_text(
        "from wheelgap import sessions\nsessions.define(launch=lambda _, words: print(*words))"
    )
    printed = nox("-s", "bench(pip-1.9.1-cu102 pip-1.9.1-cu117 gpu)").stdout
    assert printed == "bench pip-1.9.1-cu102 pip-1.9.1-cu117 --workload=lstm --device=gpu\n"


def test_the_version_is_the_installed_one(wheelgap):
    assert wheelgap("--version")[:2] == (0, f"wheelgap {metadata.version('wheelgap')}\n")


def test_noxfiles_list_their_sessions_without_the_harnesss_other_libraries():
    script = """
import sys
import tarfile
for name in "msgspec", "numpy", "platformdirs", "rich", "filelock", "jinja2":
    sys.modules[name] = None
import wheelgap, wheelgap.system.text
"""
    subprocess.run([sys.executable, "-c", script], check=True)
