"""`wheelgap bench`: time each side against the first."""

import argparse
import shlex

from wheelgap.cli import common, measuring
from wheelgap.measure import bench, catalog
from wheelgap.measure.model import BUDGET_SECONDS
from wheelgap.report import bench as report
from wheelgap.system.secrets import redact


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("a", metavar="A", help=measuring.SIDE_HELP)
    parser.add_argument(
        "others",
        metavar="B",
        nargs="*",
        help="likewise, or @SETTINGS alone for A's wheel; with none, A is timed against itself",
    )
    common.add_options(parser)
    longer = [each for each in catalog.built_in().values() if each.budget != BUDGET_SECONDS]
    exceptions = "".join(f"; {each.name} gets {each.budget:g}" for each in longer)
    measuring.add_options(parser, budget_help=f"for each comparison{exceptions}")
    parser.set_defaults(budget=None)


def execute(args: argparse.Namespace) -> int:
    found = bench.measure([args.a, *args.others], measuring.read(args), args.matrix)
    text = report.render(found.comparisons, found.skipped)
    common.emit(args, text, command=redact(shlex.join(["wheelgap", *args.typed])), **vars(found))
    return measuring.exit_code(found.comparisons)
