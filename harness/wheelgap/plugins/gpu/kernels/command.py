"""`wheelgap kernels`: compare two GPU profiles, and show the result."""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path

from wheelgap.plugin import (
    KernelChange,
    KernelChanges,
    Usage,
    add_options,
    duration,
    emit,
    speed_ratio,
)
from wheelgap.plugins.gpu.kernels.changes import LEAST_CHANGE, compare
from wheelgap.plugins.gpu.kernels.reading import read

_SHOWN_ROWS = 20
_NAME_WIDTH = 100
# A smaller part of the kernels' time is no answer to "what changed?".
_WORTH_A_HEADLINE = 0.01


def configure(parser: argparse.ArgumentParser) -> None:
    kinds = "the summary that nvprof or `nsys stats` printed, or a trace from PyTorch's profiler"
    parser.add_argument("a", metavar="A", help=kinds)
    parser.add_argument("b", metavar="B", help="the profile to set beside A")
    add_options(parser)


def execute(args: argparse.Namespace) -> int:
    found = compare(read(Path(args.a)), read(Path(args.b)))
    emit(args, _render(args.a, args.b, found), a=args.a, b=args.b, **vars(found))
    return 0


def _render(a: str, b: str, changes: KernelChanges) -> str:
    reading = (
        "B is set against A per call. Each profile is a single run, so a change counts only "
        f"from {LEAST_CHANGE:.0%},\nand beyond the spread of the calls."
    )
    answer = "\n".join([*_answer(changes), f"  A: {a}", f"  B: {b}"])
    return "\n\n".join([answer, tables(changes, _SHOWN_ROWS), reading])


def tables(changes: KernelChanges, most: int) -> str:
    """The largest changes among the kernels and among the copies, and the notes on them."""
    lines = [*_table("kernel", changes.kernels, most), *_table("copy", changes.copies, most)]
    return "\n".join([*lines, *(f"note: {note}" for note in changes.notes)])


def _answer(changes: KernelChanges) -> Iterator[str]:
    least = _WORTH_A_HEADLINE * sum(each.a.total_us for each in changes.kernels if each.a)
    moved = [
        each for each in changes.kernels if _sentence(each) and abs(each.change_us or 0) > least
    ]
    if not any(each.verdict == "slower" for each in changes.kernels):
        compared = any(each.a and each.b for each in changes.kernels)
        yield "No kernel is shown to be slower on B." if compared else "No kernel is in both."
    elif not any(each.verdict == "slower" for each in moved):
        yield f"No kernel that is slower on B adds as much as {_WORTH_A_HEADLINE:.0%} to the time."
    for each in moved[:3]:
        yield f"{_short(each.name)} {_sentence(each)}."


def _sentence(change: KernelChange) -> str | None:
    if change.a and change.b and change.ratio and change.verdict in ("faster", "slower"):
        instead = f"replaces {_short(change.replaces)}, and " if change.replaces else ""
        times = f"{_time(change.a.avg_us)} → {_time(change.b.avg_us)} a call"
        verb = "is" if change.verdict == "faster" else "takes"
        return f"{instead}{verb} {speed_ratio(change.ratio)} on B: {times}"
    if change.calls_ratio:
        return f"is called {change.calls_ratio:.3g}× as often on B"
    return {"added": "is listed only for B", "removed": "is listed only for A"}.get(change.verdict)


def _table(title: str, changes: Sequence[KernelChange], most: int) -> Iterator[str]:
    if not changes:
        return
    rows = [("total, B − A", "A a call", "B a call", "B", "calls", "verdict", title)]
    rows += map(_row, changes[:most])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for *figures, verdict, name in rows:
        aligned = (cell.rjust(width) for cell, width in zip(figures, widths, strict=False))
        yield "  ".join([*aligned, verdict.ljust(widths[-2]), name])
    if changes[most:]:
        yield f"… and {len(changes) - most} more, which --json lists"


def _row(change: KernelChange) -> tuple[str, str, str, str, str, str, str]:
    calls = [f"{each.calls:,}" if each else "0" for each in (change.a, change.b)]
    return (
        _total_change(change.change_us),
        _per_call(change.a),
        _per_call(change.b),
        speed_ratio(change.ratio) if change.ratio else "",
        " → ".join(dict.fromkeys(calls)) if change.a and change.b else max(calls),
        change.verdict,
        _short(change.name) + (f", replaces {_short(change.replaces)}" if change.replaces else ""),
    )


def _total_change(microseconds: float | None) -> str:
    if microseconds is None:
        return "?"
    return f"{'-' if microseconds < 0 else '+'}{_time(abs(microseconds))}" if microseconds else "0"


def _per_call(usage: Usage | None) -> str:
    return _time(usage.avg_us) if usage else "-"


def _time(microseconds: float) -> str:
    return duration(microseconds * 1e-6)


def _short(name: str) -> str:
    name = name.removeprefix("void ")
    return name if len(name) <= _NAME_WIDTH else f"{name[: _NAME_WIDTH - 1]}…"
