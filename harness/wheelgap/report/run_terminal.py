"""A run's short answer: the gaps and their causes, what is in each wheel, and the gate."""

import textwrap
from collections.abc import Iterator

from wheelgap.causes import axes
from wheelgap.gate.model import Result
from wheelgap.introspect.model import Component, Fingerprint
from wheelgap.introspect.signatures import families
from wheelgap.introspect.signatures.families import Family
from wheelgap.report import axes as axes_report
from wheelgap.report import bench, gaps
from wheelgap.report.inside import columns
from wheelgap.report.measurements import Measurements
from wheelgap.report.overview import Overview
from wheelgap.report.run_record import Run
from wheelgap.system.progress import duration


def render(run: Run) -> str:
    view = Overview(run)
    blocks = [
        gaps.render(run.gaps, run.skipped, brief=True),
        # Where every cell is compared once, the axes would only repeat the comparisons.
        axes_report.render(list(filter(_adds_to_the_pairs, view.effects()))),
        "\n".join(["Wheels:", *columns(wheel_rows(run))]) if run.wheels else "",
        "\n".join(_gate(view)),
        *(f"{one.cell} failed:\n{textwrap.indent(one.reason, '  ')}" for one in run.failed),
        "\n".join(f"note: {note}" for note in view.notes),
        machines(view),
    ]
    return "\n\n".join(filter(None, blocks))


def render_measurements(stored: Measurements) -> str:
    """What `bench` or `explain` printed."""
    if stored.gaps:
        footer = bench.footer([gap.comparison for gap in stored.gaps])
        text = f"{gaps.render(stored.gaps, stored.skipped)}\n\n{footer}"
    else:
        text = bench.render(stored.comparisons, stored.skipped) or "Nothing was timed."
    return f"{text}\nCommand: {stored.command}" if stored.command else text


def _adds_to_the_pairs(found: axes.AxisEffects) -> bool:
    """Whether it says more than the comparisons, as for two builds that each meet only pip's."""
    of_builds = any(not effect.moves[0].with_libraries for effect in found.main)
    return bool(found.interactions or (of_builds and found.confounded))


def effects(run: Run) -> tuple[axes.AxisEffects, ...]:
    return Overview(run).effects()


def wheel_columns(run: Run) -> list[Family]:
    """The families that belong in a summary, of those that a wheel holds or a packed file may."""
    wheels = run.fingerprints.values()
    return [
        family
        for family in families.known()
        if family.in_summary and any(each.active(*family.members) or each.opaque for each in wheels)
    ]


def wheel_rows(run: Run) -> list[tuple[str, ...]]:
    """Each cell, with what its wheel runs of each family in `wheel_columns`."""
    shown = wheel_columns(run)
    return [
        (cell, *(_holds(inside, family) for family in shown))
        for cell, inside in run.fingerprints.items()
    ]


def conditions(run: Run) -> str:
    return machines(Overview(run))


def machines(view: Overview) -> str:
    """Where the result was measured, and how to read its ratios."""
    if not view.machines:
        return ""
    start = f"Took {duration(view.run.elapsed_seconds)}" if view.run else "Measured"
    if not view.comparisons:
        return f"{start} on {next(iter(view.machines))}."
    ratios = "Ratios are a candidate's speed over its baseline's, on"
    if len(view.machines) == 1:
        return f"{start} on {next(iter(view.machines))}. {ratios} this machine."
    named = "; ".join(f"{name} is {kind}" for kind, name in view.machines.items())
    return f"{start} on several machines: {named}. {ratios} the one machine that timed both."


def _holds(inside: Fingerprint, family: Family) -> str:
    if copies := inside.active(*family.members):
        return ", ".join(map(described, copies))
    return f"{family.title} unknown" if inside.opaque else f"no {family.title}"


def described(copy: Component) -> str:
    traits = [
        kind.title if held else f"no {kind.title}"
        for kind in families.of(copy.name).traits
        if kind.in_summary and kind.title and isinstance(held := copy.traits.get(kind.name), bool)
    ]
    return f"{copy.name} {copy.version or '(version unknown)'}" + (
        f" ({', '.join(traits)})" if traits else ""
    )


def _gate(view: Overview) -> Iterator[str]:
    gated = sorted(view.candidates, key=lambda each: each.number)
    rows = [(each.id, _verdict(each.gate, each.built)) for each in gated if each.gate]
    yield from ["Gate:", *columns(rows)] if rows else []
    for finding in (
        one for each in gated if each.built and each.gate for one in each.gate.findings
    ):
        if finding.severity == "error":
            yield textwrap.fill(
                f"{finding.target}: {finding.message}",
                100,
                initial_indent="  ",
                subsequent_indent="    ",
                break_on_hyphens=False,
            )


def _verdict(result: Result, built: bool) -> str:
    rules = {
        title: ", ".join(dict.fromkeys(each.rule for each in found))
        for title, found in (
            ("errors", [each for each in result.findings if each.severity == "error"]),
            ("warnings", [each for each in result.findings if each.severity == "warning"]),
            ("not checked", list(result.not_checked)),
        )
    }
    outcome = "passes" if result.passed else "does not pass" if built else "would not pass"
    return "; ".join([outcome, *(f"{title}: {ids}" for title, ids in rules.items() if ids)])
