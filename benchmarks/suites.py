"""Existing suites of benchmarks, beside the tools that they were written for.

- `planted`: yarl's own suite, on its wheel and on a copy in which three methods are 10% slower.
  Target: those three are found and no other, in under 3 minutes, and in at most half the time that
  pytest-benchmark takes on both sides.
- `alarms`: what each tool reports of a build against itself.
- `scaling`: time and memory for a round of 125 and of 500 benchmarks. Target: at most four times.
- `real`: a published suite for each tool, unchanged, on two published releases.

The sdists and wheels come from the package index. No time includes an install.
"""

import argparse
import json
import math
import os
import re
import resource
import statistics
import sys
import tarfile
import tempfile
import time
import zipfile
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from wheelgap import targets
from wheelgap.builders import installed
from wheelgap.environments.creating import Environment
from wheelgap.environments.wanted_dependencies import Dependencies
from wheelgap.index import sdists
from wheelgap.system import machine, process

YARL, YARL_SUITE = "1.18.3", "tests/test_url_benchmarks.py"
# Each is called by one benchmark alone, with this argument.
PLANTED = {"with_user": "user", "with_password": "password", "with_port": 1234}
SLOWDOWN = 1.10
# pytest-benchmark has no statistical test. Its help for --benchmark-compare-fail has this limit.
PEER_LIMIT = 1.05
# The project, the release whose sdist has the suite, the one before, the suite, and more options.
REAL = {
    "pytest-codspeed": ("propcache", "0.3.2", "0.2.1", "tests", ()),
    "pytest-benchmark": ("fastjsonschema", "2.21.1", "2.16.3", "tests/benchmarks", ()),
    "asv": ("pywavelets", "1.8.0", "1.6.0", "benchmarks", ("--select", "dwt_benchmarks.py::Dwt2")),
}
# Times a method with each number of idle steps at its start, and with none, in turns.
CALIBRATION = """
import inspect, json, sys, textwrap, timeit, yarl._url as module
name, argument, steps = json.loads(sys.argv[1])
url, source = module.URL("http://www.domain.tld"), inspect.getsource(getattr(module.URL, name))
def timer(count):
    head, body = textwrap.dedent(source).split("\\n", 1)
    exec(head + "\\n" + "    _ = id(self)\\n" * count + body, vars(module), made := {})
    return timeit.Timer(lambda call=made[name]: call(url, argument))
timers = [timer(count) for count in range(steps)]
rounds = [[each.timeit(300) for each in timers] for _ in range(300)]
print(json.dumps([min(each) for each in zip(*rounds)]))
"""
# The least time of a benchmark's own loop, on the installed wheel.
CHECK = """
import json, sys, timeit, yarl
name, argument = json.loads(sys.argv[1])
code = f"for _ in range(100): url.{name}({argument!r})"
names = {"url": yarl.URL("http://www.domain.tld")}
print(min(timeit.repeat(code, globals=names, number=5, repeat=300)))
"""


def unpacked(project: str, version: str, folder: Path) -> Path:
    with tarfile.open(sdists.fetch(project, version)) as archive:
        archive.extractall(folder, filter="data")
        return folder / archive.getnames()[0].partition("/")[0]


def environment(wheel: Path, *requirements: str) -> Environment:
    (found,) = installed.for_wheels([wheel], dependencies=[Dependencies((), requirements)])
    assert isinstance(found, Environment), found
    return found


def python(where: Environment, *arguments: str | Path, cwd: Path | None = None) -> str:
    command, variables = where.command(*arguments), where.worker_variables()
    return process.run(command, what="Python", env=variables, cwd=cwd, timeout=1800).stdout


def bench(cwd: Path, *arguments: str | Path, warm: str = "") -> tuple[dict[str, Any], float]:
    """What `wheelgap bench` says, and its seconds. `warm` selects what installs its sides first."""
    command: list[str | Path] = [sys.executable, "-P", "-m", "wheelgap", "bench", *arguments]
    if warm:
        first = [*command, "--select", warm, "--budget=0.1"]
        process.run(first, what="wheelgap", env=os.environ, cwd=cwd, timeout=900)
    began = time.monotonic()
    done = process.run([*command, "--json"], what="wheelgap", env=os.environ, cwd=cwd, timeout=1800)
    return json.loads(done.stdout), time.monotonic() - began


def moved(found: Mapping[str, Any]) -> dict[str, float]:
    """B's time over A's, for each benchmark that has a gap."""
    gaps = (each for each in found["comparisons"] if each["verdict"] in ("faster", "slower"))
    return {each["workload"].partition("::")[2]: round(1 / each["ratio"], 3) for each in gaps}


def tally(found: Mapping[str, Any]) -> str:
    counts = Counter(each["verdict"] for each in found["comparisons"])
    counts["not run"] = len(found["skipped"])
    return ", ".join(f"{count} {verdict}" for verdict, count in counts.items() if count)


