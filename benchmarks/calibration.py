"""How often real comparisons give a wrong verdict, and how often their intervals hold the truth.

    python benchmarks/calibration.py results.jsonl [--seconds 240]

Results are added to the file as they come, so the work can be stopped and taken up again. Each
core can do a part of it, in a file of its own:

    taskset -c 0 python benchmarks/calibration.py 0.jsonl --parts 2 &
    taskset -c 1 python benchmarks/calibration.py 1.jsonl --parts 2
    wait; python benchmarks/calibration.py 0.jsonl 1.jsonl --summarise
"""

import argparse
import contextlib
import functools
import json
import statistics
import sys
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from wheelgap import targets
from wheelgap.causes import explaining
from wheelgap.causes.model import Effort, Gap
from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.measure import catalog, planner
from wheelgap.measure.model import Job, Side, Skipped
from wheelgap.measure.planner import Planner
from wheelgap.measure.sampling import Rules
from wheelgap.measure.session import Ask
from wheelgap.system import machine, process

SLOWDOWN = 0.05
RUNS = {"quiet": 40, "busy": 40, "planted": 20}
# Each run of this case explains a real gap beside variables that nothing reads.
IDLE_RUNS, IDLE_SWAPS_A_RUN = 10, 4
CASES = RUNS | {"idle": IDLE_RUNS}
MOST_FALSE_VERDICTS = 1
FEWEST_CAUGHT = 18
LEAST_COVERAGE = 0.85
# Busy for random spells, since a steady load would slow both sides alike.
BUSY = """
import os, random, sys, time
os.sched_setaffinity(0, [int(sys.argv[1])])
while True:
    until = time.monotonic() + random.expovariate(1 / 0.5)
    while time.monotonic() < until:
        pass
    time.sleep(random.expovariate(1 / 0.15))
"""

