"""The verification of a source build, on ELF files that show each way to lose an axis."""

import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.toolchain import compile_library, compiler
from tests.wheels import build_wheel
from wheelgap.builders.source import effects, request
from wheelgap.introspect import fingerprint
from wheelgap.introspect.binaries import compiler_switches
from wheelgap.matrix import Cell, Implementation

RECORD = "-frecord-gcc-switches"
MODULE = "int PyInit_demo(void) { return 1; }"
INFLATE = """const char *texts[] = {"invalid distance too far back", "invalid stored block lengths",
" inflate %s Copyright 1995-2024 Mark Adler "}; int inflate(void) { return 0; }"""
CALLER = "int inflate(void); int PyInit_demo(void) { return inflate(); }"


@pytest.fixture(scope="module")
def gcc():
    return subprocess.check_output([compiler(), "-dumpfullversion"], text=True).strip()


def compile_faults(tmp_path, version, cflags, files, flavour="gcc", machines=None, **options):
    probe = compile_library(tmp_path / "probe.so", "int probe;", RECORD, *cflags)
    files = {file.name: file for file in files}
    return list(
        effects.compile_faults(files, flavour, version, cflags, [probe], machines, **options)
    )


@pytest.mark.parametrize(
    ("asked", "used", "fault"),
    [
        ("-O0", "-O2 -O0", None),
        ("-O0", "-O0 -O2", "-O0 is overridden by -O2"),
        ("-O3 -flto", "-O2 -O3 -flto", None),
        ("-O3 -DFAST -Wall", "-O3 -DFAST -Wall", None),
        ("-march=native", "-mavx2 -march=native", None),
        ("-march=haswell", "-march=haswell -march=nocona", "-march=haswell is overridden by"),
        ("-ffast-math", "", "-ffast-math is missing"),
        ("-fno-plt", "-fno-plt -fplt", "-fno-plt is overridden by -fplt"),
    ],
)
def test_the_flag_that_won_is_read_from_the_bytes(tmp_path, gcc, asked, used, fault):
    module = compile_library(tmp_path / "demo.so", MODULE, RECORD, *used.split())
    found = compile_faults(tmp_path, gcc, asked.split(), [module])
    assert [each[: len(fault or "")] for each in found] == ([fault] if fault else [])


def test_one_object_with_another_level_is_found_among_many(tmp_path, gcc):
    (tmp_path / "hot.c").write_text("int hot(void) { return 2; }")
    command = [compiler(), "-c", "-fPIC", RECORD, "-O3", "hot.c"]
    subprocess.run(command, cwd=tmp_path, check=True)
    module = compile_library(tmp_path / "demo.so", MODULE, RECORD, "-O0", tmp_path / "hot.o", "-s")
    assert compile_faults(tmp_path, gcc, ["-O0"], [module]) == [
        "-O0 is overridden by -O3 in demo.so"
    ]


def test_a_module_must_hold_the_record_and_shipped_data_need_not(tmp_path, gcc):
    good = compile_library(tmp_path / "good.so", MODULE, RECORD)
    data = compile_library(tmp_path / "libsample.so", "int sample;")
    bypassed = compile_library(tmp_path / "bypassed.so", MODULE)
    assert compile_faults(tmp_path, gcc, [], [good, data]) == []
    (fault,) = compile_faults(tmp_path, gcc, [], [good, bypassed])
    assert fault.endswith("left no record in bypassed.so")
    assert "none of its files" in compile_faults(tmp_path, gcc, [], [data])[0]


def test_a_prebuilt_library_is_refused_where_the_cell_chose_how_to_compile(tmp_path, gcc):
    good = compile_library(tmp_path / "good.so", MODULE, RECORD)
    prebuilt = compile_library(tmp_path / "libcore.so", "int core;")
    (fault,) = compile_faults(tmp_path, gcc, [], [good, prebuilt], every_file=True)
    assert fault.endswith("left no record in libcore.so")
    files = {"good.so": good, "demo/tests/libcore.so": prebuilt}
    assert not list(effects.compile_faults(files, "gcc", gcc, [], [good], every_file=True))


def test_a_static_library_of_another_compiler_is_named(tmp_path):
    probe = compile_library(tmp_path / "probe.so", MODULE, RECORD)
    source = f'{MODULE} __asm__(".ident \\"rustc version 1.80\\"");'
    files = {"mixed.so": compile_library(tmp_path / "mixed.so", source, RECORD), "pure.so": probe}
    (note,) = effects.prebuilt_code(files, [probe])
    assert note.endswith("the code by rustc version 1.80 in mixed.so.")


def test_another_compiler_is_found(tmp_path, gcc):
    module = compile_library(tmp_path / "demo.so", MODULE, RECORD)
    assert compile_faults(tmp_path, gcc.split(".")[0], [], [module]) == []
    for flavour, version in (("gcc", "1"), ("gcc", "99"), ("clang", gcc)):
        (fault,) = compile_faults(tmp_path, version, [], [module], flavour)
        assert f"but gcc {gcc} was used" in fault


