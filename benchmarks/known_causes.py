"""Gaps whose cause is known, and what `wheelgap explain` makes of each with its defaults.

Targets: the top cause is right in all and `confirmed` in at least 16, and nothing harmless is
confirmed or named in a remedy. Besides what a gap lists as harmless, its B has a variable that
nothing reads. It takes about 25 minutes on two cores, half of that for the builds.
"""

import argparse
import json
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from known_gaps import GAPS, Known

from wheelgap.system import process

LEAST_CONFIRMED = 16
HARMLESS = "HARMLESS"
WHEELGAP = (sys.executable, "-m", "wheelgap")


def first_gap(arguments: list[str], matrix: str = "", wheelgap: Sequence[str] = WHEELGAP) -> Any:
    """The gap's JSON from `explain` on one thread, in an empty folder, or else `{"failure": …}`."""
    with tempfile.TemporaryDirectory() as folder:
        if matrix:
            Path(folder, "matrix.yaml").write_text(matrix)
        command = [*wheelgap, "explain", *arguments, "--threads=1", "--json"]
        done = process.run(command, what="wheelgap explain", cwd=Path(folder), check=False)
    answer = json.loads(done.stdout or '{"gaps": [], "skipped": []}')
    return answer["gaps"][0] if answer["gaps"] else {"failure": answer["skipped"] or done.stderr}


def explained(known: Known) -> Any:
    def typed(side: str | Callable[[], str]) -> str:
        return side if isinstance(side, str) else side()

    b = typed(known.b)
    b += f"{',' if '@' in b else '@'}env.{HARMLESS}=1"
    options = ["--workload", known.workload, *(["--setup", known.setup] if known.setup else [])]
    return first_gap([typed(known.a), b, *options], known.matrix)


def faults(known: Known, gap: Any) -> list[str]:
    if not gap.get("causes"):
        return [f"no cause: {gap.get('failure') or gap['verdict']}"]
    top, harmless = gap["causes"][0], (HARMLESS, *known.harmless)
    found = [f"the top cause is not {known.component}"] * (top["component"] != known.component)
    found += [f"it does not say '{word}'" for word in known.says if word not in top["summary"]]
    for cause in (each for each in gap["causes"] if each["status"] == "confirmed"):
        subject = cause["summary"].partition(": ")[0]
        if cause["component"] not in (known.component, *known.also) or any(
            word in subject for word in harmless
        ):
            found.append(f"HARMLESS, YET CONFIRMED: {cause['summary']}")
    return found + [f"the remedy names {w}" for w in harmless if w in (gap["remedy"] or "")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="GAP", help=f"of {', '.join(GAPS)}")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="write each gap's JSON here")
    args = parser.parse_args()
    names, right, confirmed = args.names or list(GAPS), 0, 0
    for name in names:
        started = time.monotonic()
        gap = explained(GAPS[name])
        if args.keep:
            (args.keep / f"{name}.json").write_text(json.dumps(gap))
        wrong = faults(GAPS[name], gap)
        top = gap["causes"][0] if gap.get("causes") else {"status": "", "summary": ""}
        right += not wrong
        confirmed += not wrong and top["status"] == "confirmed"
        outcome = f"{'WRONG' if wrong else 'right'}  {time.monotonic() - started:3.0f} s"
        lines = [f"{top['status']}  {top['summary']}", f"remedy: {gap.get('remedy')}", *wrong]
        print(f"{name:<24} {outcome}  {gap.get('ratio', 0):.2f}×", *lines, sep="\n    ", flush=True)
    print(f"{right} of {len(names)} right, {confirmed} of them confirmed")
    sys.exit(right < len(names) or (not args.names and confirmed < LEAST_CONFIRMED))


if __name__ == "__main__":
    main()
