"""`wheelgap cublas`: the same matrix products, timed on several builds of cuBLAS."""

import argparse
from collections import Counter
from collections.abc import Sequence

from wheelgap.plugin import (
    Comparison,
    EnvironmentLacks,
    Group,
    Paragraph,
    Skipped,
    Table,
    add_limits,
    add_options,
    counted,
    emit,
    footer,
    measuring,
    not_run,
    render,
    result,
)
from wheelgap.plugins.gpu import cublas
from wheelgap.plugins.gpu.cublas import Build

BUDGET_SECONDS = 30.0


def configure(parser: argparse.ArgumentParser) -> None:
    kinds = "libcublas.so or its folder, a CUDA version, or a requirement (nvidia-cublas-cu12==…)"
    parser.add_argument("a", metavar="A", help=kinds)
    parser.add_argument(
        "others", metavar="B", nargs="*", help="likewise; with none, A is timed against itself"
    )
    add_options(parser)
    parser.add_argument(
        "--shape",
        action="append",
        metavar="ROWSxINPUTSxOUTPUTS",
        help="a FullyConnected layer; may be repeated (default: those of the gemm workload)",
    )
    parser.add_argument("--device", choices=("gpu",), default="gpu", type=str.lower)
    add_limits(parser, budget=BUDGET_SECONDS, budget_help="for each product")


def execute(args: argparse.Namespace) -> int:
    typed, asked = [args.a, *args.others], measuring(budget=args.budget, margin=args.margin)
    builds, comparisons, skipped = cublas.compare(typed, args.shape or (), asked)
    text = _text(builds, comparisons, skipped)
    emit(args, text, builds=builds, comparisons=comparisons, skipped=skipped)
    return 0 if comparisons else EnvironmentLacks.exit_code


def _text(
    builds: Sequence[Build], comparisons: Sequence[Comparison], skipped: Sequence[Skipped]
) -> str:
    pairs = dict.fromkeys((each.a, each.b) for each in comparisons)
    notes = dict.fromkeys(note for each in comparisons for note in each.notes)
    return render(
        [
            *(_pair([c for c in comparisons if (c.a, c.b) == pair]) for pair in pairs),
            *not_run(skipped),
            *(_build(build, comparisons) for build in dict.fromkeys(builds)),
            *(Paragraph(note, "note") for note in notes),
            *footer(comparisons),
        ]
    )


def _pair(comparisons: Sequence[Comparison]) -> Group:
    counts: Counter[str] = Counter(each.verdict for each in comparisons)
    order = ("slower", "faster", "same", "inconclusive")
    tally = ", ".join(f"{counts[verdict]} {verdict}" for verdict in order if verdict in counts)
    rows = []
    for each in comparisons:
        shape, product = (each.a_observed.side.arguments[name] for name in ("shape", "product"))
        differ = f"({each.outputs.summary})" if each.outputs.equal is False else ""
        rows.append((shape, product, cublas.PRODUCTS[product], (*result(each), differ)))
    table = Table(("shape", "product", "layout", "result"), rows, headed=False)
    title = f"cublas  {comparisons[0].a} → {comparisons[0].b}"
    return Group(title, [table], f"of {counted(len(comparisons), 'product')}, {tally}")


def _build(build: Build, comparisons: Sequence[Comparison]) -> Paragraph:
    sides = [side for each in comparisons for side in (each.a_observed, each.b_observed)]
    files = {
        path for side in sides if side.side.label == build.label for path in cublas.loaded(side)
    }
    where = ", ".join(map(str, sorted(files) or [build.library]))
    return Paragraph(where, f"{build.label} is cuBLAS {build.version or 'of unknown version'}")