def test_code_from_the_machines_compiler_is_found(tmp_path, gcc):
    source = f'{MODULE} __asm__(".ident \\"GCC: (Distro 9.9-1) 9.9\\"");'
    module = compile_library(tmp_path / "demo.so", source, RECORD)
    (fault,) = compile_faults(tmp_path, gcc, [], [module], machines="(Distro 9.9-1) 9.9")
    assert fault.startswith("this machine's own GCC")
    assert compile_faults(tmp_path, gcc, [], [module], machines="(Distro 8.8-1) 8.8") == []


@given(st.lists(st.sampled_from(["-O0", "-O3", "-Os", "-fplt", "-fno-plt", "-g", "-g0", "-DX"])))
def test_flags_that_come_last_win_over_any_before(before):
    found = compiler_switches.effective([*before, "-O1", "-fno-plt", "-g3"])
    assert found == {"-O": "-O1", "-fplt": "-fno-plt", "-g": "-g3"}


@pytest.mark.parametrize(
    ("tag", "suffix", "requires", "fault"),
    [
        ("cp311-cp311", "cpython-311-x86_64-linux-gnu.so", ">=3.11.2", None),
        ("cp38-abi3", "abi3.so", ">=3.8", None),
        ("cp312-abi3", "abi3.so", ">=3.8", "is tagged cp312-abi3"),
        ("cp310-cp310", "so", ">=3.8", "is tagged cp310-cp310"),
        ("cp311-cp311", "cpython-312-x86_64-linux-gnu.so", ">=3.8", "does not import"),
        ("cp311-cp311", "so", ">=3.12", "requires Python >=3.12"),
    ],
)
def test_the_python_is_the_cells(tmp_path, tag, suffix, requires, fault):
    files = {f"demo.{suffix}": compile_library(tmp_path / "demo.so", MODULE)}
    metadata = [f"Requires-Python: {requires}"]
    wheel = build_wheel(tmp_path, files, tag=f"{tag}-manylinux_2_17_x86_64", metadata=metadata)
    found = list(effects.python_faults("3.11", fingerprint(wheel, quick=True)))
    assert [fault in each for each in found] == ([True] if fault else [])


@pytest.mark.parametrize(
    ("python", "abi", "suffix", "faults"),
    [
        ("3.14t", "cp314t", "cpython-314t-x86_64-linux-gnu", 0),
        ("3.14t", "cp314", "cpython-314-x86_64-linux-gnu", 2),
        ("3.14", "cp314t", "cpython-314t-x86_64-linux-gnu", 2),
        ("3.14t", "abi3", "abi3", 1),
    ],
)
def test_a_free_threaded_python_is_another_python(tmp_path, python, abi, suffix, faults):
    files = {f"demo.{suffix}.so": compile_library(tmp_path / "demo.so", MODULE)}
    tag = f"cp314-{abi}-manylinux_2_17_x86_64"
    wheel = build_wheel(tmp_path, files, tag=tag, metadata=["Requires-Python: >=3.9"])
    assert len(list(effects.python_faults(python, fingerprint(wheel, quick=True)))) == faults


def zlib_faults(tmp_path, module, *bundled):
    cell = Cell("source", "1.0", project="demo", zlib=Implementation("zlib", "1.3.1"))
    wheel = build_wheel(tmp_path, {file.name: file for file in (module, *bundled)})
    library, inside = request.of(cell).libraries["zlib"], fingerprint(wheel, quick=True)
    return " ".join(effects.library_faults("zlib", library, [module.name], inside))


def zlib_and_caller(tmp_path, soname, version):
    zlib = compile_library(tmp_path / soname, INFLATE % version, f"-Wl,-soname,{soname}")
    return compile_library(tmp_path / "demo.so", CALLER, zlib, "-Wl,-rpath,$ORIGIN"), zlib


def test_the_chosen_library_passes_when_it_is_bundled_and_loaded(tmp_path):
    assert not zlib_faults(tmp_path, *zlib_and_caller(tmp_path, "libz-0123abcd.so.1", "1.3.1"))


def test_a_library_that_is_left_to_the_system_has_no_effect(tmp_path):
    module, _ = zlib_and_caller(tmp_path, "libz.so.1", "1.3.1")
    assert "`zlib` had no effect" in zlib_faults(tmp_path, module)


def test_a_library_that_nothing_loads_has_no_effect(tmp_path):
    _, zlib = zlib_and_caller(tmp_path, "libz-0123abcd.so.1", "1.3.1")
    module = compile_library(tmp_path / "other.so", MODULE)
    assert "`zlib` had no effect" in zlib_faults(tmp_path, module, zlib)


def test_another_release_or_the_projects_own_copy_overrides_the_axis(tmp_path):
    other = zlib_and_caller(tmp_path, "libz-0123abcd.so.1", "1.2.13")
    assert "it runs zlib 1.2.13 in libz-" in zlib_faults(tmp_path, *other)
    vendored = compile_library(tmp_path / "own.so", INFLATE % "1.2.11" + MODULE)
    assert "it runs zlib 1.2.11 in own.so" in zlib_faults(tmp_path, vendored)
