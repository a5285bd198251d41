"""`wheelgap history`"""

import argparse

from wheelgap.cli import common
from wheelgap.cli.report import print_page
from wheelgap.pipeline import history, store
from wheelgap.report import history as report
from wheelgap.system import records
from wheelgap.system.text import printable


def configure(parser: argparse.ArgumentParser) -> None:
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
    common.add_options(parser, out=f"where runs are stored (default: {store.DEFAULT_FOLDER})")


def execute(args: argparse.Namespace) -> int:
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

        print_page(page.render_history(found))
    else:
        render = report.ratios if args.cells or args.baseline or args.workload else report.runs
        common.show(printable(render(found)) + "\n")
    return 0
