"""`record`, `size` and `debug-info`: how the wheel is packed, and what it weighs."""

from collections.abc import Iterator

from wheelgap.gate import scope
from wheelgap.gate.rule import Answer, Defect, Inspected, Seen, Subject, Undecided, listed
from wheelgap.introspect.model import Fingerprint

# Growth must pass both of these, so that a small wheel's ordinary change is no finding.
MAX_GROWTH, MIN_GROWTH_BYTES = 0.2, 1_000_000
# Debug sections must reach both of these to be worth a release engineer's time.
LEAST_DEBUG_BYTES, LEAST_DEBUG_SHARE = 10_000_000, 1 / 3
_SHOWN = 3


def record(subject: Subject) -> Iterator[Answer]:
    """`record`: flaws in the wheel's name, metadata or RECORD."""
    assert subject.fingerprint.wheel
    if problems := subject.fingerprint.wheel.record_problems:
        shown = "; ".join(problem.rstrip(".") for problem in problems[:_SHOWN])
        more = f"; and {len(problems) - _SHOWN} more" if len(problems) > _SHOWN else ""
        yield Defect(
            "error",
            f"The wheel is not packed as the format requires: {shown}{more}. "
            "Installers and tools that check this refuse it.",
            "Correct that, and pack with `wheel pack`, which writes the name and RECORD anew.",
        )


def size(subject: Subject) -> Iterator[Answer]:
    """`size`: a wheel that is much larger than its baseline."""
    assert isinstance(subject.baseline, Inspected)
    old, new = subject.baseline.fingerprint, subject.fingerprint
    if not (sizes := _sizes(old, new)):
        yield Undecided(
            f"It has no compiled file in common with {subject.baseline.target.label}, which is a "
            "target of another kind, so their sizes cannot be compared."
        )
        return
    changes = {what: f"{a / 1e6:.1f} → {b / 1e6:.1f} MB {what}" for what, (a, b) in sizes.items()}
    grown = [
        f"{changes[what]} (+{b / a - 1:.0%})"
        for what, (a, b) in sizes.items()
        if a and b - a > max(MAX_GROWTH * a, MIN_GROWTH_BYTES)
    ]
    if not grown:
        yield Seen(", ".join(changes.values()))
        return
    yield Defect(
        "warning",
        f"It is larger than {subject.baseline.target.label}: {', '.join(grown)}. "
        "Every install takes longer and more disk.",
        "Strip debug symbols, and see what came in with `wheelgap diff`.",
    )


def debug_info(subject: Subject) -> Iterator[Answer]:
    """`debug-info`: debug sections that make up much of what is installed."""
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


def _sizes(old: Fingerprint, new: Fingerprint) -> dict[str, tuple[int, int]]:
    """Both sides' bytes, by what is counted.

    A wheel bundles what an installation finds elsewhere. So between targets of two kinds, only the
    compiled files that both have are counted, whichever Python their names are tagged for.
    """
    if old.kind == new.kind:
        return {
            "to download": (old.size, new.size),
            "to install": (old.unpacked_size, new.unpacked_size),
        }
    a, b = (
        {each.file.rpartition("/")[2].partition(".")[0]: each.size for each in side.binaries}
        for side in (old, new)
    )
    shared = a.keys() & b.keys()
    totals = sum(a[name] for name in shared), sum(b[name] for name in shared)
    return {"in the compiled files that both have": totals} if shared else {}
