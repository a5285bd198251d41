"""Public regressions between two releases, and how far down `wheelgap explain` gets in each.

Targets: the headline names the cause in at least 16, a swap below the level of the release confirms
it in at least 12, nothing innocent is confirmed, and going down adds at most 30 s to any.
regressions.toml has the corpus, its labels and its sources.
"""

import argparse
import json
import re
import statistics
import sys
import time
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from known_causes import WHEELGAP, first_gap

from wheelgap.system import machine

LEAST_NAMED, LEAST_CONFIRMED, MOST_ADDED_SECONDS = 16, 12, 30
# By the end of a file's path, its functions. With none, all of the file is meant.
Sources = dict[str, list[str]]


@dataclass(frozen=True)
class Regression:
    """An entry of regressions.toml, which says what the fields mean."""

    a: str
    b: str
    setup: str
    workload: str
    threads: list[str]
    cause: str
    names: list[str]
    pins: list[str] = field(default_factory=list)
    guilty: Sources = field(default_factory=dict)
    binaries: list[str] = field(default_factory=list)
    also: Sources = field(default_factory=dict)

    @property
    def project(self) -> str:
        return self.a.partition("==")[0]


@dataclass(frozen=True)
class Score:
    """`proofs` are the guilty things that the top cause confirms. `innocent` is from any cause."""

    is_named: bool
    proofs: list[str]
    innocent: list[str]


CORPUS = {
    name: Regression(**entry)
    for name, entry in tomllib.loads(Path(__file__).with_suffix(".toml").read_text()).items()
}


def score(known: Regression, gap: Any) -> Score:
    """Judge a gap's JSON by a regression's labels."""
    causes = gap.get("causes")
    if not causes:
        return Score(False, [], [])
    top = causes[0]
    proofs = [_title(each) for each in _confirmed(top) if _is_guilty(known, each)]
    return Score(
        any(_has_word(top["summary"], name) for name in known.names),
        proofs + _guilty_binaries(known, top),
        [each for cause in causes for each in _innocent(known, cause)],
    )


def _innocent(known: Regression, cause: Any) -> Iterator[str]:
    """What a cause confirms outside the labels. The project's own release is never that.

    Differences that were swapped as one are judged as one, since none is confirmed by itself.
    """
    for change in _confirmed(cause):
        if not _is_guilty(known, change) and not _lies_in(known.also, change):
            yield _title(change)
    is_own = cause["component"] == known.project and not _binaries(cause)
    if cause["status"] == "confirmed" and not is_own and not _guilty_binaries(known, cause):
        yield cause["summary"]


def _confirmed(cause: Any) -> list[Any]:
    return [each for each in cause.get("changes", ()) if each["status"] == "confirmed"]


def _binaries(cause: Any) -> list[str]:
    """The modules and libraries that a cause consists of. With a whole release in it, none."""
    ids = cause["differences"]
    if any(each.startswith("release:") for each in ids):
        return []
    return [each for each in ids if each.startswith(("module:", "library:"))]


def _guilty_binaries(known: Regression, cause: Any) -> list[str]:
    swapped = _binaries(cause) if cause["status"] == "confirmed" else []
    return [each for each in swapped if re.split(r"[:.]", each)[-1] in known.binaries]


def _is_guilty(known: Regression, change: Any) -> bool:
    if binary := re.match(r"(?:lib)?(\w+).*\.so\b", Path(change["file"]).name):
        return binary[1] in known.binaries
    return _lies_in(known.guilty, change)


def _lies_in(sources: Sources, change: Any) -> bool:
    function = change["function"]
    return any(
        not function or not names or any(_has_word(function, re.escape(each)) for each in names)
        for path, names in sources.items()
        if f"/{change['file']}".endswith(f"/{path}")
    )


def _has_word(text: str, pattern: str) -> bool:
    """A digit may come before the word, as it does in a mangled name."""
    return bool(re.search(rf"(?<![A-Za-z_])(?:{pattern})(?!\w)", text))


def _title(change: Any) -> str:
    title = " in ".join(filter(None, [change["function"], change["file"]]))
    return title if change["share"] is None else f"{title} ({change['share']:.0%})"


def timed(known: Regression, wheelgap: Sequence[str], *options: str) -> tuple[Any, float]:
    """The gap as that wheelgap explains it, and the seconds that its command takes."""
    arguments = [known.a, known.b, "--setup", known.setup, "--workload", known.workload, *options]
    started = time.monotonic()
    gap = first_gap([*arguments, *(f"--with={each}" for each in known.pins)], wheelgap=wheelgap)
    return gap, time.monotonic() - started


