"""Readable names for functions, from symbols or else from what a stripped function refers to."""

import ctypes
import functools
import re
from collections import Counter

import numpy as np

from wheelgap.causes.profiling import rust_names
from wheelgap.causes.profiling.landmarks import KNOWN, Pointers
from wheelgap.introspect.binaries.code import Code
from wheelgap.introspect.binaries.elf import Symbols

_LONGEST_TEXT = 600
_POINTER = 8
_SMALL_BYTES = 1024
_MOST_METHODS = 40
_SIGNATURE = re.compile(r"(?:[\w:<>*&,]+ )*[*&]?((?:\w+::)+[\w~]+)(?:<.*>)?\(.*\).*")
_SOURCE = re.compile(r"[\w./+-]*/([\w.-]+\.(?:cc|cpp|c|cu|hpp|h))")
_CLASS = re.compile(r"\*?(N\w+E|\d+\w+)")
# CPython's PyMethodDef has a name, a function, and flags that lie below this.
_METHOD_FLAGS = 0x400
CYTHON = "__pyx_"


class _SymbolsByAddress:
    def __init__(self, symbols: Symbols) -> None:
        self._symbols = symbols
        # Reversed, so that a search downwards meets the first of an address's names first.
        defined = np.flatnonzero(symbols.defined)[::-1]
        self._order = defined[np.argsort(symbols.table["value"][defined], kind="stable")]
        self._starts = symbols.table["value"][self._order].astype(np.int64)
        self._ends = self._starts + symbols.table["size"][self._order].astype(np.int64)
        self._furthest = np.maximum.accumulate(self._ends)

    def covering(self, address: int, function: int) -> str | None:
        """The last symbol that covers an address, or that is a label earlier in its function."""
        for at in reversed(range(self._starts.searchsorted(address, "right"))):
            start, end = self._starts[at], self._ends[at]
            # Routines written in assembly have no size, and no unwind data to give their start.
            if end > address or start == end >= function:
                return self._symbols.name(int(self._order[at]))
            if start < function and self._furthest[at] <= address:
                break
        return None


