"""`wheelgap bisect`: where, in an ordered list of builds, the speed changed."""

import argparse

from wheelgap.causes import requests
from wheelgap.cli import common, measuring
from wheelgap.cli import explain as explaining
from wheelgap.report import gaps as report


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("targets", metavar="TARGET", nargs="+", help="the builds, oldest first")
    common.add_options(parser)
    measuring.add_options(parser, budget_help="for each comparison, and to explain each step")
    explaining.add_options(parser)


def execute(args: argparse.Namespace) -> int:
    asked, effort = measuring.read(args), explaining.effort(args)
    found = requests.bisect(args.targets, asked, effort, args.matrix)
    common.emit(args, report.render_bisection(found), **vars(found))
    return measuring.exit_code(found.comparisons)
