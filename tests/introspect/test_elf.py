import contextlib
import ctypes
import random
import shutil
import subprocess
import sysconfig

import lief
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.introspect import samples
from tests.introspect.test_signatures import CASES
from wheelgap.introspect.binaries import elf
from wheelgap.introspect.binaries.elf import DamagedElf, Elf
from wheelgap.introspect.elf_files import read

SOURCE = """
#include <stdio.h>
const char greeting[] = "hello";
static int quiet;
int *pointer = &quiet;
int first(void) { return puts(greeting); }
int second(void) { return first() + 1; }
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    flags = ["-Wl,-soname,libdemo.so.1", "-Wl,--hash-style=gnu"]
    return samples.library(tmp_path_factory.mktemp("elf") / "libdemo.so", [], SOURCE, *flags)


def address(opened, name):
    symbols = opened.dynamic_symbols
    (value,) = symbols.table["value"][symbols.named(name)]
    return int(value)


def rewritten(built, folder, tool):
    path = shutil.copy(built, folder / "libcopy.so")
    if tool == "patchelf":
        patchelf = f"{sysconfig.get_path('scripts')}/patchelf"
        subprocess.run([patchelf, "--set-rpath", "$ORIGIN/" + "x" * 5000, path], check=True)
    elif tool == "lief":
        binary = lief.ELF.parse(str(path))
        segment = lief.ELF.Segment()
        segment.type, segment.content = lief.ELF.Segment.TYPE.LOAD, [0] * 64
        binary.add(segment)
        binary.add_library("libm.so.6")
        binary.write(str(path))
    elif tool == "no sections":
        path.write_bytes(samples.without_sections(built.read_bytes()))
    return path


@pytest.mark.parametrize("tool", ["none", "patchelf", "lief", "no sections"])
def test_it_reads_what_the_loader_reads(built, tmp_path, tool):
    path = rewritten(built, tmp_path, tool)
    loaded = ctypes.CDLL(str(path))
    first, second = (ctypes.cast(f, ctypes.c_void_p).value for f in (loaded.first, loaded.second))
    with elf.open_elf(path) as opened:
        assert address(opened, "second") - address(opened, "first") == second - first
        assert opened.read(address(opened, "greeting"), 5) == b"hello"
        assert (
            opened.address_of(opened.offset_of(second_at := address(opened, "second"))) == second_at
        )
        assert second_at in opened.function_starts
        assert opened.dynamic_strings(elf.DT_SONAME) == ("libdemo.so.1",)
        assert "libc.so.6" in opened.dynamic_strings(elf.DT_NEEDED)
        assert opened.version_needs["libc.so.6"][0].startswith("GLIBC_2.")
        assert address(opened, "pointer") in opened.relocations["offset"]
        symbols = opened.dynamic_symbols
        assert "puts" in symbols.names(opened.plt_relocations["symbol"])
        assert {"first", "second", "present"} <= set(symbols.names(symbols.exported))
        assert "puts" not in symbols.names(symbols.defined)


def test_static_symbols_include_local_ones(built):
    symbols = Elf(built.read_bytes()).static_symbols
    assert symbols.names(symbols.starting_with("qui", "seco")) == ["quiet", "second"]
    assert not symbols.named("qui").any()


def test_every_truncation_is_noticed(built):
    data = built.read_bytes()
    for length in range(0, len(data), 97):
        with pytest.raises(DamagedElf):
            assert Elf(data[:length]).sections


def test_a_32_bit_file_is_unsupported_not_damaged(built, tmp_path):
    data = built.read_bytes()
    (path := tmp_path / "libold.so").write_bytes(
        data[:4] + b"\x01" + data[5:18] + b"\3\0" + data[20:]
    )
    found = read(path, path.name)
    assert (found.opaque.cause, found.architecture) == ("unsupported", "i686")


@given(st.binary(max_size=400))
def test_any_bytes_after_the_magic_are_read_or_refused(tail):
    with contextlib.suppress(DamagedElf):
        opened = Elf(b"\x7fELF\x02\x01" + tail)
        assert all(load.file_size <= len(tail) + 6 for load in opened.loads)


@samples.on_x86
@pytest.mark.filterwarnings("error")
def test_fuzzed_files_give_a_result_and_never_an_exception(tmp_path):
    texts = [text for case in CASES.values() for text in case[0]] + ["CPU_SSE4_1"]
    source = SOURCE + "".join(case[1] for case in CASES.values())
    source += samples.gpu_source(samples.fat_binary((2, 70, 0), (1, 70, 0)))
    source += "void MXGetVersion() {} void MXNDArrayFree() {}"
    source += "void wheelgap_flip(); void *flip() { return wheelgap_flip; }"
    flags = ["-Wl,-z,noseparate-code", "-Wl,-rpath,$ORIGIN"]
    whole = samples.library(tmp_path / "libseed.so", texts, source, *flags).read_bytes()
    chance, path, outcomes = random.Random(1), tmp_path / "libfuzz.so", set()
    extremes = [b"\xff" * 8, bytes(8), b"\xff\xff\xff\x7f", b"\0" * 7 + b"\x80", b"\1", b"\x80"]
    for _ in range(400):
        data = bytearray(chance.choice([whole, samples.without_sections(whole)]))
        for _ in range(chance.choice([1, 3, 30])):
            at = chance.randrange(chance.choice([600, len(data)])) // 4 * 4
            patch = chance.choice([*extremes, chance.randbytes(4)])
            data[at : at + len(patch)] = patch
        path.write_bytes(data)
        found = read(path, path.name)
        outcomes.add(found.opaque.cause if found.opaque else "read")
    assert outcomes >= {"read", "damaged"}
