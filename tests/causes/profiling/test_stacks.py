"""Recordings become call stacks. The unwinder is held against the C library's `backtrace`."""

import ctypes
import os
import platform
import sys
from pathlib import Path

import pytest

from tests.causes.profiling import recordings
from tests.causes.profiling.recordings import fork, mapping, recording, sample
from tests.toolchain import compile_library
from wheelgap.causes.profiling import perf, perf_data, stacks
from wheelgap.causes.profiling.stacks import Frame
from wheelgap.errors import EnvironmentLacks

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="unwinds x86-64 code")

SOURCE = r"""
#include <alloca.h>
#include <execinfo.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#define APART __attribute__((noinline))
unsigned long registers[4], size;
void *callers[200];
char copy[60000], *top;
int depth;

APART void snap(void) {
  asm volatile("mov %%rbx, (%0); mov %%rbp, 8(%0); mov %%rsp, 16(%0);"
               "lea (%%rip), %%rax; mov %%rax, 24(%0)" : : "D"(registers) : "rax", "memory");
  memcpy(copy, (void *)registers[2], size = top - (char *)registers[2]);
  depth = backtrace(callers, 200);
}
APART void keep(void *p) { asm volatile("" : : "r"(p) : "memory"); }
APART void large(int n) { char room[30000]; keep(room); snap(); keep(room); }
APART void recursive(int n) { if (n) recursive(n - 1); else snap(); keep(0); }
APART void growing(int n) { void *p = alloca(100 * n); keep(p); recursive(1); keep(p); }
APART void realigned(int n) {
  char aligned[64] __attribute__((aligned(64))), *p = alloca(n);
  keep(aligned); keep(p); growing(n); keep(aligned);
}
static int compare(const void *a, const void *b) { snap(); return 0; }
APART void through_libc(int n) { int pair[2] = {0}; qsort(pair, 2, sizeof(int), compare); }
static void handle(int number) { recursive(1); }
APART void in_a_handler(int n) {
  void (*before)(int) = signal(SIGURG, handle);
  raise(SIGURG);
  signal(SIGURG, before);
}
void start(void (*function)(int)) { top = __builtin_frame_address(0); function(9); keep(0); }
"""


def own_mappings():
    for line in Path("/proc/self/maps").read_text().splitlines():
        span, rights, offset, _, _, *file = line.split(maxsplit=5)
        start, end = (int(each, 16) for each in span.split("-"))
        if "x" in rights and file:
            yield start, end - start, int(offset, 16), file[0]


