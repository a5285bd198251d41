"""The flags by which a built cell needs a newer CPU than x86-64-v2, which the gate allows.

The gate reads the code, but looks for few kinds of instruction, and trusts any check of the CPU.
"""

import re
import zipfile
from collections.abc import Iterable
from pathlib import Path

from wheelgap import cache
from wheelgap.builders.source import rust
from wheelgap.gate.rules.code import is_cpu_variant
from wheelgap.introspect.binaries import compiler_switches
from wheelgap.matrix import Cell, axes

_FLAG = re.compile(
    r"(?:-march=|-mcpu=|target-cpu=)"
    r"(?!(?:x86-64(?:-v2)?|generic|nocona|core2|nehalem|armv8-a)(?![\w+-]))[\w.+-]+"
    r"|(?:(?<![\w.-])-m|target-feature=\S*\+)(?:avx|fma|bmi|f16c|lzcnt|movbe|abm|adx|v?aes|sha"
    r"|v?pclmul|gfni|rdrnd|rdrand|rdseed|sse4a|xop|tbm|amx|apx|sve)[\w.]*"
)


def flag_of(cell: Cell) -> str | None:
    """Such a flag among a cell's own values."""
    return _first(map(axes.shown, cell.values.values()))


def flag_in(wheel: Path) -> str | None:
    """Such a flag on record for all the code of a module, as when a project adds its own.

    Where only some of the code has it, a check of the CPU may choose that code.
    """
    with zipfile.ZipFile(wheel) as archive, cache.scratch() as scratch:
        for name in archive.namelist():
            if name.endswith(".so") and not is_cpu_variant(name.split("/", 1)[-1]):
                flags = [_first(each) for each in _records(Path(archive.extract(name, scratch)))]
                if flags and all(flags):
                    return flags[0]
    return None


def _records(file: Path) -> list[Iterable[str]]:
    with file.open("rb") as stream:
        if stream.read(4) != b"\x7fELF":
            return []
    if options := rust.options(file):
        return [map("=".join, options.items())]
    return [each.switches.values() for each in compiler_switches.compilations(file)]


def _first(words: Iterable[str]) -> str | None:
    found = _FLAG.search(" ".join(words))
    return found[0] if found else None
