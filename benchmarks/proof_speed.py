"""How long a warm `bench` or `explain` takes to give its answer, from the command line.

Each command runs once to fill the cache, and then `--repeats` times, on an idle machine.
"""

import argparse
import json
import statistics
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wheelgap.system import machine, process

CHECKOUT = Path(__file__).parents[1]
SORT = ("--setup", "import numpy as np; a = np.random.default_rng(0).random(10**5)")
MODE = ("--setup", "import numpy as np; from scipy import stats; a = np.arange(20) % 7")


@dataclass(frozen=True)
class Pair:
    """`most` has the target in seconds for each command that is timed on the pair."""

    arguments: tuple[str, ...]
    most: dict[str, float]


LARGE_GAP = {"bench": 8.0, "explain": 20.0}
PAIRS = {
    "numpy": Pair(("numpy==1.24.4", "numpy==2.1.3", *SORT, "--workload=np.sort(a)"), LARGE_GAP),
    "scipy": Pair(
        ("scipy==1.10.1", "scipy==1.11.1", *MODE, "--workload=stats.mode(a, keepdims=True)[0]"),
        LARGE_GAP,
    ),
    "normalize": Pair(("mxnet==1.4.1", "mxnet==1.9.1", "--workload=normalize"), LARGE_GAP),
    "patched": Pair(
        ("pip-1.9.1", "relink-1.9.1-cv4.10.0-turbo3.1.2-patched"), {"bench": 8.0, "explain": 45.0}
    ),
}


def timed(command: str, pair: Pair) -> tuple[float, str]:
    """The seconds that one call takes, and its answer in short."""
    whole = [sys.executable, "-m", "wheelgap", command, *pair.arguments, "--threads=1", "--json"]
    started = time.monotonic()
    document = json.loads(process.run(whole, what=command, cwd=CHECKOUT).stdout)
    seconds = time.monotonic() - started
    (result,) = document.get("gaps") or document["comparisons"]
    return seconds, f"{result['verdict']} {result['ratio']:.2f}×{_proven(result)}"


def _proven(result: Any) -> str:
    shares = [c["share"] or 0 for c in result.get("causes", ()) if c["status"] == "confirmed"]
    return f", {sum(shares):.0%} confirmed" if "causes" in result else ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="PAIR", help=f"of {', '.join(PAIRS)}")
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    print(machine.describe())
    missed = False
    for name in args.names or PAIRS:
        timed("explain", PAIRS[name])
        for command, most in PAIRS[name].most.items():
            runs = [timed(command, PAIRS[name]) for _ in range(args.repeats)]
            middle = statistics.median(seconds for seconds, _ in runs)
            missed |= middle > most
            outcome = f"{middle:5.1f} s, at most {most:g}: {'MISSED' if middle > most else 'met'}"
            each = "; ".join(f"{seconds:.1f} s {answer}" for seconds, answer in runs)
            print(f"{command:<8}{name:<10}{outcome}  ({each})", flush=True)
    sys.exit(missed)


if __name__ == "__main__":
    main()
