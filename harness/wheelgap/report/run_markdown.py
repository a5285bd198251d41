"""A stored result in Markdown: in full for a CI job's summary, and briefly for a comment."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

from wheelgap.measure.model import Comparison
from wheelgap.report import answer, axes, bench, differences, evidence, findings, run_terminal
from wheelgap.report.markdown import Section, escaped, fenced, fitted, row, table
from wheelgap.report.overview import Candidate, Overview, Stored, Timed
from wheelgap.report.run_record import Run
from wheelgap.system.text import printable

# GitHub takes 1 MiB from a step, and 65,536 characters in a comment. The rest is the user's.
SUMMARY_BYTES = 1_000_000
COMMENT_BYTES = 64_000
_COMMENT_ROWS = 30
_COMMENT_ITEMS = 10
_LEADING = _COMMENT_ITEMS // 2
# Evidence for more gaps would crowd the others' answers out of the summary.
_MOST_WITH_EVIDENCE = 30
_LOG_CHARACTERS = 4_000
_STATUS = {"confirmed": "**confirmed**", "likely": "*likely*"}
_MARKS = {"passes": "✅ ", "fails": "❌ ", "incomplete": "⚠️ ", "measured": ""}


def render(run: Stored) -> str:
    view = Overview(run)
    title = f"run {escaped(view.run.id)}" if view.run else "timings"
    sections = [
        Section(f"# wheelgap {title}\n\n## Answer", list(_answer(view))),
        Section("## What stops the release", list(_blockers(view))),
        Section("## Gaps", list(_gaps(view, _MOST_WITH_EVIDENCE))),
        _without_gap(view, "##", whole=True),
        Section("## Not run", list(_not_run(view))),
        Section("## Gate", list(_gate(view))),
        Section("## Axes", [fenced(axes.render([each])) for each in view.effects()]),
        *(_wheels(view.run) if view.run else ()),
        Section("## Conditions", list(_conditions(view))),
    ]
    return fitted(sections, SUMMARY_BYTES)


def comment(run: Stored) -> str:
    """The answer, what holds the run back, and what was not run."""
    view = Overview(run)
    sections = [
        Section("### wheelgap", list(_answer(view)), most=_COMMENT_ITEMS),
        Section("#### What stops the release", list(_blockers(view)), most=_COMMENT_ROWS),
        Section("#### Gaps", list(_gaps(view, 0)), most=_COMMENT_ITEMS),
        replace(_without_gap(view, "####", whole=False), most=_COMMENT_ROWS),
        Section("#### Not run", list(_not_run(view)), most=_COMMENT_ITEMS),
        Section("---", list(_conditions(view))),
    ]
    return fitted(sections, COMMENT_BYTES)


def _answer(view: Overview) -> Iterator[str]:
    yield f"{_MARKS[view.outcome]}**{escaped(view.headline)}**"
    pairs = {(c.a, c.b): c.runtime_differences for c in view.comparisons if c.runtime_differences}
    for (a, b), lines in list(pairs.items())[:_LEADING]:
        yield f"⚠️ {escaped(' '.join([*lines, f'A is {a}, and B is {b}.']))}"
    if tally := ", ".join(f"{count} {verdict}" for verdict, count in view.tally.items()):
        yield f"Comparisons: {tally}."
    yield from map(escaped, view.remarks)


def _blockers(view: Overview) -> Iterator[str]:
    for each in view.candidates:
        if each.failure is not None or each.objections:
            yield findings.bullets(f"{each.id}: {each.verdict}", each.objections)
        for skip in bench.by_reason(one for one in each.skipped if one.failed):
            yield f"- {escaped(f'{skip.target}: {skip.workload} failed to run')}"


def _gaps(view: Overview, with_evidence: int) -> Iterator[str]:
    for at, timed in enumerate(chain(*view.leading(_LEADING))):
        blocks = list(_gap(view, timed))
        if at < with_evidence:
            text = fenced(evidence.render(timed.gap))
            blocks.append(f"<details><summary>Evidence</summary>\n\n{text}\n\n</details>")
        elif at == with_evidence > 0:
            blocks.insert(0, "*From here on, the evidence is in the HTML report only.*")
        yield "\n\n".join(blocks)


def _gap(view: Overview, timed: Timed) -> Iterator[str]:
    gap, each = timed.gap, timed.comparison
    yield f"**{escaped(f'{view.heading(each)}: {answer.result(each)}')}**"
    yield _listed([f"A: {each.a}", f"B: {each.b}", *_remarks(each), *timed.why_no_cause])
    if shares := answer.shares(gap):
        yield "\n".join([table(("share of the gap", "status", "cause"), ()), *map(_share, shares)])
    if others := answer.others(gap):
        yield _listed([f"{standing}: {text}" for standing, text in others.items()])
    if gap.remedy:
        yield f"**Remedy for {answer.slower_side(each)}:** {escaped(gap.remedy)}"


def _share(share: answer.Share) -> str:
    figure = escaped(f"{share.percent} {share.bounds}")
    return f"| {figure} | {_STATUS.get(share.kind, share.kind)} | {escaped(share.sentence)} |"


def _without_gap(view: Overview, level: str, *, whole: bool) -> Section:
    rows = []
    for timed in view.without_gap:
        each, remarks = timed.comparison, _remarks(timed.comparison)
        if whole:
            remarks += evidence.render(timed.gap, profile=False, whole=True).splitlines()
        said = "; ".join(remark.rstrip(".") for remark in remarks if remark)
        rows.append(row([view.heading(each), each.a, each.b, answer.result(each), said]))
    header = table(("workload", "A", "B", "speed", "remarks"), ())
    return Section(f"{level} No gap established\n\n{header}", rows, "\n")


def _remarks(each: Comparison) -> list[str]:
    return [*(f"⚠️ {line}" for line in answer.warnings(each)), *answer.details(each)]


def _listed(lines: Sequence[str]) -> str:
    return "\n".join(f"- {escaped(line)}" for line in lines)


def _not_run(view: Overview) -> Iterator[str]:
    for each in view.candidates:
        if each.failure is not None:
            yield f"{escaped(each.id)} gave no wheel:\n\n{_log(each.failure)}"
    for skipped in bench.by_reason(view.stored.skipped):
        yield _log(bench.render([], [skipped]))


def _log(text: str) -> str:
    """A log's start and its end, which names the file that holds the rest."""
    # Before it is cut, since half of an address would no longer be known for one.
    text, half = printable(text), _LOG_CHARACTERS // 2
    return fenced(f"{text[:half]}\n[…]\n{text[-half:]}" if len(text) > _LOG_CHARACTERS else text)