@pytest.fixture(scope="module", params=["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
def library(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("stacks") / "lib stacks.so"
    return ctypes.CDLL(compile_library(path, SOURCE, "-O2", "-s", request.param))


@pytest.mark.parametrize(
    "function", ["large", "recursive", "growing", "realigned", "through_libc", "in_a_handler"]
)
def test_a_stack_is_unwound_as_the_c_library_does_it(library, function):
    library.start(library[function])
    values = (ctypes.c_ulong * 4).in_dll(library, "registers")
    size = ctypes.c_ulong.in_dll(library, "size").value
    copy = bytes((ctypes.c_char * size).in_dll(library, "copy"))
    depth = ctypes.c_int.in_dll(library, "depth").value
    mapped = list(own_mappings())
    expected = [
        Frame(file, address - start + offset)
        for address in (ctypes.c_ulong * depth).in_dll(library, "callers")
        for start, length, offset, file in mapped
        if 0 <= address - start < length
    ]
    # The copy of the stack ends in `start`, the outermost frame of this library.
    last = max(at for at, frame in enumerate(expected) if frame.file == str(library._name))
    taken = sample(1, 1, copy, **dict(zip(recordings.REGISTERS, values, strict=True)))
    (found,) = stacks.read(recording(*(mapping(1, *each) for each in mapped), taken))[1]
    assert last >= 2
    assert list(found[1:]) == expected[1 : last + 1]


@pytest.mark.parametrize("fields", [recordings.FIELDS, recordings.FIELDS | recordings.IDENTIFIER])
def test_a_sample_lies_in_what_its_process_had_mapped_at_its_time(fields):
    # Each core's records come in a run of their own, so the file is not in order of time.
    records = [
        mapping(1, 0x1000, 0x1000, 0x3000, "/first (a).so"),
        mapping(1, 0x1000, 0x1000, 0, "/second.so", time=30),
        mapping(1, 0x1000, 0x1000, 0, "/data", time=31, flags=2 | 1 << 13),
        mapping(1, 0x5000, 0x1000, 0, "/memfd:jit (deleted)"),
        *(sample(pid, 40, ip=0x1010, fields=fields) for pid in (1, 2)),
        *(sample(1, 10, ip=ip, fields=fields) for ip in (0x1010, 0x5008, 0x9000)),
        fork(2, 1, time=20),
    ]
    first, second = (Frame("/first (a).so", 0x3010),), (Frame("/second.so", 0x10),)
    generated, nowhere = (Frame(stacks.ANONYMOUS, 0x5008),), (Frame(stacks.UNMAPPED, 0x9000),)
    found = stacks.read(recording(*records, fields=fields))
    assert sorted(found) == [1], "a child's samples go to the process that was there before"
    assert found[1] == [first, generated, nowhere, second, first]


def test_a_recording_that_is_cut_anywhere_is_refused():
    whole = recording(mapping(1, 0, 8, 0, "/a"), sample(1, 1, ip=4))
    for size in range(len(whole)):
        with pytest.raises(perf_data.Unreadable):
            stacks.read(whole[:size])


@pytest.fixture
def profile(tmp_path):
    """Samples with a stand-in for perf, which leaves the given bytes as its recording."""
    (program := tmp_path / "perf").write_text(
        f"#!{sys.executable} -IS\nimport shutil, signal, sys\n"
        "signal.signal(signal.SIGINT, lambda *_: sys.exit())\n"
        f"shutil.copy({str(tmp_path / 'made')!r}, sys.argv[-1])\n"
        "print('ack', flush=True)\nsys.stdin.read()"
    )
    program.chmod(0o700)

    def take(data):
        (tmp_path / "made").write_bytes(data)
        with perf.sampling(program, [os.getpid()]) as found:
            pass
        return found

    return take


def busy(pid, file, count):
    mapped = [mapping(pid, 0x1000, 0x1000, 0, file)] if file else []
    return [*mapped, *(sample(pid, time, ip=0x1040) for time in range(1, count + 1))]


@pytest.mark.parametrize(
    ("file", "reason"), [(None, "perf recorded no file"), ("/gone.so (deleted)", r"in /gone\.so")]
)
def test_a_side_whose_frames_land_in_no_file_gives_no_profile(profile, file, reason):
    with pytest.raises(
        perf.Failed, match=f"20 of a process's 20 samples land in no file.*{reason}"
    ):
        profile(recording(*busy(1, sys.executable, 30), *busy(2, file, 20)))


def test_generated_code_and_a_brief_helper_spoil_no_profile(profile):
    records = [*busy(1, sys.executable, 30), *busy(2, "//anon", 30), *busy(3, None, 2)]
    assert {pid: len(each) for pid, each in profile(recording(*records)).items()} == {
        1: 30,
        2: 30,
        3: 2,
    }


@pytest.mark.parametrize("data", [b"", b"text" * 100, recording(sample(1, 1, ip=1), fields=7)])
def test_a_recording_of_another_kind_gives_no_profile(profile, data):
    with pytest.raises(perf.Failed, match=r"(?s)cannot be read.*WHEELGAP_PERF"):
        profile(data)


def test_the_user_names_a_perf_by_its_path_or_its_command(tmp_path, monkeypatch):
    (program := tmp_path / "my-perf").touch(0o700)
    monkeypatch.setattr(perf, "expect_permission", lambda: None)
    monkeypatch.setenv("PATH", str(tmp_path))
    for name in "my-perf", str(program):
        monkeypatch.setenv("WHEELGAP_PERF", name)
        assert perf.program() == program
    monkeypatch.setenv("WHEELGAP_PERF", "no-perf")
    with pytest.raises(EnvironmentLacks, match="WHEELGAP_PERF is 'no-perf', which is no program"):
        perf.program()


def test_a_refusal_says_how_to_allow_perf():
    assert "sysctl" in perf.refusal("Consider adjusting /proc/sys/kernel/perf_event_paranoid")
