"""`wheelgap explain`: the gap between two sides, and its causes."""

import argparse
import shlex

from wheelgap.causes import requests
from wheelgap.causes.model import Effort
from wheelgap.cli import common, measuring
from wheelgap.report import gaps as report
from wheelgap.report.bench import footer
from wheelgap.system.secrets import redact


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("a", metavar="A", help=measuring.SIDE_HELP)
    parser.add_argument("b", metavar="B", help="likewise, or @SETTINGS alone for A's wheel")
    common.add_options(parser)
    measuring.add_options(
        parser, budget=requests.SECONDS_A_WORKLOAD, budget_help="for each workload"
    )
    add_options(parser)


def add_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("explaining")
    group.add_argument(
        "--no-profile", action="store_true", help="do not profile, and do not install perf"
    )
    group.add_argument(
        "--no-experiments", action="store_true", help="swap nothing, so causes stay `likely`"
    )
    group.add_argument(
        "--rebuild",
        action="store_true",
        help="swap two builds' inputs, by building the cells between them",
    )


def effort(args: argparse.Namespace) -> Effort:
    """The options that `add_options` added."""
    return Effort(not args.no_profile, not args.no_experiments, args.rebuild)


def execute(args: argparse.Namespace) -> int:
    found = requests.explain_pair((args.a, args.b), measuring.read(args), effort(args), args.matrix)
    parts = report.render(found.gaps, found.skipped), footer([gap.comparison for gap in found.gaps])
    command = redact(shlex.join(["wheelgap", *args.typed]))
    common.emit(args, "\n\n".join(filter(None, parts)), command=command, **vars(found))
    return measuring.exit_code(found.gaps)
