"""`wheelgap run`, `merge`, `report` and `history`: the commands that store runs and read them."""

import argparse
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from wheelgap import pipeline
from wheelgap.causes.bisection.model import Bisected
from wheelgap.cli import common, measuring, streams
from wheelgap.errors import BadInput
from wheelgap.gate.model import EVERY_RULE, NotChecked, Result
from wheelgap.measure import scaling
from wheelgap.pipeline import history, merging, planning, reading, store
from wheelgap.pipeline.planning import LEAST_SECONDS, SECONDS_A_TIMING
from wheelgap.pipeline.reading import Document
from wheelgap.report import bisection, findings, gate_summary, junit, summary
from wheelgap.report import history as history_report
from wheelgap.report.overview import Overview, Stored
from wheelgap.report.run_record import Measurements, Run
from wheelgap.system import records
from wheelgap.system.text import printable

_OUT_HELP = f"where runs are stored (default: {store.DEFAULT_FOLDER})"
_FORMS = {
    "html": "print the report as one self-contained page",
    "markdown": "print the full report, which fits a CI job's summary",
    "comment": "print a short report, for a pull request or a project's tracker",
    "junit": "print the gate's verdict on the built wheels as JUnit XML",
}
_BUDGET_HELP = f"in all (default: {SECONDS_A_TIMING:g} a comparison, at least {LEAST_SECONDS:g})"


def _configure_run(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "cells", nargs="*", metavar="CELL", help="ids or patterns (default: the default cells)"
    )
    parser.add_argument(
        "--compare",
        action="append",
        default=[],
        metavar="NAME",
        help="run only this named comparison, with the cells that it needs; may be repeated",
    )
    parser.add_argument(
        "--experiments",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="swap each difference to confirm a gap's causes (default), or only profile it",
    )
    common.add_options(parser, out=_OUT_HELP)
    measuring.add_options(parser, budget=None, budget_help=_BUDGET_HELP)
    group = parser.add_argument_group("many machines")
    group.add_argument(
        "--jobs", type=int, metavar="N", help="use a Dask cluster of N workers on this machine"
    )
    group.add_argument(
        "--scheduler", metavar="ADDRESS", help="use your Dask cluster, at tcp://HOST:PORT"
    )
    group.add_argument(
        "--candidate",
        metavar="ID",
        help="do one CI job's part: this cell, and its comparisons with their baselines",
    )


def _run(args: argparse.Namespace) -> int:
    request = planning.Request(
        matrix=args.matrix,
        cells=args.cells,
        compare=args.compare,
        candidate=args.candidate,
        experiments=args.experiments,
        out=args.out,
        jobs=args.jobs,
        scheduler=args.scheduler,
        command=common.as_typed(args),
    )
    plan = planning.plan(request.with_options(measuring.read(args), args.device))
    return _show_run(pipeline.run(plan), plan.out, as_json=args.json)


def _configure_merge(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "runs",
        nargs="+",
        metavar="RUN",
        help="a stored run's id or run.json, or a folder that holds runs at any depth",
    )
    common.add_options(parser, out=_OUT_HELP)


def _merge(args: argparse.Namespace) -> int:
    out: Path = args.out or store.DEFAULT_FOLDER
    merged = merging.merge([store.load(path) for path in merging.find(out, args.runs)])
    store.prepare(out)
    command = common.as_typed(args)
    run = replace(merged, id=store.new_id(out, datetime.now(UTC)), command=command)
    store.save(out, run)
    return _show_run(run, out, as_json=args.json)


def _show_run(run: Run, out: Path, *, as_json: bool) -> int:
    """Print the answer, and return the exit code."""
    if as_json:
        common.show(store.document(run))
    else:
        reports = "".join(f"Full report: {path}\n" for path in store.reports(out, run.id))
        common.show(printable(f"{summary.for_terminal(run)}\n\n{reports}"))
    return run.exit_code


