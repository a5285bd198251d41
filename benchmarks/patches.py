"""The patched wheel beside the published ones, each patch's own gain, and the time that is left.

The sides of a table take turns in the same rounds. It takes about five minutes once the wheels are
built, and needs the machine to itself. Exits 1 if a target is missed.
"""

import argparse
import math
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean

from wheelgap import builders, matrix
from wheelgap.introspect.model import PATCHES_SWITCH
from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.measure import statistics
from wheelgap.measure.model import Job, Side
from wheelgap.measure.runner import Runner
from wheelgap.plugins.mxnet import opencv
from wheelgap.system import machine

CELL = "relink-1.9.1-cv4.10.0-turbo3.1.2-patched"
INPUT = "resnet50-input"
BARE = "a bare TurboJPEG decode"
SECONDS_A_SIDE = 0.5
# For each table, the least that the patched wheel's speed over a side's may be, and the aim.
TARGETS: Mapping[str, Mapping[str, tuple[float | None, float]]] = {
    "one-thread": {"pip 1.9.1": (1.75, 2), "pip 1.7.0.post2": (1.25, 1.5)},
    "every-core": {"pip 1.9.1, cap lifted": (3, 3.8)},
    "as-shipped": {"pip 1.9.1": (3, 3.8)},
    "decode-threads": {},
    "normalize": {"pip 1.9.1": (3, 3), "pip 1.4.1": (None, 1)},
}


def published(version: str, threads: int = 1) -> Side:
    return Side(f"pip {version}", builders.build(matrix.Cell("pip", version)).path, threads=threads)


def without(patched: Side, *names: str) -> list[Side]:
    return [
        replace(patched, label=f"{name} off", variables={PATCHES_SWITCH: name}) for name in names
    ]


def one_thread(cell: matrix.Cell, patched: Side) -> list[Runner]:
    off = without(patched, "all", "pca-noise", "output-loop", "crop-decode", "avx2")
    library = {"library": str(opencv.runtime(cell) / "lib/libturbojpeg.so")}
    script = Path(__file__).with_name("bare_turbojpeg.py")
    return [
        Runner(
            [patched, published("1.9.1"), published("1.7.0.post2"), *off], Job(WorkloadSpec(INPUT))
        ),
        Runner([Side(BARE, Path(sys.executable), library)], Job(WorkloadSpec(str(script)))),
    ]


def every_core(cell: matrix.Cell, patched: Side) -> list[Runner]:
    cores = machine.core_count()
    pip = replace(published("1.9.1", cores), label="pip 1.9.1, cap lifted")
    return [Runner([replace(patched, threads=cores), pip], Job(WorkloadSpec(INPUT)))]


def as_shipped(cell: matrix.Cell, patched: Side) -> list[Runner]:
    """Each wheel is asked for every core, and takes as many as it will."""
    cores = machine.core_count()
    sides = [replace(patched, threads=cores), published("1.9.1", cores)]
    return [Runner(sides, Job(WorkloadSpec(INPUT), keeps_cap=True))]


def decode_threads(cell: matrix.Cell, patched: Side) -> list[Runner]:
    """On a workload with no random step, where the patch applies on any machine."""
    patched = replace(patched, threads=machine.core_count())
    return [
        Runner(
            [patched, *without(patched, "decode-threads")],
            Job(WorkloadSpec("decode"), keeps_cap=True),
        )
    ]


def normalize(cell: matrix.Cell, patched: Side) -> list[Runner]:
    sides = [patched, published("1.9.1"), published("1.4.1"), *without(patched, "normalize")]
    return [Runner(sides, Job(WorkloadSpec("normalize")))]


def table(name: str, runners: Sequence[Runner], rounds: int) -> Iterator[str]:
    """Each side's time, and the speed over it of the patched wheel in the same round."""
    times: dict[str, list[float]] = {}
    logs: dict[str, list[float]] = {}
    for _ in range(rounds):
        latest: dict[str, float] = {}
        for runner in runners:
            for side, seconds in zip(runner.sides, runner.round(SECONDS_A_SIDE), strict=True):
                if seconds is None:
                    sys.exit(next(iter(runner.failures.values())).reason)
                latest[side.label] = seconds
                times.setdefault(side.label, []).append(seconds)
                logs.setdefault(side.label, []).append(math.log(seconds / latest["patched"]))
    yield f"{name:<28}{'ms an image':>12}{'images/s':>10}   patched over it"
    for label, values in times.items():
        seconds = geometric_mean(values)
        line = f"  {label:<26}{seconds * 1e3:>12.3f}{1 / seconds:>10,.0f}"
        if label != "patched":
            ratio, low, high = map(math.exp, statistics.interval(logs[label]))
            line += f"   {ratio:.2f}× [{low:.2f}, {high:.2f}]"
            line += verdict(ratio, *TARGETS[name][label]) if label in TARGETS[name] else ""
        yield line


def verdict(ratio: float, least: float | None, aim: float) -> str:
    aimed = f"   aim {aim:g}×: {'met' if ratio >= aim else 'not met'}"
    target = f"   at least {least:g}×: {'met' if ratio >= least else 'MISSED'}" if least else ""
    return target + (aimed if aim != least else "")


def main() -> None:
    tables = {
        "one-thread": one_thread,
        "every-core": every_core,
        "as-shipped": as_shipped,
        "decode-threads": decode_threads,
        "normalize": normalize,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=tables, action="append")
    parser.add_argument("--rounds", type=int, default=8)
    args = parser.parse_args()
    if args.rounds < 2:
        parser.error("an interval needs two rounds or more")
    (cell,) = matrix.select(matrix.load(), [CELL])
    patched = Side("patched", builders.build(cell).path)
    here, missed = machine.describe(), False
    print(f"{CELL} on {here.cpu} ({here.cpu_id}), {here.cores} cores", flush=True)
    for name in args.only or tables:
        text = "\n".join(table(name, tables[name](cell, patched), args.rounds))
        print(text, flush=True)
        missed |= "MISSED" in text
    sys.exit(missed)


if __name__ == "__main__":
    main()
