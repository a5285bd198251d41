"""`wheelgap report`"""

import argparse
import io
import sys

from wheelgap.cli import common
from wheelgap.errors import BadInput
from wheelgap.gate.model import EVERY_RULE, NotChecked, Result
from wheelgap.measure import scaling
from wheelgap.pipeline import reading, store
from wheelgap.report import junit, run_markdown, run_terminal
from wheelgap.report.overview import Overview, Stored
from wheelgap.report.run_record import Run
from wheelgap.system import records
from wheelgap.system.text import printable

_FORMS = {
    "html": "print the report as one self-contained page",
    "markdown": "print the full report, which fits a CI job's summary",
    "comment": "print a short report, which fits a pull request's comment",
    "junit": "print the gate's verdict on the built wheels as JUnit XML",
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "run",
        nargs="?",
        metavar="RUN",
        help="a run's id, folder or run.json, or a bench.json or explain.json "
        "(default: the newest run)",
    )
    forms = parser.add_mutually_exclusive_group()
    for form, summary in _FORMS.items():
        forms.add_argument(f"--{form}", dest="form", action="store_const", const=form, help=summary)
    parser.add_argument(
        "--all-charts", action="store_true", help="with --html, draw every chart of a large run"
    )
    common.add_options(parser, out=f"where runs are stored (default: {store.DEFAULT_FOLDER})")


def execute(args: argparse.Namespace) -> int:
    if args.all_charts and args.form != "html":
        raise BadInput("--all-charts is for the page. Add --html.")
    stored = reading.read(store.find_any(args.out or store.DEFAULT_FOLDER, args.run))
    if args.json:
        common.show(_document(stored))
    elif args.form == "html":
        from wheelgap.report import page

        print_page(page.render(stored, most_charts=None if args.all_charts else page.MOST_CHARTS))
    elif args.form:
        forms = {"markdown": run_markdown.render, "comment": run_markdown.comment, "junit": _junit}
        _print_file(forms[args.form](stored))
    elif isinstance(stored, Run):
        common.show(printable(run_terminal.render(stored)) + "\n")
    else:
        common.show(printable(run_terminal.render_measurements(stored)) + "\n")
    return 0


def print_page(html: str) -> None:
    if sys.stdout.isatty():
        raise BadInput("The page is for a browser. Send it to a file: add `> page.html`.")
    _print_file(html)


def _print_file(text: str) -> None:
    """Print a document in UTF-8, whatever the locale."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    common.show(text)


def _document(stored: Stored) -> str:
    if isinstance(stored, Run):
        return store.document(stored)
    return records.document(**vars(stored), scaling=scaling.curves(Overview(stored).comparisons))


def _junit(stored: Stored) -> str:
    """A run's gate as JUnit XML. A cell without a wheel is an error in it."""
    if not isinstance(stored, Run):
        raise BadInput("These are timings only, so there is no gate to put into JUnit.")
    own = stored.gate.only(set(stored.built))
    lost = [NotChecked(each.cell, EVERY_RULE, each.reason) for each in stored.failed]
    return junit.render(Result.of(own.findings, [*own.not_checked, *lost], own.checked))
