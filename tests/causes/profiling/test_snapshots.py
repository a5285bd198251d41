"""Real processes are looked at from outside, and their stacks become paths of calls."""

import contextlib
import platform
import subprocess
import sys
import sysconfig
import time
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.toolchain import compile_library
from wheelgap.causes.profiling import attribution, python_frames, trees
from wheelgap.causes.profiling.snapshots import Snapshots
from wheelgap.causes.profiling.waiting import Watch
from wheelgap.environments import conda
from wheelgap.introspect.model import ElfFile
from wheelgap.measure.workload import SCRIPTS
from wheelgap.system import process

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="reads x86-64 stacks")

SOURCE = """
void spin(void) { for (volatile long i = 0; i < 50000000; i++); }
void call_back(void (*function)(void)) { function(); asm volatile(""); }
"""
MIXED = """
import ctypes, threading
library = ctypes.CDLL(sys.argv[1])
def größe(): library.spin()
def 内(): größe()
def outer(): [library.call_back(ctypes.CFUNCTYPE(None)(内)) for _ in range(10**6)]
def main(): threading.Thread(target=outer).start()
"""
PATIENCE_SECONDS = 60


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("snapshots") / "libdemo.so"
    return compile_library(path, SOURCE, "-O2", "-s", "-fomit-frame-pointer")


@contextlib.contextmanager
def started(code, *arguments, python=sys.executable):
    """A process that runs the `main` of some code, and a function that takes a snapshot of it."""
    script = f"import os, sys, time\n{code}\nprint(flush=True), input(), main()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with process.spawn([python, "-X", "utf8", "-ISc", script, *arguments], **pipes) as child:
        child.stdout.readline()
        watch = Watch(child.pid, cores=1)
        snapshots = Snapshots(child.pid, python_frames.layout(Path(python)), watch.before)
        child.stdin.write(b"\n")

        def look():
            time.sleep(0.002)
            snapshots.take(watch.poll())

        try:
            yield child, look, snapshots
        finally:
            snapshots.close()


def sampled(code, *arguments, python=sys.executable, count=40):
    """The part of the snapshots that has each path, as the names of its calls."""
    interpreter = {Path(python).resolve(), Path(python_frames.layout(Path(python)).file)}
    footprint = SimpleNamespace(
        component=lambda f: "python" if f in interpreter else "demo" if f in arguments else None,
        build=lambda file: ElfFile("", 0, "x86_64"),
        place=lambda file: None,
        interpreter=interpreter,
        stdlib=Path(sysconfig.get_path("stdlib")),
    )
    places = attribution.Places(footprint, attribution.Attribution())
    deadline, taken = time.monotonic() + PATIENCE_SECONDS, []
    with started(code, *arguments, python=python) as (_, look, snapshots):
        while len(taken) < count and time.monotonic() < deadline:
            for _ in range(count):
                look()
            taken = list(snapshots.unwound())
    seen = [trees.see(each, places) for each in taken]
    states = Counter(each.state for each in seen)
    tree = trees.tree(seen, lambda frame: frame.name, states, "asleep")
    parts = Counter()  # a system call and the C library's function for it have one name
    for path, seconds in tree.paths().items():
        parts[tuple(call.name for call in path)] += seconds / len(seen)
    return parts


def part(paths, *ending):
    return sum(each for path, each in paths.items() if path[-len(ending) :] == ending)


def expect_one_tree(library, python):
    paths = sampled(MIXED, library, python=python)
    assert part(paths, "run", "outer", "call_back", "内", "größe", "spin") > 0.5, paths


def test_python_and_stripped_native_frames_are_one_path_in_any_thread(library):
    expect_one_tree(library, sys.executable)


@pytest.mark.e2e
@pytest.mark.parametrize("version", ["3.7", "3.12", "3.14"])
def test_each_layout_of_frames_is_read(library, version):
    expect_one_tree(library, conda.python(version))


def test_children_that_start_meanwhile_are_seen():
    paths = sampled("""
import subprocess
def main():
    while True: subprocess.run([sys.executable, "-ISc", "def work(): sum(range(10**7))\\nwork()"])
""")
    assert part(paths, "<module>", "work") > 0.3, paths


FAULTING = """
import mmap
data = bytes(1 << 22)
def main():
    while True:
        fresh = mmap.mmap(-1, len(data), flags=mmap.MAP_PRIVATE)
        fresh.madvise(mmap.MADV_NOHUGEPAGE)
        fresh.write(data)
"""
COPYING = """
def main():
    data, into = b"x" * (1 << 22), memoryview(bytearray(1 << 22))
    while True: into[:] = data
"""
CALLING = "def main():\n    while True: os.urandom(1 << 14)"


@pytest.mark.parametrize(
    ("code", "ending", "is_there"),
    [
        (FAULTING, "page faults", True),
        (COPYING, "page faults", False),
        (CALLING, "page faults", False),
        ("def main():\n    while True: os.stat('/' + 'usr/../' * 200)", "main", False),
        ("def main(): time.sleep(99)", "asleep", True),
    ],
    ids=["faults", "copying", "random", "system calls", "sleep"],
)
def test_page_faults_are_told_from_computing_system_calls_and_waiting(code, ending, is_there):
    paths = sampled(code)
    assert sum(each for path, each in paths.items() if "main" in path) > 0.8, paths
    assert (part(paths, ending) > 0.3) == is_there, paths


def test_what_the_worker_does_between_turns_is_left_out():
    paths = sampled(f"""
def before_turn(): sum(range(10**6))
def work(): sum(range(10**6))
exec(compile("def turn(): before_turn(), work()", {str(SCRIPTS / "worker.py")!r}, "exec"))
def main():
    while True: turn()
""")
    assert part(paths, "work") > 0.9 and not part(paths, "before_turn"), paths


def test_a_process_keeps_its_signals_its_childrens_statuses_and_its_own():
    code = """
import signal, threading
def main():
    got = []
    signal.signal(signal.SIGUSR1, lambda *_: got.append(1))
    for n in range(100):
        if not (child := os.fork()): os._exit(sum(range(30000)) and n)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == n
        (thread := threading.Thread(target=sum, args=[range(30000)])).start(), thread.join()
        for _ in range(50): signal.raise_signal(signal.SIGUSR1)
    os._exit(42 if len(got) == 5000 else 1)
"""
    with started(code) as (child, look, snapshots):
        while child.poll() is None:
            look()
    assert child.returncode == 42 and list(snapshots.unwound())
