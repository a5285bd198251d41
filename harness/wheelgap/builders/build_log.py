"""Reads conda-build's log: how far a build has got, and which error stopped it."""

import re
from pathlib import Path

from wheelgap.system import process
from wheelgap.system.secrets import redact

_LINES = 6
_WIDTH = 300
# What follows this line is conda-build's own account of a script that failed.
_AFTERMATH = re.compile(
    r"^Traceback \(most recent call last\):\n.*/conda(_build|-build-\w+)/", re.M
)
# Errors before the last of these lines came from configure checks, which may well fail.
_SETUPTOOLS_COMPILES = re.compile(r"^building '.+' (extension|library)$", re.M)
_STAGE = re.compile(
    r"^(?:\[(?P<done>\d+)/(?P<total>\d+)\] |(?P<script>source tree in: )"
    r"|(?P<setuptools>building '.+' extension)|(?P<end>Packaging \S+$))",
    re.M,
)
_STAGES = {"script": "configuring", "setuptools": "compiling", "end": "packing"}
_NINJA_FAILED = re.compile(r"^FAILED: ", re.M)
_COMPILER = re.compile(
    r"^(\S+: (fatal )?error: (?!ld returned|linker command)|.*: undefined reference to "
    r"|\S*\bld(\.\w+)?: cannot find |Error compiling Cython file)",
    re.M,
)
_TOOL = re.compile(
    r"^(CMake Error|(\S+ )?ERROR: |error: |( +\| )?[\w.]*(Error|Exception)(: |$))|No space left",
    re.M,
)


class Watched:
    """A log that is still being written. Each call reads only what is new."""

    def __init__(self, log: Path) -> None:
        self._log, self._offset = log, 0
        self._stage, self._steps = "preparing", (0, 0)

    def stage(self) -> str:
        """Read on, and return the build's stage, such as "compiled 12/310"."""
        with self._log.open("rb") as stream:
            stream.seek(self._offset)
            lines = b"".join(stream.read().rpartition(b"\n")[:2])
        self._offset += len(lines)
        for found in _STAGE.finditer(lines.decode(errors="replace")):
            if found["total"]:
                self._steps = int(found["done"]), int(found["total"])
                self._stage = "compiled {}/{}".format(*self._steps)
            else:
                self._stage = _STAGES[str(found.lastgroup)]
        return self._stage

    def fraction(self) -> float | None:
        """The share of ninja's steps that were done at the last `stage`; None without any."""
        done, total = self._steps
        return done / total if total else None


def first_error(log: str) -> str:
    """The lines from a failed build's first real error on, indented for a message.

    >>> first_error("copying error.c\\nFAILED: a.o\\ncc -c a.c\\na.c:1:1: error: no\\n")
    '    a.c:1:1: error: no'
    """
    own = _AFTERMATH.split(log)[0]
    compiling = _NINJA_FAILED.search(own) or _last(_SETUPTOOLS_COMPILES, own)
    found = compiling and _COMPILER.search(own, compiling.start())
    found = found or _TOOL.search(own, compiling.start() if compiling else 0)
    if not (found := found or _COMPILER.search(own)):
        return process.telling_lines(log)
    lines = redact(own[own.rfind("\n", 0, found.start()) + 1 :]).splitlines()
    shown = [_shortened(line) for line in lines if line.strip()][:_LINES]
    return "\n".join(f"    {line}" for line in shown)


def damaged_packages(log: str) -> set[str]:
    """The folders of conda's store that it found incomplete, as a killed build leaves them."""
    found = re.findall(r"located at \S+/([^\s/]+)\s+appears to be corrupted", log)
    return {name for name in found if not name.startswith(".")}


def _last(pattern: re.Pattern[str], text: str) -> re.Match[str] | None:
    return max(pattern.finditer(text), key=re.Match.start, default=None)


def _shortened(line: str) -> str:
    """A line of the log, cut to width, with conda-build's padded prefix as $PREFIX."""
    return re.sub(r"/\S*/_h_env_placehold[^\s/]*", "$PREFIX", line).rstrip()[:_WIDTH]
