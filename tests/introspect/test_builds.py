import json

import pytest

from tests.gate import modules
from tests.toolchain import compile_library
from tests.wheels import build_wheel
from wheelgap.introspect import elf_files, model

LOOPS = "\n".join(
    f"long sum{n}(long *x, long n) {{ long s = 0; while (n--) s += x[n] * {n}; return s; }}"
    for n in range(3, 20)
)


@pytest.fixture
def telling(wheelgap, tmp_path):
    """What `diff` says may bear on speed, of two wheels with one library built with these flags."""

    def call(*sides):
        wheels = []
        for name, (flags, with_module) in zip("ab", sides, strict=True):
            soname = f"libgeos-{name * 8}.so.3"
            library = compile_library(tmp_path / soname, LOOPS, f"-Wl,-soname,{soname}", *flags)
            files = {f"demo.libs/{soname}": library}
            if with_module:
                files[modules.MEMBER] = compile_library(tmp_path / "module.so", modules.source())
            wheels.append(build_wheel(tmp_path / name, files))
        changes = json.loads(wheelgap("diff", *wheels, "--json")[1])["changes"]
        return [
            (c["component"], c["field"], c["a"], c["b"]) for c in changes if c["bears_on_speed"]
        ]

    return call


def test_a_file_that_was_only_renamed_is_no_change(telling):
    assert telling((["-O2"], True), (["-O2"], True)) == []


def test_lost_optimisation_comes_first_with_its_flags(telling):
    found = telling((["-O2", "-g"], True), (["-O0", "-g"], True))
    assert found[:2] == [("geos", "optimised", True, False), ("geos", "flags", "-O2", "-O0")]
    assert found[2][:2] == ("geos", "code")


def test_a_lost_module_is_a_change(telling):
    assert telling((["-O2"], True), (["-O2"], False)) == [("demo", "compiled files", "1", "0")]


@pytest.mark.parametrize(
    ("file", "stem"),
    [
        ("a.libs/libgeos_c-8f1ab2c4.so.1.17", "geos_c"),
        ("libgeos--no-undefined-b94097bf.so", "geos--no-undefined"),
        ("libgeos-3.8.0.so", "geos"),
        ("libopenblasp-r0-15028c96.3.21.so", "openblasp"),
        ("_imaging.cpython-311-x86_64-linux-gnu.so", "_imaging"),
    ],
)
def test_a_files_stem(file, stem):
    assert model.stem(file) == stem


def test_a_damaged_file_has_only_its_hash(tmp_path):
    whole = compile_library(tmp_path / "libwhole.so", LOOPS).read_bytes()
    (cut := tmp_path / "libcut.so").write_bytes(whole[:2000])
    assert (elf_files.build(cut).optimised, elf_files.build(cut).flags) == (None, ())
