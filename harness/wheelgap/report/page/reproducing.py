"""What it takes to measure a result again."""

import shlex
from collections.abc import Iterator, Sequence

from wheelgap.measure.model import MARGIN, Comparison, Observed, Side
from wheelgap.report.conditions import is_capped
from wheelgap.report.document import Block, Paragraph, Verbatim
from wheelgap.report.overview import Overview


def again(each: Comparison) -> list[Block]:
    """How to repeat one comparison."""
    lead = Paragraph("To measure and explain it again:", kind="quiet")
    return [lead, Verbatim(command(each), "command")]


def command(each: Comparison) -> str:
    """The command that times this one comparison again, and explains it."""
    sides = [seen.side for seen in _sides([each])]
    threads = next((side.threads for side in sides if not _fixes_threads(side)), 1)
    workload, setup = each.job.workload.text, each.job.workload.setup
    # A statement's leading minus would read as an option.
    options = [f"--workload={workload}"] if workload[0] == "-" else ["--workload", workload]
    options += ["--setup", setup] if setup else []
    options += [word for one in each.job.requirements for word in ("--with", one)]
    # A count that is typed lifts the cap that this comparison left on.
    options += [] if is_capped(each) else ["--threads", str(threads)]
    options += ["--sustain", f"{each.job.sustain:g}"] if each.a_sustaining else []
    options += ["--device", each.device] if each.device != "cpu" else []
    options += ["--data", str(each.job.data)] if each.job.data else []
    options += ["--margin", f"{100 * each.margin:g}"] if each.margin != MARGIN else []
    return shlex.join(["wheelgap", "explain", each.a, each.b, *options])


def setting(comparisons: Sequence[Comparison]) -> dict[str, list[str]]:
    """What the comparisons ran on and under, each thing said once."""
    facts = {
        "system": (f"{each.machine.system}, {each.machine.libc}" for each in comparisons),
        "environment": (
            f"Python {seen.python}" + (f", NumPy {seen.numpy}" if seen.numpy else "")
            for seen in _sides(comparisons)
        ),
        "data": (each.data for each in comparisons if each.data),
        "margin": (f"{100 * each.margin:g}%" for each in comparisons),
    }
    return {name: list(dict.fromkeys(values)) for name, values in facts.items()}


def digests(view: Overview) -> dict[str, str]:
    """The SHA-256 of each wheel, by its label."""
    if view.run:
        return {wheel.cell: wheel.sha256 for wheel in view.run.wheels}
    return {seen.side.label: seen.sha256 for seen in _sides(view.comparisons) if seen.sha256}


def libraries(view: Overview) -> dict[str, tuple[str, ...]]:
    """What each side had loaded, which is all that is known of the inside of a bare timing's."""
    return {seen.side.label: seen.libraries for seen in _sides(view.comparisons)}


def _fixes_threads(side: Side) -> bool:
    # In runs stored by earlier releases, only the label tells.
    return "threads=" in side.label if side.fixes_threads is None else side.fixes_threads


def _sides(comparisons: Sequence[Comparison]) -> Iterator[Observed]:
    return (seen for each in comparisons for seen in (each.a_observed, each.b_observed))