def measure(known: Regression, earlier: str | None) -> dict[str, Any]:
    """What is kept of a run.

    Where two wheelgaps are compared, each first runs untimed and without swaps. Installing and
    inspecting the wheels would otherwise count against whichever has the colder cache.
    """
    for wheelgap in (WHEELGAP, [earlier]) if earlier else ():
        timed(known, wheelgap, "--no-experiments")
    gap, seconds = timed(known, WHEELGAP)
    run = {"cpu": machine.describe().cpu, "gap": gap, "seconds": seconds}
    if earlier:
        run["earlier_gap"], run["earlier_seconds"] = timed(known, [earlier])
    return run


def added_seconds(run: Any) -> float | None:
    """How much longer it took than with the earlier wheelgap, if both came to a cause."""
    if run["gap"].get("causes") and run.get("earlier_gap", {}).get("causes"):
        return float(run["seconds"] - run["earlier_seconds"])
    return None


def lines(name: str, run: Any, result: Score) -> Iterator[str]:
    gap, added = run["gap"], added_seconds(run)
    ratio = f"{1 / gap['ratio']:6.1f}×" if "ratio" in gap else "no gap "
    seconds = f"{run['seconds']:3.0f} s" + (f" ({added:+.0f})" if added is not None else "")
    named = "named" if result.is_named else "NOT NAMED"
    yield f"{name:<24} {ratio}  {seconds}  {named}, {'' if result.proofs else 'NOT '}confirmed"
    if gap.get("causes"):
        yield f"{gap['causes'][0]['status']}  {gap['causes'][0]['summary']}"
    else:
        yield f"no cause: {gap.get('failure') or gap['verdict']}"
    yield from (f"proof: {each}" for each in result.proofs)
    yield from (f"INNOCENT, YET CONFIRMED: {each}" for each in result.innocent)


def summarise(runs: Sequence[Any], scores: Sequence[Score]) -> bool:
    """Print the totals, and return whether they meet the targets that apply to so many runs."""
    named = sum(each.is_named for each in scores)
    confirmed = sum(bool(each.proofs) for each in scores)
    innocent = sum(bool(each.innocent) for each in scores)
    print(f"The headline names the cause in {named} of {len(runs)}.")
    print(f"A swap below the release confirms it in {confirmed}.")
    print(f"Something innocent is confirmed in {innocent}.")
    added = [each for each in map(added_seconds, runs) if each is not None]
    if added:
        middle, most = statistics.median(added), max(added)
        print(f"Time added, in {len(added)}: median {middle:+.0f} s, at most {most:+.0f} s.")
    else:
        print("The time added was not measured: that takes --against.")
    cpus = ", ".join(sorted({run["cpu"] for run in runs}))
    print(f"explain took {sum(run['seconds'] for run in runs):.0f} s in all, on {cpus}.")
    is_enough = len(runs) < len(CORPUS) or (named >= LEAST_NAMED and confirmed >= LEAST_CONFIRMED)
    return is_enough and not innocent and max(added, default=0) <= MOST_ADDED_SECONDS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(CORPUS)}")
    parser.add_argument(
        "--against",
        metavar="WHEELGAP",
        help="the path of a wheelgap that stops at the release, for the time that going down adds",
    )
    kept = parser.add_mutually_exclusive_group()
    kept.add_argument("--out", type=Path, metavar="DIR", help="keep each run's JSON here")
    kept.add_argument("--score", type=Path, metavar="DIR", help="judge kept runs, and run nothing")
    args = parser.parse_args()
    names = list(dict.fromkeys(args.names or CORPUS))
    if unknown := [name for name in names if name not in CORPUS]:
        parser.error(f"not in the corpus: {', '.join(unknown)}")
    if args.score and (lost := [n for n in names if not (args.score / f"{n}.json").exists()]):
        parser.error(f"{args.score} has no run of {', '.join(lost)}; name those that it has")
    earlier = args.against and str(Path(args.against).absolute())
    if earlier and not Path(earlier).is_file():
        parser.error(f"there is no {earlier}")
    runs, scores = [], []
    for name in names:
        if args.score:
            run = json.loads((args.score / f"{name}.json").read_text())
        else:
            run = measure(CORPUS[name], earlier)
        if args.out:
            args.out.mkdir(parents=True, exist_ok=True)
            (args.out / f"{name}.json").write_text(json.dumps(run))
        runs.append(run)
        scores.append(score(CORPUS[name], run["gap"]))
        print(*lines(name, run, scores[-1]), sep="\n    ", flush=True)
    sys.exit(not summarise(runs, scores))


if __name__ == "__main__":
    main()
