"""What `wheelgap run` recommends for eight small projects, and what that costs to find.

Each has two cells, with link-time optimisation, and one of them with a profile too. The profile is
trained on inputs of one seed, and the wheels are timed on those of another. Targets: all eight
build, three gain 1.15× over the published wheel, and one gains 1.5×.

    fastest.py build [PROJECT…]   only build, which needs no quiet machine, and keep the cost
    fastest.py time [PROJECT…]    run each matrix; what is not built yet is built first
    fastest.py init               from `init` to a recommendation, on a source that no cache has
    fastest.py tests              install regex's recommended wheel with pip, and run its tests
"""

import argparse
import json
import os
import resource
import sys
import tarfile
import tempfile
import time
import tomllib
from pathlib import Path
from typing import Any

from wheelgap.index import sdists
from wheelgap.system import machine, process

CORPUS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
PROJECTS = CORPUS["projects"]
SEEDS = {"train.py": 1, "workload.py": 2}
C_FLAGS = "-O3 -fno-semantic-interposition"
SMALL_C_PROJECT, TARGET_SECONDS = "simplejson", 360


def write_scripts(name: str, folder: Path) -> None:
    for file, seed in SEEDS.items():
        text = f"SEED = {seed}\n{CORPUS['common']}\n{PROJECTS[name]['script']}"
        (folder / file).write_text(text, "utf-8")


def lay_out(name: str, folder: Path) -> Path:
    project, folder = PROJECTS[name], folder / name
    folder.mkdir(parents=True, exist_ok=True)
    write_scripts(name, folder)
    release = {name: project["version"], "python": "3.11"}
    source = {"route": "source", **release, "lto": True, "pgo": ["none", "train.py"]}
    source |= {} if project["language"] == "Rust" else {"cflags": C_FLAGS}
    source |= {"env": project["env"]} if "env" in project else {}
    published = f"pip-{project['version']}-py3.11"
    compare = {"baseline": published, "candidates": "source-*", "workloads": "workload.py"}
    builds = [{"route": "pip", **release}, source]
    matrix = {"project": name, "builds": builds, "compare": [compare]}
    (folder / "matrix.yaml").write_text(json.dumps(matrix, indent=1))
    return folder


