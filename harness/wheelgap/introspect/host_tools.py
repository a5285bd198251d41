"""`auditwheel show`, and the state of the host on which its answer and ldd's depend."""

import contextlib
import json
import os
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from wheelgap import cache
from wheelgap.introspect.model import Audit, Fingerprint
from wheelgap.system import process

_TIMEOUT_SECONDS = 1800
_PASSING_TROUBLE = re.compile(r"No space left|MemoryError|Too many open files|quota exceeded")
_LOADER_PATHS = ("/etc/ld.so.cache", "/etc/ld.so.conf", "/etc/ld.so.conf.d", "/usr/local/lib")
_LIBRARY_FOLDERS = ("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/lib/{}-linux-gnu")


class Interrupted(Exception):
    """auditwheel failed for a reason that says nothing about the wheel, and may pass."""


@contextlib.contextmanager
def auditwheel_show(wheel: Path) -> Iterator[Callable[[], Audit]]:
    """Start auditwheel, which has no public API, and give a function that waits for its answer.

    That function raises `Interrupted`.
    """
    # -P keeps the current folder, which may hold an unpacked wheel, off the module path.
    command = [sys.executable, "-P", "-m", "auditwheel", "show", "--json", str(wheel.absolute())]
    with cache.scratch() as scratch:
        env = process.tool_environment() | {"TMPDIR": str(scratch)}
        pipes = dict.fromkeys(["stdout", "stderr"], subprocess.PIPE)
        with process.spawn(command, env=env, **pipes) as child:
            yield lambda: _answer(child)


def _answer(child: subprocess.Popen[bytes]) -> Audit:
    try:
        out, err = child.communicate(timeout=_TIMEOUT_SECONDS)
    except subprocess.TimeoutExpired:
        raise Interrupted(f"auditwheel did not finish within {_TIMEOUT_SECONDS} s") from None
    if child.returncode < 0:
        raise Interrupted(f"auditwheel was ended by signal {-child.returncode}")
    try:
        report = json.loads(out)
    except ValueError:
        last = err.decode(errors="replace").strip().rpartition("\n")[2][:300]
        problem = f"auditwheel failed: {last or f'exit code {child.returncode}'}"
        if _PASSING_TROUBLE.search(last):
            raise Interrupted(problem) from None
        return Audit(problem=problem)
    if "overall_tag" not in report:
        reason = " ".join(report.get("error", "it gave no tag").split())
        return Audit(problem=f"auditwheel failed: {reason}")
    return Audit(report["overall_tag"], report["sym_tag"], tuple(report["external_libs"]))


def state(found: Fingerprint) -> list[object]:
    """Changes when a library is installed or removed anywhere that ldd or auditwheel look."""
    entries = {entry for binary in found.binaries for entry in binary.rpath + binary.runpath}
    entries |= {need.name for each in found.binaries for need in each.needed if "/" in need.name}
    searched = sorted(entry for entry in entries if not entry.startswith("$"))
    names = sorted(n for n in os.environ if n == "LD_LIBRARY_PATH" or n.startswith("AUDITWHEEL_"))
    chosen = [part for name in names for part in os.environ[name].split(os.pathsep)]
    standard = [folder.format(platform.machine()) for folder in _LIBRARY_FOLDERS]
    paths = [*_LOADER_PATHS, *standard, *chosen, *searched, shutil.which("ldd") or "ldd"]
    variables = {name: os.environ[name] for name in names}
    return [platform.machine(), variables, [(path, _changed(path)) for path in paths]]


def _changed(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path or ".")
    except (OSError, ValueError):
        return None
    return status.st_ino, status.st_mtime_ns
