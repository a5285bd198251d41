"""Rules about how an ELF file is laid out."""

import re
from collections.abc import Iterator

from wheelgap.gate import scope
from wheelgap.gate.rule import Answer, Defect, Subject, listed

LEAST_DEBUG_BYTES, LEAST_DEBUG_SHARE = 10_000_000, 1 / 3
_LARGE_PAGE = 1 << 16
# From this release on, glibc holds a segment to the page size and not to its own alignment.
_LENIENT_GLIBC = 35


def segments(subject: Subject) -> Iterator[Answer]:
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


def debug_info(subject: Subject) -> Iterator[Answer]:
    sizes = {binary.file: binary.debug_size for binary in scope.analysed(subject)}
    debug, total = sum(sizes.values()), subject.fingerprint.unpacked_size
    if subject.fingerprint.wheel and debug >= max(LEAST_DEBUG_BYTES, LEAST_DEBUG_SHARE * total):
        files = tuple(sorted(filter(sizes.get, sizes), key=lambda file: -sizes[file]))
        yield Defect(
            "warning",
            f"Debug sections take {debug / 1e6:.0f} MB of the {total / 1e6:.0f} MB that it "
            f"installs ({debug / total:.0%}), in {listed(files, 3)}. Every install takes longer "
            "and more disk.",
            "Compile with -g0, or run `strip --strip-debug` before `auditwheel repair`.",
            files,
        )
    yield from scope.unread(subject, "debug")
