"""The parts of a stored result as blocks, from which the terminal, Markdown and the page choose."""

from collections.abc import Iterator
from dataclasses import replace

from wheelgap.causes import axes
from wheelgap.causes.model import of_estimate
from wheelgap.gate.model import Result
from wheelgap.report import comparisons, components, findings, gaps
from wheelgap.report.document import (
    Badge,
    Block,
    Group,
    Paragraph,
    Span,
    Table,
    Text,
    Verbatim,
    paragraphs,
)
from wheelgap.report.overview import Candidate, Overview, Timed
from wheelgap.system.progress import duration
from wheelgap.system.text import printable

_MOST_QUOTED = 400  # characters of a failure, where its whole log follows further down


def result(view: Overview, timed: Timed) -> Group:
    """One comparison's answer, with its machine if there were several."""
    return gaps.answer(timed.gap, view.heading(timed.comparison), explained=timed.explained)


def standing(each: Candidate) -> Badge:
    """What became of a cell, linked to its findings or to its failure."""
    state = "advisory" if each.standing == "fails" and not each.built else each.standing
    place = "failure" if each.failure is not None else "gate" if each.gate else ""
    return Badge(state, each.verdict, place and f"{place}-{each.number}")


def blockers(view: Overview) -> Iterator[Group]:
    """Each cell that keeps the run from passing, and in short why."""
    for each in view.candidates:
        if not each.blocks:
            continue
        blocks: list[Block] = [*_objections(each)]
        blocks += [Paragraph(abridged(each.failure))] if each.failure is not None else []
        status: Text = standing(each) if blocks else Badge("failed to run", link="not-run")
        crashes = dict.fromkeys((s.workload.name, s.reason) for s in each.skipped if s.failed)
        blocks += [Paragraph(abridged(why), f"{name} failed to run") for name, why in crashes]
        yield Group(Span(each.id, "name"), blocks, status)


def objections(view: Overview) -> Iterator[Group]:
    """Each built wheel that does not pass the gate, with the findings that stop it."""
    for each in view.candidates:
        if found := _objections(each):
            yield Group(Span(each.id, "name"), found, standing(each))


def not_run(view: Overview) -> Iterator[Group]:
    """The cells that gave no wheel, with their logs, and the comparisons that were not run."""
    for each in view.candidates:
        if each.failure is not None:
            status, anchor = Badge("no wheel", "gave no wheel"), standing(each).link
            yield Group(Span(each.id, "name"), [Verbatim(each.failure)], status, anchor)
    yield from comparisons.not_run(view.stored.skipped)


def not_checked(view: Overview) -> Iterator[Group]:
    """Each wheel's rules that the gate could not apply."""
    for each in view.candidates:
        if each.gate and (found := findings.items(each.gate, only=["not checked"])):
            yield Group(Span(each.id, "name"), found)


def gate(each: Candidate) -> Group:
    """All that the gate found in one wheel, and the rules that it applied."""
    assert each.gate
    blocks: list[Block] = [*findings.items(each.gate)]
    for checked in each.gate.checked:
        label = f"Rules applied against {checked.baseline}" if checked.baseline else "Rules applied"
        blocks.append(Paragraph(f"{label}: {', '.join(checked.rules) or 'none'}.", kind="key"))
    verdict = standing(each)
    status = Span(findings.tally(each.gate), "quiet"), replace(verdict, link="")
    return Group(Span(each.id, "name"), blocks, status, verdict.link)


def gate_scope(view: Overview) -> list[Paragraph]:
    """That published wheels do not decide the run, if any reached the gate."""
    published = any(each.gate and not each.built for each in view.candidates)
    said = "Published wheels are checked too, but only built ones decide the run."
    return [Paragraph(said, kind="lead")] * published