def _configure_report(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "run",
        nargs="?",
        metavar="RUN",
        help="a run's id, folder or run.json, or what bench, explain, bisect or check stored "
        "with --out (default: the newest run)",
    )
    forms = parser.add_mutually_exclusive_group()
    for form, said in _FORMS.items():
        forms.add_argument(f"--{form}", dest="form", action="store_const", const=form, help=said)
    parser.add_argument(
        "--all-charts", action="store_true", help="with --html, draw every chart of a large run"
    )
    common.add_options(parser, out=_OUT_HELP)


def _report(args: argparse.Namespace) -> int:
    if args.all_charts and args.form != "html":
        raise BadInput("--all-charts is for the page. Add --html.")
    stored = reading.read(store.find_any(args.out or store.DEFAULT_FOLDER, args.run))
    if args.json:
        common.show(_document(stored))
    elif not args.form:
        common.show(printable(_as_printed(stored)) + "\n")
    elif args.form == "html" and isinstance(stored, Run | Measurements):
        from wheelgap.report import page

        streams.show_page(
            page.render(stored, most_charts=None if args.all_charts else page.MOST_CHARTS)
        )
    elif args.form in (forms := _forms(stored)):
        streams.show_file(forms[args.form](stored))
    else:
        raise BadInput(f"That result has no --{args.form}. Use --{' or --'.join(forms)}.")
    return 0


def _as_printed(stored: Document) -> str:
    if isinstance(stored, Result):
        return findings.render(stored)
    return (
        bisection.render(stored) if isinstance(stored, Bisected) else summary.for_terminal(stored)
    )


def _forms(stored: Document) -> dict[str, Callable[[Any], str]]:
    if isinstance(stored, Result):
        return {
            "markdown": gate_summary.as_markdown,
            "comment": gate_summary.as_comment,
            "junit": junit.render,
        }
    if isinstance(stored, Bisected):
        return {"comment": bisection.as_comment}
    return {"markdown": summary.as_markdown, "comment": summary.as_comment, "junit": _junit}


def _document(stored: Document) -> str:
    if isinstance(stored, Run):
        return store.document(stored)
    if not isinstance(stored, Measurements):
        return records.document(**vars(stored))
    return records.document(**vars(stored), scaling=scaling.curves(Overview(stored).comparisons))


def _junit(stored: Stored) -> str:
    """A run's gate as JUnit XML. A cell without a wheel is an error in it."""
    if not isinstance(stored, Run):
        raise BadInput("These are timings only, so there is no gate to put into JUnit.")
    own = stored.gate.only(set(stored.built))
    lost = [NotChecked(each.cell, EVERY_RULE, each.reason) for each in stored.failed]
    return junit.render(Result.of(own.findings, [*own.not_checked, *lost], own.checked))


def _configure_history(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("cells", nargs="*", metavar="CELL", help="ids or patterns whose ratios to show")
    add("--baseline", metavar="CELL", help="only the ratios to this baseline")
    add(
        "--workload",
        action="append",
        default=[],
        metavar="NAME",
        help="only this workload; may be repeated",
    )
    add("--html", action="store_true", help="print the plots and the runs as one page")
    common.add_options(parser, out=_OUT_HELP)


def _history(args: argparse.Namespace) -> int:
    out = args.out or store.DEFAULT_FOLDER
    found = history.read(out)
    if not found.runs and not found.damaged:
        raise store.none_in(out)
    found = history.select(found, args.cells, args.baseline, args.workload)
    if args.json:
        series = [{**records.plain(each), "move": each.move} for each in found.series]
        common.show(records.document(runs=found.runs, series=series, damaged=found.damaged))
    elif args.html:
        from wheelgap.report import page

        streams.show_page(page.render_history(found))
    else:
        is_narrowed = args.cells or args.baseline or args.workload
        render = history_report.ratios if is_narrowed else history_report.runs
        common.show(printable(render(found)) + "\n")
    return 0


RUN = common.Handler(_configure_run, _run)
MERGE = common.Handler(_configure_merge, _merge)
REPORT = common.Handler(_configure_report, _report)
HISTORY = common.Handler(_configure_history, _history)
