"""What the gate learns from a target's files together: who supplies a symbol, and what is used."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from wheelgap.introspect.binaries import elf
from wheelgap.introspect.binaries.elf import DamagedElf
from wheelgap.introspect.machine_code import symbols, vector_code
from wheelgap.introspect.machine_code.program import Program
from wheelgap.introspect.model import Analysis, ElfFile, Use, is_named_as_module
from wheelgap.introspect.python_code import PythonCode
from wheelgap.wheelfile.archive import Archive

_OTHER_FORMATS = {b"MZ": "Windows code", b"\xcf\xfa\xed\xfe": "macOS code"}
_OTHER_FORMATS |= {b"\xca\xfe\xba\xbe": "macOS code", b"\0asm": "WebAssembly"}


def across(files: Sequence[ElfFile], places: Mapping[str, str], wheel: Archive | None) -> Analysis:
    """Settle what no file shows by itself, for files whose `GATE_PARTS` have been read.

    `places` has each file's path. Only in a `wheel` is the Python code searched.
    """
    paths = {each.file: Path(places[each.file]) for each in files if each.readable}
    lacking = {name for each in files for name in each.undefined}
    for path in paths.values():
        with contextlib.suppress(DamagedElf), elf.open_elf(path) as opened:
            lacking -= symbols.exported_among(opened, lacking)
    files = [_among_others(each, lacking, paths) for each in files]
    if not wheel:
        return Analysis(tuple(files))
    python = PythonCode(wheel)
    by_file = {each.file: each for each in files if each.architecture}
    uses = _uses(by_file, python)
    # The Python files are searched only where the answer decides something.
    has_odd_module = any(is_named_as_module(f) and by_file[f].module != "sound" for f in paths)
    lacks_own = any(not name.startswith(symbols.PYTHON) for name in lacking)
    return Analysis(
        tuple(
            replace(each, use=uses.get(each.file, "used"), cpu_checked=_is_guarded(each, python))
            for each in files
        ),
        dict(_not_elf(wheel, set(by_file))),
        opens_libraries=has_odd_module and python.opens_libraries,
        changes_binding=lacks_own and python.changes_binding,
    )


def _among_others(file: ElfFile, lacking: set[str], paths: Mapping[str, Path]) -> ElfFile:
    """Without the symbols that another file exports, and AVX that a linked file may check for."""
    file = replace(file, undefined=tuple(name for name in file.undefined if name in lacking))
    linked = [*(need.file or "" for need in file.needed), *file.loaded_by]
    if file.unchecked_avx and any(_asks_cpu(paths[each]) for each in linked if each in paths):
        return replace(file, unchecked_avx=None)
    return file


def _is_guarded(file: ElfFile, python: PythonCode) -> bool:
    demands = file.cpu_instruction, file.cpu_level, file.avx_throughout, file.unchecked_avx
    return any(demands) and python.asks_cpu_before(file.file)


def _asks_cpu(path: Path) -> bool:
    """A damaged file may."""
    with contextlib.suppress(DamagedElf), elf.open_elf(path) as opened:
        return vector_code.asks_cpu(Program(opened))
    return True


def _uses(by_file: Mapping[str, ElfFile], python: PythonCode) -> dict[str, Use]:
    """Modules, programs and the libraries that Python code names are in use, with what they need.

    Where there is no such module or library, the libraries themselves are what the wheel is for.
    """

    def closure(roots: Iterable[str]) -> set[str]:
        queue = list(reached := set(roots))
        for file in queue:
            new = {need.file for need in by_file[file].needed if need.file in by_file} - reached
            reached.update(filter(None, new))
            queue += filter(None, new)
        return reached

    entries = {
        file
        for file, binary in by_file.items()
        if binary.role == "extension"
        or binary.module == "sound"
        or (not binary.loaded_by and (is_named_as_module(file) or not binary.readable))
    }
    programs = {file for file, binary in by_file.items() if binary.role == "program"}
    entries -= programs
    entries |= set(filter(python.names, by_file.keys() - closure(entries) - programs))
    used = closure(entries | programs) if entries else set(by_file)
    main = closure(filter(python.imports_at_top, entries))
    if not main and entries:
        main = set.intersection(*(closure([entry]) for entry in entries))
    return {
        file: "main" if file in main else "used" if file in used else "unused"
        for file, binary in by_file.items()
        if binary.readable
    }


def _not_elf(wheel: Archive, binaries: set[str]) -> Iterator[tuple[str, str]]:
    """Modules that are no ELF file. One may be for another system if it has a twin that is."""
    served = set(map(symbols.own_module, binaries))
    for member in wheel.members:
        file = member.filename
        is_twin = symbols.own_module(file) in served and "-linux-" not in file
        if is_named_as_module(file) and not is_twin and file not in binaries:
            head = next(wheel.chunks(member), b"")
            if not head.startswith(elf.MAGIC):
                known = (what for magic, what in _OTHER_FORMATS.items() if head.startswith(magic))
                yield file, next(known, "no machine code" if head else "nothing")
