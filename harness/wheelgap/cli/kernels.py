"""`wheelgap kernels`: compare two GPU profiles."""

import argparse
from pathlib import Path

from wheelgap.causes.kernels import changes, reading
from wheelgap.cli import common
from wheelgap.report import kernels as report


def configure(parser: argparse.ArgumentParser) -> None:
    kinds = "the summary that nvprof or `nsys stats` printed, or a trace from PyTorch's profiler"
    parser.add_argument("a", metavar="A", help=kinds)
    parser.add_argument("b", metavar="B", help="the profile to set beside A")
    common.add_options(parser)


def execute(args: argparse.Namespace) -> int:
    found = changes.compare(reading.read(Path(args.a)), reading.read(Path(args.b)))
    common.emit(args, report.render(args.a, args.b, found), a=args.a, b=args.b, **vars(found))
    return 0
