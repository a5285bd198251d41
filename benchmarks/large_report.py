"""Time `wheelgap report` with its start-up, on runs of many cells.

Targets: 200 cells in under 5 s, and time and memory no worse than linear at 2,000. The runs repeat
one cell of a real stored run, with its raw samples, under made-up versions, ratios and profiles.
"""

import math
import multiprocessing
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import msgspec

from wheelgap.causes.model import Gap, Profile, Spot
from wheelgap.gate.model import Result
from wheelgap.matrix import Implementation
from wheelgap.pipeline import store
from wheelgap.report.run_record import Run

STORED = Path(__file__).parents[1] / "tests/pipeline/stored/format-1/run.json"
BASELINE = "pip-1.9.1"
REPEATS = {200: 5, 2_000: 1}
TARGET_SECONDS = 5.0
SPOTS = 150  # in each profile
SLACK = 1.2  # for noise, in what counts as linear


def enlarged(run: Run, count: int) -> Run:
    """A run of the baseline and `count - 1` built cells, each timed on two workloads."""
    (model,) = run.built
    cells = {
        cell.id: cell
        for number in range(count - 1)
        for libjpeg in [Implementation("turbo", f"3.{number % 5}.0")]
        for cell in [replace(run.cells[model], opencv=f"4.{number // 5}.0", libjpeg=libjpeg)]
    }
    timed = [gap for gap in run.gaps if (gap.a, gap.b, gap.threads) == (BASELINE, model, 1)]
    chance = random.Random(0)
    gaps = tuple(_copy(gap, name, chance) for name in cells for gap in timed)
    (wheel,) = (each for each in run.wheels if each.cell == model)
    (difference,) = (each for each in run.differences if (each.a, each.b) == (BASELINE, model))
    own, kept = run.gate.only([model]), run.gate.only([BASELINE])
    findings = [replace(each, target=name) for name in cells for each in own.findings]
    checked = [replace(each, target=name) for name in cells for each in own.checked]
    return replace(
        run,
        cells={BASELINE: run.cells[BASELINE], **cells},
        built=tuple(cells),
        wheels=tuple(replace(wheel, cell=name) for name in cells),
        fingerprints={BASELINE: run.fingerprints[BASELINE]}
        | dict.fromkeys(cells, run.fingerprints[model]),
        differences=tuple(replace(difference, b=name) for name in cells),
        gate=Result.of([*kept.findings, *findings], (), [*kept.checked, *checked]),
        comparisons=tuple(gap.comparison for gap in gaps),
        gaps=gaps,
    )


def _copy(gap: Gap, name: str, chance: random.Random) -> Gap:
    old = gap.comparison
    factor = math.exp(chance.uniform(-1, 1) * (0.3 if gap.causes else 0.01))
    low, high = (end and end * factor for end in old.interval)
    side = replace(old.b_observed.side, label=name)
    new = replace(
        old,
        b=name,
        ratio=old.ratio * factor,
        interval=(low, high),
        b_seconds=old.b_seconds / factor,
        b_observed=replace(old.b_observed, side=side),
    )
    profiles = (_profile(new.a_seconds, chance), _profile(new.b_seconds, chance))
    gap = replace(gap, b=name, ratio=new.ratio, interval=new.interval, comparison=new)
    return replace(gap, profiles=profiles) if gap.causes else gap


def _profile(seconds: float, chance: random.Random) -> Profile:
    weights = [chance.uniform(0.5, 1.5) / (at + 1) for at in range(SPOTS)]
    scale = seconds / sum(weights)
    spots = (
        Spot(f"library{at % 7}", None, f"function{at}", weight * scale)
        for at, weight in enumerate(weights)
    )
    return Profile(seconds, tuple(spots), samples=4000, polls=400)


def cost(record: Path, *form: str) -> tuple[float, float, float]:
    """Seconds, the peak of memory in MB, and the report's size in MB."""
    report = record.with_name("report")
    started = time.perf_counter()
    with report.open("wb") as stream:
        command = [sys.executable, "-m", "wheelgap", "report", str(record), *form]
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=stream).pid, 0)
    if status:
        sys.exit(f"`{' '.join(command)}` failed.")
    return time.perf_counter() - started, usage.ru_maxrss / 1e3, report.stat().st_size / 1e6


def write(record: Path, count: int) -> None:
    compact = msgspec.json.encode(enlarged(store.load(STORED), count), enc_hook=os.fspath)
    record.write_bytes(msgspec.json.format(compact, indent=2))


def main() -> int:
    missed = False
    for_200: dict[str, tuple[float, float]] = {}
    with tempfile.TemporaryDirectory() as folder:
        record = Path(folder, store.RECORD)
        for count, repeats in REPEATS.items():
            # In a process of its own, since a child's peak of memory starts at its parent's.
            writer = multiprocessing.Process(target=write, args=(record, count))
            writer.start()
            writer.join()
            print(f"{count:,} cells, in a run.json of {record.stat().st_size / 1e6:,.0f} MB")
            for form in (["--html"], ["--markdown"], ["--comment"], []):
                costs = [cost(record, *form) for _ in range(repeats)]
                seconds, memory, size = map(statistics.median, zip(*costs, strict=True))
                name = form[0] if form else "terminal"
                print(
                    f"  {name:<11}{seconds:6.2f} s {memory:6,.0f} MB of memory, {size:6.2f} MB long"
                )
                base_seconds, base_memory = for_200.setdefault(name, (seconds, memory))
                growth = max(seconds / base_seconds, memory / base_memory)
                missed |= base_seconds >= TARGET_SECONDS or growth > SLACK * count / 200
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