def rewritten(wheel: Path, folder: Path, steps: Mapping[str, int]) -> Path:
    """A copy of yarl's wheel in which methods begin with some idle steps."""
    folder.mkdir()
    with zipfile.ZipFile(wheel) as old, zipfile.ZipFile(folder / wheel.name, "w") as new:
        for member in old.infolist():
            content = old.read(member)
            for name, count in steps.items() if member.filename == "yarl/_url.py" else ():
                head = rb"(    def %s\(.*:\n)" % name.encode()
                content = re.sub(head, rb"\1" + b"        _ = id(self)\n" * count, content)
            new.writestr(member, content)
    return folder / wheel.name


def plant(wheel: Path, folder: Path) -> Path:
    """The slower wheel. Its slowdowns are printed, as timeit finds them."""
    before, steps = environment(wheel), {}
    for name, argument in PLANTED.items():
        times = json.loads(python(before, "-c", CALIBRATION, json.dumps([name, argument, 12])))
        steps[name] = min(range(len(times)), key=lambda n: abs(times[n] / times[0] - SLOWDOWN))
    slower = rewritten(wheel, folder / "slower", steps)
    after = environment(slower)
    for case in PLANTED.items():
        pairs = [
            [float(python(side, "-c", CHECK, json.dumps(case))) for side in (before, after)]
            for _ in range(5)
        ]
        print(f"  planted in {case[0]}: {statistics.median(b / a for a, b in pairs):.3f}×")
    return slower


def pytest_benchmark(wheel: Path, sources: Path, folder: Path) -> tuple[dict[str, float], float]:
    """Each benchmark's median under pytest-benchmark's defaults, and the seconds of the run."""
    where = environment(wheel, "pytest", "pytest-benchmark", "pytest-codspeed")
    # In a folder of its own, since beside the sources it would import those.
    (alone := folder / "alone").mkdir(exist_ok=True)
    (alone / "test_urls.py").write_bytes((sources / YARL_SUITE).read_bytes())
    python(where, "-m", "pytest", "--collect-only", cwd=alone)
    began = time.monotonic()
    # Unlike --benchmark-json, this writes no raw samples, which would take long.
    python(where, "-m", "pytest", "-q", "--benchmark-save=run", cwd=alone)
    seconds, saved = time.monotonic() - began, max(alone.glob(".benchmarks/*/*.json"))
    read = json.loads(saved.read_bytes())["benchmarks"]
    return {each["name"]: each["stats"]["median"] for each in read}, seconds


def beyond_limit(a: Mapping[str, float], b: Mapping[str, float]) -> dict[str, float]:
    ratios = {name: round(b[name] / a[name], 3) for name in a}
    return {n: r for n, r in ratios.items() if abs(math.log(r)) > math.log(PEER_LIMIT)}


