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
    steps = [step for each in found for step in each.steps]
    comparisons = [comparison for each in found for comparison in each.comparisons]
    skipped = [build for each in found for build in each.skipped]
    text = report.render_bisection(found)
    common.emit(args, text, steps=steps, comparisons=comparisons, skipped=skipped)
    return measuring.exit_code(comparisons)