def gate_table(view: Overview) -> list[Table]:
    """A row for each wheel that reached the gate: its verdict, and the rules that fired."""
    gated = sorted(view.candidates, key=lambda each: each.number)
    rows = [(each.id, _rules(each.verdict, each.gate)) for each in gated if each.gate]
    return [Table(("wheel", "gate"), rows)] if rows else []


def wheels(view: Overview, *, brief: bool = False) -> list[Block]:
    """What each wheel runs, with the commonest baseline first. `brief` is for the terminal."""
    first = None if brief else next(iter(view.baselines.most_common(1)), (None,))[0]
    return components.side_by_side(view.stored.fingerprints, first, brief=brief)


def differences(view: Overview) -> Iterator[Group]:
    """What differs inside each pair of wheels that the run compared."""
    digests = {cell: inside.sha256 for cell, inside in view.stored.fingerprints.items()}
    for each in view.run.differences if view.run else ():
        same = digests.get(each.a, "") == digests.get(each.b)
        yield components.differences(each.a, each.b, each.changes, same_bytes=same)


def axis_effects(found: axes.AxisEffects) -> Group:
    """What each axis of the matrix adds to the time of one workload."""
    rows = []
    for effect in found.main:
        mean = f", the mean of {effect.cases} pairs of cells" if effect.cases > 1 else ""
        rows.append((effect, f"{_move(effect.moves[0])}{mean}"))
    for effect in found.interactions:
        kind = "interaction" if effect.seconds.leaves_out_zero else "no clear interaction"
        rows.append((effect, f"{kind} of {' with '.join(map(_move, effect.moves))}"))
    for effect in found.confounded:
        moves = ", ".join(map(_move, effect.moves))
        rows.append((effect, f"{moves}: these change together and cannot be told apart"))
    cells = [(of_estimate(effect.seconds), text) for effect, text in rows]
    threads = f" ({found.threads} threads)" if found.threads > 1 else ""
    return Group(
        f"{found.workload}{threads}",
        [Table(("time", "change"), cells, headed=False)],
        f"what each axis adds to the time per {found.item}",
    )


def notes(view: Overview) -> list[Paragraph]:
    """What holds for the run as a whole."""
    return paragraphs(view.notes, "note")


def machines(view: Overview) -> list[Paragraph]:
    """How long the run took, and on what."""
    if not view.machines:
        return []
    start = f"Took {duration(view.run.elapsed_seconds)}" if view.run else "Measured"
    if len(view.machines) == 1:
        holds = " Ratios hold only there." * bool(view.comparisons)
        return [Paragraph(f"{start} on {next(iter(view.machines))}.{holds}")]
    named = "; ".join(f"{name} is {kind}" for kind, name in view.machines.items())
    holds = "A ratio holds for the one machine that timed both sides."
    return [Paragraph(f"{start} on several machines: {named}. {holds}")]


def abridged(text: str) -> str:
    """The start of a long text, on one line."""
    # Masked before it is cut, since half of an address would no longer be known for one.
    whole = " ".join(printable(text).split())
    return whole if len(whole) <= _MOST_QUOTED else f"{whole[:_MOST_QUOTED]}…"


def _objections(each: Candidate) -> list[Group]:
    if not each.gate or not each.built or each.gate.passed:
        return []
    return findings.items(each.gate, only=["error", "not checked"])


def _rules(verdict: str, gated: Result) -> str:
    rules = {
        "errors": [each.rule for each in gated.findings if each.severity == "error"],
        "warnings": [each.rule for each in gated.findings if each.severity == "warning"],
        "not checked": [each.rule for each in gated.not_checked],
    }
    fired = (f"{title}: {', '.join(dict.fromkeys(ids))}" for title, ids in rules.items() if ids)
    return "; ".join([verdict, *fired])


def _move(move: axes.Move) -> str:
    libraries = " (with whatever its embedded libraries change)" if move.with_libraries else ""
    return f"{move.axis} {move.before or move.unset} → {move.after or move.unset}{libraries}"
