"""The axes `env`, `rustflags`, `lto` and `pgo`: how they are read, and how their effect shows."""

import runpy
import subprocess
import sys
import threading

import pytest

from tests.toolchain import compiler
from tests.wheels import build_wheel
from wheelgap import matrix
from wheelgap.builders import condabuild
from wheelgap.builders.source import effects, profiles, request, rust
from wheelgap.errors import BadInput, BuildFailed

LOOP = "int odd(int n) { int k = 0; while (n--) k += n % 3 ? 1 : odd(0); return k; }"


def cells(tmp_path, axes):
    (path := tmp_path / "matrix.yaml").write_text(
        f"project: demo\nbuilds: [{{route: source, demo: '1.0', {axes}}}]"
    )
    return matrix.load(path).cells


@pytest.mark.parametrize(
    ("axes", "ends"),
    [
        ("lto: [false, true], pgo: [none, train.py]", ["", "-pgo-train", "-lto", "-lto-pgo-train"]),
        ("env: [{USE_MYPYC: 1}, {}], pgo: false", ["-use-mypyc-1", ""]),
        ("rustflags: -C opt-level=3", ["-rust-opt-level-3"]),
    ],
)
def test_ids(tmp_path, axes, ends):
    assert [cell.id.removeprefix("source-1.0") for cell in cells(tmp_path, axes)] == ends


@pytest.mark.parametrize(
    ("axes", "said"),
    [
        ("pgo: true", "names the script"),
        ("env: {A: [1, 2]}", "one value"),
        ("env: {a-b: 1}", "name"),
    ],
)
def test_mistakes_are_refused_with_their_line(tmp_path, axes, said):
    with pytest.raises(BadInput, match=f"matrix.yaml:2: .*{said}"):
        cells(tmp_path, axes)


def test_a_change_to_a_suite_asks_for_a_new_training_and_a_stored_run_does_not(tmp_path):
    (suite := tmp_path / "bench").mkdir()
    (cell,), seen = cells(tmp_path, "pgo: bench"), []
    for name in ("test_a.py", "run.json", "test_b.py"):
        (suite / name).write_text("def test_it(benchmark): pass")
        seen.append(profiles.inputs(cell))
    assert seen[0] == seen[1] != seen[2]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("train.py", "def turn(state): demo.slow()"),
        pytest.param(
            "test_it.py", "def test_a(benchmark): benchmark(demo.slow)", marks=pytest.mark.e2e
        ),
    ],
)
def test_a_training_outdoes_the_idle_run_though_a_turn_is_slow(
    tmp_path, simulated_clock, name, text
):
    code = "import os, time\ndef slow(): open(os.environ['CALLS'], 'a').write('.'), time.sleep(9)"
    wheel = build_wheel(tmp_path, {"demo.py": code}, tag="py3-none-any")
    (tmp_path / name).write_text(f"import demo\n{text}")
    full, idle = tmp_path / "full", tmp_path / "idle"
    (cell,) = cells(tmp_path, f"pgo: {name}")
    profiles.trainer().train(cell, wheel, {"CALLS": str(full)}, {"CALLS": str(idle)})
    assert len(full.read_text()) >= len(idle.read_text()) + 2


def test_a_training_script_must_exist(tmp_path):
    with pytest.raises(BadInput, match=r"matrix\.yaml:2: There is no workload script"):
        profiles.inputs(cells(tmp_path, "pgo: absent.py")[0])


@pytest.mark.parametrize(
    ("axes", "is_harmless"),
    [
        ("lto: true, rustflags: -C opt-level=3 -Cpanic=abort", True),
        ("rustflags: -C linker=evil", False),
        ("rustflags: -C opt-level=3 --sysroot x", False),
        ("env: {A: 1}", False),
        ("pgo: train.py", False),
    ],
)
def test_a_strangers_record_names_no_program(tmp_path, axes, is_harmless):
    (cell,) = cells(tmp_path, axes)
    found = [cell.definition.axis[key].is_harmless(value) for key, value in cell.values.items()]
    assert all(found) == is_harmless


