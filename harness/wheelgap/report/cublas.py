"""The cuBLAS probe's results, for the terminal."""

from collections import Counter
from collections.abc import Iterator, Sequence

from wheelgap.measure import cublas
from wheelgap.measure.cublas import Build
from wheelgap.measure.model import Comparison, Skipped
from wheelgap.report import bench
from wheelgap.system.text import counted


def render(
    builds: Sequence[Build], comparisons: Sequence[Comparison], skipped: Sequence[Skipped]
) -> str:
    pairs = dict.fromkeys((each.a, each.b) for each in comparisons)
    blocks = [
        *("\n".join(_pair([c for c in comparisons if (c.a, c.b) == pair])) for pair in pairs),
        bench.render([], skipped),
        "\n".join(_build(build, comparisons) for build in dict.fromkeys(builds)),
        "\n".join(dict.fromkeys(f"note: {note}" for each in comparisons for note in each.notes)),
        bench.footer(comparisons),
    ]
    return "\n\n".join(filter(None, (block.strip("\n") for block in blocks)))


def _pair(comparisons: Sequence[Comparison]) -> Iterator[str]:
    counts: Counter[str] = Counter(each.verdict for each in comparisons)
    order = ("slower", "faster", "same", "inconclusive")
    tally = ", ".join(f"{counts[verdict]} {verdict}" for verdict in order if verdict in counts)
    first = comparisons[0]
    yield f"cublas  {first.a} → {first.b}   of {counted(len(comparisons), 'product')}, {tally}"
    for each in comparisons:
        _, shape, product = each.workload.split(":")
        what = f"{shape:<16}{product:<16}{cublas.PRODUCTS[product]}"
        times = f"{bench.duration(each.a_seconds):>8} → {bench.duration(each.b_seconds):>8}"
        differ = f"; {each.outputs.summary}" if each.outputs.equal is False else ""
        yield f"  {what}  {times}   {bench.speed(each)}{differ}"


def _build(build: Build, comparisons: Sequence[Comparison]) -> str:
    sides = [side for each in comparisons for side in (each.a_observed, each.b_observed)]
    files = {
        path for side in sides if side.side.label == build.label for path in cublas.loaded(side)
    }
    where = ", ".join(map(str, sorted(files) or [build.library]))
    return f"{build.label} is cuBLAS {build.version or 'of unknown version'}: {where}"
