"""`wheelgap cublas`: the same matrix products, timed on several builds of cuBLAS."""

import argparse
from collections import Counter
from collections.abc import Iterator, Sequence

from wheelgap.plugin import (
    Comparison,
    EnvironmentLacks,
    Skipped,
    add_limits,
    add_options,
    counted,
    duration,
    emit,
    footer,
    measuring,
    render,
    speed,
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
    blocks = [
        *("\n".join(_pair([c for c in comparisons if (c.a, c.b) == pair])) for pair in pairs),
        render([], skipped),
        "\n".join(_build(build, comparisons) for build in dict.fromkeys(builds)),
        "\n".join(dict.fromkeys(f"note: {note}" for each in comparisons for note in each.notes)),
        footer(comparisons),
    ]
    return "\n\n".join(filter(None, (block.strip("\n") for block in blocks)))


def _pair(comparisons: Sequence[Comparison]) -> Iterator[str]:
    counts: Counter[str] = Counter(each.verdict for each in comparisons)
    order = ("slower", "faster", "same", "inconclusive")
    tally = ", ".join(f"{counts[verdict]} {verdict}" for verdict in order if verdict in counts)
    first = comparisons[0]
    yield f"cublas  {first.a} → {first.b}   of {counted(len(comparisons), 'product')}, {tally}"
    for each in comparisons:
        shape, product = (each.a_observed.side.arguments[name] for name in ("shape", "product"))
        what = f"{shape:<16}{product:<16}{cublas.PRODUCTS[product]}"
        times = f"{duration(each.a_seconds):>8} → {duration(each.b_seconds):>8}"
        differ = f"; {each.outputs.summary}" if each.outputs.equal is False else ""
        yield f"  {what}  {times}   {speed(each)}{differ}"


def _build(build: Build, comparisons: Sequence[Comparison]) -> str:
    sides = [side for each in comparisons for side in (each.a_observed, each.b_observed)]
    files = {
        path for side in sides if side.side.label == build.label for path in cublas.loaded(side)
    }
    where = ", ".join(map(str, sorted(files) or [build.library]))
    return f"{build.label} is cuBLAS {build.version or 'of unknown version'}: {where}"
