"""The README's two commands in a fresh clone with an empty cache, against their targets.

Takes about 25 minutes, and needs the machine to itself.
"""

import argparse
import contextlib
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

CHECKOUT = Path(__file__).parents[1]
RUN, TEST = "pip install nox && nox", "pip install nox && nox -s tests"
WARM_RUNS = 3
# Confirmed causes must cover this much of each one-thread gap of at least this ratio.
LEAST_COVERED, LEAST_RATIO = 0.85, 1.3


class Clone:
    """A fresh clone, with a bare Python environment and caches of its own."""

    def __init__(self, folder: Path) -> None:
        self.root = folder / "wheelgap"
        self.wheelgap = self.root / ".nox/wheelgap/bin/wheelgap"
        subprocess.run(["git", "clone", "-q", CHECKOUT, self.root], check=True)
        subprocess.run([sys.executable, "-m", "venv", folder / "python"], check=True)
        self.env = os.environ | {
            "PATH": f"{folder}/python/bin{os.pathsep}{os.defpath}",
            "XDG_CACHE_HOME": str(folder / "cache"),
            "WHEELGAP_CACHE": str(folder / "cache/wheelgap"),
        }
        self.env.pop("PYTHONDONTWRITEBYTECODE", None)
        self.peak_bytes = 0
        self.first_cause: float | None = None  # the seconds until the latest command printed one

    def time(self, command: str) -> float:
        """Seconds that a shell command takes. Meanwhile, watch its output and its memory."""
        started, log = time.monotonic(), self.root.with_name("output.log")
        self.peak_bytes, self.first_cause = 0, None
        with log.open("wb") as output:
            streams: Any = {"stdout": output, "stderr": output}
            shell = subprocess.Popen(command, shell=True, cwd=self.root, env=self.env, **streams)
        while shell.poll() is None:
            self.peak_bytes = max(self.peak_bytes, sum(_memory(shell.pid)))
            if not self.first_cause and b" confirmed " in log.read_bytes():
                self.first_cause = time.monotonic() - started
            time.sleep(1)
        print(log.read_text(errors="replace"), flush=True)
        if shell.returncode:
            sys.exit(f"`{command}` exited with {shell.returncode}.")
        return time.monotonic() - started

    def json(self, *arguments: str) -> Any:
        command = [str(self.wheelgap), *arguments, "--json"]
        return json.loads(subprocess.check_output(command, cwd=self.root, env=self.env))

    def help_seconds(self) -> float:
        started = time.monotonic()
        subprocess.run(
            [self.wheelgap, "--help"], stdout=subprocess.DEVNULL, env=self.env, check=True
        )
        return time.monotonic() - started


def _memory(pid: int) -> Iterator[int]:
    """The bytes that a process and each of its descendants hold, without the pages of files."""
    with contextlib.suppress(OSError):
        _, resident, shared, *_ = map(int, Path(f"/proc/{pid}/statm").read_text().split())
        yield (resident - shared) * os.sysconf("SC_PAGE_SIZE")
        for task in Path(f"/proc/{pid}/task").iterdir():
            for child in (task / "children").read_text().split():
                yield from _memory(int(child))


def line(name: str, figure: str, target: str, met: bool) -> str:
    return f"{name:<52}{figure:<28}{target:<18}{'met' if met else 'MISSED'}"


def at_most(name: str, value: float, limit: float, unit: str) -> str:
    return line(name, f"{value:.4g} {unit}", f"at most {limit:g} {unit}", value <= limit)


def main_job(clone: Clone) -> Iterator[str]:
    yield at_most("default run, empty cache", clone.time(RUN), 720, "s")
    yield at_most("  until its first confirmed cause", clone.first_cause or math.inf, 120, "s")
    yield from proofs(clone.json("report")["gaps"])
    for _ in range(WARM_RUNS):
        yield at_most("default run, warm", clone.time(RUN), 150, "s")
        yield at_most("  peak memory of all its processes", clone.peak_bytes / 1e6, 1000, "MB")
        yield from proofs(clone.json("report")["gaps"])
    seconds = statistics.median(clone.help_seconds() for _ in range(9))
    yield at_most("wheelgap --help", seconds, 0.3, "s")


def proofs(gaps: Sequence[Any]) -> Iterator[str]:
    """Whether each gap's top cause is confirmed, and enough of each large one."""
    for gap in (each for each in gaps if each["verdict"] in ("faster", "slower")):
        top = gap["causes"][0]["status"] if gap["causes"] else "no cause"
        covered = sum(c["share"] or 0 for c in gap["causes"] if c["status"] == "confirmed")
        is_large = gap["threads"] == 1 and max(gap["ratio"], 1 / gap["ratio"]) >= LEAST_RATIO
        name = f"  {gap['workload']} ({gap['threads']}), {gap['a'][-10:]} → {gap['b'][-10:]}"
        figure = f"{gap['ratio']:.2f}×, {top}, {covered:.0%}"
        target = f"confirmed, {LEAST_COVERED:.0%}" if is_large else "confirmed"
        met = top == "confirmed" and (covered >= LEAST_COVERED or not is_large)
        yield line(name, figure, target, met and gap["comparison"]["outputs"]["equal"] is not False)


def quick_tests(clone: Clone) -> Iterator[str]:
    yield at_most("the README's test command, empty cache", clone.time(TEST), 300, "s")


def main() -> None:
    parts = {"run": main_job, "tests": quick_tests}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the clones and caches here")
    args = parser.parse_args()
    results: list[str] = []
    with tempfile.TemporaryDirectory() as scratch:
        for name in [args.only] if args.only else parts:
            results += parts[name](Clone((args.keep or Path(scratch)).absolute() / name))
    print("", *results, sep="\n")
    sys.exit(any(result.endswith("MISSED") for result in results))


if __name__ == "__main__":
    main()
