"""What the harness adds to its shortest call, `normalize` on MXNet 1.4.1, against a bare loop.

Fresh processes of each kind take turns on one core. A workload that does nothing then gives the
cost of the harness's own loop, which noise would hide.
"""

import argparse
import math
import os
import random
import subprocess
import sys
from pathlib import Path

from wheelgap import cache
from wheelgap.environments import creating
from wheelgap.index import published
from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.measure import statistics
from wheelgap.measure.model import Job, Side, Turn
from wheelgap.measure.runner import Runner
from wheelgap.system import process
from wheelgap.system.devices import CPU

CYCLES = 40
MOST_ADDED = 0.02
# No function call, clock or count inside the loop. Each line on stdin asks for that many calls.
BARE = """
import sys, time
import mxnet as mx, numpy as np
image = mx.nd.array(np.random.RandomState(1).random_sample((3, 300, 300)))
normalize, mean, std = mx.nd.image.normalize, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
def loop(calls):
    started = time.perf_counter()
    for _ in range(calls):
        normalize(image, mean=mean, std=std).wait_to_read()
    return time.perf_counter() - started
for line in sys.stdin:
    print(loop(int(line)), flush=True)
"""


def pair(runner: Runner, wheel: Path) -> list[float]:
    """Seconds per call under the harness, and in the bare loop."""
    environment = creating.for_wheel(wheel)
    variables = environment.variables() | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    with runner.warmed(0) as worker:
        (core,) = os.sched_getaffinity(worker.pid)
        command = ["taskset", "-c", str(core), *environment.command("-W", "ignore", "-c", BARE)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with process.spawn(command, env=variables, **pipes) as bare:
            calls = int(worker.turn(CPU.turn_seconds).items)

            def bare_turn() -> Turn:
                assert bare.stdin and bare.stdout
                os.write(bare.stdin.fileno(), b"%d\n" % calls)
                return Turn(float(bare.stdout.readline()), calls)

            ways = [lambda: worker.turn(CPU.turn_seconds), bare_turn]
            turns: list[list[Turn]] = [[], []]
            for _ in range(CYCLES):
                for at in random.sample(range(2), 2):
                    turns[at].append(ways[at]())
    return statistics.seconds_per_item([each[2:] for each in turns])


def empty_call(wheel: Path) -> float:
    with cache.scratch() as folder:
        (script := folder / "nothing.py").write_text("import mxnet\ndef turn(context): return 1")
        with Runner([Side("nothing", wheel)], Job(WorkloadSpec(str(script)))).warmed(0) as worker:
            turn = worker.turn(1.0)
    return turn.seconds / turn.items


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("requirement", nargs="?", default="mxnet==1.4.1")
    parser.add_argument("--pairs", type=int, default=30)
    args = parser.parse_args()
    if args.pairs < 2:
        parser.error("an interval takes two pairs or more")
    wheel = published.wheel(args.requirement)
    runner = Runner([Side(args.requirement, wheel)], Job(WorkloadSpec("normalize")))
    pairs = [pair(runner, wheel) for _ in range(args.pairs)]
    logs = [math.log(harnessed / bare) for harnessed, bare in pairs]
    added, low, high = map(math.expm1, statistics.interval(logs))
    call, empty = sum(bare for _, bare in pairs) / len(pairs), empty_call(wheel)
    print(f"a bare call takes {call * 1e6:.0f} µs")
    print(f"the harness adds {added:+.2%} [{low:+.2%}, {high:+.2%}], from {len(pairs)} pairs")
    print(f"an empty call under the harness takes {empty * 1e6:.2f} µs: {empty / call:.2%} of that")
    verdict = "met" if high < MOST_ADDED else "MISSED" if low > MOST_ADDED else "raise --pairs"
    print(f"under {MOST_ADDED:.0%}: {verdict}")
    return int(verdict != "met")


if __name__ == "__main__":
    sys.exit(main())
