"""Rules about how the machine code was compiled."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator

from wheelgap import targets
from wheelgap.gate import scope
from wheelgap.gate.rule import Answer, Defect, Inspected, Seen, Severity, Subject, listed
from wheelgap.introspect.model import ElfFile

# The share of unoptimised code from which a file counts as such, and up to which it does not.
UNOPTIMISED, OPTIMISED = 0.5, 0.15
_READ_PROCESSORS = ("x86_64", "aarch64")
_CPU_VARIANT = re.compile(
    r"avx|(?<![a-z])(fma3?|bmi2|amx|v[34]|znver\d|zen\d?)(?![a-z0-9])"
    r"|haswell|skylake|sandybridge|(ice|alder|cascade|cannon|cooper)lake|sapphirerapids",
    re.I,
)
_BASELINE_FIX = (
    "Build without -march=native, -mavx2 or target-cpu=native. Keep such code in functions that "
    "are called only after a check of the CPU, and that have no static initialisers."
)


def cpu_baseline(subject: Subject) -> Iterator[Answer]:
    """`cpu-baseline`: code that needs more than x86-64-v2, with no check of the CPU first."""
    files = scope.analysed(subject)
    demanding = [binary for binary in files if _demand(binary) or _later_avx(binary)]
    has_plain_copy = any(not is_cpu_variant(_below_top(binary)) for binary in files)
    groups: dict[str, list[ElfFile]] = defaultdict(list)
    for binary in demanding:
        if has_plain_copy and is_cpu_variant(_below_top(binary)):
            groups["variant"].append(binary)
        elif not _demand(binary):
            groups["later" if binary.avx_throughout else "some"].append(binary)
        else:
            is_certain = not binary.cpu_checked and binary.role != "program"
            groups["certain" if is_certain else "likely"].append(binary)
    names = {kind: tuple(binary.file for binary in group) for kind, group in groups.items()}
    verdicts: dict[str, tuple[Severity, str]] = {
        "certain": ("error", "with no check of the CPU first. On an older CPU the import fails"),
        "likely": ("warning", "so unless Python code checks the CPU first, an older one fails"),
    }
    for kind, (severity, harm) in verdicts.items():
        if kind in groups:
            first = groups[kind][0]
            yield Defect(
                severity,
                f"Loading {listed(names[kind], 3)} needs more than x86-64-v2, {harm}, mostly "
                f"with 'Illegal instruction'. {posixpath.basename(first.file)} {_demand(first)}.",
                _BASELINE_FIX,
                names[kind],
            )
    if "later" in groups:
        yield Defect(
            "warning",
            f"AVX is used throughout {listed(names['later'], 3)}, with no check of the CPU there. "
            "On a CPU without AVX, calls into that code die with 'Illegal instruction'.",
            _BASELINE_FIX,
            names["later"],
        )
    if "some" in groups:
        first = groups["some"][0]
        yield Defect(
            "warning",
            f"Some functions of {listed(names['some'], 3)} use AVX, and nothing there checks the "
            "CPU. On an older one, calls that reach them die with 'Illegal instruction'. "
            f"{posixpath.basename(first.file)} holds {first.unchecked_avx}.",
            _BASELINE_FIX,
            names["some"],
        )
    if "variant" in groups:
        yield Seen(f"Named as a copy for newer CPUs, so left out: {listed(names['variant'], 3)}.")
    if any(binary.architecture == "x86_64" for binary in scope.native(subject.fingerprint)):
        yield from scope.unread(subject, "start-up", "functions")


def fast_math(subject: Subject) -> Iterator[Answer]:
    """`fast-math`: libraries whose loading changes the process's floating-point mode."""
    flushing = tuple(
        binary.file
        for binary in scope.analysed(subject)
        if binary.flushes_subnormals and binary.role != "program"
    )
    if flushing:
        yield Defect(
            "error",
            f"Loading {listed(flushing, 3)} makes the CPU flush subnormal floats to zero. That "
            "changes the results of all other code in the process, Python's own included.",
            "Leave -ffast-math, -Ofast and -funsafe-math-optimizations out of the link command, "
            "and restore the floating-point mode wherever the code itself sets it.",
            flushing,
        )
    yield from _other_processors(subject)
    yield from scope.unread(subject, "start-up")


def unoptimised(subject: Subject) -> Iterator[Answer]:
    """`unoptimised`: a warning, or an error if the baseline's copy was optimised."""
    found = sorted(
        (
            binary
            for binary in scope.analysed(subject)
            if (binary.unoptimised or 0) >= UNOPTIMISED and binary.role != "program"
        ),
        key=lambda binary: -binary.size,
    )
    before = _optimised_in_baseline(subject) if found else set()
    unused = scope.unused(subject)
    lost = tuple(b.file for b in found if _identity(b.file) in before and b.file not in unused)
    others = tuple(binary.file for binary in found if binary.file not in lost)
    harm = "Such code often runs at a half or a third of its speed."
    fix = (
        "Compile with -O2 or as a release build. Setting CFLAGS replaces the default flags of "
        "autoconf and of setuptools 75.7 and later, their -O included."
    )
    if lost and isinstance(subject.baseline, Inspected):
        label = subject.baseline.target.label
        message = f"Built without optimisation, unlike in {label}: {listed(lost, 12)}. {harm}"
        yield Defect("error", message, fix, lost)
    if others:
        message = f"Built without optimisation: {listed(others, 12)}. {harm}"
        yield Defect("warning", message, fix, others)
    yield from _other_processors(subject)
    yield from scope.unread(subject, "functions")


def is_cpu_variant(name: str) -> bool:
    """Whether a file's or a module's name says that it is a copy for newer CPUs."""
    return bool(_CPU_VARIANT.search(name))


def _demand(binary: ElfFile) -> str | None:
    if binary.cpu_level:
        return f"is marked as needing {binary.cpu_level}"
    return binary.cpu_instruction and f"reaches {binary.cpu_instruction}"


def _later_avx(binary: ElfFile) -> bool:
    """Whether calls after loading can reach AVX code that no check of the CPU guards."""
    is_unchecked = bool(binary.unchecked_avx) and not binary.cpu_checked and binary.use != "unused"
    return binary.avx_throughout or (is_unchecked and binary.role != "program")


def _below_top(binary: ElfFile) -> str:
    """A file's path without its top folder, which is named after the project."""
    return binary.file.split("/", 1)[-1]


def _other_processors(subject: Subject) -> Iterator[Seen]:
    processors = {binary.architecture for binary in scope.analysed(subject)}
    if others := sorted(processors.difference(_READ_PROCESSORS)):
        yield Seen(f"The rule does not apply to code for {listed(others)}.")


def _optimised_in_baseline(subject: Subject) -> set[str]:
    if not isinstance(subject.baseline, Inspected):
        return set()
    shares = defaultdict(list)
    for binary in targets.analysis(subject.baseline.target).files:
        if binary.readable:
            shares[_identity(binary.file)].append(binary.unoptimised)
    return {name for name in shares if all(s is not None and s <= OPTIMISED for s in shares[name])}


def _identity(file: str) -> str:
    """What stays of a file's name from release to release: libjpeg of libjpeg-3fe7dfc0.so.9."""
    return re.split(r"[-.]", posixpath.basename(file))[0]
