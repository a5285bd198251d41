"""`lto`, `pgo`, `env` and Rust, with real compilers, on projects of a few lines."""

import json
import zipfile
from pathlib import Path

import pytest

from wheelgap.builders.source import profiles, rust

pytestmark = pytest.mark.e2e

TRAIN = "import demo\ndef turn(state):\n    demo.odd(1000)\n"
CYTHON = {
    "demo/pyproject.toml": '[build-system]\nrequires = ["setuptools", "cython"]\n',
    "demo/setup.py": """\
import os, setuptools
from Cython.Build import cythonize
module = setuptools.Extension("demo", ["demo.pyx", "thunk.cpp"])
modules = cythonize(module) if os.environ["DEMO_COMPILE"] == "1" else []
setuptools.setup(name="demo", version="1.0", ext_modules=modules)
""",
    "demo/demo.pyx": "def odd(int n):\n    return len([i for i in range(n) if i % 2])\n",
    # GCC is apt to crash on a second base's virtual function, when it reads a profile.
    "demo/thunk.cpp": "struct A { virtual int a(); }; struct B { virtual int b(); };\n"
    "struct C : A, B { int b() override; };\n"
    "int A::a() { return 1; } int B::b() { return 2; } int C::b() { return 3; }\n",
    "train.py": TRAIN,
}
RUST = {
    "demo/pyproject.toml": '[build-system]\nrequires = ["setuptools", "setuptools-rust"]\n',
    "demo/setup.py": """\
import setuptools
from setuptools_rust import Binding, RustExtension
made = [RustExtension("demo.native", binding=Binding.NoBinding)]
setuptools.setup(name="demo", version="1.0", packages=["demo"], rust_extensions=made)
""",
    "demo/Cargo.toml": '[package]\nname = "native"\nversion = "1.0.0"\nedition = "2021"\n'
    '[lib]\ncrate-type = ["cdylib"]\n',
    "demo/src/lib.rs": '#[no_mangle]\npub extern "C" fn odd(n: i32) -> i32 {\n'
    "    (0..n).filter(|i| i % 2 == 1).count() as i32\n}\n",
    "demo/demo/__init__.py": "import ctypes, glob\n"
    "odd = ctypes.CDLL(glob.glob(__path__[0] + '/native*.so')[0]).odd\n",
    "train.py": TRAIN,
}


@pytest.fixture
def build(wheelgap, tmp_path, monkeypatch):
    """Writes files and a matrix of one entry, and gives the wheels and the reasons for failures."""
    monkeypatch.chdir(tmp_path)

    def run(files, **axes):
        entry = {"route": "source", "demo": "1.0", "demo_source": "demo", **axes}
        matrix = json.dumps({"project": "demo", "builds": [entry]})
        for name, text in (files | {"matrix.yaml": matrix}).items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text)
        _, out, err = wheelgap("build", "--json")
        assert out, err
        answer = json.loads(out)
        return [Path(w["path"]) for w in answer["wheels"]], [f["reason"] for f in answer["failed"]]

    return run


def test_gcc_trains_on_what_reaches_the_code_and_builds_again_from_the_wheel(build, wheelgap):
    scripts = {"idle.py": "import demo\ndef turn(_): pass", "broken.py": "def turn(_): 1 / 0"}
    variables = {"DEMO_COMPILE": 1, "DEMO_TOKEN": "two s3cret words"}
    axes = {"lto": True, "pgo": ["train.py", *scripts], "env": variables}
    (wheel,), (idle, broken) = build(CYTHON | scripts, **axes)
    assert "reached none of the compiled code" in idle
    assert "on broken.py failed" in broken and "ZeroDivisionError" in broken
    with zipfile.ZipFile(wheel) as archive:
        assert not [name for name in archive.namelist() if b"s3cret" in archive.read(name)]

    Path("train.py").unlink()
    code, out, err = wheelgap("build", "--again", wheel)
    assert (code, "the same bytes" in out) == (0, True), out + err


def test_clang_takes_both_and_a_part_of_a_suite_is_held_back(build):
    suite = "".join(f"def test_{n}(benchmark): benchmark(demo.odd, {n})\n" for n in (100, 200, 300))
    files = CYTHON | {"bench/test_odd.py": f"import demo\n{suite}"}
    wheels, failed = build(files, compiler="clang", lto=True, pgo="bench", env="DEMO_COMPILE=1")
    assert not failed
    trained = profiles.trained_benchmarks(wheels[0])
    assert trained == [f"bench/test_odd.py::test_{n}" for n in (100, 300)]


def test_rust_takes_its_flags_and_both(build, tmp_path):
    wheels, failed = build(RUST, rustflags="-C opt-level=2", lto=True, pgo="train.py")
    assert not failed
    with zipfile.ZipFile(wheels[0]) as archive:
        (name,) = (each for each in archive.namelist() if each.endswith(".so"))
        options = rust.options(Path(archive.extract(name, tmp_path / "unpacked")))
    assert options.items() >= {"opt-level": "2", "lto": "fat", "profile-use": ""}.items()


def test_a_crate_that_the_users_registry_lacks_is_named(build, tmp_path, monkeypatch):
    (tmp_path / "crates").mkdir()
    monkeypatch.setenv("CARGO_HOME", str(tmp_path / "cargo"))
    files = {
        "cargo/config.toml": 'source.crates-io.replace-with = "own"\nnet.offline = true\n'
        f'source.own.directory = "{tmp_path / "crates"}"\n',
        "demo/Cargo.toml": RUST["demo/Cargo.toml"] + '[dependencies]\nleft-pad = "1"\n',
    }
    _, (reason,) = build(RUST | files)
    assert "could not fetch the crate left-pad" in reason and str(tmp_path / "crates") in reason
