"""The compiler's command lines in an ELF file, from `-frecord-gcc-switches` or from `-g`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from wheelgap.introspect.binaries import elf

_SECTION = ".GCC.command.line"
_GCC = re.compile(r"GNU (\S+) (\d+(?:\.\d+)+)")
_PRODUCER = re.compile(rb"(?<![^\0])GNU (?:C|Fortran|GIMPLE)[\w+]* \d[^\0]*")
_MOST_DEBUG_BYTES = 64 << 20
_CLANG = re.compile(r"\S*clang\S*")
_CLANG_VERSION = re.compile(rb"clang version (\d+(?:\.\d+)+)")


@dataclass(frozen=True)
class Compilation:
    """One way in which some of a file's code was compiled.

    `compiler` is "gcc" or "clang". `language` is GCC's name for it, such as "C17", "Fortran2008",
    or "GIMPLE" for a link-time optimisation; Clang states none.
    """

    compiler: str
    version: str | None
    language: str | None
    switches: dict[str, str]


def compilations(path: Path) -> list[Compilation]:
    """Each way in which a file's code was compiled; none if it holds no record."""
    with elf.open_elf(path) as opened:
        recorded, comment = (
            opened.contents(section) if (section := opened.section(name)) else b""
            for name in (_SECTION, ".comment")
        )
    found = []
    for line in recorded.decode(errors="replace").split("\0"):
        if gcc := _GCC.match(line):
            found.append(Compilation("gcc", gcc[2], gcc[1], effective(line.split())))
        elif _CLANG.match(line):
            stated = {version.decode() for version in _CLANG_VERSION.findall(comment)}
            version = stated.pop() if len(stated) == 1 else None
            found.append(Compilation("clang", version, None, effective(line.split())))
    return found


def stated(opened: elf.Elf) -> list[dict[str, str]]:
    """The switches of each compilation that is on record, or that debug information names."""
    if section := opened.section(_SECTION):
        lines = opened.contents(section).split(b"\0")
    elif (section := opened.section(".debug_str")) and section.size <= _MOST_DEBUG_BYTES:
        lines = _PRODUCER.findall(opened.contents(section))
    else:
        return []
    return [effective(line.decode(errors="replace").split()) for line in lines]


def effective(words: Iterable[str]) -> dict[str, str]:
    """The switches that shape code, each under its setting. Of two for one setting, the last wins.

    >>> effective(["-O2", "-fno-plt", "-DX", "-march=haswell", "-O0"])
    {'-O': '-O0', '-fplt': '-fno-plt', '-march': '-march=haswell'}
    """
    found = {}
    for word in words:
        if level := re.fullmatch(r"(-O).*|(-g)\d?", word):
            found[level[1] or level[2]] = word
        elif named := re.match(r"(-[fm])(?:no-)?([^=]+)|-std(?==)", word):
            found[named[1] + named[2] if named[1] else named[0]] = word
    return found
