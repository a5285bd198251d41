"""Gate the wheels of popular_wheels.txt, and fail on any error that is not listed there as true.

It downloads about 1 GB. With --emulate it also loads each x86-64 wheel's modules and libraries on
an emulated Nehalem, which has x86-64-v2 and no more, and fails where that and `cpu-baseline`
disagree. This needs qemu-x86_64 (Debian's qemu-user) and Python 3.11. Dependencies are not
installed, so a module's start-up code runs only until it imports one.
"""

import argparse
import os
import resource
import shutil
import signal
import sys
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from packaging.tags import Tag

import wheelgap
from wheelgap import cache, introspect
from wheelgap.gate.rules.code import is_cpu_variant
from wheelgap.index import published
from wheelgap.system import process
from wheelgap.wheelfile.archive import unpack

LIST = Path(__file__).with_suffix(".txt")
EMULATOR = "qemu-x86_64"
# Each file gets a process of its own, so that one that crashes hides no other.
LOAD = """
import ctypes, importlib.util, os, signal, sys
for path in sys.argv[1:]:
    if not (child := os.fork()):
        try:
            signal.alarm(60)
            ctypes.CDLL(os.path.abspath(path))
            print("loaded", flush=True)
            name = os.path.basename(path).partition(".")[0]
            spec = importlib.util.spec_from_file_location(name, os.path.abspath(path))
            spec.loader.exec_module(importlib.util.module_from_spec(spec))
        finally:
            os._exit(0)
    print("status", os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""


class Entry(NamedTuple):
    requirement: str
    processor: str
    true_errors: frozenset[str]


def entries() -> list[Entry]:
    rows = (line.partition("#")[0].split() for line in LIST.read_text().splitlines())
    return [Entry(row[0], row[1], frozenset(row[2:])) for row in rows if row]


def emulated(wheel: Path) -> Counter[str]:
    """How many of a wheel's files were `tried`, `loaded`, and died of an `illegal` instruction."""
    used = (
        each.file
        for each in introspect.analyse(wheel).files
        if each.readable and each.use != "unused"
    )
    files = [file for file in used if ".so" in file and not is_cpu_variant(file)]
    # A bundled library loads with the module that needs it.
    needed = {b.file for b in introspect.fingerprint(wheel, quick=True).binaries if b.loaded_by}
    files = [file for file in files if file not in needed]
    with cache.scratch() as folder:
        unpack(wheel, folder)
        python = os.path.realpath(sys.executable)
        command = [EMULATOR, "-cpu", "Nehalem", python, "-IS", "-c", LOAD, *files]
        lines = process.run(command, what=EMULATOR, cwd=folder).stdout.splitlines()
    illegal = lines.count(f"status {-signal.SIGILL}")
    return Counter(tried=len(files), loaded=lines.count("loaded"), illegal=illegal)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--emulate", action="store_true")
    emulate = parser.parse_args().emulate
    if emulate and not (shutil.which(EMULATOR) and sys.version_info[:2] == (3, 11)):
        parser.error(f"--emulate needs {EMULATOR} and Python 3.11")
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    wrong, warnings, loads = 0, Counter[str](), Counter[str]()
    for entry in entries():
        like = [Tag("cp311", "cp311", f"manylinux_2_34_{entry.processor}")]
        wheel = published.wheel(entry.requirement, like=like)
        result = wheelgap.check(wheel)
        errors = {each.rule for each in result.findings if each.severity == "error"}
        warnings.update({each.rule for each in result.findings if each.severity == "warning"})
        faults = [f"false error: {rule}" for rule in errors - entry.true_errors]
        faults += [f"missed: {rule}" for rule in entry.true_errors - errors]
        faults += [f"not checked: {each.rule}" for each in result.not_checked]
        if emulate and entry.processor == "x86_64":
            loads += (seen := emulated(wheel))
            if bool(seen["illegal"]) != ("cpu-baseline" in errors):
                faults.append(f"cpu-baseline disagrees with the emulator: {dict(seen)}")
        wrong += bool(faults)
        print(f"{entry.requirement} {entry.processor}: {'; '.join(faults) or 'right'}", flush=True)
    print(f"Wrong on {wrong} of {len(entries())} wheels. Wheels with a warning: {dict(warnings)}")
    if emulate:
        print(f"Files on the emulator: {dict(loads)}")
    return int(bool(wrong))


if __name__ == "__main__":
    sys.exit(main())
