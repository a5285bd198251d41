"""A target's files, examined one by one and put together."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from wheelgap.introspect.binaries import elf
from wheelgap.introspect.binaries.elf import DamagedElf, Elf
from wheelgap.introspect.examination import exports, float_mode, segments, thread_storage
from wheelgap.introspect.examination.model import (
    Examination,
    Examined,
    Part,
    Use,
    is_named_as_module,
)
from wheelgap.introspect.machine_code import on_loading, optimisation, symbols, vector_code
from wheelgap.introspect.machine_code.program import Program
from wheelgap.introspect.machine_code.x86_calls import CallGraph
from wheelgap.introspect.model import Binary, Fingerprint
from wheelgap.introspect.python_code import PythonCode
from wheelgap.wheelfile.archive import Archive

_OTHER_FORMATS = {b"MZ": "Windows code", b"\xcf\xfa\xed\xfe": "macOS code"}
_OTHER_FORMATS |= {b"\xca\xfe\xba\xbe": "macOS code", b"\0asm": "WebAssembly"}


def examine(
    found: Fingerprint, places: Mapping[str, str], wheel: Archive | None = None
) -> Examination:
    """`found` is the fingerprint of the files at `places`, which come from `wheel` if any."""
    opaque = {each.file for each in found.opaque}
    paths = {b.file: Path(places[b.file]) for b in found.binaries if b.file not in opaque}
    files = {file: _examine_file(path, file) for file, path in paths.items()}
    wanted = {name for facts in files.values() for name in facts.undefined}
    for path in paths.values():
        with contextlib.suppress(DamagedElf), elf.open_elf(path) as opened:
            wanted -= symbols.exported_among(opened, wanted)
    for file, facts in files.items():
        files[file] = replace(facts, undefined=tuple(n for n in facts.undefined if n in wanted))
        if facts.unchecked_avx and any(map(_asks_cpu, _linked_with(file, found, paths))):
            files[file] = replace(files[file], unchecked_avx=None)
    if not wheel:
        return Examination(tuple(files.values()))
    python = PythonCode(wheel)
    uses = _uses(found.binaries, files, python)
    for file, facts in files.items():
        demands = facts.cpu_instruction, facts.cpu_level, facts.avx_throughout, facts.unchecked_avx
        checked = any(demands) and python.asks_cpu_before(file)
        files[file] = replace(facts, use=uses[file], cpu_checked=checked)
    # The Python files are searched only where the answer decides something.
    return Examination(
        tuple(files.values()),
        dict(_not_elf(wheel, found)),
        opens_libraries=any(
            is_named_as_module(file) and facts.module != "sound" for file, facts in files.items()
        )
        and python.opens_libraries,
        changes_binding=any(not n.startswith(symbols.PYTHON) for n in wanted)
        and python.changes_binding,
    )


def unoptimised_share(opened: Elf) -> float | None:
    """As `Examined.unoptimised`. Raises `DamagedElf`."""
    return _functions(opened, Examined("")).unoptimised


def _linked_with(file: str, found: Fingerprint, paths: Mapping[str, Path]) -> list[Path]:
    """The readable files of the target that a file needs, or that need it."""
    binary = next(each for each in found.binaries if each.file == file)
    linked = [*(need.file for need in binary.needed), *binary.loaded_by]
    return [paths[each] for each in linked if each and each in paths]


def _asks_cpu(path: Path) -> bool:
    """A damaged file may."""
    with contextlib.suppress(DamagedElf), elf.open_elf(path) as opened:
        return vector_code.asks_cpu(Program(opened))
    return True


def _examine_file(path: Path, file: str) -> Examined:
    """Damage costs only the part in which it is met."""
    with elf.open_elf(path) as opened:
        facts = Examined(
            file,
            largest_page=segments.largest_page(opened),
            keeps_alignment=segments.keeps_alignment(opened),
        )
        for part, read in _READERS.items():
            try:
                facts = read(opened, facts)
            except DamagedElf as error:
                facts = replace(facts, unread={**facts.unread, part: str(error)})
        return facts


def _symbols(opened: Elf, facts: Examined) -> Examined:
    module = symbols.module_state(opened, facts.file)
    return replace(
        facts,
        module=module,
        undefined=symbols.unversioned_imports(opened),
        static_tls=thread_storage.static_size(opened),
        exports=tuple(exports.groups(opened)) if module == "sound" else (),
        offers_cpp_runtime=exports.offers_cpp_runtime(opened),
    )


def _debug(opened: Elf, facts: Examined) -> Examined:
    return replace(facts, debug_size=segments.debug_size(opened))


def _functions(opened: Elf, facts: Examined) -> Examined:
    program = Program(opened)
    if opened.architecture not in ("x86_64", "aarch64"):
        return facts
    if not (sample := optimisation.sample(program)):
        return facts
    if opened.architecture == "x86_64":
        bodies = optimisation.decoded(sample)
        steps = [list(optimisation.x86_steps(body)) for body in bodies]
        facts = replace(
            facts,
            avx_throughout=vector_code.avx_throughout(program, bodies),
            unchecked_avx=vector_code.unchecked_instruction(program, bodies),
        )
    else:
        steps = [list(optimisation.aarch64_steps(function.code)) for function in sample]
    return replace(facts, unoptimised=round(optimisation.unoptimised_share(sample, steps), 2))


def _start_up(opened: Elf, facts: Examined) -> Examined:
    program = Program(opened)
    init = program.exported_function(f"PyInit_{symbols.own_module(facts.file)}")
    if opened.architecture == "aarch64":
        entries = [*program.constructors(), *filter(None, [init])]
        return replace(facts, flushes_subnormals=bool(float_mode.on_aarch64(program, entries)))
    if opened.architecture != "x86_64":
        return facts
    graph = CallGraph(program, init)
    on_loading.require_valid_code(graph)
    return replace(
        facts,
        cpu_level=on_loading.declared_level(opened),
        cpu_instruction=on_loading.run_on_loading(graph),
        flushes_subnormals=bool(float_mode.on_x86(graph)),
    )


_READERS: dict[Part, Callable[[Elf, Examined], Examined]] = {
    "symbols": _symbols,
    "debug": _debug,
    "functions": _functions,
    "start-up": _start_up,
}


def _uses(
    binaries: Iterable[Binary], files: Mapping[str, Examined], python: PythonCode
) -> dict[str, Use]:
    """Modules, programs and the libraries that Python code names are in use, with what they need.

    Where there is no such module or library, the libraries themselves are what the wheel is for.
    """
    by_file = {binary.file: binary for binary in binaries}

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
        or (file in files and files[file].module == "sound")
        or (not binary.loaded_by and (is_named_as_module(file) or file not in files))
    }
    programs = {file for file, binary in by_file.items() if binary.role == "program"}
    entries -= programs
    entries |= set(filter(python.names, by_file.keys() - closure(entries) - programs))
    used = closure(entries | programs) if entries else set(by_file)
    main = closure(filter(python.imports_at_top, entries))
    if not main and entries:
        main = set.intersection(*(closure([entry]) for entry in entries))
    return {
        file: "main" if file in main else "used" if file in used else "unused" for file in files
    }


def _not_elf(wheel: Archive, found: Fingerprint) -> Iterator[tuple[str, str]]:
    """Modules that are no ELF file. One may be for another system if it has a twin that is."""
    served = {symbols.own_module(binary.file) for binary in found.binaries}
    readable = {binary.file for binary in found.binaries}
    for member in wheel.members:
        file = member.filename
        is_twin = symbols.own_module(file) in served and "-linux-" not in file
        if is_named_as_module(file) and not is_twin and file not in readable:
            head = next(wheel.chunks(member), b"")
            if not head.startswith(elf.MAGIC):
                known = (what for magic, what in _OTHER_FORMATS.items() if head.startswith(magic))
                yield file, next(known, "no machine code" if head else "nothing")
