"""`static-tls`: thread-local storage for which `dlopen` has no room."""

from collections.abc import Iterator

from wheelgap.gate import scope
from wheelgap.gate.rule import Answer, Defect, Subject, listed

# What glibc keeps in each thread for all the libraries that are loaded after the program starts.
GLIBC_RESERVE = 1664
# Rounding adds up to this much, so a little more than the reserve may still fit.
_ROUNDING = 128
# A share of the reserve that leaves too little for other packages. GCC's libgomp takes 120 bytes.
_CROWDING = GLIBC_RESERVE // 2

_FIX = (
    "Compile without -ftls-model=initial-exec, and without that attribute on large variables. "
    "For jemalloc, configure with --disable-initial-exec-tls."
)


def refused(subject: Subject) -> Iterator[Answer]:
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
        yield Defect("error", f"{_asked(worst)} {harm}.", _FIX, tuple(worst))
    elif sum(worst.values()) > GLIBC_RESERVE + _ROUNDING:
        harm = (
            f"glibc keeps about {GLIBC_RESERVE:,} for all that Python loads, so the import fails "
            "with 'cannot allocate memory in static TLS block'"
        )
        yield Defect("error", f"{_asked(worst)} {harm}.", _FIX, tuple(worst))
    elif sum(sizes.values()) > (0 if is_musl else _CROWDING):
        room = "musl has none" if is_musl else f"glibc keeps about {GLIBC_RESERVE:,} in all"
        harm = (
            f"{room} for libraries that are loaded after a program starts. Loading this code "
            "from Python, or another package's after it, can fail"
        )
        yield Defect("warning", f"{_asked(sizes)} {harm}.", _FIX, tuple(sizes))
    yield from scope.unread(subject, "symbols")


def _asked(sizes: dict[str, int]) -> str:
    files = listed(sorted(sizes, key=lambda file: -sizes[file]), 3)
    return f"Static thread-local storage (TLS) takes {sum(sizes.values()):,} bytes in {files}."