class Yarl:
    """The suite, its wheel, and pytest-benchmark's first run of them, which two sections share."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.sources = folder, unpacked("yarl", YARL, folder)
        self.wheel = targets.resolve_runnable(f"yarl=={YARL}", None).path
        self._first: tuple[dict[str, float], float] | None = None

    def ours(self, other: Path) -> tuple[dict[str, Any], float]:
        return bench(self.sources, self.wheel, other, "--workload", YARL_SUITE, warm="url_hash")

    def peers(self, other: Path) -> tuple[dict[str, float], float]:
        self._first = self._first or pytest_benchmark(self.wheel, self.sources, self.folder)
        times, seconds = pytest_benchmark(other, self.sources, self.folder)
        return beyond_limit(self._first[0], times), self._first[1] + seconds


def planted(yarl: Yarl, has_peers: bool) -> None:
    slower = plant(yarl.wheel, yarl.folder)
    wanted = {f"test_url_{name}" for name in PLANTED}

    def say(tool: str, found: Mapping[str, float], seconds: float) -> None:
        right = {name for name in wanted if found.get(name, 0) > 1}
        others = len(found.keys() - right)
        print(f"  {tool}: {len(right)} of 3 found, {others} others, in {seconds:.0f} s: {found}")

    found, seconds = yarl.ours(slower)
    say("wheelgap", moved(found), seconds)
    print(f"    {tally(found)}")
    if has_peers:
        peer, peer_seconds = yarl.peers(slower)
        say("pytest-benchmark", peer, peer_seconds)
        print(f"  wheelgap took {seconds / peer_seconds:.2f} of its time (target: 0.5)")


def alarms(yarl: Yarl, has_peers: bool) -> None:
    found, seconds = yarl.ours(yarl.wheel)
    print(f"  wheelgap, yarl: {len(moved(found))} false alarms in {seconds:.0f} s ({tally(found)})")
    if has_peers:
        peer, seconds = yarl.peers(yarl.wheel)
        print(f"  pytest-benchmark, yarl: {len(peer)} beyond 5% in {seconds:.0f} s")
    project, version, _, suite, options = REAL["asv"]
    sources, target = unpacked(project, version, yarl.folder), f"{project}=={version}"
    found, seconds = bench(sources, target, "--workload", suite, *options, warm=options[1])
    count = len(moved(found))
    print(f"  wheelgap, {project}: {count} false alarms in {seconds:.0f} s ({tally(found)})")
    if has_peers:
        count, seconds = asv(targets.resolve_runnable(target, None).path, sources / suite)
        print(f"  asv, {project}: {count} false alarms in {seconds:.0f} s")


def asv(wheel: Path, suite: Path) -> tuple[int, float]:
    """How many benchmarks `asv compare` marks between two runs, and their seconds. None builds."""
    where, hashes = environment(wheel, "asv==0.6.6"), []
    same = "--environment", "existing:same"
    settings = {"version": 1, "project": "it", "repo": ".", "branches": ["main"]}
    settings["environment_type"] = "virtualenv"  # which it asks for, and does not use here
    (suite / "asv.conf.json").write_text(json.dumps(settings))

    def git(*words: str) -> str:
        command = ["git", "-c", "user.name=a", "-c", "user.email=a@example.org", *words]
        return process.run(command, what="git", env=os.environ, cwd=suite, timeout=60).stdout

    def run(*words: str) -> str:
        command, variables = where.command("-m", "asv", *words), where.worker_variables()
        variables["HOME"] = str(suite)  # where it describes the machine
        return process.run(command, what="asv", env=variables, cwd=suite, timeout=1800).stdout

    git("init", "-b", "main")
    for _ in "ab":
        git("commit", "--allow-empty", "-m", "The same")
        hashes.append(git("rev-parse", "HEAD").strip())
    run("machine", "--yes")
    began = time.monotonic()
    for each in hashes:
        run("run", *same, "--set-commit-hash", each, "-b", r"^dwt_benchmarks\.Dwt2")
    seconds = time.monotonic() - began
    table = run("compare", *same, *hashes)
    assert "Dwt2" in table, table
    return len(re.findall(r"(?m)^\| *[-+] +\|", table)), seconds


def scaling(yarl: Yarl, has_peers: bool) -> None:
    (folder := yarl.folder / "generated").mkdir()
    test = "@pytest.mark.parametrize('n', range(25))\ndef test_parse(benchmark, n):\n"
    test += "    benchmark(yarl.URL('http://a.example').with_port, n)\n"
    figures = []
    for count in (125, 500):
        for number in range(count // 25):
            (folder / f"test_{number}.py").write_text(f"import pytest, yarl\n{test}")
        # The least budget gives each one round, so that the machine's noise does not set the time.
        asked = "--workload", ".", "--budget=0.1"
        found, seconds = bench(folder, yarl.wheel, *asked, warm="0.py*[0]" * (count < 500))
        # Children are waited for, so this is the largest process so far: wheelgap or a worker.
        megabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000
        figures.append((seconds, megabytes))
        print(f"  {count} benchmarks: {seconds:.0f} s, {megabytes:.0f} MB at most ({tally(found)})")
    times, memory = (large / small for small, large in zip(*figures, strict=True))
    print(f"  4× the benchmarks: {times:.1f}× the time, {memory:.1f}× the memory")


def real(yarl: Yarl, has_peers: bool) -> None:
    for tool, (project, new, old, suite, options) in REAL.items():
        sources = unpacked(project, new, yarl.folder / "real")
        before = {each: each.stat().st_mtime_ns for each in sources.rglob("*")}
        sides = f"{project}=={old}", f"{project}=={new}"
        found, seconds = bench(sources, *sides, "--workload", suite, *options)
        is_clean = before == {each: each.stat().st_mtime_ns for each in sources.rglob("*")}
        print(
            f"  {tool}: {project} {old} → {new}, {seconds:.0f} s with any installs: {tally(found)}"
        )
        print(f"    its folder is {'unchanged' if is_clean else 'CHANGED'}; {moved(found)}")


# `scaling` comes first, since it reads the peak memory of all children so far.
SECTIONS: dict[str, Callable[[Yarl, bool], None]] = {
    each.__name__: each for each in (scaling, planted, alarms, real)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--no-peers", action="store_true", help="run only wheelgap")
    args = parser.parse_args()
    if unknown := {*args.sections} - SECTIONS.keys():
        parser.error(f"There is no section {min(unknown)}.")
    print(f"{machine.describe().cpu}, {machine.core_count()} cores")
    with tempfile.TemporaryDirectory() as folder:
        yarl = Yarl(Path(folder))
        for name in (each for each in SECTIONS if each in (args.sections or SECTIONS)):
            print(name, flush=True)
            SECTIONS[name](yarl, not args.no_peers)


if __name__ == "__main__":
    main()
