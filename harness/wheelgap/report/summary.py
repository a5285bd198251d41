"""A stored result as text: for the terminal, a CI job's summary, and a pull request's comment."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

from wheelgap.report import comparisons, filing, gaps, markdown, recommendation, sections, terminal
from wheelgap.report.document import Block, Paragraph, Span, Table, Verbatim, paragraphs
from wheelgap.report.markdown import Section
from wheelgap.report.overview import Overview, Stored, Timed
from wheelgap.report.run_record import Run

# A comment is read at a glance, so each of its sections stops after so many short or long blocks.
_COMMENT_SHORT = 30
_COMMENT_LONG = 10
# Evidence for more results would crowd the others' answers out of the summary.
_MOST_WITH_EVIDENCE = 30
_MARKS = {"passes": "✅", "fails": "❌", "incomplete": "⚠️", "measured": ""}


def for_terminal(stored: Stored) -> str:
    """A run's short answer, or what `bench` or `explain` printed. No newline ends it."""
    if isinstance(stored, Run):
        return terminal.render(_short_answer(Overview(stored)))
    if stored.gaps:
        text = gaps.render(stored.gaps, stored.skipped)
    else:
        text = comparisons.render(stored.comparisons, stored.skipped) or "Nothing was timed."
    return f"{text}\nCommand: {stored.command}" if stored.command else text


def as_markdown(stored: Stored) -> str:
    """The full report, within the size of a GitHub job's summary."""
    view = Overview(stored)
    title = f"run {markdown.escaped(view.run.id)}" if view.run else "timings"
    gated = sorted((each for each in view.candidates if each.gate), key=lambda e: not e.built)
    digests = [(cell, inside.sha256) for cell, inside in stored.fingerprints.items()]
    parts = [
        Section(f"# wheelgap {title}\n\n## Answer", _answer(view)),
        Section("## What stops the release", sections.blockers(view)),
        Section("## Suites", comparisons.suites(view.comparisons)),
        Section("## Gaps", _results(view, _leading(view), _MOST_WITH_EVIDENCE)),
        Section("## No gap established", _results(view, view.without_gap, _MOST_WITH_EVIDENCE)),
        Section("## Not run", sections.not_run(view)),
        Section("## Gate", [*sections.gate_scope(view), *map(sections.gate, gated)]),
        Section("## The recommended build", recommendation.settings(view.run)),
        Section("## Axes", map(sections.axis_effects, view.effects())),
        Section("## Wheels", sections.wheels(view)),
        Section("## Differences", sections.differences(view)),
        Section("## Digests", [Table(("wheel", "SHA-256"), digests)]),
        Section("## Conditions", _conditions(view)),
    ]
    return markdown.render(parts, markdown.SUMMARY_BYTES)


def as_comment(stored: Stored) -> str:
    """The answer, what holds the run back and what was not run, within the size of a comment.

    What `explain` stored is worded for the tracker of the project that it is about.
    """
    if stored.gaps and not isinstance(stored, Run):
        return filing.comment(stored.gaps, stored.skipped, stored.command)
    view = Overview(stored)
    parts = [
        Section("### wheelgap", _answer(view), _COMMENT_LONG),
        Section("#### What stops the release", sections.blockers(view), _COMMENT_SHORT),
        Section("#### Gaps", _results(view, _leading(view), 0), _COMMENT_LONG),
        Section("#### Suites", comparisons.suites(view.comparisons), _COMMENT_SHORT),
        Section("#### No gap established", _results(view, view.without_gap, 0), _COMMENT_SHORT),
        Section("#### Not run", sections.not_run(view), _COMMENT_LONG),
        Section("---", _conditions(view)),
    ]
    return markdown.render(parts, markdown.COMMENT_BYTES)


def _short_answer(view: Overview) -> Iterator[Block]:
    yield from comparisons.suites(view.comparisons)
    yield from _results(view, [*view.gaps, *view.without_gap], 0)
    yield from sections.not_run(view)
    yield from map(sections.axis_effects, view.effects(only_new=True))
    yield from sections.wheels(view, brief=True)
    yield from sections.gate_table(view)
    yield from sections.objections(view)
    yield from sections.notes(view)
    yield from sections.machines(view)
    yield from recommendation.settings(view.run)
    yield from recommendation.line(view.run)


def _answer(view: Overview) -> Iterator[Block]:
    yield Paragraph((_MARKS[view.outcome], Span(view.headline, "strong")))
    pairs = {(c.a, c.b): c.runtime_differences for c in view.comparisons if c.runtime_differences}
    for (a, b), lines in list(pairs.items())[: _COMMENT_LONG // 2]:
        yield Paragraph((*lines, f"A is {a}, and B is {b}."), kind="warned")
    if tally := ", ".join(f"{count} {verdict}" for verdict, count in view.tally.items()):
        yield Paragraph(f"Comparisons: {tally}.")
    yield from paragraphs(view.remarks)
    yield from recommendation.line(view.run)


def _leading(view: Overview) -> Iterable[Timed]:
    """The gaps, in an order in which a comment shows both the largest and the worst losses."""
    return chain(*view.leading(_COMMENT_LONG // 2))


def _results(view: Overview, results: Iterable[Timed], with_evidence: int) -> Iterator[Block]:
    """A suite's benchmarks are in its table, so only those that had a search get a block."""
    for at, timed in enumerate(each for each in results if gaps.leading([each.gap])):
        said = gaps.with_sharers(sections.result(view, timed), timed.gap, view.stored.gaps)
        if at == with_evidence > 0:
            rest = Paragraph("From here on, the evidence is in the HTML report only.")
            said = replace(said, blocks=[*said.blocks, rest])
        yield gaps.with_evidence(said, timed.gap) if at < with_evidence else said


def _conditions(view: Overview) -> Iterator[Block]:
    yield from sections.machines(view)
    yield from comparisons.data(view.comparisons)
    if command := view.stored.command:
        run = view.run
        start = f"Started {run.started} with wheelgap {run.version}, by" if run else "Made by"
        yield Paragraph(f"{start} this command:")
        yield Verbatim(command, "command")
