"""A real perf: conda-forge's, or the one that WHEELGAP_PERF names. CI runs this with three."""

import os
import subprocess
import sys

import pytest

from tests.toolchain import compile_library
from wheelgap.causes.profiling import perf
from wheelgap.causes.profiling.attribution import Attribution
from wheelgap.cli import doctor
from wheelgap.system import process

pytestmark = pytest.mark.e2e

# Its data and code lie far from their offsets in the file, so no address passes for an offset.
SOURCE = """
#include <time.h>
__attribute__((noinline)) void inner(void) { for (volatile int i = 0; i < 1000000; i++); }
void outer(void) { for (clock_t end = clock() + CLOCKS_PER_SEC / 4; clock() < end;) inner(); }
"""
FLAGS = "-O2", "-fomit-frame-pointer", "-Wl,-Ttext-segment=0x400000"
# One library is loaded before perf attaches. A child loads the other while perf is sampling.
WORK = """
import ctypes, os, sys
early = ctypes.CDLL(sys.argv[1])
print(flush=True), input()
early.outer()
if not os.fork():
    ctypes.CDLL(sys.argv[2]).outer()
    os._exit(0)
os.wait()
print(flush=True), input()
"""


def test_samples_name_the_function_and_its_caller(tmp_path):
    libraries = [compile_library(tmp_path / name, SOURCE, *FLAGS) for name in ("a.so", "b (2).so")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with process.spawn([sys.executable, "-ISc", WORK, *libraries], **pipes) as worker:
        worker.stdout.readline()
        with perf.sampling(perf.program(), [worker.pid]) as stacks:
            worker.stdin.write(b"\n")
            worker.stdout.readline()

    def named(frame):
        found = Attribution().locate(frame)
        return found and (frame.file, found[0].function(found[1]).name)

    calls = [list(map(named, stack[:2])) for stack in stacks.pop(worker.pid)]
    assert not stacks
    for file in map(str, libraries):
        assert calls.count([(file, "inner"), (file, "outer")]) > 0.4 * len(calls)


def test_doctor_tries_the_users_perf(monkeypatch):
    monkeypatch.setenv("WHEELGAP_PERF", str(perf.program()))
    found = doctor.all_probes()["perf"].attempt()
    assert found.startswith("perf version ") and os.environ["WHEELGAP_PERF"] in found
