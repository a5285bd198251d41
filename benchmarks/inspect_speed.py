"""Time `inspect` and `check` beside `auditwheel show`, start-up included, against their targets.

Each first inspection gets an empty cache. Memory is the peak of the largest process in the tree.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from wheelgap import cache
from wheelgap.index import published
from wheelgap.system import process
from wheelgap.wheelfile.archive import Archive, unpack

REPEATS = 3
SCALES = (1, 2, 5, 10)
WHEELGAP = (sys.executable, "-m", "wheelgap", "inspect", "--json")
CHECK = (sys.executable, "-m", "wheelgap", "check", "--json")
AUDITWHEEL = (sys.executable, "-m", "auditwheel", "show")


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def cost(command: Sequence[str | Path], cache_folder: Path) -> Cost:
    env = os.environ | {"WHEELGAP_CACHE": str(cache_folder), "TMPDIR": str(cache_folder)}
    quiet = dict.fromkeys(["stdout", "stderr"], subprocess.DEVNULL)
    started = time.perf_counter()
    with process.spawn(command, env=env, **quiet) as child:
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - started
    # The gate has done its work when it fails a wheel, too.
    if os.waitstatus_to_exitcode(status) not in ((0, 1) if "check" in command else (0,)):
        sys.exit(f"Failed: {' '.join(map(str, command))}")
    return Cost(seconds, usage.ru_maxrss * 1024 / 1e6)


def first_and_repeat(*command: str | Path) -> tuple[Cost, Cost]:
    with cache.scratch() as empty:
        return cost(command, empty), cost(command, empty)


def first(*command: str | Path) -> Cost:
    with cache.scratch() as empty:
        return cost(command, empty)


def median(costs: Sequence[Cost]) -> Cost:
    return Cost(statistics.median(c.seconds for c in costs), max(c.megabytes for c in costs))


def inflating(wheel: Path) -> Cost:
    """With ISA-L, as wheelgap does it, which is the stricter of the two bare times."""
    source, started = Archive(wheel), time.perf_counter()
    for member in source.members:
        for _ in source.chunks(member):
            pass
    return Cost(time.perf_counter() - started, 0)


def report(name: str, value: float, unit: str, limit: float, *, at_least: bool = False) -> bool:
    met = value >= limit if at_least else value <= limit
    target = f"{'at least' if at_least else 'at most'} {limit:g}{unit}"
    print(f"  {name:46}{value:8.2f}{unit:4}{target:17}{'met' if met else 'MISSED'}", flush=True)
    return met


def beside_auditwheel(requirement: str, repeats: int) -> tuple[dict[str, Cost], list[bool]]:
    wheel = published.wheel(requirement)
    rounds = [
        (
            inflating(wheel),
            first(*AUDITWHEEL, wheel),
            *first_and_repeat(*WHEELGAP, "--quick", wheel),
            *first_and_repeat(*WHEELGAP, wheel),
            first(*CHECK, wheel),
        )
        for _ in range(repeats)
    ]
    names = ("inflate", "auditwheel", "quick", "quick again", "full", "full again", "check")
    costs = dict(zip(names, map(median, zip(*rounds, strict=True)), strict=True))
    print(f"{requirement}: " + ", ".join(f"{n} {c.seconds:.2f} s" for n, c in costs.items()))
    again = max(costs["quick again"].seconds, costs["full again"].seconds)
    full = costs["full"].seconds / costs["auditwheel"].seconds
    return costs, [
        report("full, over auditwheel", full, "×", 1.2),
        report("a repeat", again, " s", 1),
    ]


def cpu_wheel() -> list[bool]:
    costs, met = beside_auditwheel("mxnet==1.9.1", REPEATS)
    quick, check = (costs["auditwheel"].seconds / costs[n].seconds for n in ("quick", "check"))
    return [
        *met,
        report("--quick's speed, over auditwheel's", quick, "×", 15, at_least=True),
        report("check's speed, over auditwheel's", check, "×", 5, at_least=True),
    ]


def cuda_wheel() -> list[bool]:
    costs, met = beside_auditwheel("mxnet-cu117==1.9.1", repeats=1)
    return [
        *met,
        report(
            "--quick, over inflating", costs["quick"].seconds / costs["inflate"].seconds, "×", 3
        ),
        report("peak memory of --quick", costs["quick"].megabytes, " MB", 1000),
        report("peak memory of full, auditwheel's included", costs["full"].megabytes, " MB", 1000),
    ]


def scaling() -> list[bool]:
    """One wheel grows by whole copies of mxnet 1.9.1's package."""
    commands = {"--quick": (*WHEELGAP, "--quick"), "check": CHECK}
    seconds: dict[str, dict[int, float]] = {name: {} for name in commands}
    with cache.scratch() as folder:
        unpack(published.wheel("mxnet==1.9.1"), folder / "source")
        files = [path for path in (folder / "source/mxnet").rglob("*") if path.is_file()]
        grown = folder / "grown-1-py3-none-manylinux2014_x86_64.whl"
        for copy in range(1, SCALES[-1] + 1):
            with zipfile.ZipFile(grown, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as wheel:
                for path in files:
                    wheel.write(path, f"copy{copy}/{path.relative_to(folder / 'source')}")
            for name, command in commands.items() if copy in SCALES else ():
                runs = [first(*command, grown) for _ in range(REPEATS)]
                seconds[name][copy] = median(runs).seconds
    return [is_linear(name, own) for name, own in seconds.items()]


def is_linear(name: str, seconds: dict[int, float]) -> bool:
    print(f"{name} on copies: " + ", ".join(f"{n}× {s:.2f} s" for n, s in seconds.items()))
    small, middle, large = SCALES[0], SCALES[-2], SCALES[-1]
    early = (seconds[middle] - seconds[small]) / (middle - small)
    late = (seconds[large] - seconds[middle]) / (large - middle)
    return report("time for a late copy, over an early one", late / early, "×", 1.3)


PARTS: dict[str, Callable[[], list[bool]]] = {
    "cpu": cpu_wheel,
    "cuda": cuda_wheel,
    "scaling": scaling,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS)
    only = parser.parse_args().only
    outcomes = [met for name in ([only] if only else PARTS) for met in PARTS[name]()]
    return int(not all(outcomes))


if __name__ == "__main__":
    sys.exit(main())