class Namer:
    """Names the functions of one file, each once."""

    def __init__(self, code: Code) -> None:
        self._code = code
        self._elf = code.elf
        self._references = functools.cache(self._find_references)
        self._types = functools.cache(self._find_types)
        self.deduced = functools.cache(self._deduce)
        self.source = functools.cache(self._find_source)

    @functools.cached_property
    def _pointers(self) -> Pointers:
        return Pointers(self._elf)

    @functools.cached_property
    def _tables(self) -> list[_SymbolsByAddress]:
        return list(map(_SymbolsByAddress, (self._elf.static_symbols, self._elf.dynamic_symbols)))

    @functools.cached_property
    def _module(self) -> str | None:
        """The last part of the name that Python imports the file by, if it is a module."""
        symbols = self._elf.dynamic_symbols
        names = symbols.names(symbols.exported & symbols.starting_with("PyInit_"))
        return names[0].removeprefix("PyInit_") if names else None

    @functools.cached_property
    def _cython_names(self) -> re.Pattern[str] | None:
        if not self._module or self._elf.data.find(CYTHON.encode()) < 0:
            return None
        return re.compile(rf"(\w+\.)*{re.escape(self._module)}(\.\w+)*\.(?!(pyx?|c|cpp|cxx)$)\w+")

    @functools.cached_property
    def _parameters(self) -> list[re.Pattern[str]]:
        symbols = self._elf.dynamic_symbols
        return [
            re.compile(each.parameters)
            for each in KNOWN
            if each.parameters and (symbols.exported & symbols.starting_with(*each.symbols)).any()
        ]

    def symbol(self, address: int, start: int, *, exported: bool = False) -> str | None:
        """The symbol that covers an address in the function that begins at `start`."""
        found = (table.covering(address, start) for table in self._tables[exported:])
        return next(map(readable, filter(None, found)), None)

    def _deduce(self, function: int) -> str | None:
        """The name in a function's tracebacks, trace record or messages, or else in a table."""
        if self._cython_names:
            # Cython names a function where it may fail, and also those that are inlined into it.
            texts = map(self._text, self._references(function))
            if named := Counter(filter(self._cython_names.fullmatch, texts)):
                return named.most_common(1)[0][0]
        for address in dict.fromkeys(self._references(function)):
            # OpenCV's trace record has the function's signature as its second field.
            for text in (self._pointers.at(address + _POINTER), address):
                if text and (found := _SIGNATURE.fullmatch(self._text(text))):
                    return found[1]
        slots = self._pointers.slots[self._pointers.targets == function].tolist()
        of_class = self._class_of(slots[0]) if len(slots) == 1 else None
        return self._method(slots) or of_class or self._operator(function)

    def _find_source(self, function: int) -> str | None:
        """The source file that a function's assertions name, or else a header."""
        texts = map(self._text, dict.fromkeys(self._references(function)))
        files = [found[1] for found in map(_SOURCE.fullmatch, texts) if found]
        return max(files, key=lambda name: ".c" in name, default=None)

    def _find_references(self, function: int) -> list[int]:
        if self._elf.architecture != "x86_64" or self._code.function_at(function) != function:
            return []
        code = (one for one in self._code.instructions(function) if one.is_ip_rel_memory_operand)
        return [one.ip_rel_memory_address for one in code]

    def _method(self, slots: list[int]) -> str | None:
        """The name that a module's table of methods gives to the function in these slots."""
        names = set()
        for slot in slots if self._module else ():
            name, after = self._pointers.at(slot - _POINTER), self._elf.offset_of(slot + _POINTER)
            flags = after and int.from_bytes(self._elf.data[after : after + _POINTER], "little")
            if name and flags and flags < _METHOD_FLAGS and self._text(name).isidentifier():
                names.add(f"{self._module}.{self._text(name)}")
        return names.pop() if len(names) == 1 else None

    def _operator(self, function: int) -> str | None:
        """The one operator whose type of parameters a function, or a small helper, checks for."""
        if not self._parameters or not self._references(function):
            return None
        helpers = (f for f in self._code.callees(function) if self._code.size(f) < _SMALL_BYTES)
        types = {name for each in (function, *helpers) for name in self._types(each)}
        found = {m[1] for name in types for each in self._parameters if (m := each.fullmatch(name))}
        return f"operator {found.pop()}" if len(found) == 1 else None

    def _find_types(self, function: int) -> set[str]:
        """The classes whose type information a function refers to, or the name that is in it."""
        at = self._pointers.at
        used = {at(each) or each for each in self._references(function)}
        texts = map(self._text, used.union(filter(None, (at(each + _POINTER) for each in used))))
        return {readable(f"_Z{found[1]}") for found in map(_CLASS.fullmatch, texts) if found}

    def _class_of(self, slot: int) -> str | None:
        """In the Itanium C++ ABI, type information precedes a class's table of methods."""
        for step in range(1, _MOST_METHODS):
            entry = self._pointers.at(slot - step * _POINTER)
            name = entry and self._pointers.at(entry + _POINTER)
            if name and (found := _CLASS.fullmatch(self._text(name))):
                return readable(f"_Z{found[1]}")
            if not entry or self._code.function_at(entry) is None:
                break
        return None

    def _text(self, address: int) -> str:
        offset = self._elf.offset_of(address)
        raw = b"" if offset is None else self._elf.data[offset : offset + _LONGEST_TEXT]
        return raw.partition(b"\0")[0].decode("ascii", errors="replace")


@functools.lru_cache(maxsize=4096)
def readable(symbol: str) -> str:
    """A symbol without its mangling, return type, template arguments and parameters."""
    if of_rust := rust_names.path(symbol):
        return of_rust
    name = _demangled(symbol.partition(".")[0] or symbol).replace("(anonymous namespace)::", "")
    name = re.sub(r"operator\(\)", "operator", name)
    count = 1
    while count:
        name, count = re.subn(r"<[^<>]*>|\([^()]*\)|\{[^{}]*\}|\[[^][]*\]", "", name)
    words = [word for word in name.split() if word != "const"]
    return re.sub(r"(::|::operator)+$", "", words[-1]) if words else symbol


def _demangled(symbol: str) -> str:
    runtime = _cxx_runtime()
    if not runtime or not symbol.startswith("_Z"):
        return symbol
    if not (text := runtime["demangle"](symbol.encode(), None, None, None)):
        return symbol
    name = ctypes.string_at(text).decode(errors="replace")
    runtime["free"](ctypes.c_void_p(text))
    return name


@functools.cache
def _cxx_runtime() -> dict[str, "ctypes._NamedFuncPointer"]:
    try:
        library = ctypes.CDLL("libstdc++.so.6")
    except OSError:
        return {}
    demangle = library["__cxa_demangle"]
    demangle.restype = ctypes.c_void_p
    return {"demangle": demangle, "free": library["free"]}