def test_a_secret_variable_is_in_no_id_or_record_and_fails_a_wheel_that_holds_it(tmp_path):
    (cell,) = cells(tmp_path, "env: {my_token: 'two Xq7 words', MODE: fast}")
    assert cell.definition.axis["env"].recorded(cell.env) == ["MODE=fast", "my_token=****"]
    assert "xq7" not in cell.id
    (tree := tmp_path / "tree").mkdir()
    (tree / "built.py").write_text("MODE = 'fast'")
    assert not list(effects.leaked_secrets(tree, request.of(cell)))
    (tree / "built.py").write_text("KEY = 'two Xq7 words'")
    assert "my_token" in next(effects.leaked_secrets(tree, request.of(cell)))


def library(folder, *flags):
    (folder / "a.c").write_text(LOOP)
    common = [compiler(), "-O2", "-fPIC", "-frecord-gcc-switches", *flags]
    for words in (["-c", "a.c"], ["-shared", "a.o", "-o", "a.so"]):
        subprocess.run([*common, *words], cwd=folder, check=True)
    return {"a.so": folder / "a.so"}


def test_gccs_counts_grow_with_the_work_and_only_their_use_passes(tmp_path):
    files, counts = library(tmp_path, "-fprofile-generate"), []
    for times in (0, 3000):
        script = f"import ctypes; ctypes.CDLL('./a.so').odd({times})"
        subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
        counts.append(profiles.gcc_count((tmp_path / "a.gcda").read_bytes()))
    assert counts[0] < 10 and 3000 < counts[1] < 30000
    faults = effects.tuning_faults(files, lto=True, pgo=True, rustflags=["-O"])
    assert [each.split()[0] for each in faults] == ["`rustflags`", "`lto`", "`pgo`"]
    files = library(tmp_path, "-flto", "-fprofile-use")
    assert not list(effects.tuning_faults(files, lto=True, pgo=True))


def test_no_build_meets_the_counts_that_a_training_leaves_in_its_folder(tmp_path, monkeypatch):
    (tmp_path / "train.py").write_text("def turn(_): pass")
    (cell,) = cells(tmp_path, "pgo: train.py")
    package = condabuild.CondaPackage("wheel", "demo", {}, folder="croot-demo")
    folder, met = condabuild.build_folder("conda-build") / package.folder, []

    def next_build():
        with package.holding_folder():
            met.append(list(folder.rglob("*.gcda")))

    def train(*_):
        (objects := folder / "build").mkdir(parents=True)
        library(objects, "-fprofile-generate")
        subprocess.run([sys.executable, "-c", "import ctypes; ctypes.CDLL('./a.so')"], cwd=objects)
        assert (objects / "a.gcda").exists()
        waiting.start()
        waiting.join(0.3)
        raise BuildFailed("That is far enough.")

    waiting = threading.Thread(target=next_build)
    monkeypatch.setattr(profiles, "_train", train)
    with pytest.raises(BuildFailed, match="far enough"):
        profiles.of(cell, package, lambda _: (None, None))
    waiting.join()
    assert met == [[]]


def test_a_profile_that_does_not_fit_is_noted(tmp_path):
    library(tmp_path, "-fprofile-generate")
    script = "import ctypes; ctypes.CDLL('./a.so').odd(9)"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    command = [compiler(), "-O2", "-fPIC", "-fprofile-use", "-Wno-error=coverage-mismatch", "-c"]
    for source, notes in ((LOOP, 0), ("int odd(int n) { return n; }", 1)):
        (tmp_path / "a.c").write_text(source)
        with (log := tmp_path / "log").open("w") as stream:
            subprocess.run([*command, "a.c"], cwd=tmp_path, stderr=stream, check=True)
        assert len(list(profiles.misfits(log))) == notes


def test_rusts_options_are_linked_into_its_library(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    wrapper = runpy.run_path(condabuild.recipes() / "wheel/rustc.py")
    words = [
        "--crate-name",
        "a",
        "-C",
        "opt-level=3",
        "-C",
        "linker=/x",
        "-Clto=thin",
        "-Copt-level=1",
    ]
    record = wrapper["record_object"](words)
    files = library(tmp_path)
    command = [compiler(), "-shared", "-Wl,--gc-sections", "a.o", record, "-o", "a.so"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert rust.options(files["a.so"]) == {"opt-level": "1", "lto": "thin"}
    assert list(effects.tuning_faults(files, lto=True, rustflags=["-O"])) == [
        "`lto` had no effect in a.so"
    ]
