"""`wheelgap cublas`: the same matrix products, timed on several builds of cuBLAS."""

import argparse

from wheelgap.cli import common, measuring
from wheelgap.measure import cublas
from wheelgap.report import cublas as report

BUDGET_SECONDS = 30.0


def configure(parser: argparse.ArgumentParser) -> None:
    kinds = "libcublas.so or its folder, a CUDA version, or a requirement (nvidia-cublas-cu12==…)"
    parser.add_argument("a", metavar="A", help=kinds)
    parser.add_argument(
        "others", metavar="B", nargs="*", help="likewise; with none, A is timed against itself"
    )
    common.add_options(parser)
    parser.add_argument(
        "--shape",
        action="append",
        metavar="ROWSxINPUTSxOUTPUTS",
        help="a FullyConnected layer; may be repeated (default: those of the gemm workload)",
    )
    parser.add_argument("--device", choices=("gpu",), default="gpu", type=str.lower)
    measuring.add_limits(parser, budget=BUDGET_SECONDS, budget_help="for each product")


def execute(args: argparse.Namespace) -> int:
    asked = measuring.read(args)
    budget = asked.budget or BUDGET_SECONDS
    tried, comparisons, skipped = cublas.against_first(
        [args.a, *args.others],
        args.shape or (),
        budget=budget,
        margin=asked.margin,
    )
    text = report.render(tried, comparisons, skipped)
    common.emit(args, text, builds=tried, comparisons=comparisons, skipped=skipped)
    return measuring.exit_code(comparisons)
