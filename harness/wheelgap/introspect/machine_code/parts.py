"""The readers of an `ElfFile`'s parts. Each takes the open file, and fills in the record."""

import hashlib
import re
from collections.abc import Callable, Iterable
from dataclasses import replace

from wheelgap.introspect import device_code
from wheelgap.introspect.binaries import compiler_switches
from wheelgap.introspect.binaries.elf import SHT_NOBITS, DamagedElf, Elf
from wheelgap.introspect.machine_code import on_loading, optimisation, symbols, vector_code
from wheelgap.introspect.machine_code.program import Program
from wheelgap.introspect.machine_code.x86_calls import CallGraph
from wheelgap.introspect.model import ElfFile, Part

_PAGE_SIZES = (1 << 16, 1 << 14, 1 << 12)
_DEBUG_SECTIONS = (".debug_", ".zdebug_")
# Repair tools rewrite the other sections, which changes nothing that runs.
_CODE_SECTIONS = (".text", ".rodata", ".data")
_CHUNK = 1 << 24
# Between these shares of unoptimised code, a file is neither one thing nor the other.
_OPTIMISED, _UNOPTIMISED = 0.2, 0.5
_IDLE_FLAGS = re.compile(r"-g.*|-f(no-)?(PIC|pic|record-|diagnostics|message|\w+-prefix-map).*")


def read(opened: Elf, facts: ElfFile, parts: Iterable[Part]) -> ElfFile:
    """The record with these parts read, in order. A damaged one is listed in `unread`."""
    for part in parts:
        try:
            facts = _READERS[part](opened, facts)
        except DamagedElf as error:
            facts = replace(facts, unread={**facts.unread, part: str(error)})
    return facts


def _symbols(opened: Elf, facts: ElfFile) -> ElfFile:
    module = symbols.module_state(opened, facts.file)
    return replace(
        facts,
        module=module,
        undefined=symbols.unversioned_imports(opened),
        static_tls=symbols.static_tls(opened),
        exports=tuple(symbols.export_groups(opened)) if module == "sound" else (),
        offers_cpp_runtime=symbols.offers_cpp_runtime(opened),
    )


def _functions(opened: Elf, facts: ElfFile) -> ElfFile:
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


def _start_up(opened: Elf, facts: ElfFile) -> ElfFile:
    program = Program(opened)
    init = program.exported_function(f"PyInit_{symbols.own_module(facts.file)}")
    if opened.architecture == "aarch64":
        entries = [*program.constructors(), *filter(None, [init])]
        return replace(
            facts, flushes_subnormals=bool(on_loading.flushes_on_aarch64(program, entries))
        )
    if opened.architecture != "x86_64":
        return facts
    graph = CallGraph(program, init)
    on_loading.require_valid_code(graph)
    return replace(
        facts,
        cpu_level=on_loading.declared_level(opened),
        cpu_instruction=on_loading.run_on_loading(graph),
        flushes_subnormals=bool(on_loading.flushes_on_x86(graph)),
    )


def _layout(opened: Elf, facts: ElfFile) -> ElfFile:
    strays = any((load.address - load.offset) % (load.alignment or 1) for load in opened.loads)
    return replace(facts, largest_page=_largest_page(opened), keeps_alignment=not strays)


def _largest_page(opened: Elf) -> int:
    """The largest page size, up to 64 KiB, under which the loader can map the file; 0 if none."""
    for page in _PAGE_SIZES:
        # glibc before 2.35 also refuses a stated alignment that is less than a page.
        if all(
            (load.address - load.offset) % page == 0
            and (load.alignment % page == 0 or page == _PAGE_SIZES[-1])
            for load in opened.loads
        ):
            return page
    return 0


def _debug(opened: Elf, facts: ElfFile) -> ElfFile:
    found = [
        s for s in opened.sections if s.name.startswith(_DEBUG_SECTIONS) and s.type != SHT_NOBITS
    ]
    if any(section.offset + section.size > len(opened.data) for section in found):
        raise DamagedElf("a debug section runs past the end of the file")
    if (size := sum(section.size for section in found)) > len(opened.data):
        raise DamagedElf("its debug sections overlap")
    return replace(facts, debug_size=size)


def _build(opened: Elf, facts: ElfFile) -> ElfFile:
    """Read "functions" first, for the share of unoptimised code."""
    if not opened.section(".text"):
        return facts
    words = {word for each in compiler_switches.stated(opened) for word in each.values()}
    flags = tuple(sorted(word for word in words if not _IDLE_FLAGS.fullmatch(word)))
    facts = replace(facts, code=_hash_of_code(opened), flags=flags)
    if facts.unoptimised is None or _OPTIMISED < facts.unoptimised < _UNOPTIMISED:
        return facts
    return replace(facts, optimised=facts.unoptimised <= _OPTIMISED)


def _hash_of_code(opened: Elf) -> str:
    digest = hashlib.sha256()
    for_devices = [name for reader in device_code.readers() for name in reader.code_sections]
    for section in filter(None, map(opened.section, [*_CODE_SECTIONS, *for_devices])):
        for start in range(0, section.size if section.type != SHT_NOBITS else 0, _CHUNK):
            digest.update(opened.slice(section.offset + start, min(_CHUNK, section.size - start)))
            opened.release()
    return digest.hexdigest()


_READERS: dict[Part, Callable[[Elf, ElfFile], ElfFile]] = {
    "layout": _layout,
    "symbols": _symbols,
    "debug": _debug,
    "functions": _functions,
    "start-up": _start_up,
    "build": _build,
}
