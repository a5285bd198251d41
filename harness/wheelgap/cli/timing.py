"""`wheelgap bench`, `explain` and `bisect`: the commands that time sides against each other."""

import argparse

from wheelgap.causes import requests
from wheelgap.causes.model import Effort
from wheelgap.cli import common, measuring
from wheelgap.measure import bench, catalog
from wheelgap.measure.model import BUDGET_SECONDS
from wheelgap.report import bisection, gaps
from wheelgap.report import comparisons as bench_report


def _configure_bench(parser: argparse.ArgumentParser) -> None:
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


def _bench(args: argparse.Namespace) -> int:
    found = bench.measure([args.a, *args.others], measuring.read(args), args.matrix)
    text = bench_report.render(found.comparisons, found.skipped)
    common.emit(args, text, command=common.as_typed(args), **vars(found))
    return measuring.exit_code(found.comparisons)


def _configure_explain(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("a", metavar="A", help=measuring.SIDE_HELP)
    parser.add_argument("b", metavar="B", help="likewise, or @SETTINGS alone for A's wheel")
    common.add_options(parser)
    measuring.add_options(
        parser, budget=requests.SECONDS_A_WORKLOAD, budget_help="for each workload"
    )
    _add_effort(parser)


def _add_effort(parser: argparse.ArgumentParser) -> None:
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
        help="build for a swap: a module with the other side's sources, or the cells between two",
    )


def _effort(args: argparse.Namespace) -> Effort:
    return Effort(not args.no_profile, not args.no_experiments, args.rebuild)


def _explain(args: argparse.Namespace) -> int:
    found = requests.explain_pair(
        (args.a, args.b), measuring.read(args), _effort(args), args.matrix
    )
    text = gaps.render(found.gaps, found.skipped)
    command = common.as_typed(args)
    common.emit(args, text, command=command, **vars(found))
    return measuring.exit_code(found.gaps)


def _configure_bisect(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "targets",
        metavar="TARGET",
        nargs="+",
        help="git:GOOD..BAD or a range of releases such as 'NAME>=1,<=2', which is halved; or the "
        "builds, oldest first",
    )
    common.add_options(parser)
    measuring.add_options(parser, budget_help="for each comparison, and to explain each step")
    _add_effort(parser)


def _bisect(args: argparse.Namespace) -> int:
    asked, effort = measuring.read(args), _effort(args)
    found = requests.bisect(args.targets, asked, effort, args.matrix)
    common.emit(args, bisection.render(found), **vars(found) | {"command": common.as_typed(args)})
    return measuring.exit_code(found.comparisons)


BENCH = common.Handler(_configure_bench, _bench)
EXPLAIN = common.Handler(_configure_explain, _explain)
BISECT = common.Handler(_configure_bisect, _bisect)
