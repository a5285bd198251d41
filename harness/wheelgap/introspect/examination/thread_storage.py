"""The thread-local storage (TLS) that a file needs at a fixed place, which is called static."""

import numpy as np

from wheelgap.introspect.binaries.elf import Elf

_PT_TLS = 7
# The relocation of the initial-exec model: R_X86_64_TPOFF64 and R_AARCH64_TLS_TPREL.
_INITIAL_EXEC = {"x86_64": 18, "aarch64": 1030}


def static_size(opened: Elf) -> int:
    """The bytes that the loader must find for each thread; 0 if it can allocate them on demand.

    One initial-exec access to a variable of the file's own makes its whole block static.
    """
    block, rows, symbols = opened.segment(_PT_TLS), opened.relocations, opened.dynamic_symbols
    accessed = rows["symbol"][rows["type"] == _INITIAL_EXEC.get(opened.architecture, -1)]
    is_own = (accessed == 0) | np.isin(accessed, np.flatnonzero(symbols.defined))
    return block.memory_size if block and is_own.any() else 0
