"""Rules about whether the loader and Python can load each ELF file, and how it asks to be."""

import re
from collections.abc import Iterator

from wheelgap.gate import scope
from wheelgap.gate.rule import Answer, Defect, Severity, Subject, Undecided, listed
from wheelgap.introspect.model import is_named_as_module

_FROM_ORIGIN = re.compile(r"\$(ORIGIN\b|\{ORIGIN\})")
_LARGE_PAGE = 1 << 16
# From this release on, glibc holds a segment to the page size and not to its own alignment.
_LENIENT_GLIBC = 35
# What glibc keeps in each thread for all the libraries that are loaded after the program starts.
GLIBC_RESERVE = 1664
# Rounding adds up to this much, so a little more than the reserve may still fit.
_ROUNDING = 128
# A share of the reserve that leaves too little for other packages. GCC's libgomp takes 120 bytes.
_CROWDING = GLIBC_RESERVE // 2

_TLS_FIX = (
    "Compile without -ftls-model=initial-exec, and without that attribute on large variables. "
    "For jemalloc, configure with --disable-initial-exec-tls."
)


def exec_stack(subject: Subject) -> Iterator[Answer]:
    """`exec-stack`: files that ask for an executable stack."""
    fix = (
        "Link with -Wl,-z,noexecstack and assemble with -Wa,--noexecstack, "
        "or run `patchelf --clear-execstack` on the file."
    )
    asking = [binary for binary in scope.native(subject.fingerprint) if binary.exec_stack]
    libraries = tuple(binary.file for binary in asking if binary.role != "program")
    if libraries and (subject.fingerprint.platform.policy or "").startswith("musllinux"):
        message = (
            f"An executable stack is asked for by {listed(libraries)}. musl loads such a library "
            "but does not grant that, so code that really needs it crashes."
        )
        yield Defect("warning", message, fix, libraries)
    elif libraries:
        message = (
            f"An executable stack is asked for by {listed(libraries)}. "
            "glibc 2.41 and later refuse to load such a library, so the import fails there."
        )
        yield Defect("error", message, fix, libraries)
    if programs := tuple(binary.file for binary in asking if binary.role == "program"):
        message = (
            f"An executable stack is asked for by {listed(programs)}. "
            "Hardened systems may refuse to run such a program."
        )
        yield Defect("warning", message, fix, programs)


def packed(subject: Subject) -> Iterator[Answer]:
    """`packed-binary`: files that are packed or damaged, so that nothing can read them."""
    for opaque in scope.hidden(subject.fingerprint):
        what = f"{opaque.file}: {opaque.reason.rstrip('.')}."
        if opaque.cause == "packed":
            yield Defect(
                "warning",
                f"{what} Each process unpacks it into memory of its own at start-up, and "
                "scanners, debuggers and auditwheel cannot read it.",
                "Ship the file unpacked (`upx -d` undoes UPX); the wheel is compressed anyway.",
                (opaque.file,),
            )
        elif opaque.cause == "damaged":
            yield Defect(
                "error",
                f"{what} The loader may refuse it or crash on it.",
                "Build the wheel again, and check the steps that strip or patch this file.",
                (opaque.file,),
            )
        else:
            yield Undecided(what)


def rpath(subject: Subject) -> Iterator[Answer]:
    """`rpath`: search paths that depend on the user's machine or current folder."""
    entries = [
        (entry, binary.file)
        for binary in subject.fingerprint.binaries
        for entry in binary.runpath or binary.rpath
        if not _FROM_ORIGIN.match(entry)
    ]
    kinds = (
        (True, "Whatever a user's machine has there is loaded in place of the system's libraries."),
        (
            False,
            "That counts from the current folder, so what loads depends on where Python starts.",
        ),
    )
    for absolute, harm in kinds:
        if found := [pair for pair in entries if pair[0].startswith("/") == absolute]:
            files = tuple(dict.fromkeys(file for _, file in found))
            folders = listed(f"'{entry}'" for entry, _ in found)
            yield Defect(
                "warning",
                f"The library search path of {listed(files, 2)} holds {folders}. {harm}",
                "Keep only the paths that start with $ORIGIN, with `patchelf --set-rpath`.",
                files,
            )