def _gate(view: Overview) -> Iterator[str]:
    gated = [each for each in view.candidates if each.gate]
    yield from (_findings(each) for each in gated if each.built)
    if published := [each for each in gated if not each.built]:
        yield "The published wheels are checked too, but do not decide the run's exit code."
        yield from map(_findings, published)


def _findings(candidate: Candidate) -> str:
    assert candidate.gate
    return findings.bullets(f"{candidate.id}: {candidate.verdict}", findings.items(candidate.gate))


def _wheels(run: Run) -> Iterator[Section]:
    digests = {cell: inside.sha256 for cell, inside in run.fingerprints.items()}
    titles = (family.title for family in run_terminal.wheel_columns(run))
    header = table(("cell", *titles, "SHA-256"), ())
    rows = [row([*each, digests[each[0]][:12]]) for each in run_terminal.wheel_rows(run)]
    yield Section(f"## Wheels\n\n{header}", rows, "\n")
    changes = [
        differences.terminal(
            each.a, each.b, each.changes, same_bytes=digests.get(each.a, "") == digests.get(each.b)
        )
        for each in run.differences
    ]
    yield Section("## Differences", list(map(fenced, changes)))


def _conditions(view: Overview) -> Iterator[str]:
    if conditions := run_terminal.machines(view):
        yield escaped(conditions)
    if data := dict.fromkeys(each.data for each in view.comparisons if each.data):
        yield escaped(f"Data: {'; '.join(data)}.")
    if command := view.stored.command:
        run = view.run
        start = f"Started {run.started} with wheelgap {run.version}, by" if run else "Made by"
        yield f"{escaped(start)} this command:\n\n{fenced(command)}"
