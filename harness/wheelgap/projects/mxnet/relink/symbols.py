"""Keeps libmxnet.so from capturing the symbols of the libraries that relinking adds.

The loader searches libmxnet.so before the libraries that it needs. So wherever both export a name,
the new library's own calls would run the old code, which may take other arguments.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from wheelgap.introspect.elf import DT_NEEDED, open_elf

# A line of the loader's LD_DEBUG=bindings.
_BINDING = re.compile(r"binding file (.+) \[\d+\] to (.+) \[\d+\]: \w+ symbol `(.+?)'")


def clashes(library: Path, added: Iterable[Path], bundled: Path) -> set[str]:
    """The names that `library` exports, and so does an added library or one that it brings along.

    `bundled` is the folder from which the libraries that they need are copied into the wheel.
    """
    files = list(added)
    for file in files:
        with open_elf(file) as elf:
            needed = [bundled / name for name in elf.dynamic_strings(DT_NEEDED)]
        files += [each for each in needed if each.exists() and each not in files]
    return _exported(library) & {name for file in files for name in _exported(file)}


def binding_faults(
    trace: Iterable[str], library: str, added: Collection[str], meant: Collection[tuple[str, str]]
) -> Iterator[str]:
    """Each symbol of an added file that the loader bound into `library`. Files go by their names.

    `trace` is the output of LD_DEBUG=bindings with LD_BIND_NOW.
    `meant` are the pairs of a file and a symbol that it calls there on purpose.
    """
    lines = filter(None, map(_BINDING.search, trace))
    bindings = {(Path(found[1]).name, Path(found[2]).name, found[3]) for found in lines}
    if not any(caller in added for caller, _, _ in bindings):
        yield "the loader reported no symbol of the added libraries"
    for caller, callee, symbol in sorted(bindings):
        if caller in added and callee == library and (caller, symbol) not in meant:
            yield f"{caller}'s {symbol} lands in {library}"


def _exported(file: Path) -> set[str]:
    with open_elf(file) as elf:
        return set(elf.dynamic_symbols.names(elf.dynamic_symbols.exported))