def segments(subject: Subject) -> Iterator[Answer]:
    """`elf-layout`: segments that some loader or page size cannot map."""
    files = scope.analysed(subject)
    glibc = re.fullmatch(r"manylinux_2_(\d+)", subject.fingerprint.platform.policy or "")
    is_strict = glibc and int(glibc[1]) < _LENIENT_GLIBC
    fix = "Strip before patchelf or `auditwheel repair`, never after, and avoid patchelf 0.18.0."
    if broken := tuple(binary.file for binary in files if binary.largest_page == 0):
        yield Defect(
            "error",
            f"A segment of {listed(broken, 3)} is misaligned: its address and its offset in the "
            "file disagree. Loading fails with 'ELF load command address/offset not page-aligned'.",
            fix,
            broken,
        )
    fragile = tuple(
        binary.file
        for binary in files
        if binary.largest_page and not binary.keeps_alignment and binary.role != "program"
    )
    if fragile and is_strict:
        yield Defect(
            "error",
            f"A segment of {listed(fragile, 3)} does not keep the alignment that it states. Before "
            "glibc 2.35, which the tag includes, loading fails with 'not properly aligned'.",
            fix,
            fragile,
        )
    small = tuple(
        binary.file
        for binary in files
        if binary.architecture == "aarch64" and 0 < (binary.largest_page or 0) < _LARGE_PAGE
    )
    if small:
        yield Defect(
            "warning",
            f"The segments of {listed(small, 3)} do not fit 64 KiB pages. Under a kernel with "
            "such pages, as RHEL 8 has on Arm, loading fails.",
            "Link with -Wl,-z,max-page-size=65536, and repair with patchelf 0.12 or later.",
            small,
        )
    yield from scope.unread(subject)


def extension_modules(subject: Subject) -> Iterator[Answer]:
    """`extension-module`: files that are named as modules, and that Python cannot import."""
    yield from scope.unread(subject, "symbols")
    if not (analysis := subject.analysis):
        return
    foreign = {
        file: what for file, what in analysis.not_elf.items() if not scope.TEST_DATA.search(file)
    }
    # A wheel for every system may well carry the modules of another.
    if foreign and subject.fingerprint.platform.architectures:
        yield Defect(
            "error",
            f"In place of Linux code, {listed(foreign, 3)} holds {listed(foreign.values())}. "
            "Importing that module fails with 'invalid ELF header' or 'file too short'.",
            "Build the wheel from a clean checkout, so that no file of another build gets in.",
            tuple(foreign),
        )
    found: dict[Severity, list[str]] = {"error": [], "warning": []}
    for binary in scope.analysed(subject):
        is_skipped = (
            binary.loaded_by or "symbols" in binary.unread or scope.TEST_DATA.search(binary.file)
        )
        if binary.module == "sound" or is_skipped or not is_named_as_module(binary.file):
            continue
        # setuptools names a plain library as a module, and Python code then opens it by path.
        may_be_library = analysis.opens_libraries or binary.file.count(".") == 1
        if not may_be_library or (binary.module and not analysis.opens_libraries):
            found["error"].append(binary.file)
        elif binary.module:
            found["warning"].append(binary.file)
    for severity, files in found.items():
        if files:
            doubt = "" if severity == "error" else " It works only if it is opened as a library."
            yield Defect(
                severity,
                f"No init function for its own name is exported by {listed(files, 3)}. Importing "
                f"it fails with 'dynamic module does not define module export function'.{doubt}",
                "Export PyInit_NAME with PyMODINIT_FUNC, where NAME starts the file's name.",
                tuple(files),
            )


def static_tls(subject: Subject) -> Iterator[Answer]:
    """`static-tls`: thread-local storage for which `dlopen` has no room."""
    sizes = {
        binary.file: binary.static_tls
        for binary in scope.analysed(subject)
        if binary.static_tls and binary.role != "program"
    }
    # A library that no module needs may be meant for a program or LD_PRELOAD, which get room.
    loads = [scope.loaded_with(module, subject.fingerprint) for module in scope.modules(subject)]
    imported = [{file: sizes[file] for file in files if file in sizes} for files in loads]
    worst = max(imported, key=lambda each: sum(each.values()), default={})
    is_musl = {binary.libc for binary in scope.native(subject.fingerprint)} - {None} == {"musl"}
    if worst and is_musl:
        harm = "musl has none for a library that Python loads, so the import fails"
        yield Defect("error", f"{_asked(worst)} {harm}.", _TLS_FIX, tuple(worst))
    elif sum(worst.values()) > GLIBC_RESERVE + _ROUNDING:
        harm = (
            f"glibc keeps about {GLIBC_RESERVE:,} for all that Python loads, so the import fails "
            "with 'cannot allocate memory in static TLS block'"
        )
        yield Defect("error", f"{_asked(worst)} {harm}.", _TLS_FIX, tuple(worst))
    elif sum(sizes.values()) > (0 if is_musl else _CROWDING):
        room = "musl has none" if is_musl else f"glibc keeps about {GLIBC_RESERVE:,} in all"
        harm = (
            f"{room} for libraries that are loaded after a program starts. Loading this code "
            "from Python, or another package's after it, can fail"
        )
        yield Defect("warning", f"{_asked(sizes)} {harm}.", _TLS_FIX, tuple(sizes))
    yield from scope.unread(subject, "symbols")


def _asked(sizes: dict[str, int]) -> str:
    files = listed(sorted(sizes, key=lambda file: -sizes[file]), 3)
    return f"Static thread-local storage (TLS) takes {sum(sizes.values()):,} bytes in {files}."
