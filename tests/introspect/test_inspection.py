import os
import random
import shutil

import pytest

from tests.introspect import samples
from tests.introspect.samples import library, on_x86
from tests.wheels import build_wheel
from wheelgap import cache
from wheelgap.errors import BadInput
from wheelgap.introspect import fingerprint, fingerprint_cache, fingerprinting

MXNET = "void MXGetVersion(void) {} void MXNDArrayFree(void) {}\n"
FEATURE_LIST = """
static long bits; void keep(const char *);
__attribute__((constructor)) static void start(void) {
    *(volatile long *)&bits = %d;
    keep("CUDA"); keep("CUDNN"); keep("NCCL"); keep("CPU_SSE"); keep("CPU_SSE4_1"); keep("CPU_AVX");
    keep("F16C"); keep("LAPACK"); keep("OPENCV"); keep("DEBUG");
}
"""


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return library(tmp_path_factory.mktemp("plain") / "libplain.so", samples.TURBO)


def in_wheel(tmp_path, content, quick=True):
    return fingerprint(build_wheel(tmp_path, {"demo/libdemo.so": content}), quick=quick)


def test_a_repeat_reads_nothing_until_the_bytes_or_the_code_change(plain, tmp_path, monkeypatch):
    calls, real = [], fingerprinting.from_files
    monkeypatch.setattr(fingerprinting, "from_files", lambda *args: calls.append(1) or real(*args))
    wheel = build_wheel(tmp_path, {"demo/libdemo.so": plain})
    assert fingerprint(wheel, quick=True) == fingerprint(wheel, quick=True)
    assert len(calls) == 1
    monkeypatch.setattr(fingerprint_cache, "code_version", lambda: "other")
    assert fingerprint(wheel, quick=True).components
    assert len(calls) == 2
    times = wheel.stat().st_atime_ns, wheel.stat().st_mtime_ns
    os.utime(build_wheel(tmp_path, {"demo/a.py": ""}), ns=times)
    assert not fingerprint(wheel, quick=True).components


def test_a_damaged_cache_entry_is_made_again(plain):
    before = fingerprint(plain, quick=True)
    for entry in cache.root().glob("fingerprints/*.json"):
        entry.write_text('{"kind": ')
    assert fingerprint(plain, quick=True) == before


def test_the_hosts_answers_follow_the_host(tmp_path, monkeypatch):
    extra = library(tmp_path / "libextra.so", [], "", "-Wl,-soname,libextra.so")
    user = library(tmp_path / "ext.so", [], "void PyInit_ext() {}", "-Wl,--no-as-needed", extra)
    wheel = build_wheel(tmp_path, {"demo/ext.so": user})
    (folder := tmp_path / "installed").mkdir()
    monkeypatch.setenv("LD_LIBRARY_PATH", str(folder))
    before = fingerprint(wheel)
    assert before == fingerprint(wheel)
    assert before.auditwheel.external == ("libextra.so",)
    installed = shutil.copy(extra, folder)
    after = fingerprint(wheel)
    assert [found.ldd[0].libraries[0].path for found in (before, after)] == [None, installed]
    assert before.binaries == after.binaries
    assert fingerprint(wheel, quick=True).ldd is None
    assert not list(cache.root().glob("scratch/*"))


def test_when_auditwheel_fails_the_rest_is_kept(plain, tmp_path):
    files = {"demo/libgood.so": plain, "demo/libbad.so": plain.read_bytes()[:2000]}
    found = fingerprint(build_wheel(tmp_path, files))
    assert found.auditwheel.problem.startswith("auditwheel failed: ")
    assert [(o.file, o.cause) for o in found.opaque] == [("demo/libbad.so", "damaged")]
    assert [c.file for c in found.components] == ["demo/libgood.so"]


@pytest.mark.parametrize(
    ("content", "damaged"),
    [(b"", True), (b"<html>", True), (b"INPUT(libdemo.so.1)", False), (b"libdemo.so.1", False)],
)
def test_a_library_that_is_no_elf_file(tmp_path, content, damaged):
    assert [o.cause for o in in_wheel(tmp_path, content).opaque] == ["damaged"] * damaged


def test_a_damaged_library_as_the_target_is_bad_input(plain, tmp_path):
    (path := tmp_path / "libcut.so").write_bytes(plain.read_bytes()[:3000])
    with pytest.raises(BadInput, match=r"damaged ELF file: .* truncated"):
        fingerprint(path)


def test_upx_is_known_by_its_trailer_not_by_a_mention(plain, tmp_path):
    (opaque,) = in_wheel(tmp_path, plain.read_bytes() + b"UPX!" + bytes(32)).opaque
    assert (opaque.cause, opaque.reason) == ("packed", "packed with UPX")
    assert not in_wheel(tmp_path, library(tmp_path / "libscanner.so", ["UPX!"])).opaque


def test_compressed_code_is_opaque_and_compressed_data_is_not(tmp_path):
    (noise := tmp_path / "noise").write_bytes(random.Random(0).randbytes(200_000))
    for section, causes in ((".text", ["packed"]), (".section .rodata", [])):
        source = f'__asm__("{section}; .incbin \\"{noise}\\"");'
        found = in_wheel(tmp_path, library(tmp_path / "libnoise.so", [], source))
        assert [opaque.cause for opaque in found.opaque] == causes


@pytest.mark.parametrize(("flag", "expected"), [("execstack", True), ("noexecstack", False)])
def test_the_stack_and_the_compiler(tmp_path, flag, expected):
    found = in_wheel(tmp_path, library(tmp_path / "libapp.so", [], "", f"-Wl,-z,{flag}"))
    assert found.binaries[0].exec_stack is expected
    assert found.compilers[0].startswith("GCC ")


def test_features_follow_from_the_libraries_where_mxnet_records_none(plain, tmp_path):
    path = library(
        tmp_path / "libmxnet.so", samples.OPENCV + samples.TURBO, MXNET + samples.TURBOJPEG
    )
    features = fingerprint(path, quick=True).features
    assert {name for name, on in features.items() if on} == {"OPENCV", "TURBOJPEG"}
    assert "CPU_AVX" not in features
    assert fingerprint(plain, quick=True).features == {}


@on_x86
@pytest.mark.parametrize(
    ("bits", "avx"), [(0b0100101000, True), (0b0100001000, False), (0b1000101000, None)]
)
def test_recorded_features_are_read_unless_the_libraries_contradict_them(tmp_path, bits, avx):
    path = library(tmp_path / "libmxnet.so", samples.OPENCV, MXNET + FEATURE_LIST % bits)
    features = fingerprint(path, quick=True).features
    assert (features.get("CPU_AVX"), features["OPENCV"], features["CUDA"]) == (avx, True, False)
