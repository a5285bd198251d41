"""`auditwheel show`, run as a program because it has no public API."""

import contextlib
import json
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from wheelgap import cache
from wheelgap.introspect.model import Audit
from wheelgap.system import process

_TIMEOUT_SECONDS = 1800
_PASSING_TROUBLE = re.compile(r"No space left|MemoryError|Too many open files|quota exceeded")


class Interrupted(Exception):
    """auditwheel failed for a reason that says nothing about the wheel, and may pass."""


@contextlib.contextmanager
def started(wheel: Path) -> Iterator[Callable[[], Audit]]:
    """Start auditwheel, and give a function that waits for its answer."""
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