def wheelgap(folder: Path, *words: str) -> tuple[Any, dict[str, float]]:
    """A command's JSON, and the seconds that it took on the clock and of the processors."""
    started, used = time.monotonic(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    command = [sys.executable, "-m", "wheelgap", *words, "--json"]
    done = process.run(command, what="wheelgap", cwd=folder, check=False, timeout=3600)
    if not done.stdout:
        sys.exit(done.stderr)
    used = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used
    return json.loads(done.stdout), {"clock": time.monotonic() - started, "processor": used}


def say_failures(project: str, answer: Any) -> None:
    for each in answer["failed"]:
        print(f"{project}: {each['cell']} failed: {each['reason']}")


def build(folder: Path) -> bool:
    """Build a project's cells. The first cost is kept, since later builds are cached."""
    answer, cost = wheelgap(folder, "build")
    say_failures(folder.name, answer)
    if not answer["failed"] and not (folder / "cost.json").exists():
        (folder / "cost.json").write_text(json.dumps(cost))
    return not answer["failed"]


def cost_of(folder: Path) -> str:
    """Without the time on the clock, since the builds may have shared the machine."""
    cost = json.loads((folder / "cost.json").read_text())
    return f"built in {cost['processor']:.0f} s of processor time"


def verdict(run: Any) -> str:
    if not (best := run["recommended"]):
        return f"none: {run['passed_over']}"
    low, high = best["interval"]
    inputs = "what it was trained on" if best["only_on_training"] else "untrained inputs"
    return f"{best['cell']}, {best['ratio']:.2f}× [{low:.2f}, {high:.2f}] on {inputs}"


def time_all(folders: list[Path], budget: float) -> bool:
    gains, built = [], [each for each in folders if build(each)]
    for folder in built:
        run, cost = wheelgap(folder, "run", "--no-experiments", f"--budget={budget}")
        gains.append(run["recommended"]["ratio"] if run["recommended"] else 1.0)
        print(f"{folder.name} ({PROJECTS[folder.name]['language']}): {verdict(run)}")
        for each in run["comparisons"]:
            print(f"    {each['ratio']:.2f}× {each['verdict']:<12} {each['b']}")
        print(f"    {cost_of(folder)}, and timed in {cost['clock']:.0f} s", flush=True)
    good, best = sum(gain >= 1.15 for gain in gains), sum(gain >= 1.5 for gain in gains)
    print(f"{len(built)} of {len(folders)} built; {good} gain 1.15× or more, and {best} gain 1.5×.")
    return len(built) == len(folders) and good >= 3 and best >= 1


def from_init() -> bool:
    """The starter's own matrix, with the workload filled in as its user would."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _, starting = wheelgap(folder, "init", "--project", SMALL_C_PROJECT)
        write_scripts(SMALL_C_PROJECT, folder)
        # A macro that is new each time keeps every cache from serving a compile.
        text = (folder / "matrix.yaml").read_text()
        assert C_FLAGS in text
        unique = f"{C_FLAGS} -DRUN_{os.urandom(4).hex()}"
        (folder / "matrix.yaml").write_text(text.replace(C_FLAGS, unique))
        run, running = wheelgap(folder, "run")
    seconds = starting["clock"] + running["clock"]
    print(f"{SMALL_C_PROJECT}: {verdict(run)}")
    say_failures(SMALL_C_PROJECT, run)
    print(f"{seconds:.0f} s from `init`; the target is {TARGET_SECONDS} s.")
    return seconds <= TARGET_SECONDS and not run["failed"]


def own_tests(folder: Path) -> bool:
    """Run the sdist's tests on the wheel that the newest run of regex recommends."""
    run, _ = wheelgap(folder, "report")
    if not run["recommended"]:
        sys.exit(f"The newest run of regex recommends {verdict(run)}")
    (wheel,) = (
        each["path"] for each in run["wheels"] if each["cell"] == run["recommended"]["cell"]
    )
    with tempfile.TemporaryDirectory() as name:
        with tarfile.open(sdists.fetch("regex", PROJECTS["regex"]["version"])) as sdist:
            tests = sdist.extractfile(next(n for n in sdist if n.name.endswith("/test_regex.py")))
            assert tests
            Path(name, "test_regex.py").write_bytes(tests.read())
        python = Path(name, "venv/bin/python")
        process.run([sys.executable, "-m", "venv", Path(name, "venv")], what="venv")
        process.run([python, "-m", "pip", "install", "--no-index", wheel], what="pip")
        command: process.Command = [python, "-m", "unittest", "test_regex"]
        done = process.run(command, what="regex's tests", cwd=Path(name), check=False)
    print(Path(wheel).name, *done.stderr.splitlines()[-3:], sep="\n")
    return not done.returncode


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    steps = ("build", "time", "init", "tests")
    parser.add_argument("step", nargs="?", choices=steps, default="time")
    parser.add_argument("names", nargs="*", metavar="PROJECT", help=f"of {', '.join(PROJECTS)}")
    parser.add_argument("--budget", type=float, default=24, help="seconds for each (default 24)")
    usual = Path(tempfile.gettempdir(), "wheelgap-fastest")
    parser.add_argument("--folder", type=Path, default=usual, help="for matrices, costs and runs")
    args = parser.parse_args()
    folders = [lay_out(name, args.folder) for name in args.names or PROJECTS]
    if args.step == "build":
        built = [each for each in folders if build(each)]
        print(*(f"{each.name}: {cost_of(each)}" for each in built), sep="\n")
        is_met = built == folders
    elif args.step == "time":
        is_met = time_all(folders, args.budget)
    else:
        is_met = from_init() if args.step == "init" else own_tests(lay_out("regex", args.folder))
    print(f"On {machine.core_count()} cores of {machine.describe().cpu}")
    return int(not is_met)


if __name__ == "__main__":
    sys.exit(main())
