"""`wheelgap run`"""

import argparse
import shlex

from wheelgap import pipeline
from wheelgap.cli import common, measuring
from wheelgap.cli.stored import show
from wheelgap.pipeline import planning, store
from wheelgap.pipeline.model import LEAST_SECONDS, SECONDS_A_TIMING

_BUDGET_HELP = f"in all (default: {SECONDS_A_TIMING:g} a comparison, at least {LEAST_SECONDS:g})"


def configure(parser: argparse.ArgumentParser) -> None:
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
    common.add_options(parser, out=f"where runs are stored (default: {store.DEFAULT_FOLDER})")
    measuring.add_options(parser, budget=None, budget_help=_BUDGET_HELP)
    # Left out, it lets the matrix's `default: gpu` entries use a GPU if there is one.
    parser.set_defaults(device=None)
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


def execute(args: argparse.Namespace) -> int:
    asked = measuring.read(args)
    request = planning.Request(
        matrix=args.matrix,
        cells=args.cells,
        compare=args.compare,
        candidate=args.candidate,
        workloads=asked.workloads,
        requirements=asked.requirements,
        device=args.device,
        threads=args.threads or (),
        data=args.data,
        budget=args.budget,
        margin=args.margin,
        sustain=args.sustain,
        experiments=args.experiments,
        out=args.out,
        jobs=args.jobs,
        scheduler=args.scheduler,
        command=shlex.join(["wheelgap", *args.typed]),
    )
    plan = planning.plan(request)
    return show(pipeline.run(plan), plan.out, as_json=args.json)