Result = dict[str, Any]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("results", type=Path, nargs="+")
    parser.add_argument("--parts", type=int, default=1, help="do one of this many equal parts")
    parser.add_argument("--summarise", action="store_true", help="measure nothing")
    parser.add_argument("--target", default="opencv-python-headless==4.10.0.84")
    parser.add_argument("--workload", default="cv2-decode", choices=catalog.built_in())
    parser.add_argument("--budget", type=float, default=30, help="seconds for each comparison")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--seconds", type=float, help="start no comparison after this long")
    args = parser.parse_args()

    deadline = time.monotonic() + (float("inf") if args.seconds is None else args.seconds)
    conditions = {"target": args.target, "workload": args.workload, "budget": args.budget}
    if not args.summarise and (len(args.results) > 1 or args.parts < 1):
        parser.error("measure into one file, in one part or more; several files need --summarise")
    wanted = {case: -(-runs // args.parts) for case, runs in CASES.items()}
    while not args.summarise and time.monotonic() < deadline:
        done = Counter(result["case"] for result in _stored(args.results, conditions))
        case = min(args.cases, key=lambda case: done[case] / wanted[case])
        if done[case] >= wanted[case]:
            break
        result = conditions | _measure(case, _wheel(args.target), args.workload, args.budget)
        with args.results[0].open("a") as stream:
            print(json.dumps(result), file=stream)
    return _summarise(_stored(args.results, conditions))


@functools.cache
def _wheel(target: str) -> Path:
    return targets.resolve(target).path


def _stored(paths: list[Path], conditions: Result) -> list[Result]:
    lines = [line for path in paths if path.exists() for line in path.read_text().splitlines()]
    return [result for result in map(json.loads, lines) if conditions.items() <= result.items()]


def _measure(case: str, wheel: Path, workload: str, budget: float) -> Result:
    if case == "idle":
        return _idle_swaps(wheel, workload, budget)
    job, sides = Job(WorkloadSpec(workload)), [Side("a", wheel), Side("b", wheel)]
    if case == "planted":
        job, sides = _planted(wheel, workload, SLOWDOWN)
    with _busy_cores() if case == "busy" else contextlib.nullcontext():
        (found,) = planner.compare([Ask(sides[0], sides[1], job, budget)], Rules())
    assert found
    if isinstance(found, Skipped):
        sys.exit(found.reason)
    return {
        "case": case,
        "truth": 1 / (1 + SLOWDOWN) if case == "planted" else 1.0,
        "ratio": found.ratio,
        "interval": found.interval,
        "verdict": found.verdict,
        "pairs": len(found.pairs),
        "stretches": [each.a / each.b for each in found.stretches],
        "stretch_check": found.stretch_check,
        "seconds": found.elapsed_seconds,
    }


def _planted(wheel: Path, workload: str, slowdown: float) -> tuple[Job, list[Side]]:
    inner = {"script": str(catalog.find(WorkloadSpec(workload)).script), "workload": workload}
    sides = [Side(str(each), wheel, inner | {"slowdown": str(each)}) for each in (0, slowdown)]
    return Job(WorkloadSpec(str(Path(__file__).with_name("planted.py")))), sides


def _idle_swaps(wheel: Path, workload: str, budget: float) -> Result:
    job, (a, b) = _planted(wheel, workload, 0.5)
    b = replace(b, variables={f"IDLE_{n}": "1" for n in range(IDLE_SWAPS_A_RUN)})
    with Planner(Rules()) as one:
        ((_, found),) = explaining.explain(
            one, [Ask(a, b, job, 2 * budget)], Effort(experiments=True)
        )
    if not isinstance(found, Gap):
        sys.exit(f"Nothing was timed: {found}")
    outcomes = [each.outcome for each in found.experiments if "slowdown" not in each.subject]
    is_found = any(c.status == "confirmed" and "slowdown" in c.summary for c in found.causes)
    return {"case": "idle", "outcomes": outcomes, "planted_confirmed": is_found}


@contextlib.contextmanager
def _busy_cores() -> Iterator[None]:
    """A busy process on each allowed core, since the runner would move away from a single one."""
    with contextlib.ExitStack() as stack:
        for core in machine.allowed_cores():
            stack.enter_context(process.spawn([sys.executable, "-c", BUSY, str(core)]))
        yield


def _summarise(results: list[Result]) -> int:
    print(machine.describe())
    met = True
    for case, wanted in RUNS.items():
        runs = [result for result in results if result["case"] == case]
        verdicts = Counter(result["verdict"] for result in runs)
        if case == "planted":
            good = verdicts["slower"] >= FEWEST_CAUGHT
        else:
            good = verdicts["faster"] + verdicts["slower"] <= MOST_FALSE_VERDICTS
        good &= sum(map(_covers, runs)) >= LEAST_COVERAGE * len(runs)
        outcome = "unfinished" if len(runs) < wanted else "met" if good else "MISSED"
        met &= outcome == "met"
        print(f"{case}: {outcome}, {len(runs)} of {wanted} runs, {dict(verdicts)}")
        if runs:
            middle = {
                key: statistics.median(run[key] for run in runs) for key in ("pairs", "seconds")
            }
            print(f"  {sum(map(_covers, runs))} of {len(runs)} intervals hold the truth")
            if verdicts["inconclusive"] > len(runs) / 2:
                print("  mostly inconclusive: this shows caution, not the power to decide")
            print(f"  stretches: {dict(Counter(run.get('stretch_check') for run in runs))}")
            print(f"  median {middle['pairs']:g} pairs in {middle['seconds']:.1f} s")
    runs = [result for result in results if result["case"] == "idle"]
    swaps = Counter(outcome for run in runs for outcome in run["outcomes"])
    is_enough = swaps.total() >= IDLE_RUNS * IDLE_SWAPS_A_RUN
    outcome = "MISSED" if swaps["confirmed"] else "met" if is_enough else "unfinished"
    print(f"idle: {outcome}, {swaps.total()} swaps that change nothing, {dict(swaps)}")
    print(f"  the planted cause is confirmed in {sum(r['planted_confirmed'] for r in runs)} runs")
    return 0 if met and outcome == "met" else 1


def _covers(result: Result) -> bool:
    low, high = result["interval"]
    return low is not None and bool(low <= result["truth"] <= high)


if __name__ == "__main__":
    sys.exit(main())
