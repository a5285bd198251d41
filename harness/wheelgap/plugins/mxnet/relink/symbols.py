"""Keeps libmxnet.so from capturing the symbols of the libraries that relinking adds.

The loader searches libmxnet.so before the libraries that it needs. So wherever both export a name,
the new library's own calls would run the old code, which may take other arguments.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from wheelgap.introspect.binaries.elf import DT_NEEDED, STB_GLOBAL, open_elf

# A line of the loader's LD_DEBUG=bindings.
_BINDING = re.compile(r"binding file (.+) \[\d+\] to (.+) \[\d+\]: \w+ symbol `(.+?)'")


def clashes(library: Path, added: Iterable[Path], bundled: Path) -> set[str]:
    """The exports of `library` that would capture a symbol of the added libraries or of theirs.

    Those are the names that both export, and the functions that they expect of another library,
    such as libstdc++. What they want of `library` itself they import weakly.
    `bundled` is the folder from which the libraries that they need are copied into the wheel.
    """
    files, exports, imports = list(added), set[str](), set[str]()
    for file in files:
        with open_elf(file) as elf:
            needed = [bundled / name for name in elf.dynamic_strings(DT_NEEDED)]
            symbols = elf.dynamic_symbols
            is_strong = symbols.table["info"] >> 4 == STB_GLOBAL
            exports.update(symbols.names(symbols.exported))
            imports.update(symbols.names(is_strong & ~symbols.defined))
        files += [each for each in needed if each.exists() and each not in files]
    with open_elf(library) as elf:
        own = elf.dynamic_symbols
        # Hiding a variable that another library defines would leave two where there must be one.
        functions = own.names(own.exported & own.functions)
        return exports.intersection(own.names(own.exported)) | imports.intersection(functions)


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
